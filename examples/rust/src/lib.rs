//! The standing decisions of one topic, rebuilt from its records. See docs/consuming.md.

#[allow(missing_docs, clippy::large_enum_variant)]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/freeboard.v1.rs"));
}

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};
use v1::{Decision, Verdict, decision::Evidence};

const CLOCK_TOLERANCE: Duration = Duration::from_secs(5);

/// The latest decision of each subject, and the times of the latest heartbeat.
#[derive(Default)]
pub struct Standing {
    decisions: BTreeMap<String, Decision>,
    dated: Option<SystemTime>,
    valid_until: Option<SystemTime>,
}

impl Standing {
    /// Takes the topic's next record.
    pub fn apply(&mut self, decision: Decision) {
        if let Some(Evidence::Heartbeat(heartbeat)) = &decision.evidence {
            self.dated = decision.time.and_then(|time| time.try_into().ok());
            self.valid_until = heartbeat.valid_until.and_then(|time| time.try_into().ok());
        } else if decision.verdict() == Verdict::Withdrawn {
            self.decisions.remove(&decision.subject);
        } else {
            self.decisions.insert(decision.subject.clone(), decision);
        }
    }

    /// Whether the decisions may be relied on at this time.
    pub fn is_current(&self, now: SystemTime) -> bool {
        self.dated.zip(self.valid_until).is_some_and(|(dated, until)| dated <= now + CLOCK_TOLERANCE && now <= until)
    }

    /// Each subject's verdict and reason. A verdict from a later version counts as unknown.
    pub fn verdicts(&self, now: SystemTime) -> BTreeMap<String, String> {
        let verdict = |decision: &Decision| match decision.verdict() {
            _ if !self.is_current(now) => "UNKNOWN Stale".into(),
            Verdict::Allow => format!("ALLOW {}", decision.reason),
            Verdict::Warn => format!("WARN {}", decision.reason),
            Verdict::Deny => format!("DENY {}", decision.reason),
            _ => format!("UNKNOWN {}", decision.reason),
        };
        self.decisions.iter().map(|(subject, decision)| (subject.clone(), verdict(decision))).collect()
    }
}
