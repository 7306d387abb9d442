//! An ack reaches the log only with a fresh list of its namespace.

use super::{
    following::{Following, keys},
    pod, rights_without,
};
use freeboard_proto::v1::{Object, object::Body};
use freeboard_tests::ControlPlane;
use serde_json::json;

fn is_acked(namespace: Option<&Object>) -> bool {
    matches!(namespace.and_then(|it| it.body.as_ref()), Some(Body::Namespace(namespace)) if namespace.ack.is_some())
}

#[test]
fn an_ack_waits_for_its_list_and_brings_the_blocker_that_the_watch_lacks() {
    let Some(cluster) = ControlPlane::start() else { return };
    cluster.add_namespace("shop");
    // With pods out of the watch's sight, only a list of the one namespace can find the blocker.
    let kubeconfig = cluster.user("watcher", &rights_without(&["pods"]));
    let mut run = Following::start(&kubeconfig, "memoryDefaults: {limit: 1Gi}");
    cluster.apply_value(&pod("shop/blocker", json!({"memory": "2Gi"})));
    let change = json!({"labels": {"touched": "yes"}, "annotations": {"freeboard.dev/memory-ack": "some-hold:1Gi"}});
    cluster.patch("namespaces", "shop", json!({"metadata": change}));
    run.process.until("the list to fail", |process| process.stderr().contains("the ack waits for a fresh list"));
    run.until_seen("namespaces/shop", |shop| {
        shop.is_some_and(|it| it.labels.contains_key("touched")) && !is_acked(shop)
    });

    cluster.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: shop, name: watcher},
          roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: watcher}]}",
    );
    run.until_seen("namespaces/shop", is_acked);
    let with_the_ack =
        run.frames().iter().map(|frame| keys(frame)).rfind(|keys| keys.contains(&"namespaces/shop".into()));
    assert_eq!(with_the_ack.unwrap(), ["namespaces/shop", "pods/shop/blocker"]);
}
