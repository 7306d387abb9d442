//! Tables that fit the terminal.

use super::{
    Tone, plain,
    text::{has_colour, terminal_width},
};
use comfy_table::{Attribute, CellAlignment, Color, ColumnConstraint, ContentArrangement, presets};
use std::io::{self, Write};

/// The space between two columns.
const GAP: u16 = 2;
/// The longest that most of Kubernetes' names may be.
const WIDEST_NAME: u16 = 63;

/// A column: its title, and what gives when the terminal is narrow.
#[derive(Clone, Debug)]
pub struct Column {
    title: String,
    alignment: CellAlignment,
    wraps: bool,
    need: Need,
}

/// How much a column is needed, from the first to go to those that stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Extra,
    Spare,
    Essential,
}

impl Column {
    /// Names and sentences, which wrap when they must.
    pub fn text(title: impl Into<String>) -> Self {
        Self { title: title.into(), alignment: CellAlignment::Left, wraps: true, need: Need::Essential }
    }

    /// Short words, which never wrap.
    pub fn word(title: impl Into<String>) -> Self {
        Self { wraps: false, ..Self::text(title) }
    }

    /// Numbers, which are set to the right and never wrap.
    pub fn figure(title: impl Into<String>) -> Self {
        Self { alignment: CellAlignment::Right, ..Self::word(title) }
    }

    /// Marks it to be left out, with all other spare columns, before anything wraps.
    #[must_use]
    pub fn spare(self) -> Self {
        Self { need: Need::Spare, ..self }
    }

    /// Marks it to be left out even before the spare columns.
    #[must_use]
    pub fn extra(self) -> Self {
        Self { need: Need::Extra, ..self }
    }
}

/// A cell. Its text is escaped, whoever wrote it.
#[derive(Clone, Debug)]
pub struct Cell(comfy_table::Cell);

impl Cell {
    /// A cell in a colour.
    pub fn toned(text: impl AsRef<str>, tone: Tone) -> Self {
        let cell = comfy_table::Cell::new(plain(text.as_ref()));
        Self(match tone {
            Tone::Plain => cell,
            Tone::Strong => cell.add_attribute(Attribute::Bold),
            Tone::Faint => cell.add_attribute(Attribute::Dim),
            Tone::Good => cell.fg(Color::DarkGreen),
            Tone::Warning => cell.fg(Color::DarkYellow),
            Tone::Bad => cell.fg(Color::DarkRed),
            Tone::Unknown => cell.fg(Color::DarkMagenta),
        })
    }

    /// A figure that is not known.
    pub fn unknown() -> Self {
        Self::toned("unknown", Tone::Unknown)
    }
}

impl<Text: AsRef<str>> From<Text> for Cell {
    fn from(text: Text) -> Self {
        Self::toned(text, Tone::Plain)
    }
}

/// A table without borders, as kubectl prints them.
pub struct Table {
    columns: Vec<Column>,
    rows: comfy_table::Table,
}

impl Table {
    /// An empty table. If no column has a title, it has no header.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        let mut rows = comfy_table::Table::new();
        rows.load_style(presets::NOTHING).force_no_tty().style_text_only();
        if columns.iter().any(|column| !column.title.is_empty()) {
            rows.set_header(columns.iter().map(|column| Cell::toned(&column.title, Tone::Strong).0));
        }
        Self { columns, rows }
    }

    /// Adds a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.rows.add_row(cells.into_iter().map(|cell| cell.into().0));
    }

    /// Whether it has no row.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Writes it, fitted to the terminal.
    pub fn write(mut self, out: &mut impl Write) -> io::Result<()> {
        if has_colour() {
            self.rows.enforce_styling();
        }
        self.fit(terminal_width());
        self.rows.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }

    fn fit(&mut self, width: Option<usize>) {
        let least_need = width.map_or(Need::Extra, |width| self.least_need_within(width));
        if let Some(width) = width {
            let width = width.try_into().unwrap_or(u16::MAX);
            self.rows.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        }
        for (index, (column, drawn)) in self.columns.iter().zip(self.rows.column_iter_mut()).enumerate() {
            drawn.set_padding((if index == 0 { 0 } else { GAP }, 0)).set_cell_alignment(column.alignment);
            if column.need < least_need {
                drawn.set_constraint(ColumnConstraint::Hidden);
            } else if !column.wraps {
                drawn.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
    }

    /// Which columns there is room for. A column that is wider than any name holds sentences, which may wrap.
    fn least_need_within(&self, width: usize) -> Need {
        let widths = self.rows.column_max_content_widths();
        let fits = |least: &Need| {
            let shown = self.columns.iter().zip(&widths).filter(|(column, _)| column.need >= *least);
            let wanted: usize = shown.map(|(_, &width)| usize::from(width.min(WIDEST_NAME) + GAP)).sum();
            wanted <= width + usize::from(GAP)
        };
        [Need::Extra, Need::Spare].into_iter().find(fits).unwrap_or(Need::Essential)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(width: Option<usize>) -> Vec<String> {
        let mut table = Table::new([Column::text("NAME"), Column::figure("CPU"), Column::word("").spare()]);
        table.row(["first second\n", "1500", "####"]);
        table.fit(width);
        table.rows.lines().map(|line| line.trim_end().into()).collect()
    }

    #[test]
    fn spare_columns_go_first_and_then_text_wraps() {
        assert_eq!(lines(None), ["NAME             CPU", "first second\\n  1500  ####"]);
        assert_eq!(lines(Some(26)), lines(None));
        assert_eq!(lines(Some(25)), ["NAME             CPU", "first second\\n  1500"]);
        assert_eq!(lines(Some(16)), ["NAME         CPU", "first       1500", "second\\n"]);
    }
}
