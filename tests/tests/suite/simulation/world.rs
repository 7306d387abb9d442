//! The simulated cluster and its clocks, with every version that an object has had.

use crate::history::{Finding, is_readable, require};
use freeboard_model::Config;
use freeboard_normalize::Normalized;
use freeboard_proto::{
    Timestamp,
    v1::{Object, ObjectKey, Tick, object::Body},
};
use freeboard_tests::Snapshot;
use freeboard_watcher::Moment;
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// One write to the cluster. Its place among all writes is its `resourceVersion`.
pub struct Write {
    pub at: Duration,
    pub key: ObjectKey,
    /// Absent for a deletion.
    pub object: Option<Object>,
}

/// Why a kind's watch delivers nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    Silent,
    Forbidden,
}

#[derive(Default)]
pub struct World {
    pub now: Duration,
    /// By how many seconds the wall clock has been stepped.
    pub skew: i64,
    pub config: Arc<Config>,
    pub writes: Vec<Write>,
    pub troubles: BTreeMap<&'static str, Trouble>,
    versions: BTreeMap<ObjectKey, Vec<usize>>,
}

impl World {
    /// Time passes in whole seconds. The wall clock's nanoseconds repeat them, which tells when a tick was really made.
    pub fn moment(&self) -> Moment {
        let passed = self.now.as_secs().cast_signed();
        Moment {
            wall: Timestamp { seconds: 1_800_000_000 + passed + self.skew, nanos: passed as i32 },
            monotonic: self.now,
        }
    }

    pub fn write(&mut self, key: ObjectKey, object: Option<Object>) {
        self.versions.entry(key.clone()).or_default().push(self.writes.len());
        self.writes.push(Write { at: self.now, key, object });
    }

    pub fn object(&self, key: &ObjectKey) -> Option<&Object> {
        self.writes[*self.versions.get(key)?.last()?].object.as_ref()
    }

    /// A write as a watch or a list gives it.
    pub fn served(&self, version: usize) -> Normalized {
        let Write { key, object, .. } = &self.writes[version];
        let object = Ok(object.clone().unwrap_or_default());
        Normalized { key: key.clone(), resource_version: (version + 1).to_string(), object }
    }

    pub fn list(&self, is_wanted: impl Fn(&ObjectKey) -> bool) -> impl Iterator<Item = Normalized> {
        let latest = self.versions.iter().filter(move |(key, _)| is_wanted(key)).filter_map(|(_, it)| it.last());
        latest.filter(|&&version| self.writes[version].object.is_some()).map(|&version| self.served(version))
    }

    /// Until a heartbeat expires, each object of a kind without a gap is as it was at most `staleAfter` before.
    pub fn is_fresh(&self, tick: &Tick, logged: &Snapshot) -> Finding {
        let [time, valid_until] = [tick.time, tick.valid_until].map(|it| jiff::Timestamp::from(it.unwrap()));
        let valid_for = Duration::try_from(valid_until.duration_since(time)).unwrap_or_default();
        if valid_for.is_zero() {
            return Ok(());
        }
        let made_at = Duration::from_secs(time.subsec_nanosecond() as u64);
        let oldest = (made_at + valid_for).saturating_sub(logged.config.stale_after.0);
        for (key, versions) in self.versions.iter().filter(|(key, _)| is_readable(logged, &key.resource)) {
            let values = [None].into_iter().chain(versions.iter().map(|&it| self.writes[it].object.as_ref()));
            let replaced = versions.iter().map(|&it| self.writes[it].at).chain([Duration::MAX]);
            let found = logged.objects.get(key);
            let is_recent = values.zip(replaced).any(|(value, replaced)| replaced >= oldest && is_alike(value, found));
            require(is_recent, || format!("a heartbeat is valid over a stale {key}"))?;
        }
        Ok(())
    }

    /// Whether the log has arrived at the cluster as it is.
    pub fn is_recorded_in(&self, logged: &Snapshot) -> Finding {
        for key in self.versions.keys().chain(logged.objects.keys()) {
            require(self.object(key) == logged.objects.get(key), || format!("the log ends with a wrong {key}"))?;
        }
        require(logged.coverage.values().all(|it| it.gap.is_empty()), || "the log ends with a gap".into())?;
        require(logged.config == *self.config, || "the log ends with an old config".into())
    }
}

/// A namespace's acks and requests are rightly withheld until a fresh list succeeds, however long that takes.
fn is_alike(one: Option<&Object>, other: Option<&Object>) -> bool {
    match (one, other) {
        (Some(one @ Object { body: Some(Body::Namespace(_)), .. }), Some(other)) => {
            (&one.uid, &one.labels) == (&other.uid, &other.labels)
        }
        _ => one == other,
    }
}
