//! The report as JSON, Markdown and CSV.

use super::{
    By, Report,
    fields::{Field, Fields, List},
};
use crate::{
    figures::UNKNOWN,
    output::{Csv, Markdown, markdown_text},
};
use freeboard_model::resources::{CPU, MEMORY};
use itertools::Itertools;
use serde::{Serialize, Serializer, ser::SerializeMap};
use std::{
    cell::RefCell,
    collections::BTreeSet,
    io::{self, Write},
};

/// Writes a value, which is or holds a report, as indented JSON.
pub fn json(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let mut head = self.preamble().into_iter().chain(self.sums()).filter(|(_, field)| field.is_present());
        head.try_for_each(|(key, field)| map.serialize_entry(key, &field))?;
        let add_list = |map: &mut S::SerializeMap, List { key, rows, .. }: List| match rows {
            Some(rows) => map.serialize_entry(key, &Streamed(RefCell::new(rows.map(Object)))),
            None => Ok(()),
        };
        self.lists().into_iter().try_for_each(|list| add_list(&mut map, list))?;
        for (key, _, names) in self.name_lists() {
            names.iter().try_for_each(|names| map.serialize_entry(key, names))?;
        }
        add_list(&mut map, self.gap_list())?;
        map.end()
    }
}

/// An array whose members are made as it is written.
struct Streamed<I>(RefCell<I>);

impl<I: Iterator<Item: Serialize>> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}

struct Object(Fields);

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().filter(|(_, field)| field.is_present()).map(|(key, field)| (key, field)))
    }
}

impl Serialize for Field {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(serializer),
            Self::Flag(flag) => flag.serialize(serializer),
            Self::Count(count) => count.serialize(serializer),
            Self::Amounts(Some(list)) => {
                serializer.collect_map(list.iter().map(|(name, it)| (name, it.spelled_for(name))))
            }
            Self::Names(names) => names.serialize(serializer),
            Self::Workloads(workloads) => workloads.serialize(serializer),
            Self::Amounts(None) | Self::Unknown | Self::Nothing => serializer.serialize_none(),
        }
    }
}

impl Field {
    fn is_present(&self) -> bool {
        !matches!(self, Self::Amounts(None) | Self::Unknown | Self::Nothing)
    }

    /// As one cell, or none if it is unknown.
    fn text(&self) -> Option<String> {
        Some(match self {
            Self::Text(text) => text.clone(),
            Self::Flag(flag) => flag.to_string(),
            Self::Count(count) => count.to_string(),
            Self::Amounts(list) => list.as_ref()?.to_string(),
            Self::Names(names) => names.join("; "),
            Self::Workloads(all) => all.iter().map(|it| format!("{} {}/{}", it.kind, it.namespace, it.name)).join("; "),
            Self::Unknown => return None,
            Self::Nothing => String::new(),
        })
    }

    fn text_or_unknown(&self) -> String {
        self.text().unwrap_or_else(|| UNKNOWN.into())
    }
}

/// Writes the whole report, or one list of it, as Markdown.
pub fn markdown(report: &Report, by: Option<By>, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "# Capacity of {}\n", markdown_text(report.state.view.cluster()))?;
    for (key, field) in report.preamble().into_iter().filter(|(_, field)| field.is_present()) {
        writeln!(out, "{}", format!("- {key}: {}", markdown_text(&field.text_or_unknown())).trim_end())?;
    }
    writeln!(out, "\n## Cluster\n\nThe residual is no scheduling guarantee: a pod must fit on one node.\n")?;
    let mut sums = Markdown::new(&mut *out, ["figure", "resources"])?;
    report.sums().into_iter().try_for_each(|(key, field)| sums.row([key, &field.text_or_unknown()]))?;
    let none = if report.gaps().is_empty() { "None." } else { "None seen, but there are gaps." };
    if let Some(by) = by {
        markdown_list(report.list_by(by), none, out)?;
    } else {
        report.lists().into_iter().try_for_each(|list| markdown_list(list, none, out))?;
        for (key, title, names) in report.name_lists() {
            let rows =
                names.map(|names| Box::new(names.into_iter().map(|name| vec![("name", Field::Text(name))])) as _);
            markdown_list(List { key, title, blank: vec![("name", Field::Nothing)], rows }, none, out)?;
        }
    }
    markdown_list(report.gap_list(), none, out)
}

fn markdown_list(List { title, blank, rows, .. }: List, none: &str, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\n## {title}\n")?;
    let Some(mut rows) = rows.map(Iterator::peekable) else { return writeln!(out, "Unknown.") };
    if rows.peek().is_none() {
        return writeln!(out, "{none}");
    }
    let mut table = Markdown::new(out, blank.iter().map(|(key, _)| key))?;
    rows.try_for_each(|row| table.row(row.iter().map(|(_, field)| field.text_or_unknown())))
}

/// Writes one list as CSV. A resource list takes a column for each resource, such as `requests.cpu`.
pub fn csv(report: &Report, by: By, out: &mut impl Write) -> io::Result<()> {
    let List { blank, rows, .. } = report.list_by(by);
    let resources = resources_by_field(&blank, rows.into_iter().flatten());
    let header = blank.iter().zip(&resources).flat_map(|((key, _), resources)| match resources {
        Some(names) => names.iter().map(|name| format!("{key}.{name}")).collect(),
        None => vec![(*key).to_owned()],
    });
    let mut sheet = Csv::new(out, header)?;
    for row in report.list_by(by).rows.into_iter().flatten() {
        sheet.row(row.iter().zip(&resources).flat_map(|((_, field), resources)| match (field, resources) {
            (Field::Amounts(Some(list)), Some(names)) => {
                names.iter().map(|name| list.amount(name).spelled_for(name)).collect()
            }
            (_, Some(names)) => vec![String::new(); names.len()],
            (_, None) => vec![field.text().unwrap_or_default()],
        }))?;
    }
    sheet.finish()
}

/// For each field that is a resource list, the resources that any row has in it.
fn resources_by_field(blank: &Fields, rows: impl Iterator<Item = Fields>) -> Vec<Option<BTreeSet<String>>> {
    let at_least =
        |(_, field): &(_, Field)| matches!(field, Field::Amounts(_)).then(|| [CPU, MEMORY].map(String::from).into());
    let mut resources: Vec<Option<BTreeSet<_>>> = blank.iter().map(at_least).collect();
    for row in rows {
        for ((_, field), names) in row.iter().zip(&mut resources) {
            if let (Field::Amounts(Some(list)), Some(names)) = (field, names) {
                names.extend(list.iter().map(|(name, _)| name.to_owned()));
            }
        }
    }
    resources
}
