//! The proof for pods that have only one node to go to, as a DaemonSet's have.

use super::{floating::Prover, peak::Moment};
use crate::{
    plan::{Actor, Placing, Plan, Rule, Swap},
    progress::{Age, KindId, NOWHERE, Spot},
};
use freeboard_model::placement::{Cluster, NeighbourhoodRule};
use std::collections::BTreeMap;

/// A pod that is yet to be placed on its node.
struct Arrival {
    kind: KindId,
    node: usize,
    count: u64,
    /// The swap whose old pod has gone by then.
    after: Option<Swap>,
}

fn arrivals(plan: &Plan, actor: &Actor) -> Vec<Arrival> {
    let arrival = |kind: KindId, count, after| {
        let node = plan.kinds[kind].pin.filter(|_| plan.kinds[kind].placing != Placing::Assumed)?;
        Some(Arrival { kind, node, count, after })
    };
    let waiting = actor.start.of_age(Age::New).filter(|(group, _)| group.spot <= Spot::Pending);
    let mut all: Vec<_> = waiting.filter_map(|(group, count)| arrival(group.kind, count, None)).collect();
    match &actor.rule {
        Rule::Scale { .. } => {}
        Rule::Swap(swaps) => all.extend(swaps.list.iter().filter_map(|swap| {
            let goes_first = (swap.urgent || !swaps.surges) && swap.old.node != NOWHERE;
            arrival(swap.new?, 1, goes_first.then_some(*swap))
        })),
        Rule::Rolling { kind, replicas: most, .. }
        | Rule::Recreate { kind, replicas: most }
        | Rule::Batch { kind, parallelism: most, .. } => {
            let more = most.saturating_sub(actor.start.total(Age::New));
            all.extend(arrival(*kind, more, None).filter(|_| more > 0));
        }
    }
    all
}

/// Whether the old pod needs nothing that its successor does not, so that the successor stands for both.
fn is_covered(plan: &Plan, cluster: &Cluster<'_>, arrival: &Arrival, swap: Swap) -> bool {
    let [old, new] = [swap.old.kind, arrival.kind].map(|kind| &cluster.shape(plan.kinds[kind].class).requests);
    old.iter().all(|(resource, amount)| amount <= new.amount(resource))
}

/// Puts every pinned pod on its node, so that the other proofs see the most that those can take.
pub fn occupy(plan: &Plan, cluster: &mut Cluster<'_>) {
    for arrival in plan.actors.iter().flat_map(|actor| arrivals(plan, actor)) {
        cluster.put(plan.kinds[arrival.kind].class, arrival.node, arrival.count as i64);
        if let Some(swap) = arrival.after.filter(|swap| is_covered(plan, cluster, &arrival, *swap)) {
            cluster.put(plan.kinds[swap.old.kind].class, swap.old.node, -1);
        }
    }
}

/// Whether each pinned pod of an actor fits even if every pod that may go to its node does.
pub fn always_fit(plan: &Plan, cluster: &mut Cluster<'_>, prover: &Prover<'_>, actor: usize, moment: Moment) -> bool {
    let mut crowds = BTreeMap::new();
    arrivals(plan, &plan.actors[actor]).into_iter().all(|arrival| {
        let class = plan.kinds[arrival.kind].class;
        if plan.kinds[arrival.kind].placing == Placing::Never {
            return false;
        }
        let crowd = crowds.entry(class).or_insert_with(|| {
            let is_settled = cluster.neighbourhoods(class).iter().all(|near| match near.rule {
                NeighbourhoodRule::Apart => !prover.floating_classes().any(|other| near.involves(other)),
                _ => !plan.kinds.iter().any(|kind| near.involves(kind.class)),
            });
            is_settled.then(|| prover.crowd(cluster, actor, class, moment))
        });
        let Some(crowd) = crowd else { return false };
        let before = cluster.mark();
        cluster.put(class, arrival.node, -1);
        if let Some(swap) = arrival.after.filter(|swap| !is_covered(plan, cluster, &arrival, *swap)) {
            cluster.put(plan.kinds[swap.old.kind].class, swap.old.node, -1);
        }
        let has_room = cluster.room(class, arrival.node).zip(&crowd[arrival.node]);
        let holds = { has_room }
            .all(|((_, free, needed), taken)| free.millis().saturating_sub(*taken) >= needed.millis())
            && cluster.fits(class, arrival.node);
        cluster.rewind(before);
        holds
    })
}
