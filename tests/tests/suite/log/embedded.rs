//! What is peculiar to the file.

use super::frames::*;
use crate::fleet::feeder::Feeder;
use freeboard_proto::v1::Event;
use freeboard_runtime::{Access, Log, Start};
use freeboard_tests::{Port, Scratch, Signal, eventually, freeboard, http_get};
use std::{collections::BTreeMap, ffi::OsString, fs};

fn open(path: &str, access: Access) -> freeboard_runtime::Result<Log> {
    Log::embedded(path.as_ref(), access)
}

fn files(folder: &Scratch) -> BTreeMap<OsString, Vec<u8>> {
    let entries = fs::read_dir(folder.root()).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

/// The bytes of a log at rest, of many pages.
fn good_log() -> Vec<u8> {
    let folder = Scratch::new();
    commit(
        &mut open(&folder.path("log"), Access::Write).unwrap().write_events("a", &live("ours")).unwrap(),
        1..=9,
        200,
    );
    let mut files = files(&folder);
    assert_eq!(files.len(), 1, "a log at rest is one file");
    files.pop_first().unwrap().1
}

#[test]
fn a_truncated_or_foreign_file_is_refused_and_left_as_it_was() {
    // The offsets are those of SQLite's header.
    const WAL_MODE: (usize, &[u8]) = (18, &[2, 2]);
    const FORMAT_9: (usize, &[u8]) = (60, &[0, 0, 0, 9]);
    const NO_APPLICATION: (usize, &[u8]) = (68, &[0; 4]);
    let good = good_log();
    let patched = |patches: &[(usize, &[u8])]| {
        let mut bytes = good.clone();
        patches.iter().for_each(|(at, patch)| bytes[*at..][..patch.len()].copy_from_slice(patch));
        bytes
    };
    let cases = [
        (good[..good.len() - 4096].to_vec(), "truncated"),
        (good[..good.len() - 1].to_vec(), "truncated"),
        (good[..50].to_vec(), "truncated"),
        (patched(&[WAL_MODE])[..8192].to_vec(), "truncated"),
        (patched(&[NO_APPLICATION]), "not a freeboard log"),
        (patched(&[NO_APPLICATION, WAL_MODE]), "not a freeboard log"),
        (b"staleAfter: 30s\n".repeat(300), "not a freeboard log"),
        (b"\n".to_vec(), "left as it is"),
        (patched(&[FORMAT_9]), "has format 9"),
    ];
    for (bytes, cause) in cases {
        let folder = Scratch::new();
        let path = folder.write("log", &bytes);
        let before = files(&folder);
        for access in [Access::Read, Access::Write] {
            let refusal = open(&path, access).err().unwrap_or_else(|| panic!("{} bytes were accepted", bytes.len()));
            assert!(refusal.exit_status() == 2 && refusal.to_string().contains(cause), "{}: {refusal}", bytes.len());
            assert!(files(&folder) == before, "{refusal}");
        }
    }
}

#[test]
fn a_file_that_was_truncated_after_a_crash_is_refused() {
    let (running, crashed) = (Scratch::new(), Scratch::new());
    let path = running.write("log", good_log());
    let mut writer = open(&path, Access::Write).unwrap().write_events("a", &live("ours")).unwrap();
    commit(&mut writer, 10..=10, 1);
    let (main, wal) = (fs::read(&path).unwrap(), fs::read(format!("{path}-wal")).unwrap());
    crashed.write("log-wal", &wal);

    let whole = open(&crashed.write("log", &main), Access::Read).unwrap();
    assert_eq!(numbers(&all::<Event>(&whole, "a", Start::After(8))), [9, 10]);
    let refusal = open(&crashed.write("log", &main[..40_960]), Access::Write).err().expect("a refusal");
    assert!(refusal.to_string().contains("truncated"), "{refusal}");
    let left = files(&crashed);
    assert!(left[&OsString::from("log")] == main[..40_960] && left[&OsString::from("log-wal")] == wal);
}

#[test]
fn readers_and_refused_writers_change_nothing() {
    let folder = Scratch::new();
    let path = folder.write("a log? 100%", good_log());
    let before = files(&folder);
    assert_eq!(numbers(&all::<Event>(&open(&path, Access::Read).unwrap(), "a", Start::Latest)).len(), 9);
    let refusal = |cluster, uid| open(&path, Access::Write).unwrap().write_events(cluster, &live(uid)).err().unwrap();
    assert!(refusal("b", "ours").to_string().contains("holds the cluster a, not b"));
    assert!(refusal("a", "theirs").to_string().contains("is fed by"));
    assert!(open(&folder.path("missing"), Access::Read).err().unwrap().to_string().contains("there is no log"));
    assert!(open(&folder.path(""), Access::Write).err().unwrap().to_string().contains("not a file"));
    assert!(files(&folder) == before);
}

#[test]
fn the_stages_may_be_separate_processes_and_a_second_one_is_refused() {
    let (folder, port) = (Scratch::new(), Port::reserve());
    let path = folder.path("new/log");
    let service = |stage| freeboard([stage, "--log", &path]);
    let mut services = [service("aggregator").spawn(), service("policy").args(["--listen", &port.to_string()]).spawn()];
    let _watcher = Feeder::start(&open(&path, Access::Write).unwrap(), "a");
    let wanted = [
        r#"freeboard_decisions_total{cluster="a",type="headroom",verdict="ALLOW"} 1"#,
        r#"freeboard_decision_latency_seconds_count{cluster="a"} 1"#,
        r#"freeboard_stage_lag_seconds{cluster="a",stage="policy"} "#,
        "# HELP freeboard_stage_lag_seconds ",
    ];
    eventually("the policy's own metrics", || {
        let text = http_get(&port, "/metrics").unwrap_or_default().1;
        if wanted.iter().all(|line| text.contains(line)) { Ok(()) } else { Err(text) }
    });
    assert_eq!(["/healthz", "/readyz"].map(|path| http_get(&port, path).unwrap().0), [200; 2]);
    assert!(service("aggregator").run().expect(2).stderr.contains("another aggregator is writing"));
    for (service, signal) in services.iter_mut().zip([Signal::TERM, Signal::INT]) {
        service.signal(signal);
        assert!(service.wait().expect(0).stderr.contains("released the cluster"));
    }
}
