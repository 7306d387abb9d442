//! What someone should look at, and what is not known.

use super::Screen;
use crate::{
    commands::report::{content::BudgetRow, gauge::in_words},
    output::{Tone, count, wrap},
};
use itertools::Itertools;
use std::io::{self, Write};

/// A kind of trouble, and who has it.
struct Finding {
    tone: Tone,
    title: &'static str,
    members: Vec<String>,
}

impl Screen<'_> {
    pub(super) fn attention(&mut self) -> io::Result<()> {
        let findings: Vec<_> = self.findings().into_iter().filter(|finding| !finding.members.is_empty()).collect();
        if !findings.is_empty() {
            writeln!(self.out)?;
        }
        for Finding { tone, title, members } in findings {
            let text = format!("{title} ({}): {}", members.len(), self.some_of(&members));
            self.item(tone, &text)?;
        }
        Ok(())
    }

    fn findings(&self) -> Vec<Finding> {
        let report = self.report;
        let budgets: Vec<_> = report.budgets().collect();
        let of_budgets = |members: fn(&BudgetRow) -> Vec<String>| -> Vec<String> {
            let each = |budget: &BudgetRow| {
                members(budget).into_iter().map(|member| format!("{member} by {}", budget.ruling.subject)).collect_vec()
            };
            budgets.iter().flat_map(each).collect()
        };
        let in_budgets = |names: fn(&BudgetRow) -> String| -> Vec<String> {
            let named = budgets.iter().map(|budget| (names(budget), &budget.ruling.subject));
            named
                .filter(|(names, _)| !names.is_empty())
                .map(|(names, subject)| format!("{names} in {subject}"))
                .collect()
        };
        let refused = of_budgets(|budget| {
            budget.refusing.iter().flatten().map(|it| format!("{} {}/{}", it.kind, it.namespace, it.name)).collect()
        });
        let pending = report.pending_pods().into_iter().flatten().map(|pod| format!("{}/{}", pod.namespace, pod.name));
        let orphaned = report.orphaned_pods().into_iter().flatten();
        let orphaned = orphaned.map(|pod| format!("{}/{} on {}", pod.namespace, pod.name, pod.node));
        let dangling = report.dangling_references().map(|row| {
            let target = row.target.unwrap_or_default();
            format!("{} {} in {} to {target}", row.members, row.member_resource, row.namespace)
        });
        let finding = |tone, title, members| Finding { tone, title, members };
        vec![
            finding(Tone::Bad, "Refused workloads", refused),
            finding(Tone::Warning, "Pending pods", pending.collect()),
            finding(Tone::Warning, "Pods on nodes that do not exist", orphaned.collect()),
            finding(Tone::Warning, "Dangling references", dangling.collect()),
            finding(Tone::Warning, "Limits that Kubernetes never enforces", in_budgets(|it| it.unenforced.join(", "))),
            finding(Tone::Plain, "Statuses that differ from our count", in_budgets(|it| in_words(&it.status_used))),
            finding(Tone::Plain, "Figures taken from a quota's status", in_budgets(|it| it.from_status.join(", "))),
            finding(Tone::Plain, "No CPU or no memory request", report.zero_request_workloads().unwrap_or_default()),
            finding(Tone::Plain, "Namespaces that nobody owns", report.unknown_namespaces().unwrap_or_default()),
        ]
    }

    /// Gaps that share their cause are listed together, as a partial dump has many.
    pub(super) fn gaps(&mut self) -> io::Result<()> {
        let gaps = self.report.gaps();
        if gaps.is_empty() {
            return Ok(());
        }
        writeln!(self.out)?;
        self.say(Tone::Unknown, &format!("{}. What depends on a gap is unknown, not zero.", count(gaps.len(), "gap")))?;
        let causes: Vec<_> = gaps.iter().map(|gap| &gap.why).unique().collect();
        for why in causes.iter().take(self.limit) {
            let members: Vec<_> = gaps.iter().filter(|gap| gap.why == **why).map(|gap| gap.what.clone()).collect();
            self.item(Tone::Plain, &format!("{}: {why}", self.some_of(&members)))?;
        }
        self.rest(causes.len(), "--all")
    }

    fn some_of(&self, members: &[String]) -> String {
        let shown = members.iter().take(self.limit).join(", ");
        match members.len().saturating_sub(self.limit) {
            0 => shown,
            rest => format!("{shown} and {rest} more (--all)"),
        }
    }

    /// Writes a sentence with a hanging indent.
    fn item(&mut self, tone: Tone, text: &str) -> io::Result<()> {
        for (index, line) in wrap(text, 2).iter().enumerate() {
            writeln!(self.out, "{} {}", if index == 0 { '-' } else { ' ' }, tone.paint(line))?;
        }
        Ok(())
    }
}
