//! What a replay finds.

use super::{Opening, Projected, Scope, chain::Ending, topics::Uncompared};
use crate::{
    audit::{Moment, fields::FieldChange, no_frame_yet},
    error::{Error, Result},
    output::count,
};
use freeboard_model::{FrameError, RULES, subject::HEARTBEAT};
use freeboard_proto::{topics::Topic, v1::Decision};
use serde::Serialize;

/// Why a replay stops early.
pub(super) enum Halt {
    Differs(Box<Difference>),
    Failed(Error),
}

pub(super) type Checked<T = ()> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<freeboard_runtime::Error> for Halt {
    fn from(error: freeboard_runtime::Error) -> Self {
        Self::Failed(error.into())
    }
}

impl From<FrameError> for Halt {
    fn from(error: FrameError) -> Self {
        Self::Failed(error.into())
    }
}

/// The first place where the log is not what freeboard wrote.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub frame: u64,
    pub topic: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<DifferingField>,
}

#[derive(Clone, Debug, Serialize)]
pub struct DifferingField {
    pub field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
}

impl Difference {
    pub(super) fn new(topic: Topic, frame: u64, message: impl Into<String>) -> Self {
        Self { frame, topic: topic.suffix(), message: message.into(), fields: Vec::new() }
    }

    pub(super) fn with_fields(self, from_stored: Vec<FieldChange>) -> Self {
        let field = |FieldChange { field, before, after }| DifferingField { field, stored: before, expected: after };
        Self { fields: from_stored.into_iter().map(field).collect(), ..self }
    }

    pub(super) fn halt<T>(self) -> Checked<T> {
        Err(Halt::Differs(Box::new(self)))
    }
}

/// A hash that was kept elsewhere, and the frame that has it, if one does.
#[derive(Clone, Debug, Serialize)]
pub struct KeptHash {
    pub hash: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<Moment>,
    #[serde(skip)]
    bytes: Vec<u8>,
}

/// Why some frames were not checked in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    OtherRules(u32),
    MemoryLoaded,
    NotDecidedYet,
    NoProjections,
}

/// Something that a replay could not check. It is no sign of tampering.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unchecked {
    pub reason: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_frame: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_frame: Option<u64>,
    pub message: String,
}

/// How many records were found good.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub frames: u64,
    pub keyframes: u64,
    pub events: u64,
    pub projections: u64,
    pub decisions: u64,
    pub heartbeats: u64,
    /// Of the decisions and heartbeats, those whose wording is not this version's.
    pub reworded: u64,
    /// The records of the decision topics.
    pub published: u64,
}

/// The result of a replay. All but `difference` is about the frames before that.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    schema: &'static str,
    pub cluster: String,
    /// There is no difference, and every kept hash was found.
    pub verified: bool,
    pub rules: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<Moment>,
    #[serde(serialize_with = "hexadecimal", skip_serializing_if = "Vec::is_empty")]
    pub head: Vec<u8>,
    pub counts: Counts,
    pub expected_heads: Vec<KeptHash>,
    pub unchecked: Vec<Unchecked>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    #[serde(skip)]
    spans: Vec<(Reason, Moment, Moment)>,
}

fn hexadecimal<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&hex::encode(bytes))
}

impl Outcome {
    pub(super) fn new(cluster: &str, scope: &Scope) -> Self {
        let kept = |bytes: &Vec<u8>| KeptHash { hash: hex::encode(bytes), found: None, bytes: bytes.clone() };
        let expected_heads = scope.kept_hashes.iter().map(kept).collect();
        Self { schema: "freeboard.replay.v1", cluster: cluster.into(), rules: RULES, expected_heads, ..Self::default() }
    }

    /// Takes in a frame that has passed.
    pub(super) fn pass(&mut self, opening: &Opening) {
        self.first.get_or_insert(opening.at);
        self.last = Some(opening.at);
        self.head.clone_from(&opening.hash);
        self.counts.frames += 1;
        self.counts.keyframes += u64::from(opening.is_keyframe);
        self.counts.events += opening.events;
        if let Projected::Rows(rows) = opening.projected {
            self.counts.projections += rows;
        }
        let found = self.expected_heads.iter_mut().filter(|kept| kept.bytes == opening.hash);
        found.for_each(|kept| kept.found = Some(opening.at));
    }

    pub(super) fn count_decision(&mut self, decision: &Decision, is_reworded: bool) {
        let Counts { decisions, heartbeats, reworded, .. } = &mut self.counts;
        *if decision.subject == HEARTBEAT { heartbeats } else { decisions } += 1;
        *reworded += u64::from(is_reworded);
    }

    pub(super) fn leave_unchecked(&mut self, reason: Reason, at: Moment) {
        match self.spans.iter_mut().rfind(|(of, _, last)| *of == reason && last.frame + 1 == at.frame) {
            Some((.., last)) => *last = at,
            None => self.spans.push((reason, at, at)),
        }
    }

    pub(super) fn note(&mut self, reason: &'static str, frames: Option<(u64, u64)>, message: String) {
        let (first_frame, last_frame) = frames.unzip();
        self.unchecked.push(Unchecked { reason, first_frame, last_frame, message });
    }

    pub(super) fn note_ending(&mut self, scope: &Scope, ending: &Ending) {
        if let Some(first) = self.first.filter(|first| first.frame > 1) {
            let (reason, why) = match scope.since {
                Some(since) if first.time <= since.into() => ("BeforeSince", "--since left out"),
                _ if ending.has_retention => ("Trimmed", "retention has trimmed"),
                _ => ("Deleted", "no config sets a retention, so ask who trimmed"),
            };
            let message = format!("Replay starts at the keyframe in {first}: {why} the frames before it.");
            self.note(reason, Some((1, first.frame - 1)), message);
        }
        if let Some(last) = self.last.filter(|_| !ending.is_end_of_log) {
            self.note("AfterUntil", None, format!("--until left out the frames after {last}."));
        }
    }

    pub(super) fn note_topics(&mut self, Uncompared { older, gone }: Uncompared) {
        let records = |number| count(number, "record");
        if older > 0 {
            self.note(
                "OlderDecisions",
                None,
                format!("{} of the decision topics, from earlier frames.", records(older)),
            );
        }
        if gone > 0 {
            let why = "compacted, expired, or published since the replay began";
            let message = format!("{} of the decision topics that only the journal has: {why}.", records(gone));
            self.note("Compacted", None, message);
        }
    }

    pub(super) fn conclude(mut self, checked: Checked) -> Result<Self> {
        match checked {
            Err(Halt::Failed(error)) => return Err(error),
            Err(Halt::Differs(difference)) => self.difference = Some(*difference),
            Ok(()) if self.first.is_none() => return Err(no_frame_yet(&self.cluster)),
            Ok(()) => {}
        }
        for (reason, first, last) in std::mem::take(&mut self.spans) {
            let frames = if first == last { first.to_string() } else { format!("{first} to {last}") };
            let (code, message) = reason.spelled(&frames);
            self.note(code, Some((first.frame, last.frame)), message);
        }
        if self.counts.reworded > 0 {
            let decisions = count(self.counts.reworded, "decision");
            let message =
                format!("The wording of {decisions}, which is not this version's. Verdicts and figures agree.");
            self.note("Reworded", None, message);
        }
        self.verified = self.difference.is_none() && self.expected_heads.iter().all(|kept| kept.found.is_some());
        Ok(self)
    }
}

impl Reason {
    fn spelled(self, frames: &str) -> (&'static str, String) {
        match self {
            Self::OtherRules(rules) => (
                "OtherRules",
                format!(
                    "The decisions of {frames}: they were made under rules {rules}, and this freeboard has rules \
                     {RULES}. Their events are verified; replay with that version to check the rest."
                ),
            ),
            Self::MemoryLoaded => (
                "MemoryLoaded",
                format!("The holds, timers and standing decisions as of {frames}: they are taken from the journal."),
            ),
            Self::NotDecidedYet => {
                ("NotDecidedYet", format!("The journal has yet to reach {frames}. Those events are verified."))
            }
            Self::NoProjections => ("NoProjections", format!("The projections of {frames}: the log lacks them.")),
        }
    }
}
