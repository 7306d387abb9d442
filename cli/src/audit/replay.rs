//! Verifies a log, and recomputes it through the aggregator and the policy.
//!
//! Three threads share the work, as three services do live: one checks the chain of events, one aggregates, and the
//! caller's decides. Each passes on only what it has found good, so the last of them to stop has the first difference.

mod chain;
mod compare;
mod frames;
mod journal;
mod outcome;
mod projections;
mod topics;
pub mod what_if;

pub use outcome::{Difference, KeptHash, Outcome, Unchecked};

use crate::{
    audit::{Extent, Moment},
    error::Result,
    relay::{Outlet, relay},
    state::ClusterLog,
};
use chain::Chain;
use frames::Frames;
use freeboard_proto::{
    topics::Topic,
    v1::{Event, Projection},
};
use freeboard_runtime::Start;
use jiff::Timestamp;
use outcome::{Checked, Halt};

/// What to replay.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Start at the keyframe before this time.
    pub since: Option<Timestamp>,
    /// Stop after this time.
    pub until: Option<Timestamp>,
    /// Hashes that must each be some tick's.
    pub kept_hashes: Vec<Vec<u8>>,
}

/// What one thread hands to the next.
enum Piece<Record> {
    /// A frame whose hash is right. Its records follow, the tick last.
    Opening(Opening),
    Record(Record),
}

#[derive(Clone, Debug, Default)]
struct Opening {
    at: Moment,
    hash: Vec<u8>,
    events: u64,
    is_keyframe: bool,
    projected: Projected,
}

/// What the log holds of a frame's projections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Projected {
    /// Nothing, or it was not looked at.
    #[default]
    Absent,
    /// So many rows, which are compared.
    Rows(u64),
    /// Rows under these other rules, or the frame that ended them.
    OtherRules(u32),
}

/// Checks a cluster's six topics against each other and against a recomputation.
pub fn verify(log: &ClusterLog, scope: &Scope) -> Result<Outcome> {
    let start = start_of(log, scope)?;
    // From the last stage back, so that each reader covers the input of the one before.
    let mut journal = journal::JournalCheck::open(log, start)?;
    let mut projections = projections::ProjectionCheck::new(Frames::open(log, start)?);
    let chain = Chain::new(Frames::open(log, start)?, scope.until);
    let mut outcome = Outcome::new(&log.cluster, scope);
    let ending =
        through_stages(chain, |events, out| projections.run(events, out), |rows| journal.run(rows, &mut outcome));
    let checked = ending.and_then(|ending| {
        outcome.note_ending(scope, &ending);
        if ending.is_end_of_log {
            projections.finish()?;
        }
        journal.finish(log, ending.is_end_of_log, &mut outcome)
    });
    outcome.conclude(checked)
}

fn start_of(log: &ClusterLog, scope: &Scope) -> Result<Start> {
    if scope.since.or(scope.until).is_some() {
        Extent::of(log, Topic::Events)?.check_overlap(&log.cluster, scope.since, scope.until)?;
    }
    let ClusterLog { log, cluster } = log;
    let before = scope.since.map(|since| log.frame_at(cluster, Topic::Events, since.into())).transpose()?.flatten();
    Ok(before.map_or(Start::Oldest, |mark| Start::After(mark.keyframe.saturating_sub(1))))
}

/// Runs the three threads to their ends.
fn through_stages(
    chain: Chain,
    aggregate: impl FnOnce(&mut dyn Iterator<Item = Piece<Event>>, &mut Outlet<Piece<Projection>>) -> Checked + Send,
    decide: impl FnOnce(&mut dyn Iterator<Item = Piece<Projection>>) -> Checked,
) -> Checked<chain::Ending> {
    std::thread::scope(|threads| {
        let (mut events, chained) = relay(threads, |out| chain.run(out));
        let (mut rows, aggregated) = relay(threads, move |out| aggregate(&mut events, out));
        let decided = decide(&mut rows);
        drop(rows);
        let (aggregated, chained): (_, Result<_, Halt>) = (aggregated(), chained());
        decided.and(aggregated).and(chained)
    })
}
