//! Plays a small plan in every order, one pod at a time, to find an end that completes or one that does not.

use crate::{
    plan::{Placing, Role, Rule},
    progress::{Age, Group, NOWHERE, Spot},
    world::{State, World},
};
use freeboard_model::placement::Mark;
use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

/// With more pods to start than this there are too many orders to begin.
const MOST_PODS: u64 = 64;

/// The end that is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Complete,
    Stuck,
}

/// How a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The world is left at such an end.
    Found,
    /// There is none.
    Absent,
    OutOfSteps,
}

/// What a search met on its way, each with the first of the release's actors that it concerned.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sights {
    pub preemption: Option<usize>,
    pub added_node: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
enum Move {
    Create(Group),
    Bind(Group, usize),
    Preempt(Group, usize),
    AddNode(Group),
    Delete(Group),
    Swap(usize),
    Finish(Group),
}

struct Fork {
    state: State,
    mark: Mark,
    moves: Vec<(usize, Move)>,
}

/// Looks for an end, depth first. `ample` says which lines can never run out.
pub fn search(world: &mut World<'_, '_>, goal: Goal, ample: &[bool], steps: u64) -> (Outcome, Sights) {
    let mut sights = Sights::default();
    if world.plan.own_actors().map(|(_, actor)| actor.work()).sum::<u64>() > MOST_PODS {
        return (Outcome::OutOfSteps, sights);
    }
    let limit = world.cluster.steps() + steps;
    let (mut seen, mut forks) = (HashSet::new(), Vec::new());
    while world.cluster.steps() <= limit {
        make_forced_moves(world, ample);
        world.cluster.spend(world.state.actors.iter().map(|progress| 4 + progress.size()).sum());
        if world.incomplete().next().is_none() {
            if goal == Goal::Complete {
                return (Outcome::Found, sights);
            }
        } else if seen.insert(fingerprint(&world.state)) {
            let moves = moves(world);
            if goal == Goal::Stuck && (moves.is_empty() || refuses_bare_pod(world)) {
                return (Outcome::Found, sights);
            }
            forks.push(Fork { state: world.state.clone(), mark: world.cluster.mark(), moves });
        }
        let Some((actor, next)) = backtrack(world, &mut forks) else { return (Outcome::Absent, sights) };
        make(world, actor, next, &mut sights);
    }
    (Outcome::OutOfSteps, sights)
}

fn fingerprint(state: &State) -> u64 {
    let mut hasher = DefaultHasher::new();
    state.hash(&mut hasher);
    hasher.finish()
}

fn backtrack(world: &mut World<'_, '_>, forks: &mut Vec<Fork>) -> Option<(usize, Move)> {
    loop {
        let fork = forks.last_mut()?;
        if let Some(next) = fork.moves.pop() {
            world.state.clone_from(&fork.state);
            world.cluster.rewind(fork.mark);
            return Some(next);
        }
        forks.pop();
    }
}

fn active(world: &World<'_, '_>) -> Vec<usize> {
    (0..world.plan.actors.len()).filter(|actor| world.is_active(*actor)).collect()
}

/// Makes the moves whose timing cannot matter, which spares their orders.
fn make_forced_moves(world: &mut World<'_, '_>, ample: &[bool]) {
    loop {
        for actor in active(world) {
            for (group, count) in world.state.actors[actor].at(Spot::Missing).collect::<Vec<_>>() {
                if world.plan.bill(group.kind).iter().all(|(line, _)| ample[*line]) {
                    world.create(actor, group, count);
                }
            }
        }
        if !world.advance_stage() {
            return;
        }
    }
}

fn refuses_bare_pod(world: &World<'_, '_>) -> bool {
    let mut bare = active(world).into_iter().filter(|actor| world.plan.actors[*actor].role == Role::BarePod);
    bare.any(|actor| world.state.actors[actor].at(Spot::Missing).any(|(group, _)| world.admissible(group.kind) == 0))
}

fn moves(world: &mut World<'_, '_>) -> Vec<(usize, Move)> {
    let mut all = Vec::new();
    for actor in active(world) {
        let (rules, now) = (&world.plan.actors[actor], &world.state.actors[actor]);
        let admitted = now.at(Spot::Missing).filter(|(group, _)| world.admissible(group.kind) > 0);
        let mut own: Vec<_> = admitted.map(|(group, _)| Move::Create(group)).collect();
        own.extend(world.deletable(actor).map(|(group, _)| Move::Delete(group)));
        own.extend(rules.next_swaps(now).map(Move::Swap));
        if matches!(rules.rule, Rule::Batch { .. }) {
            own.extend(now.groups(Age::New, Spot::Running).map(|(group, _)| Move::Finish(group)));
        }
        for (group, _) in now.at(Spot::Pending).collect::<Vec<_>>() {
            own.extend(placements(world, actor, group));
        }
        all.extend(own.into_iter().map(|next| (actor, next)));
    }
    all
}

fn placements(world: &mut World<'_, '_>, actor: usize, group: Group) -> Vec<Move> {
    let placing = world.plan.kinds[group.kind].placing;
    if placing == Placing::Assumed {
        return vec![Move::Bind(group, NOWHERE)];
    }
    if world.ahead_of(actor, group.kind).is_some() {
        return Vec::new();
    }
    let mut moves: Vec<_> = world.fitting(group.kind).map(|node| Move::Bind(group, node)).collect();
    if moves.is_empty() && world.may_preempt(group.kind) {
        let (state, mark) = (world.state.clone(), world.cluster.mark());
        for node in world.candidates(group.kind) {
            if world.preempt(actor, group, node).is_some() {
                moves.push(Move::Preempt(group, node));
                world.state.clone_from(&state);
                world.cluster.rewind(mark);
            }
        }
    }
    if moves.is_empty() && placing == Placing::Autoscaled {
        moves.push(Move::AddNode(group));
    }
    moves
}

fn make(world: &mut World<'_, '_>, actor: usize, next: Move, sights: &mut Sights) {
    let own = world.plan.actors[actor].is_own().then_some(actor);
    match next {
        Move::Create(group) => world.create(actor, group, 1),
        Move::Bind(group, node) => world.bind(actor, group, node, 1),
        Move::Preempt(group, node) => {
            world.preempt(actor, group, node);
            sights.preemption = sights.preemption.or(own);
        }
        Move::AddNode(group) => {
            world.bind(actor, group, NOWHERE, 1);
            sights.added_node = sights.added_node.or(own);
        }
        Move::Delete(group) => world.delete(actor, group, 1),
        Move::Swap(number) => world.begin_swap(actor, number),
        Move::Finish(group) => world.finish(actor, group, 1),
    }
}
