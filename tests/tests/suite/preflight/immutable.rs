//! Changes that the API server refuses, beside ones that it takes.

use super::outcome;
use freeboard_tests::{ControlPlane, freeboard, objects::*};
use serde_json::json;

#[test]
fn preflight_calls_immutable_just_what_the_api_server_refuses() {
    let Some(cluster) = ControlPlane::start() else { return };
    nodes(&[64]).iter().for_each(|object| drop(cluster.apply_value(object)));
    let job = |name| workload("Job", name, 2, "1");
    let indexed = |name| job(name).with("spec.completionMode", "Indexed");
    let cases = [
        (claim("data", "local", "1Gi"), "spec.accessModes", json!(["ReadWriteMany"]), true),
        (priority_class("value", 10), "value", json!(20), true),
        (priority_class("policy", 10), "preemptionPolicy", json!("Never"), true),
        (priority_class("text", 10), "description", json!("ten"), false),
        (job("more"), "spec.completions", json!(3), true),
        (job("mode"), "spec.completionMode", json!("Indexed"), true),
        (job("slower"), "spec.parallelism", json!(1), false),
        (indexed("alone"), "spec.completions", json!(3), true),
        (indexed("elastic").with("spec.parallelism", 3), "spec.completions", json!(3), false),
    ];
    for (live, path, value, is_refused) in cases {
        cluster.apply_value(&live);
        let (name, changed) = (live["metadata"]["name"].as_str().unwrap(), live.clone().with(path, value));
        let command = freeboard(["preflight", "-f", "-", "-o", "json"]).kubeconfig(cluster.kubeconfig());
        let said = outcome(&command.stdin(changed.to_string()).run().json());
        let patched = cluster.request("PATCH", &format!("{}/{name}", cluster.collection_of(&live)), Some(&changed));
        assert_eq!((patched.is_err(), said == "DENY Immutable"), (is_refused, is_refused), "{name}: {said}");
    }
}
