//! The connection to a cluster's API server.

mod capture;
mod kubeconfig;
mod list;
mod server;
mod target;

pub(crate) use freeboard_apiserver::Failure;
pub(crate) use list::Pages;
pub(crate) use server::Server;
pub(crate) use target::{Target, counted_kinds};

use freeboard_model::kinds;
use freeboard_runtime::{Error, ErrorKind, Result};
use std::path::Path;
use tokio::runtime::{Handle, Runtime};

/// A cluster. Its methods block, so call them, and drop it, outside any async task.
pub struct Cluster {
    pub(crate) server: Server,
    context: Option<String>,
    default_namespace: String,
    runtime: Runtime,
}

impl Cluster {
    /// Chooses the server and the credentials as kubectl does, in a pod too. It sends no request yet.
    pub fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().thread_name("kubernetes").enable_all().build();
        let runtime =
            runtime.map_err(|error| Error::new(ErrorKind::Unreachable, format!("cannot start threads: {error}")))?;
        let (config, context) = runtime.block_on(kubeconfig::load(kubeconfig, context))?;
        let default_namespace = config.default_namespace.clone();
        let server = runtime.block_on(async { Server::new(config) })?;
        Ok(Self { server, context, default_namespace, runtime })
    }

    /// The name of the kube context. A pod's own ServiceAccount has none.
    pub fn context(&self) -> Option<&str> {
        self.context.as_deref()
    }

    /// The context's namespace, or the pod's own, or `default`.
    pub fn default_namespace(&self) -> &str {
        &self.default_namespace
    }

    /// A client, which retries nothing by itself. A credential plugin's certificate expires, so keep it briefly.
    pub fn client(&self) -> kube::Client {
        let _inside = self.runtime.enter();
        self.server.client()
    }

    /// The runtime that the client's requests run on.
    pub fn runtime(&self) -> &Handle {
        self.runtime.handle()
    }

    /// The UID of the `kube-system` Namespace, which tells this cluster from every other.
    pub fn uid(&self) -> Result<String> {
        self.runtime.block_on(self.server.uid()).map_err(|failure| self.server.error(&failure))
    }

    /// Whether the credentials may list pods across all namespaces.
    pub fn sees_all_namespaces(&self) -> Result<bool> {
        match self.runtime.block_on(self.server.sample(&Target::core(kinds::PODS))) {
            Ok(()) => Ok(true),
            Err(Failure::Forbidden(_)) => Ok(false),
            Err(failure) => Err(self.server.error(&failure)),
        }
    }
}
