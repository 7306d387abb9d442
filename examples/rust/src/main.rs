//! Follows a topic of standing decisions, and prints each verdict that changes.
//!
//! `cargo run -p freeboard-example -- 127.0.0.1:9092 freeboard.demo.decisions.headroom`

use freeboard_example::{Standing, v1::Decision};
use prost::Message as _;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::io::{Write, stdout};
use std::time::{Duration, SystemTime};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [brokers, topic] = &arguments[..] else { return Err("usage: consumer BROKERS TOPIC".into()) };
    let consumer = connect(brokers, topic)?;
    let (mut standing, mut shown, mut caught_up) = (Standing::default(), BTreeMap::new(), false);
    loop {
        // The timeout matters: a heartbeat expires without any record to say so.
        match consumer.poll(Duration::from_millis(200)) {
            Some(Ok(record)) => {
                standing.apply(Decision::decode(record.payload().unwrap_or_default())?);
                continue;
            }
            Some(Err(KafkaError::PartitionEOF(_))) => caught_up = true,
            Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset))) => {
                return Err("the topic was recreated; start again".into());
            }
            Some(Err(error)) => eprintln!("{error}"),
            None => {}
        }
        if caught_up {
            let verdicts = standing.verdicts(SystemTime::now());
            for subject in shown.keys().chain(verdicts.keys()).collect::<BTreeSet<_>>() {
                if shown.get(subject) != verdicts.get(subject) {
                    writeln!(stdout(), "{subject} {}", verdicts.get(subject).map_or("WITHDRAWN", String::as_str))?;
                }
            }
            shown = verdicts;
        }
    }
}

/// Reads the topic's one partition from its start. It joins no group, and keeps no offset.
fn connect(brokers: &str, topic: &str) -> KafkaResult<BaseConsumer> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", "freeboard-example")
        .set("isolation.level", "read_committed")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("auto.offset.reset", "error")
        .set("topic.metadata.refresh.interval.ms", "5000")
        .create()?;
    let mut start = TopicPartitionList::new();
    start.add_partition_offset(topic, 0, Offset::Beginning)?;
    consumer.assign(&start)?;
    Ok(consumer)
}
