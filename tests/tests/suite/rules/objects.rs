//! Small Kubernetes objects for stories. They are in the namespace `shop` unless moved.

use serde_json::{Value, json};

/// An object, with its kind as `PLURAL.GROUP`.
pub type Manifest = (&'static str, Value);

pub trait With {
    /// With the field at this path, such as `/status/phase`, set. `~1` stands for a slash in a key.
    fn with(self, path: &str, value: impl Into<Value>) -> Self;
}

impl With for Manifest {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        let field = path.split('/').skip(1).fold(&mut self.1, |parent, key| match key.parse::<usize>() {
            Ok(index) => &mut parent[index],
            Err(_) => &mut parent[key.replace("~1", "/")],
        });
        *field = value.into();
        self
    }
}

pub fn object(resource: &'static str, name: &str) -> Manifest {
    (resource, json!({"metadata": {"name": name, "namespace": "shop", "uid": format!("uid-{name}")}}))
}

pub fn cluster_object(resource: &'static str, name: &str) -> Manifest {
    (resource, json!({"metadata": {"name": name, "uid": format!("uid-{name}")}}))
}

pub fn namespace(name: &str) -> Manifest {
    cluster_object("namespaces", name)
}

pub fn node(name: &str) -> Manifest {
    cluster_object("nodes", name)
        .with("/status/allocatable", json!({"cpu": "4", "memory": "8Gi", "pods": "110"}))
        .with("/status/conditions", json!([{"type": "Ready", "status": "True"}]))
}

fn spec(requests: Value) -> Value {
    json!({"containers": [{"name": "app", "resources": {"requests": requests}}]})
}

pub fn pod(name: &str, requests: Value) -> Manifest {
    object("pods", name).with("/spec", spec(requests)).with("/spec/nodeName", "a").with("/status/phase", "Running")
}

pub fn controller(resource: &'static str, name: &str, replicas: u32, requests: Value) -> Manifest {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": spec(requests)});
    object(resource, name).with("/spec", json!({"replicas": replicas, "template": template}))
}

pub fn owned_by(owned: Manifest, api_version: &str, kind: &str, name: &str) -> Manifest {
    owned.with(
        "/metadata/ownerReferences",
        json!([{"apiVersion": api_version, "kind": kind, "name": name, "controller": true}]),
    )
}

pub fn quota(name: &str, hard: Value) -> Manifest {
    object("resourcequotas", name).with("/spec/hard", hard)
}

pub fn cpu(amount: &str) -> Value {
    json!({"cpu": amount})
}

pub fn memory(amount: &str) -> Value {
    json!({"memory": amount})
}
