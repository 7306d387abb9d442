//! Child processes whose output is kept, and that never outlive their test.

use crate::lines::Lines;
use crate::scratch::Scratch;
use crate::wait::{Attempt, PATIENCE, eventually, eventually_within};
use crate::watchdog::Watchdog;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

const LINES_SHOWN: usize = 40;

/// A running program. Dropping it kills it; during a panic it also prints the end of its output.
pub struct Process {
    name: String,
    child: Child,
    /// Gone once the child is reaped, as its id may then be reused.
    watchdog: Option<Watchdog>,
    lines_shown: usize,
    folder: Scratch,
}

/// What a finished program left.
#[derive(Clone, Debug)]
pub struct Output {
    /// Its exit status; 128 plus the signal's number if a signal ended it, as in a shell.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Process {
    /// Starts a command with empty input.
    pub fn spawn(name: &str, command: &mut Command) -> Self {
        Self::spawn_in(Scratch::new(), name, command, b"")
    }

    pub(crate) fn spawn_in(folder: Scratch, name: &str, command: &mut Command, input: &[u8]) -> Self {
        let stdout = capture(&folder, "stdout");
        Self::spawn_to(stdout.into(), folder, name, command, input)
    }

    /// Its standard output comes as lines, and is not kept.
    pub(crate) fn spawn_piped(folder: Scratch, name: &str, command: &mut Command) -> (Self, Lines) {
        let (mut process, (lines, feed)) = (Self::spawn_to(Stdio::piped(), folder, name, command, b""), Lines::new());
        let stdout = BufReader::new(process.child.stdout.take().expect("it is piped"));
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).all(feed));
        (process, lines)
    }

    fn spawn_to(stdout: Stdio, folder: Scratch, name: &str, command: &mut Command, input: &[u8]) -> Self {
        let input = File::open(folder.write("stdin", input)).expect("the file was just written");
        let child = command.stdin(input).stdout(stdout).stderr(capture(&folder, "stderr")).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let watchdog = Some(Watchdog::new(r#"kill -9 "$1""#, child.id().to_string()));
        Self { name: name.into(), child, watchdog, lines_shown: LINES_SHOWN, folder }
    }

    /// For servers, whose logs seldom explain a failure and would bury those that do.
    pub(crate) fn quiet(mut self) -> Self {
        self.lines_shown = 3;
        self
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        self.captured("stdout")
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        self.captured("stderr")
    }

    fn captured(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path(stream)).unwrap_or_default()).into_owned()
    }

    /// Sends a signal, such as `Signal::STOP` or `Signal::CONT`.
    pub fn signal(&self, signal: Signal) {
        assert!(self.watchdog.is_some(), "{} has already ended", self.name);
        kill_process(Pid::from_child(&self.child), signal).expect("our own child takes a signal");
    }

    /// Its exit status, if it has ended.
    pub fn exit_code(&mut self) -> Option<i32> {
        use std::os::unix::process::ExitStatusExt;
        let status = self.child.try_wait().expect("our own child can be waited for")?;
        self.watchdog = None;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }

    /// Like [`eventually`], but fails at once if the process ends first.
    #[track_caller]
    pub fn until<A: Attempt>(&mut self, what: &str, mut look: impl FnMut(&Self) -> A) -> A::Value {
        eventually(what, || {
            let ended = self.exit_code();
            let outcome = look(self).outcome();
            if let (Some(code), Err(_)) = (ended, &outcome) {
                self.lines_shown = LINES_SHOWN;
                panic!("{} ended with status {code} before: {what}", self.name);
            }
            outcome
        })
    }

    /// Waits until either stream has this text.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        let what = format!("{} to print {text:?}", self.name);
        self.until(&what, |process| process.stderr().contains(text) || process.stdout().contains(text));
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn wait(&mut self) -> Output {
        self.wait_within(PATIENCE)
    }

    /// Like [`wait`](Self::wait), with a deadline of its own.
    #[track_caller]
    pub fn wait_within(&mut self, patience: Duration) -> Output {
        let code = eventually_within(patience, &format!("{} to end", self.name), || self.exit_code());
        Output { code, stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Sends SIGTERM, and waits for it to end.
    #[track_caller]
    pub fn terminate(&mut self) -> Output {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Sends SIGKILL, and waits for it to end.
    #[track_caller]
    pub fn kill(&mut self) -> Output {
        self.signal(Signal::KILL);
        self.wait()
    }
}

fn capture(folder: &Scratch, stream: &str) -> File {
    File::create(folder.path(stream)).expect("the folder is writable")
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.watchdog = None;
        let _ = self.child.wait();
        if !std::thread::panicking() {
            return;
        }
        for stream in ["stdout", "stderr"] {
            let text = self.captured(stream);
            let lines: Vec<_> = text.lines().collect();
            if !lines.is_empty() {
                let last = lines[lines.len().saturating_sub(self.lines_shown)..].join("\n");
                eprintln!("\n==== end of the {stream} of {}\n{last}", self.name);
            }
        }
    }
}

impl Output {
    /// Asserts the exit status.
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "exit status\n==== stdout\n{}\n==== stderr\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard output as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.parse(&self.stdout)
    }

    /// Standard output as one JSON value a line.
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| self.parse(line)).collect()
    }

    #[track_caller]
    fn parse(&self, text: &str) -> Value {
        serde_json::from_str(text).unwrap_or_else(|error| panic!("not JSON ({error}): {text}\n{}", self.stderr))
    }
}
