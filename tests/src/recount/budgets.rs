//! The recount's own quota evaluators and scopes, one limited name at a time.

use super::{Figures, Snapshot, Sums, pods, sums};
use freeboard_model::{Quantity, config::CustomKind};
use freeboard_proto::v1::{Member, Object, ObjectKey, Operator, Pod, PodPhase, Quota, Requirement, object::Body};
use std::collections::BTreeSet;

const ONE: i128 = 1_000;

fn passes(scope: &Requirement, value: &str) -> bool {
    let listed = scope.values.iter().any(|listed| listed == value);
    match scope.operator() {
        Operator::In => listed,
        Operator::NotIn => !listed,
        Operator::Exists => !value.is_empty(),
        _ => value.is_empty(),
    }
}

fn pod_is_in(scope: &Requirement, pod: &Pod) -> bool {
    let spec = pod.spec.as_ref().expect("a spec");
    let (requests, limits) = pods::totals(pod);
    let best_effort =
        pod.best_effort.unwrap_or_else(|| ["cpu", "memory"].iter().all(|name| requests[*name] + limits[*name] == 0));
    match scope.key.as_str() {
        "Terminating" => spec.has_active_deadline,
        "NotTerminating" => !spec.has_active_deadline,
        "BestEffort" => best_effort,
        "NotBestEffort" => !best_effort,
        "PriorityClass" => passes(scope, &spec.priority_class),
        other => panic!("the recount does not know the scope {other}"),
    }
}

/// The kind whose objects a name counts.
fn kind_of(name: &str) -> &str {
    match name.strip_prefix("count/") {
        Some(resource) => resource,
        None if name.ends_with("requests.storage") || name.ends_with("persistentvolumeclaims") => {
            "persistentvolumeclaims"
        }
        None if name.starts_with("services") => "services",
        None if ["configmaps", "secrets"].contains(&name) => name,
        None => "pods",
    }
}

impl Snapshot {
    pub(super) fn count_budgets(&self, figures: &mut Figures) {
        for (key, object) in &self.objects {
            match (&object.body, self.config.kind(&key.resource)) {
                (Some(Body::Quota(quota)), _) => {
                    let subject = format!("quota/{}/{}", key.namespace, key.name);
                    self.count_core(&subject, quota, &|namespace| namespace == key.namespace, figures);
                }
                (Some(Body::Custom(custom)), Some(kind)) => {
                    custom
                        .quota
                        .iter()
                        .chain(&custom.blueprint)
                        .for_each(|quota| self.count_custom(key, kind, quota, figures));
                }
                _ => {}
            }
        }
        for (name, tenant) in &self.config.tenants {
            let hard = tenant.hard.iter().map(|(name, limit)| (name.clone(), limit.to_string())).collect();
            let is_of_tenant = |namespace: &str| {
                let object = self.objects.get(&ObjectKey::new("namespaces", "", namespace));
                let labels = object.map(|object| object.labels.clone()).unwrap_or_default();
                self.config.ownership.of(namespace, &labels).tenant.as_ref() == Some(name)
            };
            let subject = format!("tenant/{name}");
            self.count_core(&subject, &Quota { hard, ..Quota::default() }, &is_of_tenant, figures);
            let mut namespaces =
                self.objects.keys().map(|key| if key.resource == "namespaces" { &key.name } else { &key.namespace });
            let goes_by_label = |name: &String| !name.is_empty() && !self.config.ownership.names_tenant_of(name);
            if self.has_gap("namespaces") && namespaces.any(goes_by_label) {
                figures
                    .0
                    .retain(|key, used| !key.starts_with(&format!("{subject}/used/")) || *used == Figures::UNKNOWN);
            }
        }
    }

    fn count_core(&self, subject: &str, quota: &Quota, covers: &dyn Fn(&str) -> bool, figures: &mut Figures) {
        let used = quota.hard.keys().map(|name| {
            let kind = kind_of(name);
            let used = if self.has_gap(kind) {
                let from_status = self.coverage.get(kind).is_none_or(|coverage| coverage.counted_only);
                sums(&quota.status_used).get(name).copied().filter(|_| from_status).unwrap_or(Figures::UNKNOWN)
            } else {
                let counted = self.objects.iter().filter(|(key, _)| key.resource == kind && covers(&key.namespace));
                counted.map(|(_, object)| self.charge(object, name, &quota.scopes)).sum()
            };
            (name.clone(), used)
        });
        figures.set_budget(subject, &sums(&quota.hard), used);
    }

    fn charge(&self, object: &Object, name: &str, scopes: &[Requirement]) -> i128 {
        match object.body.as_ref().expect("a body") {
            Body::Pod(pod) if !scopes.iter().all(|scope| pod_is_in(scope, pod)) => 0,
            Body::Pod(_) if name == "count/pods" => ONE,
            Body::Pod(pod) if pod.phase() != PodPhase::Unspecified => 0,
            Body::Pod(pod) if pod.deletion_deadline.is_some_and(|deadline| deadline < self.time) => 0,
            Body::Pod(_) if name == "pods" => ONE,
            Body::Pod(pod) => {
                let (requests, limits) = pods::totals(pod);
                let amount = match name.strip_prefix("limits.") {
                    Some(resource) => limits.get(resource),
                    None => requests.get(name.trim_start_matches("requests.")),
                };
                amount.copied().unwrap_or(0)
            }
            _ if !scopes.is_empty() => 0,
            Body::Claim(claim) => match name.split_once(".storageclass.storage.k8s.io/") {
                Some((class, _)) if claim.storage_class() != class => 0,
                _ if name.ends_with("requests.storage") => {
                    (claim.request.parse::<Quantity>().expect("a quantity").millis() + ONE - 1) / ONE * ONE
                }
                _ => ONE,
            },
            Body::Service(service) if name == "services.nodeports" => {
                ONE * i128::from(service.ports) * i128::from(service.r#type != "ClusterIP")
            }
            Body::Service(service) if name == "services.loadbalancers" => {
                ONE * i128::from(service.r#type == "LoadBalancer")
            }
            _ => ONE,
        }
    }

    fn count_custom(&self, key: &ObjectKey, kind: &CustomKind, quota: &Quota, figures: &mut Figures) {
        let (mut used, mut unknown) = (Sums::new(), BTreeSet::new());
        for (member_kind, role) in
            self.config.kinds.iter().filter_map(|kind| Some((&kind.resource, kind.member.as_ref()?)))
        {
            let counts_kind = match &kind.quota {
                Some(own) => own.members.contains(member_kind),
                None => role.blueprint.as_ref().is_some_and(|reference| reference.resource == key.resource),
            };
            if counts_kind {
                role.resources().for_each(|name| *used.entry(name.into()).or_default() += 0);
            }
            if !counts_kind || !quota.scopes.iter().all(|scope| role.scopes.contains_key(&scope.key)) {
                continue;
            }
            unknown.extend(role.resources().filter(|_| self.has_gap(member_kind)));
            let belongs = |member: &&Member| match kind.quota {
                None => member.blueprint == key.name,
                Some(_) => quota.scopes.iter().all(|scope| match member.scopes.get(&scope.key) {
                    Some(value) => passes(scope, value),
                    None => scope.operator() == Operator::DoesNotExist,
                }),
            };
            for member in self.members(member_kind, &key.namespace).filter(belongs) {
                super::add(&mut used, &sums(&member.usage));
                let Some(class) = role.class.as_ref().filter(|_| !member.size_class.is_empty()) else { continue };
                for (name, size) in &class.usage {
                    match self.size(&class.resource, &member.size_class, size) {
                        Some(amount) => *used.entry(name.clone()).or_default() += amount,
                        None => drop(unknown.insert(name.as_str())),
                    }
                }
            }
        }
        used.retain(|name, _| kind.quota.is_none() || quota.hard.contains_key(name));
        let used = used
            .into_iter()
            .map(|(name, amount)| (name.clone(), if unknown.contains(&*name) { Figures::UNKNOWN } else { amount }));
        let subject = match key.resource.split_once('.').filter(|_| kind.quota.is_some()) {
            Some((_, group)) => format!("quota/{}/{}.{group}", key.namespace, key.name),
            None => format!("blueprint/{}/{}", key.namespace, key.name),
        };
        figures.set_budget(&subject, &sums(&quota.hard), used);
    }

    fn members<'a>(&'a self, resource: &'a str, namespace: &'a str) -> impl Iterator<Item = &'a Member> {
        let objects =
            self.objects.iter().filter(move |(key, _)| key.resource == resource && key.namespace == namespace);
        objects.filter_map(|(_, object)| match &object.body {
            Some(Body::Custom(custom)) => custom.member.as_ref(),
            _ => None,
        })
    }

    fn size(&self, resource: &str, class: &str, size: &str) -> Option<i128> {
        match &self.objects.get(&ObjectKey::new(resource, "", class)).filter(|_| !self.has_gap(resource))?.body {
            Some(Body::Custom(custom)) => sums(&custom.size_class.as_ref()?.sizes).get(size).copied(),
            _ => None,
        }
    }
}
