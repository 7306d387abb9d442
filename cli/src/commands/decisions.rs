//! `freeboard decisions`.

use crate::{
    error::{Exit, Result},
    flags::{Format, OutputArgs, check_order, parse_time},
    output::{Cell, Column, DecisionPrinter, Table, Tone, notice, warn, whole_seconds},
    state::{ClusterLog, Journal, Needs, Question},
};
use freeboard_model::{Stale, Standing};
use freeboard_proto::v1::{Decision, decision::Evidence};
use freeboard_runtime::{Start, Stop};
use jiff::Timestamp;
use std::time::Duration;
use wildmatch::WildMatch;

/// How soon `--follow` notices a stop or an expiry.
const POLL: Duration = Duration::from_millis(200);

const EXAMPLES: &str = "\
It exits 0 whatever the verdicts. If they are stale, it says so on standard error.

Examples:
  freeboard decisions
  freeboard decisions --log fb.db --subject 'quota/shop/*' --since 2h
  freeboard decisions --log kafka://kafka:9092 --type hold --follow -o json";

/// List the standing decision of every subject, or their history
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The history, replenishments too
    #[arg(long)]
    all: bool,
    /// The history from this time on, such as 2026-03-01 or "2h ago"
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// The history up to and including this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Then print new decisions as they are made; needs --log
    #[arg(long, short, conflicts_with_all = ["dump", "at"])]
    follow: bool,
    /// Only decisions of this type; may repeat. Replenishments are always history
    #[arg(long = "type", id = "type", value_name = "TYPE", value_enum, value_delimiter = ',')]
    types: Vec<Type>,
    /// Only subjects that match, with * and ?; may repeat
    #[arg(long = "subject", id = "subject", value_name = "GLOB")]
    subjects: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    question: Question,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Type {
    Headroom,
    Replenishment,
    Hold,
}

pub fn run(args: Args) -> Result<Exit> {
    check_order(("--since", args.since), ("--until", args.until))?;
    let mut listing = Listing::new(&args);
    let log = if args.follow { Some(args.question.required_log()?) } else { args.question.open_log()? };
    match log {
        Some(log) if args.follow => listing.follow(&log)?,
        Some(log) if args.wants_history() => listing.history_of(&log)?,
        Some(log) => {
            let decided = log.decided(args.question.at.time)?;
            listing.standing(&decided.standing)?;
            listing.say_if_stale(decided.stale)?;
        }
        None => match args.question.capture(&Needs::default())? {
            (_, made) if args.wants_history() => listing.history(&made)?,
            (state, _) => listing.standing(&std::mem::ManuallyDrop::new(state).standing)?,
        },
    }
    listing.finish()
}

impl Args {
    fn wants_history(&self) -> bool {
        self.all || self.since.is_some() || self.until.is_some() || self.types.contains(&Type::Replenishment)
    }
}

/// Prints what the flags select.
struct Listing<'a> {
    args: &'a Args,
    globs: Vec<WildMatch>,
    printer: DecisionPrinter,
    has_printed: bool,
    is_stale: bool,
}

impl<'a> Listing<'a> {
    fn new(args: &'a Args) -> Self {
        let globs = args.subjects.iter().map(|glob| WildMatch::new(glob)).collect();
        Self { args, globs, printer: DecisionPrinter::new(args.output.format), has_printed: false, is_stale: false }
    }

    fn selects(&self, decision: &Decision) -> bool {
        let Args { since, until, types, .. } = self.args;
        let its_type = match decision.evidence {
            Some(Evidence::Headroom(_)) => Type::Headroom,
            Some(Evidence::Replenishment(_)) => Type::Replenishment,
            Some(Evidence::Hold(_)) => Type::Hold,
            Some(Evidence::Heartbeat(_)) | None => return false,
        };
        let time = Timestamp::from(decision.time.unwrap_or_default());
        (types.is_empty() || types.contains(&its_type))
            && (self.globs.is_empty() || self.globs.iter().any(|glob| glob.matches(&decision.subject)))
            && since.is_none_or(|since| since <= time)
            && until.is_none_or(|until| time <= until)
    }

    fn history<'d>(&mut self, decisions: impl IntoIterator<Item = &'d Decision>) -> Result<()> {
        for decision in decisions {
            if self.selects(decision) {
                self.printer.print(decision)?;
                self.has_printed = true;
            }
        }
        Ok(())
    }

    fn standing(&mut self, standing: &Standing) -> Result<()> {
        if self.args.output.format == Format::Json || self.args.follow {
            return self.history(standing.decisions());
        }
        let [verdict, reason, since] = ["VERDICT", "REASON", "SINCE"].map(Column::word);
        let mut table = Table::new([
            Column::text("SUBJECT"),
            verdict,
            reason.spare(),
            since.extra(),
            Column::text("MESSAGE WHEN DECIDED"),
        ]);
        for decision in standing.decisions().filter(|decision| self.selects(decision)) {
            table.row([
                Cell::from(&decision.subject),
                Cell::toned(decision.verdict().name(), decision.verdict().into()),
                Cell::from(&decision.reason),
                Cell::from(whole_seconds(decision.time.unwrap_or_default())),
                Cell::from(&decision.message),
            ]);
        }
        self.has_printed = !table.is_empty();
        if self.has_printed {
            table.write(self.printer.out())?;
        }
        Ok(())
    }

    fn history_of(&mut self, log: &ClusterLog) -> Result<()> {
        let Args { until, question, .. } = self.args;
        let end = until.iter().chain(&question.at.time).min().copied();
        self.read_history(log, log.frame_for(end)?.0)?;
        // What was decided up to a time in the past is complete, however old.
        if until.is_none() {
            self.say_if_stale(log.decided(end)?.stale)?;
        }
        Ok(())
    }

    /// Prints the history up to a frame, from the keyframe before `--since`.
    fn read_history(&mut self, log: &ClusterLog, last: u64) -> Result<Journal> {
        // Several frames may bear the very time of `--since`.
        let before = self.args.since.and_then(|since| since.checked_sub(Duration::from_nanos(1)).ok());
        let start = before.map(|time| log.frame_at(time)).transpose()?.flatten().map_or(Start::Oldest, Start::Frame);
        if start == Start::Oldest
            && let oldest = log.oldest()?
            && oldest.frame > 1
        {
            warn(format!("the log has been trimmed, so its history starts at {}", oldest.time));
        }
        let mut journal = Journal::new(log.log.read(&log.cluster, start)?);
        while !self.printer.is_closed()
            && let Some(decisions) = journal.next_up_to(last)?
        {
            self.history(&decisions)?;
        }
        Ok(journal)
    }

    fn follow(&mut self, log: &ClusterLog) -> Result<()> {
        let stop = Stop::on_signals()?;
        let head = log.head()?.frame;
        let mut journal = if self.args.wants_history() {
            self.read_history(log, head)?
        } else {
            let journal = log.journal_after(head)?;
            self.standing(journal.standing())?;
            journal
        };
        while !stop.is_requested() && !self.printer.is_closed() && !self.is_past_until(journal.standing()) {
            self.printer.flush()?;
            self.history(journal.follow(POLL)?.iter().flatten())?;
            self.say_if_stale(journal.standing().check_fresh(Timestamp::now()).err())?;
        }
        Ok(())
    }

    fn is_past_until(&self, standing: &Standing) -> bool {
        let reached = standing.tick().and_then(|tick| tick.time).map(Timestamp::from);
        self.args.until.zip(reached).is_some_and(|(until, reached)| reached > until)
    }

    /// Says when the decisions turn stale, and when they are valid again.
    fn say_if_stale(&mut self, stale: Option<Stale>) -> Result<()> {
        self.printer.flush()?;
        match (std::mem::replace(&mut self.is_stale, stale.is_some()), stale) {
            (false, Some(stale)) => warn(format!("these decisions are stale, so treat each as UNKNOWN: {stale}")),
            (true, None) => notice(Tone::Good, "note", "a new heartbeat has come, so the decisions are valid again"),
            _ => {}
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Exit> {
        self.printer.flush()?;
        if !self.has_printed && !self.args.follow && self.args.output.format == Format::Table {
            notice(Tone::Plain, "note", "no decision matches");
        }
        Ok(Exit::Done)
    }
}
