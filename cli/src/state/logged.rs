//! The state that a log holds, read from the nearest keyframe. Nothing here writes.

use super::{Decided, Journal, State};
use crate::{
    error::{Error, Result},
    output::Progress,
};
use freeboard_model::{Stale, Standing, View, view::Change};
use freeboard_proto::{
    topics::Topic,
    v1::{Projection, source},
};
use freeboard_runtime::{Log, Mark, Start};
use jiff::Timestamp;

/// One cluster of a log.
#[derive(Clone)]
pub struct ClusterLog {
    /// The log.
    pub log: Log,
    /// The cluster's name in it.
    pub cluster: String,
}

impl ClusterLog {
    /// The cluster and its decisions at a time, or now.
    pub fn state(&self, at: Option<Timestamp>) -> Result<State> {
        let (frame, is_last) = self.frame_for(at)?;
        let at = at.unwrap_or_else(Timestamp::now);
        let state = self.state_at_frame(frame)?;
        Ok(State { stale: staleness(&state.standing, at, is_last), at, ..state })
    }

    /// The decisions at a time, or now. It reads only the journal.
    pub fn decided(&self, at: Option<Timestamp>) -> Result<Decided> {
        let (frame, is_last) = self.frame_for(at)?;
        let standing = self.journal_after(frame)?.into_standing();
        Ok(Decided { stale: staleness(&standing, at.unwrap_or_else(Timestamp::now), is_last), standing })
    }

    /// The cluster and its decisions after a frame, as of that frame's time. Expiry is ignored.
    pub fn state_at_frame(&self, frame: u64) -> Result<State> {
        let standing = self.journal_after(frame)?.into_standing();
        let view = self.view_after(frame)?;
        let at = view.tick().and_then(|tick| tick.time).unwrap_or_default().into();
        Ok(State { view, standing, at, stale: None })
    }

    /// The last frame that has been decided.
    pub fn head(&self) -> Result<Mark> {
        let head = self.log.head(&self.cluster, Topic::Journal)?;
        head.ok_or_else(|| Error::unknown(format!("in the log of {}, {}", self.cluster, Stale::NoHeartbeat)))
    }

    /// The last decided frame at or before a time, if the log goes back that far.
    pub fn frame_at(&self, time: Timestamp) -> Result<Option<u64>> {
        Ok(self.log.frame_at(&self.cluster, Topic::Journal, time.into())?.map(|mark| mark.frame))
    }

    /// The oldest decided frame that is left.
    pub fn oldest(&self) -> Result<Mark> {
        self.log.oldest(&self.cluster, Topic::Journal)?.map_or_else(|| self.head(), Ok)
    }

    /// The journal, read to the end of a frame.
    pub fn journal_after(&self, frame: u64) -> Result<Journal> {
        let mut journal = Journal::new(self.log.read(&self.cluster, Start::Frame(frame))?);
        journal.skip_to(frame)?;
        if journal.frame() == frame { Ok(journal) } else { Err(self.lacks(Topic::Journal, frame)) }
    }

    /// The frame that answers for a time, and whether it is the log's last.
    pub fn frame_for(&self, at: Option<Timestamp>) -> Result<(u64, bool)> {
        let head = self.head()?;
        let Some(at) = at else { return Ok((head.frame, true)) };
        match self.frame_at(at)? {
            Some(frame) => Ok((frame, frame >= head.frame)),
            None => Err(Error::usage(format!("the log of {} does not go back to {at}", self.cluster)).remedy(format!(
                "it runs from {} to {}, so choose a later time",
                self.oldest()?.time,
                head.time
            ))),
        }
    }

    fn view_after(&self, frame: u64) -> Result<View> {
        let mut rows = self.log.read::<Projection>(&self.cluster, Start::Frame(frame))?;
        let range = rows.range();
        let progress = Progress::steps("reading the log", range.end.saturating_sub(range.start));
        let mut view = View::default();
        while let Some(row) = rows.next() {
            if view.apply(row?)? == Change::Tick && view.cursor().frame() == frame {
                return Ok(view);
            }
            progress.set(rows.position().saturating_sub(range.start));
        }
        Err(self.lacks(Topic::Projections, frame))
    }

    fn lacks(&self, topic: Topic, frame: u64) -> Error {
        Error::usage(format!("frame {frame} is missing from the {} of {}", topic.suffix(), self.cluster))
            .remedy("run `freeboard replay` to see whether the log is damaged")
    }
}

/// A dump holds until the next one. Only the last expires.
fn staleness(standing: &Standing, at: Timestamp, is_last: bool) -> Option<Stale> {
    let source = standing.keyframe().and_then(|keyframe| keyframe.source.as_ref()?.kind.as_ref());
    let is_between_dumps = matches!(source, Some(source::Kind::Dumps(_))) && !is_last;
    standing.check_fresh(at).err().filter(|_| !is_between_dumps)
}
