//! The pieces that the audit commands' answers are laid out with.

use crate::output::{Out, Tone, wrap};
use itertools::Itertools;
use std::io::{Result, Write};

/// A word that gives the answer, with the sentence that explains it hanging beside it.
pub fn paragraph(out: &mut Out, tone: Tone, word: &str, sentence: &str) -> Result<()> {
    let indent = word.len() + 2;
    writeln!(out, "{}  {}", tone.paint(word), wrap(sentence, indent).join(&format!("\n{:indent$}", "")))
}

/// A title, after an empty line.
pub fn heading(out: &mut Out, title: &str) -> Result<()> {
    writeln!(out, "\n{}", Tone::Strong.paint(title))
}

/// A list under a title, or nothing if it is empty.
pub fn bullets(out: &mut Out, title: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    for (index, item) in items.into_iter().enumerate() {
        if index == 0 {
            heading(out, title)?;
        }
        paragraph(out, Tone::Plain, "-", item.as_ref())?;
    }
    Ok(())
}

/// A length of time in its two largest units: `3d 4h`, `12m 5s`.
pub fn length_of_time(seconds: u64) -> String {
    let parts = [(seconds / 86_400, "d"), (seconds / 3_600 % 24, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s")];
    let largest = parts.into_iter().skip_while(|(amount, _)| *amount == 0).take(2).filter(|(amount, _)| *amount > 0);
    Some(largest.map(|(amount, unit)| format!("{amount}{unit}")).join(" "))
        .filter(|_| seconds > 0)
        .unwrap_or("0s".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_of_time_keeps_its_two_largest_units() {
        assert_eq!([0, 59, 3_600, 3_725, 90_061].map(length_of_time), ["0s", "59s", "1h", "1h 2m", "1d 1h"]);
    }
}
