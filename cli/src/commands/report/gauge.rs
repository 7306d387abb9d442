//! Use as people read it: a rounded figure, a percentage and a bar.

use crate::{
    figures::{Figure, UNKNOWN},
    output::{Cell, Column, Tone, terminal_width},
};
use freeboard_model::{Quantity, Resources, config::Percent};
use itertools::Itertools;

/// From this width on, bars are long.
const WIDE: usize = 110;

/// An amount to about three digits: `13.5` cores, `39.1Gi`. The other formats are exact.
pub fn rounded(resource: &str, amount: Quantity) -> String {
    const UNITS: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let (mut number, mut unit) = (amount.as_f64(), 0);
    while Quantity::is_in_bytes(resource) && number >= 1024.0 && unit + 1 < UNITS.len() {
        (number, unit) = (number / 1024.0, unit + 1);
    }
    let decimals = [100.0, 10.0, 1.0].into_iter().take_while(|limit| number < *limit).count();
    let digits = format!("{number:.decimals$}");
    let digits = if decimals > 0 { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits };
    format!("{digits}{}", UNITS[unit])
}

/// A resource list in a sentence: `6 cpu, 20Gi memory`. Devices come last.
pub fn in_words(list: &Resources) -> String {
    let in_order = list.iter().sorted_by_key(|(name, _)| name.contains('/'));
    in_order.map(|(name, amount)| format!("{} {name}", rounded(name, amount))).join(", ")
}

/// One resource of a figure.
pub fn amount(figure: &Figure, resource: &str) -> Option<Quantity> {
    figure.as_ref().map(|list| list.amount(resource))
}

/// A rounded amount, or `unknown`.
pub fn figure(resource: &str, amount: Option<Quantity>) -> Cell {
    amount.map_or_else(Cell::unknown, |amount| rounded(resource, amount).into())
}

/// A part of a whole.
#[derive(Clone, Copy)]
pub struct Gauge<'a> {
    pub resource: &'a str,
    pub part: Option<Quantity>,
    pub whole: Option<Quantity>,
}

impl<'a> Gauge<'a> {
    pub fn of(resource: &'a str, part: &Figure, whole: &Figure) -> Self {
        Self { resource, part: amount(part, resource), whole: amount(whole, resource) }
    }

    /// The columns of a figure, its percentage and its bar.
    pub fn columns(title: &str) -> [Column; 3] {
        [Column::figure(title), Column::figure("%"), Column::word("").spare()]
    }

    /// The share in thousandths, rounded down so that only what is full reads 100%.
    pub fn permille(self) -> Option<i128> {
        self.part?.millis().saturating_mul(1000).checked_div(self.whole?.millis())
    }

    /// `part`, the percentage and the bar.
    pub fn cells(self, warn_at: Percent) -> [Cell; 3] {
        self.after(figure(self.resource, self.part), warn_at)
    }

    /// `part/whole`, the percentage and the bar.
    pub fn cells_with_whole(self, warn_at: Percent) -> [Cell; 3] {
        let spell = |amount: Option<Quantity>| amount.map_or(UNKNOWN.into(), |amount| rounded(self.resource, amount));
        let both = Cell::from(format!("{}/{}", spell(self.part), spell(self.whole)));
        self.after(if self.part.or(self.whole).is_some() { both } else { Cell::unknown() }, warn_at)
    }

    fn after(self, figure: Cell, warn_at: Percent) -> [Cell; 3] {
        let (Some(permille), Some(part), Some(whole)) = (self.permille(), self.part, self.whole) else {
            return [figure, "".into(), "".into()];
        };
        let tone = match permille {
            1000.. => Tone::Bad,
            _ if warn_at.is_reached(part, whole) => Tone::Warning,
            _ => Tone::Good,
        };
        let percentage = match permille / 10 {
            0 if part > Quantity::ZERO => "<1%".into(),
            1000.. => ">999%".into(),
            percent => format!("{percent}%"),
        };
        let length = if terminal_width().is_some_and(|width| width < WIDE) { 5 } else { 10 };
        [figure, percentage.into(), Cell::toned(bar(permille, length), tone)]
    }
}

/// In eighths of a character, rounded down like the percentage.
fn bar(permille: i128, length: usize) -> String {
    const EIGHTHS: [char; 9] = ['·', '▏', '▎', '▍', '▌', '▋', '▊', '▉', '█'];
    let filled = permille.clamp(0, 1000) as usize * length * 8 / 1000;
    (0..length).map(|place| EIGHTHS[filled.saturating_sub(place * 8).min(8)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_rounded_to_what_people_read() {
        for (resource, exact, shown) in [
            ("cpu", "1m", "0.001"),
            ("cpu", "13500m", "13.5"),
            ("cpu", "0", "0"),
            ("pods", "550000", "550000"),
            ("memory", "40038Mi", "39.1Gi"),
            ("requests.storage", "100Gi", "100Gi"),
            ("memory", "1G", "954Mi"),
        ] {
            assert_eq!(rounded(resource, exact.parse().unwrap()), shown);
        }
    }

    #[test]
    fn only_what_is_used_up_has_a_full_bar() {
        assert_eq!(
            [0, 500, 999, 1000, 2500].map(|permille| bar(permille, 4)),
            ["····", "██··", "███▉", "████", "████"]
        );
    }
}
