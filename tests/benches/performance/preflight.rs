//! What preflight and `survivesNodeLoss` add to loading the cluster.

use crate::{
    Dumps,
    dumps::{EPOCH, normalizer},
    largest,
    table::{Goal, compare, millis, state},
};
use freeboard_aggregator::Aggregator;
use freeboard_model::{View, placement::survives_node_loss};
use freeboard_normalize::Manifests;
use freeboard_preflight::{Options, check};
use freeboard_proto::v1::{Event, Keyframe, Tick, Verdict, event::Kind};
use freeboard_tests::objects::*;
use serde_json::Value;
use std::time::{Duration, Instant};

fn load(dumps: &Dumps) -> (View, Duration) {
    dumps.path(largest());
    let (mut aggregator, mut view, started) = (Aggregator::default(), View::default(), Instant::now());
    let mut add = |event: Event| aggregator.apply(event, &mut |row| drop(view.apply(row).unwrap())).unwrap();
    add(Kind::Keyframe(Keyframe { epoch: EPOCH.into(), ..Keyframe::default() }).into());
    dumps.read(largest(), &mut add);
    add(Kind::Tick(Tick { frame: 1, time: Some(jiff::Timestamp::now().into()), ..Tick::default() }).into());
    (view, started.elapsed())
}

/// 100 workloads of ten pods: 70 updates, and 30 new ones of which two thirds have anti-affinity or a spread.
fn release() -> Vec<Value> {
    let updates = largest().objects().filter(|object| object["kind"] == "Deployment").take(70).map(Edit::updated);
    let new = (0..30).map(|number| {
        let name = format!("new-{number}");
        let new = workload(if number % 2 == 0 { "Deployment" } else { "StatefulSet" }, &name, 10, "250m");
        match number % 3 {
            0 => new.with_pod("affinity", affinity("podAntiAffinity", &name, HOST)),
            1 => new.with_pod("topologySpreadConstraints", spread(&name, ZONE)),
            _ => new,
        }
    });
    updates.chain(new).chain([cluster_object("v1", "Namespace", "shop")]).collect()
}

pub fn measure(dumps: &Dumps) -> Option<()> {
    let ((view, loading), normalizer, fitting) = (load(dumps), normalizer(), release());
    let first = format!("`preflight` of 100 workloads on {} nodes", largest().nodes());
    let releases = [
        (first.as_str(), None, Verdict::Allow),
        ("With a DaemonSet too", Some(workload("DaemonSet", "logs", 0, "100m")), Verdict::Warn),
        ("With one that fits nowhere", Some(workload("Deployment", "huge", 2, "40")), Verdict::Deny),
        ("With two billion replicas", Some(workload("Deployment", "many", 2_000_000_000, "100m")), Verdict::Deny),
    ];
    for (work, more, verdict) in releases {
        let text = list(&fitting.iter().cloned().chain(more).collect::<Vec<_>>());
        let (started, mut manifests) = (Instant::now(), Manifests::new(&normalizer, "default"));
        manifests.read("release", text.as_bytes()).unwrap();
        let answer = check(&view, &manifests.finish().unwrap(), &Options::default());
        let took = millis(started.elapsed());
        assert_eq!(answer.verdict, verdict, "{work}: {:?}", answer.findings[0]);
        compare(work, "ms", took, ("loading the cluster", millis(loading)), Goal::AtMost(0.5));
    }
    let started = Instant::now();
    assert!(survives_node_loss(&view, "cluster").passed);
    state("`survivesNodeLoss` on those nodes", "ms", millis(started.elapsed()), Goal::None);
    Some(())
}
