//! The watcher as a service: follows a cluster into a log until it is stopped.

mod clock;
mod config_file;
mod follow;
mod fresh;
mod observe;
mod watches;

pub use config_file::ConfigFile;

use crate::{Changes, Cluster, Recorder, random_epoch};
use clock::Clock;
use freeboard_model::Config;
use freeboard_proto::{
    topics::Topic,
    v1::{Source, source},
};
use freeboard_runtime::{Error, ErrorKind, Log, Result, Role, Stop, telemetry::count_recovery};
use std::{
    collections::BTreeMap,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};
use tokio::sync::watch;
use watches::Watches;

/// How soon a stop, a silent kind or a changed config is noticed. A changed object is noticed at once.
const IDLE: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);

/// How a watcher is doing, for other threads.
#[derive(Clone)]
pub struct Status(watch::Sender<Progress>);

struct Progress {
    ready: Result<(), String>,
    config: Option<Arc<Config>>,
}

impl Status {
    /// Whether its frames reach the log, or why not.
    pub fn ready(&self) -> Result<(), String> {
        self.0.borrow().ready.clone()
    }

    /// The config of its last frame.
    pub fn config(&self) -> Option<Arc<Config>> {
        self.0.borrow().config.clone()
    }

    fn not_ready(&self, why: String) {
        self.0.send_modify(|progress| progress.ready = Err(why));
    }
}

/// Follows one cluster.
pub struct Watcher<'a> {
    cluster: &'a Cluster,
    log: &'a Log,
    name: &'a str,
    config_file: Option<ConfigFile>,
    status: Status,
    uid: String,
    claimed: Option<Recorder>,
    gaps: BTreeMap<String, String>,
}

impl<'a> Watcher<'a> {
    /// A watcher of the cluster with this [UID](Cluster::uid), which has this name in the log.
    /// Without a config file, the log's config stands.
    pub fn new(
        cluster: &'a Cluster,
        uid: String,
        log: &'a Log,
        name: &'a str,
        config_file: Option<ConfigFile>,
    ) -> Self {
        let progress = Progress { ready: Err("the watcher is listing the cluster".into()), config: None };
        let status = Status(watch::Sender::new(progress));
        Self { uid, cluster, log, name, config_file, status, claimed: None, gaps: BTreeMap::new() }
    }

    /// A view of its progress.
    pub fn status(&self) -> Status {
        self.status.clone()
    }

    /// Becomes the log's writer now, rather than in [`run`](Self::run). A log with another source is refused.
    pub fn claim_log(&mut self, stop: &Stop) -> Result<()> {
        if self.claimed.is_none() {
            self.claimed = self.open(None, stop)?;
        }
        Ok(())
    }

    /// Blocks until stopped. It outlasts outages of the API server and of the log, and ends if it is fenced.
    pub fn run(mut self, stop: &Stop) -> Result<()> {
        self.claim_log(stop)?;
        let mut next = self.claimed.take();
        while let Some(recorder) = next {
            next = self.follow(recorder, stop)?;
        }
        Ok(())
    }

    /// Follows the cluster for as long as the log keeps its epoch, which salts the latest values.
    /// If the log turns out to be new, this returns its recorder.
    fn follow(&mut self, mut recorder: Recorder, stop: &Stop) -> Result<Option<Recorder>> {
        let config = self.config_file.as_ref().map_or_else(|| recorder.config(), |file| Ok(file.config().clone()))?;
        let (epoch, clock) = (recorder.framer().epoch().to_vec(), Clock::start());
        let (wake, woken) = mpsc::sync_channel(1);
        let mut watches = Watches::start(self.cluster, &self.uid, config, &epoch, clock, wake)?;
        tracing::info!(cluster = self.name, "listing the cluster");
        while !stop.is_requested() {
            if let Some(config) = self.config_file.as_mut().and_then(|file| file.poll(self.name)) {
                watches.reconfigure(config)?;
            }
            watches.tend()?;
            let early_by = recorder.framer().next_frame_at(watches.config()).saturating_sub(clock.now());
            if !early_by.is_zero() {
                thread::sleep(early_by.min(IDLE));
                continue;
            }
            if let Err(error) = self.append(&mut watches, &mut recorder, clock) {
                let attempted = recorder.framer().last_tick().map_or(0, |tick| tick.frame);
                drop(recorder);
                self.outage(error)?;
                count_recovery(self.name, Role::Watcher);
                match self.open(Some(attempted), stop)? {
                    Some(reopened) if reopened.framer().epoch() == epoch => recorder = reopened,
                    other => return Ok(other),
                }
                watches.resend();
                continue;
            }
            let until_heartbeat = recorder.framer().next_heartbeat_at(watches.config()).checked_sub(clock.now());
            let _ = woken.recv_timeout(until_heartbeat.unwrap_or(IDLE).min(IDLE));
        }
        Ok(None)
    }

    fn append(&mut self, watches: &mut Watches, recorder: &mut Recorder, clock: Clock) -> Result<()> {
        let now = clock.moment();
        let Some(changes) = watches.take(recorder.framer(), now.monotonic) else { return Ok(()) };
        self.log_gaps(&changes);
        let config = Some(changes.config.clone());
        if recorder.append(changes, now)?
            && self.status.0.send_replace(Progress { ready: Ok(()), config }).ready.is_err()
        {
            let frame = recorder.framer().last_tick().map(|tick| tick.frame);
            tracing::info!(cluster = self.name, frame, "following the cluster");
        }
        Ok(())
    }

    /// Becomes the log's writer, however long the log is away. `attempted` is the last frame that this watcher made.
    fn open(&self, attempted: Option<u64>, stop: &Stop) -> Result<Option<Recorder>> {
        let source = Source { kind: Some(source::Kind::ClusterUid(self.uid.clone())) };
        let open = || {
            // Opening fences, which a watcher that was replaced during the outage must not do to its successor.
            if let Some(attempted) = attempted
                && self.log.clusters()?.iter().any(|known| known == self.name)
                && self.log.head(self.name, Topic::Events)?.is_some_and(|head| head.frame > attempted)
            {
                let message = format!("another watcher has taken over the log of {}; run only one", self.name);
                return Err(Error::new(ErrorKind::Fenced, message));
            }
            Recorder::open(self.log, self.name, &source, random_epoch()?)
        };
        while !stop.is_requested() {
            match open() {
                Ok(recorder) => return Ok(Some(recorder)),
                Err(error) => self.outage(error)?,
            }
            stop.sleep(RETRY);
        }
        Ok(None)
    }

    /// Notes an outage of the log, and passes any other error on.
    fn outage(&self, error: Error) -> Result<()> {
        if error.kind() != ErrorKind::Unreachable {
            return Err(error);
        }
        let why = format!("the watcher cannot write to the log: {error}");
        if self.status.ready().err().as_ref() != Some(&why) {
            tracing::warn!(cluster = self.name, "{why}; it keeps the latest values and tries again");
            self.status.not_ready(why);
        }
        Ok(())
    }

    /// One line for each cause, since an outage hits every kind.
    fn log_gaps(&mut self, changes: &Changes) {
        let mut changed = BTreeMap::<&str, Vec<&str>>::new();
        for coverage in changes.kinds.values().filter_map(|kind| kind.coverage.as_ref()) {
            if self.gaps.get(&coverage.resource).map_or("", String::as_str) != coverage.gap {
                self.gaps.insert(coverage.resource.clone(), coverage.gap.clone());
                changed.entry(&coverage.gap).or_default().push(&coverage.resource);
            }
        }
        for (gap, kinds) in changed {
            let (cluster, kinds) = (self.name, kinds.join(","));
            match gap {
                "" => tracing::info!(cluster, kinds, "the gap has closed"),
                _ => tracing::warn!(cluster, kinds, "a gap: {gap}"),
            }
        }
    }
}
