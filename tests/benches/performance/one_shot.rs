//! `report` as a whole process, beside other programs that read the same cluster.

use crate::{
    Dumps, largest, smaller,
    table::{Goal, compare, median, state},
};
use freeboard_model::Quantity;
use freeboard_tests::{ControlPlane, Freeboard, Process, Scratch, synthetic::Synthetic, tools};
use std::{ffi::OsStr, process::Command, time::Duration};

const RUNS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(1800);

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub mebibytes: f64,
}

/// The wall time and the peak memory of a command, by GNU time, and its output.
pub fn cost(program: impl AsRef<OsStr>, args: &[&str], kubeconfig: &str) -> Option<(Cost, String)> {
    let (folder, mut timed) = (Scratch::new(), Command::new(tools::debian("time", "time")?));
    timed.args(["--format", "%e %M", "--output", &folder.path("cost")]).arg(program).args(args);
    timed.env_clear().env("HOME", folder.root()).env("KUBECONFIG", kubeconfig);
    let output = Process::spawn("a timed command", &mut timed).wait_within(PATIENCE).expect(0);
    let figures = std::fs::read_to_string(folder.path("cost")).unwrap();
    let (seconds, kibibytes) = figures.trim().split_once(' ').unwrap();
    let cost = Cost { seconds: seconds.parse().unwrap(), mebibytes: kibibytes.parse::<f64>().unwrap() / 1024.0 };
    Some((cost, output.stdout))
}

/// The median cost of each command. They take turns, so that a slow spell of the machine hits them all.
fn medians<const N: usize>(commands: [&dyn Fn() -> Option<Cost>; N]) -> Option<[Cost; N]> {
    let mut costs = [const { Vec::new() }; N];
    for turn in 0..RUNS * N {
        costs[turn % N].push(commands[turn % N]()?);
    }
    Some(costs.map(|runs| Cost {
        seconds: median(runs.iter().map(|run| run.seconds)),
        mebibytes: median(runs.iter().map(|run| run.mebibytes)),
    }))
}

/// A whole report as JSON, which must count this many pods.
fn report(flags: &[&str], kubeconfig: &str, pods: usize) -> Option<Cost> {
    let (cost, output) = cost(Freeboard::binary(), &[&["report", "-o", "json"], flags].concat(), kubeconfig)?;
    let counted = serde_json::from_str::<serde_json::Value>(&output).unwrap()["scheduled"]["pods"].take();
    assert_eq!(counted, Quantity::units(pods as u64).to_string());
    Some(cost)
}

pub fn live(_: &Dumps) -> Option<()> {
    const PEER: &str = "kubectl-view-allocations";
    let (peer, plane, cluster) = (tools::cargo(PEER, "3.1.0")?, ControlPlane::start()?, smaller(10));
    cluster.create_in(&plane);
    let kubeconfig = plane.kubeconfig();
    let [ours, theirs] =
        medians([&|| report(&[], &kubeconfig, cluster.pods), &|| Some(cost(&peer, &[], &kubeconfig)?.0)])?;
    let work = format!("`report`, {} pods on a real API server", cluster.pods);
    compare(&work, "s", ours.seconds, (PEER, theirs.seconds), Goal::AtMost(0.5));
    compare("Its memory", "MiB", ours.mebibytes, (PEER, theirs.mebibytes), Goal::AtMost(0.1));
    Some(())
}

pub fn dump(dumps: &Dumps) -> Option<()> {
    let python = tools::conda("python=3.13", "python")?;
    let of_dump = |cluster: Synthetic| report(&["--complete", "--dump", &dumps.path(cluster)], "", cluster.pods);
    let load = ["-c", "import json, sys; json.load(open(sys.argv[1]))", &dumps.path(largest())];
    let [large, small, theirs] =
        medians([&|| of_dump(largest()), &|| of_dump(smaller(10)), &|| Some(cost(&python, &load, "")?.0)])?;
    let megabytes = std::fs::metadata(load[2]).unwrap().len() / 1_000_000;
    let work = format!("`report --dump`, {} pods, {megabytes} MB", largest().pods);
    compare(&work, "s", large.seconds, ("Python's `json.load`", theirs.seconds), Goal::AtMost(0.25));
    compare("The same", "s", large.seconds, ("a tenth of the pods", small.seconds), Goal::AtMost(12.0));
    state("Its memory", "MiB", large.mebibytes, Goal::AtMost(250.0));
    Some(())
}
