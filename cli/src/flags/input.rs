//! Where objects and the config come from.

use clap::ValueHint;
use std::path::PathBuf;

/// `--dump` and `--complete`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct DumpArgs {
    /// Objects as `kubectl get -o json` or `-o yaml` prints them; may repeat; `-` is standard input
    #[arg(long = "dump", id = "dump", value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Source")]
    pub files: Vec<PathBuf>,
    /// A kind with no object in the dump really has none; without this it is a gap
    #[arg(long, help_heading = "Source")]
    pub complete: bool,
}

impl DumpArgs {
    /// Whether there is a `--dump`.
    pub fn is_given(&self) -> bool {
        !self.files.is_empty()
    }
}

/// `--kubeconfig` and `--context`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct KubeArgs {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's own account]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Source")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME", help_heading = "Source")]
    pub context: Option<String>,
}

/// `--config`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ConfigArgs {
    /// freeboard's config: owners, tenants, pools, gates and the rest
    #[arg(long = "config", id = "config", value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Source")]
    pub file: Option<PathBuf>,
}
