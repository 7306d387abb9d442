//! Blueprints and custom quotas of the presets, with CRDs that are installed after freeboard has started.

use super::{crd, following::Following, gaps_in, object};
use freeboard_proto::v1::Verdict;
use freeboard_tests::ControlPlane;
use serde_json::{Value, json};

const RIG: &str = "rig.appstack.io/v1alpha1";
const CLUSTERS: &str = "clusterblueprints.rig.appstack.io";
const COMPUTE: &str = "compute.ironcore.dev/v1alpha1";
const CLASSES: &str = "machineclasses.compute.ironcore.dev";
const QUOTAS: &str = "resourcequotas.core.ironcore.dev";
const QUOTA: &str = "quota/shop/machines.core.ironcore.dev";

#[test]
fn custom_kinds_are_budgeted_as_soon_as_they_are_installed() {
    let Some(cluster) = ControlPlane::start() else { return };
    cluster.add_namespace("shop");
    cluster.add_namespace("other");
    let run = Following::start(&cluster.kubeconfig(), "presets: [rig, ironcore]");
    assert_eq!(gaps_in(&run.report()), [""; 0], "a CRD that is not installed is an empty set");
    for (resource, kind, scope) in [
        (CLUSTERS, "ClusterBlueprint", "Namespaced"),
        ("infrablueprints.rig.appstack.io", "InfraBlueprint", "Namespaced"),
        ("machines.compute.ironcore.dev", "Machine", "Namespaced"),
        (CLASSES, "MachineClass", "Cluster"),
        (QUOTAS, "ResourceQuota", "Namespaced"),
    ] {
        cluster.apply_value(&crd(resource, "v1alpha1", kind, scope));
    }

    pools_and_references_move_a_blueprints_usage(&cluster, &run);
    classes_and_scopes_move_a_quotas_usage(&cluster, &run);
    a_missing_class_is_unknown_and_frees_nothing(&cluster, &run);
    a_kind_that_is_uninstalled_is_empty_until_it_is_back(&cluster, &run);
}

fn workers(quantity: u32) -> Value {
    json!([{"name": "workers", "quantity": quantity, "cpuCores": 2, "memoryGb": 4, "diskGb": 10}])
}

fn pools_and_references_move_a_blueprints_usage(cluster: &ControlPlane, run: &Following) {
    for name in ["shop/east", "shop/west"] {
        cluster.apply_value(&object(RIG, "InfraBlueprint", name, json!({"quota": {"maxCpu": 14}})));
    }
    for name in ["other/stranger", "shop/dev"] {
        let spec = json!({"infraBlueprintRef": "east", "workerPools": workers(2)});
        cluster.apply_value(&object(RIG, "ClusterBlueprint", name, spec));
    }
    run.until_seen(&format!("{CLUSTERS}/other/stranger"), |member| member.is_some());
    run.until_used("blueprint/shop/east", json!({"cpu": "8", "memory": "16Gi", "disk": "60Gi"}));

    let grown = json!({"cpu": "14", "memory": "28Gi", "disk": "90Gi"});
    cluster.patch(CLUSTERS, "shop/dev", json!({"spec": {"workerPools": workers(5)}}));
    run.until_used("blueprint/shop/east", grown.clone());
    run.until("blueprint/shop/east", Verdict::Deny);

    cluster.patch(CLUSTERS, "shop/dev", json!({"spec": {"infraBlueprintRef": "west"}}));
    let moved = [run.until("blueprint/shop/west", Verdict::Deny), run.until("blueprint/shop/east", Verdict::Allow)];
    assert_eq!(moved[0].frame, moved[1].frame);
    run.until_used("blueprint/shop/west", grown);
    assert_eq!(run.freed("blueprint/shop/east", "cpu"), ["14"]);
}

fn add_class(cluster: &ControlPlane, name: &str, cpu: &str) {
    let mut class = object(COMPUTE, "MachineClass", name, json!({}));
    class["capabilities"] = json!({"cpu": cpu, "memory": "1Gi"});
    cluster.apply_value(&class);
}

fn scope(classes: &[&str]) -> Value {
    json!({"matchExpressions": [{"scopeName": "MachineClass", "operator": "In", "values": classes}]})
}

fn classes_and_scopes_move_a_quotas_usage(cluster: &ControlPlane, run: &Following) {
    add_class(cluster, "small", "1");
    add_class(cluster, "large", "8");
    for (name, class) in [("other/x", "small"), ("shop/a", "small"), ("shop/b", "small"), ("shop/c", "large")] {
        cluster.apply_value(&object(COMPUTE, "Machine", name, json!({"machineClassRef": {"name": class}})));
    }
    run.until_seen("machines.compute.ironcore.dev/shop/c", |member| member.is_some());
    let spec = json!({"hard": {"requests.cpu": "20"}, "scopeSelector": scope(&["small"])});
    cluster.apply_value(&object("core.ironcore.dev/v1alpha1", "ResourceQuota", "shop/machines", spec));
    run.until_used(QUOTA, json!({"requests.cpu": "2"}));

    add_class(cluster, "small", "3");
    run.until_used(QUOTA, json!({"requests.cpu": "6"}));

    cluster.patch(QUOTAS, "shop/machines", json!({"spec": {"scopeSelector": scope(&["small", "large"])}}));
    run.until_used(QUOTA, json!({"requests.cpu": "14"}));
}

fn a_missing_class_is_unknown_and_frees_nothing(cluster: &ControlPlane, run: &Following) {
    cluster.delete(CLASSES, "large");
    run.until(QUOTA, Verdict::Unknown);
    add_class(cluster, "large", "8");
    run.until(QUOTA, Verdict::Allow);
    assert_eq!(run.replenishments(QUOTA), []);
}

fn a_kind_that_is_uninstalled_is_empty_until_it_is_back(cluster: &ControlPlane, run: &Following) {
    cluster.delete("customresourcedefinitions.apiextensions.k8s.io", CLUSTERS);
    run.until("blueprint/shop/west", Verdict::Allow);
    freeboard_tests::eventually("the CRD to go", || {
        cluster.request("GET", &format!("/apis/{RIG}/clusterblueprints"), None).is_err()
    });

    cluster.apply_value(&crd(CLUSTERS, "v1alpha1", "ClusterBlueprint", "Namespaced"));
    let member =
        object(RIG, "ClusterBlueprint", "shop/ha", json!({"infraBlueprintRef": "west", "controlPlaneHA": true}));
    freeboard_tests::eventually("the CRD to be served", || cluster.try_apply(&member.to_string()));
    run.until_used("blueprint/shop/west", json!({"cpu": "12", "memory": "24Gi", "disk": "120Gi"}));
    assert!(!run.verdicts("blueprint/shop/west").contains(&Verdict::Unknown));
}
