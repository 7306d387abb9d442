//! How fast the log grows, on both back ends: under rollouts by the real controllers, and while nothing happens.

use crate::{
    Dumps,
    table::{Goal, compare, state},
};
use freeboard_model::kinds;
use freeboard_proto::topics::Topic;
use freeboard_runtime::{Access, Log};
use freeboard_tests::{
    Api, Broker, ControlPlane, Process, Scratch, eventually, freeboard, objects::Edit, synthetic::Synthetic,
};
use serde_json::{Value, json};
use std::{path::Path, thread::sleep, time::Duration};

const CLUSTER: Synthetic = Synthetic { pods: 200, seed: 1 };
const NAME: &str = "bench";
const IDLE: Duration = Duration::from_secs(150);
/// At the default `staleAfter`.
const HEARTBEATS_A_DAY: f64 = 8_640.0;

/// Two runs of one cluster.
struct Logs {
    plane: ControlPlane,
    broker: Broker,
    folder: Scratch,
}

/// What was added while something happened, in kilobytes on disk.
struct Growth {
    kafka_events: f64,
    kafka: f64,
    file: f64,
    /// How many frames each has more.
    frames: f64,
}

impl Logs {
    fn start(&self, config: &str) -> [Process; 2] {
        let config = self.folder.write("config.yaml", config);
        [self.broker.url(), self.folder.path("log.db")].map(|log| {
            let run = freeboard(["run", "--cluster", NAME, "--log", &log, "--config", &config]);
            let mut run = run.kubeconfig(self.plane.kubeconfig()).spawn();
            run.wait_for_output("following the cluster");
            run
        })
    }

    /// Stops the runs, which leaves the embedded log in one file, and measures all that is there.
    fn stop(&self, runs: [Process; 2]) -> Growth {
        sleep(Duration::from_secs(2));
        runs.into_iter().for_each(|mut run| drop(run.terminate().expect(0)));
        let stored = |topic: Topic| self.broker.stored_bytes(&topic.name("freeboard", NAME)) as f64 / 1e3;
        let file = self.folder.path("log.db");
        let head = Log::embedded(Path::new(&file), Access::Read).unwrap().head(NAME, Topic::Journal).unwrap();
        Growth {
            kafka_events: stored(Topic::Events),
            kafka: Topic::ALL.into_iter().map(stored).sum(),
            file: std::fs::metadata(file).unwrap().len() as f64 / 1e3,
            frames: head.unwrap().frame as f64,
        }
    }

    fn during(&self, config: &str, work: impl FnOnce()) -> Growth {
        let before = self.stop(self.start(config));
        let runs = self.start(config);
        work();
        let after = self.stop(runs);
        Growth {
            kafka_events: after.kafka_events - before.kafka_events,
            kafka: after.kafka - before.kafka,
            file: after.file - before.file,
            frames: after.frames - before.frames,
        }
    }
}

pub fn measure(_: &Dumps) -> Option<()> {
    let logs = Logs { plane: ControlPlane::full()?, broker: Broker::start()?, folder: Scratch::new() };
    let api: &Api = &logs.plane;
    let own = CLUSTER.objects().filter(|object| object["kind"] != "Pod" && object["kind"] != "ReplicaSet");
    let objects: Vec<_> =
        own.map(|object| object.with("metadata.uid", "").with("metadata.creationTimestamp", Value::Null)).collect();
    let deployments = || objects.iter().filter(|object| object["kind"] == "Deployment");
    objects.iter().for_each(|object| drop(api.apply_value(object)));
    await_rollouts(api);

    let mut watched = 0.0;
    let busy = logs.during("{}", || {
        let watches: Vec<_> = kinds::CORE.iter().map(|kind| api.watch(&api.collection(kind.resource, ""))).collect();
        deployments().for_each(|deployment| drop(api.apply_value(&deployment.clone().updated())));
        await_rollouts(api);
        watched = watches.iter().map(|watch| watch.drain_bytes() as f64 / 1e3).sum();
    });
    let reference = ("the watches' JSON", watched);
    let work = format!("Growth of the events topic while {} pods roll out", CLUSTER.pods);
    compare(&work, "kB", busy.kafka_events, reference, Goal::AtMost(0.03));
    compare("Of all six topics", "kB", busy.kafka, reference, Goal::AtMost(0.03));
    compare("Of an embedded log", "kB", busy.file, reference, Goal::AtMost(0.03));

    // Ten times the default rate of heartbeats, so that the file grows by many pages.
    let idle = logs.during("staleAfter: 3s", || sleep(IDLE));
    for (work, kilobytes) in [("An idle cluster's six topics", idle.kafka), ("Its embedded log", idle.file)] {
        state(work, "MB a day", kilobytes / 1e3 / idle.frames * HEARTBEATS_A_DAY, Goal::None);
    }
    Some(())
}

fn await_rollouts(api: &Api) {
    let is_done = |deployment: &Value| {
        let (status, wanted) = (&deployment["status"], &deployment["spec"]["replicas"]);
        let counts = json!([status["observedGeneration"], status["updatedReplicas"], status["replicas"]]);
        counts == json!([deployment["metadata"]["generation"], wanted, wanted])
    };
    eventually("the rollouts", || api.list("deployments.apps", "").iter().all(is_done));
    eventually("the old pods to go", || api.list("pods", "").len() == CLUSTER.pods);
}
