//! Seeded properties of the pure stages, under any order of adds, changes, removals, relists, gaps and configs.

use freeboard_proto::{
    Record,
    v1::{Decision, Event, Projection, event::Kind, projection},
};
use freeboard_tests::{Churn, Figures, Pipeline, Snapshot, setting};
use std::collections::{BTreeMap, BTreeSet};

const FRAMES: usize = 40;

/// A random history, one frame at a time.
struct History {
    churn: Churn,
    snapshot: Snapshot,
    frames: usize,
}

struct Frame {
    clock_step: i64,
    seconds: u64,
    events: Vec<Event>,
}

impl History {
    fn new(seed: u64) -> Self {
        Self { churn: Churn::new(seed), snapshot: Snapshot::default(), frames: 0 }
    }

    fn next(&mut self, pipeline: &Pipeline) -> Frame {
        let mut events: Vec<Event> = Vec::new();
        let first = self.frames == 0;
        self.frames += 1;
        if first || self.churn.rng().u8(..12) == 0 {
            events.push(Kind::Config(self.churn.config().to_record()).into());
        }
        if first || self.churn.rng().u8(..5) == 0 {
            let odds = self.churn.rng().choice([6, 200]).unwrap();
            events.extend(
                Churn::kinds()
                    .map(|kind| Kind::Coverage(Churn::coverage(kind, self.churn.rng().u8(..odds) == 0)).into()),
            );
        }
        if self.churn.rng().u8(..8) == 0 {
            events.extend(self.snapshot.objects.values().map(|object| Kind::Upsert(object.clone()).into()));
        }
        let changes = if first { 60 } else { self.churn.rng().usize(..8) };
        events.extend((0..changes).map(|_| self.churn.event(pipeline.time())));
        let rng = self.churn.rng();
        rng.shuffle(&mut events);
        events.iter().for_each(|event| self.snapshot.apply(event));
        Frame {
            clock_step: rng.choice([0, 0, 0, 0, -20, 20]).unwrap(),
            seconds: rng.choice([0, 1, 10, 40]).unwrap(),
            events,
        }
    }
}

fn play(pipeline: &mut Pipeline, frame: &Frame) -> Vec<Decision> {
    pipeline.tick.time.as_mut().unwrap().seconds += frame.clock_step;
    pipeline.frame(frame.seconds, frame.events.clone())
}

/// The rows that stand after these projections.
fn rows(projections: &[Projection]) -> BTreeMap<String, &Projection> {
    let mut rows = BTreeMap::new();
    for row in projections {
        match row.kind {
            Some(projection::Kind::Tick(_) | projection::Kind::Keyframe(_)) => {}
            _ if row.removed => assert!(rows.remove(&row.key()).is_some(), "{} was never there", row.key()),
            _ => drop(rows.insert(row.key(), row)),
        }
    }
    rows
}

fn seeds() -> std::ops::Range<u64> {
    0..setting("INCREMENTAL_SEEDS", 25)
}

#[test]
fn projections_equal_a_naive_recount() {
    let mut families = BTreeSet::new();
    for seed in seeds() {
        let (mut history, mut pipeline) = (History::new(seed), Pipeline::new(1));
        for number in 1..=FRAMES {
            let frame = history.next(&pipeline);
            play(&mut pipeline, &frame);
            history.snapshot.time = pipeline.time();
            let recount = history.snapshot.recount();
            let differences = Figures::of(pipeline.view()).differences(&recount);
            assert!(differences.is_empty(), "seed {seed}, frame {number}: projected != recounted: {differences:#?}");
            families.extend(recount.names().filter_map(|name| Some(name.split_once('/')?.0.to_owned())));
        }
    }
    assert_eq!(Vec::from_iter(families), ["blueprint", "namespace", "node", "pool", "quota", "tenant", "workload"]);
}

#[test]
fn every_row_depends_on_the_objects_and_not_on_their_history() {
    let mut families = BTreeSet::new();
    for seed in seeds() {
        let (mut history, mut pipeline) = (History::new(seed), Pipeline::new(1));
        for number in 1..=FRAMES {
            let frame = history.next(&pipeline);
            play(&mut pipeline, &frame);
            if number % 4 != 0 {
                continue;
            }
            let (mut fresh, mut events) = (Pipeline::new(1), history.snapshot.events());
            fastrand::Rng::with_seed(seed).shuffle(&mut events);
            fresh.tick.time = pipeline.tick.time;
            fresh.frame(0, events);
            let (incremental, at_once) = (rows(&pipeline.projections), rows(&fresh.projections));
            for key in incremental.keys().chain(at_once.keys()) {
                assert_eq!(incremental.get(key), at_once.get(key), "seed {seed}, frame {number}, row {key}");
                families.extend(key.split('/').next().map(str::to_owned));
            }
        }
    }
    assert!(["dangling", "exposure", "shortfall"].iter().all(|family| families.contains(*family)), "{families:?}");
}

/// A policy that has just recovered evaluates every subject, so this also shows that none is ever wrongly left out.
#[test]
fn a_policy_that_restarts_before_every_frame_writes_the_same_journal() {
    let mut reasons = BTreeSet::new();
    for seed in seeds() {
        let (mut history, mut steady, mut restarting) = (History::new(seed), Pipeline::new(1), Pipeline::new(1));
        for number in 1..=FRAMES {
            let frame = history.next(&steady);
            restarting.restart_policy();
            let decisions = play(&mut steady, &frame);
            assert_eq!(decisions, play(&mut restarting, &frame), "seed {seed}, frame {number}");
            assert_eq!(steady.standing(), restarting.standing(), "seed {seed}, frame {number}");
            reasons.extend(decisions.into_iter().map(|decision| decision.reason));
            if number % 5 == 0 {
                for pipeline in [&mut steady, &mut restarting] {
                    let keyframe = [pipeline.keyframe()].into_iter().chain(history.snapshot.events());
                    assert_eq!(pipeline.frame(0, keyframe), [], "seed {seed}: a keyframe causes no decision");
                }
            }
        }
    }
    for reason in ["Freed", "Requested", "StatusDrift", "Settling", "DoesNotFit", "Blocked", "Lowering", "Gap", "Gone"]
    {
        assert!(reasons.contains(reason), "no history came to {reason}");
    }
}
