//! The hash chain over the `events` topic.

use crate::v1::{Event, Tick, event::Kind};
use prost::Message;
use sha2::{Digest, Sha256};

/// Hashes one frame, for the writer that seals it and for the auditor who checks it.
#[derive(Clone, Debug)]
pub struct FrameHasher(Sha256);

impl FrameHasher {
    /// Starts the frame after the tick with this hash, which is empty before a log's first frame.
    pub fn after(previous_hash: &[u8]) -> Self {
        let mut hasher = Self(Sha256::new());
        hasher.record(previous_hash);
        hasher
    }

    /// Adds a record other than the tick, as it is stored.
    pub fn record(&mut self, bytes: &[u8]) {
        self.0.update((bytes.len() as u64).to_be_bytes());
        self.0.update(bytes);
    }

    /// The hash that belongs in this tick, whatever it holds now.
    pub fn finish(mut self, tick: &Tick) -> Vec<u8> {
        let unsealed = Tick { hash: Vec::new(), ..tick.clone() };
        self.record(&Event { kind: Some(Kind::Tick(unsealed)) }.encode_to_vec());
        self.0.finalize().to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash(previous: &[u8], records: &[&[u8]], frame: u64) -> String {
        let mut hasher = FrameHasher::after(previous);
        records.iter().for_each(|record| hasher.record(record));
        hex::encode(hasher.finish(&Tick { frame, hash: b"ignored".to_vec(), ..Tick::default() }))
    }

    #[test]
    fn the_hash_is_the_one_that_the_proto_file_describes() {
        let spelled_out = b"\0\0\0\0\0\0\0\x01p\0\0\0\0\0\0\0\x02ab\0\0\0\0\0\0\0\x04\x0a\x02\x08\x07";
        assert_eq!(hash(b"p", &[b"ab"], 7), hex::encode(Sha256::digest(spelled_out)));
    }

    #[test]
    fn moving_a_boundary_between_records_changes_the_hash() {
        assert_ne!(hash(b"", &[b"a", b"bc"], 1), hash(b"", &[b"ab", b"c"], 1));
    }
}
