//! What is decided: budgets, gates, replica counts and holds, the worst first.

use super::Screen;
use crate::{
    commands::report::{
        content::{BudgetRow, Ruling},
        gauge::Gauge,
    },
    output::{Cell, Column},
};
use freeboard_model::{Quantity, Resources, config::Percent};
use freeboard_proto::v1::Verdict;
use itertools::{Itertools, chain};
use std::{cmp::Reverse, io};

impl Screen<'_> {
    /// Each budget with all of its resources, or with the one that is tightest.
    pub(super) fn budgets(&mut self, in_full: bool) -> io::Result<()> {
        let urgency = |budget: &BudgetRow| {
            let is_refusing = budget.refusing.as_ref().is_some_and(|refused| !refused.is_empty());
            Reverse((is_refusing, severity(&budget.ruling), gauges(budget).iter().filter_map(|it| it.permille()).max()))
        };
        let (budgets, warn_at) = (self.report.budgets().sorted_by_cached_key(urgency), self.warn_at);
        let total = budgets.len();
        let rows = budgets.take(self.limit).flat_map(|budget| rows(&budget, in_full, warn_at));
        let resource = Column::text(if in_full { "RESOURCE" } else { "TIGHTEST" });
        let head = [Column::text("BUDGET"), Column::word("VERDICT"), Column::word("REASON").extra(), resource];
        self.table(&chain(head, Gauge::columns("USED")).collect_vec(), rows)?;
        self.rest(total, "--all")
    }

    pub(super) fn signals(&mut self) -> io::Result<()> {
        let signals = self.report.signals().sorted_by_key(|ruling| Reverse(severity(ruling)));
        let total = signals.len();
        let rows = signals.take(self.limit).map(|ruling| {
            // An open gate's message has the figures of when it opened, which would pass for today's.
            let why = match ruling.last_verdict {
                Some(last) => format!("{}, was {}", ruling.reason, last.name()),
                None if ruling.verdict != Verdict::Allow => ruling.message.clone(),
                None => ruling.reason.clone() + &ruling.replicas.map(|count| format!(": {count}")).unwrap_or_default(),
            };
            vec![Cell::from(&ruling.subject), verdict(&ruling), why.into()]
        });
        self.table(&[Column::text("SIGNAL"), Column::word("VERDICT"), Column::text("WHY")], rows)?;
        self.rest(total, "--all")
    }
}

fn severity(ruling: &Ruling) -> u8 {
    ruling.last_verdict.unwrap_or(ruling.verdict).gravity()
}

fn verdict(ruling: &Ruling) -> Cell {
    Cell::toned(ruling.verdict.name(), ruling.verdict.into())
}

/// Every resource that is limited or used. One that Kubernetes never counts is named under what needs attention.
fn gauges(budget: &BudgetRow) -> Vec<Gauge<'_>> {
    let names = budget.hard.iter().chain([&budget.used]).flat_map(Resources::iter).map(|(name, _)| name);
    let counted = names.sorted().dedup().filter(|name| !budget.unenforced.iter().any(|other| other == name));
    let limit = |name| budget.hard.as_ref().and_then(|hard| hard.get(name));
    counted.map(|resource| Gauge { resource, part: budget.used.get(resource), whole: limit(resource) }).collect()
}

/// What is used up goes before what is unknown, and that before the rest.
fn tightness(gauge: &Gauge) -> (u8, Option<i128>) {
    let rank = match (gauge.part, gauge.whole) {
        (Some(used), Some(hard)) if used >= hard && used > Quantity::ZERO => 2,
        (None, _) => 1,
        _ => 0,
    };
    (rank, gauge.permille())
}

fn rows(budget: &BudgetRow, in_full: bool, warn_at: Percent) -> Vec<Vec<Cell>> {
    let ruling = &budget.ruling;
    let mut head = Some([Cell::from(&ruling.subject), verdict(ruling), Cell::from(&ruling.reason)]);
    let mut gauges = gauges(budget);
    if !in_full {
        gauges = gauges.into_iter().rev().max_by_key(tightness).into_iter().collect();
    }
    let lines = gauges.into_iter().map(|gauge| {
        let is_unlimited = budget.hard.is_some() && gauge.whole.is_none();
        let cells = if is_unlimited { gauge.cells(warn_at) } else { gauge.cells_with_whole(warn_at) };
        chain!(head.take().unwrap_or_else(|| [""; 3].map(Cell::from)), [gauge.resource.into()], cells).collect()
    });
    let lines: Vec<_> = lines.collect();
    head.map_or(lines, |head| vec![head.into()])
}
