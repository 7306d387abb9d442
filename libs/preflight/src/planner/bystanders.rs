//! Other people's pods, where they can take what the release needs or give it back.

use super::{Item, Leeway, Planner, pods::is_active};
use crate::{
    answer::Subject,
    plan::{Actor, Kind, Placing, Role, Rule},
    progress::{Age, Group, NOWHERE, Progress},
};
use freeboard_model::{placement::Obstacle, release::ReleaseObject, view::Pod};
use std::collections::BTreeMap;

impl Planner<'_, '_> {
    pub(super) fn add_bystanders<'i>(&mut self, items: impl Iterator<Item = &'i Item<'i>> + Clone) {
        if self.out.plan.actors.is_empty() {
            return;
        }
        let own = self.out.plan.kinds.iter().map(|kind| self.cluster.shape(kind.class).priority);
        let highest = own.clone().max().unwrap_or(0);
        self.out.plan.lowest_priority = self.view.shapes().map(|shape| shape.priority).chain(own).min().unwrap_or(0);
        let namespaces: Vec<String> = self.out.budgets.namespaces().map(Into::into).collect();
        self.settle_terminating(&namespaces);
        if !self.skips_placement() {
            self.add_queued();
        }
        for namespace in &namespaces {
            self.add_refused(namespace, items.clone());
            let pods = self.view.pods_in(namespace).map(|pod| &**pod).filter(is_active);
            for pod in pods.filter(|pod| pod.shape.priority < highest) {
                let class = self.cluster.class_of(&pod.shape);
                let bill = self.bill_of(pod, class);
                self.out.plan.outsider_bills.insert(class, bill);
            }
        }
    }

    /// A pod that is past its deletion deadline is taken to stay.
    fn settle_terminating(&mut self, namespaces: &[String]) {
        let is_leaving = |pod: &Pod| pod.terminating && !pod.overdue;
        let residents = (0..self.cluster.nodes().len()).flat_map(|node| self.cluster.residents(node));
        let on_nodes: Vec<_> = residents.filter(|resident| is_leaving(resident.pod)).copied().collect();
        let charged = namespaces.iter().flat_map(|namespace| self.view.pods_in(namespace));
        let charged: Vec<_> = charged.filter(|pod| is_leaving(pod)).collect();
        if !on_nodes.is_empty() || !charged.is_empty() {
            self.out.leeway.insert(Leeway::TerminatingPods);
        }
        if self.assumptions.lenient {
            for resident in on_nodes {
                self.out.plan.claimed.insert(resident.pod);
                self.cluster.remove(resident);
            }
            for pod in charged {
                self.out.budgets.charge(&pod.shape.namespace, &pod.charge(), -1);
            }
        }
    }

    fn add_bystander(&mut self, name: String, role: Role, group: Group, count: u64) {
        let mut start = Progress::default();
        start.add(group, count);
        let subject = Subject::named(name);
        self.out.plan.actors.push(Actor { subject, role, stage: 0, rule: Rule::Scale { keep: 0 }, start });
    }

    /// The pods that wait for a node, but for those that would not get one even if the release's old pods all went.
    fn add_queued(&mut self) {
        let mut by_class = BTreeMap::<_, Vec<&Pod>>::new();
        for pod in self.view.pending_pods().map(|pod| &**pod).filter(is_active) {
            if !self.out.plan.claimed.contains(&(pod as *const Pod)) {
                by_class.entry(self.cluster.class_of(&pod.shape)).or_default().push(pod);
            }
        }
        let (plan, before) = (&self.out.plan, self.cluster.mark());
        let lowest_own = plan.kinds.iter().map(|kind| self.cluster.shape(kind.class).priority).min().unwrap_or(0);
        let old = plan
            .actors
            .iter()
            .flat_map(|actor| actor.start.of_age(Age::Old))
            .filter(|(group, _)| group.node != NOWHERE);
        old.for_each(|(group, count)| self.cluster.put(plan.kinds[group.kind].class, group.node, -(count as i64)));
        let mut queued: Vec<_> = by_class.into_values().collect();
        queued.sort_by_key(|pods| pods.iter().map(|pod| pod.created).min());
        for pods in queued {
            let kind = self.kind_of_existing(pods[0], true);
            if self.has_hope(kind, lowest_own) {
                let kind = self.add_kind(kind);
                let name = format!("pod {}/{}", pods[0].shape.namespace, pods[0].name);
                let group = self.group_of(pods[0], Age::New, kind);
                self.add_bystander(name, Role::Queued, group, pods.len() as u64);
            }
        }
        self.cluster.rewind(before);
    }

    fn has_hope(&self, kind: Kind, lowest_own: i32) -> bool {
        let (cluster, class) = (&*self.cluster, kind.class);
        let may_preempt = cluster.shape(class).priority > lowest_own && !cluster.spec(class).never_preempts;
        let mut nodes = kind.pin.map_or(0..cluster.nodes().len(), |node| node..node + 1);
        kind.placing != Placing::Never
            && nodes.any(|node| match cluster.obstacle(class, node) {
                None => true,
                Some(obstacle) if obstacle.is_fixed() => false,
                Some(Obstacle::Room) => {
                    let allocatable = &cluster.nodes()[node].allocatable;
                    may_preempt
                        && cluster.room(class, node).all(|(resource, _, needed)| needed <= allocatable.amount(resource))
                }
                Some(_) => may_preempt || cluster.waits_for_others(class),
            })
    }

    /// The controllers that a quota is refusing, and that take its room when the release frees some or raises it.
    fn add_refused<'i>(&mut self, namespace: &str, items: impl Iterator<Item = &'i Item<'i>> + Clone) {
        let view = self.view;
        let refused: Vec<_> = view.budgets_in(namespace).flat_map(|ledger| view.refusing(&ledger)).collect();
        for shortfall in view.shortfalls_in(namespace) {
            let (Some(key), Some(top)) = (shortfall.controller, shortfall.workload) else { continue };
            let is_it = |item: &Item<'_>| {
                (&item.written.kind, &item.key.namespace, &item.key.name) == (&top.kind, &top.namespace, &top.name)
            };
            let (is_ours, name) = (items.clone().any(is_it), format!("{} {namespace}/{}", top.kind, top.name));
            let is_refused = refused.contains(&top);
            let template = view.objects().controller(&key).and_then(|controller| controller.template);
            let Some(template) = template.filter(|_| is_refused && !is_ours) else { continue };
            let item = Item { written: &ReleaseObject::default(), key: &key, subject: Subject::default() };
            if let Some(kind) = self.quiet_kind_of_template(&item, &template) {
                self.add_bystander(name, Role::Refused, Group::missing(Age::New, kind), shortfall.missing.into());
            }
        }
    }
}
