//! `freeboard report`.

mod content;
mod fields;
mod formats;
mod gauge;
mod screen;

pub use content::Report;

use crate::{
    error::{Error, Exit, Result},
    flags::{SheetFormat, SheetOutputArgs},
    output::{Out, Tone, count, notice, warn},
    state::{Needs, Question},
};
use clap::ValueHint;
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

pub fn run(args: Args) -> Result<Exit> {
    let state =
        args.question.ask_with(&Needs { namespaces: args.namespace.iter().cloned().collect(), ..Needs::default() })?;
    let report = Report::new(&state, args.namespace.as_deref())?;
    if let Some(folder) = &args.output_dir {
        let stem = file_stem(&report);
        save(folder, &format!("{stem}.json"), |file| formats::json(&report, file))?;
        save(folder, &format!("{stem}.md"), |file| formats::markdown(&report, None, file))?;
    }
    let mut out = Out::new();
    match args.output.format {
        SheetFormat::Table => screen::write(&report, args.by, args.all, &mut out)?,
        SheetFormat::Json => formats::json(&report, &mut out)?,
        SheetFormat::Markdown => formats::markdown(&report, args.by, &mut out)?,
        SheetFormat::Csv => {
            formats::csv(&report, args.by.unwrap_or(By::Workload), &mut out)?;
            warn_of_doubts(&report);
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
