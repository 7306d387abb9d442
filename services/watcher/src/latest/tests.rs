use super::*;
use crate::{DUMPS, Moment, frames::Name};
use freeboard_model::{Quantity, config::Span};
use freeboard_normalize::{Normalized, Normalizer};
use freeboard_proto::{
    Record, Timestamp,
    v1::{event::Kind, object::Body},
};
use serde_json::{Value, json};
use std::convert::Infallible;

/// Pods, namespaces and quotas, listed at the start, with `staleAfter` at 30s and a memory default of 1Gi.
struct Bench {
    latest: Latest,
    framer: Framer,
    config: Arc<Config>,
    now: Duration,
    pods: Feed,
    namespaces: Feed,
    quotas: Feed,
}

fn object(resource: &str, name: &str, version: u64, mut json: Value) -> Normalized {
    for (key, value) in [("name", name), ("namespace", "shop"), ("resourceVersion", &version.to_string())] {
        json["metadata"][key] = value.into();
    }
    Normalizer::new(&Config::default(), &[]).unwrap().object(resource, json.to_string().as_bytes())
}

fn pod(name: &str, version: u64, memory: &str) -> Normalized {
    let containers = json!([{"name": "main", "resources": {"requests": {"memory": memory}}}]);
    object(kinds::PODS, name, version, json!({"spec": {"containers": containers}}))
}

fn shop(annotations: Value) -> Normalized {
    object(kinds::NAMESPACES, "shop", 1, json!({"metadata": {"annotations": annotations}}))
}

fn list(feed: &Feed, at: Duration, objects: impl IntoIterator<Item = Normalized>) {
    let mut listing = feed.list(at);
    objects.into_iter().for_each(|object| listing.add(object));
    listing.complete();
}

impl Bench {
    fn unlisted() -> Self {
        let mut latest = Latest::new(|| ());
        let [pods, namespaces, quotas] = [kinds::PODS, kinds::NAMESPACES, kinds::QUOTAS].map(|resource| {
            let feed = latest.feed(resource, false, Duration::ZERO);
            latest.adopt(&feed);
            feed
        });
        let mut config = Config { frame_interval: Span::millis(0), ..Config::default() };
        config.memory_defaults.limit = Quantity::units(1 << 30);
        let framer = Framer::new("test", DUMPS, [0; 16]);
        Self { latest, framer, config: config.into(), now: Duration::ZERO, pods, namespaces, quotas }
    }

    fn with(pods: impl IntoIterator<Item = Normalized>) -> Self {
        let mut bench = Self::unlisted();
        list(&bench.pods, bench.now, pods);
        list(&bench.namespaces, bench.now, [shop(json!({}))]);
        list(&bench.quotas, bench.now, []);
        bench.frame();
        bench
    }

    /// Lets time pass, in which these feeds prove alive.
    fn pass(&mut self, seconds: u64, alive: &[&str]) {
        self.now += Duration::from_secs(seconds);
        alive.iter().for_each(|resource| self.latest.feeds[*resource].alive(self.now));
    }

    /// The next frame's objects and coverages.
    fn frame(&mut self) -> String {
        let Some(changes) = self.latest.take(&self.config, &self.framer, self.now) else { return "waiting".into() };
        let now = Moment { wall: Timestamp { seconds: self.now.as_secs() as i64, nanos: 0 }, monotonic: self.now };
        let mut words = Vec::new();
        let Ok(_) = self.framer.frame::<Infallible>(changes, now, &mut |event, _| {
            words.extend(match &event.kind {
                Some(Kind::Upsert(_)) => Some(event.key().replace("/shop/", "/")),
                Some(Kind::Remove(_)) => Some(format!("-{}", event.key().replace("/shop/", "/"))),
                Some(Kind::Coverage(it)) if it.gap.is_empty() => Some(format!("+{}", it.resource)),
                Some(Kind::Coverage(it)) => Some(format!("?{}", it.resource)),
                _ => None,
            });
            Ok(())
        });
        words.join(" ")
    }

    fn answer(&mut self, objects: impl IntoIterator<Item = Normalized>) {
        let mut list = FreshList::default();
        objects.into_iter().for_each(|object| list.add(object, self.now).unwrap());
        let request = self.latest.requests().next().expect("a request waits").clone();
        self.latest.answer(request, list);
    }

    fn memory_of(&self, pod: &str) -> String {
        let object = self.framer.object(kinds::PODS, &Name::new("shop", pod)).unwrap().object();
        let Some(Body::Pod(pod)) = object.body else { panic!("not a pod") };
        pod.spec.unwrap().containers[0].requests["memory"].clone()
    }
}

const ALL: [&str; 3] = [kinds::PODS, kinds::NAMESPACES, kinds::QUOTAS];
const ACK: &str = "freeboard.dev/memory-ack";

#[test]
fn the_first_tick_waits_until_every_kind_is_listed_or_is_a_gap() {
    let mut bench = Bench::unlisted();
    bench.quotas.refuse("forbidden".into());
    list(&bench.namespaces, bench.now, []);
    for _ in 0..3 {
        bench.pass(20, &[kinds::NAMESPACES]);
        bench.pods.progress(bench.now);
        assert_eq!(bench.frame(), "waiting");
    }
    list(&bench.pods, Duration::ZERO, [pod("a", 1, "1Mi")]);
    assert_eq!(bench.frame(), "waiting", "a list that took a minute proves nothing");
    bench.pass(5, &ALL);
    assert_eq!(bench.frame(), "+namespaces ?resourcequotas +pods pods/a");
}

#[test]
fn only_the_latest_value_reaches_a_frame_and_a_relist_is_atomic() {
    let mut bench = Bench::with([pod("a", 1, "1Mi"), pod("b", 2, "1Mi")]);
    bench.pods.apply(pod("a", 3, "2Mi"));
    bench.pods.apply(pod("a", 4, "1Mi"));
    bench.pods.apply(pod("brief", 5, "1Mi"));
    bench.pods.delete(&pod("brief", 6, "1Mi"));
    assert_eq!(bench.frame(), "");
    let mut listing = bench.pods.list(bench.now);
    listing.add(pod("c", 7, "1Mi"));
    assert_eq!(bench.frame(), "");
    listing.add(pod("a", 4, "1Mi"));
    listing.complete();
    assert_eq!(bench.frame(), "-pods/b pods/c");
}

#[test]
fn churn_while_nothing_is_taken_leaves_no_trace() {
    let mut bench = Bench::with([pod("a", 1, "1Mi"), pod("b", 1, "1Mi")]);
    let mut gone = pod("b", 2, "1Mi");
    bench.pods.delete(&gone);
    for index in 0..5_000 {
        gone.key.name = format!("brief-{index}");
        bench.pods.delete(&gone);
    }
    let changes = bench.latest.take(&bench.config, &bench.framer, bench.now).unwrap();
    assert_eq!((changes.kinds[kinds::PODS].whole, changes.kinds[kinds::PODS].objects.len()), (true, 1));
    bench.latest.resend();
    assert_eq!(bench.frame(), "-pods/b");
}

#[test]
fn silence_is_a_gap_that_closes_by_itself() {
    let mut bench = Bench::with([pod("a", 1, "1Mi")]);
    bench.pass(29, &ALL[1..]);
    assert_eq!(bench.frame(), "");
    assert_eq!(bench.framer.last_tick().unwrap().valid_until.unwrap().seconds, 30);
    bench.pass(1, &ALL[1..]);
    assert_eq!(bench.frame(), "?pods");
    let tick = bench.framer.last_tick().unwrap();
    assert_eq!((tick.heartbeat, tick.valid_until.unwrap().seconds), (true, 60));
    bench.pass(1, &ALL);
    assert_eq!(bench.frame(), "+pods");

    bench.latest.cap_proofs(Some(bench.now));
    bench.pass(30, &ALL);
    assert_eq!(bench.frame(), "?namespaces ?pods ?resourcequotas");
}

#[test]
fn a_refusal_ends_with_the_next_proof_of_life() {
    let mut bench = Bench::with([]);
    bench.pods.refuse("forbidden".into());
    assert_eq!(bench.frame(), "?pods");
    bench.pods.allow();
    assert_eq!(bench.frame(), "", "the last proof is about to expire, and the gap would open again");
    bench.pass(1, &ALL);
    assert_eq!(bench.frame(), "+pods");
}

#[test]
fn an_object_that_does_not_parse_is_a_gap_until_it_is_mended() {
    let mut bench = Bench::with([pod("a", 1, "1Mi"), pod("b", 2, "1Mi")]);
    bench.pods.apply(pod("a", 3, "plenty"));
    assert_eq!(bench.frame(), "?pods");
    list(&bench.pods, bench.now, [pod("a", 3, "plenty")]);
    assert_eq!(bench.frame(), "", "a gap keeps the kind's last objects");
    bench.pods.apply(pod("a", 4, "2Mi"));
    assert_eq!(bench.frame(), "+pods pods/a -pods/b");
}

#[test]
fn a_quota_waits_a_moment_for_the_kind_that_it_counts() {
    let mut bench = Bench::with([]);
    let counting = |name: &str| object(kinds::QUOTAS, name, 1, json!({"spec": {"hard": {name: "1"}}}));
    bench.quotas.apply(counting("secrets"));
    assert_eq!((bench.frame(), bench.latest.counted_kinds()), (String::new(), ["secrets".into()].into()));
    let secrets = bench.latest.feed("secrets", true, bench.now);
    bench.latest.adopt(&secrets);
    list(&secrets, bench.now, []);
    assert_eq!(bench.frame(), "resourcequotas/secrets +secrets");

    bench.quotas.apply(counting("configmaps"));
    assert_eq!(bench.frame(), "");
    bench.pass(2, &ALL);
    assert_eq!(bench.frame(), "resourcequotas/configmaps");
}

#[test]
fn an_ack_comes_with_what_its_list_found_and_no_stale_event_undoes_that() {
    let mut bench = Bench::with([pod("only-watched", 10, "1Mi")]);
    bench.namespaces.apply(shop(json!({ACK: "x:1Gi"})));
    assert_eq!(bench.frame(), "");
    bench.answer([pod("new", 20, "2Gi")]);
    assert_eq!(bench.frame(), "namespaces/shop pods/new");
    assert_eq!(bench.latest.requests().count(), 0);

    bench.pods.apply(pod("new", 12, "1Mi"));
    bench.pods.delete(&pod("new", 15, "1Mi"));
    list(&bench.pods, bench.now, [pod("only-watched", 10, "1Mi")]);
    assert_eq!(bench.frame(), "");
    bench.pods.delete(&pod("new", 25, "2Gi"));
    assert_eq!(bench.frame(), "-pods/new");
}

#[test]
fn a_blocker_in_either_view_is_in_the_frame_of_the_ack() {
    let cases = [
        ("the watch's older blocker", pod("a", 10, "2Gi"), pod("a", 20, "1Mi"), "2Gi", "1Mi"),
        ("the list's older blocker", pod("a", 20, "1Mi"), pod("a", 10, "2Gi"), "2Gi", "1Mi"),
        ("the list's newer version", pod("a", 10, "1Mi"), pod("a", 20, "2Mi"), "2Mi", "2Mi"),
        ("the watch's newer version", pod("a", 20, "2Mi"), pod("a", 10, "1Mi"), "2Mi", "2Mi"),
    ];
    for (what, watched, listed, with_the_ack, afterwards) in cases {
        let mut bench = Bench::with([watched]);
        bench.namespaces.apply(shop(json!({ACK: "x:1Gi"})));
        bench.frame();
        bench.answer([listed]);
        assert!(bench.frame().starts_with("namespaces/shop"), "{what}");
        assert_eq!(bench.memory_of("a"), with_the_ack, "{what}");
        bench.frame();
        assert_eq!(bench.memory_of("a"), afterwards, "{what}");
    }
}

#[test]
fn each_new_replenish_value_waits_for_a_list_whose_objects_do_not_outlive_the_watch() {
    let mut bench = Bench::with([]);
    for value in ["1", "2"] {
        bench.namespaces.apply(shop(json!({"freeboard.dev/replenish": value})));
        assert_eq!(bench.frame(), "");
        bench.answer([pod("missed", 20, "1Mi")]);
        assert_eq!(bench.frame(), "namespaces/shop pods/missed");
        bench.pass(5, &ALL);
        assert_eq!(bench.frame(), "-pods/missed");
    }
    bench.latest.resend();
    assert_eq!((bench.frame(), bench.latest.requests().count()), (String::new(), 0));
}
