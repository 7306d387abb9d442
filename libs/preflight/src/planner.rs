//! Applies a release as the API server would, object by object, and leaves a plan of what controllers do next.

mod budgets;
mod bystanders;
mod daemon_set;
mod deployment;
mod inert;
mod job;
mod members;
mod merge;
mod objects;
mod pods;
mod stateful_set;
mod templates;

pub use budgets::{Budgets, Excess};

use crate::{
    BudgetLeft, Finding, Options, Reason,
    answer::Subject,
    plan::{Actor, Plan, Role, Rule, Swaps},
    progress::Progress,
};
use freeboard_model::{
    ObjectStore, Quantity, View, kinds,
    placement::Cluster,
    release::{Phase, ReleaseObject},
    view::Pod,
};
use freeboard_proto::v1::{Gap, Object, ObjectKey, object::Body};
use std::collections::{BTreeMap, BTreeSet};

/// How to settle what cannot be known, and what to suppose changed.
#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    /// Whether to take the second reading of each [`Leeway`].
    pub lenient: bool,
    /// Limits to use in place of a budget's own: its subject, the resource and the limit.
    pub raised: Vec<(String, String, Quantity)>,
}

/// Something with two readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leeway {
    /// Terminating pods keep their room, or give it back.
    TerminatingPods,
    /// Of several LimitRanges, the one with the worst defaults comes first, or the one with the best.
    LimitRangeOrder,
    /// Fields that only the live template or strategy has stay, or go.
    LiveFields,
}

/// A plan, and what was found while making it.
pub struct Planned {
    pub plan: Plan,
    pub findings: Vec<Finding>,
    pub budgets: Budgets,
    pub custom_budgets: Vec<BudgetLeft>,
    pub leeway: BTreeSet<Leeway>,
    /// A gap that matters only if some pod finds no node.
    pub priority_gap: Option<Gap>,
}

/// An object's planning ends at its first refusal or gap.
type Step<T = ()> = Result<T, Box<Finding>>;

/// One object of the release, in one of its phases.
struct Item<'r> {
    written: &'r ReleaseObject,
    key: &'r ObjectKey,
    subject: Subject,
}

impl Item<'_> {
    fn stop<T>(&self, reason: Reason, message: impl Into<String>, hint: impl Into<String>) -> Step<T> {
        Err(Box::new(self.subject.finding(reason, message).with_hint(hint)))
    }

    /// Whether it is created anew even if one of its name exists.
    fn is_always_new(&self) -> bool {
        self.written.generated_name || self.written.hook.is_some()
    }
}

struct Planner<'p, 'v> {
    view: &'v View,
    cluster: &'p mut Cluster<'v>,
    options: &'p Options,
    assumptions: &'p Assumptions,
    out: Planned,
    /// The release's objects so far.
    applied: ObjectStore,
    stage: usize,
    /// The pods of each namespace that has been looked at, by their controller's kind and name.
    owned: BTreeMap<String, BTreeMap<(&'v str, &'v str), Vec<&'v Pod>>>,
    replica_sets: BTreeMap<String, Vec<Object>>,
    known_kinds: pods::KnownKinds,
}

/// Plans a release. Pods that are taken to be gone are taken off `cluster`.
pub fn plan<'v>(
    view: &'v View,
    cluster: &mut Cluster<'v>,
    release: &[ReleaseObject],
    options: &Options,
    assumptions: &Assumptions,
) -> Planned {
    let out = Planned {
        plan: Plan::default(),
        findings: Vec::new(),
        budgets: Budgets::new(assumptions.raised.clone()),
        custom_budgets: Vec::new(),
        leeway: BTreeSet::new(),
        priority_gap: None,
    };
    let mut planner = Planner {
        view,
        cluster,
        options,
        assumptions,
        out,
        applied: ObjectStore::default(),
        stage: 0,
        owned: BTreeMap::new(),
        replica_sets: BTreeMap::new(),
        known_kinds: pods::KnownKinds::default(),
    };
    let items = in_order(release);
    for (stage, item) in &items {
        planner.stage = *stage;
        if let Err(finding) = planner.apply(item) {
            planner.out.findings.push(*finding);
        }
    }
    planner.check_members(items.iter().map(|(_, item)| item));
    planner.add_bystanders(items.iter().map(|(_, item)| item));
    let Planner { mut out, .. } = planner;
    (out.plan.lines, out.plan.bills) = out.budgets.compile();
    out
}

/// The objects with their stages: by phase and weight, and within those as Helm orders kinds. Of an object that is
/// written twice, the last counts.
fn in_order(release: &[ReleaseObject]) -> Vec<(usize, Item<'_>)> {
    let mut last = BTreeMap::new();
    for (position, written) in release.iter().enumerate() {
        let Some(key) = &written.object.key else { continue };
        for phase in written.phases() {
            last.insert((key, *phase, written.generated_name.then_some(position)), position);
        }
    }
    let mut turns: Vec<((Phase, i32), _, _, _)> = Vec::with_capacity(last.len());
    for ((key, phase, _), position) in last {
        let rank = match &release[position].object.body {
            Some(Body::Namespace(_)) => 0,
            Some(Body::PriorityClass(_) | Body::RuntimeClass(_) | Body::StorageClass(_) | Body::Volume(_)) => 1,
            Some(Body::Quota(_) | Body::LimitRange(_)) => 2,
            Some(Body::Controller(_) | Body::Pod(_)) => 4,
            _ => 3,
        };
        turns.push(((phase, release[position].weight), rank, position, key));
    }
    turns.sort_unstable();
    let stages = turns.chunk_by(|one, other| one.0 == other.0).enumerate();
    let items = stages.flat_map(|(stage, turns)| {
        turns.iter().map(move |&(_, _, position, key)| {
            let written = &release[position];
            (stage, Item { written, key, subject: Subject::new(position, written) })
        })
    });
    items.collect()
}

impl<'v> Planner<'_, 'v> {
    fn apply(&mut self, item: &Item<'_>) -> Step {
        self.check_kind(item);
        self.store(item)?;
        if self.is_ignored(item) {
            return Ok(());
        }
        match (&item.written.object.body, item.key.resource.as_str()) {
            (Some(Body::Pod(pod)), _) => self.plan_pod(item, pod),
            (Some(Body::Controller(written)), resource) => {
                let merged = self.merge(item, written)?;
                match resource {
                    kinds::DEPLOYMENTS => self.plan_deployment(item, &merged),
                    kinds::STATEFUL_SETS => self.plan_stateful_set(item, &merged),
                    kinds::DAEMON_SETS => self.plan_daemon_set(item, &merged),
                    kinds::JOBS => self.plan_job(item, &merged),
                    kinds::CRON_JOBS => self.plan_cron_job(item, &merged),
                    _ => self.plan_replica_set(item, &merged),
                }
            }
            _ => Ok(()),
        }
    }

    /// Stops unless these kinds can be read, and reports each that cannot.
    fn need(&mut self, resources: &[&str]) -> Step {
        let mut gaps: Vec<_> =
            self.view.coverage().gaps_in(resources.iter().copied()).iter().map(Finding::of_gap).collect();
        let Some(last) = gaps.pop() else { return Ok(()) };
        self.out.findings.append(&mut gaps);
        Err(Box::new(last))
    }

    /// The same for the objects of one namespace. A namespace that does not exist has none.
    fn need_in(&mut self, namespace: &str, resources: &[&str]) -> Step {
        if self.is_new_namespace(namespace) { Ok(()) } else { self.need(resources) }
    }

    /// An object as it is once the release so far has been applied.
    fn find(&self, resource: &str, namespace: &str, name: &str) -> Option<Object> {
        self.applied.get(resource, namespace, name).or_else(|| self.view.objects().get(resource, namespace, name))
    }

    /// The pods of a controller, ended and terminating ones too.
    fn pods_of(&mut self, namespace: &str, kind: &str, name: &str) -> Vec<&'v Pod> {
        let view = self.view;
        let owned = self.owned.entry(namespace.into()).or_insert_with(|| {
            let mut owned = BTreeMap::<_, Vec<&Pod>>::new();
            for (pod, owner) in view.pods_in(namespace).filter_map(|pod| Some((pod, pod.shape.owner.as_ref()?))) {
                owned.entry((owner.kind.as_str(), owner.name.as_str())).or_default().push(pod);
            }
            owned
        });
        let owned: &BTreeMap<(&str, &str), Vec<&'v Pod>> = owned;
        owned.get(&(kind, name)).cloned().unwrap_or_default()
    }

    /// Adds a workload to the plan, unless it has nothing to do.
    fn add_actor(&mut self, item: &Item<'_>, rule: Rule, start: Progress) {
        let role = if item.key.resource == kinds::PODS { Role::BarePod } else { Role::Controller };
        // A CronJob's run comes at its own time, which is taken to be after the release.
        let stage = if item.key.resource == kinds::CRON_JOBS { usize::MAX - 1 } else { self.stage };
        let actor = Actor { subject: item.subject.clone(), role, stage, rule, start };
        if actor.is_complete(&actor.start) {
            self.creates_nothing(item, "it has the pods that it asks for");
        } else {
            self.out.plan.actors.push(actor);
        }
    }

    /// Adds a workload whose old pods are those of its swaps.
    fn add_swaps(&mut self, item: &Item<'_>, mut swaps: Swaps, mut start: Progress) {
        swaps.list.sort_by_key(|swap| !swap.urgent);
        swaps.list.iter().for_each(|swap| start.add(swap.old, 1));
        start.swaps_left = (0..swaps.list.len()).collect();
        self.add_actor(item, Rule::Swap(swaps), start);
    }

    fn creates_nothing(&mut self, item: &Item<'_>, why: &str) {
        self.out.findings.push(item.subject.finding(Reason::NoNewPods, format!("No new pods: {why}.")));
    }
}
