//! The proof for pods whose node the scheduler chooses: the other pods cannot close every node to them.

use super::peak::{Moment, Scale};
use crate::{
    plan::{Actor, Kind, Placing, Plan},
    progress::{Group, KindId, NOWHERE, Spot},
};
use freeboard_model::{
    Quantity,
    placement::{Class, Cluster, Neighbourhood, NeighbourhoodRule},
};
use std::collections::{BTreeMap, BTreeSet};

/// A spread is proved domain by domain only up to this many.
const MOST_DOMAINS: usize = 64;

/// What the proofs of one plan share.
pub struct Prover<'p> {
    plan: &'p Plan,
    /// For each class that the scheduler may have to place anywhere, the nodes that are not closed to it for good.
    reach: BTreeMap<Class, Vec<u64>>,
}

/// One class of one actor, and the question whether it can be left without a node.
struct Trial<'t, 'v> {
    prover: &'t Prover<'t>,
    cluster: &'t Cluster<'v>,
    actor: usize,
    class: Class,
    moment: Moment,
    /// The classes that can go to one of its nodes.
    rivals: BTreeSet<Class>,
}

fn floats(kind: &Kind) -> bool {
    kind.pin.is_none() && matches!(kind.placing, Placing::Scheduled | Placing::Autoscaled)
}

fn has(bits: &[u64], node: usize) -> bool {
    bits[node / 64] >> (node % 64) & 1 == 1
}

impl<'p> Prover<'p> {
    pub fn new(plan: &'p Plan, cluster: &Cluster<'_>) -> Self {
        let arriving = plan.actors.iter().flat_map(|actor| {
            let waiting = actor.start.all().filter(|(group, _)| group.spot <= Spot::Pending);
            waiting.map(|(group, _)| group.kind).chain(actor.new_kinds())
        });
        let mut reach = BTreeMap::new();
        for kind in arriving.map(|kind| &plan.kinds[kind]).filter(|kind| floats(kind)) {
            reach.entry(kind.class).or_insert_with(|| {
                let mut bits = vec![0; cluster.nodes().len().div_ceil(64)];
                let open =
                    (0..cluster.nodes().len()).filter(|node| cluster.fixed_obstacle(kind.class, *node).is_none());
                open.for_each(|node| bits[node / 64] |= 1 << (node % 64));
                bits
            });
        }
        Self { plan, reach }
    }

    pub fn floating_classes(&self) -> impl Iterator<Item = Class> {
        self.reach.keys().copied()
    }

    /// The actors that have begun by the time that this one does.
    fn company(&self, actor: usize) -> impl Iterator<Item = (usize, &'p Actor)> + use<'p> {
        let stage = self.plan.actors[actor].stage;
        self.plan.actors.iter().enumerate().filter(move |(_, other)| other.stage <= stage)
    }

    /// For each node, the most that floating pods can take there of each resource that a class needs.
    pub fn crowd(&self, cluster: &Cluster<'_>, actor: usize, class: Class, moment: Moment) -> Vec<Vec<i128>> {
        let resources: Vec<_> = needs(cluster, class).into_iter().map(|(resource, _)| resource).collect();
        let mut crowd = vec![vec![0_i128; resources.len()]; cluster.nodes().len()];
        for (_, other) in self.company(actor) {
            let kinds = other.start.all().map(|(group, _)| group.kind).chain(other.new_kinds());
            let classes: BTreeSet<_> = kinds.map(|kind| self.plan.kinds[kind].class).collect();
            let reaches: Vec<_> = classes.iter().filter_map(|class| self.reach.get(class)).collect();
            for (column, resource) in resources.iter().enumerate().filter(|_| !reaches.is_empty()) {
                let weight = |kind: KindId| match &self.plan.kinds[kind] {
                    kind if floats(kind) => cluster.shape(kind.class).requests.amount(resource).millis(),
                    _ => 0,
                };
                let most = on_nodes(&weight, &|_| 0).peak(other, moment, false);
                for (_, taken) in
                    crowd.iter_mut().enumerate().filter(|(node, _)| reaches.iter().any(|bits| has(bits, *node)))
                {
                    taken[column] = taken[column].saturating_add(most);
                }
            }
        }
        crowd
    }

    /// Whether every floating pod of an actor finds a node.
    pub fn always_finds_a_node(&self, cluster: &Cluster<'_>, actor: usize, moment: Moment) -> bool {
        let kinds: Vec<_> = self.plan.actors[actor].new_kinds().into_iter().map(|kind| self.plan.kinds[kind]).collect();
        let classes: BTreeSet<_> = kinds.iter().filter(|kind| floats(kind)).map(|kind| kind.class).collect();
        kinds.iter().all(|kind| kind.placing != Placing::Never)
            && classes.into_iter().all(|class| {
                let meets = |bits: &[u64]| bits.iter().zip(&self.reach[&class]).any(|(one, other)| one & other != 0);
                let rivals = self.reach.iter().filter(|(_, bits)| meets(bits)).map(|(rival, _)| *rival).collect();
                Trial { prover: self, cluster, actor, class, moment, rivals }.holds()
            })
    }
}

fn on_nodes<'a>(weight: &'a dyn Fn(KindId) -> i128, credit: &'a dyn Fn(Group) -> i128) -> Scale<'a> {
    Scale { weight, credit, from: Spot::Unready, counts_finished: false }
}

fn needs<'c>(cluster: &'c Cluster<'_>, class: Class) -> Vec<(&'c str, i128)> {
    let requests = cluster.shape(class).requests.iter().filter(|(_, amount)| *amount > Quantity::ZERO);
    requests.map(|(resource, amount)| (resource, amount.millis())).collect()
}

/// A rule between pods, with the pods that may come or go told from those that stay.
struct Tie<'t, 'v> {
    near: Neighbourhood<'t, 'v>,
    /// How many of its pods in each domain belong to an actor.
    movable: BTreeMap<u32, i64>,
    /// Whether one of its pods may arrive or leave.
    is_live: bool,
}

impl Tie<'_, '_> {
    fn staying(&self, node: usize) -> Option<i64> {
        let domain = self.near.domain_of(node)?;
        Some(self.near.count(domain) - self.movable.get(&domain).unwrap_or(&0))
    }

    /// Whether the pods that stay leave a node open. A spread is taken as strictly as anti-affinity.
    fn leaves_open(&self, node: usize) -> bool {
        match self.near.rule {
            NeighbourhoodRule::Apart => self.staying(node) <= Some(0),
            NeighbourhoodRule::Together => self.staying(node) > Some(0),
            NeighbourhoodRule::Spread { .. } => self.staying(node) == Some(0),
        }
    }
}

impl<'t, 'v> Trial<'t, 'v> {
    fn holds(&self) -> bool {
        let mut ties: Vec<_> = self.cluster.neighbourhoods(self.class).into_iter().map(|near| self.tie(near)).collect();
        let reach = &self.prover.reach[&self.class];
        let nodes = (0..self.cluster.nodes().len()).filter(|node| has(reach, *node));
        if self.holds_among(nodes.clone(), &ties) {
            return true;
        }
        // The emptiest domain always passes a spread, so it is enough that every domain has a node.
        (0..ties.len()).any(|position| {
            let near = ties[position].near;
            if near.rule != (NeighbourhoodRule::Spread { emptiest_passes: true }) || near.domains() > MOST_DOMAINS {
                return false;
            }
            let spread = ties.remove(position);
            let within = |domain| nodes.clone().filter(move |node| near.domain_of(*node) == Some(domain as u32));
            let holds = near.domains() > 0 && (0..near.domains()).all(|domain| self.holds_among(within(domain), &ties));
            ties.insert(position, spread);
            holds
        })
    }

    fn tie(&self, near: Neighbourhood<'t, 'v>) -> Tie<'t, 'v> {
        let plan = self.prover.plan;
        let mut movable = BTreeMap::new();
        for (group, count) in plan.actors.iter().flat_map(|actor| actor.start.all()) {
            let kind = plan.kinds[group.kind];
            // A pinned pod's successor has been put in its place for good.
            let floats = kind.pin.is_none() || near.rule == NeighbourhoodRule::Together;
            if group.node != NOWHERE && floats && near.involves(kind.class) {
                near.domain_of(group.node)
                    .into_iter()
                    .for_each(|domain| *movable.entry(domain).or_default() += count as i64);
            }
        }
        let is_live = !movable.is_empty() || self.prover.floating_classes().any(|class| near.involves(class));
        Tie { near, movable, is_live }
    }

    /// The most that all actors add to a sum, without the pod that is looking for a node.
    fn total(&self, weight: &dyn Fn(Class) -> i128, credit: &dyn Fn(Class, usize) -> i128) -> i128 {
        let kinds = &self.prover.plan.kinds;
        let weigh = |kind: KindId| if floats(&kinds[kind]) { weight(kinds[kind].class) } else { 0 };
        let refund = |group: Group| match kinds[group.kind] {
            kind if kind.pin.is_none() && group.node != NOWHERE => credit(kind.class, group.node),
            _ => 0,
        };
        let company = self.prover.company(self.actor);
        let peaks =
            company.map(|(number, other)| on_nodes(&weigh, &refund).peak(other, self.moment, number == self.actor));
        peaks.fold(-weight(self.class), i128::saturating_add)
    }

    fn holds_among(&self, nodes: impl Iterator<Item = usize>, ties: &[Tie<'_, '_>]) -> bool {
        let open: Vec<_> = nodes.filter(|node| ties.iter().all(|tie| tie.leaves_open(*node))).collect();
        let live: Vec<_> =
            ties.iter().filter(|tie| tie.is_live && tie.near.rule != NeighbourhoodRule::Together).collect();
        if live.is_empty() && self.has_spare_slots(&open) {
            return true;
        }
        // Nodes that share no domain, so that one pod closes at most one of them by each rule.
        let mut taken = BTreeSet::new();
        let apart = open.into_iter().filter(|node| self.has_room(*node)).filter(|node| {
            let domains = live.iter().enumerate().filter_map(|(tie, of)| Some((tie, of.near.domain_of(*node)?)));
            let is_apart = domains.clone().all(|domain| !taken.contains(&domain));
            taken.extend(domains.filter(|_| is_apart));
            is_apart
        });
        let apart: Vec<_> = apart.collect();
        let closes = |class: Class| {
            let involved = live.iter().map(|tie| tie.near).filter(|near| near.involves(class));
            let wide: BTreeSet<_> = involved.clone().filter(|near| !near.is_per_node()).map(|near| near.id()).collect();
            wide.len().max(involved.count().min(1)) as i128
        };
        let plan = self.prover.plan;
        let there = plan.actors.iter().flat_map(|actor| actor.start.all()).filter(|(group, _)| group.node != NOWHERE);
        let there = there.map(|(group, count)| (plan.kinds[group.kind], count)).filter(|(kind, _)| kind.pin.is_none());
        let closed_now: i128 = there.map(|(kind, count)| closes(kind.class) * i128::from(count)).sum();
        let closed = closed_now.saturating_add(self.total(&closes, &|class, _| closes(class))).max(0);
        apart.len() as i128 > closed.saturating_add(self.fillable(&apart, &|class| closes(class) == 0))
    }

    fn has_room(&self, node: usize) -> bool {
        self.cluster.room(self.class, node).all(|(_, free, needed)| free >= needed)
    }

    /// Counts room in pods of the class. Another pod takes at most, and gives back at least, so many of those.
    fn has_spare_slots(&self, nodes: &[usize]) -> bool {
        let needs = needs(self.cluster, self.class);
        let requests = |class, resource| self.cluster.shape(class).requests.amount(resource).millis();
        let takes = |class: Class| {
            let shares = needs.iter().map(|(resource, needed)| (requests(class, *resource) + needed - 1) / needed);
            shares.max().filter(|_| self.rivals.contains(&class)).unwrap_or(0)
        };
        let gives = |class: Class, node: usize| {
            let counts = nodes.binary_search(&node).is_ok()
                && self.cluster.room(self.class, node).all(|(_, free, _)| free >= Quantity::ZERO);
            let shares = needs.iter().map(|(resource, needed)| requests(class, *resource) / needed);
            shares.min().filter(|_| counts).unwrap_or(0)
        };
        let mut short = self.total(&takes, &gives);
        !nodes.is_empty()
            && nodes.iter().any(|node| {
                short -= i128::from(self.cluster.slots(self.class, *node));
                short < 0
            })
    }

    /// How many of these nodes the rivals that `counts` picks could fill, so that the class no longer fits.
    fn fillable(&self, nodes: &[usize], counts: &dyn Fn(Class) -> bool) -> i128 {
        let is_rival = |class: Class| self.rivals.contains(&class) && counts(class);
        let (mut by_resource, mut within_reach) = (0, BTreeSet::new());
        for (column, (resource, _)) in needs(self.cluster, self.class).into_iter().enumerate() {
            let requests = |class| self.cluster.shape(class).requests.amount(resource).millis();
            let mut supply = self.total(&|class| if is_rival(class) { requests(class) } else { 0 }, &|_, _| 0);
            let prices = nodes.iter().filter_map(|node| {
                let (_, free, needed) = self.cluster.room(self.class, *node).nth(column)?;
                Some(((free - needed).millis() + 1, *node))
            });
            let mut prices: Vec<_> = prices.filter(|(price, _)| *price <= supply).collect();
            within_reach.extend(prices.iter().map(|(_, node)| *node));
            prices.sort_unstable();
            let paid = prices.into_iter().take_while(|(price, _)| {
                supply -= price;
                supply >= 0
            });
            by_resource += paid.count();
        }
        let pods = self.total(&|class| is_rival(class).into(), &|_, _| 0).max(0);
        pods.min(by_resource.min(within_reach.len()) as i128)
    }
}
