//! Rows as CSV and as Markdown, in which anyone's text stays text.

use super::plain;
use std::{
    borrow::Cow,
    io::{self, Write},
};

/// Writes CSV that a spreadsheet runs nothing of.
pub struct Csv<W: Write>(csv::Writer<W>);

impl<W: Write> Csv<W> {
    /// Starts with the header.
    pub fn new(out: W, header: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<Self> {
        let mut sheet = Self(csv::Writer::from_writer(out));
        sheet.row(header)?;
        Ok(sheet)
    }

    /// Writes a row. An unknown figure is an empty cell.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        for cell in cells {
            self.0.write_field(&*without_formula(cell.as_ref()))?;
        }
        Ok(self.0.write_record(None::<&[u8]>)?)
    }

    /// Writes what is still buffered.
    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Puts an apostrophe before what a spreadsheet would take for a formula, also where it splits cells at semicolons.
fn without_formula(text: &str) -> Cow<'_, str> {
    let is_negative_figure =
        |part: &str| part.strip_prefix('-').is_some_and(|rest| rest.parse::<freeboard_model::Quantity>().is_ok());
    let is_formula = |part: &str| {
        part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            && !is_negative_figure(part)
    };
    let text = plain(text);
    if !text.split(';').any(is_formula) {
        return text;
    }
    let parts = text.split(';').map(|part| format!("{}{part}", if is_formula(part) { "'" } else { "" }));
    parts.collect::<Vec<_>>().join(";").into()
}

/// Writes a Markdown table.
pub struct Markdown<W: Write>(W);

impl<W: Write> Markdown<W> {
    /// Starts with the header.
    pub fn new(out: W, header: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<Self> {
        let header: Vec<_> = header.into_iter().collect();
        let mut table = Self(out);
        table.row(&header)?;
        writeln!(table.0, "|{}", "---|".repeat(header.len()))?;
        Ok(table)
    }

    /// Writes a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        cells.into_iter().try_for_each(|cell| write!(self.0, "| {} ", markdown_text(cell.as_ref())))?;
        writeln!(self.0, "|")
    }
}

/// Escapes text so that, inside a line of Markdown, it makes no cell, link, emphasis or HTML.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in plain(text).chars() {
        if "\\`*_[]<>|&~$#".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_csv_cell_is_never_a_formula() {
        let mut text = Vec::new();
        let mut sheet = Csv::new(&mut text, ["a", "b", "c", "d"]).unwrap();
        sheet.row(["=1+1", " @x", "-500m", "-1+2"]).unwrap();
        sheet.row(["a,\"b\"", "\t=1", "x;+1", ""]).unwrap();
        sheet.finish().unwrap();
        let expected = "a,b,c,d\n'=1+1,' @x,-500m,'-1+2\n\"a,\"\"b\"\"\",\\t=1,x;'+1,\n";
        assert_eq!(String::from_utf8(text).unwrap(), expected);
    }

    #[test]
    fn a_markdown_cell_stays_one_cell_of_text() {
        let mut text = Vec::new();
        Markdown::new(&mut text, ["a", "b"]).unwrap().row(["x|y\nz\\", "<b>[l](u)"]).unwrap();
        let expected = "| a | b |\n|---|---|\n| x\\|y\\\\nz\\\\ | \\<b\\>\\[l\\](u) |\n";
        assert_eq!(String::from_utf8(text).unwrap(), expected);
    }
}
