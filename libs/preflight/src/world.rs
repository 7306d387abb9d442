//! The moves that controllers, admission and the scheduler can make, and what each does.
//!
//! Every pod that gets a node is taken to become Ready, and every Job's pod to succeed. A deleted pod goes at once:
//! its grace period only delays moves, and any move may come late anyway.

use crate::{
    plan::{Placing, Plan, Role, Rule},
    progress::{Age, Group, KindId, NOWHERE, Progress, Spot},
};
use freeboard_model::{
    Quantity, Resources,
    placement::{Class, Cluster, Resident, slots},
    view::Pod,
};
use std::{collections::BTreeSet, ops::Range};

/// All that moves change, besides the nodes.
#[derive(Clone, Debug, Default, Hash)]
pub struct State {
    pub actors: Vec<Progress>,
    /// What is left of each line.
    pub room: Vec<Quantity>,
    pub stage: usize,
    /// The preempted pods that no actor has, as their node and their position on it.
    evicted: BTreeSet<(usize, usize)>,
    has_freed_room: bool,
}

/// A plan being played out on a cluster.
pub struct World<'w, 'v> {
    pub plan: &'w Plan,
    pub cluster: &'w mut Cluster<'v>,
    pub state: State,
}

enum Victim<'v> {
    Outsider(usize, Resident<'v>),
    Of(usize, Group),
}

fn times(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

impl<'w, 'v> World<'w, 'v> {
    pub fn new(plan: &'w Plan, cluster: &'w mut Cluster<'v>) -> Self {
        let actors = plan.actors.iter().map(|actor| actor.start.clone()).collect();
        let state = State { actors, room: plan.lines.iter().map(|line| line.room).collect(), ..State::default() };
        let mut world = Self { plan, cluster, state };
        (0..plan.actors.len()).for_each(|actor| world.settle(actor));
        world.advance_stage();
        world
    }

    pub fn is_complete(&self, actor: usize) -> bool {
        self.plan.actors[actor].is_complete(&self.state.actors[actor])
    }

    pub fn is_active(&self, actor: usize) -> bool {
        self.plan.actors[actor].stage <= self.state.stage
    }

    /// The release's actors that are not complete.
    pub fn incomplete(&self) -> impl Iterator<Item = usize> {
        self.plan.own_actors().map(|(actor, _)| actor).filter(|actor| !self.is_complete(*actor))
    }

    /// Starts the next stage if this one is complete, and says whether it did.
    pub fn advance_stage(&mut self) -> bool {
        let next = self.incomplete().map(|actor| self.plan.actors[actor].stage).min().unwrap_or(0);
        let advances = next > self.state.stage;
        self.state.stage = self.state.stage.max(next);
        advances
    }

    /// What a controller does at once, and with no choice.
    fn settle(&mut self, actor: usize) {
        let rules = &self.plan.actors[actor];
        if let Some((kind, more)) = rules.wanted(&self.state.actors[actor]) {
            self.state.actors[actor].add(Group::missing(Age::New, kind), more);
        }
    }

    /// The lines in force that a kind is charged to.
    pub fn limits_on(&self, kind: KindId) -> impl Iterator<Item = (usize, Quantity)> {
        self.plan
            .bill(kind)
            .iter()
            .copied()
            .filter(|(line, _)| self.plan.lines[*line].stages.contains(&self.state.stage))
    }

    /// How many pods of a kind the budgets would admit now.
    pub fn admissible(&self, kind: KindId) -> u64 {
        slots(self.limits_on(kind).map(|(line, cost)| (self.state.room[line], cost)))
    }

    fn charge(&mut self, bill: &[(usize, Quantity)], pods: i64, applies: impl Fn(usize) -> bool) {
        for (line, cost) in bill.iter().filter(|(line, _)| applies(*line)) {
            self.state.room[*line] = self.state.room[*line] - *cost * pods;
        }
    }

    pub fn create(&mut self, actor: usize, group: Group, count: u64) {
        self.charge(self.plan.bill(group.kind), times(count), |_| true);
        self.state.actors[actor].take(group, count);
        self.state.actors[actor].add(group.at(Spot::Pending, NOWHERE), count);
    }

    pub fn class(&self, kind: KindId) -> Class {
        self.plan.kinds[kind].class
    }

    /// The nodes that the scheduler would look at for a kind.
    pub fn candidates(&self, kind: KindId) -> Range<usize> {
        match (self.plan.kinds[kind].placing, self.plan.kinds[kind].pin) {
            (Placing::Assumed | Placing::Never, _) => 0..0,
            (_, Some(node)) => node..node + 1,
            (_, None) => 0..self.cluster.nodes().len(),
        }
    }

    pub fn fitting(&self, kind: KindId) -> impl Iterator<Item = usize> {
        self.candidates(kind).filter(move |node| self.cluster.fits(self.class(kind), *node))
    }

    /// Puts pending pods on a node, which may be [`NOWHERE`].
    pub fn bind(&mut self, actor: usize, group: Group, node: usize, count: u64) {
        if node != NOWHERE {
            self.cluster.put(self.class(group.kind), node, times(count));
        }
        let (plan, progress) = (self.plan, &mut self.state.actors[actor]);
        progress.take(group, count);
        progress.add(group.at(Spot::Running, node), count);
        if let Rule::Swap(swaps) = &plan.actors[actor].rule
            && let Some(swap) =
                progress.swaps_open.iter().copied().find(|swap| swaps.list[*swap].new == Some(group.kind))
        {
            progress.swaps_open.remove(&swap);
            self.delete_old(actor, swaps.list[swap].old.kind);
        }
    }

    pub fn delete(&mut self, actor: usize, group: Group, count: u64) {
        self.lift(actor, group, count);
        if group.spot != Spot::Missing {
            self.charge(self.plan.bill(group.kind), -times(count), |_| true);
        }
        self.settle(actor);
    }

    fn lift(&mut self, actor: usize, group: Group, count: u64) {
        self.state.actors[actor].take(group, count);
        if group.node != NOWHERE {
            self.cluster.put(self.class(group.kind), group.node, -times(count));
            self.state.has_freed_room = true;
        }
    }

    fn delete_old(&mut self, actor: usize, kind: KindId) {
        if let Some(old) = self.state.actors[actor].find(Age::Old, kind) {
            self.delete(actor, old, 1);
        }
    }

    /// The old pods among which a controller chooses the next to delete.
    pub fn deletable(&self, actor: usize) -> impl DoubleEndedIterator<Item = (Group, u64)> {
        let now = &self.state.actors[actor];
        let surplus = self.plan.actors[actor].surplus(now);
        let first = Spot::ALL.into_iter().find(|spot| surplus > 0 && now.count(Age::Old, *spot) > 0);
        let groups = first.into_iter().flat_map(|spot| now.groups(Age::Old, spot));
        groups.map(move |(group, count)| (group, count.min(surplus)))
    }

    pub fn begin_swap(&mut self, actor: usize, number: usize) {
        let Rule::Swap(swaps) = &self.plan.actors[actor].rule else { return };
        let (swap, progress) = (swaps.list[number], &mut self.state.actors[actor]);
        progress.swaps_left.remove(&number);
        if let Some(kind) = swap.new {
            progress.add(Group::missing(Age::New, kind), 1);
        }
        if swaps.surges && !swap.urgent {
            progress.swaps_open.insert(number);
        } else {
            self.delete_old(actor, swap.old.kind);
        }
    }

    /// Lets a Job's pods succeed.
    pub fn finish(&mut self, actor: usize, group: Group, count: u64) {
        let plan = self.plan;
        self.lift(actor, group, count);
        self.charge(plan.bill(group.kind), -times(count), |line| !plan.lines[line].counts_finished());
        self.state.actors[actor].finished += count;
        if let Rule::Batch { kind, completions, cleans_up: true, .. } = plan.actors[actor].rule
            && self.state.actors[actor].finished == completions
        {
            self.charge(plan.bill(kind), -times(completions), |line| plan.lines[line].counts_finished());
        }
        self.settle(actor);
    }

    /// Lets as many as possible of the pods that a Job has yet to want succeed, each in the place of a running one.
    pub fn finish_in_place(&mut self, actor: usize) {
        let (plan, now) = (self.plan, &self.state.actors[actor]);
        let Rule::Batch { kind, completions, .. } = plan.actors[actor].rule else { return };
        let kept = self.limits_on(kind).filter(|(line, _)| plan.lines[*line].counts_finished());
        let admissible = slots(kept.map(|(line, cost)| (self.state.room[line], cost)));
        let count = completions.saturating_sub(now.finished + now.total(Age::New)).min(admissible);
        self.charge(plan.bill(kind), times(count), |line| plan.lines[line].counts_finished());
        self.state.actors[actor].finished += count;
    }

    pub fn priority(&self, kind: KindId) -> i32 {
        self.cluster.shape(self.class(kind)).priority
    }

    /// A queued pod that the scheduler would surely place before a pod of this kind, with its actor.
    ///
    /// Of equal priorities the queued pod is first, unless both are in the queue when room comes back: then their
    /// back-offs decide.
    pub fn ahead_of(&self, actor: usize, kind: KindId) -> Option<(usize, Group)> {
        let actors = &self.plan.actors;
        let others_free = || self.plan.own_actors().any(|(other, rules)| other != actor && rules.frees_room());
        let races = || self.state.has_freed_room && (actors[actor].overlaps() || others_free());
        let queued = actors.iter().enumerate().rev().take_while(|(_, other)| !other.is_own());
        queued.filter(|(_, other)| other.role == Role::Queued && actors[actor].is_own()).find_map(|(other, _)| {
            let (group, _) = self.state.actors[other].groups(Age::New, Spot::Pending).next()?;
            let order = self.priority(group.kind).cmp(&self.priority(kind));
            let is_first = order.is_gt() || order.is_eq() && !races();
            (is_first && self.fitting(group.kind).next().is_some()).then_some((other, group))
        })
    }

    pub fn may_preempt(&self, kind: KindId) -> bool {
        self.priority(kind) > self.plan.lowest_priority && !self.cluster.spec(self.class(kind)).never_preempts
    }

    /// Evicts pods of a lower priority from a node and binds one pending pod there, if that makes it fit.
    /// Returns the victims' names. Only an actor replaces its victims: the others' successors rank below the pod.
    pub fn preempt(&mut self, actor: usize, group: Group, node: usize) -> Option<Vec<String>> {
        if self.cluster.fixed_obstacle(self.class(group.kind), node).is_some() {
            return None;
        }
        let candidates = self.pods_on(node);
        let facts = |victim: &Victim<'_>| match victim {
            Victim::Outsider(_, resident) => (resident.class, resident.pod.terminating),
            Victim::Of(_, group) => (self.class(group.kind), false),
        };
        let (facts, before): (Vec<_>, _) = (candidates.iter().map(facts).collect(), self.cluster.mark());
        let victims = self.cluster.preempt(self.class(group.kind), node, &facts)?;
        self.cluster.rewind(before);
        let names = victims.into_iter().map(|position| self.evict(&candidates[position])).collect();
        self.bind(actor, group, node, 1);
        Some(names)
    }

    /// The requests of the preempted pods that no actor has, where they were on an available node.
    pub fn outsiders_gone(&self) -> impl Iterator<Item = &Resources> {
        let gone = self.state.evicted.iter().filter(|(node, _)| self.cluster.nodes()[*node].is_available());
        gone.map(|(node, position)| &self.cluster.residents(*node)[*position].pod.shape.requests)
    }

    fn pods_on(&self, node: usize) -> Vec<Victim<'v>> {
        let residents = self.cluster.residents(node).iter().enumerate().filter(|(position, resident)| {
            !self.plan.claimed.contains(&(resident.pod as *const Pod))
                && !self.state.evicted.contains(&(node, *position))
        });
        let mut pods: Vec<_> = residents.map(|(position, resident)| Victim::Outsider(position, *resident)).collect();
        for (actor, progress) in self.state.actors.iter().enumerate() {
            self.cluster.spend(progress.size());
            for (group, count) in progress.all().filter(|(group, _)| group.node == node) {
                pods.extend((0..count).map(|_| Victim::Of(actor, group)));
            }
        }
        pods
    }

    fn evict(&mut self, victim: &Victim<'v>) -> String {
        match *victim {
            Victim::Outsider(position, resident) => {
                self.state.evicted.insert((resident.node, position));
                self.cluster.remove(resident);
                let bill = self.plan.outsider_bills.get(&resident.class);
                self.charge(bill.map_or(&[], |bill| &self.plan.bills[*bill]), -1, |_| true);
                format!("{}/{}", resident.pod.shape.namespace, resident.pod.name)
            }
            Victim::Of(actor, group) => {
                let rules = &self.plan.actors[actor];
                if rules.role != Role::BarePod && self.plan.kinds[group.kind].placing != Placing::Never {
                    self.state.actors[actor].add(Group::missing(group.age, group.kind), 1);
                }
                self.delete(actor, group, 1);
                format!("a pod of {}", rules.subject.name)
            }
        }
    }
}
