//! The ids of decisions and holds: `LOG-FRAME-DIGEST`.
//!
//! An id names its log and its frame, so a stamp on an object can be dated, and a decision found, with no index.

use crate::v1::Tick;
use sha2::{Digest, Sha256};
use std::{fmt, str::FromStr};

const LOG_BYTES: usize = 4;
const DIGEST_BYTES: usize = 6;

/// The id of a decision or a hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Id {
    /// The start of its log's epoch, in hexadecimal.
    pub log: String,
    /// The frame that made it.
    pub frame: u64,
    digest: String,
}

/// A text that is not an [`Id`].
#[derive(Debug, thiserror::Error)]
#[error("not a decision id, which looks like 5f3a9c01-42-8d1e07b2c6aa")]
pub struct NotAnId;

impl Id {
    /// The id of what this frame says about a subject. `purpose` tells several things about one subject apart.
    pub fn new(epoch: &[u8], tick: &Tick, purpose: &str, subject: &str) -> Self {
        let digest = Sha256::new().chain_update(&tick.hash).chain_update(format!("{purpose} {subject}")).finalize();
        Self { log: log_of(epoch), frame: tick.frame, digest: hex::encode(&digest[..DIGEST_BYTES]) }
    }

    /// Whether the log with this epoch made it.
    pub fn is_of(&self, epoch: &[u8]) -> bool {
        self.log == log_of(epoch)
    }
}

fn log_of(epoch: &[u8]) -> String {
    hex::encode(&epoch[..epoch.len().min(LOG_BYTES)])
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.log, self.frame, self.digest)
    }
}

impl FromStr for Id {
    type Err = NotAnId;

    fn from_str(text: &str) -> Result<Self, NotAnId> {
        let is_hex = |part: &str, bytes: usize| hex::decode(part).is_ok_and(|decoded| decoded.len() == bytes);
        match text.split('-').collect::<Vec<_>>()[..] {
            [log, frame, digest] if is_hex(log, LOG_BYTES) && is_hex(digest, DIGEST_BYTES) => {
                Ok(Self { log: log.into(), frame: frame.parse().map_err(|_| NotAnId)?, digest: digest.into() })
            }
            _ => Err(NotAnId),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_reads_back_and_knows_its_log() {
        let tick = Tick { frame: 42, hash: vec![9; 32], ..Tick::default() };
        let id = Id::new(&[1; 16], &tick, "headroom", "gate/batch");
        let read: Id = id.to_string().parse().unwrap();
        assert_eq!((read.frame, read.is_of(&[1; 16]), read.is_of(&[2; 16])), (42, true, false));
        assert_ne!(id, Id::new(&[1; 16], &tick, "replenishment", "gate/batch"));
        assert!("quota/shop-1/a-b".parse::<Id>().is_err());
    }
}
