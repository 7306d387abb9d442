//! A small cluster with one of everything that a report shows, and logs made of its dumps.

use freeboard_tests::{Freeboard, Scratch, freeboard};
use serde_json::{Value, json};

pub const AT: &str = "2026-03-01T10:00:00Z";

pub const CONFIG: &str = "
ownership:
  host: rack-7
  notes: [Shared with the night batch.]
  namespaces:
    shop: {owner: payments, service: checkout, tenant: acme}
    ci: {owner: platform, tenant: acme}
tenants: {acme: {hard: {requests.cpu: '7'}}}
pools: {db: {nodeSelector: db}}
gates: {batch: {minFree: {cpu: '3'}}}
replicas: {postgres: {pool: db}}
presets: [rig]
";

pub fn node(name: &str, cpu: &str, memory: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name},
        "status": {
            "allocatable": {"cpu": cpu, "memory": memory, "pods": "10"},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

pub fn pod(name: &str, node: &str, requests: Value) -> Value {
    let spec = json!({"nodeName": node, "containers": [{"name": "main", "resources": {"requests": requests}}]});
    object("v1", "Pod", name, spec)
}

pub fn quota(name: &str, hard: Value) -> Value {
    object("v1", "ResourceQuota", name, json!({"hard": hard}))
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

fn object(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let (namespace, name) = name.split_once('/').unwrap();
    json!({"apiVersion": version, "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

fn owned(mut object: Value, kind: &str, name: &str) -> Value {
    object["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}]);
    object
}

fn nodes() -> [Value; 4] {
    let [mut open, mut tainted] = ["open", "tainted"].map(|name| node(name, "4", "8Gi"));
    let [mut cordoned, mut unready] = ["cordoned", "unready"].map(|name| node(name, "2", "4Gi"));
    open["metadata"]["labels"] = json!({"db": ""});
    open["status"]["allocatable"]["example.com/gpu"] = json!("1");
    tainted["spec"] = json!({"taints": [{"key": "special", "effect": "NoSchedule"}]});
    cordoned["spec"] = json!({"unschedulable": true});
    unready["status"]["conditions"][0]["status"] = json!("False");
    [open, tainted, cordoned, unready]
}

/// The Deployment `shop/web` wants three pods, and its quota has admitted two.
pub fn objects() -> Vec<Value> {
    let web = |name| owned(pod(name, "open", json!({"cpu": "500m", "memory": "1Gi"})), "ReplicaSet", "web-1a");
    let controller =
        json!({"replicas": 3, "template": {"spec": {"containers": web("shop/any")["spec"]["containers"]}}});
    let rig = |kind, name, spec| object("rig.appstack.io/v1alpha1", kind, name, spec);
    let namespaced = [
        object("apps/v1", "Deployment", "shop/web", controller.clone()),
        owned(object("apps/v1", "ReplicaSet", "shop/web-1a", controller), "Deployment", "web"),
        web("shop/web-1"),
        web("shop/web-2"),
        pod("shop/model", "open", json!({"cpu": "1", "memory": "2Gi", "example.com/gpu": "1"})),
        pod("ci/runner", "cordoned", json!({"cpu": "1500m", "memory": "1Gi"})),
        pod("ci/waiting", "", json!({"cpu": "3", "memory": "1Gi"})),
        pod("misc/idle", "tainted", json!({})),
        pod("misc/lost", "gone", json!({"cpu": "100m", "memory": "64Mi"})),
        quota("shop/compute", json!({"requests.cpu": "2"})),
        rig("InfraBlueprint", "ci/metal", json!({"quota": {"maxCpu": 16}})),
        rig("ClusterBlueprint", "ci/small", json!({"infraBlueprintRef": "metal"})),
        rig("ClusterBlueprint", "ci/adrift", json!({"infraBlueprintRef": "missing"})),
    ];
    ["shop", "ci", "misc", "empty"].map(namespace).into_iter().chain(nodes()).chain(namespaced).collect()
}

pub fn without(kind: &str) -> Vec<Value> {
    objects().into_iter().filter(|object| object["kind"] != kind).collect()
}

pub fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// A folder with a config, in which commands are put to dumps and to a log.
pub struct Desk {
    pub folder: Scratch,
    pub config: String,
    pub log: String,
}

impl Desk {
    pub fn new(config: &str) -> Self {
        let folder = Scratch::new();
        Self { config: folder.write("freeboard.yaml", config), log: folder.path("log.db"), folder }
    }

    /// A command about a dump that was taken at [`AT`], and may lack kinds.
    pub fn on_partial(&self, objects: &[Value], args: &[&str]) -> Freeboard {
        freeboard(args).args(["--dump", "-", "--config", &self.config, "--at", AT]).stdin(list(objects))
    }

    /// A command about a complete dump.
    pub fn on(&self, objects: &[Value], args: &[&str]) -> Freeboard {
        self.on_partial(objects, args).args(["--complete"])
    }

    /// Appends a complete dump to the log.
    pub fn append(&self, objects: &[Value], at: &str) {
        self.append_to(&["--log", &self.log], objects, at);
    }

    pub fn append_to(&self, log: &[&str], objects: &[Value], at: &str) {
        let run = freeboard(["run", "--dump", "-", "--complete", "--config", &self.config, "--at", at]);
        run.args(log).stdin(list(objects)).run().expect(0);
    }

    /// A command about the log.
    pub fn on_log(&self, args: &[&str]) -> Freeboard {
        freeboard(args).args(["--log", &self.log])
    }
}

/// So many nodes, and nothing else.
pub fn only_nodes(count: usize) -> Vec<Value> {
    (0..count).map(|number| node(&format!("node-{number}"), "4", "8Gi")).collect()
}

/// The row of a list that has this value under a key.
#[track_caller]
pub fn row<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|row| row[key] == value).unwrap_or_else(|| panic!("no {value} in {list:#}"))
}

/// Each decision as `SUBJECT VERDICT REASON`.
pub fn briefly(decisions: &[Value]) -> Vec<String> {
    let words =
        |decision: &Value| ["subject", "verdict", "reason"].map(|key| decision[key].as_str().unwrap().to_owned());
    decisions.iter().map(|decision| words(decision).join(" ").replace("VERDICT_", "")).collect()
}

/// A table's lines, with single spaces between their words and without bars.
pub fn lines(table: &str) -> Vec<String> {
    let is_word = |word: &&str| !word.starts_with(|c| c == '·' || ('█'..='▏').contains(&c));
    table.lines().map(|line| line.split_whitespace().filter(is_word).collect::<Vec<_>>().join(" ")).collect()
}
