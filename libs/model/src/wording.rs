//! Pieces of sentences that decisions, preflight and commands share.

use std::fmt::Display;

/// A number and its noun: `1 node`, `3 nodes`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}
