//! Keeps a real cluster changing, and notes when, so that the age of a log's data can be told afterwards.

use crate::history::{Finding, is_readable, require};
use freeboard_model::kinds::{NODES, PODS, QUOTAS};
use freeboard_proto::v1::{ObjectKey, Tick};
use freeboard_runtime::Stop;
use freeboard_tests::{Api, Snapshot, setting};
use jiff::Timestamp;
use serde_json::json;
use std::{
    collections::VecDeque,
    thread::{self, JoinHandle},
    time::Duration,
};

const NAMESPACES: [&str; 2] = ["shop", "batch"];
const NODE_NAMES: [&str; 3] = ["a", "b", "c"];
const MOST_PODS: usize = 30;
/// The API server's own cache may serve a watch this late, which no client can know.
const CACHE_LAG: Duration = Duration::from_secs(1);
/// The objects whose label `pulse` counts the rounds.
const PULSES: [(&str, &str, &str); 2] = [(NODES, "", "a"), (PODS, "shop", "pulse")];

/// A round's write of one pulse, and when the API server had confirmed it.
pub struct Pulse {
    object: ObjectKey,
    round: u64,
    confirmed: Timestamp,
}

pub struct Churner {
    stop: Stop,
    thread: Option<JoinHandle<Vec<Pulse>>>,
}

impl Churner {
    pub fn start(api: &Api, seed: u64) -> Self {
        NODE_NAMES.iter().for_each(|name| api.add_node(name, "8", "32Gi"));
        for namespace in NAMESPACES {
            api.add_namespace(namespace);
            let hard = "{requests.cpu: '4'}";
            api.apply(&format!(
                "{{apiVersion: v1, kind: ResourceQuota, metadata: {{namespace: {namespace}, name: q}}, spec: {{hard: {hard}}}}}"
            ));
        }
        api.apply_value(&pod("shop", "pulse", "a", 10));
        let (api, stop) = (api.clone(), Stop::default());
        let stopped = stop.clone();
        Self { stop, thread: Some(thread::spawn(move || churn(&api, fastrand::Rng::with_seed(seed), &stopped))) }
    }

    pub fn finish(mut self) -> Vec<Pulse> {
        self.stop.request();
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Churner {
    fn drop(&mut self) {
        self.stop.request();
    }
}

fn pod(namespace: &str, name: &str, node: &str, millicores: u32) -> serde_json::Value {
    let container = json!({"name": "c", "image": "i", "resources": {"requests": {"cpu": format!("{millicores}m")}}});
    let (metadata, spec) =
        (json!({"namespace": namespace, "name": name}), json!({"nodeName": node, "containers": [container]}));
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

/// Requests fail while the API server is away, and the next round simply goes on.
fn churn(api: &Api, mut random: fastrand::Rng, stop: &Stop) -> Vec<Pulse> {
    let pause = Duration::from_millis(setting("CHURN_PAUSE_MS", 250));
    let patch = |resource, name: &str, change| api.request("PATCH", &api.path(resource, name), Some(&change)).is_ok();
    let (mut pulses, mut pods) = (Vec::new(), VecDeque::new());
    for round in (1..).take_while(|_| !stop.is_requested()) {
        let (namespace, node) = (random.choice(NAMESPACES).unwrap(), random.choice(NODE_NAMES).unwrap());
        let new = pod(namespace, &format!("p{round}"), node, random.u32(1..6) * 100);
        let _ = api.request("POST", &format!("/api/v1/namespaces/{namespace}/pods"), Some(&new));
        pods.push_back(format!("{namespace}/p{round}"));
        while pods.len() > random.usize(MOST_PODS / 2..=MOST_PODS) {
            let path = api.path(PODS, &pods.pop_front().unwrap());
            let _ = api.request("DELETE", &path, Some(&json!({"gracePeriodSeconds": 0})));
        }
        match random.u8(..4) {
            0 => patch(NODES, node, json!({"spec": {"unschedulable": random.bool()}})),
            1 => patch(QUOTAS, &format!("{namespace}/q"), json!({"spec": {"hard": {"requests.cpu": random.u8(2..6)}}})),
            _ => false,
        };
        let (resource, namespace, name) = PULSES[round as usize % PULSES.len()];
        let label = json!({"metadata": {"labels": {"pulse": round.to_string()}}});
        if patch(resource, format!("{namespace}/{name}").trim_start_matches('/'), label) {
            pulses.push(Pulse {
                object: ObjectKey::new(resource, namespace, name),
                round,
                confirmed: Timestamp::now(),
            });
        }
        thread::sleep(pause);
    }
    pulses
}

/// No heartbeat is valid for longer than `staleAfter` past a write that its frame lacks, unless the kind has a gap.
pub fn is_fresh(pulses: &[Pulse], tick: &Tick, logged: &Snapshot) -> Finding {
    let [time, valid_until] = [tick.time, tick.valid_until].map(|it| Timestamp::from(it.unwrap()));
    let oldest = valid_until - logged.config.stale_after.0 - CACHE_LAG;
    let due = &pulses[..pulses.partition_point(|pulse| pulse.confirmed < oldest)];
    for (resource, ..) in
        PULSES.into_iter().filter(|(resource, ..)| valid_until > time && is_readable(logged, resource))
    {
        let Some(Pulse { object, round, confirmed }) = due.iter().rfind(|it| it.object.resource == resource) else {
            continue;
        };
        let seen = logged.objects.get(object).and_then(|object| object.labels.get("pulse")?.parse::<u64>().ok());
        require(seen >= Some(*round), || {
            format!("valid until {valid_until}, without a write to {object} at {confirmed}")
        })?;
    }
    Ok(())
}
