//! The recount's own pod arithmetic, one resource at a time.

use super::{Sums, sums};
use freeboard_model::TextMap;
use freeboard_proto::v1::{Container, ContainerRole, Pod};
use std::collections::BTreeSet;

fn amount(list: &TextMap, resource: &str) -> i128 {
    sums(list).get(resource).copied().unwrap_or(0)
}

fn total(pod: &Pod, resource: &str, of_limits: bool) -> i128 {
    let spec = pod.spec.as_ref().expect("a spec");
    let side = |requests, limits| if of_limits { limits } else { requests };
    let written =
        |container: &Container| amount(if of_limits { &container.limits } else { &container.requests }, resource);
    let held = |container: &Container| match pod.statuses.iter().find(|status| status.name == container.name) {
        None => written(container),
        Some(status) => {
            let allocated = if of_limits { 0 } else { amount(&status.allocated, resource) };
            let wanted = if pod.resize_infeasible { 0 } else { written(container) };
            wanted.max(allocated).max(amount(side(&status.requests, &status.limits), resource))
        }
    };
    let is_init = |container: &&Container| container.role() == ContainerRole::Init;
    let mut total: i128 = spec.containers.iter().filter(|container| !is_init(container)).map(held).sum();
    for (position, init) in spec.containers.iter().enumerate().filter(|(_, container)| is_init(container)) {
        let before = spec.containers[..position].iter().filter(|container| container.role() == ContainerRole::Sidecar);
        total = total.max(written(init) + before.map(held).sum::<i128>());
    }
    if let Some(own) =
        spec.resources.as_ref().map(|own| side(&own.requests, &own.limits)).filter(|own| own.contains_key(resource))
    {
        total = amount(own, resource);
    }
    if of_limits && total == 0 { 0 } else { total + amount(&spec.overhead, resource) }
}

/// A pod's requests and limits, as quotas charge them.
pub(super) fn totals(pod: &Pod) -> (Sums, Sums) {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let mut names: BTreeSet<_> =
        containers.flat_map(|container| container.requests.keys().chain(container.limits.keys())).cloned().collect();
    names.extend(["cpu".into(), "memory".into()]);
    let of = |limits| names.iter().map(|name| (name.clone(), total(pod, name, limits))).collect();
    (of(false), of(true))
}

/// A pod's requests and limits, as its node charges them.
pub(super) fn on_node(pod: &Pod) -> (Sums, Sums) {
    let (mut requests, mut limits) = totals(pod);
    for (_, amount) in requests.iter_mut().chain(&mut limits).filter(|(name, _)| *name != "cpu") {
        *amount = (*amount + 999) / 1_000 * 1_000;
    }
    requests.insert("pods".into(), 1_000);
    (requests, limits)
}
