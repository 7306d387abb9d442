//! The chart's admission policies, as steps of the scenario in `installed`. Every write here is a dry run.

use freeboard_tests::{Api, ControlPlane, eventually};
use serde_json::{Value, json};

const LAB: &str = "/api/v1/namespaces/lab";
const ACK: &str = "freeboard.dev/memory-ack";
const BY: &str = "freeboard.dev/memory-ack-by";

/// It waits, as a new policy takes a moment to come into force.
#[track_caller]
fn refused(api: &Api, method: &str, path: &str, body: Value, words: &str) {
    eventually(&format!("{method} {path} {body} to be refused with {words:?}"), || {
        match api.request(method, &format!("{path}?dryRun=All"), Some(&body)) {
            Err(refusal) if refusal.code == 403 && refusal.message.contains(words) => Ok(()),
            other => Err(other),
        }
    });
}

#[track_caller]
fn allowed(api: &Api, change: Value) {
    api.request("PATCH", &format!("{LAB}?dryRun=All"), Some(&change)).unwrap();
}

fn annotating(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

/// Returns the kubeconfigs of a member of the allowed group, and of someone else who may patch namespaces.
pub fn only_listed_users_acknowledge_and_in_their_own_names(cluster: &ControlPlane) -> (String, String) {
    let rules = r#"[{apiGroups: [""], resources: [namespaces, namespaces/status], verbs: [get, create, patch]}]"#;
    let (member, outsider) = (cluster.user_in("alice", &["sre"], rules), cluster.user_in("bob", &["dev"], rules));
    let [alice, bob, gitops] = [&member, &outsider, &cluster.user("gitops", rules)].map(|it| cluster.api_as(it));
    let ack = |by: &str| annotating(json!({ACK: "old:2Gi", BY: by}));
    let (unlisted, forged) = ("only these may", "must be your own user name");

    refused(&bob, "PATCH", LAB, ack("bob"), unlisted);
    refused(&bob, "PATCH", LAB, ack("alice"), unlisted);
    refused(&bob, "PATCH", &format!("{LAB}/status"), ack("bob"), unlisted);
    let born_acked = json!({"metadata": {"name": "new", "annotations": {ACK: "old:2Gi", BY: "bob"}}});
    refused(&bob, "POST", "/api/v1/namespaces", born_acked, unlisted);
    refused(&alice, "PATCH", LAB, ack("carol"), forged);
    refused(&alice, "PATCH", LAB, annotating(json!({ACK: "old:2Gi"})), forged);
    allowed(&gitops, ack("gitops"));

    // An ack of another token stays, and does nothing.
    alice.patch("namespaces", "lab", ack("alice"));
    refused(&gitops, "PATCH", LAB, annotating(json!({ACK: "other:2Gi"})), forged);
    refused(&bob, "PATCH", LAB, annotating(json!({BY: null})), unlisted);
    refused(&bob, "PATCH", LAB, annotating(json!({format!("{ACK}-reason"): "reworded"})), unlisted);
    allowed(&bob, annotating(json!({"example.com/unrelated": "yes"})));
    allowed(&bob, annotating(json!({ACK: null, BY: null})));
    (member, outsider)
}

pub fn the_enforcer_cannot_change_a_workload(enforcer: &Api) {
    let web = "/apis/apps/v1/namespaces/lab/deployments/web";
    refused(enforcer, "PATCH", web, json!({"spec": {"replicas": 0}}), "may not change a spec");
    refused(
        enforcer,
        "PATCH",
        web,
        json!({"spec": {"template": annotating(json!({"a": "b"}))}}),
        "may not change a spec",
    );
    refused(enforcer, "PATCH", web, annotating(json!({"a": "b"})), "only its own annotations");
}

pub fn the_enforcer_keeps_to_its_own(cluster: &Api, enforcer: &Api) {
    refused(enforcer, "PATCH", LAB, json!({"metadata": {"labels": {"guard": null}}}), "labels");
    cluster.annotate("namespaces", "lab", "example.com/theirs", Some("yes"));
    refused(enforcer, "PATCH", LAB, annotating(json!({"example.com/theirs": null})), "only its own annotations");
    refused(enforcer, "PATCH", LAB, annotating(json!({ACK: "old:2Gi"})), "");

    cluster
        .apply("{apiVersion: v1, kind: LimitRange, metadata: {namespace: default, name: theirs}, spec: {limits: []}}");
    let (theirs, words) = (cluster.path("limitranges", "default/theirs"), "only its own LimitRanges");
    refused(enforcer, "DELETE", &theirs, json!({"dryRun": ["All"]}), words);
    refused(
        enforcer,
        "PATCH",
        &theirs,
        json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "freeboard"}}}),
        words,
    );
}
