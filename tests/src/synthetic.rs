//! Seeded clusters of any size: 30 pods a node, 100 a namespace, 10 a Deployment.
//!
//! Objects carry the bulk that real ones do (environment, probes, statuses), since skipping it is part of the work.

use crate::Api;
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{self, Write};

const CREATED: &str = "2026-01-01T00:00:00Z";
const PODS_PER_NODE: usize = 30;
const PODS_PER_APP: usize = 10;
const APPS_PER_NAMESPACE: usize = 10;
const WRITERS: usize = 12;

/// A cluster. Any of its objects can be made alone, so none is kept.
#[derive(Clone, Copy, Debug)]
pub struct Synthetic {
    /// How many pods it has.
    pub pods: usize,
    /// What decides their sizes.
    pub seed: u64,
}

/// Makes the object of a kind that has this number.
type Maker = fn(&Synthetic, usize) -> Value;

impl Synthetic {
    /// How many nodes it has, named `node-N`.
    pub fn nodes(&self) -> usize {
        self.pods.div_ceil(PODS_PER_NODE)
    }

    /// Each kind with its count, owners before what they own.
    fn kinds(&self) -> [(&'static str, usize, Maker); 6] {
        let apps = self.pods.div_ceil(PODS_PER_APP);
        let namespaces = apps.div_ceil(APPS_PER_NAMESPACE);
        [
            ("Node", self.nodes(), Self::node),
            ("Namespace", namespaces, Self::namespace),
            ("ResourceQuota", namespaces, Self::quota),
            ("Deployment", apps, Self::deployment),
            ("ReplicaSet", apps, Self::replica_set),
            ("Pod", self.pods, Self::pod),
        ]
    }

    /// Every object.
    pub fn objects(self) -> impl Iterator<Item = Value> {
        self.kinds().into_iter().flat_map(move |(_, count, make)| (0..count).map(move |index| make(&self, index)))
    }

    /// The object of a kind that has this number, if there are so many.
    pub fn nth(&self, kind: &str, index: usize) -> Option<Value> {
        self.kinds().into_iter().find(|(name, count, _)| *name == kind && index < *count).map(|it| it.2(self, index))
    }

    /// Writes it as the List that `kubectl get -o json` prints. Read it with `--complete`.
    pub fn write_dump(self, out: impl Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        out.write_all(br#"{"apiVersion":"v1","items":["#)?;
        for (index, object) in self.objects().enumerate() {
            out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            serde_json::to_writer(&mut out, &object)?;
        }
        out.write_all(b"\n],\"kind\":\"List\",\"metadata\":{\"resourceVersion\":\"\"}}\n")?;
        out.flush()
    }

    /// Creates it in a control plane, which should run no controllers: they would add pods of their own.
    pub fn create_in(self, api: &Api) {
        let mut real_uids = HashMap::new();
        for (_, count, make) in self.kinds() {
            let known = &real_uids;
            let share =
                |first| (first..count).step_by(WRITERS).map(|index| create(api, make(&self, index), known)).collect();
            real_uids = std::thread::scope(|scope| {
                let writers: Vec<_> = (0..WRITERS).map(|first| scope.spawn(move || share(first))).collect();
                writers
                    .into_iter()
                    .flat_map(|writer| -> Vec<_> { writer.join().expect("objects are created") })
                    .collect()
            });
        }
    }

    /// The node with this number.
    pub fn node(&self, index: usize) -> Value {
        let name = format!("node-{index}");
        let size = json!({"cpu": "32", "memory": "128Gi", "ephemeral-storage": "200Gi", "pods": "110"});
        let mut node = object("v1", "Node", None, &name);
        node["metadata"]["labels"] =
            json!({"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": format!("zone-{}", index % 3)});
        node["status"] =
            json!({"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]});
        node
    }

    fn namespace(&self, index: usize) -> Value {
        let mut namespace = object("v1", "Namespace", None, &format!("team-{index}"));
        namespace["metadata"]["labels"] = json!({"tenant": format!("tenant-{}", index / 5)});
        namespace
    }

    fn quota(&self, index: usize) -> Value {
        let mut quota = object("v1", "ResourceQuota", Some(index), "compute");
        quota["spec"] = json!({"hard": {"requests.cpu": "200", "requests.memory": "400Gi", "limits.memory": "800Gi", "pods": "200"}});
        quota
    }

    fn deployment(&self, app: usize) -> Value {
        self.workload("Deployment", &format!("app-{app}"), app)
    }

    fn replica_set(&self, app: usize) -> Value {
        let mut set = self.workload("ReplicaSet", &replica_set_name(app), app);
        set["metadata"]["ownerReferences"] = controlled_by("Deployment", &format!("app-{app}"), app);
        set
    }

    fn workload(&self, kind: &str, name: &str, app: usize) -> Value {
        let mut workload = object("apps/v1", kind, Some(app / APPS_PER_NAMESPACE), name);
        workload["metadata"]["labels"] = labels(app);
        workload["spec"] = json!({
            "replicas": PODS_PER_APP.min(self.pods - app * PODS_PER_APP),
            "selector": {"matchLabels": labels(app)},
            "template": {"metadata": {"labels": labels(app)}, "spec": self.pod_spec(app)},
        });
        workload
    }

    /// The pod with this number.
    pub fn pod(&self, index: usize) -> Value {
        let app = index / PODS_PER_APP;
        let name = format!("{}-{}", replica_set_name(app), index % PODS_PER_APP);
        let mut pod = object("v1", "Pod", Some(app / APPS_PER_NAMESPACE), &name);
        pod["metadata"]["labels"] = labels(app);
        pod["metadata"]["ownerReferences"] = controlled_by("ReplicaSet", &replica_set_name(app), app);
        pod["spec"] = self.pod_spec(app);
        pod["spec"]["nodeName"] = format!("node-{}", index % self.nodes()).into();
        pod["status"] = running(&pod["spec"], &mut self.rng(!index));
        pod
    }

    fn pod_spec(&self, app: usize) -> Value {
        let mut rng = self.rng(app);
        let names = if rng.u8(..3) == 0 { &["app", "proxy"][..] } else { &["app"] };
        json!({
            "containers": names.iter().map(|name| container(name, &mut rng)).collect::<Vec<_>>(),
            "volumes": [{"name": "config", "configMap": {"name": format!("app-{app}")}}],
        })
    }

    fn rng(&self, stream: usize) -> Rng {
        Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ stream as u64).fork()
    }
}

/// Returns the UID that the object was to have, and the one that the server gave it.
fn create(api: &Api, mut object: Value, real_uids: &HashMap<Value, Value>) -> (Value, Value) {
    let planned_uid = object["metadata"]["uid"].take();
    if let Some(owner) = object.pointer_mut("/metadata/ownerReferences/0/uid") {
        *owner = real_uids[owner].clone();
    }
    let collection = api.collection_of(&object);
    let mut created = api.request("POST", &collection, Some(&object)).unwrap();
    if object["kind"] == "Pod" {
        let path = format!("{collection}/{}/status", object["metadata"]["name"].as_str().expect("a name"));
        api.request("PATCH", &path, Some(&json!({"status": object["status"]}))).unwrap();
    }
    (planned_uid, created["metadata"]["uid"].take())
}

fn object(version: &str, kind: &str, team: Option<usize>, name: &str) -> Value {
    let mut metadata = json!({"name": name, "uid": uid(kind, team, name), "creationTimestamp": CREATED});
    if let Some(team) = team {
        metadata["namespace"] = format!("team-{team}").into();
    }
    json!({"apiVersion": version, "kind": kind, "metadata": metadata})
}

fn uid(kind: &str, team: Option<usize>, name: &str) -> String {
    let seed =
        format!("{kind}/{team:?}/{name}").bytes().fold(0, |seed, byte| Rng::with_seed(seed ^ u64::from(byte)).u64(..));
    let hex = format!("{:032x}", Rng::with_seed(seed).u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn replica_set_name(app: usize) -> String {
    format!("app-{app}-6d4b75cb9")
}

fn labels(app: usize) -> Value {
    json!({"app.kubernetes.io/name": format!("app-{app}")})
}

fn controlled_by(kind: &str, name: &str, app: usize) -> Value {
    let uid = uid(kind, Some(app / APPS_PER_NAMESPACE), name);
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": true}])
}

fn container(name: &str, rng: &mut Rng) -> Value {
    let (millicores, mebibytes) = ([10, 50, 100, 250, 500][rng.usize(..5)], 64 << rng.u32(..5));
    let setting = |index| json!({"name": format!("SETTING_{index}"), "value": format!("{:024x}", rng.u128(..1 << 96))});
    json!({
        "env": (0..8).map(setting).collect::<Vec<_>>(),
        "name": name,
        "image": format!("registry.example/{name}:1.{}.0", rng.u8(..40)),
        "args": ["--port=8080", "--log-level=warning"],
        "ports": [{"name": name, "containerPort": 8080, "protocol": "TCP"}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": 8080}, "periodSeconds": 5},
        "volumeMounts": [{"name": "config", "mountPath": "/config", "readOnly": true}],
        "resources": {
            "requests": {"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")},
            "limits": {"memory": format!("{}Mi", 2 * mebibytes)},
        },
    })
}

fn running(spec: &Value, rng: &mut Rng) -> Value {
    let mut digest = || format!("{:032x}{:032x}", rng.u128(..), rng.u128(..));
    let report = |container: &Value| {
        json!({
            "name": container["name"], "image": container["image"], "resources": container["resources"],
            "imageID": format!("registry.example/image@sha256:{}", digest()),
            "containerID": format!("containerd://{}", digest()),
            "ready": true, "started": true, "restartCount": 0, "state": {"running": {"startedAt": CREATED}},
        })
    };
    let conditions = ["PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": CREATED}));
    json!({
        "phase": "Running", "qosClass": "Burstable", "startTime": CREATED, "conditions": conditions,
        "containerStatuses": spec["containers"].as_array().into_iter().flatten().map(report).collect::<Vec<_>>(),
    })
}
