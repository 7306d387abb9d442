//! A random cluster, watched live: with gaps, new configs, keyframes, silences, and restarts of every service.

use super::Trail;
use freeboard_model::config::{Retention, Span};
use freeboard_proto::{
    Timestamp,
    v1::{Event, Source, event::Kind, source},
};
use freeboard_tests::{Churn, Snapshot};
use freeboard_watcher::{Changes, Moment, Recorder, frames::KeyframeRule};
use std::time::Duration;

pub const START: i64 = 1_800_000_000;
/// For how long a frame is valid, by the default `staleAfter`.
pub const VALID_SECONDS: i64 = 30;

pub struct History {
    pub trail: Trail,
    pub seed: u64,
    pub frames: Vec<Seen>,
}

/// The cluster as a frame left it.
pub struct Seen {
    pub snapshot: Snapshot,
    /// Which run of the watcher wrote it.
    pub run: usize,
}

pub fn live() -> Source {
    Source { kind: Some(source::Kind::ClusterUid("uid".into())) }
}

impl History {
    pub fn lived(trail: Trail, seed: u64, steps: usize) -> Self {
        let (log, mut churn, mut snapshot) = (trail.open(), Churn::new(seed), Snapshot::default());
        let (mut frames, mut clock, mut watcher, mut run) = (Vec::new(), 0, None, 0);
        for step in 0..steps {
            if churn.rng().u8(..10) == 0 && watcher.take().is_some() {
                run += 1;
                trail.decide(&log);
            }
            let recorder = watcher.get_or_insert_with(|| {
                let mut recorder = Recorder::open(&log, trail.cluster, &live(), [seed as u8; 16]).unwrap();
                recorder.set_keyframe_rule(KeyframeRule { age: Duration::from_secs(120), ..KeyframeRule::default() });
                recorder
            });
            clock += churn.rng().choice([0, 1, 10, 20, 50]).unwrap();
            snapshot.time = Timestamp { seconds: START + clock, nanos: 0 };
            let events = random_events(&mut churn, step == 0, snapshot.time);
            events.iter().for_each(|event| snapshot.apply(event));
            let monotonic = Duration::from_secs(clock.cast_unsigned());
            let mut changes = Changes { proof_of_life: Some(monotonic), ..Changes::new(snapshot.config.clone()) };
            let removals = events.into_iter().filter(|event| matches!(event.kind, Some(Kind::Remove(_))));
            removals.chain(snapshot.events()).for_each(|event| changes.add(event));
            if recorder.append(changes, Moment { wall: snapshot.time, monotonic }).unwrap() {
                frames.push(Seen { snapshot: snapshot.clone(), run });
            }
        }
        drop(watcher);
        // A new writer waits until what the last one wrote is visible.
        drop(log.write_events(trail.cluster, &live()).unwrap());
        trail.decide(&log);
        Self { trail, seed, frames }
    }
}

fn random_events(churn: &mut Churn, is_first: bool, now: Timestamp) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    if is_first || churn.rng().u8(..8) == 0 {
        let mut config = churn.config();
        config.retention = Retention::For(Span(Duration::from_secs(86_400)));
        events.push(Kind::Config(config.to_record()).into());
    }
    if is_first || churn.rng().u8(..4) == 0 {
        let odds = churn.rng().choice([3, 200]).unwrap();
        events.extend(
            Churn::kinds().map(|kind| Kind::Coverage(Churn::coverage(kind, churn.rng().u8(..odds) == 0)).into()),
        );
    }
    let changes = if is_first { 80 } else { churn.rng().usize(..8) };
    events.extend((0..changes).map(|_| churn.event(now)));
    events
}
