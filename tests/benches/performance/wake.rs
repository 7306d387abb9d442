//! How long a Deployment that a quota has refused takes to get its pod, once there is room.

use crate::{
    Dumps,
    table::{Goal, compare, median, state},
};
use freeboard_tests::{ControlPlane, Scratch, freeboard, refused};
use std::{thread, time::Duration};

const REFUSED_FOR: Duration = Duration::from_secs(90);
const DEPLOYMENTS: u32 = 5;

/// The seconds that each Deployment waited. They are a few seconds apart.
fn waits(plane: &ControlPlane) -> Vec<f64> {
    let wait = |number: u32| {
        let namespace = format!("team-{number}");
        refused::fill_quota(plane, &namespace);
        thread::sleep(Duration::from_secs(2) * number);
        refused::add_workload(plane, &namespace, "Deployment");
        refused::await_refusal(plane, &namespace);
        thread::sleep(REFUSED_FOR);
        refused::time_to_pod(plane, &namespace).as_secs_f64()
    };
    thread::scope(|scope| {
        let runs: Vec<_> = (0..DEPLOYMENTS).map(|number| scope.spawn(move || wait(number))).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    })
}

pub fn measure(_: &Dumps) -> Option<()> {
    let (woken, alone, folder) = (ControlPlane::full()?, ControlPlane::full()?, Scratch::new());
    let config = folder.write("config.yaml", "enforce: [wake]");
    let _run = freeboard(["run", "--config", &config]).kubeconfig(woken.kubeconfig()).spawn();
    let (ours, theirs) = thread::scope(|scope| {
        let theirs = scope.spawn(|| waits(&alone));
        (waits(&woken), theirs.join().unwrap())
    });
    let slowest = ours.iter().copied().fold(0.0, f64::max);
    let work = "A Deployment refused for 90 s gets its pod, with `wake`, median";
    compare(work, "s", median(ours), ("without", median(theirs)), Goal::None);
    state(&format!("The slowest of {DEPLOYMENTS}"), "s", slowest, Goal::AtMost(1.0));
    Some(())
}
