//! Explanations.

use super::{
    Site, column,
    history::History,
    stored::Stored,
    story::{Story, march},
};
use freeboard_model::Quantity;
use freeboard_proto::topics::Topic;
use freeboard_tests::freeboard;
use serde_json::{Value, json};
use std::time::Duration;

const QUOTA: &str = "quota/shop/compute";
const HOLD: &str = "memory-default/system";

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in:\n{text}"));
}

pub fn a_denied_quota_names_what_filled_it(story: &Story) {
    let (trail, id) = (&story.trail, story.id(QUOTA, "Exhausted"));
    let why = trail.json(&format!("explain {id}"));
    assert_eq!(&why["decision"], story.decision(QUOTA, "Exhausted"));
    assert_eq!(column(&why["cause"]["events"], "key"), ["pods/shop/web-2", "pods/shop/web-3"]);
    assert_eq!(why["cause"]["events"][0]["usage"], json!({"requests.cpu": "1"}));
    assert_eq!(
        column(&why["changes"]["events"], "key"),
        ["resourcequotas/shop/compute", "pods/shop/web-0", "pods/shop/web-1"]
    );
    assert_eq!(why["users"], json!([{"name": "shop/StatefulSet/web", "pods": 4, "usage": {"requests.cpu": "4"}}]));
    assert_eq!(column(&why["refusing"], "why"), ["its next pod needs requests.cpu 1, and 0 is left"]);
    assert_eq!((&why["config"], &why["replacedBy"]["reason"]), (&json!({"warnAt": "90%"}), &json!("WithinLimits")));

    // A keyframe lies between that decision and this time.
    let subject = trail.ask(&format!("explain {QUOTA} --at {}", march(2, 12))).expect(0).stdout;
    assert_says(&subject, &["DENY", id, "pods/shop/web-3", "created: requests.cpu +1", "shop/StatefulSet/web"]);
    let now = trail.json(&format!("explain {QUOTA}"));
    assert_eq!((&now["stands"], &now["cause"]["events"][0]["usage"]), (&json!(true), &json!({"requests.cpu": "-1"})));
}

pub fn a_released_hold_shows_its_whole_course(story: &Story) {
    let id = story.id(HOLD, "Acknowledged");
    let why = story.trail.json(&format!("explain {id}"));
    assert_eq!(column(&why["history"], "reason"), ["Applied", "Blocked", "Lowering", "Acknowledged"]);
    let blocker = json!({
        "kind": "Deployment", "name": "prometheus", "container": "server", "request": "3Gi", "target": "1Gi",
        "from": {"frame": 4, "time": march(2, 0)}, "until": {"frame": 6, "time": march(3, 0)},
    });
    assert_eq!(why["blockers"], json!([blocker]));
    let said = story.trail.ask(&format!("explain {id}")).expect(0).stdout;
    assert_says(&said, &["ada@example.com", "ticket 17", "Deployment/prometheus", "target 4Gi", "target 1Gi"]);

    let token = why["decision"]["hold"]["acknowledged"]["token"].as_str().unwrap();
    let start = story.trail.ask(&format!("explain {token}")).expect(0).stdout;
    assert_says(&start, &[story.id(HOLD, "Blocked"), "memoryDefaults.limit 4Gi → 1Gi"]);
}

#[test]
fn gates_and_tenants_are_explained_and_bad_questions_refused() {
    let site = Site::files();
    let story = Story::told(&site);
    let (trail, id) = (&story.trail, story.id(QUOTA, "Exhausted"));
    let gate = trail.json("explain optional-workloads");
    assert_eq!(
        gate["cause"]["events"],
        json!([{"frame": 10, "time": march(5, 0), "key": "nodes/n1", "what": "deleted"}])
    );
    assert_eq!(gate["config"]["gates.optional-workloads.minNodes"], "2");
    let tenant = trail.json(&format!("explain {}", story.id("tenant/acme", "Freed")));
    assert_eq!(column(&tenant["cause"]["events"], "what"), ["left the tenant"]);

    let [log, _, digest] = id.split('-').collect::<Vec<_>>()[..] else { panic!("{id}") };
    trail.refuses(&format!("explain {log}-3-000000000000"), "frame 3 of prod has no decision");
    trail.refuses(&format!("explain {log}-99-{digest}"), "does not hold frame 99");
    trail.refuses(&format!("explain 00000000-3-{digest}"), "of another log");
    trail.refuses("explain quota/shop/comptue", "did you mean quota/shop/compute?");
    trail.refuses(&format!("explain {QUOTA} --at 2026-01-01"), "does not go back to 2026-01-01");
    let mut damaged = Stored::of(trail);
    damaged.entry(Topic::Projections, 3, "pod/shop/web-2").value = vec![0xff; 9];
    damaged.write(&site).refuses(&format!("explain {id}"), "a record is damaged");

    trail.open().trim(trail.cluster, Duration::ZERO).unwrap();
    trail.refuses(&format!("explain {id}"), "does not hold frame 3");
    let standing = trail.ask(&format!("explain {}", story.id(QUOTA, "Freed"))).expect(2).stderr;
    assert_says(&standing, &["it runs from frame 9"]);
    assert_says(&trail.ask(&format!("explain {QUOTA}")).expect(0).stdout, &["That frame has been trimmed"]);
}

#[test]
fn a_blueprint_names_its_members() {
    let folder = freeboard_tests::Scratch::new();
    let log = folder.path("demo.db");
    let made = freeboard(["demo", "--log", &log, "-o", "json"]).run().expect(0).json_lines();
    let exceeded = made.iter().find(|it| it["subject"] == "blueprint/labs/bare-metal" && it["reason"] == "Exceeded");
    let why =
        freeboard(["explain", exceeded.unwrap()["id"].as_str().unwrap(), "--log", &log, "-o", "json"]).run().json();
    let [cause] = column(&why["cause"]["events"], "key")[..] else { panic!("{why}") };
    assert!(cause.starts_with("clusterblueprints.") && column(&why["users"], "name").contains(&cause), "{why}");
}

fn amount(text: &Value) -> Quantity {
    text.as_str().map_or(Quantity::ZERO, |text| text.parse().unwrap())
}

#[test]
fn the_users_of_every_budget_add_up_to_its_usage() {
    let (site, mut lines) = (Site::files(), 0);
    let trails = [3, 4].map(|seed| History::lived(site.trail(), seed, 40).trail);
    let standing = |trail: &super::Trail| trail.ask("decisions --at 2100-01-01 -o json").expect(0).json_lines();
    for (trail, decision) in trails.iter().flat_map(|trail| standing(trail).into_iter().map(move |it| (trail, it))) {
        let why =
            trail.json(&format!("explain {} --limit 99 --since 2001-01-01", decision["subject"].as_str().unwrap()));
        let is_counted = |line: &&Value| line["used"].is_string() && line["resource"] != "configmaps";
        for line in why["budget"].as_array().unwrap().iter().filter(is_counted) {
            let shares =
                why["users"].as_array().unwrap().iter().map(|user| &user["usage"][line["resource"].as_str().unwrap()]);
            assert_eq!(
                shares.map(amount).fold(Quantity::ZERO, |sum, share| sum + share),
                amount(&line["used"]),
                "{why:#}"
            );
            lines += usize::from(amount(&line["used"]) > Quantity::ZERO);
        }
    }
    assert!(lines > 5, "too dull: {lines}");
}
