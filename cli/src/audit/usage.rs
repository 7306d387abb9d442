//! Requested resource-hours: what scheduled pods reserved, times for how long, by who owned their namespace then.

mod meter;
mod sum;

pub use meter::Lapse;
pub use sum::{Hours, Sums, unit_of};

use super::Extent;
use crate::{
    error::{Error, Result},
    output::Progress,
    state::ClusterLog,
};
use freeboard_proto::{
    Timestamp,
    topics::Topic,
    v1::{NamespaceUsage, Projection},
};
use freeboard_runtime::Start;
use meter::Meter;
use serde::Serialize;
use std::collections::BTreeMap;

/// What usage is grouped by.
#[derive(Clone, Copy, Debug, Default, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum By {
    #[default]
    Tenant,
    Owner,
    Service,
    Namespace,
}

impl By {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tenant => "tenant",
            Self::Owner => "owner",
            Self::Service => "service",
            Self::Namespace => "namespace",
        }
    }

    fn group_of(self, row: &NamespaceUsage) -> &str {
        crate::figures::or_unknown(match self {
            Self::Tenant => &row.tenant,
            Self::Owner => &row.owner,
            Self::Service => &row.service,
            Self::Namespace => &row.name,
        })
    }
}

/// What one tenant, owner, service or namespace reserved.
#[derive(Debug, Serialize)]
pub struct Row {
    pub name: String,
    pub hours: Sums,
}

/// How the hours of the period divide. Only the watched ones are counted.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cover {
    pub watched_hours: Hours,
    /// Nobody watched, or the log does not reach there.
    pub unwatched_hours: Hours,
    /// The watcher ran, and could not read pods.
    pub gap_hours: Hours,
    /// Of the watched hours, those in which Namespaces could not be read, so that their last known labels counted.
    pub ownership_gap_hours: Hours,
}

/// The usage of one cluster.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterUsage {
    pub cluster: String,
    #[serde(flatten)]
    pub cover: Cover,
    /// The first hundred stretches that are not counted.
    pub uncounted: Vec<Lapse>,
    pub uncounted_total: usize,
    pub rows: Vec<Row>,
}

/// The usage of some clusters in a period.
#[derive(Debug, Serialize)]
pub struct Usage {
    schema: &'static str,
    pub from: Timestamp,
    pub to: Timestamp,
    pub by: By,
    /// Summed over the clusters.
    #[serde(flatten)]
    pub cover: Cover,
    /// Of every resource that occurs.
    pub units: BTreeMap<String, &'static str>,
    /// Summed over the clusters, with the most CPU first.
    pub rows: Vec<Row>,
    pub total: Sums,
    pub clusters: Vec<ClusterUsage>,
}

/// Measures from one time up to another. Either is by default that end of the logs.
pub fn measure(
    logs: &[ClusterLog],
    from: Option<jiff::Timestamp>,
    to: Option<jiff::Timestamp>,
    by: By,
) -> Result<Usage> {
    let extents: Vec<_> = logs.iter().map(|log| Extent::if_any(log, Topic::Projections)).collect::<Result<_>>()?;
    let names = logs.iter().map(|log| log.cluster.as_str()).collect::<Vec<_>>().join(", ");
    let first = extents.iter().flatten().map(|extent| extent.first).min_by_key(|at| at.time);
    let last = extents.iter().flatten().map(|extent| extent.last).max_by_key(|at| at.time);
    let whole =
        first.zip(last).map(|(first, last)| Extent { first, last }).ok_or_else(|| super::no_frame_yet(&names))?;
    whole.check_overlap(&names, from, to)?;
    let (from, to) = (from.map_or(whole.first.time, Into::into), to.map_or(whole.last.time, Into::into));
    let of_cluster = |(log, extent)| measure_cluster(log, extent, Meter::new(from, to, by), from);
    Usage::of(from, to, by, logs.iter().zip(extents).map(of_cluster).collect::<Result<_>>()?)
}

fn measure_cluster(
    log: &ClusterLog,
    extent: Option<Extent>,
    mut meter: Meter,
    from: Timestamp,
) -> Result<ClusterUsage> {
    let start = if extent.is_some_and(|extent| extent.first.time <= from) { Start::Time(from) } else { Start::Oldest };
    let mut rows = log.log.read::<Projection>(&log.cluster, start)?;
    let range = rows.range();
    let progress = Progress::steps(&format!("adding up {}", log.cluster), range.end.saturating_sub(range.start));
    while !meter.is_done()
        && let Some(row) = rows.next()
    {
        meter.add(row?)?;
        progress.set(rows.position().saturating_sub(range.start));
    }
    meter.finish(&log.cluster)
}

impl Usage {
    fn of(from: Timestamp, to: Timestamp, by: By, mut clusters: Vec<ClusterUsage>) -> Result<Self> {
        let (mut cover, mut total, mut groups) = (Cover::default(), Sums::default(), BTreeMap::<_, Sums>::new());
        for cluster in &clusters {
            cover.add(cluster.cover);
            for Row { name, hours } in &cluster.rows {
                let added = groups.entry(name.clone()).or_default().add(hours).and_then(|()| total.add(hours));
                added.ok_or_else(|| too_large(name))?;
            }
        }
        let mut rows = in_order(groups);
        // Absent means unknown, so every row spells out its zeros.
        let every_row = rows.iter_mut().chain(clusters.iter_mut().flat_map(|cluster| &mut cluster.rows));
        every_row.for_each(|row| row.hours.name_all_of(&total));
        let units = total.resources().map(|resource| (resource.into(), unit_of(resource))).collect();
        Ok(Self { schema: "freeboard.usage.v1", from, to, by, cover, units, rows, total, clusters })
    }
}

impl Cover {
    fn add(&mut self, other: Self) {
        self.watched_hours.0 += other.watched_hours.0;
        self.unwatched_hours.0 += other.unwatched_hours.0;
        self.gap_hours.0 += other.gap_hours.0;
        self.ownership_gap_hours.0 += other.ownership_gap_hours.0;
    }

    /// The hours that are in no figure.
    pub fn uncounted(&self) -> Hours {
        Hours(self.unwatched_hours.0 + self.gap_hours.0)
    }
}

fn in_order(groups: BTreeMap<String, Sums>) -> Vec<Row> {
    let mut rows: Vec<_> = groups.into_iter().map(|(name, hours)| Row { name, hours }).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.hours.cpu()));
    rows
}

fn too_large(group: &str) -> Error {
    Error::usage(format!("the requests of {group} are too large to add up exactly"))
        .remedy("find the pod with `freeboard report --at`, and choose a period without it")
}
