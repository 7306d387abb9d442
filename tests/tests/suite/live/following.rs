//! `freeboard run` on an embedded log, and ways to look into that log meanwhile.

use freeboard_proto::{
    Record,
    topics::Topic,
    v1::{Decision, Event, JournalEntry, Object, Replenishment, Verdict, decision::Evidence, event, journal_entry},
};
use freeboard_runtime::{Access, Framed, Log, Start};
use freeboard_tests::{Freeboard, Process, Scratch, eventually, eventually_eq, freeboard};
use serde_json::Value;
use std::path::Path;

/// The name that the rig's kube context gives the cluster.
const CLUSTER: &str = "rig";

pub struct Following {
    pub process: Process,
    pub folder: Scratch,
}

impl Following {
    /// Starts it with `config.yaml` in its folder, and waits for its first decisions.
    pub fn start(kubeconfig: &str, config: &str) -> Self {
        let folder = Scratch::new();
        let config = folder.write("config.yaml", config);
        Self::start_in(folder, kubeconfig, &["--config", &config])
    }

    pub fn start_in(folder: Scratch, kubeconfig: &str, flags: &[&str]) -> Self {
        let command = freeboard(["run", "-o", "json", "--log", &folder.path("log.db")]).args(flags);
        let mut process = command.kubeconfig(kubeconfig).spawn();
        process.until("the first frame", |process| process.stderr().contains("following the cluster"));
        let following = Self { process, folder };
        following.catch_up();
        following
    }

    /// Stops it cleanly, and gives back its folder.
    pub fn stop(mut self) -> Scratch {
        self.process.terminate().expect(0);
        self.folder
    }

    /// Another command on the same log.
    pub fn command(&self, args: &[&str]) -> Freeboard {
        freeboard(args).args(["--log", &self.folder.path("log.db")])
    }

    pub fn report(&self) -> Value {
        self.command(&["report", "-o", "json"]).run().expect(0).json()
    }

    /// Waits until `report` shows this usage of a budget.
    #[track_caller]
    pub fn until_used(&self, subject: &str, used: Value) {
        eventually_eq(subject, used, || super::entry(&self.report(), "budgets", "subject", subject)["used"].take());
    }

    /// Waits until a subject's standing decision has this verdict.
    #[track_caller]
    pub fn until(&self, subject: &str, verdict: Verdict) -> Decision {
        eventually(&format!("{subject} to be {verdict:?}"), || match self.history(subject).pop() {
            Some(decision) if decision.verdict() == verdict => Ok(decision),
            other => Err(Box::new(other)),
        })
    }

    /// Waits until the log's version of an object passes a test, and all has been decided about it.
    #[track_caller]
    pub fn until_seen(&self, key: &str, passes: impl Fn(Option<&Object>) -> bool) {
        eventually(&format!("the log to have the new {key}"), || {
            let last = self.read::<Event>().into_iter().rfind(|event| event.key() == key).and_then(|event| event.kind);
            let object = if let Some(event::Kind::Upsert(object)) = last { Some(object) } else { None };
            if passes(object.as_ref()) { Ok(()) } else { Err(Box::new(object)) }
        });
        self.catch_up();
    }

    /// Waits until the policy has decided every frame so far.
    pub fn catch_up(&self) {
        let log = self.log();
        let head = |topic| log.head(CLUSTER, topic).unwrap().map(|head| head.frame);
        let events = head(Topic::Events);
        eventually("the policy to catch up", || head(Topic::Journal) >= events);
    }

    /// Every decision but heartbeats.
    pub fn decisions(&self) -> Vec<Decision> {
        let decisions = self.read::<JournalEntry>().into_iter().filter_map(|entry| match entry.kind {
            Some(journal_entry::Kind::Decision(decision)) => Some(decision),
            _ => None,
        });
        decisions.filter(|decision| !matches!(decision.evidence, Some(Evidence::Heartbeat(_)))).collect()
    }

    /// A subject's decisions, replenishments aside.
    pub fn history(&self, subject: &str) -> Vec<Decision> {
        let mut decisions = self.decisions();
        decisions.retain(|it| it.subject == subject && !matches!(it.evidence, Some(Evidence::Replenishment(_))));
        decisions
    }

    pub fn verdicts(&self, subject: &str) -> Vec<Verdict> {
        self.history(subject).iter().map(Decision::verdict).collect()
    }

    /// A budget's replenishments, each with its reason.
    pub fn replenishments(&self, subject: &str) -> Vec<(String, Replenishment)> {
        let of_subject = self.decisions().into_iter().filter(|decision| decision.subject == subject);
        let replenishments = of_subject.filter_map(|decision| match decision.evidence {
            Some(Evidence::Replenishment(replenishment)) => Some((decision.reason, replenishment)),
            _ => None,
        });
        replenishments.collect()
    }

    /// What each of a budget's replenishments freed of a resource.
    pub fn freed(&self, subject: &str, resource: &str) -> Vec<String> {
        self.replenishments(subject).into_iter().filter_map(|(_, mut it)| it.freed.remove(resource)).collect()
    }

    /// The events, frame by frame.
    pub fn frames(&self) -> Vec<Vec<Event>> {
        let events = self.read::<Event>();
        events.split_inclusive(|event| matches!(event.kind, Some(event::Kind::Tick(_)))).map(Vec::from).collect()
    }

    fn read<R: Framed>(&self) -> Vec<R> {
        self.log().read(CLUSTER, Start::Oldest).unwrap().map(Result::unwrap).collect()
    }

    fn log(&self) -> Log {
        Log::embedded(Path::new(&self.folder.path("log.db")), Access::Read).unwrap()
    }
}

/// The keys of a frame's events, without its tick.
pub fn keys(frame: &[Event]) -> Vec<String> {
    frame.iter().map(Record::key).filter(|key| !key.starts_with("tick/")).collect()
}
