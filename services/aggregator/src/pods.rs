//! Pods, their shapes and their deletion deadlines.

use crate::{
    Aggregator, Out, in_order,
    names::{Names, listed},
    removal,
    workloads::WorkloadKey,
};
use foldhash::HashMap;
use freeboard_model::{
    Packed, holds,
    pod::{Totals, is_best_effort},
    quota::Traits,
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
use std::{collections::BTreeSet, sync::Arc};

pub(crate) type ShapeId = [u8; 16];

#[derive(Debug)]
pub(crate) struct Shape {
    pub id: ShapeId,
    pub namespace: SmolStr,
    pub owner: Option<WorkloadKey>,
    pub totals: Totals,
    pub on_node: Totals,
    pub traits: Traits,
    row: Packed<PodShape>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pod {
    pub name: SmolStr,
    pub shape: Arc<Shape>,
    pub node: SmolStr,
    pub phase: PodPhase,
    ready: bool,
    pub terminating: bool,
    pub overdue: bool,
    created: Option<Timestamp>,
    deadline: Option<Timestamp>,
}

impl Pod {
    pub fn key(&self) -> WorkloadKey {
        WorkloadKey::of_pod(&self.shape.namespace, self.name.clone())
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

    /// Whether both have one row, given that they have one name.
    fn has_row_of(&self, other: &Self) -> bool {
        let state = |pod: &Self| (pod.shape.id, pod.phase, pod.ready, pod.terminating, pod.overdue, pod.created);
        state(self) == state(other) && self.node == other.node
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
    by_namespace: HashMap<SmolStr, HashMap<SmolStr, Arc<Pod>>>,
    pub names: Names,
    deadlines: BTreeSet<(Timestamp, SmolStr, SmolStr)>,
    /// The time of the last tick.
    now: Timestamp,
    /// Where shapes are encoded for their digests.
    buffer: Vec<u8>,
}

impl Pods {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<Pod>> {
        self.by_namespace.get(namespace)?.get(name)
    }

    /// In no order.
    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.by_namespace.get(namespace).into_iter().flat_map(HashMap::values)
    }

    pub fn restate(&self, out: Out<'_>) {
        in_order(&self.shapes).into_iter().for_each(|(_, (shape, _))| out(Kind::Shape(shape.row.get()).into()));
        for (_, pods) in in_order(&self.by_namespace) {
            in_order(pods).into_iter().for_each(|(_, pod)| out(Kind::Pod(pod.row()).into()));
        }
    }

    /// Takes one more hold of the shape with these parts, and publishes it if it is new.
    /// `pod` must have lost all that tells it from its siblings.
    fn hold_shape(&mut self, mut row: PodShape, pod: v1::Pod, out: Out<'_>) -> Arc<Shape> {
        self.buffer.clear();
        row.encode_length_delimited(&mut self.buffer).expect("a vector grows");
        pod.encode_raw(&mut self.buffer);
        let id: ShapeId = *Sha256::digest(&self.buffer).first_chunk().expect("SHA-256 has 32 bytes");
        let (shape, holders) = self.shapes.entry(id).or_insert_with(|| {
            let totals = Totals::of_pod(&pod);
            let spec = pod.spec.unwrap_or_default();
            row.best_effort = pod.best_effort.unwrap_or_else(|| is_best_effort(&spec));
            let traits = Traits::of_pod(&spec, row.best_effort);
            (row.id, row.spec) = (id.to_vec(), Some(spec));
            (row.requests, row.limits) = (listed(&totals.requests), listed(&totals.limits));
            let on_node = totals.on_node();
            self.names.count(&on_node, 1);
            let namespace = SmolStr::from(&row.namespace);
            let owner = row.owner.as_ref().and_then(|owner| WorkloadKey::of_owner(&namespace, owner));
            let shape = Shape { id, namespace, owner, totals, on_node, traits, row: Packed::new(&row) };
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
            self.names.count(&shape.on_node, -1);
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

    /// Returns the pod that it replaces.
    fn insert(&mut self, pod: &Arc<Pod>) -> Option<Arc<Pod>> {
        let before =
            self.by_namespace.entry(pod.shape.namespace.clone()).or_default().insert(pod.name.clone(), pod.clone());
        if let Some(entry) = before.as_ref().and_then(|before| before.deadline_entry()) {
            self.deadlines.remove(&entry);
        }
        self.deadlines.extend(pod.deadline_entry());
        before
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

    pub(crate) fn remove_pod(&mut self, ObjectKey { namespace, name, .. }: ObjectKey, out: Out<'_>) {
        let Some(pod) = self.pods.take(&namespace, &name) else { return };
        self.charge_pod(&pod, -1);
        out(removal(Kind::Pod(PodPlacement { namespace, name, ..PodPlacement::default() })));
        self.pods.release_shape(&pod.shape, out);
    }

    fn replace_pod(&mut self, pod: Pod, out: Out<'_>) -> Option<Arc<Pod>> {
        let pod = Arc::new(pod);
        let before = self.pods.insert(&pod);
        before.iter().for_each(|before| self.charge_pod(before, -1));
        self.charge_pod(&pod, 1);
        if !before.as_ref().is_some_and(|before| before.has_row_of(&pod)) {
            out(Kind::Pod(pod.row()).into());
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
}
