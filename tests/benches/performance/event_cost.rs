//! What one pod event costs the aggregator and the policy, in a small cluster and in a large one.

use crate::{
    Dumps,
    dumps::pod_of,
    largest, smaller,
    table::{Goal, compare, median},
};
use freeboard_proto::v1::{Object, event::Kind};
use freeboard_tests::{Pipeline, synthetic::Synthetic};
use std::time::Instant;

const ROUNDS: usize = 9;
const PODS_PER_ROUND: usize = 2_000;

struct Loaded {
    pipeline: Pipeline,
    pods: Vec<Object>,
    random: fastrand::Rng,
}

impl Loaded {
    fn new(dumps: &Dumps, cluster: Synthetic) -> Self {
        let (mut pipeline, mut events) = (Pipeline::new(1), Vec::new());
        dumps.read(cluster, |event| events.push(event));
        let pods = events.iter().filter_map(pod_of).cloned().collect();
        pipeline.frame(1, events);
        Self { pipeline, pods, random: fastrand::Rng::with_seed(1) }
    }

    /// Random pods go and come back, each event in a frame of its own. Gives the microseconds of one.
    fn round(&mut self) -> f64 {
        let chosen = (0..PODS_PER_ROUND).map(|_| self.random.choice(&self.pods).unwrap().clone());
        let events: Vec<_> =
            chosen.flat_map(|pod| [Kind::Remove(pod.key.clone().unwrap()), Kind::Upsert(pod)]).collect();
        self.pipeline.projections.clear();
        let (count, started) = (events.len(), Instant::now());
        for event in events {
            self.pipeline.frame(0, [event.into()]);
            assert!(self.pipeline.projections.drain(..).len() > 1, "the event changes more than the tick");
        }
        started.elapsed().as_secs_f64() * 1e6 / count as f64
    }
}

pub fn measure(dumps: &Dumps) -> Option<()> {
    let mut clusters = [largest(), smaller(100)].map(|cluster| Loaded::new(dumps, cluster));
    let rounds: Vec<_> = (0..ROUNDS).map(|_| clusters.each_mut().map(Loaded::round)).collect();
    let [large, small] = [0, 1].map(|which| median(rounds.iter().map(|round| round[which])));
    let work = format!("One pod event through aggregator and policy, at {} pods", largest().pods);
    compare(&work, "µs", large, (&format!("at {}", smaller(100).pods), small), Goal::AtMost(2.0));
    Some(())
}
