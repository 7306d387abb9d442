//! The quotas and tenant budgets that a release falls under, its own among them.

use crate::{BudgetLeft, Finding, Reason, Shortfall, answer, plan::Line};
use freeboard_model::{
    Ledger, Quantity, Resources, Subject, TextMap, View,
    budget::Objection,
    kinds,
    quota::{Charge, counted_kind},
};
use freeboard_proto::v1::{Budget, BudgetType, Gap, ObjectKey, Quota};
use std::{collections::BTreeMap, ops::Range};

/// The kinds of which Kubernetes puts one object into every new namespace.
const IN_EVERY_NAMESPACE: [&str; 2] = ["configmaps", "serviceaccounts"];

#[derive(Debug)]
struct Entry {
    ledger: Ledger,
    /// A quota that the release replaces is in force until then.
    stages: Range<usize>,
}

/// The budgets of the namespaces that have been opened.
#[derive(Debug, Default)]
pub struct Budgets {
    entries: Vec<Entry>,
    by_namespace: BTreeMap<String, Vec<usize>>,
    /// What has been charged outright, for the quotas that come later.
    charged: Vec<(String, Charge, i64)>,
    /// What one pod is charged in a namespace, for each bill.
    bills: Vec<(String, Vec<Charge>)>,
    raised: Vec<(String, String, Quantity)>,
}

/// A limit that something would pass.
#[derive(Clone, Debug)]
pub struct Excess {
    pub budget: String,
    pub resource: String,
    pub requested: Quantity,
    pub used: Quantity,
    pub hard: Quantity,
}

impl Excess {
    /// `lead` says what is refused. The clue for a cure is a limit that just admits it.
    pub fn finding(&self, object: &answer::Subject, lead: &str) -> Finding {
        let Self { budget, resource, .. } = self;
        let shortfall = Shortfall::new(budget, resource, self.requested, self.hard - self.used);
        let [used, hard] = [self.used, self.hard].map(|amount| amount.spelled_for(resource));
        let Shortfall { needed, short, .. } = &shortfall;
        let message = format!(
            "{lead} by {budget}: {resource} needs {needed} more, with {used} of {hard} used, so {short} is lacking."
        );
        let mut finding = Finding { shortfall: Some(shortfall), ..object.finding(Reason::QuotaExceeded, message) };
        finding.clues.limits.push((budget.clone(), resource.clone(), self.used + self.requested));
        finding
    }
}

impl Budgets {
    pub fn new(raised: Vec<(String, String, Quantity)>) -> Self {
        Self { raised, ..Self::default() }
    }

    /// Reads the budgets of a namespace with these labels, unless that has been done.
    pub fn open(&mut self, view: &View, namespace: &str, labels: &TextMap) {
        if self.by_namespace.contains_key(namespace) {
            return;
        }
        let tenant = view.config().ownership.of(namespace, labels).tenant;
        let tenant = tenant.and_then(|tenant| view.budget(&Subject::Tenant(&tenant).to_string()));
        let ledgers = view.budgets_in(namespace).filter(Ledger::counts_core_objects).chain(tenant);
        let numbers = ledgers.map(|ledger| {
            let shared = self.entries.iter().position(|entry| entry.ledger.row.subject == ledger.row.subject);
            shared.unwrap_or_else(|| self.push(ledger, 0))
        });
        let numbers = numbers.collect();
        self.by_namespace.insert(namespace.into(), numbers);
    }

    fn push(&mut self, mut ledger: Ledger, stage: usize) -> usize {
        for (_, resource, limit) in self.raised.iter().filter(|(subject, ..)| *subject == ledger.row.subject) {
            ledger.hard.get(resource).into_iter().for_each(|own| ledger.hard.set(resource, own.max(*limit)));
        }
        self.entries.push(Entry { ledger, stages: stage..usize::MAX });
        self.entries.len() - 1
    }

    /// The namespaces that have a budget.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.by_namespace.iter().filter(|(_, numbers)| !numbers.is_empty()).map(|(namespace, _)| namespace.as_str())
    }

    fn numbers(&self, namespace: &str) -> &[usize] {
        self.by_namespace.get(namespace).map_or(&[], Vec::as_slice)
    }

    fn in_force(&self, namespace: &str) -> impl Iterator<Item = &Ledger> {
        let entries = self.numbers(namespace).iter().map(|number| &self.entries[*number]);
        entries.filter(|entry| entry.stages.end == usize::MAX).map(|entry| &entry.ledger)
    }

    pub fn any(&self, namespace: &str, test: impl Fn(&Ledger) -> bool) -> bool {
        self.in_force(namespace).any(test)
    }

    /// Puts a quota of the release in force, though it has no status yet.
    pub fn install(&mut self, view: &View, key: &ObjectKey, quota: &Quota, stage: usize, is_new_namespace: bool) {
        let subject = Subject::Quota(&key.namespace, &key.name).to_string();
        let replaced = self.entries.iter_mut().rfind(|entry| entry.ledger.row.subject == subject).map(|entry| {
            entry.stages.end = stage;
            entry.ledger.clone()
        });
        let replaced = replaced.filter(|ledger| ledger.row.scopes == quota.scopes && ledger.row.gap.is_none());
        let mut row = Budget { subject, hard: quota.hard.clone(), scopes: quota.scopes.clone(), ..Budget::default() };
        row.set_type(BudgetType::Quota);
        let mut counts = BTreeMap::new();
        for (name, kind) in quota.hard.keys().filter_map(|name| Some((name, counted_kind(name)?))) {
            let known = replaced.as_ref().and_then(|ledger| ledger.charged.get(name));
            if let (None, Some(gap), false) = (known, view.coverage().gap(kind), is_new_namespace) {
                row.unknown.insert(name.clone(), gap);
                continue;
            }
            let count = || self.count(view, &key.namespace, kind, quota, is_new_namespace);
            let used = known.unwrap_or_else(|| counts.entry(kind).or_insert_with(count).amount(name));
            row.used.insert(name.clone(), used.spelled_for(name));
        }
        let number = self.push(Ledger::new(row), stage);
        self.by_namespace.entry(key.namespace.clone()).or_default().push(number);
    }

    /// What the objects of one kind use of a quota, with what the release has been charged so far.
    fn count(&self, view: &View, namespace: &str, kind: &str, quota: &Quota, is_new_namespace: bool) -> Resources {
        let existing: Vec<_> = match kind {
            kinds::PODS => view.pods_in(namespace).map(|pod| pod.charge()).collect(),
            _ if is_new_namespace && IN_EVERY_NAMESPACE.contains(&kind) => vec![Charge::of_count(kind)],
            _ => view.objects().in_namespace(kind, namespace).map(|object| Charge::of_object(&object)).collect(),
        };
        let planned = self.charged.iter().filter(|(of, ..)| of == namespace).map(|(_, charge, times)| (charge, *times));
        let mut usage = Resources::NONE;
        for (charge, times) in existing.iter().map(|charge| (charge, 1)).chain(planned) {
            if charge.traits.matches(&quota.scopes) {
                usage.add_times(&charge.usage, times);
            }
        }
        usage
    }

    /// The gaps that keep a budget from judging a charge.
    pub fn gaps(&self, namespace: &str, charge: &Charge) -> Vec<Gap> {
        let matching = self.in_force(namespace).filter(|ledger| charge.traits.matches(&ledger.row.scopes));
        let gaps = matching.flat_map(|ledger| {
            let increased = charge
                .usage
                .iter()
                .filter(|(name, amount)| *amount > Quantity::ZERO && ledger.hard.get(name).is_some());
            increased.filter_map(|(name, _)| ledger.row.gap.as_ref().or(ledger.row.unknown.get(name)))
        });
        gaps.cloned().collect()
    }

    /// A budget that limits a resource which a container gives no value for: its subject, that name and the container.
    pub fn missing_value(&self, namespace: &str, charge: &Charge) -> Option<(String, &'static str, String)> {
        self.in_force(namespace).find_map(|ledger| match ledger.objection(charge)? {
            Objection::MustSpecify { resource, container } => Some((ledger.row.subject.clone(), resource, container)),
            _ => None,
        })
    }

    /// Charges so many objects outright, or with a negative number takes them off, unless a limit is in the way.
    pub fn charge(&mut self, namespace: &str, charge: &Charge, times: i64) -> Option<Excess> {
        let mut all = Charge { usage: Resources::NONE, ..charge.clone() };
        all.usage.add_times(&charge.usage, times);
        let excess = self.in_force(namespace).find_map(|ledger| match ledger.objection(&all)? {
            Objection::Exceeded { resource, requested, used, hard } => {
                Some(Excess { budget: ledger.row.subject.clone(), resource, requested, used, hard })
            }
            _ => None,
        });
        if excess.is_none() {
            for number in self.numbers(namespace).to_vec() {
                self.entries[number].ledger.charge(charge, times);
            }
            self.charged.push((namespace.into(), charge.clone(), times));
        }
        excess
    }

    /// Notes what one pod is charged, and returns the bill's number.
    pub fn add_bill(&mut self, namespace: &str, charges: Vec<Charge>) -> usize {
        let bill = (namespace.into(), charges);
        if self.bills.last() != Some(&bill) {
            self.bills.push(bill);
        }
        self.bills.len() - 1
    }

    /// Every known limit, and what each bill takes from which.
    pub fn compile(&self) -> (Vec<Line>, Vec<Vec<(usize, Quantity)>>) {
        let (mut lines, mut spans) = (Vec::new(), Vec::new());
        for Entry { ledger, stages } in &self.entries {
            let first = lines.len();
            lines.extend(ledger.room().iter().map(|(resource, room)| Line {
                budget: ledger.row.subject.clone(),
                resource: resource.into(),
                hard: ledger.hard.amount(resource),
                room,
                stages: stages.clone(),
            }));
            spans.push(first..lines.len());
        }
        let costs = |(namespace, charges): &(String, Vec<Charge>)| {
            let under = self
                .numbers(namespace)
                .iter()
                .flat_map(|number| spans[*number].clone().map(move |line| (*number, line)));
            let costs = under.map(|(number, line)| {
                let matching =
                    charges.iter().filter(|charge| charge.traits.matches(&self.entries[number].ledger.row.scopes));
                (line, matching.fold(Quantity::ZERO, |sum, charge| sum + charge.usage.amount(&lines[line].resource)))
            });
            costs.filter(|(_, cost)| *cost > Quantity::ZERO).collect()
        };
        let bills = self.bills.iter().map(costs).collect();
        (lines, bills)
    }

    /// What the budgets in force have left, given the room in each of the lines that [`Self::compile`] gave.
    pub fn left(&self, lines: &[Line], room: &[Quantity]) -> Vec<BudgetLeft> {
        let in_force = self.entries.iter().filter(|entry| entry.stages.end == usize::MAX);
        let left = in_force.map(|Entry { ledger, stages }| {
            let own =
                lines.iter().zip(room).filter(|(line, _)| line.budget == ledger.row.subject && line.stages == *stages);
            let left: Resources = own.map(|(line, room)| (&line.resource, *room)).collect();
            BudgetLeft { subject: ledger.row.subject.clone(), hard: ledger.hard.to_map(), left: left.to_map() }
        });
        left.collect()
    }
}
