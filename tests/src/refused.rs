//! A workload that a full quota refuses, on a control plane with controllers.

use crate::{Api, eventually, eventually_eq, eventually_within};
use serde_json::json;
use std::time::{Duration, Instant};

/// The longest that a controller backs off.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(1000);

/// Creates a namespace whose quota of one pod is taken by the pod `filler`.
pub fn fill_quota(api: &Api, namespace: &str) {
    api.add_namespace(namespace);
    api.apply(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{namespace: {namespace}, name: filler}}, spec: {{containers: [{{name: a, image: a}}]}}}}
---
{{apiVersion: v1, kind: ResourceQuota, metadata: {{namespace: {namespace}, name: one}}, spec: {{hard: {{pods: '1'}}}}}}"
    ));
    let used = || api.get("resourcequotas", &format!("{namespace}/one"))["status"]["used"]["pods"].take();
    eventually_eq("the quota's usage", "1", used);
}

/// Adds a Deployment, StatefulSet, DaemonSet or Job that wants one pod.
pub fn add_workload(api: &Api, namespace: &str, kind: &str) {
    let labels = json!({"app": "web"});
    let mut spec = json!({"template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}}});
    let version = if kind == "Job" {
        spec["template"]["spec"]["restartPolicy"] = "Never".into();
        "batch/v1"
    } else {
        spec["selector"] = json!({"matchLabels": labels});
        "apps/v1"
    };
    api.apply_value(&json!({"apiVersion": version, "kind": kind, "metadata": {"namespace": namespace, "name": "web"}, "spec": spec}));
}

/// Waits until a controller has been refused a pod.
pub fn await_refusal(api: &Api, namespace: &str) {
    eventually("a refusal", || api.list("events", namespace).iter().any(|event| event["reason"] == "FailedCreate"));
}

/// Deletes the filler, and says how long it took until the workload had its pod.
pub fn time_to_pod(api: &Api, namespace: &str) -> Duration {
    assert_eq!(api.list("pods", namespace).len(), 1, "only the filler");
    let freed = Instant::now();
    api.delete("pods", &format!("{namespace}/filler"));
    eventually_within(LONGEST_BACK_OFF, &format!("a pod in {namespace}"), || !api.list("pods", namespace).is_empty());
    freed.elapsed()
}
