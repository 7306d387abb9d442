//! Works out whether a release will roll out on a cluster: a view and a release in, findings out.
//!
//! The `planner` does what the API server would do to the release's objects, and leaves a `plan`: a controller for
//! each workload. The `world` says which moves those controllers and the scheduler can make. They come in no promised
//! order, so the `judge` asks whether some order completes, by a `run` or a `search`, and whether all do, by a
//! `proof` or a `search`.

mod answer;
mod cures;
mod explain;
mod judge;
mod plan;
mod planner;
mod progress;
mod proof;
mod run;
mod search;
mod world;

pub use answer::{Afterwards, Answer, BudgetLeft, Finding, Reason, Shortfall};

use freeboard_model::{View, kinds, placement::Cluster, quota::counted_kind, release::ReleaseObject};
use freeboard_proto::v1::object::Body;
use std::collections::BTreeSet;

/// How to judge a release.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Kinds that are taken to make no pods: `Kind`, `Kind.GROUP` or `PLURAL.GROUP`, in any case.
    pub ignored_kinds: Vec<String>,
    /// Whether to skip placement.
    pub quota_only: bool,
    /// Whether a namespace that does not exist will be created, as by `helm install --create-namespace`.
    pub creates_namespaces: bool,
}

/// Will this release roll out? Its template digests must be salted with the view's epoch.
pub fn check(view: &View, release: &[ReleaseObject], options: &Options) -> Answer {
    let namespaces = release.iter().filter_map(|item| {
        let key = item.object.key.as_ref().filter(|key| key.resource == kinds::NAMESPACES)?;
        let mut labels = view.namespace_labels(&key.name).unwrap_or_default();
        labels.extend(item.object.labels.clone());
        labels.insert("kubernetes.io/metadata.name".into(), key.name.clone());
        Some((key.name.as_str().into(), labels))
    });
    let mut judge = judge::Judge { view, options, cluster: Cluster::new(view, namespaces) };
    let mut ruling = judge.rule(release);
    cures::prescribe(&mut judge, release, &mut ruling.findings);
    Answer::new(ruling.findings, ruling.afterwards)
}

/// The namespaces that a release writes to.
pub fn namespaces_of(release: &[ReleaseObject]) -> BTreeSet<&str> {
    let keys = release.iter().filter(|item| !item.phases().is_empty()).filter_map(|item| item.object.key.as_ref());
    keys.map(|key| key.namespace.as_str()).filter(|namespace| !namespace.is_empty()).collect()
}

/// The kinds, as `PLURAL.GROUP`, that a release's own quotas count. The view should cover them.
pub fn counted_kinds(release: &[ReleaseObject]) -> BTreeSet<&str> {
    let quotas = release.iter().filter_map(|item| match &item.object.body {
        Some(Body::Quota(quota)) => Some(quota),
        _ => None,
    });
    quotas.flat_map(|quota| quota.hard.keys()).filter_map(|name| counted_kind(name)).collect()
}
