//! No input makes a parser panic, and what one accepts means the same when it is written out and read again.

use super::mutation::fuzz;
use freeboard_model::{Config, Quantity, Selector, holds::MirroredState, quantity::Literal};
use freeboard_normalize::{Dump, Manifests, Normalizer, load_config};
use freeboard_proto::v1::{Event, event::Kind};
use freeboard_tests::cases;
use serde_json::{Value, json};

fn seeds(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().into()).collect()
}

#[test]
fn quantities() {
    fuzz("quantities", &seeds(&["1", "100m", "1.5Gi", "+12e3", "-.5E", "8Ei", "0.000000001"]), 200, |bytes| {
        let Ok(literal) = String::from_utf8_lossy(bytes).parse::<Literal>() else { return false };
        let value = literal.value();
        // The canonical form of a huge value can be longer than a quantity may be.
        let printed = Some(literal.to_string()).filter(|text| text.len() <= 128);
        for text in printed.into_iter().chain([value.to_string(), value.to_bytes_string()]) {
            assert_eq!(text.parse::<Quantity>(), Ok(value), "{text}");
        }
        true
    });
}

#[test]
fn selectors() {
    fuzz("selectors", &seeds(&["a", "!a.b/c,d=e", "a in (b, c),d notin (e)", "a!=b,c==d,n>3"]), 200, |bytes| {
        let text = json!(String::from_utf8_lossy(bytes));
        let Ok(selector) = serde_json::from_value::<Selector>(text) else { return false };
        selector.matches(&[("a".into(), "b".into()), ("n".into(), "4".into())].into());
        assert_eq!(serde_json::from_value::<Selector>(json!(selector)).unwrap(), selector);
        true
    });
}

#[test]
fn the_state_annotation() {
    let states =
        [r#"{"version":1,"lastLimit":"4Gi","hold":"a-1-b","target":"2Gi","reason":"Lowering"}"#, r#"{"version":1}"#];
    fuzz("the state annotation", &seeds(&states), 200, |bytes| {
        let Ok(state) = MirroredState::parse(&String::from_utf8_lossy(bytes)) else { return false };
        assert_eq!(MirroredState::parse(&state.to_json()), Ok(state));
        true
    });
}

#[test]
fn configs() {
    let general = "staleAfter: 30s\nretention: 400d\nwarnAt: 90%\ntenants: {a: {hard: {cpu: 4}}}\npools:\n  db: {nodeSelector: a=b}\n\
        gates:\n  g:\n    pool: db\n    fits: {count: 2, requests: {memory: 4Gi}}\nmemoryDefaults: {limit: 4Gi}\n";
    let custom = "parameters: {n: 2}\nkinds:\n- {resource: a.b, version: v1, kind: A, member: {usage: {x: \
        \"sum(object.?spec.?all.orValue([]).map(a, quantity(a) * params.n)) + {'k': 1}['k'] + (has(object.a) ? 1 : size('é'))\"}}}";
    let object = br#"{"metadata": {"name": "a", "namespace": "b"}, "spec": {"all": ["1Gi", 2, 0.5]}}"#;
    fuzz("configs", &seeds(&[general, custom]), 4, |bytes| {
        let Ok(config) = load_config("config", bytes) else { return false };
        assert_eq!(Config::from_record(&config.to_record()).unwrap(), config);
        assert_eq!(load_config("log", config.to_record().json.as_bytes()).unwrap(), config);
        Normalizer::new(&config, b"").unwrap().object("a.b", object).object.unwrap();
        true
    });
}

/// One small object of each kind in the recorded cases, in each shape that a file can have.
fn files() -> Vec<Vec<u8>> {
    let lists = cases::accounting().into_iter().map(|case| serde_json::from_slice::<Value>(&case.read("cluster.json")));
    let mut objects: Vec<Value> = lists.flat_map(|list| list.unwrap()["items"].as_array().unwrap().clone()).collect();
    objects.sort_by_key(|object| object["kind"].to_string());
    objects.dedup_by_key(|object| object["kind"].to_string());
    let mut files = seeds(&[include_str!("pods.yaml")]);
    for mut object in objects {
        object["metadata"].as_object_mut().unwrap().remove("managedFields");
        let list = json!({"apiVersion": "v1", "items": [object], "kind": "List"});
        files.extend([object.to_string(), format!("{list:#}"), serde_saphyr::to_string(&list).unwrap()].map(Vec::from));
    }
    files
}

#[test]
fn dumps() {
    let normalizer = super::normalizer();
    fuzz("dumps", &files(), 10, |bytes| {
        // Whatever comes out must be safe for the next stage too.
        let mut aggregator = freeboard_aggregator::Aggregator::default();
        let mut sink = |event: Event| aggregator.apply(event, &mut drop).unwrap();
        sink(Kind::Keyframe(Default::default()).into());
        sink(Kind::Config(normalizer.config().to_record()).into());
        let mut dump = Dump::new(&normalizer);
        let is_read = dump.read("dump", bytes, &mut sink).is_ok();
        dump.finish(true, &mut sink);
        sink(Kind::Tick(freeboard_proto::v1::Tick { frame: 1, ..Default::default() }).into());
        is_read
    });
}

#[test]
fn manifests() {
    let normalizer = super::normalizer();
    fuzz("manifests", &files(), 5, |bytes| {
        let mut manifests = Manifests::new(&normalizer, "default");
        manifests.read("release", bytes).and_then(|()| manifests.finish()).is_ok()
    });
}
