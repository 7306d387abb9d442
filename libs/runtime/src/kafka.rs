//! The log on Apache Kafka: a topic of one partition for each of a cluster's six, written in transactions.

mod client;
mod cursor;
mod group;
mod options;
mod settings;
mod sink;
mod topics;

pub use options::Options;
pub use settings::settings;

use crate::{
    Access, Error, Result,
    store::{Cursor, Membership, Offset, Pace, Role, Sink, Store},
};
use client::{Clients, Context, PATIENCE};
use freeboard_proto::topics::Topic;
use rdkafka::{
    consumer::{BaseConsumer, Consumer},
    metadata::Metadata,
};
use std::{sync::Arc, time::Duration};

const FIRST_CONTACT: Duration = Duration::from_secs(3);

/// A connection to the brokers.
#[derive(Clone)]
pub(crate) struct Kafka {
    clients: Arc<Clients>,
    access: Access,
    /// Asks about topics and offsets, and reads no record.
    scout: Arc<BaseConsumer<Context>>,
}

impl Kafka {
    pub fn connect(brokers: &str, options: &Options, access: Access) -> Result<Self> {
        let clients = Arc::new(Clients::new(brokers, options)?);
        let scout = Arc::new(clients.create(&[], &[("isolation.level", "read_committed")])?);
        let kafka = Self { clients, access, scout };
        // Brokers that are slow get more time than brokers that refuse.
        kafka.metadata(FIRST_CONTACT).or_else(|error| {
            if kafka.scout.context().has_lost_all_brokers() { Err(error) } else { kafka.metadata(PATIENCE) }
        })?;
        Ok(kafka)
    }

    fn metadata(&self, patience: Duration) -> Result<Metadata> {
        self.scout.context().patiently("list the topics", patience, |timeout| {
            let metadata = self.scout.fetch_metadata(None, timeout);
            self.hear_errors();
            metadata
        })
    }

    fn hear_errors(&self) {
        self.scout.context().hear_out(|wait| drop(self.scout.poll(wait)));
    }

    fn check_writable(&self) -> Result<()> {
        match self.access {
            Access::Write => Ok(()),
            Access::Read => Err(Error::usage("the log was opened for reading only")),
        }
    }
}

impl Store for Kafka {
    fn clusters(&self) -> Result<Vec<String>> {
        let metadata = self.metadata(PATIENCE)?;
        let names = metadata.topics().iter().filter_map(|topic| self.clients.options.cluster_of(topic.name()));
        Ok(names.map(String::from).collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    }

    fn prepare(&self, cluster: &str, role: Role) -> Result<()> {
        self.check_writable()?;
        topics::prepare(self, cluster, role)
    }

    fn cursor(&self, cluster: &str, topic: Topic, pace: Pace) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(cursor::TopicCursor::open(&self.clients, self.clients.options.topic(cluster, topic), pace)?))
    }

    fn fence(&self, cluster: &str, role: Role) -> Result<Box<dyn Sink>> {
        self.check_writable()?;
        Ok(Box::new(sink::TransactionSink::open(self.clone(), cluster, role)?))
    }

    fn trim(&self, cluster: &str, topic: Topic, before: Offset) -> Result<()> {
        self.check_writable()?;
        topics::trim(&self.clients, &self.clients.options.topic(cluster, topic), before)
    }

    fn join(&self, role: Role, input: Topic, only: Option<&str>) -> Result<Box<dyn Membership>> {
        Ok(Box::new(group::Member::join(self.clients.clone(), role, input, only)?))
    }
}
