//! An event touches its own rows and no others, however large the cluster is.

use super::{objects::*, *};
use freeboard_proto::Record;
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
