//! Verdicts of quotas, tenants, blueprints and custom quotas.

use super::{objects::*, *};
use serde_json::json;

const QUOTA: &str = "quota/shop/q";

#[test]
fn a_verdict_follows_usage_against_limits() {
    let cases = [
        (json!({"cpu": "1112m"}), "ALLOW WithinLimits"),
        (json!({"cpu": "1111m"}), "WARN NearLimit"),
        (json!({"cpu": "1"}), "DENY Exhausted"),
        (json!({"cpu": "999m", "pods": "1"}), "DENY Exceeded"),
        (json!({"cpu": "2", "services": "0"}), "ALLOW WithinLimits"),
        (json!({"pods": "0"}), "DENY Exceeded"),
        (json!({"cpu": "2", "limits.nvidia.com/gpu": "1"}), "WARN Unenforced"),
        (json!({"cpu": "2", "count/mice.example.com": "1"}), "UNKNOWN Gap"),
        (json!({"cpu": "1", "count/mice.example.com": "1"}), "DENY Exhausted"),
    ];
    for (hard, want) in cases {
        let mut story = Story::new("{}");
        story.put(pod("p", cpu("1"))).put(quota("q", hard.clone())).frame();
        assert_eq!(story.says(QUOTA), want, "{hard}");
    }
}

#[test]
fn usage_alone_is_no_news_and_a_deleted_quota_is_withdrawn() {
    let mut story = Story::new("{}");
    story.put(quota("q", json!({"pods": "9", "services": "1"}))).frame();
    assert_eq!(story.put(pod("p", cpu("1"))).frame(), []);
    assert_eq!(story.used(QUOTA), "pods=1 services=0");
    assert_eq!(Vec::from_iter(story.remove(quota("q", json!({}))).frame().iter().map(said)), ["WITHDRAWN Gone"]);
    assert_eq!(story.pipeline.standing().decision(QUOTA), None);
}

#[test]
fn a_status_that_differs_for_a_minute_of_watched_time_is_drift() {
    let mut story = Story::new("{}");
    let with_status = |pods| quota("q", json!({"pods": "9"})).with("/status/used/pods", pods);
    story.put(with_status("2")).put(pod("p", cpu("1"))).frame();
    story.step_clock(3_600).after(59);
    assert_eq!(story.says(QUOTA), "ALLOW WithinLimits");
    story.after(1);
    assert_eq!(story.says(QUOTA), "WARN StatusDrift");
    story.put(with_status("1")).frame();
    assert_eq!(story.says(QUOTA), "ALLOW WithinLimits");
}

#[test]
fn the_status_stands_in_only_for_a_kind_that_is_merely_counted() {
    let mut story = Story::new("{}");
    let limited = |name: &str| quota(name, json!({name: "5"})).with("/status/used", json!({name: "2"}));
    story.gap("pods", true).put(limited("secrets")).put(limited("pods")).frame();
    let secrets = story.headroom("quota/shop/secrets");
    assert_eq!((list(&secrets.used).as_str(), &secrets.from_status), ("secrets=2", &vec!["secrets".into()]));
    assert_eq!(
        [story.says("quota/shop/secrets"), story.says("quota/shop/pods")],
        ["ALLOW WithinLimits", "UNKNOWN Gap"]
    );
    assert_eq!(story.used("quota/shop/pods"), "");
}

#[test]
fn a_relabelled_namespace_takes_its_usage_to_the_other_tenant() {
    let mut story =
        Story::new("{ownership: {labels: {tenant: t}}, tenants: {a: {hard: {cpu: 2}}, b: {hard: {cpu: 9}}}}");
    let of = |name, tenant| namespace(name).with("/metadata/labels/t", tenant);
    story.put(node("a")).put(of("shop", "a")).put(of("lab", "a")).put(pod("p", cpu("1500m")));
    story.put(pod("p", cpu("500m")).with("/metadata/namespace", "lab")).frame();
    let total = story.pipeline.view().pool("cluster").unwrap().requested;
    assert_eq!(story.says("tenant/a"), "DENY Exhausted");

    assert_eq!(freed(story.put(of("shop", "b")).frame()), ["tenant/a Freed cpu=1500m"]);
    assert_eq!([story.used("tenant/a"), story.used("tenant/b")], ["cpu=500m", "cpu=1500m"]);
    assert_eq!(
        (list(&total).as_str(), story.pipeline.view().pool("cluster").unwrap().requested),
        ("cpu=2 pods=2", total.clone())
    );

    story.gap("namespaces", true).frame();
    assert_eq!([story.says("tenant/b"), story.used("tenant/b")], ["UNKNOWN Gap", ""]);
}

#[test]
fn a_blueprint_shows_all_its_usage_and_a_dangling_reference_is_reported() {
    let mut story = Story::new("presets: [rig]");
    let cluster = |infra| object("clusterblueprints.rig.appstack.io", "c").with("/spec/infraBlueprintRef", infra);
    story.put(object("infrablueprints.rig.appstack.io", "i").with("/spec/quota/maxCpu", 4));
    story.put(cluster("i")).put(cluster("i").with("/metadata/namespace", "lab")).frame();
    assert_eq!(
        [story.says("blueprint/shop/i"), story.used("blueprint/shop/i")],
        ["DENY Exhausted", "cpu=4 disk=40Gi memory=8Gi"]
    );

    assert_eq!(freed(story.put(cluster("other")).frame()), ["blueprint/shop/i Freed cpu=4"]);
    let dangling = story.pipeline.view().dangling_references().map(|row| row.target.unwrap().to_string());
    assert_eq!(
        Vec::from_iter(dangling),
        ["infrablueprints.rig.appstack.io/lab/i", "infrablueprints.rig.appstack.io/shop/other"]
    );
}

#[test]
fn an_expression_that_fails_on_a_member_is_a_gap_of_its_budget_alone() {
    let mut story = Story::new("presets: [rig]");
    for name in ["sound", "broken"] {
        story.put(object("infrablueprints.rig.appstack.io", name).with("/spec/quota/maxCpu", 40));
        let pool = json!({"quantity": if name == "sound" { json!(2) } else { json!([]) }, "cpuCores": 1});
        let spec = json!({"infraBlueprintRef": name, "workerPools": [pool]});
        story.put(object("clusterblueprints.rig.appstack.io", name).with("/spec", spec));
    }
    story.frame();
    assert_eq!(
        [story.says("blueprint/shop/sound"), story.says("blueprint/shop/broken")],
        ["ALLOW WithinLimits", "UNKNOWN Gap"]
    );
    assert_eq!(story.headroom("blueprint/shop/broken").gaps[0].what, "clusterblueprints.rig.appstack.io/shop/broken");
}

#[test]
fn a_missing_class_is_unknown_and_frees_nothing_until_it_is_back_smaller() {
    let (mut story, subject) = (Story::new("presets: [ironcore]"), "quota/shop/q.core.ironcore.dev");
    let class = |cpu| {
        cluster_object("machineclasses.compute.ironcore.dev", "big")
            .with("/capabilities", json!({"cpu": cpu, "memory": "1Gi"}))
    };
    story.put(object("resourcequotas.core.ironcore.dev", "q").with("/spec/hard", json!({"requests.cpu": "8"})));
    story.put(object("machines.compute.ironcore.dev", "m").with("/spec/machineClassRef/name", "big"));
    story.put(class("8")).frame();
    assert_eq!(story.says(subject), "DENY Exhausted");

    assert_eq!(freed(story.remove(class("8")).frame()), NOTHING);
    assert_eq!([story.says(subject), story.used(subject)], ["UNKNOWN Gap", ""]);
    story.pipeline.restart_policy();
    assert_eq!(freed(story.put(class("6")).frame()), [format!("{subject} Freed requests.cpu=2")]);
}
