//! A stand-in for the kubelet of every node. It runs nothing, and only reports as a kubelet would.

use super::api::{Api, RUNTIME};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{Container, Pod};
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};
use std::time::Duration;

/// A running pod with this annotation set to `true` succeeds.
pub const FINISH_ANNOTATION: &str = "rig/finish";
const SHUTDOWN: Duration = Duration::from_millis(500);

/// Until it is dropped, makes bound pods Running and Ready, and removes terminating ones after half a second.
pub struct Kubelet(tokio::task::JoinHandle<()>);

impl Kubelet {
    /// Starts one.
    pub fn start(api: &Api) -> Self {
        let client = api.client.clone();
        Self(RUNTIME.spawn(async move {
            let bound = watcher::Config::default().fields("spec.nodeName!=");
            let pods = watcher(kube::Api::<Pod>::all(client.clone()), bound).applied_objects();
            pods.for_each_concurrent(32, |pod| async {
                match pod {
                    // A write fails when the pod has changed or gone, and then the watch brings it up again.
                    Ok(pod) => drop(tend(&client, pod).await),
                    Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
                }
            })
            .await;
        }))
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn tend(client: &kube::Client, pod: Pod) -> kube::Result<()> {
    let pods = kube::Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    if pod.metadata.deletion_timestamp.is_some() {
        tokio::time::sleep(SHUTDOWN).await;
        // A StatefulSet's next pod has the same name.
        let same_pod = Preconditions { uid: pod.uid(), resource_version: None };
        return pods
            .delete(&pod.name_any(), &DeleteParams::default().grace_period(0).preconditions(same_pod))
            .await
            .map(drop);
    }
    let finishes = pod.annotations().get(FINISH_ANNOTATION).is_some_and(|value| value == "true");
    let running = match pod.status.as_ref().and_then(|status| status.phase.as_deref()) {
        Some("Pending") => true,
        Some("Running") if finishes => false,
        _ => return Ok(()),
    };
    let change = json!({"metadata": {"resourceVersion": pod.resource_version()}, "status": status(&pod, running)});
    pods.patch_status(&pod.name_any(), &PatchParams::default(), &Patch::Strategic(change)).await.map(drop)
}

fn status(pod: &Pod, running: bool) -> Value {
    let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    let report = |container: &Container, alive: bool| {
        let state = match alive {
            true => json!({"running": {"startedAt": now}}),
            false => json!({"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}}),
        };
        json!({
            "name": container.name, "image": container.image, "imageID": "", "restartCount": 0,
            "ready": alive, "started": alive, "state": state,
        })
    };
    let condition = |kind: &str, holds: bool| json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now});
    let spec = pod.spec.clone().unwrap_or_default();
    let is_sidecar = |container: &Container| container.restart_policy.as_deref() == Some("Always");
    let init =
        spec.init_containers.iter().flatten().map(|container| report(container, running && is_sidecar(container)));
    json!({
        "phase": if running { "Running" } else { "Succeeded" },
        "startTime": now,
        "conditions": [condition("Initialized", true), condition("ContainersReady", running), condition("Ready", running)],
        "initContainerStatuses": init.collect::<Vec<_>>(),
        "containerStatuses": spec.containers.iter().map(|container| report(container, running)).collect::<Vec<_>>(),
    })
}
