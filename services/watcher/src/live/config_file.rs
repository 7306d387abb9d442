//! Reloads the config file.
//!
//! It is read again by its path, which follows an editor's rename and a ConfigMap's swap of symlinks alike.

use freeboard_model::Config;
use freeboard_normalize::load_config;
use freeboard_runtime::{Error, ErrorKind, Result};
use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(500);
const REJECTED: &str = "freeboard_config_rejected";

type Contents = Result<Vec<u8>, String>;

/// A config file and its last good config.
pub struct ConfigFile {
    path: PathBuf,
    read: fn(&Path) -> Contents,
    config: Config,
    /// A pipe can be read only once.
    reloads: bool,
    polled_at: Option<Instant>,
    loaded: Contents,
    seen: Contents,
}

impl ConfigFile {
    /// Reads a config, which must be good. `read` gives a file's bytes, or says why not.
    pub fn load(path: &Path, read: fn(&Path) -> Result<Vec<u8>, String>) -> Result<Self> {
        let loaded = read(path);
        let config = parse(path, &loaded).map_err(|message| Error::new(ErrorKind::Usage, message))?;
        Ok(Self {
            path: path.into(),
            read,
            config,
            reloads: path.is_file(),
            polled_at: None,
            seen: loaded.clone(),
            loaded,
        })
    }

    /// The last good config.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// A new config, if there is one. It may be called at any rate.
    pub(super) fn poll(&mut self, cluster: &str) -> Option<Config> {
        if !self.reloads || self.polled_at.is_some_and(|at| at.elapsed() < POLL) {
            return None;
        }
        let rejected = metrics::gauge!(REJECTED, "cluster" => cluster.to_owned());
        if self.polled_at.replace(Instant::now()).is_none() {
            metrics::describe_gauge!(REJECTED, "1 while the config file is bad and the last good config stands.");
            rejected.set(0);
        }
        let outcome = self.reread()?;
        rejected.set(u8::from(outcome.is_err()));
        match outcome {
            Ok(config) if config == self.config => None,
            Ok(config) => {
                tracing::info!(cluster, "reloaded the config from {}", self.path.display());
                self.config = config.clone();
                Some(config)
            }
            Err(why) => {
                tracing::error!(cluster, "keeping the last good config: {why}");
                None
            }
        }
    }

    /// Contents count once two reads agree: half of a file that is being written may be a valid config.
    fn reread(&mut self) -> Option<Result<Config, String>> {
        let before = std::mem::replace(&mut self.seen, (self.read)(&self.path));
        if before != self.seen || before == self.loaded {
            return None;
        }
        self.loaded = before;
        Some(parse(&self.path, &self.loaded))
    }
}

fn parse(path: &Path, contents: &Contents) -> Result<Config, String> {
    load_config(&path.display().to_string(), contents.as_ref()?).map_err(|error| error.to_string())
}
