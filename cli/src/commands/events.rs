//! `freeboard events`.

use crate::{
    audit::{Extent, Moment, records::Records},
    error::{Exit, Result},
    flags::{AuditArgs, check_order, parse_time},
    output::Out,
    state::ClusterLog,
};
use freeboard_proto::v1::{Event, JournalEntry, Projection, event};
use freeboard_runtime::{Framed, Start};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use std::io::Write;
use wildmatch::WildMatch;

const EXAMPLES: &str = "\
Each line is a record in protobuf's canonical JSON, after its frame, time, offset and key. A tick of events also has
its hash in hexadecimal, as `head`.

Examples:
  freeboard events --log fb.db --frame 42
  freeboard events --log fb.db --key 'pods/shop/*' --since 2h
  freeboard events --log fb.db --key config | jq '.config.json | fromjson'";

/// Print a log's raw events as JSON lines
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only this frame
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["since", "until"])]
    frame: Option<u64>,
    /// From this time on, such as 2026-03-01 or "2h ago"
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Up to and including this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Only records whose key matches, with * and ?, such as 'nodes/*'; may repeat
    #[arg(long = "key", id = "key", value_name = "GLOB")]
    keys: Vec<String>,
    /// What to print: the events, or what was computed from them
    #[arg(long, value_enum, default_value_t)]
    topic: FramedTopic,
    /// The only format
    #[arg(short = 'o', long, value_name = "FORMAT", value_parser = ["json", "table"], hide = true)]
    output: Option<String>,
    #[command(flatten)]
    source: AuditArgs,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum FramedTopic {
    #[default]
    Events,
    Projections,
    Journal,
}

#[derive(Serialize)]
struct Line<'a, Record> {
    #[serde(flatten)]
    at: Moment,
    offset: u64,
    key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    head: Option<String>,
    #[serde(flatten)]
    record: Record,
}

pub fn run(args: Args) -> Result<Exit> {
    check_order(("--since", args.since), ("--until", args.until))?;
    let (log, mut out) = (args.source.open()?, Out::new());
    let printed = match args.topic {
        FramedTopic::Events => print(&args, &log, &mut out, |event: &Event| match &event.kind {
            Some(event::Kind::Tick(tick)) => Some(hex::encode(&tick.hash)),
            _ => None,
        }),
        FramedTopic::Projections => print(&args, &log, &mut out, |_: &Projection| None),
        FramedTopic::Journal => print(&args, &log, &mut out, |_: &JournalEntry| None),
    };
    out.flush()?;
    printed.map(|()| Exit::Done)
}

fn print<R: Framed + Serialize>(
    args: &Args,
    log: &ClusterLog,
    out: &mut Out,
    head_of: fn(&R) -> Option<String>,
) -> Result<()> {
    let globs: Vec<_> = args.keys.iter().map(|glob| WildMatch::new(glob)).collect();
    let mut records = Records::<R>::open(log, start::<R>(args, log)?)?;
    while !out.is_closed()
        && let Some((at, entries)) = records.next_frame()?
        && args.until.is_none_or(|until| at.time <= until.into())
    {
        for entry in entries.iter().filter(|entry| globs.is_empty() || globs.iter().any(|it| it.matches(&entry.key))) {
            let record = records.decode(at, entry)?;
            out.json_line(&Line { at, offset: entry.offset, key: &entry.key, head: head_of(&record), record })?;
        }
        if args.frame.is_some() {
            break;
        }
    }
    Ok(())
}

fn start<R: Framed>(args: &Args, log: &ClusterLog) -> Result<Start> {
    let extent = Extent::of(log, R::TOPIC)?;
    extent.check_overlap(&log.cluster, args.since, args.until)?;
    if let Some(frame) = args.frame {
        let is_held = (extent.first.frame..=extent.last.frame).contains(&frame);
        let missing = || extent.refuse(&log.cluster, &format!("has no frame {frame}"));
        return is_held.then(|| Start::After(frame.saturating_sub(1))).ok_or_else(missing);
    }
    // Several frames may bear the very time of `--since`.
    let before = args.since.and_then(|since| since.checked_sub(SignedDuration::from_nanos(1)).ok());
    let last_before = before.map(|time| log.log.frame_at(&log.cluster, R::TOPIC, time.into())).transpose()?.flatten();
    Ok(last_before.map_or(Start::Oldest, |mark| Start::After(mark.frame)))
}
