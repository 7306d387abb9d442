//! Reads the journal a whole frame at a time.

use crate::error::Result;
use freeboard_model::Standing;
use freeboard_proto::v1::{Decision, JournalEntry};
use freeboard_runtime::{Edge, Framed, Reader};
use std::time::Duration;

/// A reader of the journal whose [`Standing`] is never that of half a frame.
pub struct Journal {
    reader: Reader<JournalEntry>,
    standing: Standing,
    unfinished: Vec<JournalEntry>,
}

impl Journal {
    /// Over a reader that starts at a keyframe.
    pub fn new(reader: Reader<JournalEntry>) -> Self {
        Self { reader, standing: Standing::default(), unfinished: Vec::new() }
    }

    /// What stands after the last frame that was read.
    pub fn standing(&self) -> &Standing {
        &self.standing
    }

    /// The same, to keep.
    pub fn into_standing(self) -> Standing {
        self.standing
    }

    /// The number of the last frame that was read, or zero.
    pub fn frame(&self) -> u64 {
        self.standing.tick().map_or(0, |tick| tick.frame)
    }

    /// The decisions of the next frame, or none once frame `last`, or all that was there at the opening, is read.
    pub fn next_up_to(&mut self, last: u64) -> Result<Option<Vec<Decision>>> {
        if self.frame() >= last { Ok(None) } else { self.next_frame(|reader| reader.next().transpose()) }
    }

    /// Reads on to the end of a frame.
    pub fn skip_to(&mut self, last: u64) -> Result<()> {
        while self.next_up_to(last)?.is_some() {}
        Ok(())
    }

    /// The decisions of the next frame as soon as it is committed, or none if nothing comes for `wait`.
    pub fn follow(&mut self, wait: Duration) -> Result<Option<Vec<Decision>>> {
        self.next_frame(|reader| reader.follow(wait))
    }

    fn next_frame(
        &mut self,
        next: impl Fn(&mut Reader<JournalEntry>) -> freeboard_runtime::Result<Option<JournalEntry>>,
    ) -> Result<Option<Vec<Decision>>> {
        while let Some(entry) = next(&mut self.reader)? {
            let closes = matches!(entry.edge(), Edge::Tick { .. });
            self.unfinished.push(entry);
            if closes {
                let decisions = self.unfinished.iter().filter_map(Framed::published).cloned().collect();
                self.unfinished.drain(..).for_each(|entry| self.standing.apply(entry));
                return Ok(Some(decisions));
            }
        }
        Ok(None)
    }
}
