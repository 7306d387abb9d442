//! Progress on standard error.

use super::plain;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::{
    io::{self, IsTerminal, Read},
    thread,
    time::Duration,
};

/// Work that ends sooner shows no progress, which would only flicker.
const BRIEF: Duration = Duration::from_millis(300);
const SPIN: Duration = Duration::from_millis(120);

/// A line of progress. It shows only when standard error is a terminal, and is wiped when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// For work of unknown length.
    pub fn spinner(doing: &str) -> Self {
        Self::new(doing, None, "{spinner} {msg} {elapsed}")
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
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        let bar = bar.with_style(style).with_message(plain(doing).into_owned());
        if io::stderr().is_terminal() {
            let later = bar.downgrade();
            thread::spawn(move || {
                thread::sleep(BRIEF);
                if let Some(bar) = later.upgrade() {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.enable_steady_tick(SPIN);
                }
            });
        }
        Self(bar)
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
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
