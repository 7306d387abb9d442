//! Gates and replica counts.

use super::{objects::*, *};
use serde_json::json;

const GATE: &str = "gate/g";
const GPU: &str = "/status/allocatable/nvidia.com~1gpu";

fn cordoned(node: Manifest) -> Manifest {
    node.with("/spec/unschedulable", true)
}

fn unready(node: Manifest) -> Manifest {
    node.with("/status/conditions/0/status", "False")
}

#[test]
fn the_default_gate_needs_two_available_nodes_and_no_pods() {
    let (mut story, gate) = (Story::new("{}"), "gate/optional-workloads");
    story.gap("pods", true).put(node("a")).put(cordoned(node("b"))).put(unready(node("c"))).frame();
    assert_eq!((story.says(gate).as_str(), story.headroom(gate).ready_nodes), ("DENY TooFewNodes", Some(1)));
    story.put(node("b")).frame();
    assert_eq!(story.says(gate), "ALLOW ConditionsMet");
    assert_eq!(story.put(node("c")).frame(), []);
    story.gap("nodes", true).frame();
    assert_eq!((story.says(gate).as_str(), story.headroom(gate).ready_nodes), ("UNKNOWN Gap", None));
}

#[test]
fn a_cordoned_gpu_node_keeps_its_usage_and_offers_no_room() {
    let mut story = Story::new("gates: {g: {minFree: {nvidia.com/gpu: 1}}}");
    story.put(node("a").with(GPU, "8")).put(pod("p", json!({"nvidia.com/gpu": "2"}))).frame();
    assert_eq!(list(&story.headroom(GATE).free), "nvidia.com/gpu=6");
    story.put(cordoned(node("a").with(GPU, "8"))).frame();
    assert_eq!([story.says(GATE), list(&story.headroom(GATE).free)], ["DENY NotEnoughFree", "nvidia.com/gpu=0"]);
    let pool = story.pipeline.view().pool("cluster").unwrap();
    assert_eq!(
        [list(&pool.requested), list(&pool.capacity), list(&pool.residual)],
        ["nvidia.com/gpu=2 pods=1", "", ""]
    );
}

#[test]
fn four_nodes_with_two_free_gpus_each_do_not_fit_one_pod_of_eight() {
    let gates = "gates: {g: {fits: {requests: {nvidia.com/gpu: 8}}}, sum: {minFree: {nvidia.com/gpu: 8}}, \
                 small: {fits: {count: 4, requests: {nvidia.com/gpu: 2}}}}";
    let mut story = Story::new(gates);
    for name in ["a", "b", "c", "d"] {
        story
            .put(node(name).with(GPU, "8"))
            .put(pod(name, json!({"nvidia.com/gpu": "6"})).with("/spec/nodeName", name));
    }
    story.frame();
    let verdicts = [GATE, "gate/sum", "gate/small"].map(|gate| story.says(gate));
    assert_eq!(verdicts, ["DENY DoesNotFit", "ALLOW ConditionsMet", "ALLOW ConditionsMet"]);
}

#[test]
fn an_empty_tainted_node_is_room_only_for_what_tolerates_it() {
    let tolerations = "tolerations: [{key: gpu, operator: Exists}]";
    let cases = [
        ("fits: {requests: {cpu: 1}}".into(), "DENY DoesNotFit"),
        (format!("fits: {{requests: {{cpu: 1}}, {tolerations}}}"), "ALLOW ConditionsMet"),
        ("minFree: {cpu: 1}".into(), "DENY NotEnoughFree"),
        (format!("minFree: {{cpu: 1}}, {tolerations}"), "ALLOW ConditionsMet"),
    ];
    for (gate, want) in cases {
        let mut story = Story::new(&format!("gates: {{g: {{{gate}}}}}"));
        story.put(node("a").with("/spec/taints", json!([{"key": "gpu", "effect": "NoSchedule"}]))).frame();
        assert_eq!(story.says(GATE), want, "{gate}");
    }
}

#[test]
fn a_costly_condition_reruns_when_nodes_change_and_otherwise_at_a_heartbeat() {
    let mut story = Story::new("gates: {g: {survivesNodeLoss: true}}");
    story.put(node("a")).put(node("b")).put(pod("p", cpu("3"))).frame();
    assert_eq!(story.put(pod("q", cpu("2")).with("/spec/nodeName", "b")).after(0), []);
    story.after(10);
    assert_eq!([story.says(GATE), story.headroom(GATE).critical_node.clone()], ["DENY CannotLoseNode", "a"]);
    story.put(node("c")).after(0);
    assert_eq!(story.says(GATE), "ALLOW ConditionsMet");
}

#[test]
fn a_pool_without_nodes_survives_no_loss() {
    let mut story = Story::new("{pools: {db: {nodeSelector: db}}, gates: {g: {pool: db, survivesNodeLoss: true}}}");
    story.put(node("a")).frame();
    assert_eq!(story.says(GATE), "DENY CannotLoseNode");
    assert!(story.decision(GATE).message.contains("no node to lose"));
}

#[test]
fn settle_delays_opening_by_watched_time_and_never_closing() {
    let mut story = Story::new("gates: {g: {minNodes: 1, settle: 1m}}");
    story.put(node("a")).frame();
    story.after(50);
    story.put(unready(node("a"))).frame();
    story.put(node("a")).frame();
    story.step_clock(3_600).after(59);
    assert_eq!(story.says(GATE), "DENY Settling");
    story.after(1);
    assert_eq!(story.says(GATE), "ALLOW ConditionsMet");
    story.remove(node("a")).after(0);
    assert_eq!(story.says(GATE), "DENY TooFewNodes");
    assert_eq!(Vec::from_iter(story.config("{}").frame().iter().map(said)), ["WITHDRAWN Gone"]);
}

#[test]
fn replicas_rise_at_once_and_fall_after_watched_time() {
    let mut story = Story::new("{pools: {db: {nodeSelector: db}}, replicas: {r: {pool: db, min: 1, max: 3}}}");
    let db = |name| node(name).with("/metadata/labels/db", "");
    let count = |story: &mut Story, seconds| {
        story.after(seconds);
        story.headroom("replicas/r").replicas
    };
    assert_eq!(count(story.put(node("web")), 1), Some(1));
    assert_eq!(story.says("replicas/r"), "WARN BelowMinimum");
    assert_eq!(count(story.put(db("a")).put(db("b")).put(unready(db("c"))), 1), Some(2));
    assert_eq!(count(story.put(db("c")).put(db("d")), 1), Some(3));

    assert_eq!(count(story.remove(db("c")).remove(db("d")), 1), Some(3));
    assert_eq!(count(story.step_clock(86_400).remove(db("b")), 300), Some(3));
    assert_eq!(count(&mut story, 299), Some(3));
    assert_eq!(count(&mut story, 1), Some(2), "the second node has been gone for only five minutes");

    assert_eq!(count(story.gap("nodes", true), 1), None);
    assert_eq!(count(story.gap("nodes", false), 900), Some(2), "nobody saw the pool during the gap");
    assert_eq!(count(&mut story, 600), Some(1));
}
