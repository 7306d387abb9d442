//! `freeboard gate --wait` on a real control plane, with no log.

use super::sample::{Desk, briefly};
use freeboard_tests::{ControlPlane, freeboard};

#[test]
fn waiting_reads_the_cluster_again_and_lets_the_gate_settle() {
    let Some(cluster) = ControlPlane::start() else { return };
    cluster.add_node("one", "4", "8Gi");
    let desk = Desk::new("gates: {pair: {minNodes: 2, settle: 1s}}");
    let gate = || freeboard(["gate", "pair", "--config", &desk.config, "-o", "json"]).kubeconfig(cluster.kubeconfig());
    let mut waiting = gate().args(["--wait", "10m"]).spawn();
    waiting.wait_for_output("1 node is Ready");
    cluster.add_node("two", "4", "8Gi");
    assert_eq!(briefly(&waiting.wait().expect(0).json_lines()), ["gate/pair ALLOW ConditionsMet"]);
    assert_eq!(briefly(&gate().run().expect(1).json_lines()), ["gate/pair DENY Settling"]);
}
