//! Progress on standard error.

use super::plain;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{io::Read, time::Duration};

const SPIN: Duration = Duration::from_millis(120);

/// A line of progress. It shows only when standard error is a terminal, and is wiped when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// For work of unknown length.
    pub fn spinner(doing: &str) -> Self {
        let progress = Self::new(doing, None, "{spinner} {msg} {elapsed}");
        if !progress.0.is_hidden() {
            progress.0.enable_steady_tick(SPIN);
        }
        progress
    }

    /// For so many steps.
    pub fn steps(doing: &str, total: u64) -> Self {
        Self::new(doing, Some(total), "{msg} {wide_bar} {percent:>3}%")
    }

    /// For an input of so many bytes, if that is known.
    pub fn bytes(doing: &str, total: Option<u64>) -> Self {
        let template = if total.is_some() { "{msg} {wide_bar} {bytes} of {total_bytes}" } else { "{msg} {bytes}" };
        Self::new(doing, total, template)
    }

    fn new(doing: &str, total: Option<u64>, template: &str) -> Self {
        let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        Self(bar.with_style(style).with_message(plain(doing).into_owned()).with_finish(ProgressFinish::AndClear))
    }

    /// Says how much is done. It is cheap enough for every record.
    pub fn set(&self, done: u64) {
        self.0.set_position(done);
    }

    /// Changes the total.
    pub fn set_total(&self, total: u64) {
        self.0.set_length(total);
    }

    /// Counts the bytes that are read from an input.
    pub fn counting<R: Read>(&self, input: R) -> impl Read + use<R> {
        self.0.wrap_read(input)
    }

    /// Takes the line away while something else is printed.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}
