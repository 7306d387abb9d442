//! Prints what preflight and `survivesNodeLoss` cost beside loading the cluster. For Kubernetes' limits, run it in a
//! release build with `FREEBOARD_TEST_PREFLIGHT_PODS=150000`.

use super::{list, objects::*};
use freeboard_aggregator::Aggregator;
use freeboard_model::{Config, View, placement::survives_node_loss};
use freeboard_normalize::{Dump, Manifests, Normalizer};
use freeboard_preflight::{Options, check};
use freeboard_proto::v1::{Event, Keyframe, Tick, Verdict, event::Kind};
use freeboard_tests::{Scratch, setting, synthetic::Synthetic, tools::announce};
use serde_json::Value;
use std::{fs::File, time::Instant};

const EPOCH: [u8; 16] = [7; 16];

fn load(normalizer: &Normalizer, path: &str) -> View {
    let (mut aggregator, mut view, mut dump) = (Aggregator::default(), View::default(), Dump::new(normalizer));
    let mut add = |event: Event| aggregator.apply(event, &mut |row| drop(view.apply(row).unwrap())).unwrap();
    add(Kind::Keyframe(Keyframe { epoch: EPOCH.into(), ..Keyframe::default() }).into());
    add(Kind::Config(normalizer.config().to_record()).into());
    dump.read(path, File::open(path).unwrap(), &mut add).unwrap();
    dump.finish(true, &mut add);
    add(Kind::Tick(Tick { frame: 1, time: Some(jiff::Timestamp::now().into()), ..Tick::default() }).into());
    std::mem::forget(aggregator);
    view
}

/// 100 workloads of ten pods: 70 updates, and 30 new ones of which two thirds have anti-affinity or a spread.
fn release(cluster: Synthetic) -> Vec<Value> {
    let updates = cluster.objects().filter(|object| object["kind"] == "Deployment").take(70).map(Edit::updated);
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

#[test]
fn a_release_of_100_workloads_beside_loading_the_cluster() {
    let (cluster, folder) = (Synthetic { pods: setting("PREFLIGHT_PODS", 1_500), seed: 1 }, Scratch::new());
    let normalizer = Normalizer::new(&Config::default().completed(), &EPOCH).unwrap();
    cluster.write_dump(File::create(folder.path("cluster.json")).unwrap()).unwrap();
    let started = Instant::now();
    let view = load(&normalizer, &folder.path("cluster.json"));
    let loading = started.elapsed();
    let mut figures = vec![format!("loading {} nodes and {} pods: {loading:.1?}", cluster.nodes(), cluster.pods)];

    let fitting = release(cluster);
    let releases = [
        ("100 workloads", None, Verdict::Allow),
        ("with a DaemonSet", Some(workload("DaemonSet", "logs", 0, "100m")), Verdict::Warn),
        ("with one that fits nowhere", Some(workload("Deployment", "huge", 2, "40")), Verdict::Deny),
        ("with two billion replicas", Some(workload("Deployment", "many", 2_000_000_000, "100m")), Verdict::Deny),
    ];
    for (name, more, verdict) in releases {
        let text = list(&fitting.iter().cloned().chain(more).collect::<Vec<_>>());
        let (started, mut manifests) = (Instant::now(), Manifests::new(&normalizer, "default"));
        manifests.read("release", text.as_bytes()).unwrap();
        let answer = check(&view, &manifests.finish().unwrap(), &Options::default());
        let took = started.elapsed();
        assert_eq!(answer.verdict, verdict, "{name}: {:?}", answer.findings[0]);
        figures.push(format!("{name}: {took:.1?}, {:.2} of loading", took.div_duration_f64(loading)));
    }
    let started = Instant::now();
    assert!(survives_node_loss(&view, "cluster").passed);
    figures.push(format!("survivesNodeLoss: {:.1?}", started.elapsed()));
    announce(&figures.join("\n"));
}
