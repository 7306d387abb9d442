//! Shows by counting, for a plan of any size, that no order gets stuck.
//!
//! A release is stuck when nothing can move and one of its pods is refused or has no node. So it is enough to bound
//! what all actors can hold at such a standstill, and to show that there is room for that pod even then. The bounds
//! err on the safe side: a failed proof shows nothing.

mod floating;
mod peak;
mod pinned;
#[cfg(test)]
mod tests;

use crate::{
    plan::{Actor, Plan, Role, Rule},
    progress::{Age, Spot},
};
use freeboard_model::{Quantity, placement::Cluster};
use peak::{Moment, Scale};
use std::collections::BTreeSet;

/// The release's actors for which there is no proof, each with the line in doubt, or none if that is placement.
pub fn doubts(plan: &Plan, cluster: &mut Cluster<'_>) -> Vec<(usize, Option<usize>)> {
    let before = cluster.mark();
    pinned::occupy(plan, cluster);
    let nodes = floating::Prover::new(plan, cluster);
    let doubts = plan.own_actors().filter_map(|(number, actor)| {
        if let Some(line) =
            lines_of(plan, actor).into_iter().find(|line| need(plan, number, *line) > plan.lines[*line].room)
        {
            return Some((number, Some(line)));
        }
        let moment = moment_for_nodes(plan, cluster, actor);
        let holds = !actor.depends_on_old_pods()
            && nodes.always_finds_a_node(cluster, number, moment)
            && pinned::always_fit(plan, cluster, &nodes, number, moment);
        (!holds).then_some((number, None))
    });
    let doubts = doubts.collect();
    cluster.rewind(before);
    doubts
}

/// The lines that can refuse one of an actor's new pods.
pub fn lines_of(plan: &Plan, actor: &Actor) -> BTreeSet<usize> {
    let bills: BTreeSet<_> = actor.new_kinds().into_iter().map(|kind| plan.kinds[kind].bill).collect();
    let lines = bills.into_iter().flat_map(|bill| &plan.bills[bill]).map(|(line, _)| *line);
    lines.filter(|line| plan.lines[*line].stages.contains(&actor.stage)).collect()
}

/// The room in a line with which it cannot stop an actor, provided that every pod finds a node.
pub fn need(plan: &Plan, actor: usize, line: usize) -> Quantity {
    let moment = if plan.actors[actor].role == Role::BarePod { Moment::Any } else { Moment::Standstill };
    let rivals = plan.actors.iter().enumerate().filter(|(_, other)| other.stage <= plan.actors[actor].stage);
    let peaks = rivals.map(|(number, other)| peak_in_line(plan, other, line, moment, number == actor));
    Quantity::from_millis(peaks.fold(0, i128::saturating_add))
}

/// For each line, whether it has room for all new pods beside all old ones.
pub fn ample_lines(plan: &Plan) -> Vec<bool> {
    let most = |line| plan.actors.iter().map(move |actor| peak_in_line(plan, actor, line, Moment::Any, false));
    let lines = plan.lines.iter().enumerate();
    lines.map(|(number, line)| most(number).fold(0, i128::saturating_add) <= line.room.millis()).collect()
}

fn peak_in_line(plan: &Plan, actor: &Actor, line: usize, moment: Moment, is_stuck: bool) -> i128 {
    let cost = |kind| plan.cost(kind, line).millis();
    let counts_finished = plan.lines[line].counts_finished();
    let scale = Scale { weight: &cost, credit: &|group| cost(group.kind), from: Spot::Pending, counts_finished };
    scale.peak(actor, moment, is_stuck)
}

/// A pod that can preempt changes the course of others if it finds no room even for a moment.
fn moment_for_nodes(plan: &Plan, cluster: &Cluster<'_>, actor: &Actor) -> Moment {
    let priority = |kind: usize| cluster.shape(plan.kinds[kind].class).priority;
    let may_preempt = actor.new_kinds().into_iter().any(|kind| priority(kind) > plan.lowest_priority);
    if may_preempt { Moment::Any } else { Moment::Standstill }
}

impl Actor {
    /// Whether it can be stuck on an old pod, about which the bounds say nothing.
    fn depends_on_old_pods(&self) -> bool {
        let unplaced = self.start.unplaced(Age::Old);
        match &self.rule {
            Rule::Scale { keep } => unplaced > 0 && *keep + unplaced > self.start.total(Age::Old),
            Rule::Swap(swaps) => unplaced > 0 && swaps.waits_for_old,
            _ => false,
        }
    }
}
