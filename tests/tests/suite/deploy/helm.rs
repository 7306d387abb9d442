//! Helm, on the repository's chart.

use super::{items, run, text};
use freeboard_tests::{Output, Scratch, tools};
use serde_json::Value;
use std::{collections::BTreeSet, path::PathBuf, process::Command};

pub const NAMESPACE: &str = "capacity";
const CHART: &str = "deploy/chart";

pub struct Helm {
    program: PathBuf,
    home: Scratch,
    kubeconfig: String,
}

impl Helm {
    /// With no cluster.
    pub fn new() -> Option<Self> {
        let home = Scratch::new();
        Some(Self { program: tools::conda("kubernetes-helm", "helm")?, kubeconfig: home.path("none"), home })
    }

    pub fn on(kubeconfig: String) -> Option<Self> {
        Some(Self { kubeconfig, ..Self::new()? })
    }

    pub fn run(&self, args: &[&str]) -> Output {
        let mut helm = Command::new(&self.program);
        helm.env_clear().env("HOME", self.home.root()).env("KUBECONFIG", &self.kubeconfig);
        run(helm.args(args).args(["--namespace", NAMESPACE]))
    }

    /// A command that takes the chart and these values.
    pub fn with_values(&self, args: &[&str], values: &str) -> Output {
        self.run(&[args, &[CHART, "--values", &self.home.write("values.yaml", values)]].concat())
    }

    /// The objects of the release `freeboard`.
    pub fn template(&self, values: &str) -> Vec<Value> {
        let rendered = self.with_values(&["template", "freeboard"], values).expect(0).stdout;
        serde_saphyr::from_multiple(&rendered).expect("Helm prints YAML")
    }

    /// Installs or upgrades a release, of which the API server must have nothing to say.
    pub fn install(&self, release: &str, values: &str) {
        assert_eq!(self.with_values(&["upgrade", "--install", release], values).expect(0).stderr, "");
    }
}

/// What RBAC rules allow, as `VERB PLURAL.GROUP[/SUBRESOURCE]`.
pub fn rights(rules: &Value) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for rule in items(rules) {
        for group in items(&rule["apiGroups"]).map(text) {
            for resource in items(&rule["resources"]).map(text) {
                let (plural, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
                let dot = if group.is_empty() { "" } else { "." };
                rights.extend(
                    items(&rule["verbs"]).map(|verb| format!("{} {plural}{dot}{group}{subresource}", text(verb))),
                );
            }
        }
    }
    rights
}

pub fn is_read(right: &str) -> bool {
    ["get ", "list ", "watch "].iter().any(|verb| right.starts_with(verb))
}
