//! The one place where the enforcer changes the cluster, and so where the permit and the dry run are applied.

use super::{Cluster, Fresh, parse};
use crate::task::Setback;
use freeboard_apiserver::Failure;
use freeboard_proto::v1::ObjectKey;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use serde_json::{Value, json};
use std::sync::atomic::Ordering;

const FIELD_MANAGER: &str = "freeboard-enforcer";

/// The parameters of a patch under this field manager.
pub fn patch_params(field_manager: &str) -> PatchParams {
    PatchParams { field_manager: Some(field_manager.into()), ..PatchParams::default() }
}

/// A change. One to an object that exists holds only if nothing else has changed it since it was read.
pub enum Write<'a> {
    Create(&'a ObjectKey, Value),
    /// A JSON merge patch.
    Patch(&'a Fresh, Value),
    /// A JSON merge patch of the status.
    PatchStatus(&'a Fresh, Value),
    Delete(&'a Fresh),
}

impl Cluster<'_> {
    /// Whether this run has changed anything.
    pub fn has_written(&self) -> bool {
        self.wrote.load(Ordering::Relaxed)
    }

    /// Makes a write, which `what` describes, as in "set the default to 4Gi". Returns the reply; none in a dry run.
    pub async fn write(&self, write: Write<'_>, what: &str) -> Result<Option<Value>, Setback> {
        self.shared.permit().map_err(|why| Setback::Postponed(why.to_string()))?;
        if *self.shared.known().view().config() != self.config {
            return Err(Setback::Postponed("the config has changed".into()));
        }
        let object = match &write {
            Write::Create(key, _) => key.to_string(),
            Write::Patch(fresh, _) | Write::PatchStatus(fresh, _) | Write::Delete(fresh) => fresh.key.to_string(),
        };
        if self.dry_run {
            tracing::info!(%object, "dry run: would {what}");
            self.count("dry_run");
            return Ok(None);
        }
        match self.perform(write).await {
            Ok(reply) => {
                tracing::info!(%object, "done: {what}");
                self.count("written");
                self.wrote.store(true, Ordering::Relaxed);
                Ok(Some(parse(&reply)?))
            }
            Err(Failure::NotFound | Failure::Status { code: 409, .. }) => {
                self.count("conflict");
                Err(Setback::Conflict)
            }
            Err(failure) => {
                self.count("failed");
                Err(Setback::Failed(format!("cannot {what}: {failure}")))
            }
        }
    }

    async fn perform(&self, write: Write<'_>) -> Result<String, Failure> {
        let of = |key: &ObjectKey| self.collection(&key.resource, &key.namespace);
        let params = patch_params(FIELD_MANAGER);
        match write {
            Write::Create(key, object) => self.create(key, &object).await,
            Write::Patch(fresh, change) => {
                self.send(of(&fresh.key).patch(&fresh.key.name, &params, &conditional(fresh, change))).await
            }
            Write::PatchStatus(fresh, change) => {
                let (collection, name, change) = (of(&fresh.key), &fresh.key.name, conditional(fresh, change));
                match self.send(collection.patch_subresource("status", name, &params, &change)).await {
                    // A CustomResourceDefinition need not have the subresource.
                    Err(Failure::NotFound) => self.send(collection.patch(name, &params, &change)).await,
                    reply => reply,
                }
            }
            Write::Delete(fresh) => {
                let unchanged = Preconditions { resource_version: Some(fresh.resource_version.clone()), uid: None };
                self.send(of(&fresh.key).delete(&fresh.key.name, &DeleteParams::default().preconditions(unchanged)))
                    .await
            }
        }
    }

    async fn create(&self, key: &ObjectKey, object: &Value) -> Result<String, Failure> {
        let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() };
        self.send(self.collection(&key.resource, &key.namespace).create(&params, object.to_string().into_bytes())).await
    }

    fn count(&self, outcome: &'static str) {
        let action = json!(self.action).as_str().unwrap_or_default().to_owned();
        let labels = [("cluster", self.shared.cluster.clone()), ("action", action), ("outcome", outcome.into())];
        metrics::counter!("freeboard_enforcer_writes_total", &labels).increment(1);
    }

    /// Leaves a Kubernetes Event in a namespace, about a write just made. Losing one is no reason to stop.
    pub async fn leave_event(&self, namespace: &Fresh, is_warning: bool, reason: &str, message: &str) {
        if self.dry_run {
            return;
        }
        let (name, now) = (&namespace.key.name, jiff::Timestamp::now().strftime("%FT%TZ").to_string());
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "freeboard."},
            // Naming the namespace twice is what lets the Event live in it, where its tenants can read it.
            "involvedObject": {"apiVersion": "v1", "kind": "Namespace", "name": name, "namespace": name, "uid": namespace.object.uid},
            "type": if is_warning { "Warning" } else { "Normal" }, "reason": reason, "message": message,
            "source": {"component": FIELD_MANAGER}, "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        });
        if let Err(failure) = self.create(&ObjectKey::new("events", name, ""), &event).await {
            tracing::warn!(namespace = name, "cannot leave an Event: {failure}");
        }
    }
}

fn conditional(fresh: &Fresh, mut change: Value) -> Patch<Value> {
    change["metadata"]["resourceVersion"] = fresh.resource_version.as_str().into();
    Patch::Merge(change)
}
