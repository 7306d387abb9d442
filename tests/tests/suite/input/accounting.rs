//! The recorded accounting cases: `report --dump` gives the figures of a real scheduler and quota controller.

use freeboard_model::{Resources, TextMap};
use freeboard_tests::{cases, freeboard};
use serde_json::Value;
use std::collections::BTreeMap;

/// A resource list by value.
fn amounts(list: &Value) -> Resources {
    let list: TextMap = serde_json::from_value(list.clone()).unwrap_or_else(|_| panic!("{list} is no resource list"));
    list.iter().map(|(name, text)| (name, text.parse().unwrap())).collect()
}

/// Requests, in which a zero and no entry say the same.
fn requests(list: &Value) -> Resources {
    amounts(list).iter().filter(|(_, amount)| *amount != Default::default()).collect()
}

#[test]
fn every_recorded_case_agrees() {
    let cases = cases::accounting();
    assert!(cases.len() >= 14);
    for case in cases {
        let command = freeboard(["report", "--dump", "-", "--complete", "--at", case.at(), "-o", "json"]);
        let report = command.stdin(case.read("cluster.json")).run().expect(0).json();
        let (name, want) = (&case.name, &case.expected);
        let rows = |section: &str| report[section].as_array().unwrap().iter();
        let wanted = |section: &str| want[section].as_object().unwrap().iter();

        let nodes: BTreeMap<_, _> =
            rows("nodes").map(|it| (it["name"].as_str().unwrap(), requests(&it["requested"]))).collect();
        let want_nodes = wanted("nodes").map(|(name, it)| (name.as_str(), requests(&it["requested"]))).collect();
        assert_eq!(nodes, want_nodes, "{name}: nodes");

        let subject = |budget: &Value| budget["subject"].as_str().unwrap().to_owned();
        let quotas: BTreeMap<_, _> = rows("budgets").map(|it| (subject(it), amounts(&it["used"]))).collect();
        let want_quotas = wanted("quotas").map(|(name, it)| (format!("quota/{name}"), amounts(&it["used"]))).collect();
        assert_eq!(quotas, want_quotas, "{name}: quotas");

        // The cases record these three of what is pending.
        let basics = |list: &Value| ["cpu", "memory", "pods"].map(|resource| amounts(list).get(resource));
        assert_eq!(basics(&report["pending"]), basics(&want["pending"]), "{name}: pending");
        assert_eq!(rows("gaps").collect::<Vec<_>>(), Vec::<&Value>::new(), "{name}: gaps");
    }
}
