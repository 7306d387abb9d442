//! The proof against the search: what the one shows by counting, the other must find by trying every order.

use super::{ample_lines, doubts};
use crate::{
    answer::Subject,
    plan::{Actor, Kind, Line, Placing, Plan, Role, Rule, Swap, Swaps},
    progress::{Age, Group, KindId, NOWHERE, Progress, Spot},
    run::{Tactic, play},
    search::{Goal, Outcome, search},
    world::World,
};
use fastrand::Rng;
use freeboard_model::{
    Quantity, View,
    placement::{Cluster, Volumes},
    view::Shape,
};
use freeboard_proto::v1::{Keyframe, Projection, projection};
use serde_json::json;
use std::sync::Arc;

fn nodes(rng: &mut Rng) -> View {
    let nodes = (0..rng.usize(1..=4)).map(|number| {
        let allocatable = json!({"cpu": rng.u32(2..=9).to_string(), "memory": rng.u32(4..=12).to_string(), "pods": rng.u32(3..=9).to_string()});
        let (name, zone) = (format!("n{number}"), format!("z{}", rng.u8(..2)));
        let object = json!({"key": {"resource": "nodes", "name": name}, "labels": {"host": name, "zone": zone}, "node": {"allocatable": allocatable}});
        projection::Kind::Object(serde_json::from_value(object).unwrap())
    });
    let mut view = View::default();
    for kind in
        [projection::Kind::Keyframe(Keyframe { epoch: vec![0; 16], ..Keyframe::default() })].into_iter().chain(nodes)
    {
        view.apply(Projection { kind: Some(kind), removed: false }).unwrap();
    }
    view
}

struct Dealer<'d, 'v> {
    rng: &'d mut Rng,
    cluster: &'d mut Cluster<'v>,
    plan: Plan,
}

impl Dealer<'_, '_> {
    fn kind(&mut self, app: usize) -> KindId {
        let rng = &mut *self.rng;
        let about = if rng.u8(..4) == 0 { rng.usize(..3) } else { app };
        let selector =
            json!({"requirements": [{"key": "app", "operator": "OPERATOR_IN", "values": [about.to_string()]}]});
        let key = if rng.bool() { "host" } else { "zone" };
        let spec = match rng.u8(..12) {
            0 | 1 => json!({"podAntiAffinity": [{"selector": selector, "topologyKey": key}]}),
            2 | 3 => json!({"spread": [{"selector": selector, "topologyKey": key, "maxSkew": 1}]}),
            4 => json!({"podAffinity": [{"selector": selector, "topologyKey": key}]}),
            5 => json!({"hostPorts": [{"port": 80}]}),
            6 => json!({"nodeSelector": {"zone": "z0"}}),
            _ => json!({}),
        };
        let (cpu, memory) = (rng.u32(1..=3), rng.u32(0..=3));
        let requests = json!({"cpu": cpu.to_string(), "memory": memory.to_string()});
        let row = json!({"labels": {"app": app.to_string()}, "requests": requests, "spec": spec});
        let class = self.cluster.class_of(&Arc::new(Shape::new(serde_json::from_value(row).unwrap())));
        self.cluster.prepare(class, Volumes::default());
        self.plan.bills.push(vec![(0, Quantity::units(cpu)), (1, Quantity::ONE)]);
        self.like(Kind { class, bill: self.plan.bills.len() - 1, pin: None, placing: Placing::Scheduled })
    }

    fn like(&mut self, kind: Kind) -> KindId {
        self.plan.kinds.push(kind);
        self.plan.kinds.len() - 1
    }

    /// An old pod, on a node if one takes it.
    fn old_pod(&mut self, kind: KindId) -> Group {
        let Kind { class, pin, .. } = self.plan.kinds[kind];
        let nodes = (0..self.cluster.nodes().len()).filter(|node| pin.is_none_or(|pin| pin == *node));
        let fitting: Vec<_> = nodes.filter(|node| self.cluster.fits(class, *node)).collect();
        let Some(node) = self.rng.choice(fitting) else {
            return Group::missing(Age::Old, kind).at(Spot::Pending, NOWHERE);
        };
        self.cluster.put(class, node, 1);
        Group::missing(Age::Old, kind).at(if self.rng.u8(..8) == 0 { Spot::Unready } else { Spot::Running }, node)
    }

    fn swaps(&mut self, [old, new]: [KindId; 2], start: &mut Progress) -> Rule {
        let (is_daemon, mut list) = (self.rng.bool(), Vec::new());
        for number in 0..if is_daemon { self.cluster.nodes().len() } else { self.rng.usize(1..=3) } {
            let [old, new] =
                [old, new].map(|kind| self.like(Kind { pin: is_daemon.then_some(number), ..self.plan.kinds[kind] }));
            if self.rng.u8(..3) == 0 {
                start.add(Group::missing(Age::New, new), 1);
                continue;
            }
            let pod = self.old_pod(old);
            self.plan.kinds[old].placing = if is_daemon { Placing::Never } else { Placing::Scheduled };
            start.add(pod, 1);
            list.push(Swap { old: pod, new: Some(new), urgent: is_daemon && pod.spot != Spot::Running });
        }
        list.sort_by_key(|swap| !swap.urgent);
        start.swaps_left = (0..list.len()).collect();
        let either = self.rng.bool();
        Rule::Swap(Swaps {
            list,
            width: 1,
            in_order: !is_daemon,
            waits_for_old: !is_daemon && either,
            surges: is_daemon && either,
        })
    }

    fn actor(&mut self, app: usize) {
        let old = self.kind(app);
        let kind = if self.rng.bool() { self.like(self.plan.kinds[old]) } else { self.kind(app) };
        let (replicas, mut start) = (self.rng.u64(1..=3), Progress::default());
        let surge = self.rng.u64(..=2);
        let rule = match self.rng.u8(..7) {
            0 | 1 => Rule::Rolling { kind, replicas, surge, unavailable: self.rng.u64(u64::from(surge == 0)..=2) },
            2 => Rule::Recreate { kind, replicas },
            3 => Rule::Batch { kind, parallelism: 2, completions: replicas, cleans_up: false },
            4 => {
                start.add(Group::missing(Age::New, kind), replicas);
                Rule::Scale { keep: 0 }
            }
            _ => self.swaps([old, kind], &mut start),
        };
        if matches!(rule, Rule::Rolling { .. } | Rule::Recreate { .. }) {
            (0..self.rng.u8(1..=3)).for_each(|_| start.add(self.old_pod(old), 1));
        }
        if matches!(rule, Rule::Rolling { .. }) {
            start.add(Group::missing(Age::Old, old), (self.rng.u8(..4) == 0).into());
        }
        self.plan.actors.push(Actor { subject: Subject::default(), role: Role::Controller, stage: 0, rule, start });
    }
}

fn deal(rng: &mut Rng, cluster: &mut Cluster<'_>) -> Plan {
    let lines = ["requests.cpu", "count/pods"].map(|resource| {
        let room = Quantity::units(if rng.bool() { 99 } else { rng.u32(..8) });
        Line { budget: "quota".into(), resource: resource.into(), hard: room, room, stages: 0..usize::MAX }
    });
    let mut dealer = Dealer { rng, cluster, plan: Plan { lines: lines.into(), ..Plan::default() } };
    (0..dealer.rng.usize(1..=3)).for_each(|app| dealer.actor(app));
    dealer.plan
}

#[test]
fn no_order_gets_stuck_where_there_is_a_proof_and_a_run_is_one_of_the_orders() {
    #[allow(clippy::disallowed_methods, reason = "it only makes this test longer")]
    let seeds = std::env::var("FREEBOARD_TEST_PROOF_SEEDS").map_or(1_500, |seeds| seeds.parse().unwrap());
    let (mut proved, mut stuck) = (0, 0);
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let view = nodes(&mut rng);
        let mut cluster = Cluster::new(&view, []);
        let plan = deal(&mut rng, &mut cluster);
        let (before, has_proof) = (cluster.mark(), doubts(&plan, &mut cluster).is_empty());
        let mut world = World::new(&plan, &mut cluster);
        play(&mut world, Tactic::USUAL, 100_000).expect("a small plan ends");
        let completes = world.incomplete().next().is_none();
        cluster.rewind(before);
        let goal = if completes && !has_proof { Goal::Complete } else { Goal::Stuck };
        let (outcome, _) = search(&mut World::new(&plan, &mut cluster), goal, &ample_lines(&plan), 40_000);
        if has_proof {
            assert!(completes && outcome != Outcome::Found, "seed {seed} has a proof, and gets stuck: {plan:#?}");
        } else {
            assert_ne!(outcome, Outcome::Absent, "seed {seed}: the search misses the end of the run: {plan:#?}");
        }
        proved += u64::from(has_proof && outcome == Outcome::Absent);
        stuck += u64::from(!completes);
    }
    assert!(proved > seeds / 10 && stuck > seeds / 10, "the plans are one-sided: {proved} proved, {stuck} stuck");
}
