//! An event touches its own rows and no others, however large the cluster is.

use super::{objects::*, *};
use freeboard_proto::Record;
use prost::Message;
use serde_json::json;

/// The keys of the projections of the next frame, without its tick and shapes.
fn touched(story: &mut Story) -> Vec<String> {
    let before = story.pipeline.projections.len();
    story.frame();
    let keys = story.pipeline.projections[before..].iter().map(Record::key);
    keys.filter(|key| !key.starts_with("tick/") && !key.starts_with("shape/")).collect()
}

#[test]
fn an_event_projects_only_what_it_touches() {
    let mut story = Story::new("presets: [rig, ironcore]");
    let class = |name: &str, cpu| {
        cluster_object("machineclasses.compute.ironcore.dev", name)
            .with("/capabilities", json!({"cpu": cpu, "memory": "1Gi"}))
    };
    let cluster = |name: &str| object("clusterblueprints.rig.appstack.io", name).with("/spec/infraBlueprintRef", name);
    for name in ["a", "b", "c"] {
        let moved = |object: Manifest| object.with("/metadata/namespace", name);
        story.put(node(name)).put(class(name, "1")).put(moved(quota("q", json!({"pods": "9"}))));
        story.put(moved(object("resourcequotas.core.ironcore.dev", "q").with("/spec/hard/requests.cpu", "8")));
        story.put(moved(object("machines.compute.ironcore.dev", "m").with("/spec/machineClassRef/name", name)));
        story.put(object("infrablueprints.rig.appstack.io", name)).put(cluster(name));
    }
    story.frame();

    story.put(pod("p", cpu("1")).with("/metadata/namespace", "b"));
    assert_eq!(
        touched(&mut story),
        ["pod/b/p", "node/a", "pool/cluster", "namespace/b", "workload/b/Pod/p", "quota/b/q"]
    );
    story.put(class("c", "2"));
    assert_eq!(touched(&mut story), ["object/machineclasses.compute.ironcore.dev/c", "quota/c/q.core.ironcore.dev"]);
    story.put(cluster("a").with("/spec/controlPlaneHA", true));
    assert_eq!(touched(&mut story), ["object/clusterblueprints.rig.appstack.io/shop/a", "blueprint/shop/a"]);
    assert_eq!(touched(story.relist()), NOTHING);
}

#[test]
fn made_up_resources_are_a_gap_and_never_outgrow_a_record() {
    let mut story = Story::new("gates: {g: {minFree: {cpu: 1}}}");
    let greedy = |number: usize| {
        let names = Value::from_iter((0..166).map(|name| (format!("{number:x>253}/{name:x>63}"), "1")));
        let sized = pod(&format!("p{number}"), names.clone()).with("/spec/containers/0/resources/limits", names);
        sized.with("/spec/nodeName", if number < 10 { "a" } else { "" })
    };
    story.put(node("a")).put(greedy(0)).put(greedy(1)).put(greedy(10)).frame();
    assert_eq!(story.says("gate/g"), "ALLOW ConditionsMet");
    assert_eq!(story.pipeline.view().node("a").unwrap().requested.len(), 2 * 166 + 1);

    let more = || (2..20).map(greedy);
    more().fold(&mut story, Story::put).frame();
    assert_eq!(story.says("gate/g"), "UNKNOWN Gap");
    assert!(story.decision("gate/g").message.contains("more than 500 different resources"));
    assert_eq!(touched(story.relist()), NOTHING);
    assert!(story.pipeline.projections.iter().all(|row| row.encoded_len() < 600_000));

    more().fold(&mut story, Story::remove).frame();
    assert_eq!(story.says("gate/g"), "ALLOW ConditionsMet");
}

#[test]
fn a_pod_of_a_custom_kind_leaves_its_core_namesake_alone() {
    let mut story = Story::new("{}");
    story.put(controller("statefulsets.apps", "db", 1, cpu("1"))).frame();
    story.put(owned_by(pod("p", cpu("1")).with("/spec/nodeName", ""), "apps.kruise.io/v1beta1", "StatefulSet", "db"));
    assert_eq!(
        touched(&mut story),
        ["pod/shop/p", "pool/cluster", "namespace/shop", "workload/shop/StatefulSet.apps.kruise.io/db"]
    );
}
