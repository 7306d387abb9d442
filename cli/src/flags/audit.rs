//! What the audit commands share.

use super::{ClusterArgs, LogArgs};
use crate::{
    error::{Error, Result},
    state::ClusterLog,
};
use freeboard_runtime::Access;
use jiff::Timestamp;

/// A log that is only read, and a cluster in it. No kubeconfig is looked at.
#[derive(Clone, Debug, clap::Args)]
pub struct AuditArgs {
    /// The log.
    #[command(flatten)]
    pub log: LogArgs,
    /// The cluster's name.
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

impl AuditArgs {
    /// Opens it for reading.
    pub fn open(&self) -> Result<ClusterLog> {
        let log = self.log.open(Access::Read)?;
        Ok(ClusterLog { cluster: self.cluster.in_log(&log, None)?, log })
    }

    /// Opens every cluster that the log holds.
    pub fn open_all(&self) -> Result<Vec<ClusterLog>> {
        let log = self.log.open(Access::Read)?;
        let clusters = Some(log.clusters()?).filter(|held| !held.is_empty());
        let clusters = clusters.map_or_else(|| self.cluster.in_log(&log, None).map(|only| vec![only]), Ok)?;
        Ok(clusters.into_iter().map(|cluster| ClusterLog { log: log.clone(), cluster }).collect())
    }
}

/// Refuses two flags, each with its time, that are the wrong way round.
pub fn check_order(start: (&str, Option<Timestamp>), end: (&str, Option<Timestamp>)) -> Result<()> {
    match (start, end) {
        ((start, Some(from)), (end, Some(to))) if from > to => {
            Err(Error::usage(format!("{start} {from} is after {end} {to}")).remedy("swap them"))
        }
        _ => Ok(()),
    }
}
