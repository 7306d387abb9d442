//! `wake`, with the real controllers. It also measures what a Deployment gains.

use super::stack::Stack;
use freeboard_tests::{Api, ControlPlane, eventually, eventually_eq, eventually_within, setting, tools::announce};
use serde_json::{Value, json};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Each kind of workload, in a namespace of its own, with the controller that makes its pods.
const KINDS: [(&str, &str, &str); 4] = [
    ("deployment", "Deployment", "replicasets.apps"),
    ("statefulset", "StatefulSet", "statefulsets.apps"),
    ("daemonset", "DaemonSet", "daemonsets.apps"),
    ("job", "Job", "jobs.batch"),
];
/// The longest that a controller backs off.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(1000);

#[test]
fn refused_workloads_get_their_pods_when_room_returns() {
    let rights = r#"[{apiGroups: [""], resources: [namespaces], verbs: [get]}]"#;
    let Some(mut stack) = ControlPlane::full().and_then(|cluster| Stack::new(cluster, rights)) else { return };
    stack.configure("enforce: [wake]");
    stack.start(&Stack::ALL);
    let api = &*stack.cluster;
    api.add_node("a", "8", "16Gi");
    for namespace in KINDS.map(|(namespace, ..)| namespace).into_iter().chain(["woken", "alone"]) {
        fill_quota(api, namespace);
        // So that one cluster shows both, the enforcer may not write to `alone`.
        if namespace != "alone" {
            allow_wakes(api, namespace);
        }
    }
    eventually_eq("the enforcer's readiness", Some(200), || stack.enforcer_get("/readyz").map(|(status, _)| status));

    let refused_for = Duration::from_secs(setting("WAKE_REFUSED_SECONDS", 12));
    let measure = |namespace| {
        add_workload(api, namespace, "Deployment");
        await_refusal(api, namespace);
        sleep(refused_for);
        time_to_pod(api, namespace)
    };
    let [woken, alone] = std::thread::scope(|scope| {
        let runs = ["woken", "alone"].map(|namespace| scope.spawn(move || measure(namespace)));
        each_kind_is_woken_with_no_new_revision(api);
        runs.map(|run| run.join().unwrap())
    });
    announce(&format!(
        "refused for {refused_for:?}, a Deployment's pod took {woken:.2?} with wake, {alone:.2?} without"
    ));
}

fn await_refusal(api: &Api, namespace: &str) {
    eventually("a refusal", || api.list("events", namespace).iter().any(|event| event["reason"] == "FailedCreate"));
}

fn each_kind_is_woken_with_no_new_revision(api: &Api) {
    KINDS.into_iter().for_each(|(namespace, kind, _)| add_workload(api, namespace, kind));
    let controllers = KINDS.map(|(namespace, _, resource)| {
        let controller = eventually("the controller", || api.list(resource, namespace).pop());
        await_refusal(api, namespace);
        (resource, format!("{namespace}/{}", controller["metadata"]["name"].as_str().unwrap()))
    });
    // Each change brings a retry, which fails and doubles the back-off. After these, none is due for about a minute.
    let start = Instant::now();
    for turn in (0..).take_while(|turn| *turn < 20 || start.elapsed() < Duration::from_secs(13)) {
        controllers.iter().for_each(|(resource, name)| api.annotate(resource, name, "turn", Some(&turn.to_string())));
        sleep(Duration::from_millis(250));
    }

    let before = revisions(api);
    for ((namespace, ..), (resource, name)) in KINDS.into_iter().zip(controllers) {
        println!("{name} had its pod after {:.2?}", time_to_pod(api, namespace));
        assert!(api.get(resource, &name)["metadata"]["annotations"]["freeboard.dev/wake"].is_string(), "{name}");
    }
    assert_eq!(revisions(api), before);
}

/// Every revision of the workloads, and the generations of those whose annotations do not count towards it.
fn revisions(api: &Api) -> Vec<Value> {
    let kinds = [
        "deployments.apps",
        "replicasets.apps",
        "controllerrevisions.apps",
        "statefulsets.apps",
        "daemonsets.apps",
        "jobs.batch",
    ];
    let objects =
        kinds.into_iter().flat_map(|resource| KINDS.map(|(namespace, ..)| api.list(resource, namespace))).flatten();
    objects
        .map(|object| json!([object["metadata"]["uid"], object["metadata"]["generation"], object["spec"]["template"]]))
        .collect()
}

fn time_to_pod(api: &Api, namespace: &str) -> Duration {
    assert_eq!(api.list("pods", namespace).len(), 1, "only the filler");
    let freed = Instant::now();
    api.delete("pods", &format!("{namespace}/filler"));
    eventually_within(LONGEST_BACK_OFF, &format!("a pod in {namespace}"), || !api.list("pods", namespace).is_empty());
    freed.elapsed()
}

fn fill_quota(api: &Api, namespace: &str) {
    api.add_namespace(namespace);
    api.apply(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{namespace: {namespace}, name: filler}}, spec: {{containers: [{{name: a, image: a}}]}}}}
---
{{apiVersion: v1, kind: ResourceQuota, metadata: {{namespace: {namespace}, name: one}}, spec: {{hard: {{pods: '1'}}}}}}"
    ));
    let used = || api.get("resourcequotas", &format!("{namespace}/one"))["status"]["used"]["pods"].take();
    eventually_eq("the quota's usage", "1", used);
}

/// What docs/holds.md says that `wake` needs, in one namespace.
fn allow_wakes(api: &Api, namespace: &str) {
    api.apply(&format!(
        "apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{namespace: {namespace}, name: wake}}
rules: [{{apiGroups: [apps, batch], resources: [replicasets, statefulsets, daemonsets, jobs], verbs: [get, patch]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{namespace: {namespace}, name: wake}}
roleRef: {{kind: Role, name: wake}}
subjects: [{{kind: User, name: enforcer}}]"
    ));
}

fn add_workload(api: &Api, namespace: &str, kind: &str) {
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
