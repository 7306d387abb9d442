//! The log: one contract on both back ends, and what is peculiar to each.

mod contract;
mod embedded;
mod frames;
mod kafka;
mod recovery;
mod stage;

use freeboard_runtime::{Access, Location, Log, kafka::Options};
use freeboard_tests::{Broker, Scratch};
use std::thread;

/// Where a case keeps the log of its one cluster.
struct Place {
    location: Location,
    cluster: &'static str,
}

impl Place {
    /// Each call opens it anew, as another process would.
    fn open(&self) -> Log {
        Log::open(&self.location, &Options::default(), Access::Write).unwrap()
    }
}

type Case = (&'static str, fn(&Place));

fn hold_to_the_contract(location: impl Fn(&str) -> Location) {
    thread::scope(|scope| {
        for &(cluster, case) in contract::CASES.iter().chain(stage::CASES) {
            let place = Place { location: location(cluster), cluster };
            thread::Builder::new().name(cluster.into()).spawn_scoped(scope, move || case(&place)).unwrap();
        }
    });
    recovery::a_restart_reads_no_more_of_a_log_ten_times_longer(&Place { location: location("long"), cluster: "long" });
}

#[test]
fn the_embedded_log_keeps_the_contract() {
    let folder = Scratch::new();
    hold_to_the_contract(|cluster| Location::Embedded(folder.path(cluster).into()));
}

#[test]
fn kafka_keeps_the_contract() {
    let Some(broker) = Broker::start() else { return };
    hold_to_the_contract(|_| broker.url().parse().unwrap());
    kafka::a_prefix_keeps_logs_apart(&broker);
    kafka::a_position_is_never_read_from_behind_an_open_transaction(&broker);
    kafka::topics_that_would_lose_data_are_refused(&broker);
}
