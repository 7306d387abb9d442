//! A real Prometheus, and promtool.

use super::{items, read, run, text, yaml};
use freeboard_tests::{Port, Process, Scratch, http_get, tools};
use serde_json::{Value, json};
use std::process::Command;

pub fn promtool() -> Option<Command> {
    tools::debian("prometheus", "promtool").map(Command::new)
}

/// Runs `promtool check metrics` on a scrape.
pub fn check_metrics(scrape: &str) {
    let (Some(promtool), folder) = (promtool(), Scratch::new()) else { return };
    let mut shell = Command::new("sh");
    shell.args(["-c", r#""$0" check metrics <"$1""#]).arg(promtool.get_program()).arg(folder.write("scrape", scrape));
    run(&mut shell).expect(0);
}

pub struct Prometheus {
    _process: Process,
    port: Port,
    _folder: Scratch,
}

impl Prometheus {
    /// With Compose's config and the rules, but these targets and a scrape each second.
    pub fn start(targets: &[String]) -> Option<Self> {
        let (folder, port, mut config) =
            (Scratch::new(), Port::reserve(), yaml(&read("deploy/compose/prometheus.yml")));
        config["global"] = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
        let [job] = &mut config["scrape_configs"].as_array_mut().unwrap()[..] else { panic!("there is one job") };
        job["static_configs"] = json!([{"targets": targets}]);
        folder.write("prometheus.yml", config.to_string());
        folder.write("alerts.yaml", read("deploy/chart/alerts.yaml"));
        let mut command = Command::new(tools::conda("prometheus", "prometheus")?);
        command.env_clear().current_dir(folder.root()).arg(format!("--web.listen-address={port}"));
        let mut process = Process::spawn("Prometheus", &mut command);
        process
            .until("Prometheus to be ready", |_| http_get(&port, "/-/ready").is_some_and(|(status, _)| status == 200));
        Some(Self { _process: process, port, _folder: folder })
    }

    fn get(&self, path: &str, parameter: &str, expression: &str) -> Value {
        let encoded: String = expression.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let (status, body) =
            http_get(&self.port, &format!("/api/v1/{path}?{parameter}={encoded}")).expect("it listens");
        assert_eq!(status, 200, "{expression}: {body}");
        serde_json::from_str::<Value>(&body).unwrap()["data"].take()
    }

    /// The value of each series of an instant query.
    pub fn values(&self, expression: &str) -> Vec<f64> {
        let data = self.get("query", "query", expression);
        items(&data["result"]).map(|series| text(&series["value"][1]).parse().unwrap()).collect()
    }

    pub fn label_values(&self, selector: &str, label: &str) -> Vec<String> {
        items(&self.get(&format!("label/{label}/values"), "match%5B%5D", selector)).map(|it| text(it).into()).collect()
    }
}
