//! `freeboard report`.

mod content;
mod fields;
mod formats;
mod gauge;
mod screen;

pub use content::Report;

use super::preflight::{ReleaseArgs, render};
use crate::{
    error::{Error, Exit, Result},
    flags::{SheetFormat, SheetOutputArgs},
    output::{Out, Tone, count, notice, warn},
    state::{Needs, Question},
};
use clap::ValueHint;
use freeboard_preflight::Answer;
use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

const EXAMPLES: &str = "\
It exits 0 whatever the verdicts, gaps or staleness, and shows them.

Examples:
  freeboard report
  freeboard report -n shop
  freeboard report --by tenant --config freeboard.yaml -o csv
  freeboard report --log fb.db --at 2026-03-01T10:00:00Z -o json
  kubectl get nodes,pods,namespaces,quota -A -o json | freeboard report --dump -";

/// Show who uses what, and what is left
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only this namespace's workloads and budgets
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Only this list, in full. JSON always has every list; CSV has one, by default the workloads
    #[arg(long, value_name = "LIST", value_enum)]
    by: Option<By>,
    /// Cut no list of the table short
    #[arg(long)]
    all: bool,
    /// Also write the report into this folder, as dated JSON and Markdown files
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output_dir: Option<PathBuf>,
    /// Add the verdict on this release, as `freeboard preflight -f` gives it; may repeat
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath, help_heading = "Release")]
    preflight: Vec<PathBuf>,
    #[command(flatten)]
    release: ReleaseArgs,
    #[command(flatten)]
    output: SheetOutputArgs,
    #[command(flatten)]
    question: Question,
}

/// What requests are summed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum By {
    #[value(alias = "nodes")]
    Node,
    #[value(alias = "namespaces")]
    Namespace,
    #[value(alias = "workloads")]
    Workload,
    #[value(alias = "tenants")]
    Tenant,
    #[value(alias = "owners")]
    Owner,
}

/// The report, with the verdict on a release if one was given.
#[derive(serde::Serialize)]
struct Whole<'a> {
    #[serde(flatten)]
    report: &'a Report<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preflight: Option<&'a Answer>,
}

impl Whole<'_> {
    fn markdown(&self, by: Option<By>, out: &mut impl Write) -> io::Result<()> {
        formats::markdown(self.report, by, out)?;
        self.preflight.map_or(Ok(()), |answer| render::markdown(answer, out))
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let (state, preflight) = if args.preflight.is_empty() {
        let needs = Needs { namespaces: args.namespace.iter().cloned().collect(), ..Needs::default() };
        let state = args.question.ask_with(&needs)?;
        args.namespace.iter().try_for_each(|name| content::check_namespace(&state.view, name))?;
        (state, None)
    } else {
        let (state, answer) = args.release.judge(&args.preflight, args.namespace.as_deref(), &args.question)?;
        (state, Some(answer))
    };
    let report = Report::new(&state, args.namespace.as_deref());
    let whole = Whole { report: &report, preflight: preflight.as_ref() };
    if let Some(folder) = &args.output_dir {
        let stem = file_stem(&report);
        save(folder, &format!("{stem}.json"), |file| formats::json(&whole, file))?;
        save(folder, &format!("{stem}.md"), |file| whole.markdown(None, file))?;
    }
    let mut out = Out::new();
    match args.output.format {
        SheetFormat::Table => {
            screen::write(&report, args.by, args.all, &mut out)?;
            if let Some(answer) = &preflight {
                write!(out, "\n{} ", Tone::Strong.paint("Preflight"))?;
                render::screen(answer, args.question.dump.may_be_complete(), &mut out)?;
            }
        }
        SheetFormat::Json => formats::json(&whole, &mut out)?,
        SheetFormat::Markdown => whole.markdown(args.by, &mut out)?,
        SheetFormat::Csv => {
            formats::csv(&report, args.by.unwrap_or(By::Workload), &mut out)?;
            warn_of_doubts(&report);
            if let Some(answer) = &preflight {
                warn(format!("CSV has no place for the release's verdict, which is {}", answer.verdict.name()));
            }
        }
    }
    out.flush()?;
    Ok(Exit::Done)
}

/// Writes the default table.
pub fn write_table(report: &Report, out: &mut Out) -> io::Result<()> {
    screen::write(report, None, false, out)
}

/// CSV has no place for them.
fn warn_of_doubts(report: &Report) {
    if let Some(stale) = &report.state.stale {
        warn(format!("these figures are stale: {stale}"));
    }
    let gaps = report.gaps().len();
    if gaps > 0 {
        warn(format!(
            "the report has {}, and an unknown figure is an empty cell; -o table lists them",
            count(gaps, "gap")
        ));
    }
}

fn file_stem(report: &Report) -> String {
    let about = report.namespace.map(|name| format!("-{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "-")));
    let time = report.state.at.strftime("%Y-%m-%dT%H%M%SZ");
    format!("freeboard-{}{}-{time}", report.state.view.cluster(), about.unwrap_or_default())
}

/// Writes a file under another name first, so that nobody ever reads half a report.
fn save(folder: &Path, name: &str, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
    let (path, partial) = (folder.join(name), folder.join(format!(".{name}.{}", std::process::id())));
    let attempt = || {
        fs::create_dir_all(folder)?;
        let mut file = BufWriter::new(File::create(&partial)?);
        write(&mut file)?;
        file.flush()?;
        fs::rename(&partial, &path)
    };
    attempt().map_err(|error| {
        let _ = fs::remove_file(&partial);
        Error::usage(format!("cannot write {}: {error}", path.display())).remedy("choose another --output-dir")
    })?;
    notice(Tone::Good, "wrote", path.display());
    Ok(())
}
