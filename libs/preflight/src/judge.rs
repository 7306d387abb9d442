//! Decides between "always", "sometimes" and "never".

use crate::{
    Afterwards, Finding, Options, Reason, explain,
    plan::Plan,
    planner::{self, Assumptions, Leeway, Planned},
    progress::{NOWHERE, Progress},
    proof,
    run::{Incidents, Tactic, play},
    search::{Goal, Outcome, search},
    world::World,
};
use freeboard_model::{Resources, View, config::CLUSTER_POOL, kinds, placement::Cluster, release::ReleaseObject};
use freeboard_proto::v1::Verdict;
use itertools::Itertools;

/// The steps of one run: so many, and more for each node. A step takes some nanoseconds.
const RUN_STEPS: (u64, u64) = (1_000_000, 4_000);
/// The steps of one search.
const SEARCH_STEPS: u64 = 1_500_000;

pub struct Judge<'j, 'v> {
    pub view: &'v View,
    pub options: &'j Options,
    pub cluster: Cluster<'v>,
}

#[derive(Default)]
pub struct Ruling {
    pub findings: Vec<Finding>,
    pub afterwards: Option<Afterwards>,
    leeway: Vec<Leeway>,
}

/// How hard to look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// One run in the usual order.
    OneRun,
    /// That, and whether another order gets stuck.
    Doubting,
    /// That, and if it is stuck, whether another order completes.
    Full,
}

impl Ruling {
    fn denies(&self) -> bool {
        self.findings.iter().any(|finding| finding.verdict == Verdict::Deny)
    }
}

impl Leeway {
    fn condition(self) -> &'static str {
        match self {
            Self::TerminatingPods => "when the pods that are terminating have gone",
            Self::LimitRangeOrder => "which LimitRange's defaults the API server applies first",
            Self::LiveFields => "whether the apply removes fields that only the live object has",
        }
    }
}

impl Judge<'_, '_> {
    /// Where something has two readings and only one of them is refused, that is a warning.
    pub fn rule(&mut self, release: &[ReleaseObject]) -> Ruling {
        let mut strict = self.assess(release, &Assumptions::default(), Effort::Full);
        // Pods that leave can do harm only by letting a waiting pod in.
        let may_harm = strict.leeway != [Leeway::TerminatingPods] || self.view.pending_pods().next().is_some();
        if !strict.leeway.is_empty() && (strict.denies() || may_harm) {
            let lenient = self.assess(release, &Assumptions { lenient: true, ..Assumptions::default() }, Effort::Full);
            let condition =
                format!("It depends on {}. At worst", strict.leeway.iter().map(|of| of.condition()).join(", or "));
            strict = combine(strict, lenient, &condition);
        }
        if self.options.quota_only {
            strict.findings.push(Finding::of_release(Reason::Skipped, "Placement on nodes was not checked."));
        }
        strict
    }

    pub fn assess(&mut self, release: &[ReleaseObject], assumptions: &Assumptions, effort: Effort) -> Ruling {
        let before = self.cluster.mark();
        let mut planned = planner::plan(self.view, &mut self.cluster, release, self.options, assumptions);
        let mut ruling = self.play_out(&planned, effort);
        self.cluster.rewind(before);
        let is_unplaced = |finding: &Finding| finding.reason == Reason::Unschedulable;
        let has_placed = !planned.plan.actors.is_empty() && !self.options.quota_only;
        let namespace_gap = self.cluster.namespace_gap().filter(|_| has_placed);
        let priority_gap = planned.priority_gap.filter(|_| ruling.findings.iter().any(is_unplaced));
        if let Some(gap) = namespace_gap.or(priority_gap) {
            for finding in ruling.findings.iter_mut().filter(|finding| is_unplaced(finding)) {
                finding.message = format!("As far as is known without {}: {}", gap.what, finding.message);
                (finding.verdict, finding.reason) = (Verdict::Unknown, Reason::Gap);
            }
            ruling.findings.push(Finding::of_gap(&gap));
        }
        // A workload that something is wrong with is not also said to complete.
        let troubled: Vec<_> = planned.findings.iter().filter(|finding| finding.verdict != Verdict::Allow).collect();
        let is_troubled =
            |position| troubled.iter().any(|other| other.position == position || other.reason == Reason::Gap);
        ruling.findings.retain(|finding| finding.reason != Reason::Completes || !is_troubled(finding.position));
        ruling.findings.append(&mut planned.findings);
        ruling.leeway = planned.leeway.into_iter().collect();
        ruling
    }

    fn run_steps(&self) -> u64 {
        RUN_STEPS.0 + RUN_STEPS.1 * self.cluster.nodes().len() as u64
    }

    fn play_out(&mut self, planned: &Planned, effort: Effort) -> Ruling {
        let (plan, before, steps) = (&planned.plan, self.cluster.mark(), self.run_steps());
        let mut world = World::new(plan, &mut self.cluster);
        let incidents = play(&mut world, Tactic::USUAL, steps);
        let mut ruling = Ruling::default();
        let is_stuck = incidents.is_some() && world.incomplete().next().is_some();
        match &incidents {
            Some(_) if is_stuck => ruling.findings = explain::stuck(&world),
            Some(incidents) => {
                ruling.findings = warnings(&world, incidents);
                ruling.afterwards = Some(afterwards(self.view, self.options, planned, &world));
            }
            None => {}
        }
        self.cluster.rewind(before);
        if is_stuck {
            if effort == Effort::Full
                && let Some(afterwards) = self.find_completion(planned)
            {
                let luck = "It completes only if pods come in a lucky order or are packed well. Otherwise";
                ruling = Ruling { afterwards: Some(afterwards), ..ruling };
                ruling.findings = ruling.findings.into_iter().map(|finding| finding.needing_luck(luck)).collect();
            }
            return ruling;
        }
        if effort != Effort::OneRun || incidents.is_none() {
            ruling.findings.extend(self.doubt(plan, incidents.is_some()));
        }
        if ruling.findings.iter().all(|finding| !matches!(finding.reason, Reason::NeedsLuck | Reason::NotModelled)) {
            let is_clear = |position| ruling.findings.iter().all(|finding| finding.position != position);
            let clear = plan.own_actors().filter(|(_, actor)| is_clear(actor.subject.position));
            ruling.findings.extend(clear.map(|(_, actor)| explain::completes(actor)).collect::<Vec<_>>());
        }
        ruling
    }

    /// What is left after some order that completes, if one is found.
    fn find_completion(&mut self, planned: &Planned) -> Option<Afterwards> {
        let (before, steps) = (self.cluster.mark(), self.run_steps());
        Tactic::HOPEFUL.map(Some).into_iter().chain([None]).find_map(|tactic| {
            let mut world = World::new(&planned.plan, &mut self.cluster);
            let completes = match tactic {
                Some(tactic) => play(&mut world, tactic, steps).is_some() && world.incomplete().next().is_none(),
                None => {
                    search(&mut world, Goal::Complete, &proof::ample_lines(&planned.plan), SEARCH_STEPS).0
                        == Outcome::Found
                }
            };
            let found = completes.then(|| afterwards(self.view, self.options, planned, &world));
            self.cluster.rewind(before);
            found
        })
    }

    /// What stands against the claim that every order completes.
    fn doubt(&mut self, plan: &Plan, has_completed: bool) -> Vec<Finding> {
        let doubts = proof::doubts(plan, &mut self.cluster);
        if doubts.is_empty() {
            return Vec::new();
        }
        let about = |actor: usize, reason, message: &str| plan.actors[actor].subject.finding(reason, message);
        if !has_completed {
            let message = "Its rollout has too many steps to simulate, and room is too tight to tell without.";
            return doubts.into_iter().map(|(actor, _)| about(actor, Reason::NotModelled, message)).collect();
        }
        let before = self.cluster.mark();
        let mut world = World::new(plan, &mut self.cluster);
        let (outcome, sights) = search(&mut world, Goal::Stuck, &proof::ample_lines(plan), SEARCH_STEPS);
        let findings = match outcome {
            Outcome::Found => {
                let luck = "It completes as simulated, but not in every order or packing. At worst";
                explain::stuck(&world).into_iter().map(|finding| finding.needing_luck(luck)).collect()
            }
            Outcome::Absent => {
                let preempts = sights.preemption.map(|actor| about(actor, Reason::Preemption, PREEMPTS));
                preempts
                    .into_iter()
                    .chain(sights.added_node.map(|actor| about(actor, Reason::NeedsNodes, NEEDS_NODES)))
                    .collect()
            }
            Outcome::OutOfSteps => doubts
                .into_iter()
                .map(|(actor, line)| {
                    let mut classes = plan.actors[actor].new_kinds().into_iter().map(|kind| world.class(kind));
                    if line.is_none() && classes.any(|class| !world.cluster.neighbourhoods(class).is_empty()) {
                        return about(actor, Reason::Tight, TOO_MANY_ORDERS);
                    }
                    let what = line.map_or("the room on its nodes".into(), |line| {
                        format!("{} in {}", plan.lines[line].resource, plan.lines[line].budget)
                    });
                    let message = format!(
                        "It completes as simulated, but {what} is so tight that another order or packing may get stuck."
                    );
                    about(actor, Reason::Tight, &message)
                })
                .collect(),
        };
        self.cluster.rewind(before);
        findings
    }
}

const TOO_MANY_ORDERS: &str =
    "It completes as simulated, but its affinity or spread rules allow too many orders to try them all.";
const PREEMPTS: &str = "It completes in every order, and in some by preemption of pods with a lower priority.";
const NEEDS_NODES: &str = "It completes in every order, and in some only once the autoscaler has added a node.";

fn warnings(world: &World<'_, '_>, incidents: &[Incidents]) -> Vec<Finding> {
    world.plan.own_actors().flat_map(|(actor, _)| explain::incidents(world, actor, &incidents[actor])).collect()
}

/// The ruling that holds under both readings.
fn combine(strict: Ruling, lenient: Ruling, condition: &str) -> Ruling {
    let gravest = |ruling: &Ruling| ruling.findings.iter().map(|finding| finding.verdict.gravity()).max();
    let (mut better, worse) = if gravest(&lenient) > gravest(&strict) { (strict, lenient) } else { (lenient, strict) };
    if better.denies() || !worse.denies() {
        return worse;
    }
    for finding in worse.findings.into_iter().filter(|finding| finding.verdict == Verdict::Deny) {
        better.findings.retain(|other| other.position != finding.position || other.verdict != Verdict::Allow);
        better.findings.push(finding.needing_luck(condition));
    }
    better
}

fn afterwards(view: &View, options: &Options, planned: &Planned, world: &World<'_, '_>) -> Afterwards {
    let mut budgets = planned.budgets.left(&planned.plan.lines, &world.state.room);
    budgets.extend(planned.custom_budgets.iter().cloned());
    let is_known = !options.quota_only && view.coverage().gaps_in([kinds::NODES, kinds::PODS]).is_empty();
    let residual = view.pool(CLUSTER_POOL).filter(|_| is_known).map(|pool| {
        let mut residual = Resources::read(&pool.residual);
        let mut count = |progress: &Progress, sign: i64| {
            for (group, pods) in progress.all().filter(|(group, _)| group.node != NOWHERE) {
                if world.cluster.nodes()[group.node].is_available() {
                    residual.add_times(&world.cluster.shape(world.class(group.kind)).requests, sign * pods as i64);
                }
            }
        };
        planned.plan.actors.iter().for_each(|actor| count(&actor.start, 1));
        world.state.actors.iter().for_each(|now| count(now, -1));
        world.outsiders_gone().for_each(|requests| residual += requests);
        residual.left_after(&Resources::NONE).with_basics().to_map()
    });
    Afterwards { residual, budgets }
}
