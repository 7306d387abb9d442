//! The alerts.

use super::prometheus::promtool;
use super::{items, read, run, text, yaml};
use serde_json::Value;

pub fn alerts() -> Vec<Value> {
    items(&yaml(&read("deploy/chart/alerts.yaml"))["groups"])
        .flat_map(|group| items(&group["rules"]))
        .cloned()
        .collect()
}

#[test]
fn promtool_passes_the_rules_and_their_cases() {
    for args in [["check", "rules", "deploy/chart/alerts.yaml"], ["test", "rules", "deploy/alerts.test.yaml"]] {
        let Some(mut promtool) = promtool() else { return };
        run(promtool.args(args)).expect(0);
    }
}

#[test]
fn each_alert_has_a_severity_a_runbook_and_cases_of_firing_and_of_quiet() {
    let (cases, runbooks) = (yaml(&read("deploy/alerts.test.yaml")), read("docs/runbooks.md"));
    for alert in alerts() {
        let name = text(&alert["alert"]);
        let severity = text(&alert["labels"]["severity"]);
        assert_eq!(alert["annotations"]["runbook_url"], format!("docs/runbooks.md#{}", name.to_lowercase()));
        assert!(runbooks.contains(&format!("\n## {name}\n")), "{name} has no runbook");
        assert!(
            runbooks.contains(&format!("{}) | {severity} | {} |", name.to_lowercase(), text(&alert["for"]))),
            "{name}"
        );
        let checks = items(&cases["tests"]).flat_map(|case| items(&case["alert_rule_test"]));
        let fires: Vec<_> =
            checks.filter(|it| it["alertname"] == name).map(|it| items(&it["exp_alerts"]).count() > 0).collect();
        assert!(fires.contains(&true) && fires.contains(&false), "{name}");
    }
}
