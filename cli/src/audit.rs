//! Questions about the past, answered from a log alone. Nothing here writes to it, and expiry is ignored.

pub mod explain;
pub mod export;
pub mod fields;
pub mod prose;
pub mod records;
pub mod replay;
pub mod usage;

use crate::{
    error::{Error, Result},
    output::whole_seconds,
    state::ClusterLog,
};
use freeboard_proto::{Timestamp, topics::Topic};
use freeboard_runtime::Mark;
use serde::Serialize;
use std::fmt;

/// A frame of a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Moment {
    pub frame: u64,
    pub time: Timestamp,
}

impl From<Mark> for Moment {
    fn from(Mark { frame, time, .. }: Mark) -> Self {
        Self { frame, time }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "frame {} ({})", self.frame, whole_seconds(self.time))
    }
}

/// The first and the last frame that a topic holds.
pub struct Extent {
    pub first: Moment,
    pub last: Moment,
}

impl Extent {
    pub fn of(log: &ClusterLog, topic: Topic) -> Result<Self> {
        Self::if_any(log, topic)?.ok_or_else(|| no_frame_yet(&log.cluster))
    }

    /// None for an empty topic.
    pub fn if_any(ClusterLog { log, cluster }: &ClusterLog, topic: Topic) -> Result<Option<Self>> {
        let ends = log.oldest(cluster, topic)?.zip(log.head(cluster, topic)?);
        Ok(ends.map(|(first, last)| Self { first: first.into(), last: last.into() }))
    }

    /// Refuses a stretch of time that lies wholly outside it.
    pub fn check_overlap(
        &self,
        cluster: &str,
        from: Option<jiff::Timestamp>,
        to: Option<jiff::Timestamp>,
    ) -> Result<()> {
        let cause = match (from, to) {
            (_, Some(to)) if self.first.time > to.into() => format!("does not go back to {to}"),
            (Some(from), _) if self.last.time < from.into() => format!("ends before {from}"),
            _ => return Ok(()),
        };
        Err(self.refuse(cluster, &cause))
    }

    /// The error for something that the log of a cluster does not reach.
    pub fn refuse(&self, cluster: &str, cause: &str) -> Error {
        Error::usage(format!("the log of {cluster} {cause}"))
            .remedy(format!("it runs from {} to {}, so ask within that", self.first, self.last))
    }
}

fn no_frame_yet(cluster: &str) -> Error {
    Error::unknown(format!("the log of {cluster} holds no frame yet")).remedy("start `freeboard run` or the services")
}
