//! From a pod template to the pod that admission would store, and what quotas would charge for it.

use super::{Item, Leeway, Planner, Step};
use crate::{Finding, Reason};
use freeboard_model::{
    Ledger,
    admission::{Admission, Cause, Refusal},
    kinds,
    pod::{Totals, is_best_effort},
    quota::Charge,
    resources::{CPU, MEMORY},
};
use freeboard_proto::v1::{Claim, PodShape, PodSpec, PodTemplate, PriorityClass};

/// A pod that has passed admission, but for the room in its quotas.
pub(super) struct Admitted {
    pub row: PodShape,
    pub bill: usize,
    /// The claims of its `ephemeral` volumes, by the volumes' names.
    pub own_claims: Vec<(String, Claim)>,
}

impl Planner<'_, '_> {
    pub(super) fn admit(&mut self, item: &Item<'_>, template: &PodTemplate) -> Step<Admitted> {
        let namespace = &item.key.namespace;
        let written = template.spec.clone().unwrap_or_default();
        self.need_in(namespace, &[kinds::LIMIT_RANGES])?;
        let mut admission = self.admission(namespace);
        self.check_priority_gap(item, &written, &mut admission)?;
        let spec = match self.admit_in_any_order(admission, &written) {
            Ok(spec) => spec,
            Err(refusal) => {
                if let Cause::MissingClass(resource) = refusal.cause {
                    self.need(&[resource])?;
                }
                return Err(item.refused("Its pods are", &refusal));
            }
        };
        let mut charges = vec![Charge::of_new_pod(&spec)];
        if let Some((budget, resource, container)) = self.out.budgets.missing_value(namespace, &charges[0]) {
            let message =
                format!("Its pods are refused by {budget}: it limits {resource}, and container {container} sets none.");
            let hint =
                format!("set {resource} in every container, init containers too, or add a LimitRange with a default");
            return item.stop(Reason::QuotaNeedsValue, message, hint);
        }
        let mut own_claims = Vec::new();
        for (name, claim) in spec.ephemeral_claims.iter().filter_map(|of| Some((&of.name, of.claim.as_ref()?))) {
            let claim = self.admit_claim(item, &format!("The claim of its volume {name} is"), claim)?;
            charges.push(Charge::of_claim(&claim));
            own_claims.push((name.clone(), claim));
        }
        self.note_budget_gaps(namespace, &charges);
        let totals = Totals::of_spec(&spec);
        let row = PodShape {
            namespace: namespace.clone(),
            labels: template.labels.clone(),
            requests: totals.requests.to_map(),
            limits: totals.limits.to_map(),
            best_effort: is_best_effort(&spec),
            spec: Some(spec),
            ..PodShape::default()
        };
        Ok(Admitted { row, bill: self.out.budgets.add_bill(namespace, charges), own_claims })
    }

    /// Quotas see only a PriorityClass's name, and the scheduler its value only when room is short.
    fn check_priority_gap(&mut self, item: &Item<'_>, spec: &PodSpec, admission: &mut Admission) -> Step {
        let Some(gap) = self.view.coverage().gap(kinds::PRIORITY_CLASSES) else { return Ok(()) };
        let name = &spec.priority_class;
        if name.is_empty() {
            let by_class = |ledger: &Ledger| ledger.row.scopes.iter().any(|scope| scope.key == "PriorityClass");
            if self.out.budgets.any(&item.key.namespace, by_class) {
                return Err(Box::new(Finding::of_gap(&gap)));
            }
            self.out.priority_gap = Some(gap);
        } else if self.options.quota_only && !admission.priority_classes.contains_key(name) {
            admission.priority_classes.insert(name.clone(), PriorityClass::default());
            let message = format!("PriorityClass {name} cannot be read, and is taken to exist.");
            self.out.findings.push(Finding::of_release(Reason::Skipped, message));
        }
        Ok(())
    }

    /// The first LimitRange with a default wins, and the API server promises no order.
    fn admit_in_any_order(&mut self, mut admission: Admission, spec: &PodSpec) -> Result<PodSpec, Refusal> {
        let mut outcomes = vec![admission.admit_pod(spec)];
        for _ in 1..admission.limit_ranges.len() {
            admission.limit_ranges.rotate_left(1);
            outcomes.push(admission.admit_pod(spec));
        }
        let demand = |outcome: &Result<PodSpec, Refusal>| {
            let totals = outcome.as_ref().map(Totals::of_spec).map_err(drop)?;
            Ok::<_, ()>([&totals.requests, &totals.limits].map(|list| (list.amount(CPU), list.amount(MEMORY))))
        };
        outcomes.sort_by_cached_key(demand);
        if outcomes.first().map(demand) != outcomes.last().map(demand) {
            self.out.leeway.insert(Leeway::LimitRangeOrder);
        }
        outcomes.swap_remove(if self.assumptions.lenient { 0 } else { outcomes.len() - 1 })
    }
}
