//! Names, labels and notes stay text, and output survives where it is sent.

use super::sample::{Desk, list, namespace, node, only_nodes, pod, quota};
use freeboard_tests::Freeboard;
use serde_json::{Value, json};
use std::{
    fs::File,
    io::{self, Read},
    process::{Command, Stdio},
};

/// A note, an owner and a service, each with what a terminal, a spreadsheet or Markdown would act on.
pub const AWKWARD_CONFIG: &str = r#"
ownership:
  notes: ["a\e[2Jnote\n# <b>"]
  namespaces:
    shop: {owner: "=1+1", service: "a|b\e[31m\r\nc", tenant: "say \"hi\"\\\n"}
"#;

pub fn awkward_objects() -> Vec<Value> {
    let shop = pod("shop/web", "one", json!({"cpu": "1"}));
    vec![namespace("shop"), node("one", "4", "8Gi"), shop, quota("shop/a\u{1b}[0mb", json!({"pods": "1"}))]
}

#[test]
fn no_format_passes_a_control_character_on() {
    let desk = Desk::new(AWKWARD_CONFIG);
    for args in [
        &["report", "--all"][..],
        &["report", "-o", "markdown"],
        &["report", "-o", "csv"],
        &["report", "-o", "json"],
        &["decisions"],
        &["decisions", "--all"],
        &["gate", "quota/shop/a\u{1b}[1mb"],
    ] {
        let output = desk.on(&awkward_objects(), args).run();
        let printed = output.stdout + &output.stderr;
        assert!(
            printed.contains("\\u{1b}[") || printed.contains("\\u{1b}\\[") || printed.contains("\\u001b["),
            "{printed}"
        );
        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{args:?}: {printed:?}");
    }
}

#[test]
fn a_cell_is_no_formula_and_splits_no_table() {
    let desk = Desk::new(AWKWARD_CONFIG);
    let print = |format| desk.on(&awkward_objects(), &["report", "--by", "namespace", "-o", format]).run().expect(0);
    let csv = print("csv").stdout;
    assert!(csv.lines().count() == 2 && csv.contains("\nshop,'=1+1,a|b"), "{csv}");
    let markdown = print("markdown").stdout;
    let bars =
        |start| markdown.lines().find(|line| line.starts_with(start)).unwrap().replace("\\|", "").matches('|').count();
    assert_eq!(bars("| shop |"), bars("| name |"), "{markdown}");
    assert!(!markdown.contains("<b>"), "{markdown}");
    assert_eq!(print("json").json()["namespaces"][0]["service"], "a|b\u{1b}[31m\r\nc");
}

#[test]
fn colour_is_for_terminals_and_obeys_no_color() {
    let desk = Desk::new("{}");
    let is_coloured = |variables: &[&str]| {
        let command =
            variables.iter().fold(desk.on(&only_nodes(1), &["report"]), |command, name| command.env(name, "1"));
        command.run().expect(0).stdout.contains('\u{1b}')
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured), [false, true, false]);
}

/// The exit status and standard error of a command that writes to `stdout`.
fn run_into(stdout: impl Into<Stdio>, args: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(Freeboard::binary());
    let mut child = command.env_clear().args(args).stdout(stdout).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = String::new();
    child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
    (child.wait().unwrap().code(), stderr)
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let desk = Desk::new("{}");
    let dump = desk.folder.write("dump.json", list(&only_nodes(1)));
    let closed = || io::pipe().unwrap().1;
    for format in ["table", "json", "markdown", "csv"] {
        assert_eq!(
            run_into(closed(), &["report", "--complete", "--dump", &dump, "-o", format]),
            (Some(0), String::new())
        );
    }
    assert_eq!(run_into(closed(), &["gate", "optional-workloads", "--dump", &dump]), (Some(1), String::new()));
    for args in [&["completions", "bash"][..], &["demo", "-o", "json"], &["--help"]] {
        assert_eq!(run_into(closed(), args), (Some(0), String::new()), "{args:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let desk = Desk::new("{}");
    let dump = desk.folder.write("dump.json", list(&only_nodes(1)));
    let (code, stderr) = run_into(File::create("/dev/full").unwrap(), &["report", "--dump", &dump]);
    assert!(code == Some(2) && stderr.contains("cannot write the output"), "{code:?}: {stderr}");
}
