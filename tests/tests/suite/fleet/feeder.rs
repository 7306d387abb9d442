//! Feeds a log with a cluster of two nodes, as a watcher would, with no control plane.

use freeboard_model::{Config, kinds};
use freeboard_proto::v1::{Coverage, Node, Object, ObjectKey, Source, event::Kind, object::Body, source};
use freeboard_runtime::Log;
use freeboard_watcher::{Changes, Moment, Recorder, random_epoch};
use std::{
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// Sends heartbeats until it is dropped.
pub struct Feeder {
    cordons: Option<Sender<bool>>,
    thread: Option<JoinHandle<()>>,
}

impl Feeder {
    pub fn start(log: &Log, cluster: &str) -> Self {
        let (cordons, wanted) = channel();
        let (log, cluster) = (log.clone(), cluster.to_owned());
        let feed = move || {
            let source = Source { kind: Some(source::Kind::ClusterUid(cluster.clone())) };
            let mut recorder = Recorder::open(&log, &cluster, &source, random_epoch().unwrap()).unwrap();
            let (started, mut cordoned) = (Instant::now(), false);
            loop {
                let now = Moment { wall: jiff::Timestamp::now().into(), monotonic: started.elapsed() };
                recorder.append(Changes { proof_of_life: Some(now.monotonic), ..two_nodes(cordoned) }, now).unwrap();
                match wanted.recv_timeout(Duration::from_secs(1)) {
                    Ok(wanted) => cordoned = wanted,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        };
        Self { cordons: Some(cordons), thread: Some(thread::spawn(feed)) }
    }

    /// Cordons one node, which closes the default gate, or uncordons it.
    pub fn cordon(&self, cordoned: bool) {
        self.cordons.as_ref().unwrap().send(cordoned).unwrap();
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        self.cordons = None;
        assert!(self.thread.take().unwrap().join().is_ok() || thread::panicking(), "a feeder failed");
    }
}

pub fn two_nodes(cordoned: bool) -> Changes {
    let mut changes = Changes::new(Config::default());
    for kind in kinds::CORE {
        changes.add(Kind::Coverage(Coverage { resource: kind.resource.into(), ..Coverage::default() }).into());
    }
    for (name, cordoned) in [("a", cordoned), ("b", false)] {
        let body = Some(Body::Node(Node { ready: true, cordoned, ..Node::default() }));
        let key = Some(ObjectKey::new(kinds::NODES, "", name));
        changes.add(Kind::Upsert(Object { key, body, ..Object::default() }).into());
    }
    changes
}
