//! The life of a default memory limit.

use super::stack::{DEFAULTS_RIGHTS, OURS, STAMP, STATE, Stack, hungry_deployment, memory_defaults};
use freeboard_proto::v1::Verdict;
use freeboard_tests::{ControlPlane, Signal, eventually, eventually_eq, freeboard};
use serde_json::{Value, json};

const ACK: &str = "freeboard.dev/memory-ack";
/// What docs/holds.md says that `ack` needs.
const ACK_RIGHTS: &str = r#"[{apiGroups: [""], resources: [namespaces], verbs: [get, patch]}]"#;

#[test]
fn a_default_is_applied_held_and_released() {
    let Some(mut stack) = ControlPlane::start().and_then(|cluster| Stack::new(cluster, DEFAULTS_RIGHTS)) else {
        return;
    };
    stack.add_guarded("shop");
    stack.configure(&memory_defaults("4Gi"));
    stack.start(&Stack::ALL);

    a_new_pod_gets_the_default(&mut stack);
    a_deleted_or_edited_limit_range_is_put_back(&stack);
    let token = lowering_is_held_whatever_is_lost(&mut stack);
    let token = a_blocker_just_before_the_ack_spends_it(&mut stack, &token);
    the_ack_releases_the_hold(&mut stack, &token);
    a_deployment_at_zero_replicas_is_found(&mut stack);
    a_foreign_policy_is_never_touched(&mut stack);
    a_corrupt_annotation_stays_and_the_feature_turns_off(&mut stack);
    stack.service("enforcer").terminate().expect(0);
}

fn a_new_pod_gets_the_default(stack: &mut Stack) {
    let (decision, _) = stack.decided("shop", "applied", |decision, _| decision.reason == "Applied");
    stack.await_limit("shop", Some("4Gi"));
    assert_eq!(stack.state("shop"), json!({"version": 1, "lastLimit": "4Gi", "reason": "Applied"}));
    let range = stack.cluster.get("limitranges", &format!("shop/{OURS}"));
    assert_eq!(range["metadata"]["annotations"][STAMP], decision.id);
    assert_eq!(range["metadata"]["managedFields"][0]["manager"], "freeboard-enforcer");
    eventually_eq(
        "the writes",
        ["patch /api/v1/namespaces/shop 200", "create /api/v1/namespaces/shop/limitranges 201"],
        || stack.writes(),
    );
    eventually("an Event", || stack.cluster.list("events", "shop").iter().any(|event| event["reason"] == "DefaultSet"));

    let pod = json!({"metadata": {"generateName": "web-"}, "spec": {"containers": [{"name": "web", "image": "web"}]}});
    eventually_eq(
        "a new pod's resources",
        json!({"limits": {"memory": "4Gi"}, "requests": {"memory": "32Mi"}}),
        || {
            let mut created = stack.cluster.request("POST", "/api/v1/namespaces/shop/pods", Some(&pod)).unwrap();
            created["spec"]["containers"][0]["resources"].take()
        },
    );
    assert_eq!(stack.cluster.list("limitranges", "").len(), 1, "only the selected namespace has one");
}

fn a_deleted_or_edited_limit_range_is_put_back(stack: &Stack) {
    let name = format!("shop/{OURS}");
    stack.cluster.delete("limitranges", &name);
    stack.await_limit("shop", Some("4Gi"));
    stack.cluster.patch(
        "limitranges",
        &name,
        json!({"spec": {"limits": [{"type": "Container", "default": {"memory": "1Gi"}}]}}),
    );
    stack.await_limit("shop", Some("4Gi"));
}

fn lowering_is_held_whatever_is_lost(stack: &mut Stack) -> String {
    stack.configure(&memory_defaults("2Gi"));
    let token = stack.reaches("shop", "Lowering", "2Gi").token;
    assert!(stack.decision("shop").unwrap().0.message.contains(&format!("freeboard ack shop {token}")));
    let held = json!({"version": 1, "lastLimit": "4Gi", "hold": token.trim_end_matches(":2Gi"), "target": "2Gi", "reason": "Lowering"});
    // A namespace that is new to the pipeline shows that all of it is at work.
    let still_held = |stack: &mut Stack, witness: &str| {
        stack.add_guarded(witness);
        stack.await_limit(witness, Some("2Gi"));
        eventually_eq("the state", held.clone(), || stack.state("shop"));
        assert_eq!(stack.reaches("shop", "Lowering", "2Gi").token, token);
        assert_eq!(stack.default_limit("shop"), "4Gi");
    };
    still_held(stack, "first");

    stack.kill(&Stack::ALL);
    stack.start(&Stack::ALL);
    still_held(stack, "after-the-kill");

    stack.cluster.annotate("namespaces", "shop", STATE, None);
    still_held(stack, "after-the-deletion");

    stack.kill(&Stack::ALL);
    stack.lose_the_log();
    stack.start(&Stack::ALL);
    still_held(stack, "after-the-loss");
    token
}

fn ack(stack: &Stack, token: &str) -> freeboard_tests::Freeboard {
    freeboard(["ack", "shop", token]).kubeconfig(stack.cluster.user("dana", ACK_RIGHTS))
}

fn a_blocker_just_before_the_ack_spends_it(stack: &mut Stack, token: &str) -> String {
    // Frozen, the watcher gets the two in no order, and `ack` cannot know of the blocker.
    stack.service("watcher").signal(Signal::STOP);
    stack.cluster.apply(&hungry_deployment("shop", "3Gi"));
    ack(stack, token).run().expect(0);
    stack.service("watcher").signal(Signal::CONT);

    let blocked = stack.reaches("shop", "Blocked", "2Gi");
    assert_ne!(blocked.token, token);
    assert_eq!((blocked.last_limit.as_str(), blocked.in_force.as_str()), ("4Gi", "4Gi"));
    eventually_eq("the spent ack", Value::Null, || stack.annotation("shop", ACK));
    assert!(ack(stack, &blocked.token).run().expect(1).stderr.contains("still has blockers"));
    assert!(ack(stack, token).run().expect(2).stderr.contains(&blocked.token));

    // Neither the blocker's going nor the old token releases anything.
    stack.cluster.delete("deployments.apps", "shop/hungry");
    eventually_eq("the state's reason", "Lowering", || stack.state("shop")["reason"].take());
    stack.cluster.annotate("namespaces", "shop", ACK, Some(token));
    stack.stays_quiet();
    assert_eq!(stack.default_limit("shop"), "4Gi");
    stack.reaches("shop", "Lowering", "2Gi").token
}

fn the_ack_releases_the_hold(stack: &mut Stack, token: &str) {
    let log = ["--log", &stack.broker.url()];
    ack(stack, &token.replace(":2Gi", ":1Gi")).args(log).run().expect(2);
    let bystander = stack.cluster.user("bystander", &ACK_RIGHTS.replace(", patch", ""));
    assert!(ack(stack, token).kubeconfig(bystander).args(log).run().expect(2).stderr.contains("forbidden"));
    let said = ack(stack, token).args(log).args(["--reason", "load test passed"]).run().expect(0).stdout;
    assert!(said.contains("dana") && said.contains("2Gi"), "{said}");

    let released = stack.reaches("shop", "Acknowledged", "2Gi").acknowledged.unwrap();
    assert_eq!([released.token, released.by, released.reason], [token, "dana", "load test passed"]);
    let (decision, _) = stack.decision("shop").unwrap();
    stack.await_limit("shop", Some("2Gi"));
    let annotations = stack.cluster.get("namespaces", "shop")["metadata"]["annotations"].take();
    assert_eq!(annotations.as_object().unwrap().keys().collect::<Vec<_>>(), [STAMP, STATE]);
    assert!(ack(stack, token).run().expect(2).stderr.contains("no hold"));

    // As GitOps would.
    stack.cluster.annotate("namespaces", "shop", ACK, Some(token));
    stack.stays_quiet();
    assert_eq!(stack.decision("shop").unwrap().0.id, decision.id, "the enforcer's own writes start no hold");
}

fn a_deployment_at_zero_replicas_is_found(stack: &mut Stack) {
    stack.cluster.apply(&hungry_deployment("shop", "3Gi"));
    let hold = stack.reaches("shop", "Blocked", "2Gi");
    assert_eq!(
        [&hold.blockers[0].kind, &hold.blockers[0].name, &hold.blockers[0].request],
        ["Deployment", "hungry", "3Gi"]
    );
    stack.await_limit("shop", None);
}

fn a_foreign_policy_is_never_touched(stack: &mut Stack) {
    let limit_range = |namespace: &str, name: &str, resource: &str| {
        stack.cluster.apply_value(&json!({
            "apiVersion": "v1", "kind": "LimitRange", "metadata": {"namespace": namespace, "name": name},
            "spec": {"limits": [{"type": "Container", "max": {resource: "8"}}]},
        }))
    };
    stack.cluster.add_namespace("namesake");
    let theirs = [limit_range("first", "theirs", "memory"), limit_range("namesake", OURS, "cpu")];
    stack.add_guarded("namesake");
    for namespace in ["first", "namesake"] {
        eventually_eq("the state's reason", "ForeignPolicy", || stack.state(namespace)["reason"].take());
    }
    stack.await_limit("first", None);
    let now = ["first/theirs", &format!("namesake/{OURS}")].map(|name| stack.cluster.get("limitranges", name));
    assert_eq!(now, theirs);
}

fn a_corrupt_annotation_stays_and_the_feature_turns_off(stack: &mut Stack) {
    let (namespace, corrupt) = ("after-the-loss", r#"{"version":1,"hold":"half"#);
    stack.cluster.annotate("namespaces", namespace, STATE, Some(corrupt));
    stack.decided(namespace, "unknown", |decision, _| decision.verdict() == Verdict::Unknown);
    stack.configure(&memory_defaults("8Gi"));
    stack.await_limit("after-the-kill", Some("8Gi"));
    assert_eq!(stack.default_limit(namespace), "2Gi");

    let held = stack.reaches("shop", "AwaitingAck", "8Gi").token;
    eventually_eq("the mirrored target", "8Gi", || stack.state("shop")["target"].take());
    stack.configure(&memory_defaults("0"));
    eventually_eq("the namespaces with a LimitRange", ["first", "namesake"], || {
        stack
            .cluster
            .list("limitranges", "")
            .iter_mut()
            .map(|range| range["metadata"]["namespace"].take())
            .collect::<Vec<_>>()
    });
    assert_eq!(stack.annotation(namespace, STATE), corrupt);
    eventually_eq("the state's reason", "NotSelected", || stack.state("shop")["reason"].take());
    assert_eq!(stack.state("shop")["hold"], held.trim_end_matches(":8Gi"), "a hold stays while the feature is off");
}
