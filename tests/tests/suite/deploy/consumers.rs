//! The example consumers, on a real broker.

use super::run;
use freeboard_proto::v1::{Decision, Heartbeat, Verdict, decision::Evidence};
use freeboard_tests::{Broker, Freeboard, PATIENCE, Process, Scratch, cases::repository, freeboard, tools};
use jiff::{SignedDuration, Timestamp};
use prost::Message;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use std::{collections::BTreeMap, path::PathBuf, process::Command};

const TOPIC: &str = "freeboard.prod.decisions.headroom";
const QUOTA: &str =
    "{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: q}, spec: {hard: {pods: '5'}}}";

struct Examples {
    python: PathBuf,
    generated: Scratch,
}

impl Examples {
    /// As docs/consuming.md says.
    fn install() -> Option<Self> {
        let python = tools::python("consumer", &repository().join("examples/python/requirements.txt"))?;
        let (mut protoc, generated) = (Command::new(&python), Scratch::new());
        protoc.args(["-m", "grpc_tools.protoc", "-I", "proto/freeboard/v1", "decision.proto", "--python_out"]);
        run(protoc.arg(generated.root())).expect(0);
        Some(Self { python, generated })
    }

    fn start(&self, broker: &Broker) -> [Process; 2] {
        let mut python = Command::new(&self.python);
        python.arg("-B").arg(repository().join("examples/python/consumer.py")).env("PYTHONPATH", self.generated.root());
        let rust = Command::new(Freeboard::binary().with_file_name("consumer-under-test"));
        [("the Python consumer", python), ("the Rust consumer", rust)]
            .map(|(name, mut command)| Process::spawn(name, command.args([&broker.bootstrap(), TOPIC])))
    }
}

/// Waits until what each has last printed about each subject is this.
#[track_caller]
fn expect(consumers: &mut [Process], lines: &[&str]) {
    for consumer in consumers {
        consumer.until(&format!("{lines:?}"), |process| {
            let printed = process.stdout();
            let latest: BTreeMap<_, _> = printed.lines().map(|line| (line.split(' ').next(), line)).collect();
            if latest.values().eq(lines) { Ok(()) } else { Err(printed.clone()) }
        });
    }
}

/// Has the pipeline decide on a cluster of so many nodes.
fn decide(broker: &Broker, nodes: usize, more: &str, stale_after: &str) {
    let status = "{allocatable: {cpu: '4', pods: '110'}, conditions: [{type: Ready, status: 'True'}]}";
    let node = |index| format!("{{apiVersion: v1, kind: Node, metadata: {{name: n{index}}}, status: {status}}}\n---\n");
    let (dump, folder) = ((0..nodes).map(node).collect::<String>() + more, Scratch::new());
    let config = folder.write("config.yaml", format!("staleAfter: {stale_after}"));
    let command = freeboard(["run", "--dump", "-", "--complete", "--cluster", "prod", "--config", &config]);
    command.args(["--log", &broker.url()]).stdin(dump).run().expect(0);
}

/// Writes what the policy never does.
fn inject(broker: &Broker, decision: Decision, commit: bool) {
    let producer: BaseProducer = broker.client_config().set("transactional.id", "test").create().unwrap();
    producer.init_transactions(PATIENCE).and_then(|()| producer.begin_transaction()).unwrap();
    producer.send(BaseRecord::to(TOPIC).key(&decision.subject).payload(&decision.encode_to_vec())).unwrap();
    producer.flush(PATIENCE).unwrap();
    if commit { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }.unwrap();
}

#[test]
fn both_rebuild_the_standing_decisions_and_honour_heartbeats() {
    let Some((examples, broker)) = Examples::install().and_then(|it| Some((it, Broker::start()?))) else { return };
    // Before there is a topic.
    let mut early = examples.start(&broker);
    decide(&broker, 1, QUOTA, "1h");
    expect(&mut early, &["gate/optional-workloads DENY TooFewNodes", "quota/shop/q ALLOW WithinLimits"]);

    let about = |subject: &str, verdict| Decision {
        subject: subject.into(),
        verdict,
        reason: "New".into(),
        ..Decision::default()
    };
    inject(&broker, about("gate/aborted", Verdict::Allow.into()), false);
    decide(&broker, 2, "", "1h");
    let (open, withdrawn) = ("gate/optional-workloads ALLOW ConditionsMet", "quota/shop/q WITHDRAWN");
    expect(&mut early, &[open, withdrawn]);
    let mut late = examples.start(&broker);
    expect(&mut late, &[open]);
    late.iter().for_each(|consumer| assert_eq!(consumer.stdout().lines().count(), 1, "history is not acted on"));

    let stale = "gate/optional-workloads UNKNOWN Stale";
    decide(&broker, 2, "", "3s");
    expect(&mut late, &[stale]);
    decide(&broker, 2, "", "1h");
    expect(&mut late, &[open]);
    inject(&broker, about("gate/optional-workloads", 99), true);
    expect(&mut late, &["gate/optional-workloads UNKNOWN New"]);

    let [time, valid_until] = [1, 2].map(|hours| Some((Timestamp::now() + SignedDuration::from_hours(hours)).into()));
    let evidence = Some(Evidence::Heartbeat(Heartbeat { valid_until, ..Heartbeat::default() }));
    inject(&broker, Decision { time, evidence, ..about("heartbeat", 0) }, true);
    expect(&mut late, &[stale]);
    expect(&mut early, &[stale, withdrawn]);
}
