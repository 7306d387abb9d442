//! `freeboard gate`.

use crate::{
    error::{Error, Exit, Result},
    flags::{Format, OutputArgs, parse_duration},
    output::{DecisionPrinter, Tone, nearest, notice, warn},
    state::{Needs, Question, STALE, State},
};
use freeboard_model::{Stale, Standing, Subject, View, kinds, subject::SETTLING};
use freeboard_proto::v1::{Decision, Verdict};
use jiff::Timestamp;
use std::{
    io::{self, IsTerminal},
    thread::sleep,
    time::{Duration, Instant},
};

/// How often a log is looked at for expiry, or tried again.
const POLL: Duration = Duration::from_millis(500);
/// The least pause between two readings of a live cluster.
const LEAST_PAUSE: Duration = Duration::from_secs(2);

const EXAMPLES: &str = "\
Exit status: 0 ALLOW or WARN; 1 DENY; 2 no such subject, or bad usage;
3 UNKNOWN, an expired heartbeat or an unreachable server.

Examples:
  freeboard gate optional-workloads && kubectl apply -f extras/
  freeboard gate quota/shop/compute --log fb.db
  freeboard gate batch --wait 10m --log kafka://kafka:9092 --cluster prod";

/// Give the verdict of one gate, or of any other subject, as an exit status
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A gate's name, or a subject such as quota/NS/NAME, tenant/NAME or replicas/NAME
    name: String,
    /// Wait up to this long, such as 90s or 10m, for ALLOW or WARN
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with_all = ["dump", "at"])]
    wait: Option<Duration>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    question: Question,
}

/// A subject's decision, or why there is none.
type Answer = Result<Decision>;

pub fn run(args: Args) -> Result<Exit> {
    let subject = if args.name.contains('/') { args.name } else { Subject::Gate(&args.name).to_string() };
    let gate = Gate { subject, question: args.question };
    let decision = match args.wait.map(Wait::new) {
        Some(wait) if gate.question.log.is_given() => gate.wait_on_log(wait),
        Some(wait) => gate.wait_on_cluster(wait),
        None => gate.ask(),
    }?;
    print(&decision, args.output.format)?;
    Ok(decision.verdict().into())
}

fn print(decision: &Decision, format: Format) -> Result<()> {
    let mut printer = DecisionPrinter::new(format);
    printer.print(decision)?;
    if decision.reason == STALE && !io::stdout().is_terminal() {
        warn(&decision.message);
    }
    Ok(printer.flush()?)
}

struct Gate {
    subject: String,
    question: Question,
}

impl Gate {
    fn ask(&self) -> Answer {
        if let Some(log) = self.question.open_log()? {
            let decided = log.decided(self.question.at.time)?;
            if let Some(decision) = self.find(&decided.standing, decided.stale) {
                return Ok(decision);
            }
        }
        // Only the whole state tells a subject that does not exist from one that cannot be seen.
        self.answer_of(&*self.question.ask()?)
    }

    /// The standing decision. A stale one is replaced, so that no reader of the output takes it for valid.
    fn find(&self, standing: &Standing, stale: Option<Stale>) -> Option<Decision> {
        let Some(stale) = stale else { return standing.decision(&self.subject).cloned() };
        let heartbeat = standing.heartbeat().cloned().unwrap_or_default();
        Some(Decision {
            id: String::new(),
            subject: self.subject.clone(),
            verdict: Verdict::Unknown.into(),
            reason: STALE.into(),
            message: format!("Stale: {stale}."),
            evidence: None,
            ..heartbeat
        })
    }

    fn missing(&self, standing: &Standing, view: Option<&View>) -> Error {
        let subject = &self.subject;
        if let Some(gap) = view.and_then(|view| view.coverage().gaps_in(homes_of(subject, view)).into_iter().next()) {
            return Error::unknown(format!("whether {subject} exists is unknown: {} has a gap: {}", gap.what, gap.why));
        }
        let error = Error::usage(format!("there is no subject {subject}"));
        match nearest(subject, standing.decisions().map(|decision| decision.subject.as_str())) {
            Some(near) => error.remedy(format!("did you mean {near}? `freeboard decisions` lists them all")),
            None => error.remedy("`freeboard decisions` lists those that there are, and the config defines gates"),
        }
    }

    fn answer_of(&self, state: &State) -> Answer {
        self.find(&state.standing, state.stale.clone()).ok_or_else(|| self.missing(&state.standing, Some(&state.view)))
    }

    fn wait_on_cluster(&self, mut wait: Wait) -> Answer {
        let mut settling_since = None::<Instant>;
        loop {
            let started = Instant::now();
            let watched = settling_since.map(|since| since.elapsed()).unwrap_or_default();
            let answer = match self.question.capture(&Needs { watched, ..Needs::default() }) {
                Err(error) if error.exit() == Exit::Usage => return Err(error),
                captured => captured.and_then(|(state, _)| self.answer_of(&state)),
            };
            let is_settling = answer.as_ref().is_ok_and(|decision| decision.reason == SETTLING);
            settling_since = is_settling.then(|| settling_since.unwrap_or_else(Instant::now));
            if wait.ends_with(&answer) {
                return answer;
            }
            // Reading a large cluster is costly for its API server, so that takes at most a fifth of the time.
            sleep(wait.at_most(LEAST_PAUSE.max(started.elapsed() * 4)));
        }
    }

    /// The log, its cluster and the subject may all have yet to appear.
    fn wait_on_log(&self, mut wait: Wait) -> Answer {
        self.question.log.location()?;
        self.question.log.kafka.options()?;
        loop {
            match self.follow(&mut wait) {
                Ok(Some(decision)) => return Ok(decision),
                Ok(None) => return self.ask(),
                Err(error) if wait.ends_with(&Err(error.clone())) => return Err(error),
                Err(_) => sleep(wait.at_most(POLL)),
            }
        }
    }

    /// The decision that ends the wait, or none if time has run out with no such subject.
    fn follow(&self, wait: &mut Wait) -> Result<Option<Decision>> {
        let log = self.question.required_log()?;
        let mut journal = log.journal_after(log.head()?.frame)?;
        loop {
            let standing = journal.standing();
            let found = self.find(standing, standing.check_fresh(Timestamp::now()).err());
            let answer = found.ok_or_else(|| self.missing(standing, None));
            if wait.ends_with(&answer) {
                return Ok(answer.ok());
            }
            journal.follow(wait.at_most(POLL))?;
        }
    }
}

/// The kinds whose objects give rise to a subject.
fn homes_of<'a>(subject: &str, view: &'a View) -> Vec<&'a str> {
    let custom = view.config().kinds.iter();
    match Subject::parse(subject) {
        Some(Subject::Quota(_, name)) => {
            let of_group = custom.filter(|kind| kind.quota.is_some() && name.ends_with(kinds::split(&kind.resource).1));
            of_group.map(|kind| kind.resource.as_str()).chain([kinds::QUOTAS]).collect()
        }
        Some(Subject::Blueprint(..)) => {
            custom.filter(|kind| kind.blueprint.is_some()).map(|kind| kind.resource.as_str()).collect()
        }
        Some(Subject::MemoryDefault(_)) => vec![kinds::NAMESPACES],
        _ => Vec::new(),
    }
}

/// A `--wait` under way.
struct Wait {
    started: Instant,
    patience: Duration,
    last_said: String,
}

impl Wait {
    fn new(patience: Duration) -> Self {
        Self { started: Instant::now(), patience, last_said: String::new() }
    }

    fn at_most(&self, pause: Duration) -> Duration {
        pause.min(self.patience.saturating_sub(self.started.elapsed()))
    }

    /// Whether this answer is the last. If not, it says why on standard error, once for each new cause.
    fn ends_with(&mut self, answer: &Answer) -> bool {
        let cause = match answer {
            _ if self.started.elapsed() >= self.patience => return true,
            Ok(decision) if Exit::from(decision.verdict()) == Exit::Done => return true,
            Ok(decision) => format!("{}: {}", decision.subject, decision.message),
            Err(error) => error.to_string(),
        };
        if cause != self.last_said {
            notice(Tone::Warning, "waiting", &cause);
            self.last_said = cause;
        }
        false
    }
}
