//! `run --dump`.

use super::{GATE, object};
use freeboard_tests::{Output, Scratch, freeboard};
use serde_json::{Value, json};

fn nodes(count: usize) -> String {
    let node = |index| {
        let mut node = object("v1", "Node", &format!("node-{index}"), json!({}));
        node["status"] = json!({"allocatable": {"cpu": "4"}, "conditions": [{"type": "Ready", "status": "True"}]});
        node
    };
    json!({"apiVersion": "v1", "kind": "List", "items": (0..count).map(node).collect::<Value>()}).to_string()
}

fn decided(output: Output) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["subject"].as_str().unwrap(), it["verdict"].as_str().unwrap());
    output.expect(0).json_lines().iter().map(line).collect()
}

#[test]
fn each_dump_is_the_clusters_new_state() {
    let folder = Scratch::new();
    let (log, config) =
        (folder.path("log.db"), folder.write("config.yaml", "gates: {optional-workloads: {minNodes: 3}}"));
    let append = |dump: &str, at: &str, flags: &[&str]| {
        freeboard(["run", "-o", "json", "--log", &log, "--dump", "-", "--at", at]).args(flags).stdin(dump).run()
    };
    let only_a_namespace = object("v1", "Namespace", "shop", json!({})).to_string();
    let steps = [
        (nodes(3), "2026-03-01", vec!["--config", &config, "--cluster", "prod"], Some("ALLOW")),
        (nodes(3), "2026-03-01", vec![], None),
        (nodes(2), "2026-03-03", vec![], Some("DENY")),
        (only_a_namespace.clone(), "2026-03-04", vec![], Some("UNKNOWN")),
        (only_a_namespace, "2026-03-05", vec!["--complete"], Some("DENY")),
    ];
    for (dump, at, flags, verdict) in steps {
        let want = Vec::from_iter(verdict.map(|verdict| format!("{GATE} VERDICT_{verdict}")));
        assert_eq!(decided(append(&dump, at, &flags)), want, "{at}");
    }

    assert!(append(&nodes(3), "2026-03-02", &[]).expect(2).stderr.contains("older than the log's last tick"));
    append(&nodes(3)[..200], "2026-03-06", &[]).expect(2);
    let gate = |at: &str| freeboard(["gate", "optional-workloads", "--log", &log, "--at", at]).run().code;
    assert_eq!(["2026-03-02", "2026-03-05", "2026-03-06"].map(gate), [0, 1, 3]);
}

#[test]
fn a_dump_without_a_log_keeps_nothing() {
    let home = Scratch::new();
    let run = freeboard(["run", "-o", "json", "--dump", "-"]).env("HOME", home.root()).current_dir(home.root());
    assert_eq!(decided(run.stdin(nodes(2)).run()), [format!("{GATE} VERDICT_ALLOW")]);
    assert_eq!(std::fs::read_dir(home.root()).unwrap().count(), 0);
}
