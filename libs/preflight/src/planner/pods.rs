//! The kinds of pod in a plan: new ones from templates, and those that exist.

use super::{Item, Planner, Step, templates::Admitted};
use crate::{
    Finding, Reason,
    plan::{Kind, Placing},
    progress::{Age, Group, KindId, NOWHERE, Spot},
};
use freeboard_model::{
    kinds,
    placement::{Class, Obstacle, VolumeProblem, Volumes, unmodelled},
    quota::Charge,
    view::{Pod, Shape},
};
use freeboard_proto::v1::{Claim, Operator, PodSpec, PodTemplate, Toleration, object::Body};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// What has been worked out for the shapes of existing pods.
#[derive(Default)]
pub(super) struct KnownKinds {
    bills: BTreeMap<Class, usize>,
    kinds: BTreeMap<Class, KindId>,
}

/// Whether a pod still counts among its controller's replicas.
pub(super) fn is_active(pod: &&Pod) -> bool {
    !pod.terminating && !pod.has_ended()
}

/// How many of these have a node.
pub(super) fn placed(pods: &[&Pod]) -> u64 {
    pods.iter().filter(|pod| !pod.node.is_empty()).count() as u64
}

/// The one node that a pod's affinity names, as a DaemonSet's pods have it.
pub(super) fn named_node(spec: &PodSpec) -> Option<&str> {
    let [term] = &spec.node_affinity.as_ref()?.terms[..] else { return None };
    term.fields.iter().find_map(|field| match (field.operator(), &field.values[..]) {
        (Operator::In, [node]) => Some(node.as_str()),
        _ => None,
    })
}

impl Planner<'_, '_> {
    pub(super) fn add_kind(&mut self, kind: Kind) -> KindId {
        self.out.plan.kinds.push(kind);
        self.out.plan.kinds.len() - 1
    }

    pub(super) fn skips_placement(&self) -> bool {
        self.options.quota_only || self.view.coverage().gap(kinds::NODES).is_some()
    }

    /// The kind of the pods that a template makes.
    pub(super) fn kind_of_template(&mut self, item: &Item<'_>, template: &PodTemplate) -> Step<KindId> {
        let admitted = self.admit(item, template)?;
        self.kind_of_new(item, &admitted, &[])
    }

    /// The kind of new pods that have these claims, by name, besides those of their spec.
    pub(super) fn kind_of_new(&mut self, item: &Item<'_>, pod: &Admitted, claims: &[(String, Claim)]) -> Step<KindId> {
        let mut row = pod.row.clone();
        let spec = row.spec.get_or_insert_default();
        let mut pin = None;
        if !spec.pinned_node.is_empty() && !self.skips_placement() {
            let name = skip_scheduler(spec);
            let Some(node) = self.cluster.node_number(&name) else {
                return item.stop(
                    Reason::Missing,
                    format!("Its nodeName is {name}, and there is no such node."),
                    "remove it",
                );
            };
            pin = Some(node);
        }
        let class = self.cluster.class_of(&Arc::new(Shape::new(row)));
        let placing = self.placing(item, class, &[&pod.own_claims, claims].concat())?;
        let placing = if pin.is_some() && placing == Placing::Autoscaled { Placing::Scheduled } else { placing };
        Ok(self.add_kind(Kind { class, bill: pod.bill, pin, placing }))
    }

    /// Prepares a class for the scheduler. What cannot be judged is reported, and then taken to work.
    fn placing(&mut self, item: &Item<'_>, class: Class, own_claims: &[(String, Claim)]) -> Step<Placing> {
        if self.options.quota_only {
            return Ok(Placing::Assumed);
        }
        let not_modelled = |message: String| item.subject.finding(Reason::NotModelled, message);
        let cannot_start =
            |why: String, hint| item.stop(Reason::Missing, format!("Its pods cannot start: {why}."), hint);
        let doubt = if let Some(gap) = self.view.coverage().gaps_in([kinds::NODES, kinds::PODS]).first() {
            Finding::of_gap(gap).with_hint("pass --quota-only to skip placement")
        } else if let Some(what) = unmodelled(self.cluster.spec(class)) {
            not_modelled(format!("Its pods depend on something that is not modelled: {what}."))
        } else {
            match self.volumes(class, own_claims) {
                Ok(volumes) => {
                    let placing = self.prepare(class, volumes);
                    self.check_unready_nodes(item, class);
                    return Ok(placing);
                }
                Err(VolumeProblem::Gap(gap)) => Finding::of_gap(&gap),
                Err(problem @ (VolumeProblem::NoClass { .. } | VolumeProblem::Unmatched(_)))
                    if self.may_have_spare_volume() =>
                {
                    not_modelled(format!("Its pods may wait for a volume: {problem}."))
                }
                Err(VolumeProblem::Unmatched(claim)) => {
                    let why = format!("the claim {claim} has no StorageClass, and no volume is free");
                    return cannot_start(why, "name a StorageClass, or create a volume");
                }
                Err(problem) => return cannot_start(problem.to_string(), "create it, or name one that exists"),
            }
        };
        self.out.findings.push(doubt);
        Ok(Placing::Assumed)
    }

    /// A pod that tolerates every taint may get a node whose kubelet is gone.
    fn check_unready_nodes(&mut self, item: &Item<'_>, class: Class) {
        let pinned = self.cluster.spec(class).pinned_node.as_str();
        let unready = self.cluster.nodes().iter().enumerate().find(|(number, node)| {
            !node.ready && ["", &node.name].contains(&pinned) && self.cluster.fixed_obstacle(class, *number).is_none()
        });
        if let Some((_, node)) = unready {
            let message = format!("A pod of its that goes to node {} starts only once that is Ready again.", node.name);
            self.out.findings.push(item.subject.finding(Reason::Slow, message));
        }
    }

    fn prepare(&mut self, class: Class, volumes: Volumes) -> Placing {
        self.cluster.prepare(class, volumes);
        if self.gets_added_nodes(class) { Placing::Autoscaled } else { Placing::Scheduled }
    }

    fn volumes(&self, class: Class, own_claims: &[(String, Claim)]) -> Result<Volumes, VolumeProblem> {
        let (namespace, mut volumes) = (&self.cluster.shape(class).namespace, Volumes::default());
        let find = |resource: &str, name: &str| self.find(resource, "", name);
        for name in &self.cluster.spec(class).claims {
            volumes.add(self.view, name, self.claim(namespace, name).as_ref(), find)?;
        }
        for (name, claim) in own_claims {
            // Each pod has its own, so none is in another's way.
            volumes.add(self.view, name, Some(&Claim { single_pod: false, ..claim.clone() }), find)?;
        }
        Ok(volumes)
    }

    pub(super) fn claim(&self, namespace: &str, name: &str) -> Option<Claim> {
        match self.find(kinds::CLAIMS, namespace, name)?.body? {
            Body::Claim(claim) => Some(claim),
            _ => None,
        }
    }

    fn may_have_spare_volume(&self) -> bool {
        let stores = [self.view.objects(), &self.applied];
        let claims = stores.iter().flat_map(|store| store.of_kind(kinds::CLAIMS));
        let bound =
            claims.filter_map(|object| if let Body::Claim(claim) = object.body? { Some(claim.volume) } else { None });
        let bound: BTreeSet<_> = bound.collect();
        self.view.coverage().gap(kinds::VOLUMES).is_some()
            || stores
                .iter()
                .flat_map(|store| store.names(kinds::VOLUMES, ""))
                .any(|name| !bound.contains(name.as_str()))
    }

    /// Whether an empty node of an autoscaled pool would take such a pod. Of a pool with no node, only labels are known.
    fn gets_added_nodes(&self, class: Class) -> bool {
        let (cluster, spec) = (&*self.cluster, self.cluster.spec(class));
        let mut pools = self.view.config().pools.values().filter(|pool| pool.autoscaled && named_node(spec).is_none());
        pools.any(|pool| {
            let members =
                cluster.nodes().iter().enumerate().filter(|(_, node)| pool.node_selector.matches(&node.labels));
            let mut members = members.peekable();
            if members.peek().is_none() {
                return spec.node_selector.is_empty() || pool.node_selector.matches(&spec.node_selector);
            }
            members.any(|(number, node)| {
                matches!(cluster.fixed_obstacle(class, number), None | Some(Obstacle::Cordon))
                    && cluster
                        .shape(class)
                        .requests
                        .iter()
                        .all(|(resource, needed)| needed <= node.allocatable.amount(resource))
            })
        })
    }

    pub(super) fn bill_of(&mut self, pod: &Pod, class: Class) -> usize {
        if let Some(bill) = self.known_kinds.bills.get(&class) {
            return *bill;
        }
        let namespace = &pod.shape.namespace;
        let templates = self.cluster.spec(class).ephemeral_claims.iter();
        let claims = templates.filter_map(|of| self.claim(namespace, &format!("{}-{}", pod.name, of.name)));
        let charges = [pod.charge()].into_iter().chain(claims.map(|claim| Charge::of_claim(&claim))).collect();
        let bill = self.out.budgets.add_bill(namespace, charges);
        self.known_kinds.bills.insert(class, bill);
        bill
    }

    /// A kind of its own for a pod that exists. Unless it `may_move`, it is only ever deleted.
    pub(super) fn kind_of_existing(&mut self, pod: &Pod, may_move: bool) -> Kind {
        let class = self.cluster.class_of(&pod.shape);
        let mut kind = Kind { class, bill: self.bill_of(pod, class), pin: None, placing: Placing::Never };
        kind.pin = named_node(self.cluster.spec(class)).and_then(|node| self.cluster.node_number(node));
        if may_move && self.skips_placement() {
            kind.placing = Placing::Assumed;
        } else if may_move
            && !self.cluster.spec(class).gated
            && let Ok(volumes) = self.volumes(class, &[])
        {
            kind.placing = self.prepare(class, volumes);
        }
        kind
    }

    /// Gives a pod to an actor. Pods of one shape share a kind.
    pub(super) fn adopt(&mut self, item: &Item<'_>, pod: &Pod, age: Age) -> Step<Group> {
        let class = self.cluster.class_of(&pod.shape);
        let kind = self.known_kinds.kinds.get(&class).copied().unwrap_or_else(|| {
            let kind = self.kind_of_existing(pod, true);
            self.add_kind(kind)
        });
        self.known_kinds.kinds.insert(class, kind);
        if age == Age::New && pod.node.is_empty() {
            self.out.plan.kinds[kind].placing = self.placing(item, class, &[])?;
        }
        Ok(self.group_of(pod, age, kind))
    }

    /// Takes a pod that holds no room on a node to be deleted at once.
    pub(super) fn discard(&mut self, pod: &Pod) {
        self.out.plan.claimed.insert(pod);
        self.out.budgets.charge(&pod.shape.namespace, &pod.charge(), -1);
    }

    /// Gives a pod to an actor, with a kind that no other pod has, by which a swap finds it.
    pub(super) fn adopt_for_swap(&mut self, pod: &Pod, may_move: bool) -> Group {
        let kind = self.kind_of_existing(pod, may_move);
        let kind = self.add_kind(kind);
        self.group_of(pod, Age::Old, kind)
    }

    pub(super) fn group_of(&mut self, pod: &Pod, age: Age, kind: KindId) -> Group {
        self.out.plan.claimed.insert(pod);
        let spot = match (pod.node.is_empty(), pod.ready, age) {
            (true, ..) => Spot::Pending,
            (false, false, Age::Old) => Spot::Unready,
            _ => Spot::Running,
        };
        Group { age, spot, kind, node: self.cluster.node_number(&pod.node).unwrap_or(NOWHERE) }
    }
}

/// Stops at a pod that is past its deletion deadline, where the controller waits for its pods to go.
pub(super) fn check_overdue(item: &Item<'_>, pods: &[&Pod]) -> Step {
    let Some(pod) = pods.iter().find(|pod| pod.overdue && !pod.has_ended()) else { return Ok(()) };
    let message = format!("It waits for pod {} to go, which is past its deletion deadline.", pod.name);
    item.stop(Reason::BlockedByPod, message, "look at that pod's finalizers and at its node")
}

/// A pod with a `nodeName` meets only the kubelet, which minds room, ports, node selection and `NoExecute` taints.
fn skip_scheduler(spec: &mut PodSpec) -> String {
    spec.tolerations.push(Toleration { exists: true, effect: "NoSchedule".into(), ..Toleration::default() });
    (spec.pod_affinity, spec.pod_anti_affinity, spec.spread) = Default::default();
    (spec.never_preempts, spec.scheduler) = (true, String::new());
    spec.pinned_node.clone()
}
