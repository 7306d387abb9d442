//! The state that a question is put to: of a dump, of the live cluster, or of a log at some time.

mod capture;
mod journal;
mod logged;
mod question;

pub use capture::{Capture, NO_LOG};
pub use journal::Journal;
pub use logged::ClusterLog;
pub use question::{Needs, Question};

use freeboard_model::{Stale, Standing, View};
use freeboard_proto::v1::{Decision, Verdict};
use jiff::Timestamp;

/// The reason of a verdict that is unknown because its heartbeat has expired.
pub const STALE: &str = "Stale";

/// A cluster and its decisions, at one frame.
pub struct State {
    /// The cluster.
    pub view: View,
    /// What stands decided.
    pub standing: Standing,
    /// The time that was asked about.
    pub at: Timestamp,
    /// Why none of it may be relied on at that time, if so.
    pub stale: Option<Stale>,
}

/// The decisions alone, which are far cheaper to read from a log than the whole [`State`].
pub struct Decided {
    /// What stands decided.
    pub standing: Standing,
    /// Why it may not be relied on at the time that was asked about, if so.
    pub stale: Option<Stale>,
}

/// The verdict and the reason to act on: a decision's own, unless it is stale.
pub fn current_verdict(decision: &Decision, is_stale: bool) -> (Verdict, &str) {
    if is_stale { (Verdict::Unknown, STALE) } else { (decision.verdict(), &decision.reason) }
}
