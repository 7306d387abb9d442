//! The gates' conditions, against views that are written out by hand.

use super::{fits, survives_node_loss};
use crate::{Config, Resources, View, kinds, view::Shape};
use freeboard_proto::v1::{Coverage, Keyframe, NodeUsage, PodPlacement, PodShape, Projection, Trial, projection::Kind};
use serde_json::{Value, json};
use std::collections::BTreeMap;

struct Builder {
    view: View,
    requested: BTreeMap<String, Resources>,
    pods: u32,
}

impl Builder {
    /// Nodes `n0`, `n1`… with so many CPUs, in the zones `z0` and `z1` in turn.
    fn new(cpus: &[u32]) -> Self {
        let mut builder = Self { view: View::default(), requested: BTreeMap::new(), pods: 0 };
        builder.add(Kind::Keyframe(Keyframe { epoch: vec![0; 16], ..Keyframe::default() }));
        builder.add(Kind::Config(Config::default().to_record()));
        for resource in [kinds::NAMESPACES, kinds::CLAIMS, kinds::VOLUMES] {
            builder.add(Kind::Coverage(Coverage { resource: resource.into(), ..Coverage::default() }));
        }
        for (number, cpu) in cpus.iter().enumerate() {
            builder.node(number, json!({"ready": true, "allocatable": {"cpu": cpu.to_string(), "pods": "110"}}));
        }
        builder
    }

    fn add(&mut self, kind: Kind) {
        self.view.apply(Projection { kind: Some(kind), removed: false }).unwrap();
    }

    fn object(&mut self, object: Value) -> &mut Self {
        self.add(Kind::Object(serde_json::from_value(object).unwrap()));
        self
    }

    fn node(&mut self, number: usize, node: Value) -> &mut Self {
        let labels = json!({"host": format!("n{number}"), "zone": format!("z{}", number % 2)});
        self.object(json!({"key": {"resource": "nodes", "name": format!("n{number}")}, "labels": labels, "node": node}))
    }

    /// A pod on each of these nodes. `shape` adds to a shape with the label `app=web`.
    fn pods(&mut self, nodes: &[usize], cpu: u32, shape: Value) -> &mut Self {
        let mut row = json!({"namespace": "shop", "labels": {"app": "web"}, "requests": {"cpu": cpu.to_string()}});
        row.as_object_mut().unwrap().extend(shape.as_object().unwrap().clone());
        let row = PodShape { id: self.pods.to_be_bytes().into(), ..serde_json::from_value(row).unwrap() };
        self.add(Kind::Shape(row.clone()));
        for node in nodes.iter().map(|node| format!("n{node}")) {
            self.pods += 1;
            let requested = self.requested.entry(node.clone()).or_default();
            *requested += &Shape::new(row.clone()).requests;
            let usage = NodeUsage { name: node.clone(), requested: requested.to_map(), ..NodeUsage::default() };
            let (namespace, name, shape) = (row.namespace.clone(), format!("p{}", self.pods), row.id.clone());
            self.add(Kind::Pod(PodPlacement { namespace, name, shape, node, ..PodPlacement::default() }));
            self.add(Kind::Node(usage));
        }
        self
    }

    fn placed(&self, wanted: Value) -> (bool, u32) {
        let trial = fits(&self.view, &serde_json::from_value(json!({"fits": wanted})).unwrap());
        (trial.passed, trial.placed)
    }

    /// `yes`, the node that fails, or why there is no answer.
    fn survives(&self) -> String {
        match survives_node_loss(&self.view, "cluster") {
            Trial { passed: true, .. } => "yes".into(),
            Trial { node, undecided, .. } if undecided.is_empty() => node,
            Trial { undecided, .. } => undecided,
        }
    }
}

fn near(app: &str, key: &str) -> Value {
    json!({"selector": {"requirements": [{"key": "app", "operator": "OPERATOR_IN", "values": [app]}]}, "topologyKey": key})
}

#[test]
fn pods_fit_node_by_node() {
    let mut cluster = Builder::new(&[]);
    let node = |more: Value| {
        let mut node = json!({"ready": true, "allocatable": {"nvidia.com/gpu": "2", "pods": "3"}});
        node.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        node
    };
    (0..4).for_each(|number| _ = cluster.node(number, node(json!({}))));
    cluster.node(4, node(json!({"cordoned": true}))).node(5, node(json!({"ready": false})));
    cluster.node(6, node(json!({"taints": [{"key": "spot", "effect": "NoSchedule"}]})));
    let gpus = |count: u32| json!({"nvidia.com/gpu": count});
    let cases = [
        (json!({"requests": gpus(8)}), (false, 0)),
        (json!({"count": 3, "requests": gpus(2)}), (true, 3)),
        (json!({"count": 5, "requests": gpus(2)}), (false, 4)),
        (json!({"count": 5, "requests": gpus(2), "tolerations": [{"operator": "Exists"}]}), (true, 5)),
        (json!({"count": 5, "requests": gpus(1), "nodeSelector": "zone=z1"}), (false, 4)),
        (json!({"count": 2_000_000_000, "requests": {}}), (false, 12)),
    ];
    for (wanted, want) in cases {
        assert_eq!(cluster.placed(wanted.clone()), want, "{wanted}");
    }
}

#[test]
fn a_lost_nodes_pods_keep_their_constraints() {
    let spec = |spec: Value| json!({"spec": spec});
    let apart = |key| spec(json!({"podAntiAffinity": [near("web", key)]}));
    let spread = |honors_taints: bool| {
        let mut rule = near("web", "host");
        (rule["maxSkew"], rule["honorsTaints"]) = (1.into(), honors_taints.into());
        spec(json!({"spread": [rule]}))
    };
    let cases: [(&str, &[usize], u32, Value, &str); 13] = [
        ("room to spare", &[0, 1, 2], 2, json!({}), "yes"),
        ("no node has room for a whole pod", &[0, 1, 2], 3, json!({}), "n0"),
        ("daemons stay behind", &[0, 1, 2], 3, json!({"owner": {"kind": "DaemonSet"}}), "yes"),
        ("and mirror pods", &[0, 1, 2], 3, json!({"owner": {"kind": "Node"}}), "yes"),
        ("a selector of one node", &[1], 1, spec(json!({"nodeSelector": {"host": "n1"}})), "n1"),
        ("a node to spare under anti-affinity", &[0, 1], 1, apart("host"), "yes"),
        ("none to spare", &[0, 1, 2], 1, apart("host"), "n0"),
        ("no other node in its zone", &[0, 1], 1, apart("zone"), "n1"),
        ("a host port", &[0, 1, 2], 1, spec(json!({"hostPorts": [{"port": 80}]})), "n0"),
        ("the lost node is the emptiest domain", &[0, 1, 2], 1, spread(false), "n0"),
        ("unless taints are honoured", &[0, 1, 2], 1, spread(true), "yes"),
        (
            "pods that need each other move together",
            &[1, 1],
            2,
            spec(json!({"podAffinity": [near("web", "host")]})),
            "yes",
        ),
        (
            "another scheduler",
            &[2],
            1,
            spec(json!({"scheduler": "volcano"})),
            "pod shop/p1: not modelled: the scheduler volcano",
        ),
    ];
    for (name, nodes, cpu, shape, want) in cases {
        assert_eq!(Builder::new(&[4, 4, 4]).pods(nodes, cpu, shape).survives(), want, "{name}");
    }
}

#[test]
fn the_anti_affinity_of_others_keeps_a_plain_pod_away() {
    let guard = |app| json!({"labels": {"app": "db"}, "owner": {"kind": "Node"}, "spec": {"podAntiAffinity": [near(app, "host")]}});
    assert_eq!(Builder::new(&[4, 4]).pods(&[0], 1, json!({})).pods(&[1], 1, guard("web")).survives(), "n0");
    assert_eq!(Builder::new(&[4, 4]).pods(&[0], 1, json!({})).pods(&[1], 1, guard("api")).survives(), "yes");
}

#[test]
fn a_packing_that_first_fit_misses_is_found() {
    let daemon = json!({"owner": {"kind": "DaemonSet"}});
    let with_spare = |cpus: &[u32]| {
        let mut cluster = Builder::new(cpus);
        cluster.pods(&[0, 0], 3, json!({})).pods(&[0], 4, json!({})).pods(&[0], 1, daemon.clone());
        cluster.survives()
    };
    assert_eq!(with_spare(&[11, 7, 3]), "yes");
    assert_eq!(with_spare(&[11, 5, 5]), "n0");
}

#[test]
fn a_volume_ties_its_pod_to_its_nodes() {
    let with_volume_in = |zone: Option<&str>| {
        let mut cluster = Builder::new(&[4, 4, 4]);
        let claim = json!({"resource": kinds::CLAIMS, "namespace": "shop", "name": "data"});
        cluster.object(json!({"key": claim, "claim": {"volume": "disk"}}));
        let Some(zone) = zone else {
            cluster.add(Kind::Coverage(Coverage {
                resource: kinds::VOLUMES.into(),
                gap: "forbidden".into(),
                ..Coverage::default()
            }));
            return cluster.pods(&[0], 1, json!({"spec": {"claims": ["data"]}})).survives();
        };
        let reach = json!({"terms": [{"labels": [{"key": "zone", "operator": "OPERATOR_IN", "values": [zone]}]}]});
        cluster.object(json!({"key": {"resource": kinds::VOLUMES, "name": "disk"}, "volume": {"nodeAffinity": reach}}));
        cluster.pods(&[usize::from(zone == "z1")], 1, json!({"spec": {"claims": ["data"]}})).survives()
    };
    assert_eq!(with_volume_in(Some("z0")), "yes");
    assert_eq!(with_volume_in(Some("z1")), "n1");
    assert_eq!(with_volume_in(None), "pod shop/p1: persistentvolumes cannot be read: forbidden");
}

#[test]
fn a_search_that_is_too_long_is_undecided() {
    // The sums agree, but each node of 11 takes pods of an even size only up to 10.
    let mut cluster = Builder::new(&[[132].as_slice(), &[11; 12]].concat());
    cluster.pods(&[0; 22], 4, json!({})).pods(&[0; 22], 2, json!({}));
    assert_eq!(cluster.survives(), "the search for a placement ran out of steps");
}
