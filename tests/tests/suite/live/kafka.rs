//! The watcher, the aggregator and the policy as three processes on Kafka.

use super::{GATE, pod, quota};
use freeboard_proto::v1::{Decision, Verdict, decision::Evidence};
use freeboard_tests::{Broker, Consumer, ControlPlane, Port, Scratch, eventually, freeboard, http_get};
use serde_json::json;

fn next(consumer: &mut Consumer, subject: &str, verdict: Verdict) -> Decision {
    let what = format!("{subject} to be {verdict:?}");
    consumer.find(&what, |decision: &Decision| decision.subject == subject && decision.verdict() == verdict)
}

#[test]
fn a_plain_consumer_sees_what_three_services_decide() {
    let (Some(mut broker), Some(cluster)) = (Broker::start(), ControlPlane::start()) else { return };
    cluster.add_node("a", "4", "8Gi");
    cluster.add_node("b", "4", "8Gi");
    cluster.add_namespace("shop");
    cluster.apply_value(&quota("shop/compute", json!({"requests.cpu": "2"})));
    let (folder, port, url) = (Scratch::new(), Port::reserve(), broker.url());
    let config = folder.write("config.yaml", "staleAfter: 6s");
    let on_kafka = |args: &[&str]| freeboard(args).args(["--log", &url]).kubeconfig(cluster.kubeconfig());
    assert!(on_kafka(&["watcher"]).run().expect(2).stderr.contains("--cluster"));
    let mut watcher =
        on_kafka(&["watcher", "--cluster", "prod", "--config", &config, "--listen", &port.to_string()]).spawn();
    let mut stages = ["aggregator", "policy"].map(|stage| on_kafka(&[stage]).spawn());
    let mut headroom = broker.consumer("freeboard.prod.decisions.headroom");
    next(&mut headroom, GATE, Verdict::Allow);
    eventually("the watcher to be ready", || http_get(&port, "/readyz").unwrap().0 == 200);

    cluster.patch("nodes", "b", json!({"spec": {"unschedulable": true}}));
    let Some(Evidence::Headroom(closed)) = next(&mut headroom, GATE, Verdict::Deny).evidence else { panic!() };
    assert_eq!((closed.ready_nodes, closed.min_nodes), (Some(1), Some(2)));
    cluster.apply_value(&pod("shop/web", json!({"cpu": "2"})));
    assert_eq!(next(&mut headroom, "quota/shop/compute", Verdict::Deny).reason, "Exhausted");

    // What changes while the broker is away arrives afterwards.
    broker.kill(0);
    cluster.delete("pods", "shop/web");
    cluster.patch("nodes", "b", json!({"spec": {"unschedulable": false}}));
    broker.start_stopped();
    next(&mut headroom, GATE, Verdict::Allow);
    let mut replenishments = broker.consumer("freeboard.prod.decisions.replenishment");
    assert_eq!(next(&mut replenishments, "quota/shop/compute", Verdict::Allow).reason, "Freed");

    let mut successor = on_kafka(&["watcher", "--cluster", "prod"]).spawn();
    let fenced = watcher.wait().expect(3).stderr;
    assert!(fenced.contains("taken over"), "{fenced}");
    successor.until("its first frame", |process| process.stderr().contains("following the cluster"));
    on_kafka(&["gate", "optional-workloads", "--wait", "3m"]).run().expect(0);

    successor.terminate().expect(0);
    eventually("the heartbeat to expire", || on_kafka(&["gate", "optional-workloads"]).run().code == 3);
    stages.iter_mut().for_each(|stage| drop(stage.terminate().expect(0)));
}
