//! Five days of a small cluster, told to `run --dump`. A keyframe follows the first dump of each day.

use super::{Site, Trail};
use serde_json::{Value, json};

/// The config. Its default memory limit starts at 4Gi.
pub fn config(limit: &str) -> Value {
    json!({
        "ownership": {"labels": {"tenant": "tenant"}},
        "tenants": {"acme": {"hard": {"requests.cpu": "20"}}},
        "memoryDefaults": {"limit": limit, "namespaceSelector": "system"},
    })
}

/// A time in March 2026.
pub fn march(day: u32, hour: u32) -> String {
    format!("2026-03-{day:02}T{hour:02}:00:00Z")
}

pub struct Story {
    pub trail: Trail,
    /// Every decision that `run` printed.
    pub decisions: Vec<Value>,
    pub chapters: Vec<Chapter>,
}

/// One dump, and what the log said just after it.
pub struct Chapter {
    pub time: String,
    pub report: String,
    pub standing: String,
}

struct Cluster {
    nodes: usize,
    web_pods: usize,
    shop_tenant: &'static str,
    limit: &'static str,
    prometheus_is_limited: bool,
    ack: Option<String>,
}

impl Story {
    pub fn told(site: &Site) -> Self {
        let mut story = Self { trail: site.trail(), decisions: Vec::new(), chapters: Vec::new() };
        let mut cluster = Cluster {
            nodes: 1,
            web_pods: 1,
            shop_tenant: "acme",
            limit: "4Gi",
            prometheus_is_limited: false,
            ack: None,
        };
        story.dump(site, march(1, 0), &cluster);
        (cluster.nodes, cluster.web_pods) = (2, 2);
        story.dump(site, march(1, 6), &cluster);
        cluster.web_pods = 4;
        story.dump(site, march(1, 12), &cluster);
        (cluster.limit, cluster.shop_tenant) = ("1Gi", "globex");
        story.dump(site, march(2, 0), &cluster);
        (cluster.prometheus_is_limited, cluster.web_pods) = (true, 3);
        story.dump(site, march(3, 0), &cluster);
        cluster.ack = story.decision("memory-default/system", "Lowering")["hold"]["token"].as_str().map(Into::into);
        story.dump(site, march(4, 0), &cluster);
        cluster.nodes = 1;
        story.dump(site, march(5, 0), &cluster);
        story
    }

    /// The first decision about a subject with this reason.
    #[track_caller]
    pub fn decision(&self, subject: &str, reason: &str) -> &Value {
        let found = self.decisions.iter().find(|it| it["subject"] == subject && it["reason"] == reason);
        found.unwrap_or_else(|| panic!("{subject} was never {reason}: {:#?}", self.decisions))
    }

    #[track_caller]
    pub fn id(&self, subject: &str, reason: &str) -> &str {
        self.decision(subject, reason)["id"].as_str().unwrap()
    }

    fn dump(&mut self, site: &Site, time: String, cluster: &Cluster) {
        let dump = site.folder.write("dump.json", cluster.dump().to_string());
        let config = site.folder.write("config.json", config(cluster.limit).to_string());
        let run = format!("run --cluster prod --dump {dump} --complete --config {config} --at {time} -o json");
        self.decisions.extend(self.trail.ask(&run).expect(0).json_lines());
        let [report, standing] = ["report", "decisions"]
            .map(|command| self.trail.ask(&format!("{command} --at {time} -o json")).expect(0).stdout);
        self.chapters.push(Chapter { time, report, standing });
    }
}

fn object(version: &str, kind: &str, namespace: &str, name: &str, mut rest: Value) -> Value {
    (rest["apiVersion"], rest["kind"], rest["metadata"]["name"]) = (version.into(), kind.into(), name.into());
    if !namespace.is_empty() {
        rest["metadata"]["namespace"] = namespace.into();
    }
    rest
}

fn spec(container: &str, resources: Value) -> Value {
    json!({"containers": [{"name": container, "image": "example", "resources": resources}]})
}

fn controller(kind: &str, namespace: &str, name: &str, replicas: usize, spec: &Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": spec});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    object("apps/v1", kind, namespace, name, json!({"spec": spec}))
}

impl Cluster {
    fn dump(&self) -> Value {
        let status = json!({
            "allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        });
        let nodes =
            (0..self.nodes).map(|index| object("v1", "Node", "", &format!("n{index}"), json!({"status": status})));
        let items: Vec<_> = nodes.chain(self.shop()).chain(self.system()).collect();
        json!({"apiVersion": "v1", "kind": "List", "items": items})
    }

    /// A quota of 4 CPUs, and a StatefulSet that wants 5 pods of one CPU each.
    fn shop(&self) -> impl Iterator<Item = Value> {
        let mut spec = spec("web", json!({"requests": {"cpu": "1", "memory": "512Mi"}}));
        let fixed = [
            object("v1", "Namespace", "", "shop", json!({"metadata": {"labels": {"tenant": self.shop_tenant}}})),
            object("v1", "ResourceQuota", "shop", "compute", json!({"spec": {"hard": {"requests.cpu": "4"}}})),
            controller("StatefulSet", "shop", "web", 5, &spec),
        ];
        spec["nodeName"] = "n0".into();
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": "w", "controller": true});
        let pod = json!({"metadata": {"ownerReferences": [owner]}, "spec": spec, "status": {"phase": "Running"}});
        let pods =
            (0..self.web_pods).map(move |index| object("v1", "Pod", "shop", &format!("web-{index}"), pod.clone()));
        fixed.into_iter().chain(pods)
    }

    fn system(&self) -> [Value; 2] {
        let annotations = self.ack.as_ref().map(|token| {
            json!({
                "freeboard.dev/memory-ack": token,
                "freeboard.dev/memory-ack-by": "ada@example.com",
                "freeboard.dev/memory-ack-reason": "ticket 17",
            })
        });
        let metadata = json!({"uid": "u", "labels": {"system": "true"}, "annotations": annotations});
        let limits = if self.prometheus_is_limited { json!({"memory": "3Gi"}) } else { json!({}) };
        let spec = spec("server", json!({"requests": {"memory": "3Gi"}, "limits": limits}));
        [
            object("v1", "Namespace", "", "system", json!({"metadata": metadata})),
            controller("Deployment", "system", "prometheus", 0, &spec),
        ]
    }
}
