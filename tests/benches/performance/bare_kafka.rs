//! Transactional relays that do no work of their own, tuned as freeboard's clients are.

use freeboard_runtime::Stop;
use freeboard_tests::{Broker, PATIENCE};
use rdkafka::{
    Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    producer::{BaseProducer, BaseRecord, Producer},
};
use std::{thread::sleep, time::Duration};

const BATCH_RECORDS: usize = 10_000;

/// Writes transactions to a topic that it creates.
pub struct Source {
    producer: BaseProducer,
    topic: String,
    pending: usize,
}

impl Source {
    pub fn new(broker: &Broker, topic: &str) -> Self {
        let admin: AdminClient<DefaultClientContext> = broker.client_config().create().unwrap();
        let new = NewTopic::new(topic, 1, TopicReplication::Fixed(1));
        futures::executor::block_on(admin.create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        let mut config = broker.client_config();
        config.set("transactional.id", topic).set("compression.type", "zstd");
        let producer: BaseProducer = config.set("linger.ms", "1").set("retry.backoff.ms", "10").create().unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        Self { producer, topic: topic.into(), pending: 0 }
    }

    pub fn send(&mut self, key: &[u8], value: &[u8]) {
        if self.pending == 0 {
            self.producer.begin_transaction().unwrap();
        }
        self.pending += 1;
        let record = BaseRecord::to(&self.topic).partition(0).key(key).payload(value);
        self.producer.send(record).map_err(|(error, _)| error).unwrap();
    }

    pub fn commit(&mut self) {
        // rdkafka's own flush naps for 100 ms, which would flatter freeboard.
        while let before @ 1.. = self.producer.in_flight_count() {
            self.producer.poll(Duration::ZERO);
            if self.producer.in_flight_count() >= before {
                sleep(Duration::from_micros(200));
            }
        }
        if std::mem::take(&mut self.pending) > 0 {
            self.producer.commit_transaction(PATIENCE).unwrap();
        }
    }
}

/// Copies one topic to another.
pub struct Relay {
    consumer: BaseConsumer,
    out: Source,
}

impl Relay {
    pub fn new(broker: &Broker, from: &str, to: &str) -> Self {
        let (out, mut config) = (Source::new(broker, to), broker.client_config());
        config.set("group.id", to).set("enable.auto.commit", "false").set("isolation.level", "read_committed");
        let consumer: BaseConsumer = config.set("fetch.queue.backoff.ms", "5").create().unwrap();
        let mut start = TopicPartitionList::new();
        start.add_partition_offset(from, 0, Offset::Beginning).unwrap();
        consumer.assign(&start).unwrap();
        Self { consumer, out }
    }

    /// Copies the records that are waiting in one transaction, and counts them.
    pub fn batch(&mut self) -> usize {
        let (mut wait, mut copied) = (Duration::from_millis(100), 0);
        while copied < BATCH_RECORDS
            && let Some(record) = self.consumer.poll(wait).transpose().unwrap()
        {
            self.out.send(record.key().unwrap_or_default(), record.payload().unwrap_or_default());
            (wait, copied) = (Duration::ZERO, copied + 1);
        }
        self.out.commit();
        copied
    }

    pub fn run(mut self, stop: &Stop) {
        while !stop.is_requested() {
            self.batch();
        }
    }
}
