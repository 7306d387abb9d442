//! Usage as a table, as Markdown and as CSV.

use crate::{
    audit::{
        prose::{heading, length_of_time, paragraph},
        usage::{ClusterUsage, Cover, Hours, Lapse, Row, Sums, Usage, unit_of},
    },
    output::{Cell, Column, Csv, Markdown, Out, Table, Tone, markdown_text, whole_seconds},
};
use itertools::Itertools;
use std::{
    io::{Result, Write},
    iter::once,
};

/// How many digits a table has after the point.
const PLACES: u32 = 2;
/// How many stretches that are not counted a table lists for a cluster.
const LAPSES: usize = 10;

fn title(usage: &Usage) -> String {
    let clusters = usage.clusters.iter().map(|cluster| &cluster.cluster).join(", ");
    let (from, to) = (whole_seconds(usage.from), whole_seconds(usage.to));
    format!("Requested in {clusters} by {}, from {from} to {to}", usage.by.name())
}

/// Hours to two places, or in seconds if that would hide them.
fn spelled(hours: Hours) -> String {
    const NANOS: u128 = 1_000_000_000;
    match hours.0.unsigned_abs().div_ceil(NANOS) {
        seconds @ 1..60 => length_of_time(seconds as u64),
        _ => format!("{} h", hours.rounded(PLACES)),
    }
}

/// What whoever bills by the figures must know.
pub fn caveats(usage: &Usage) -> impl Iterator<Item = String> {
    usage.clusters.iter().flat_map(|ClusterUsage { cluster, cover, .. }| {
        let causes = [(cover.unwatched_hours, "unwatched"), (cover.gap_hours, "with a gap in pods")];
        let causes =
            causes.iter().filter(|(hours, _)| hours.0 > 0).map(|(hours, why)| format!("{} {why}", spelled(*hours)));
        let uncounted = (cover.uncounted().0 > 0).then(|| {
            let (counted, causes) = (spelled(cover.watched_hours), causes.format(" and "));
            format!("The figures of {cluster} cover {counted}. Not counted: {causes}.")
        });
        let in_doubt = (cover.ownership_gap_hours.0 > 0).then(|| {
            let hours = spelled(cover.ownership_gap_hours);
            format!("For {hours} the Namespaces of {cluster} could not be read, so their last known labels counted.")
        });
        uncounted.into_iter().chain(in_doubt)
    })
}

pub fn table(out: &mut Out, usage: &Usage) -> Result<()> {
    writeln!(out, "{}", Tone::Strong.paint(&title(usage)))?;
    if usage.cover.uncounted().0 == 0 {
        paragraph(out, Tone::Good, "COMPLETE", &format!("All {} were watched.", spelled(usage.cover.watched_hours)))?;
    }
    caveats(usage).try_for_each(|caveat| paragraph(out, Tone::Warning, "INCOMPLETE", &caveat))?;
    writeln!(out)?;
    if usage.rows.is_empty() {
        writeln!(out, "No scheduled pod was seen in the hours that were watched.")?;
    } else {
        figures(usage).write(out)?;
    }
    lapses(out, usage)
}

fn figures(usage: &Usage) -> Table {
    let resources: Vec<_> = usage.total.resources().collect();
    let figures = resources.iter().map(|name| Column::figure(format!("{} ({})", name.to_uppercase(), unit_of(name))));
    let name = Column::text(usage.by.name().to_uppercase());
    let mut table = Table::new(once(name).chain(figures).chain([Column::figure("OF CPU").spare()]));
    let mut line = |name: &str, sums: &Sums, tone| {
        let figures = resources.iter().map(|resource| sums.rounded(resource, PLACES));
        let share = format!("{:.1}%", sums.cpu() as f64 * 100.0 / usage.total.cpu().max(1) as f64);
        table.row(once(name.to_owned()).chain(figures).chain([share]).map(|text| Cell::toned(text, tone)));
    };
    for Row { name, hours } in &usage.rows {
        line(name, hours, Tone::Plain);
        for ClusterUsage { cluster, rows, .. } in usage.clusters.iter().filter(|_| usage.clusters.len() > 1) {
            let own = rows.iter().find(|row| row.name == *name);
            own.iter().for_each(|row| line(&format!("  in {cluster}"), &row.hours, Tone::Faint));
        }
    }
    line("Total", &usage.total, Tone::Strong);
    table
}

fn lapses(out: &mut Out, usage: &Usage) -> Result<()> {
    let [cluster, from, to] = ["CLUSTER", "FROM", "TO"].map(Column::word);
    let mut table = Table::new([cluster.spare(), from, to, Column::figure("LENGTH"), Column::text("WHY")]);
    for ClusterUsage { cluster, uncounted, uncounted_total, .. } in &usage.clusters {
        let longest = uncounted.iter().sorted_by_key(|lapse| -lapse.hours.0).take(LAPSES).sorted_by_key(|it| it.from);
        for Lapse { from, to, hours, why } in longest {
            table.row([cluster, &whole_seconds(*from), &whole_seconds(*to), &spelled(*hours), why]);
        }
        if *uncounted_total > LAPSES {
            table.row([cluster, "", "", "", &format!("and {} more", uncounted_total - LAPSES)]);
        }
    }
    if table.is_empty() {
        return Ok(());
    }
    heading(out, "Not counted")?;
    table.write(out)
}

/// One row for each cluster and group. Each repeats its cluster's hours, so that no filter or import can lose them.
fn sheet(usage: &Usage) -> (Vec<String>, impl Iterator<Item = Vec<String>>) {
    let figures = usage.total.resources().map(|resource| format!("{resource} ({})", unit_of(resource)));
    let hours = ["from", "to", "watchedHours", "unwatchedHours", "gapHours", "ownershipGapHours"].map(Into::into);
    let header = ["cluster", usage.by.name()].map(Into::into).into_iter().chain(figures).chain(hours).collect();
    let rows = usage.clusters.iter().flat_map(move |ClusterUsage { cluster, cover, rows, .. }| {
        let Cover { watched_hours, unwatched_hours, gap_hours, ownership_gap_hours } = *cover;
        let hours = [watched_hours, unwatched_hours, gap_hours, ownership_gap_hours].map(Hours::precise);
        rows.iter().map(Some).chain(rows.is_empty().then_some(None)).map(move |row| {
            let figures =
                usage.total.resources().map(|name| row.map(|row| row.hours.precise(name)).unwrap_or_default());
            let names = [cluster.clone(), row.map(|row| row.name.clone()).unwrap_or_default()];
            let period = [usage.from, usage.to].map(|time| time.to_string());
            names.into_iter().chain(figures).chain(period).chain(hours.clone()).collect()
        })
    });
    (header, rows)
}

pub fn csv(out: &mut Out, usage: &Usage) -> Result<()> {
    let (header, mut rows) = sheet(usage);
    let mut csv = Csv::new(out, header)?;
    rows.try_for_each(|row| csv.row(row))?;
    csv.finish()
}

pub fn markdown(out: &mut Out, usage: &Usage) -> Result<()> {
    writeln!(out, "# {}\n", markdown_text(&title(usage)))?;
    caveats(usage).try_for_each(|caveat| writeln!(out, "**{}**\n", markdown_text(&caveat)))?;
    let (header, mut rows) = sheet(usage);
    let mut table = Markdown::new(&mut *out, header)?;
    rows.try_for_each(|row| table.row(row))?;
    if usage.cover.uncounted().0 == 0 {
        return Ok(());
    }
    writeln!(out, "\n## Not counted\n")?;
    let mut table = Markdown::new(out, ["cluster", "from", "to", "hours", "why"])?;
    usage.clusters.iter().try_for_each(|ClusterUsage { cluster, uncounted, .. }| {
        uncounted.iter().try_for_each(|Lapse { from, to, hours, why }| {
            table.row([cluster, &from.to_string(), &to.to_string(), &hours.precise(), why])
        })
    })
}
