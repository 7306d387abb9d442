//! Protobuf's `Timestamp` and `Duration`.
//!
//! They are declared here because the ready-made ones write `+00:00` where canonical JSON has `Z`, and have no order.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use std::fmt;

const NANOS_PER_SECOND: i32 = 1_000_000_000;

/// `google.protobuf.Timestamp`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct Timestamp {
    /// Seconds since 1970.
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    /// Nanoseconds after them, never negative.
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

/// `google.protobuf.Duration`. Ours are never negative.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct Duration {
    /// Whole seconds.
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    /// Nanoseconds beyond them.
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        let nanos = time.subsec_nanosecond();
        Self { seconds: time.as_second() - i64::from(nanos < 0), nanos: nanos.rem_euclid(NANOS_PER_SECOND) }
    }
}

impl From<Timestamp> for jiff::Timestamp {
    /// A time outside the years -9999 to 9999 becomes the nearest one inside.
    fn from(time: Timestamp) -> Self {
        Self::new(time.seconds, time.nanos).unwrap_or(if time.seconds < 0 { Self::MIN } else { Self::MAX })
    }
}

impl From<std::time::Duration> for Duration {
    fn from(span: std::time::Duration) -> Self {
        Self { seconds: span.as_secs().try_into().unwrap_or(i64::MAX), nanos: span.subsec_nanos().cast_signed() }
    }
}

impl From<Duration> for std::time::Duration {
    fn from(span: Duration) -> Self {
        Self::new(span.seconds.max(0).cast_unsigned(), span.nanos.clamp(0, NANOS_PER_SECOND - 1).cast_unsigned())
    }
}

/// Canonical JSON has 0, 3, 6 or 9 digits after the point.
fn fraction(nanos: i32) -> String {
    match nanos {
        0 => String::new(),
        _ if nanos % 1_000_000 == 0 => format!(".{:03}", nanos / 1_000_000),
        _ if nanos % 1_000 == 0 => format!(".{:06}", nanos / 1_000),
        _ => format!(".{nanos:09}"),
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = jiff::Timestamp::from(Self { nanos: 0, ..*self });
        write!(f, "{}{}Z", whole.strftime("%Y-%m-%dT%H:%M:%S"), fraction(self.nanos))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        jiff::Timestamp::deserialize(deserializer).map(Self::from)
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}{}s", self.seconds, fraction(self.nanos)))
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let span = jiff::SignedDuration::deserialize(deserializer)?;
        std::time::Duration::try_from(span).map(Self::from).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_canonical_and_reads_back() {
        for text in ["\"2026-03-01T10:00:00Z\"", "\"2026-03-01T10:00:00.250Z\"", "\"1969-12-31T23:59:59.000001Z\""] {
            let time: Timestamp = serde_json::from_str(text).unwrap();
            assert!(time.nanos >= 0);
            assert_eq!(serde_json::to_string(&time).unwrap(), text);
        }
        for text in ["\"0s\"", "\"90.500s\"", "\"1.000000001s\""] {
            let span: Duration = serde_json::from_str(text).unwrap();
            assert_eq!(serde_json::to_string(&span).unwrap(), text);
        }
    }
}
