//! What every object meets when it is applied: its namespace, and the quotas that count it.

use super::{Item, Planner, Step, inert};
use crate::{Finding, Reason};
use freeboard_model::{
    Ledger, Quantity,
    admission::{Admission, Cause, Refusal},
    kinds,
    quota::Charge,
};
use freeboard_proto::v1::{Claim, Object, object::Body};

impl Item<'_> {
    pub(super) fn refused(&self, what: &str, refusal: &Refusal) -> Box<Finding> {
        let reason = match refusal.cause {
            Cause::LimitRange(_) => Reason::LimitRange,
            Cause::MissingClass(_) => Reason::Missing,
            Cause::Invalid => Reason::Invalid,
        };
        Box::new(self.subject.finding(reason, format!("{what} refused: {}.", refusal.problem)).with_hint(&refusal.cure))
    }
}

impl Planner<'_, '_> {
    pub(super) fn is_ignored(&self, item: &Item<'_>) -> bool {
        let names =
            [&item.written.kind, &format!("{}.{}", item.written.kind, item.written.group()), &item.key.resource];
        self.options.ignored_kinds.iter().any(|ignored| names.iter().any(|name| name.eq_ignore_ascii_case(ignored)))
    }

    pub(super) fn check_kind(&mut self, item: &Item<'_>) {
        let kind = &item.written.kind;
        if item.written.known || inert::makes_no_pods(item.written.group(), kind) || self.is_ignored(item) {
            return;
        }
        let message = format!("The kind {kind} of {} is not modelled, and may make pods.", item.written.api_version);
        let hint = format!("pass --ignore-kind {kind} to judge the release without it");
        self.out.findings.push(item.subject.finding(Reason::NotModelled, message).with_hint(hint));
    }

    /// Creates or updates the object itself.
    pub(super) fn store(&mut self, item: &Item<'_>) -> Step {
        let key = item.key;
        let before = self.find(&key.resource, &key.namespace, &key.name).filter(|_| !item.written.generated_name);
        let mut after = item.written.object.clone();
        if let (Some(before), Some(Body::Namespace(_))) = (&before, &after.body) {
            after.labels = before.labels.clone().into_iter().chain(after.labels).collect();
        }
        // Even if it is refused, so that what refers to it is judged on its own merits.
        self.applied.insert(key, &after);
        if key.namespace.is_empty() {
            return before.map_or(Ok(()), |before| self.check_update(item, &before, &after));
        }
        self.enter_namespace(item)?;
        if let Some(Body::Claim(claim)) = &mut after.body {
            *claim = self.claim_to_store(item, claim, before.as_ref())?;
            self.applied.insert(key, &after);
        }
        if key.resource != kinds::PODS {
            self.charge_object(item, before.as_ref(), &after)?;
        }
        if let Some(Body::Quota(quota)) = &after.body {
            let is_new = self.is_new_namespace(&key.namespace);
            self.out.budgets.install(self.view, key, quota, self.stage, is_new);
        }
        Ok(())
    }

    /// Of a cluster-scoped object.
    fn check_update(&self, item: &Item<'_>, before: &Object, after: &Object) -> Step {
        match (&before.body, &after.body) {
            (Some(Body::PriorityClass(live)), Some(Body::PriorityClass(written)))
                if (live.value != written.value || written.never_preempts && !live.never_preempts)
                    && !item.is_always_new() =>
            {
                let message = "A PriorityClass's value and preemptionPolicy cannot change.";
                item.stop(Reason::Immutable, message, "give the class a new name")
            }
            (_, Some(Body::Namespace(_))) => {
                let config = self.view.config();
                let [old, new] = [before, after].map(|it| config.ownership.of(&item.key.name, &it.labels).tenant);
                match new.filter(|new| Some(new) != old.as_ref() && config.tenants.contains_key(new)) {
                    Some(tenant) => {
                        let message =
                            format!("It moves to tenant {tenant} with all that it holds, which is not modelled.");
                        item.stop(Reason::NotModelled, message, "relabel it first, and then check the rest")
                    }
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn charge_object(&mut self, item: &Item<'_>, before: Option<&Object>, after: &Object) -> Step {
        let mut charge = Charge::of_object(after);
        before.iter().for_each(|before| charge.usage -= &Charge::of_object(before).usage);
        let may_exist = before.is_none() && !self.is_new_namespace(&item.key.namespace);
        let doubt = self.view.coverage().gap(&item.key.resource).filter(|_| may_exist);
        match (self.charge(item, "It is", &charge, 1), doubt) {
            (Err(refusal), Some(gap)) => {
                let message = format!("Whether it exists is unknown ({}). If not: {}", gap.why, refusal.message);
                Err(Box::new(item.subject.finding(Reason::Gap, message)))
            }
            (result, _) => result,
        }
    }

    pub(super) fn is_new_namespace(&self, namespace: &str) -> bool {
        self.view.coverage().gap(kinds::NAMESPACES).is_none()
            && !self.view.objects().contains(kinds::NAMESPACES, "", namespace)
            && self.view.namespace(namespace).is_none()
    }

    fn enter_namespace(&mut self, item: &Item<'_>) -> Step {
        let namespace = &item.key.namespace;
        let found = self.find(kinds::NAMESPACES, "", namespace);
        let labels = found.as_ref().map(|object| object.labels.clone()).unwrap_or_default();
        self.out.budgets.open(self.view, namespace, &labels);
        // Of an unknown kind it is only a guess that it lives in a namespace.
        if !item.written.known && !item.written.group().is_empty() {
            return Ok(());
        }
        if self.view.objects().get(kinds::NAMESPACES, "", namespace).is_some_and(|live| live.terminating) {
            return item.stop(
                Reason::Missing,
                format!("Namespace {namespace} is being deleted."),
                "wait until it is gone",
            );
        }
        if found.is_none() && self.is_new_namespace(namespace) && !self.options.creates_namespaces {
            let hint =
                "create it first, add it to the release, or pass --create-namespace if your installer creates it";
            let finding = Finding::of_release(Reason::Missing, format!("There is no namespace {namespace}."));
            self.out.findings.push(finding.with_hint(hint));
        }
        Ok(())
    }

    /// Charges so many objects whose room never comes back, so that the order of their creation does not matter.
    pub(super) fn charge(&mut self, item: &Item<'_>, what: &str, charge: &Charge, times: i64) -> Step {
        let namespace = &item.key.namespace;
        if charge.usage.iter().any(|(_, amount)| amount * times > Quantity::ZERO) {
            self.note_budget_gaps(namespace, std::slice::from_ref(charge));
        }
        let excess = self.out.budgets.charge(namespace, charge, times);
        excess.map_or(Ok(()), |excess| Err(Box::new(excess.finding(&item.subject, &format!("{what} refused")))))
    }

    /// Reports the gaps that keep budgets from judging these charges.
    pub(super) fn note_budget_gaps(&mut self, namespace: &str, charges: &[Charge]) {
        let (coverage, config) = (self.view.coverage(), self.view.config());
        let of_quotas = coverage.gap(kinds::QUOTAS).filter(|_| !self.is_new_namespace(namespace));
        let may_have_tenant = !config.tenants.is_empty() && !config.ownership.names_tenant_of(namespace);
        let of_tenant = coverage.gap(kinds::NAMESPACES).filter(|_| may_have_tenant);
        let of_usage = charges.iter().flat_map(|charge| self.out.budgets.gaps(namespace, charge));
        let gaps: Vec<_> = of_quotas.into_iter().chain(of_tenant).chain(of_usage).collect();
        self.out.findings.extend(gaps.iter().map(Finding::of_gap));
    }

    /// Admission in a namespace, with the release's own LimitRanges and classes so far.
    pub(super) fn admission(&self, namespace: &str) -> Admission {
        let mut admission = Admission::of(self.view.objects(), namespace);
        for resource in Admission::KINDS {
            let namespace = if resource == kinds::LIMIT_RANGES { namespace } else { "" };
            for mut object in self.applied.in_namespace(resource, namespace) {
                if let (Some(Body::StorageClass(class)), Some(key)) = (&mut object.body, &object.key) {
                    let live = admission.storage_classes.get(&key.name).map(|live| live.created);
                    class.created = live.unwrap_or(self.view.tick().and_then(|tick| tick.time));
                }
                admission.insert(object);
            }
        }
        admission
    }

    /// A new claim, as admission leaves it.
    pub(super) fn admit_claim(&mut self, item: &Item<'_>, what: &str, claim: &Claim) -> Step<Claim> {
        let namespace = &item.key.namespace;
        self.need_in(namespace, &[kinds::LIMIT_RANGES])?;
        let limits_classes = |ledger: &Ledger| ledger.hard.iter().any(|(name, _)| name.contains(".storageclass."));
        if claim.storage_class.is_none() && self.out.budgets.any(namespace, limits_classes) {
            self.need(&[kinds::STORAGE_CLASSES])?;
        }
        self.admission(namespace).admit_claim(claim).map_err(|refusal| item.refused(what, &refusal))
    }

    fn claim_to_store(&mut self, item: &Item<'_>, written: &Claim, before: Option<&Object>) -> Step<Claim> {
        let Some(Body::Claim(live)) = before.and_then(|before| before.body.as_ref()) else {
            self.need_in(&item.key.namespace, &[kinds::CLAIMS])?;
            return self.admit_claim(item, "It is", written);
        };
        if written.storage_class.is_some()
            && live.storage_class.is_some()
            && written.storage_class != live.storage_class
        {
            return item.stop(Reason::Immutable, "A claim's StorageClass cannot change.", "give the claim a new name");
        }
        if (written.single_node, written.single_pod) != (live.single_node, live.single_pod) {
            return item.stop(Reason::Immutable, "A claim's accessModes cannot change.", "give the claim a new name");
        }
        let size = |claim: &Claim| claim.request.parse::<Quantity>().ok();
        if size(written) < size(live) {
            let message = format!("A claim cannot shrink, from {} to {}.", live.request, written.request);
            return item.stop(Reason::Immutable, message, format!("keep it at {}", live.request));
        }
        let storage_class = live.storage_class.clone().or(written.storage_class.clone());
        let grown = Claim { request: written.request.clone(), storage_class, ..live.clone() };
        if size(written) > size(live) {
            self.admit_claim(item, "Its new size is", &grown)?;
        }
        Ok(grown)
    }
}
