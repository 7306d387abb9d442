//! One frame through the pure stages, in memory.

use super::State;
use crate::error::{Error, Result};
use freeboard_aggregator::Aggregator;
use freeboard_model::{Config, FrameError};
use freeboard_normalize::Normalizer;
use freeboard_policy::Policy;
use freeboard_proto::{
    chain::FrameHasher,
    v1::{Decision, Event, JournalEntry, Keyframe, Tick, event::Kind, journal_entry},
};
use jiff::Timestamp;
use std::time::Duration;

/// The epoch of a frame that is in no log. It is fixed, so that the same input gives the same answer.
pub const NO_LOG: [u8; 16] = [0; 16];

/// A frame under way. Each event goes through both stages at once, and is not kept.
pub struct Capture {
    normalizer: Normalizer,
    aggregator: Aggregator,
    policy: Policy,
    decisions: Vec<Decision>,
    failure: Option<FrameError>,
}

impl Capture {
    /// Opens the frame.
    pub fn new(cluster: &str, config: &Config) -> Result<Self> {
        let mut capture = Self {
            normalizer: Normalizer::new(config, &NO_LOG).map_err(Error::usage)?,
            aggregator: Aggregator::default(),
            policy: Policy::default(),
            decisions: Vec::new(),
            failure: None,
        };
        let keyframe = Keyframe { epoch: NO_LOG.into(), cluster: cluster.into(), ..Keyframe::default() };
        capture.add(Kind::Keyframe(keyframe).into());
        capture.add(Kind::Config(config.to_record()).into());
        Ok(capture)
    }

    /// What makes this frame's events.
    pub fn normalizer(&self) -> Normalizer {
        self.normalizer.clone()
    }

    /// Adds an object or a coverage. A failure shows when the frame is finished.
    pub fn add(&mut self, event: Event) {
        let Self { aggregator, policy, decisions, failure, .. } = self;
        let mut keep = |entry: JournalEntry| {
            if let Some(journal_entry::Kind::Decision(decision)) = entry.kind {
                decisions.push(decision);
            }
        };
        let outcome = aggregator.apply(event, &mut |row| {
            if let Err(error) = policy.apply(row, &mut keep) {
                failure.get_or_insert(error);
            }
        });
        if let Err(error) = outcome {
            failure.get_or_insert(error);
        }
    }

    fn tick(&mut self, frame: u64, at: Timestamp, watched: Duration) {
        let valid_until = at.checked_add(self.normalizer.config().stale_after.0).unwrap_or(Timestamp::MAX);
        let tick = Tick {
            frame,
            time: Some(at.into()),
            watched: Some(watched.into()),
            valid_until: Some(valid_until.into()),
            heartbeat: frame == 1,
            hash: Vec::new(),
        };
        self.add(Kind::Tick(Tick { hash: FrameHasher::after(&[]).finish(&tick), ..tick }).into());
    }

    /// Closes the frame at this time, lets timers run for `watched`, and returns the state and every decision made.
    pub fn finish(mut self, at: Timestamp, watched: Duration) -> Result<(State, Vec<Decision>)> {
        self.tick(1, at, Duration::ZERO);
        if !watched.is_zero() {
            self.tick(2, at, watched);
        }
        let Self { aggregator, policy, decisions, failure, .. } = self;
        failure.map_or(Ok(()), Err)?;
        // Its memory serves the rendering, which need not wait for it.
        std::thread::spawn(move || drop(aggregator));
        let (view, standing) = policy.into_parts();
        Ok((State { view, standing, at, stale: None }, decisions))
    }
}
