//! Plays a plan to its end in one order, moving many pods at a time.

use crate::{
    plan::{Placing, Role, Rule},
    progress::{Age, Group, KindId, NOWHERE, Spot},
    world::World,
};
use freeboard_model::{
    placement::Obstacle,
    resources::{CPU, MEMORY},
};
use std::cmp::Reverse;

/// Among how many fitting nodes one is chosen. In a large cluster the scheduler looks at only some too.
const CHOICES: usize = 24;
/// What a round of one controller costs, in steps.
const ROUND: usize = 30;

/// How the open choices are made.
#[derive(Clone, Copy, Debug)]
pub struct Tactic {
    /// Whether a pod goes to the fullest node that takes it, not the emptiest.
    packs: bool,
    order: Order,
    /// Whether other people's pods come as late as they can.
    pushes_in: bool,
    /// Whether old pods go from the last node first.
    backwards: bool,
}

#[derive(Clone, Copy, Debug)]
enum Order {
    Written,
    Reversed,
    /// Those with a node of their own, then the largest.
    HardestFirst,
    /// Those that give room back, then the hardest.
    UpdatesFirst,
}

impl Tactic {
    /// Close to what Kubernetes does.
    pub const USUAL: Self = Self { packs: false, order: Order::Written, pushes_in: false, backwards: false };
    /// Those with the best chances where that gets stuck.
    pub const HOPEFUL: [Self; 4] = [
        Self { packs: true, order: Order::HardestFirst, pushes_in: true, backwards: false },
        Self { packs: true, order: Order::UpdatesFirst, pushes_in: true, backwards: true },
        Self { packs: false, order: Order::HardestFirst, pushes_in: true, backwards: true },
        Self { packs: true, order: Order::Reversed, pushes_in: true, backwards: false },
    ];
}

/// What happened to an actor on the way.
#[derive(Clone, Debug, Default)]
pub struct Incidents {
    /// A line that refused one of its pods.
    pub refused_by: Option<usize>,
    /// Whether one of its pods found no node at first.
    pub waited_for_node: bool,
    /// The pods that it preempted.
    pub victims: Vec<String>,
    /// How many of its pods need a node that an autoscaler adds.
    pub on_added_nodes: u64,
}

struct Run<'r, 'w, 'v> {
    world: &'r mut World<'w, 'v>,
    tactic: Tactic,
    limit: u64,
    incidents: Vec<Incidents>,
    /// The node at which the next look starts.
    cursor: usize,
}

/// Plays until nothing can move, and returns each actor's incidents. `None` if that takes more than `steps`.
pub fn play(world: &mut World<'_, '_>, tactic: Tactic, steps: u64) -> Option<Vec<Incidents>> {
    let (limit, incidents) = (world.cluster.steps() + steps, vec![Incidents::default(); world.plan.actors.len()]);
    let mut run = Run { world, tactic, limit, incidents, cursor: 0 };
    let order = run.order();
    while run.has_steps() {
        let mut moved = false;
        for actor in order.iter().copied() {
            while run.world.is_active(actor) && run.has_steps() && run.round(actor) {
                moved = true;
            }
        }
        // Jobs finish and nodes arrive last, so that whatever has to wait for them is seen to.
        if !(moved || run.world.advance_stage() || run.finish_jobs() || run.add_nodes()) && run.has_steps() {
            return Some(run.incidents);
        }
    }
    None
}

impl Run<'_, '_, '_> {
    fn has_steps(&self) -> bool {
        self.world.cluster.steps() <= self.limit
    }

    fn order(&self) -> Vec<usize> {
        let plan = self.world.plan;
        let hardness = |actor: usize| {
            let kind = plan.kinds[*plan.actors[actor].new_kinds().first()?];
            let requests = &self.world.cluster.shape(kind.class).requests;
            Some((kind.pin.is_some(), requests.amount(CPU), requests.amount(MEMORY)))
        };
        let mut order: Vec<_> = (0..plan.actors.len()).collect();
        match self.tactic.order {
            Order::Written => {}
            Order::Reversed => order.reverse(),
            Order::HardestFirst => order.sort_by_cached_key(|actor| Reverse(hardness(*actor))),
            Order::UpdatesFirst => {
                order.sort_by_cached_key(|actor| Reverse((plan.actors[*actor].frees_room(), hardness(*actor))));
            }
        }
        order.sort_by_key(|actor| plan.actors[*actor].is_own() != self.tactic.pushes_in);
        order
    }

    /// One controller creates and places what it can, and then deletes what it may.
    fn round(&mut self, actor: usize) -> bool {
        self.world.cluster.spend(ROUND);
        let grew = self.grow(actor);
        let mut shrank = false;
        while let Some((group, count)) = self.next_to_delete(actor) {
            self.world.delete(actor, group, count);
            shrank = true;
        }
        while let Some(swap) = { self.world.plan.actors[actor].next_swaps(&self.world.state.actors[actor]).next() } {
            self.world.begin_swap(actor, swap);
            shrank = true;
        }
        if shrank && !self.tactic.pushes_in {
            let plan = self.world.plan;
            for other in (0..plan.actors.len()).rev().take_while(|other| !plan.actors[*other].is_own()) {
                self.grow(other);
            }
        }
        grew || shrank
    }

    fn next_to_delete(&self, actor: usize) -> Option<(Group, u64)> {
        let mut choices = self.world.deletable(actor);
        if self.tactic.backwards { choices.next_back() } else { choices.next() }
    }

    fn waiting(&self, actor: usize, spot: Spot) -> Vec<(Group, u64)> {
        let mut groups: Vec<_> = self.world.state.actors[actor].at(spot).collect();
        self.world.cluster.spend(groups.len());
        groups.sort_by_key(|(group, _)| self.tactic.pushes_in == (group.age == Age::Old));
        groups
    }

    fn grow(&mut self, actor: usize) -> bool {
        let mut moved = false;
        for (group, count) in self.waiting(actor, Spot::Missing) {
            let admitted = count.min(self.world.admissible(group.kind));
            self.world.create(actor, group, admitted);
            moved |= admitted > 0;
            if admitted < count && group.age == Age::New {
                let full = self.world.limits_on(group.kind).find(|(line, cost)| self.world.state.room[*line] < *cost);
                self.incidents[actor].refused_by = full.map(|(line, _)| line);
            }
        }
        for (group, count) in self.waiting(actor, Spot::Pending) {
            let placed = self.place(actor, group, count);
            moved |= placed > 0;
            self.incidents[actor].waited_for_node |=
                placed < count && group.age == Age::New && !self.waits_for_company(group.kind);
        }
        moved
    }

    /// Whether only the pods that it must run beside have yet to come, which is a matter of moments.
    fn waits_for_company(&self, kind: KindId) -> bool {
        let (cluster, class) = (&*self.world.cluster, self.world.class(kind));
        !cluster.spec(class).pod_affinity.is_empty()
            && self
                .world
                .candidates(kind)
                .all(|node| cluster.obstacle(class, node).is_some_and(|it| it.is_fixed() || it == Obstacle::Affinity))
    }

    fn place(&mut self, actor: usize, group: Group, count: u64) -> u64 {
        if self.world.plan.kinds[group.kind].placing == Placing::Assumed {
            self.world.bind(actor, group, NOWHERE, count);
            return count;
        }
        while let Some((other, first)) = self.world.ahead_of(actor, group.kind)
            && let Some(node) = self.choose(first.kind, CHOICES)
        {
            self.world.bind(other, first, node, 1);
        }
        let (class, nodes) = (self.world.class(group.kind), self.world.candidates(group.kind).len() as u64);
        let mut left = count;
        while left > 0
            && self.has_steps()
            && let Some(node) = self.choose(group.kind, if left > 4 * nodes && nodes > 100 { 1 } else { CHOICES })
        {
            let share = if self.world.cluster.stacks_freely(class) { (left / nodes / 2).max(1) } else { 1 };
            let share = share.min(self.world.cluster.slots(class, node));
            self.world.bind(actor, group, node, share);
            left -= share;
        }
        while left > 0 && self.has_steps() && self.preempt(actor, group) {
            left -= 1;
            // The victims may have left room for more than one.
            if self.world.cluster.fits(class, self.cursor) && self.world.plan.kinds[group.kind].pin.is_none() {
                break;
            }
        }
        count - left
    }

    /// The nodes of a kind, from the cursor on and round again.
    fn tour(&self, kind: KindId) -> impl Iterator<Item = usize> + use<> {
        let nodes = self.world.candidates(kind);
        let start = self.cursor.clamp(nodes.start, nodes.end);
        (start..nodes.end).chain(nodes.start..start)
    }

    fn choose(&mut self, kind: KindId, among: usize) -> Option<usize> {
        let (cluster, class) = (&*self.world.cluster, self.world.class(kind));
        let fitting = self.tour(kind).filter(|node| cluster.fits(class, *node)).take(among);
        let scored = fitting.inspect(|node| self.cursor = node + 1).map(|node| {
            let free = cluster.room(class, node).next().map(|(_, free, _)| free);
            (cluster.slots(class, node), free, node)
        });
        if self.tactic.packs { scored.min() } else { scored.max() }.map(|(.., node)| node)
    }

    fn preempt(&mut self, actor: usize, group: Group) -> bool {
        if !self.world.may_preempt(group.kind) {
            return false;
        }
        let found = self.tour(group.kind).find_map(|node| Some((node, self.world.preempt(actor, group, node)?)));
        let Some((node, victims)) = found else { return false };
        self.cursor = node;
        self.incidents[actor].victims.extend(victims);
        true
    }

    fn finish_jobs(&mut self) -> bool {
        let (plan, mut moved) = (self.world.plan, false);
        for (actor, _) in plan.own_actors().filter(|(_, rules)| matches!(rules.rule, Rule::Batch { .. })) {
            let running: Vec<_> = self.world.state.actors[actor].groups(Age::New, Spot::Running).collect();
            if self.world.is_active(actor) && !running.is_empty() {
                self.world.finish_in_place(actor);
                running.into_iter().for_each(|(group, count)| self.world.finish(actor, group, count));
                moved = true;
            }
        }
        moved
    }

    fn add_nodes(&mut self) -> bool {
        let (plan, mut moved) = (self.world.plan, false);
        for actor in (0..plan.actors.len()).filter(|actor| plan.actors[*actor].role != Role::Refused) {
            for (group, count) in self.waiting(actor, Spot::Pending) {
                if self.world.is_active(actor) && plan.kinds[group.kind].placing == Placing::Autoscaled {
                    self.world.bind(actor, group, NOWHERE, count);
                    self.incidents[actor].on_added_nodes += count;
                    moved = true;
                }
            }
        }
        moved
    }
}
