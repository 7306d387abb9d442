//! A topic's records as they are stored, each with its frame. Nothing is verified, so a damaged log can be looked at.

use super::Moment;
use crate::{
    error::{Error, Result},
    state::ClusterLog,
};
use freeboard_runtime::{Entry, Framed, Reader, Start};

/// Reads a frame at a time, as only the tick says which frame it is.
pub struct Records<R> {
    reader: Reader<R>,
}

impl<R: Framed> Records<R> {
    pub fn open(log: &ClusterLog, start: Start) -> Result<Self> {
        Ok(Self { reader: log.log.read(&log.cluster, start)? })
    }

    /// The next frame's records, the tick last.
    pub fn next_frame(&mut self) -> Result<Option<(Moment, Vec<Entry>)>> {
        let mut entries = Vec::new();
        while let Some(entry) = self.reader.next_entry()? {
            let mark = entry.mark;
            entries.push(entry);
            if let Some(mark) = mark {
                return Ok(Some((mark.into(), entries)));
            }
        }
        let Some(stray) = entries.first() else { return Ok(None) };
        Err(damaged(format!("{}, offset {}: no tick closes the last records", R::TOPIC.suffix(), stray.offset)))
    }

    /// Decodes a record of this frame.
    pub fn decode(&self, at: Moment, entry: &Entry) -> Result<R> {
        self.reader.decode(entry).map_err(|error| damaged(format!("frame {} of the {error}", at.frame)))
    }
}

fn damaged(cause: String) -> Error {
    Error::usage(cause).remedy("`freeboard replay` shows how far the log is good")
}
