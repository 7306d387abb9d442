//! A watcher process: the real latest values, framer and recorder, fed by simulated watches.

use super::{
    CLUSTER,
    world::{Trouble, World},
};
use fastrand::Rng;
use freeboard_proto::v1::{Source, source};
use freeboard_runtime::{Log, Result};
use freeboard_tests::Churn;
use freeboard_watcher::{
    Recorder,
    frames::KeyframeRule,
    latest::{Feed, FreshList, Latest},
};
use std::{cell::RefCell, time::Duration};

/// Keyframes come often, for recoveries and trimming to meet them.
const KEYFRAMES: KeyframeRule = KeyframeRule { age: Duration::from_secs(40), growth: 1, least_bytes: 0 };

pub struct Watcher {
    log: Log,
    epoch: [u8; 16],
    latest: Latest,
    watches: Vec<Watch>,
    recorder: Option<Recorder>,
}

struct Watch {
    feed: Feed,
    /// The next of the cluster's writes to look at. Absent when it has to list.
    position: Option<usize>,
}

impl Watcher {
    pub fn start(log: Log, world: &World, random: &mut Rng) -> Self {
        let mut latest = Latest::new(|| {});
        let watch = |resource| {
            let feed = latest.feed(resource, Churn::coverage(resource, false).counted_only, world.now);
            latest.adopt(&feed);
            Watch { feed, position: None }
        };
        let watches = Churn::kinds().map(watch).collect();
        Self { log, epoch: random.u128(..).to_be_bytes(), latest, watches, recorder: None }
    }

    /// Lets the watches run, each with a lag of its own, so that kinds overtake each other.
    pub fn watch(&mut self, world: &World, random: &mut Rng, is_calm: bool) {
        for watch in &mut self.watches {
            let lag = if is_calm { 0 } else { random.choice([0, 0, 0, 1, 3, 8]).unwrap() };
            match world.troubles.get(watch.feed.resource()) {
                Some(Trouble::Silent) => {}
                Some(Trouble::Forbidden) => {
                    watch.feed.refuse("forbidden".into());
                    watch.position = None;
                }
                None if watch.position.is_none() || (!is_calm && random.u8(..40) == 0) => watch.list(world),
                None => watch.deliver(world, world.now.saturating_sub(Duration::from_secs(lag))),
            }
        }
        if world.troubles.is_empty() && (is_calm || random.bool()) {
            self.answer_requests(world);
        }
    }

    fn answer_requests(&mut self, world: &World) {
        for request in self.latest.requests().cloned().collect::<Vec<_>>() {
            let mut list = FreshList::default();
            world.list(|key| key.namespace == request.namespace).for_each(|it| list.add(it, world.now).unwrap());
            self.latest.answer(request, list);
        }
    }

    /// Recovers if it has to, then commits a frame if there is one. The world moves on during calls to the log.
    pub fn step(&mut self, world: &RefCell<World>) -> Result<()> {
        let mut recorder = match self.recorder.take() {
            Some(recorder) => recorder,
            None => {
                let source = Source { kind: Some(source::Kind::ClusterUid("simulated".into())) };
                let mut recorder = Recorder::open(&self.log, CLUSTER, &source, self.epoch)?;
                recorder.set_keyframe_rule(KEYFRAMES);
                self.latest.resend();
                recorder
            }
        };
        let (config, now) = (world.borrow().config.clone(), world.borrow().moment());
        if let Some(changes) = self.latest.take(&config, recorder.framer(), now.monotonic) {
            recorder.append(changes, now)?;
        }
        self.recorder = Some(recorder);
        Ok(())
    }
}

impl Watch {
    fn list(&mut self, world: &World) {
        let mut listing = self.feed.list(world.now);
        world.list(|key| key.resource == self.feed.resource()).for_each(|object| listing.add(object));
        listing.complete();
        self.feed.allow();
        self.position = Some(world.writes.len());
    }

    fn deliver(&mut self, world: &World, until: Duration) {
        let Some(position) = &mut self.position else { return };
        while let Some(write) = world.writes.get(*position).filter(|write| write.at <= until) {
            match write.object {
                _ if write.key.resource != self.feed.resource() => {}
                Some(_) => self.feed.apply(world.served(*position)),
                None => self.feed.delete(&world.served(*position)),
            }
            *position += 1;
        }
        self.feed.alive(until);
    }
}
