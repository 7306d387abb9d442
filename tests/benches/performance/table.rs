//! The table of results, and the statistics in it.

use std::time::Duration;

pub const MIB: f64 = (1 << 20) as f64;

/// What a figure, or its ratio to the reference, should be.
#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
    None,
}

impl Goal {
    fn judge(self, value: f64) -> String {
        let (bound, is_met) = match self {
            Self::AtMost(most) => (format!("≤ {most}"), value <= most),
            Self::AtLeast(least) => (format!("≥ {least}"), value >= least),
            Self::None => return String::new(),
        };
        if is_met { bound } else { format!("{bound}, **missed**") }
    }
}

pub fn open() {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split(": ").nth(1));
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    println!("{cores} cores of {}\n", model.unwrap_or("an unknown processor"));
    println!("| Work | freeboard | Reference | Ratio | Goal |\n|---|---|---|---|---|");
}

/// A figure beside its reference. The goal is for their ratio.
pub fn compare(work: &str, unit: &str, ours: f64, (name, theirs): (&str, f64), goal: Goal) {
    let (ratio, verdict) = (rounded(ours / theirs), goal.judge(ours / theirs));
    println!("| {work} | {} {unit} | {name}: {} {unit} | {ratio} | {verdict} |", rounded(ours), rounded(theirs));
}

/// A figure that has no reference.
pub fn state(work: &str, unit: &str, ours: f64, goal: Goal) {
    println!("| {work} | {} {unit} | | | {} |", rounded(ours), goal.judge(ours));
}

/// With three significant digits, or whole.
fn rounded(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    format!("{value:.*}", decimals.max(0.0) as usize)
}

/// The sample that so many percent of all do not exceed.
pub fn percentile(samples: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut sorted: Vec<_> = samples.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(samples, 50)
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
