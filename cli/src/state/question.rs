//! The flags that choose what a question is put to.

use super::{Capture, ClusterLog, State};
use crate::{
    error::{Error, Result},
    flags::{AtArgs, ClusterArgs, ConfigArgs, DumpArgs, KubeArgs, LogArgs},
    output::Progress,
};
use freeboard_model::Config;
use freeboard_normalize::Dump;
use freeboard_proto::v1::Decision;
use freeboard_runtime::Access;
use jiff::Timestamp;
use std::{mem::ManuallyDrop, time::Duration};

/// A log, a dump, or else the live cluster.
#[derive(Clone, Debug, clap::Args)]
#[command(mut_arg("dump", |dump| dump.conflicts_with("log")), mut_arg("config", |config| config.conflicts_with("log")))]
pub struct Question {
    /// The dump.
    #[command(flatten)]
    pub dump: DumpArgs,
    /// The log.
    #[command(flatten)]
    pub log: LogArgs,
    /// The live cluster.
    #[command(flatten)]
    pub kube: KubeArgs,
    /// The cluster's name.
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// The time.
    #[command(flatten)]
    pub at: AtArgs,
    /// The config, where no log has one.
    #[command(flatten)]
    pub config: ConfigArgs,
}

/// What a question needs of a dump or of the live cluster, beyond the usual.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// The namespaces to read, if the credentials do not see all.
    pub namespaces: Vec<String>,
    /// More kinds to count, as `PLURAL.GROUP`.
    pub counted: Vec<String>,
    /// For how long the caller has watched the cluster be as it is now, which is what timers read.
    pub watched: Duration,
    /// The config, if the caller has already read it: it may have come from a pipe.
    pub config: Option<Config>,
}

impl Question {
    /// The state, for a command that ends when it has answered: freeing a large cluster would only delay that.
    pub fn ask(&self) -> Result<ManuallyDrop<State>> {
        self.ask_with(&Needs::default())
    }

    /// The same, with special needs.
    pub fn ask_with(&self, needs: &Needs) -> Result<ManuallyDrop<State>> {
        let state = match self.open_log()? {
            Some(log) => log.state(self.at.time)?,
            None => self.capture(needs)?.0,
        };
        Ok(ManuallyDrop::new(state))
    }

    /// The log, opened for reading, if there is a `--log`.
    pub fn open_log(&self) -> Result<Option<ClusterLog>> {
        self.log.is_given().then(|| self.required_log()).transpose()
    }

    /// The log, opened for reading.
    pub fn required_log(&self) -> Result<ClusterLog> {
        let log = self.log.open(Access::Read)?;
        let is_ambiguous = self.cluster.name.is_none() && log.clusters()?.len() > 1;
        let current = || Some(self.kube.connect().ok()?.context()?.to_owned());
        let context = is_ambiguous.then(|| self.kube.context.clone().or_else(current)).flatten();
        Ok(ClusterLog { cluster: self.cluster.in_log(&log, context.as_deref())?, log })
    }

    /// The state of the dump or of the live cluster, and the decisions that its one frame gave.
    pub fn capture(&self, needs: &Needs) -> Result<(State, Vec<Decision>)> {
        let config = needs.config.clone().map_or_else(|| self.config_or_default(), Ok)?;
        let capture =
            if self.dump.is_given() { self.read_dump(&config, needs) } else { self.read_cluster(&config, needs) }?;
        capture.finish(self.at.time.unwrap_or_else(Timestamp::now), needs.watched)
    }

    /// The config of a question that is not put to a log.
    pub fn config_or_default(&self) -> Result<Config> {
        Ok(self.config.load()?.unwrap_or_else(|| Config::default().completed()))
    }

    fn read_dump(&self, config: &Config, needs: &Needs) -> Result<Capture> {
        // The current context says nothing about where a dump came from.
        let mut capture = Capture::new(&self.cluster.or_named_after(self.kube.context.as_deref()), config)?;
        let mut dump = Dump::new(&capture.normalizer());
        needs.counted.iter().for_each(|resource| dump.count(resource));
        self.dump.read_into(dump, &mut |event| capture.add(event))?;
        Ok(capture)
    }

    fn read_cluster(&self, config: &Config, needs: &Needs) -> Result<Capture> {
        if self.at.time.is_some() {
            return Err(
                Error::usage("a live cluster can only be asked about now").remedy("give --at with --log or --dump")
            );
        }
        let cluster = self.kube.connect()?;
        let name = self.cluster.or_named_after(cluster.context());
        let _progress = Progress::spinner(&format!("reading the cluster {name}"));
        let sees_all = needs.namespaces.is_empty() || cluster.sees_all_namespaces()?;
        let mut capture = Capture::new(&name, config)?;
        let namespaces = if sees_all { &[] } else { needs.namespaces.as_slice() };
        cluster.capture(&capture.normalizer(), namespaces, &needs.counted, &mut |event| capture.add(event))?;
        Ok(capture)
    }
}
