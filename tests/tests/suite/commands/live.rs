//! Questions to a real control plane, with no log.

use super::sample::{Desk, briefly, row};
use freeboard_tests::{ControlPlane, freeboard};
use serde_json::json;

const SHOP: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: default}}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: web}
spec: {nodeName: one, containers: [{name: web, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: shop, name: reader}
rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: shop, name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: developer}]
";

#[test]
fn questions_read_the_current_context_once_and_write_nothing() {
    let Some(cluster) = ControlPlane::start() else { return };
    cluster.add_node("one", "4", "8Gi");
    cluster.add_namespace("shop");
    cluster.apply(SHOP);
    let reader = cluster.user("reader", "[{apiGroups: ['*'], resources: ['*'], verbs: [list]}]");

    let report = freeboard(["report", "-o", "json"]).kubeconfig(&reader).run().expect(0).json();
    assert_eq!(report["residual"], json!({"cpu": "3500m", "memory": "7Gi", "pods": "109"}));
    assert_eq!((&report["gaps"], &report["stale"]), (&json!([]), &json!(false)));

    let developer = cluster.user("developer", "[]");
    let own = freeboard(["report", "-n", "shop", "-o", "json"]).kubeconfig(developer).run().expect(0).json();
    assert_eq!(
        (own.get("residual"), &row(&own["workloads"], "name", "web")["requests"]["cpu"]),
        (None, &json!("500m"))
    );

    let desk = Desk::new("gates: {pair: {minNodes: 2, settle: 1s}}");
    let gate = || freeboard(["gate", "pair", "--config", &desk.config, "-o", "json"]).kubeconfig(&reader);
    gate().run().expect(1);
    let mut waiting = gate().args(["--wait", "10m"]).spawn();
    waiting.wait_for_output("1 node is Ready");
    cluster.add_node("two", "4", "8Gi");
    let opened = waiting.wait().expect(0);
    assert_eq!(briefly(&opened.json_lines()), ["gate/pair ALLOW ConditionsMet"]);
    assert!(opened.stderr.contains("It opens when that has been watched for 1s"), "{}", opened.stderr);
    assert!(cluster.writes_by("reader").is_empty());
}
