//! A stage as a service: a thread for each cluster, which retries what can be retried.

use super::{Runner, Served, Stage, Step};
use crate::{Error, ErrorKind, Framed, Log, Result, Stop, lock};
use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    thread::{self, ScopedJoinHandle},
    time::Duration,
};

/// How soon a stop or a change of membership is noticed.
const POLL: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(2);
/// Long enough for a replica that was paused to learn that the cluster is no longer its own.
const AFTER_FENCING: Duration = Duration::from_secs(2);
/// How often a cluster whose topics were refused is looked at again.
const AFTER_REFUSAL: Duration = Duration::from_secs(15);

/// Serves a stage until stopped.
pub struct Service<S> {
    log: Log,
    served: Served<S>,
}

struct Worker<'scope> {
    stop: Stop,
    thread: ScopedJoinHandle<'scope, Result<()>>,
}

impl<S: Stage> Service<S> {
    /// A service that serves nothing yet.
    pub fn new(log: &Log) -> Self {
        Self { log: log.clone(), served: Served::default() }
    }

    /// A view of its clusters, for other threads.
    pub fn served(&self) -> Served<S> {
        self.served.clone()
    }

    /// Serves one cluster on this thread, outside any fleet. It outlasts outages, and ends with any other error.
    pub fn serve_alone(&self, cluster: &str, stop: &Stop) -> Result<()> {
        let outcome = work(&mut self.runner(cluster), cluster, stop);
        self.served.remove(cluster);
        outcome
    }

    /// Serves the clusters that the fleet gives this replica, out of all or of just one.
    ///
    /// An error stops only its own cluster. If `alone`, there can be no other, and the error ends the service.
    pub fn serve_fleet(&self, only: Option<&str>, alone: bool, stop: &Stop) -> Result<()> {
        let mut membership = self.log.store().join(S::Output::WRITER, S::Input::TOPIC, only)?;
        let stop = &stop.child();
        thread::scope(|scope| {
            let mut workers = BTreeMap::<String, Worker>::new();
            let mut supervise = || -> Result<()> {
                while !stop.is_requested() {
                    let assigned = membership.poll(POLL)?;
                    workers.iter().filter(|(name, _)| !assigned.contains(*name)).for_each(|(_, it)| it.stop.request());
                    for (_, worker) in workers.extract_if(.., |_, worker| worker.thread.is_finished()) {
                        worker.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                    }
                    for cluster in assigned {
                        workers.entry(cluster.clone()).or_insert_with(|| {
                            let (stop, own) = (stop.child(), cluster);
                            Worker { stop: stop.clone(), thread: scope.spawn(move || self.tend(&own, alone, &stop)) }
                        });
                    }
                    for (cluster, progress) in self.served.progress() {
                        progress.position.into_iter().for_each(|position| membership.report(&cluster, position));
                    }
                }
                Ok(())
            };
            let outcome = supervise();
            stop.request();
            outcome
        })
    }

    fn runner(&self, cluster: &str) -> Runner<S> {
        let runner = Runner::new(&self.log, cluster);
        self.served.insert(cluster, runner.slot.clone());
        runner
    }

    /// Serves a cluster for as long as it is this replica's.
    fn tend(&self, cluster: &str, alone: bool, stop: &Stop) -> Result<()> {
        let stage = S::Output::WRITER.name();
        let mut runner = self.runner(cluster);
        while let Err(error) = work(&mut runner, cluster, stop) {
            if error.kind() == ErrorKind::Fenced {
                tracing::warn!(cluster, stage, "{error}");
                stop.sleep(AFTER_FENCING);
                continue;
            }
            if alone {
                return Err(error);
            }
            tracing::error!(cluster, stage, "stopped serving this cluster: {error}");
            let pause = if error.kind() == ErrorKind::Usage { AFTER_REFUSAL } else { Duration::MAX };
            lock(&runner.slot.progress).stopped = Some(error);
            stop.sleep(pause);
        }
        self.served.remove(cluster);
        tracing::info!(cluster, stage, "released the cluster");
        Ok(())
    }
}

/// Steps until stopped, or until an error other than an outage.
fn work<S: Stage>(runner: &mut Runner<S>, cluster: &str, stop: &Stop) -> Result<()> {
    let stage = S::Output::WRITER.name();
    let mut retry = FIRST_RETRY;
    while !stop.is_requested() {
        let step = catch_unwind(AssertUnwindSafe(|| runner.step(POLL))).unwrap_or_else(|_| {
            runner.forget();
            Err(Error::damaged(format!("the {stage} panicked, which is a bug in freeboard; please report it")))
        });
        match step {
            Ok(Step::Recovered(frame)) => tracing::info!(cluster, stage, frame, "serving the cluster"),
            Ok(Step::Committed(_)) => retry = FIRST_RETRY,
            Ok(Step::Idle) => {}
            Err(error) if error.kind() == ErrorKind::Unreachable => {
                tracing::warn!(cluster, stage, "will recover from the log: {error}");
                crate::telemetry::count_recovery(cluster, S::Output::WRITER);
                stop.sleep(retry);
                retry = (retry * 2).min(LAST_RETRY);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
