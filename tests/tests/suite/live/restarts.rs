//! `run` on an embedded log: what it keeps, and what a stop and a start do.

use super::{
    GATE, entry,
    following::{Following, keys},
    pod, quota,
};
use freeboard_proto::v1::{Decision, Verdict};
use freeboard_tests::{ControlPlane, Port, Scratch, eventually, eventually_eq, freeboard, http_get};
use serde_json::json;

const CANARY: &str = "canary-7f3a9c";

#[test]
fn run_follows_the_cluster_across_restarts() {
    let Some(cluster) = ControlPlane::start() else { return };
    cluster.add_node("a", "4", "8Gi");
    cluster.add_namespace("shop");
    cluster.apply_value(&quota("shop/pods", json!({"pods": "5", "secrets": "5"})));
    let (folder, port) = (Scratch::new(), Port::reserve());
    let config = folder.write("config.yaml", "ownership: {host: rack-7}");
    let flags = ["--config", &config, "--listen", &port.to_string(), "--log-level", "trace"];
    let run = Following::start_in(folder, &cluster.kubeconfig(), &flags);

    other_commands_read_its_log_meanwhile(&cluster, &run);
    it_serves_probes_and_metrics(&port);
    it_keeps_no_canary(&cluster, &run);
    another_source_is_refused(&run);
    let run = a_restart_publishes_nothing(&cluster, run);
    what_vanished_meanwhile_is_removed(&cluster, run);
    without_a_log_it_uses_the_data_folder(&cluster);
}

fn other_commands_read_its_log_meanwhile(cluster: &ControlPlane, run: &Following) {
    run.command(&["gate", "optional-workloads"]).run().expect(1);
    cluster.add_node("b", "4", "8Gi");
    run.command(&["gate", "optional-workloads", "--wait", "3m"]).run().expect(0);
    assert_eq!(run.report()["capacity"]["cpu"], "8");
    let printed =
        || run.process.stdout().lines().filter_map(|it| serde_json::from_str(it).ok()).collect::<Vec<Decision>>();
    eventually_eq("what it prints", run.decisions(), printed);
}

fn it_serves_probes_and_metrics(port: &Port) {
    for probe in ["/healthz", "/readyz"] {
        assert_eq!(http_get(port, probe).unwrap().0, 200, "{probe}");
    }
    let metrics = http_get(port, "/metrics").unwrap().1;
    for series in [r#"freeboard_events_total{cluster="rig",kind="nodes"}"#, "freeboard_stage_lag_seconds{"] {
        assert!(metrics.contains(series), "{metrics}");
    }
}

fn it_keeps_no_canary(cluster: &ControlPlane, run: &Following) {
    let container =
        json!({"name": "main", "image": "none", "command": [CANARY], "env": [{"name": "KEY", "value": CANARY}]});
    let template = json!({"metadata": {"labels": {"app": "web"}, "annotations": {"note": CANARY}}, "spec": {"containers": [container]}});
    let mut web = pod("shop/web", json!({}));
    (web["spec"], web["metadata"]["annotations"]) = (template["spec"].clone(), json!({"note": CANARY}));
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": template});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": web["metadata"], "stringData": {"key": CANARY}});
    let items = [super::object("apps/v1", "Deployment", "shop/web", spec), web, secret];
    // kubectl's own apply repeats each whole object in an annotation.
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    cluster.kubectl_as(&cluster.kubeconfig(), ["apply", "--validate=false", "-f", "-"], &list).expect(0);
    for key in ["pods/shop/web", "deployments.apps/shop/web", "secrets/shop/web"] {
        run.until_seen(key, |object| object.is_some());
    }
    let files = std::fs::read_dir(run.folder.root()).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned();
    assert!(stored.contains("deployments.apps/shop/web"), "the log can be searched as text");
    for (place, text) in [("the log", stored), ("stderr", run.process.stderr()), ("stdout", run.process.stdout())] {
        assert!(!text.contains(CANARY), "the canary is in {place}");
    }
}

fn another_source_is_refused(run: &Following) {
    let dump = pod("shop/dumped", json!({})).to_string();
    let refusal = run.command(&["run", "--dump", "-"]).stdin(dump).run().expect(2).stderr;
    assert!(refusal.contains("fed by the live cluster"), "{refusal}");
}

fn a_restart_publishes_nothing(cluster: &ControlPlane, run: Following) -> Following {
    let (decisions, frames) = (run.decisions(), run.frames().len());
    let run = Following::start_in(run.stop(), &cluster.kubeconfig(), &[]);
    assert_eq!(keys(&run.frames()[frames..].concat()), [""; 0]);
    assert_eq!((run.decisions(), run.process.stdout()), (decisions, String::new()));
    assert_eq!(run.report()["host"], "rack-7", "without --config, the log's config stands");
    run
}

fn what_vanished_meanwhile_is_removed(cluster: &ControlPlane, mut run: Following) {
    run.process.kill();
    for (resource, name) in [("nodes", "b"), ("pods", "shop/web"), ("resourcequotas", "shop/pods")] {
        cluster.delete(resource, name);
    }
    let run = Following::start_in(run.folder, &cluster.kubeconfig(), &[]);
    assert_eq!(run.verdicts(GATE), [Verdict::Deny, Verdict::Allow, Verdict::Deny]);
    assert_eq!(run.verdicts("quota/shop/pods"), [Verdict::Allow, Verdict::Withdrawn]);
    let report = run.report();
    assert!(entry(&report, "nodes", "name", "b").is_null() && report["pendingPods"] == json!([]), "{report}");
}

fn without_a_log_it_uses_the_data_folder(cluster: &ControlPlane) {
    let data = Scratch::new();
    let _run = freeboard(["run"]).kubeconfig(cluster.kubeconfig()).env("XDG_DATA_HOME", data.root()).spawn();
    let log = data.path("freeboard/rig.db");
    eventually("the gate's verdict", || freeboard(["gate", "optional-workloads", "--log", &log]).run().code == 1);
}
