//! Follows the journal and the projections in step, so that decisions and rows are always of one frame.

use crate::Error;
use crate::known::{Known, Shared};
use freeboard_model::FrameError;
use freeboard_proto::topics::Topic;
use freeboard_proto::v1::{JournalEntry, Keyframe, Projection, source};
use freeboard_runtime::{Edge, ErrorKind, Framed, Log, Reader, Start, Stop, store::Pace};
use std::time::{Duration, Instant};

/// How often an idle log is asked where it ends.
const IDLE: Duration = Duration::from_millis(500);
/// Passing a commit marker yields no record, so the end of the log is approached in short waits.
const SLICE: Duration = Duration::from_millis(2);
const REOPEN: Duration = Duration::from_secs(1);

enum Interruption {
    /// Reading starts over.
    Passing(String),
    Final(Error),
}

impl From<freeboard_runtime::Error> for Interruption {
    fn from(error: freeboard_runtime::Error) -> Self {
        match error.kind() {
            ErrorKind::Damaged => Self::Final(Error::Damaged(error.to_string())),
            _ => Self::Passing(error.to_string()),
        }
    }
}

impl From<FrameError> for Interruption {
    fn from(error: FrameError) -> Self {
        Self::Final(Error::Damaged(error.to_string()))
    }
}

/// Keeps `shared` current until stopped. It waits for a log that is unreachable or does not exist yet.
pub fn follow(log: &Log, cluster_uid: &str, shared: &Shared, stop: &Stop) -> Result<(), Error> {
    let mut reported = String::new();
    while !stop.is_requested() {
        let outcome = Follower::open(log, cluster_uid, shared, stop).and_then(Follower::run);
        shared.forget();
        match outcome {
            Ok(()) => {}
            Err(Interruption::Final(error)) => return Err(error),
            Err(Interruption::Passing(why)) if why == reported => {}
            Err(Interruption::Passing(why)) => {
                tracing::warn!("the enforcer is waiting for the log: {why}");
                reported = why;
            }
        }
        stop.sleep(REOPEN);
    }
    Ok(())
}

struct Follower<'a> {
    log: &'a Log,
    cluster_uid: &'a str,
    shared: &'a Shared,
    stop: &'a Stop,
    journal: Reader<JournalEntry>,
    /// Opened at the first frame of the journal.
    projections: Option<Reader<Projection>>,
    /// The entries of a frame whose tick has not come yet.
    entries: Vec<JournalEntry>,
}

impl<'a> Follower<'a> {
    fn open(log: &'a Log, cluster_uid: &'a str, shared: &'a Shared, stop: &'a Stop) -> Result<Self, Interruption> {
        let journal = log.read(&shared.cluster, Start::Latest)?;
        Ok(Self { log, cluster_uid, shared, stop, journal, projections: None, entries: Vec::new() })
    }

    fn run(mut self) -> Result<(), Interruption> {
        // A connection of its own: on the reader's, the question would wait behind a long fetch.
        let mut probe = self.log.store().cursor(&self.shared.cluster, Topic::Journal, Pace::Search)?;
        while !self.stop.is_requested() {
            let (asked, end) = (Instant::now(), probe.span()?.end);
            while self.journal.position() < end || !self.entries.is_empty() {
                if self.stop.is_requested() {
                    return Ok(());
                }
                self.read(SLICE)?;
            }
            self.shared.caught_up(asked);
            self.read(IDLE)?;
        }
        Ok(())
    }

    fn read(&mut self, wait: Duration) -> Result<(), Interruption> {
        let Some(entry) = self.journal.follow(wait)? else { return Ok(()) };
        let closes = match entry.edge() {
            Edge::Keyframe(keyframe) => self.check_source(keyframe).map(|()| None)?,
            Edge::Inside => None,
            Edge::Tick { frame, .. } => Some(frame),
        };
        self.entries.push(entry);
        closes.map_or(Ok(()), |frame| self.close(frame))
    }

    fn check_source(&self, keyframe: &Keyframe) -> Result<(), Interruption> {
        let source = keyframe.source.clone().unwrap_or_default();
        if matches!(&source.kind, Some(source::Kind::ClusterUid(uid)) if uid == self.cluster_uid) {
            return Ok(());
        }
        Err(Interruption::Final(Error::OtherSource { log: source.to_string(), cluster: self.cluster_uid.into() }))
    }

    /// Reads the projections up to this frame of the journal. They were committed before it.
    fn close(&mut self, frame: u64) -> Result<(), Interruption> {
        let projections = match &mut self.projections {
            Some(reader) => reader,
            unopened => unopened.insert(self.log.read(&self.shared.cluster, Start::Frame(frame))?),
        };
        let mut rows = Vec::new();
        while !self.stop.is_requested() {
            let Some(row) = projections.follow(IDLE)?.filter(Known::needs) else { continue };
            let closes = if let Edge::Tick { frame, .. } = row.edge() { Some(frame) } else { None };
            rows.push(row);
            match closes {
                None => {}
                Some(earlier) if earlier < frame => self.shared.known().apply(rows.drain(..), [])?,
                Some(same) if same == frame => return Ok(self.shared.known().apply(rows, self.entries.drain(..))?),
                Some(found) => return Err(FrameError::Hole { last: frame, found }.into()),
            }
        }
        Ok(())
    }
}
