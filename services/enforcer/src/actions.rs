//! What each task does: it takes its order from one frame of the log, then reads the cluster and writes to it.

mod defaults;
mod requests;
mod status;
mod wake;

use crate::cluster::Cluster;
use crate::known::Shared;
use crate::task::{Outcome, Task};
use std::time::Duration;

/// The log shows only what lasts until a frame, so it would miss a write that someone undoes at once.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

enum Order {
    Defaults(Box<defaults::Order>),
    Status(Box<status::Order>),
    Requests(requests::Order),
    Wake(wake::Order),
}

pub async fn run(task: &Task, shared: &Shared, client: &kube::Client, dry_run: bool) -> Outcome {
    let Some((cluster, order)) = prepare(task, shared, client, dry_run) else { return Ok(None) };
    match order {
        Order::Defaults(order) => order.carry_out(&cluster).await?,
        Order::Status(order) => order.carry_out(&cluster).await?,
        Order::Requests(order) => order.carry_out(&cluster).await?,
        Order::Wake(order) => return order.carry_out(&cluster).await,
    }
    Ok(cluster.has_written().then_some(LOOK_AGAIN))
}

fn prepare<'a>(
    task: &Task,
    shared: &'a Shared,
    client: &'a kube::Client,
    dry_run: bool,
) -> Option<(Cluster<'a>, Order)> {
    let known = shared.known();
    let cluster = Cluster::open(shared, &known, client, task.action(), dry_run)?;
    let order = match task {
        Task::Defaults(namespace) => Order::Defaults(defaults::Order::of(&known, namespace)?.into()),
        Task::Status(object) => Order::Status(status::Order::of(known.view(), object)?.into()),
        Task::Requests(namespace) => Order::Requests(requests::Order::of(&known, namespace)?),
        Task::Wake(controller) => Order::Wake(wake::Order::of(&known, controller)?),
    };
    Some((cluster, order))
}
