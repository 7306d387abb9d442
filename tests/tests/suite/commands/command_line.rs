//! Flags, their variables, and the names that the binary runs under.

use super::sample::{AT, CONFIG, Desk, list, objects, only_nodes};
use freeboard_tests::{Freeboard, Process, cases, freeboard};
use serde_json::Value;
use std::{fs, process::Command};

#[test]
fn flags_may_precede_their_command_or_be_variables() {
    let desk = Desk::new("{}");
    let dump = desk.folder.write("gate", list(&only_nodes(2)));
    let expected = desk.on(&only_nodes(2), &["report", "-o", "json", "--cluster", "gate"]).run().expect(0).stdout;
    let before = freeboard(["--cluster", "gate", "--complete", "-o", "json", "--dump", &dump, "report", "--at", AT]);
    assert_eq!(before.run().expect(0).stdout, expected);
    let variables =
        [("CLUSTER", "gate"), ("COMPLETE", "1"), ("OUTPUT", "json"), ("DUMP", &dump), ("AT", AT), ("LOG", "")];
    let set = |command: Freeboard, (name, value): (&str, &str)| command.env(&format!("FREEBOARD_{name}"), value);
    assert_eq!(variables.into_iter().fold(freeboard(["report"]), set).run().expect(0).stdout, expected);
}

#[test]
fn a_variable_gives_way_where_it_would_conflict() {
    let desk = Desk::new("{}");
    desk.append(&only_nodes(1), AT);
    let dump = desk.folder.write("dump.json", list(&only_nodes(3)));
    let cpu = |command: Freeboard| command.run().expect(0).json()["capacity"]["cpu"].clone();
    let report = || freeboard(["report", "-o", "json"]);
    assert_eq!(cpu(report().env("FREEBOARD_LOG", &desk.log).args(["--dump", &dump])), "12");
    assert_eq!(cpu(report().env("FREEBOARD_DUMP", &dump).args(["--log", &desk.log])), "4");
    // As in the container of a `freeboard run`.
    assert_eq!(cpu(report().env("FREEBOARD_LOG", &desk.log).env("FREEBOARD_CONFIG", &desk.config)), "4");
    report().args(["--dump", &dump, "--log", &desk.log]).run().expect(2);
}

#[test]
fn help_names_a_variable_but_not_its_value() {
    let help = freeboard(["report", "--help"]).env("FREEBOARD_KAFKA_PROPERTY", "sasl.password=canary").run().expect(0);
    assert!(help.stdout.contains("FREEBOARD_KAFKA_PROPERTY") && !help.stdout.contains("canary"), "{}", help.stdout);
}

#[test]
fn it_is_a_kubectl_plugin_under_that_name() {
    let desk = Desk::new("{}");
    let plugin = desk.folder.path("kubectl-freeboard");
    std::os::unix::fs::symlink(Freeboard::binary(), &plugin).unwrap();
    let help = Process::spawn("the plugin", Command::new(plugin).env_clear().args(["gate", "--help"])).wait().expect(0);
    assert!(help.stdout.contains("Usage: kubectl freeboard gate"), "{}", help.stdout);
}

#[test]
fn bash_completes_commands_and_values() {
    let desk = Desk::new("{}");
    let script = desk.folder.write("completions", freeboard(["completions", "bash"]).run().expect(0).stdout);
    let complete = |words: &[&str]| {
        let try_it = r#"source "$0"; COMP_WORDS=(freeboard "$@"); COMP_CWORD=$#
            _freeboard freeboard "${COMP_WORDS[$#]}" "${COMP_WORDS[$#-1]}"; echo "${COMPREPLY[@]}""#;
        Process::spawn("bash", Command::new("bash").args(["-c", try_it, &script]).args(words)).wait().expect(0).stdout
    };
    assert_eq!(complete(&["dec"]), "decisions\n");
    assert_eq!(complete(&["report", "--by", "t"]), "tenant\n");
}

#[test]
fn the_manual_names_every_command_and_every_key_of_the_report() {
    let manual = fs::read_to_string(cases::repository().join("docs/commands.md")).unwrap();
    let help = freeboard(["--help"]).run().expect(0).stdout;
    let listed = help.split_once("Commands:\n").unwrap().1.split_once("\n  help").unwrap().0;
    let commands = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let report = Desk::new(CONFIG).on_partial(&objects(), &["report", "-o", "json"]).run().expect(0).json();
    let report = report.as_object().unwrap();
    let rows = report.values().filter_map(Value::as_array).flatten().filter_map(Value::as_object);
    let keys = rows.chain([report]).flat_map(|object| object.keys().map(String::as_str));
    for word in commands.filter(|word| !word.is_empty()).chain(keys) {
        assert!(manual.contains(&format!("`{word}`")), "docs/commands.md lacks {word}");
    }
}
