//! Pods: their shapes, their deletion deadlines, and where each is charged.

use crate::{
    Aggregator, Out,
    names::{Names, listed},
    removal,
    rows::RowKey,
    workloads::WorkloadKey,
};
use foldhash::HashMap;
use freeboard_model::{
    Packed, holds,
    pod::{Totals, is_best_effort},
    quota::{Traits, pod_usage},
};
use freeboard_proto::{
    Timestamp,
    v1::{
        self, Controller, Exposure, Object, ObjectKey, PodPhase, PodPlacement, PodShape, object::Body, projection::Kind,
    },
};
use prost::Message;
use sha2::{Digest, Sha256};
use smol_str::SmolStr;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

type ShapeId = [u8; 16];

#[derive(Debug)]
pub(crate) struct Shape {
    id: ShapeId,
    pub namespace: SmolStr,
    pub owner: Option<WorkloadKey>,
    pub totals: Totals,
    traits: Traits,
    row: Packed<PodShape>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pod {
    pub name: SmolStr,
    pub shape: Arc<Shape>,
    pub node: SmolStr,
    phase: PodPhase,
    ready: bool,
    pub terminating: bool,
    overdue: bool,
    created: Option<Timestamp>,
    deadline: Option<Timestamp>,
}

impl Pod {
    pub fn key(&self) -> WorkloadKey {
        WorkloadKey {
            namespace: self.shape.namespace.clone(),
            kind: SmolStr::new_static("Pod"),
            name: self.name.clone(),
        }
    }

    /// Its controller, or itself.
    pub fn group(&self) -> WorkloadKey {
        self.shape.owner.clone().unwrap_or_else(|| self.key())
    }

    fn row(&self) -> PodPlacement {
        PodPlacement {
            namespace: self.shape.namespace.to_string(),
            name: self.name.to_string(),
            shape: self.shape.id.to_vec(),
            node: self.node.to_string(),
            phase: self.phase.into(),
            ready: self.ready,
            terminating: self.terminating,
            overdue: self.overdue,
            created: self.created,
        }
    }

    fn deadline_entry(&self) -> Option<(Timestamp, SmolStr, SmolStr)> {
        Some((self.deadline?, self.shape.namespace.clone(), self.name.clone()))
    }

    pub fn exposure(&self, owner: Option<&Controller>) -> Option<Exposure> {
        holds::pod_exposure(self.key().into(), &self.shape.row.get().spec?, self.phase, owner)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Pods {
    /// Each shape, with how many pods have it.
    shapes: HashMap<ShapeId, (Arc<Shape>, u32)>,
    by_namespace: BTreeMap<SmolStr, BTreeMap<SmolStr, Arc<Pod>>>,
    pub names: Names,
    deadlines: BTreeSet<(Timestamp, SmolStr, SmolStr)>,
    /// The time of the last tick.
    now: Timestamp,
}

impl Pods {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<Pod>> {
        self.by_namespace.get(namespace)?.get(name)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.by_namespace.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    pub fn restate(&self, out: Out<'_>) {
        let mut shapes: Vec<_> = self.shapes.values().map(|(shape, _)| shape).collect();
        shapes.sort_unstable_by_key(|shape| shape.id);
        shapes.into_iter().for_each(|shape| out(Kind::Shape(shape.row.get()).into()));
        self.by_namespace.values().flat_map(BTreeMap::values).for_each(|pod| out(Kind::Pod(pod.row()).into()));
    }

    /// Takes one more hold of the shape with these parts, and publishes it if it is new.
    /// `pod` must have lost all that tells it from its siblings.
    fn hold_shape(&mut self, mut row: PodShape, pod: v1::Pod, out: Out<'_>) -> Arc<Shape> {
        let digest = Sha256::new().chain_update(row.encode_length_delimited_to_vec()).chain_update(pod.encode_to_vec());
        let id: ShapeId = *digest.finalize().first_chunk().expect("SHA-256 has 32 bytes");
        let (shape, holders) = self.shapes.entry(id).or_insert_with(|| {
            let totals = Totals::of_pod(&pod);
            let spec = pod.spec.unwrap_or_default();
            row.best_effort = pod.best_effort.unwrap_or_else(|| is_best_effort(&spec));
            let traits = Traits::of_pod(&spec, row.best_effort);
            (row.id, row.spec) = (id.to_vec(), Some(spec));
            (row.requests, row.limits) = (listed(&totals.requests), listed(&totals.limits));
            self.names.count(&totals.on_node(), 1);
            let namespace = SmolStr::from(&row.namespace);
            let owner = row.owner.as_ref().and_then(|owner| WorkloadKey::of_owner(&namespace, owner));
            let shape = Shape { id, namespace, owner, totals, traits, row: Packed::new(&row) };
            out(Kind::Shape(row).into());
            (Arc::new(shape), 0)
        });
        *holders += 1;
        shape.clone()
    }

    fn release_shape(&mut self, shape: &Shape, out: Out<'_>) {
        let Some((_, holders)) = self.shapes.get_mut(&shape.id) else { return };
        *holders -= 1;
        if *holders == 0 {
            self.shapes.remove(&shape.id);
            self.names.count(&shape.totals.on_node(), -1);
            out(removal(Kind::Shape(PodShape { id: shape.id.to_vec(), ..PodShape::default() })));
        }
    }

    fn read(&mut self, object: Object, out: Out<'_>) -> Option<Pod> {
        let (Some(key), Some(Body::Pod(mut pod))) = (object.key, object.body) else { return None };
        let (phase, node, ready) = (pod.phase(), std::mem::take(&mut pod.node), std::mem::take(&mut pod.ready));
        let (created, deadline) = (pod.created.take(), pod.deletion_deadline.take());
        pod.set_phase(PodPhase::Unspecified);
        // A daemon's affinity names its own node. Once it is bound that says nothing, and would give each its own shape.
        if !node.is_empty()
            && object.owner.as_ref().is_some_and(|owner| owner.kind == "DaemonSet")
            && let Some(spec) = &mut pod.spec
        {
            spec.node_affinity = None;
        }
        let row =
            PodShape { namespace: key.namespace, owner: object.owner, labels: object.labels, ..PodShape::default() };
        Some(Pod {
            name: key.name.into(),
            shape: self.hold_shape(row, pod, out),
            node: node.into(),
            phase,
            ready,
            terminating: object.terminating,
            overdue: deadline.is_some_and(|deadline| self.now > deadline),
            created,
            deadline,
        })
    }

    fn insert(&mut self, pod: Arc<Pod>) {
        self.deadlines.extend(pod.deadline_entry());
        self.by_namespace.entry(pod.shape.namespace.clone()).or_default().insert(pod.name.clone(), pod);
    }

    fn take(&mut self, namespace: &str, name: &str) -> Option<Arc<Pod>> {
        let of_namespace = self.by_namespace.get_mut(namespace)?;
        let pod = of_namespace.remove(name)?;
        if of_namespace.is_empty() {
            self.by_namespace.remove(namespace);
        }
        if let Some(entry) = pod.deadline_entry() {
            self.deadlines.remove(&entry);
        }
        Some(pod)
    }
}

impl Aggregator {
    pub(crate) fn upsert_pod(&mut self, object: Object, out: Out<'_>) {
        let Some(pod) = self.pods.read(object, out) else { return };
        if let Some(before) = self.replace_pod(pod, out) {
            self.pods.release_shape(&before.shape, out);
        }
    }

    pub(crate) fn remove_pod(&mut self, key: &ObjectKey, out: Out<'_>) {
        let Some(pod) = self.pods.take(&key.namespace, &key.name) else { return };
        self.charge_pod(&pod, -1);
        let row = PodPlacement { namespace: key.namespace.clone(), name: key.name.clone(), ..PodPlacement::default() };
        out(removal(Kind::Pod(row)));
        self.pods.release_shape(&pod.shape, out);
    }

    fn replace_pod(&mut self, pod: Pod, out: Out<'_>) -> Option<Arc<Pod>> {
        let (row, pod) = (pod.row(), Arc::new(pod));
        let before = self.pods.get(&pod.shape.namespace, &pod.name).cloned();
        let same_row = before.as_ref().is_some_and(|before| before.row() == row);
        if same_row && before.as_ref().is_some_and(|before| before.deadline == pod.deadline) {
            return before;
        }
        if let Some(before) = self.pods.take(&pod.shape.namespace, &pod.name) {
            self.charge_pod(&before, -1);
        }
        self.charge_pod(&pod, 1);
        self.pods.insert(pod);
        if !same_row {
            out(Kind::Pod(row).into());
        }
        before
    }

    /// Moves the clock, either way, and recharges the pods whose deletion deadline it passes.
    pub(crate) fn pass_deadlines(&mut self, now: Timestamp, out: Out<'_>) {
        let before = std::mem::replace(&mut self.pods.now, now);
        let at = |time| (time, SmolStr::default(), SmolStr::default());
        let passed = self.pods.deadlines.range(at(before.min(now))..at(before.max(now)));
        let passed: Vec<_> =
            passed.filter_map(|(_, namespace, name)| self.pods.get(namespace, name)).cloned().collect();
        for pod in passed {
            self.replace_pod(Pod { overdue: now > before, ..Pod::clone(&pod) }, out);
        }
    }

    /// Adds a pod to every sum that it is in, or with -1 takes it out.
    fn charge_pod(&mut self, pod: &Arc<Pod>, times: i64) {
        let Shape { namespace, totals, traits, .. } = &*pod.shape;
        let has_ended = pod.phase != PodPhase::Unspecified;
        let sums = self.namespaces.changing(namespace);
        sums.charge(traits, &pod_usage((!has_ended && !pod.overdue).then_some(totals)), times);
        if sums.gets_memory_default {
            self.rows.touch(RowKey::Exposure(pod.key()));
        }
        if has_ended {
            return;
        }
        let on_node = totals.on_node();
        let has_node = !pod.node.is_empty() && self.nodes.charge(pod, &on_node, times);
        let group = pod.group();
        self.workloads.touch(&group, &mut self.rows);
        self.workloads.change(group, |tally| {
            tally.count(pod, times);
            if pod.node.is_empty() {
                tally.load.pending.add_times(&on_node.requests, times);
                sums.load.pending.add_times(&on_node.requests, times);
                self.nodes.charge_pending(&on_node.requests, times);
            } else if has_node {
                tally.load.schedule(&on_node, times);
                sums.load.schedule(&on_node, times);
            }
        });
    }

    /// Adds a bound pod to its workload and its namespace as its node appears, or with -1 takes it out.
    pub(crate) fn adopt_pod(&mut self, pod: &Pod, times: i64) {
        let (on_node, group) = (pod.shape.totals.on_node(), pod.group());
        self.namespaces.changing(&pod.shape.namespace).load.schedule(&on_node, times);
        self.workloads.touch(&group, &mut self.rows);
        self.workloads.change(group, |tally| tally.load.schedule(&on_node, times));
    }
}
