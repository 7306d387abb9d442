//! A release, reduced to controllers that make and delete pods, and the limits that they share.

use crate::{
    answer::Subject,
    progress::{Age, Group, KindId, Progress, Spot},
};
use freeboard_model::{Quantity, kinds, placement::Class, quota::counted_kind, view::Pod};
use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
};

/// Everything that the simulation needs besides the nodes.
#[derive(Debug, Default)]
pub struct Plan {
    pub actors: Vec<Actor>,
    pub kinds: Vec<Kind>,
    pub lines: Vec<Line>,
    /// What a pod takes from each line, by its kind's `bill`.
    pub bills: Vec<Vec<(usize, Quantity)>>,
    /// The bills of pods that no actor has and one may preempt.
    pub outsider_bills: BTreeMap<Class, usize>,
    /// The view's pods that an actor has, or that are taken to be gone.
    pub claimed: HashSet<*const Pod>,
    /// The lowest priority of any pod. Nothing at or below it can preempt.
    pub lowest_priority: i32,
}

/// Pods that are alike to quotas and to the scheduler.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub class: Class,
    pub bill: usize,
    /// The only node that they may go to.
    pub pin: Option<usize>,
    pub placing: Placing,
}

/// How a pod gets a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placing {
    /// By the scheduler's rules.
    Scheduled,
    /// By those rules, or else on a node that an autoscaler adds.
    Autoscaled,
    /// It is taken to get one, as placement is skipped or cannot be judged.
    Assumed,
    /// It gets none.
    Never,
}

/// One limit of one budget.
#[derive(Clone, Debug)]
pub struct Line {
    /// The budget's subject.
    pub budget: String,
    pub resource: String,
    pub hard: Quantity,
    /// What is left before any pod has come or gone.
    pub room: Quantity,
    /// The stages in which it is in force. It is charged in all.
    pub stages: Range<usize>,
}

impl Line {
    /// Whether it goes on counting a pod that has finished.
    pub fn counts_finished(&self) -> bool {
        self.resource == "count/pods" || counted_kind(&self.resource) == Some(kinds::CLAIMS)
    }
}

/// A controller.
#[derive(Clone, Debug)]
pub struct Actor {
    pub subject: Subject,
    pub role: Role,
    /// It starts once every actor of an earlier stage is complete.
    pub stage: usize,
    pub rule: Rule,
    pub start: Progress,
}

/// Whose an actor is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The release's. It retries for ever.
    Controller,
    /// The release's, with one try at creating its pod.
    BarePod,
    /// Someone else's pods that already wait for a node, and so are ahead in the scheduler's queue.
    Queued,
    /// Someone else's controller that a quota is refusing.
    Refused,
}

/// How a controller gets from its old pods to its new ones.
#[derive(Clone, Debug)]
pub enum Rule {
    /// It wants the new pods that it starts with, and deletes any old ones beyond `keep`.
    Scale { keep: u64 },
    /// A Deployment's `RollingUpdate`.
    Rolling { kind: KindId, replicas: u64, surge: u64, unavailable: u64 },
    /// A Deployment's `Recreate`.
    Recreate { kind: KindId, replicas: u64 },
    /// A StatefulSet or a DaemonSet, whose pods each have their own successor.
    Swap(Swaps),
    /// A Job. `cleans_up` if it is deleted, with its pods, once it has succeeded.
    Batch { kind: KindId, parallelism: u64, completions: u64, cleans_up: bool },
}

/// Replacements, of which only so many are under way at a time.
#[derive(Clone, Debug)]
pub struct Swaps {
    /// The urgent ones come first.
    pub list: Vec<Swap>,
    pub width: u64,
    /// Whether they begin in the order of the list.
    pub in_order: bool,
    /// Whether an old pod that is pending holds them up.
    pub waits_for_old: bool,
    /// Whether the new pod comes before the old one goes.
    pub surges: bool,
}

/// One old pod and its successor.
#[derive(Clone, Copy, Debug)]
pub struct Swap {
    /// The old pod as it is at the start. No other has its kind.
    pub old: Group,
    pub new: Option<KindId>,
    /// Whether the old pod goes at once, however many swaps are under way.
    pub urgent: bool,
}

impl Plan {
    pub fn bill(&self, kind: KindId) -> &[(usize, Quantity)] {
        &self.bills[self.kinds[kind].bill]
    }

    /// What one pod of a kind takes from a line.
    pub fn cost(&self, kind: KindId, line: usize) -> Quantity {
        self.bill(kind).iter().find(|(of, _)| *of == line).map_or(Quantity::ZERO, |(_, cost)| *cost)
    }

    /// The release's own actors, with their numbers.
    pub fn own_actors(&self) -> impl Iterator<Item = (usize, &Actor)> {
        self.actors.iter().enumerate().filter(|(_, actor)| actor.is_own())
    }
}

impl Actor {
    pub fn is_own(&self) -> bool {
        matches!(self.role, Role::Controller | Role::BarePod)
    }

    /// The kinds of the new pods that it has yet to create or to place.
    pub fn new_kinds(&self) -> Vec<KindId> {
        let waiting = self.start.of_age(Age::New).filter(|(group, _)| group.spot <= Spot::Pending);
        let mut kinds: Vec<_> = waiting.map(|(group, _)| group.kind).collect();
        match &self.rule {
            Rule::Scale { .. } => {}
            Rule::Swap(swaps) => kinds.extend(swaps.list.iter().filter_map(|swap| swap.new)),
            Rule::Rolling { kind, .. } | Rule::Recreate { kind, .. } | Rule::Batch { kind, .. } => {
                kinds.extend((self.goal() > self.start.total(Age::New)).then_some(*kind));
            }
        }
        kinds.sort_unstable();
        kinds.dedup();
        kinds
    }

    /// How many new pods it has in the end, or for a Job has had.
    pub fn goal(&self) -> u64 {
        match &self.rule {
            Rule::Scale { .. } => self.start.total(Age::New),
            Rule::Rolling { replicas, .. } | Rule::Recreate { replicas, .. } => *replicas,
            Rule::Swap(swaps) => {
                self.start.total(Age::New) + swaps.list.iter().filter_map(|swap| swap.new).count() as u64
            }
            Rule::Batch { completions, .. } => *completions,
        }
    }

    /// How many pods it has yet to start.
    pub fn work(&self) -> u64 {
        self.goal().saturating_sub(self.start.count(Age::New, Spot::Running))
    }

    pub fn is_complete(&self, now: &Progress) -> bool {
        let placed = now.unplaced(Age::Old) + now.unplaced(Age::New) == 0;
        placed
            && match &self.rule {
                Rule::Scale { keep } => now.total(Age::Old) <= *keep,
                Rule::Rolling { replicas, .. } | Rule::Recreate { replicas, .. } => {
                    now.total(Age::Old) == 0 && now.total(Age::New) >= *replicas
                }
                Rule::Swap(_) => now.swaps_left.is_empty() && now.swaps_open.is_empty(),
                Rule::Batch { completions, .. } => now.finished >= *completions,
            }
    }

    /// The new pods that it wants on top of those that it has or already wants.
    pub fn wanted(&self, now: &Progress) -> Option<(KindId, u64)> {
        let (kind, target) = match self.rule {
            Rule::Rolling { kind, replicas, surge, .. } => {
                (kind, replicas.min((replicas + surge).saturating_sub(now.total(Age::Old))))
            }
            Rule::Recreate { kind, replicas } if now.total(Age::Old) == 0 => (kind, replicas),
            Rule::Batch { kind, parallelism, completions, .. } => {
                (kind, parallelism.min(completions.saturating_sub(now.finished)))
            }
            _ => return None,
        };
        Some((kind, target.checked_sub(now.total(Age::New)).filter(|more| *more > 0)?))
    }

    /// How many old pods it keeps while so many new ones run. `None` if it replaces them by swaps.
    pub fn floor(&self, running: u64) -> Option<u64> {
        match self.rule {
            Rule::Scale { keep } => Some(keep),
            Rule::Rolling { replicas, unavailable, .. } => Some(replicas.saturating_sub(unavailable + running)),
            Rule::Recreate { .. } | Rule::Batch { .. } => Some(0),
            Rule::Swap(_) => None,
        }
    }

    /// How many old pods it may delete now.
    pub fn surplus(&self, now: &Progress) -> u64 {
        self.floor(now.count(Age::New, Spot::Running)).map_or(0, |floor| now.total(Age::Old).saturating_sub(floor))
    }

    /// The swaps of which it may begin one now.
    pub fn next_swaps<'a>(&'a self, now: &'a Progress) -> impl Iterator<Item = usize> {
        let swaps = if let Rule::Swap(swaps) = &self.rule { Some(swaps) } else { None };
        swaps.into_iter().flat_map(move |swaps| {
            let under_way = now.unplaced(Age::New) + if swaps.waits_for_old { now.unplaced(Age::Old) } else { 0 };
            let may_begin = move |number: &usize| swaps.list[*number].urgent || under_way < swaps.width;
            now.swaps_left.iter().copied().take_while(may_begin).take(if swaps.in_order { 1 } else { usize::MAX })
        })
    }

    /// Whether it ever gives room back.
    pub fn frees_room(&self) -> bool {
        matches!(self.rule, Rule::Batch { .. }) || self.start.total(Age::Old) > 0
    }

    /// Whether it creates a pod while the one whose room that needs is still there.
    pub fn overlaps(&self) -> bool {
        match &self.rule {
            Rule::Recreate { .. } => false,
            Rule::Swap(swaps) => swaps.surges || swaps.width > 1 || self.start.unplaced(Age::New) > 0,
            _ => self.frees_room(),
        }
    }
}
