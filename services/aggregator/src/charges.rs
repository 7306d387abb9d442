//! Where pods are charged. Their changes are netted until the frame ends, so like pods share the work, and a pod that
//! only becomes Ready, or gives way to one like it, touches no sum.

use crate::{
    Aggregator,
    pods::{Pod, Shape, ShapeId},
    rows::RowKey,
    workloads::WorkloadKey,
};
use foldhash::HashMap;
use freeboard_model::quota::pod_usage;
use freeboard_proto::v1::PodPhase;
use smol_str::SmolStr;
use std::sync::Arc;

/// What pods with the same charges have in common.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Alike {
    shape: ShapeId,
    /// The name of a pod that is a workload by itself.
    alone: Option<SmolStr>,
    place: Place,
    terminating: bool,
    overdue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    Pending,
    OnNode,
    OnMissingNode,
    Ended,
}

/// How many more pods of each sort there are than when the last frame ended.
#[derive(Debug, Default)]
pub(crate) struct Charges(HashMap<Alike, (Arc<Shape>, i64)>);

impl Charges {
    fn add(&mut self, pod: &Pod, place: Place, times: i64) {
        let Pod { shape, terminating, overdue, .. } = pod;
        let alone = shape.owner.is_none().then(|| pod.name.clone());
        let alike = Alike { shape: shape.id, alone, place, terminating: *terminating, overdue: *overdue };
        self.0.entry(alike).or_insert_with(|| (shape.clone(), 0)).1 += times;
    }
}

impl Aggregator {
    /// Counts a pod in, or with -1 out.
    pub(crate) fn charge_pod(&mut self, pod: &Arc<Pod>, times: i64) {
        if self.namespaces.gets_memory_default(&pod.shape.namespace) {
            self.rows.touch(RowKey::Exposure(pod.key()));
        }
        let place = match pod.phase {
            PodPhase::Unspecified if pod.node.is_empty() => Place::Pending,
            PodPhase::Unspecified if self.nodes.charge(pod, times) => Place::OnNode,
            PodPhase::Unspecified => Place::OnMissingNode,
            PodPhase::Succeeded | PodPhase::Failed => Place::Ended,
        };
        self.charges.add(pod, place, times);
    }

    /// Takes in that a bound pod's node has appeared, or with -1 gone.
    pub(crate) fn adopt_pod(&mut self, pod: &Pod, times: i64) {
        self.charges.add(pod, Place::OnNode, times);
        self.charges.add(pod, Place::OnMissingNode, -times);
    }

    /// Brings the sums of namespaces, workloads and pending pods up to date.
    pub(crate) fn settle_charges(&mut self) {
        for (alike, (shape, times)) in std::mem::take(&mut self.charges.0) {
            if times != 0 {
                self.charge_alike(alike, &shape, times);
            }
        }
    }

    fn charge_alike(&mut self, Alike { alone, place, terminating, overdue, .. }: Alike, shape: &Shape, times: i64) {
        let Shape { namespace, totals, on_node, traits, owner, .. } = shape;
        let sums = self.namespaces.changing(namespace);
        sums.charge(traits, &pod_usage((place != Place::Ended && !overdue).then_some(totals)), times);
        if place == Place::Ended {
            return;
        }
        let group = owner.clone().unwrap_or_else(|| WorkloadKey::of_pod(namespace, alone.unwrap_or_default()));
        self.workloads.touch(&group, &mut self.rows);
        self.workloads.change(group, |tally| {
            tally.count(&totals.requests, terminating, times);
            if place == Place::Pending {
                tally.load.pending.add_times(&on_node.requests, times);
                sums.load.pending.add_times(&on_node.requests, times);
                self.nodes.charge_pending(&on_node.requests, times);
            } else if place == Place::OnNode {
                tally.load.schedule(on_node, times);
                sums.load.schedule(on_node, times);
            }
        });
    }
}
