use super::*;
use serde_json::json;

fn digest(resource: &str, spec: Value) -> Vec<u8> {
    Canonical::of(json!({"spec": spec}), resource).digest(b"salt")
}

fn container(fields: Value) -> Value {
    json!({"containers": [fields]})
}

#[test]
fn only_a_real_change_changes_a_digest() {
    let memory = |amount: &str| container(json!({"resources": {"limits": {"memory": amount}}}));
    let pulled = |image: &str, policy: &str| container(json!({"image": image, "imagePullPolicy": policy}));
    let cases = [
        (memory("1Gi"), memory("1024Mi"), [true, true]),
        (memory("1Gi"), memory("1073741824"), [true, false]),
        (memory("1Gi"), memory("1G"), [false, false]),
        (pulled("a:1", "IfNotPresent"), pulled("a:1", ""), [true, true]),
        (pulled("host:80/a", "Always"), pulled("host:80/a", ""), [true, true]),
        (pulled("a", "IfNotPresent"), pulled("a", ""), [false, false]),
        (json!({"serviceAccount": "a"}), json!({"serviceAccount": "a", "serviceAccountName": "a"}), [true, true]),
        (json!({"terminationGracePeriodSeconds": 0}), json!({}), [false, false]),
        (json!({"nodeSelector": {"tty": ""}}), json!({}), [false, false]),
        (container(json!({"args": ["a", "b"]})), container(json!({"args": ["ab"]})), [false, false]),
        (container(json!({"args": ["1"]})), container(json!({"args": [1]})), [false, false]),
    ];
    for (one, other, want) in cases {
        let same = |resource| digest(resource, one.clone()) == digest(resource, other.clone());
        assert_eq!([kinds::DEPLOYMENTS, kinds::STATEFUL_SETS].map(same), want, "{one} and {other}");
    }
}

#[test]
fn a_replica_set_has_its_deployments_digest_in_one_log_only() {
    let template = |labels: Value| json!({"metadata": {"labels": labels}});
    let deployment = Canonical::of(template(json!({"app": "a"})), kinds::DEPLOYMENTS);
    let replica_set = Canonical::of(template(json!({"app": "a", "pod-template-hash": "x"})), kinds::REPLICA_SETS);
    assert_eq!(deployment.digest(b"one"), replica_set.digest(b"one"));
    assert_ne!(deployment.digest(b"one"), replica_set.digest(b"two"));
}

#[test]
fn a_changed_default_may_be_undone_by_an_apply() {
    let keeps = |live: Value| {
        let canonical = |spec| Canonical::of(json!({"spec": spec}), kinds::DEPLOYMENTS);
        canonical(live).keeps(&canonical(json!({"terminationGracePeriodSeconds": 30, "hostname": "a"})))
    };
    assert!(keeps(json!({"hostname": "a", "subdomain": "b"})));
    assert!(!keeps(json!({"hostname": "a", "terminationGracePeriodSeconds": 60})));
    assert!(!keeps(json!({})));
}
