//! What a report says, whatever its format. Rows are made as they are written, so that a large one is never in memory.

use crate::{
    error::{Error, Result},
    figures::{Figure, Known, NodeFigures, PoolFigures, limits_of, live_decisions, or_unknown},
    output::nearest,
    state::{State, current_verdict},
};
use freeboard_model::{
    Ledger, Packed, Quantity, Resources, Subject, TextMap, View,
    config::CLUSTER_POOL,
    kinds,
    resources::{CPU, amount_in},
    view::Pod,
};
use freeboard_proto::v1::{
    DanglingReference, Decision, Gap, NamespaceUsage, Verdict, Workload, WorkloadUsage, decision::Evidence,
};
use itertools::Itertools;
use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

/// A report about a cluster, or about one namespace in it. The sums of pools and nodes are always the cluster's.
pub struct Report<'a> {
    pub(super) state: &'a State,
    pub(super) namespace: Option<&'a str>,
    pub(super) known: Known,
    /// Most CPU first, then by name.
    workloads: Vec<Packed<WorkloadUsage>>,
}

/// What some pods ask for.
#[derive(Clone, Default)]
pub struct Demand {
    /// Of the scheduled ones.
    pub requests: Figure,
    /// Of the scheduled ones.
    pub limits: Figure,
    /// The requests of the unbound ones.
    pub pending: Figure,
}

#[derive(Clone, Default)]
pub struct Owners {
    pub owner: String,
    pub service: String,
    pub tenant: String,
}

#[derive(Default)]
pub struct NamespaceRow {
    pub name: String,
    pub owners: Owners,
    pub demand: Demand,
}

#[derive(Default)]
pub struct WorkloadRow {
    pub workload: Workload,
    pub owners: Owners,
    pub demand: Demand,
}

/// The namespaces of one tenant, or of one owner.
#[derive(Default)]
pub struct GroupRow {
    pub name: String,
    pub namespaces: usize,
    pub demand: Demand,
}

/// What stands decided about a subject.
#[derive(Default)]
pub struct Ruling {
    pub subject: String,
    pub verdict: Verdict,
    pub reason: String,
    /// What it was before it went stale.
    pub last_verdict: Option<Verdict>,
    pub message: String,
    pub replicas: Option<u32>,
}

#[derive(Default)]
pub struct BudgetRow {
    pub ruling: Ruling,
    pub hard: Figure,
    pub used: Resources,
    /// The entries of a core quota's status that differ from our count.
    pub status_used: Resources,
    pub from_status: Vec<String>,
    pub unenforced: Vec<String>,
    pub refusing: Option<Vec<Workload>>,
}

#[derive(Default)]
pub struct PodRow {
    pub namespace: String,
    pub name: String,
    /// Empty while it is pending.
    pub node: String,
    pub requests: Resources,
}

impl<'a> Report<'a> {
    pub fn new(state: &'a State, namespace: Option<&'a str>) -> Self {
        let mut report = Self { state, namespace, known: Known::of(&state.view), workloads: Vec::new() };
        let keyed = report.workload_sums().map(|row| {
            let name = row.workload.as_ref().map(|workload| workload.name.clone());
            ((Reverse(amount_in(&row.requests, CPU).unwrap_or(Quantity::ZERO)), name), Packed::new(&row))
        });
        report.workloads = keyed.sorted_by(|one, other| one.0.cmp(&other.0)).map(|(_, row)| row).collect();
        report
    }

    fn view(&self) -> &'a View {
        &self.state.view
    }

    fn covers(&self, namespace: &str) -> bool {
        self.namespace.is_none_or(|only| only == namespace)
    }

    fn workload_sums(&self) -> impl Iterator<Item = WorkloadUsage> {
        self.view().workloads().filter(|row| row.workload.as_ref().is_some_and(|of| self.covers(&of.namespace)))
    }

    fn demand(&self, requests: &TextMap, limits: &TextMap, pending: &TextMap) -> Demand {
        let known = self.known;
        Demand {
            requests: known.requests(requests),
            limits: known.limits(Resources::read(limits)),
            pending: known.requests(pending),
        }
    }

    /// The sums of all nodes.
    pub(super) fn totals(&self) -> PoolFigures {
        self.view().pool(CLUSTER_POOL).map(|row| self.known.pool(row)).unwrap_or_default()
    }

    pub(super) fn largest_pod(&self) -> Figure {
        self.known.room().then(|| self.view().largest_pod())
    }

    pub(super) fn pools(&self) -> impl Iterator<Item = PoolFigures> {
        self.view().pools().map(|row| self.known.pool(row))
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = NodeFigures> {
        self.view().nodes().map(|node| self.known.node(node))
    }

    pub(super) fn namespaces(&self) -> impl Iterator<Item = NamespaceRow> {
        self.view().namespaces().filter(|row| self.covers(&row.name)).map(|row| NamespaceRow {
            owners: Owners::of(&row),
            demand: self.demand(&row.requests, &row.limits, &row.pending),
            name: row.name,
        })
    }

    pub(super) fn workloads(&self) -> impl ExactSizeIterator<Item = WorkloadRow> {
        let owners: BTreeMap<_, _> = self.namespaces().map(|row| (row.name, row.owners)).collect();
        self.workloads.iter().map(Packed::get).map(move |row| {
            let workload = row.workload.unwrap_or_default();
            WorkloadRow {
                owners: owners.get(&workload.namespace).cloned().unwrap_or_else(|| Owners::of(&Default::default())),
                demand: self.demand(&row.requests, &row.limits, &row.pending),
                workload,
            }
        })
    }

    pub(super) fn tenants(&self) -> impl Iterator<Item = GroupRow> {
        self.groups(|owners| owners.tenant)
    }

    pub(super) fn owners(&self) -> impl Iterator<Item = GroupRow> {
        self.groups(|owners| owners.owner)
    }

    fn groups(&self, name_in: fn(Owners) -> String) -> impl Iterator<Item = GroupRow> {
        let mut groups = BTreeMap::<String, GroupRow>::new();
        for NamespaceRow { owners, demand, .. } in self.namespaces() {
            let group = groups.entry(name_in(owners)).or_default();
            group.namespaces += 1;
            group.demand.add(&demand);
        }
        groups.into_iter().map(|(name, group)| GroupRow { name, ..group })
    }

    pub(super) fn budgets(&self) -> impl Iterator<Item = BudgetRow> {
        let view = self.view();
        let ledgers: Box<dyn Iterator<Item = Ledger>> = match self.namespace {
            Some(namespace) => Box::new(view.budgets_in(namespace).chain(view.tenant_budget_of(namespace))),
            None => Box::new(view.budgets()),
        };
        ledgers.map(|ledger| self.budget(ledger))
    }

    fn budget(&self, ledger: Ledger) -> BudgetRow {
        let (used, status) = (Resources::read(&ledger.row.used), Resources::read(&ledger.row.status_used));
        let differs = |(name, amount): &(&str, Quantity)| used.get(name).is_some_and(|own| own != *amount);
        let undecided =
            || Ruling { subject: ledger.row.subject.clone(), verdict: Verdict::Unknown, ..Ruling::default() };
        BudgetRow {
            ruling: self.state.standing.decision(&ledger.row.subject).map_or_else(undecided, |it| self.ruling(it)),
            hard: limits_of(&ledger),
            status_used: status.iter().filter(differs).collect(),
            refusing: self.known.refusing(self.view(), &ledger),
            from_status: ledger.row.from_status,
            unenforced: ledger.row.unenforced,
            used,
        }
    }

    /// Gates, replica counts and default memory limits.
    pub(super) fn signals(&self) -> impl Iterator<Item = Ruling> {
        let is_signal = |decision: &&Decision| match Subject::parse(&decision.subject) {
            Some(Subject::Gate(_) | Subject::Replicas(_)) => true,
            Some(Subject::MemoryDefault(namespace)) => self.covers(namespace),
            _ => false,
        };
        live_decisions(&self.state.standing).filter(is_signal).map(|decision| self.ruling(decision))
    }

    fn ruling(&self, decision: &Decision) -> Ruling {
        let is_stale = self.state.stale.is_some();
        let (verdict, reason) = current_verdict(decision, is_stale);
        Ruling {
            subject: decision.subject.clone(),
            verdict,
            reason: reason.into(),
            last_verdict: is_stale.then(|| decision.verdict()),
            message: decision.message.clone(),
            replicas: match &decision.evidence {
                Some(Evidence::Headroom(headroom)) if !is_stale => headroom.replicas,
                _ => None,
            },
        }
    }

    pub(super) fn pending_pods(&self) -> Option<impl Iterator<Item = PodRow>> {
        self.known.pods.then(|| self.pod_rows(self.view().pending_pods()))
    }

    /// The pods that are bound to a node that does not exist.
    pub(super) fn orphaned_pods(&self) -> Option<impl Iterator<Item = PodRow>> {
        self.known.room().then(|| self.pod_rows(self.view().orphaned_pods()))
    }

    fn pod_rows(&self, pods: impl Iterator<Item = &'a Arc<Pod>>) -> impl Iterator<Item = PodRow> {
        pods.filter(|pod| self.covers(&pod.shape.namespace)).map(|pod| PodRow {
            namespace: pod.shape.namespace.to_string(),
            name: pod.name.to_string(),
            node: pod.node.to_string(),
            requests: pod.shape.requests.clone().with_basics(),
        })
    }

    /// The namespaces with workloads that nothing gives an owner, a service or a tenant.
    pub(super) fn unknown_namespaces(&self) -> Option<Vec<String>> {
        let is_unmapped =
            |row: &NamespaceUsage| [&row.owner, &row.service, &row.tenant].into_iter().all(String::is_empty);
        let has_workloads = |name: &String| self.covers(name) && self.view().workloads_in(name).next().is_some();
        self.known
            .pods
            .then(|| self.view().namespaces().filter(is_unmapped).map(|row| row.name).filter(has_workloads).collect())
    }

    /// The workloads with a pod that requests no CPU or no memory, as `NS/NAME`.
    pub(super) fn zero_request_workloads(&self) -> Option<Vec<String>> {
        let workloads = self.workload_sums().filter(|row| row.unsized_pods > 0).filter_map(|row| row.workload);
        self.known.pods.then(|| workloads.map(|of| format!("{}/{}", of.namespace, of.name)).sorted().dedup().collect())
    }

    pub(super) fn dangling_references(&self) -> impl Iterator<Item = DanglingReference> {
        self.view().dangling_references().filter(|row| self.covers(&row.namespace))
    }

    pub(super) fn gaps(&self) -> Vec<Gap> {
        self.view().gaps()
    }
}

/// It is an error to ask about a namespace that surely does not exist.
pub fn check_namespace(view: &View, name: &str) -> Result<()> {
    if view.namespace(name).is_some() || view.coverage().gap(kinds::NAMESPACES).is_some() {
        return Ok(());
    }
    let names: Vec<_> = view.namespaces().map(|row| row.name).collect();
    let error = Error::usage(format!("there is no namespace {name}"));
    Err(match nearest(name, names.iter().map(String::as_str)) {
        Some(near) => error.remedy(format!("did you mean {near}?")),
        None => error.remedy("`freeboard report --by namespace` lists them"),
    })
}

impl Owners {
    fn of(row: &NamespaceUsage) -> Self {
        let [owner, service, tenant] = [&row.owner, &row.service, &row.tenant].map(|name| or_unknown(name).into());
        Self { owner, service, tenant }
    }
}

impl Demand {
    fn add(&mut self, other: &Self) {
        let pairs = [
            (&mut self.requests, &other.requests),
            (&mut self.limits, &other.limits),
            (&mut self.pending, &other.pending),
        ];
        for (sum, part) in pairs {
            for (name, amount) in part.iter().flat_map(Resources::iter) {
                // Not `+=`, which drops the zeros that tell nothing from unknown.
                let sum = sum.get_or_insert_default();
                sum.set(name, sum.amount(name) + amount);
            }
        }
    }
}
