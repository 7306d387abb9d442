//! A config that changes under a running watcher.

use super::{
    GATE, crd,
    following::{Following, keys},
    object,
};
use freeboard_proto::v1::Verdict;
use freeboard_tests::{ControlPlane, Port, Scratch, eventually, http_get};
use serde_json::json;
use std::{fs, os::unix::fs::symlink};

const MICE: &str = "
kinds:
- {resource: mice.example.com, version: v1, kind: Mouse, member: {usage: {cheese: 'object.spec.appetite * params.days'}}}
- {resource: larders.example.com, version: v1, kind: Larder, quota: {members: [mice.example.com], hard: object.spec.hard}}
";
const LARDER: &str = "quota/shop/main.example.com";

/// Swaps the config in as the kubelet does for a ConfigMap: the file itself is a link that never changes.
fn publish(folder: &Scratch, config: &str) {
    let version = format!("..{}", fastrand::u64(..));
    fs::create_dir(folder.path(&version)).unwrap();
    fs::write(folder.path(&format!("{version}/config.yaml")), config).unwrap();
    symlink(version, folder.path("..data_tmp")).unwrap();
    fs::rename(folder.path("..data_tmp"), folder.path("..data")).unwrap();
}

/// The keys in the frame of the last config.
fn with_the_config(run: &Following) -> Vec<String> {
    run.frames().iter().map(|frame| keys(frame)).rfind(|keys| keys.contains(&"config".into())).unwrap()
}

#[test]
fn the_config_is_reloaded() {
    let Some(cluster) = ControlPlane::start() else { return };
    cluster.add_node("a", "4", "8Gi");
    cluster.add_namespace("shop");
    cluster.apply_value(&crd("mice.example.com", "v1", "Mouse", "Namespaced"));
    cluster.apply_value(&crd("larders.example.com", "v1", "Larder", "Namespaced"));
    cluster.apply_value(&object("example.com/v1", "Mouse", "shop/jerry", json!({"appetite": 2})));
    cluster.apply_value(&object("example.com/v1", "Larder", "shop/main", json!({"hard": {"cheese": "10"}})));
    cluster.annotate("namespaces", "shop", "example.com/state", Some("{}"));
    let (mount, port) = (Scratch::new(), Port::reserve());
    publish(&mount, "{}");
    symlink("..data/config.yaml", mount.path("config.yaml")).unwrap();
    let flags = ["--config", &mount.path("config.yaml"), "--listen", &port.to_string()];
    let mut run = Following::start_in(Scratch::new(), &cluster.kubeconfig(), &flags);

    publish(&mount, "gates: {optional-workloads: {minNodes: 1}}");
    run.until(GATE, Verdict::Allow);
    assert_eq!(with_the_config(&run), ["config"]);

    let rejected =
        |value| http_get(&port, "/metrics").unwrap().1.contains(&format!("config_rejected{{cluster=\"rig\"}} {value}"));
    publish(&mount, "\ngates: {optional-workloads: {minNode: 3}}");
    run.process.until("the complaint", |process| process.stderr().contains("config.yaml:2"));
    assert!(rejected(1));
    run.command(&["gate", "optional-workloads"]).run().expect(0);

    publish(&mount, &format!("{MICE}parameters: {{days: 2}}"));
    run.until_used(LARDER, json!({"cheese": "4"}));
    let relist = [
        "coverage/larders.example.com",
        "larders.example.com/shop/main",
        "coverage/mice.example.com",
        "mice.example.com/shop/jerry",
    ];
    assert_eq!(with_the_config(&run)[1..], relist);
    assert!(rejected(0));

    publish(&mount, &format!("{MICE}parameters: {{days: 5}}\nmemoryDefaults: {{stateAnnotation: example.com/state}}"));
    run.until(LARDER, Verdict::Deny);
    assert_eq!(with_the_config(&run), ["config", "mice.example.com/shop/jerry", "namespaces/shop"]);

    publish(
        &mount,
        &MICE.replace("version: v1, kind: Mouse", "version: v2, kind: Mouse").replace(" * params.days", ""),
    );
    run.until(LARDER, Verdict::Unknown);
    eventually("the remedy", || run.process.stderr().contains("serves it at v1, not at v2"));

    // An editor that writes in place, and a change that restarts every watch.
    fs::write(mount.path("config.yaml"), "staleAfter: 1m").unwrap();
    run.until(LARDER, Verdict::Withdrawn);
    assert_eq!(run.verdicts(LARDER), [Verdict::Allow, Verdict::Deny, Verdict::Unknown, Verdict::Withdrawn]);
    cluster.add_node("b", "4", "8Gi");
    run.until(GATE, Verdict::Allow);
    assert!(!run.verdicts(GATE).contains(&Verdict::Unknown));
}
