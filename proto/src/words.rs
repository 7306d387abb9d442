//! How values of the records are spelled for people, and ranked.

use crate::v1::{Source, Verdict, source};
use std::fmt;

impl Verdict {
    /// As tables and metrics spell it: `ALLOW`.
    pub fn name(self) -> &'static str {
        self.as_str_name().trim_start_matches("VERDICT_")
    }

    /// Higher is graver. A sure refusal goes before a doubt.
    pub fn gravity(self) -> u8 {
        match self {
            Self::Deny => 3,
            Self::Unknown => 2,
            Self::Warn => 1,
            Self::Allow | Self::Withdrawn | Self::Unspecified => 0,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Some(source::Kind::ClusterUid(uid)) => write!(f, "the live cluster whose kube-system has the UID {uid}"),
            Some(source::Kind::Dumps(_)) => f.write_str("dumps"),
            None => f.write_str("a source that this version does not know"),
        }
    }
}
