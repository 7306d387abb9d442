//! `export` and `events`.

use super::{
    Site,
    stored::Stored,
    story::{Story, march},
};
use freeboard_proto::topics::Topic;
use freeboard_tests::{Scratch, freeboard};
use std::fs;

pub fn a_copy_has_the_same_hashes(site: &Site, Story { trail, .. }: &Story) {
    let folder = Scratch::new();
    let file = folder.path("copy.db");
    let (exported, original) = (trail.json(&format!("export {file}")), trail.json("replay"));
    let bytes = fs::read(&file).unwrap();
    let on_copy = |line: &str| freeboard(line.split(' ')).args(["--log", &file]).run().expect(0);
    assert_eq!((&on_copy("replay -o json").json(), &exported["head"]), (&original, &original["head"]));
    for question in ["usage", "explain quota/shop/compute", "events", "report --at 2026-03-02"] {
        assert!(!on_copy(question).stdout.is_empty());
    }
    on_copy(&format!("export {}", site.folder.path("copy-of-the-copy.db")));

    trail.refuses(&format!("export {file}"), "exists already");
    trail.refuses(&format!("export {file}/below"), "cannot create");
    assert!(fs::read(&file).unwrap() == bytes, "a question changed the file");
    assert_eq!(fs::read_dir(folder.root()).unwrap().count(), 1, "something was left beside it");
}

pub fn events_are_json_lines(Story { trail, .. }: &Story) {
    let keys = |flags: &str| -> Vec<String> {
        let lines = trail.ask(format!("events {flags}").trim()).expect(0).json_lines();
        lines.iter().map(|line| line["key"].as_str().unwrap().into()).collect()
    };
    assert!(keys("").iter().eq(Stored::of(trail).topic(Topic::Events).iter().map(|entry| &entry.key)));
    assert_eq!(keys("--frame 3"), ["pods/shop/web-2", "pods/shop/web-3", "tick/3"]);
    assert_eq!(
        keys(&format!("--since {} --until {} --key tick/*", march(1, 12), march(2, 0))),
        ["tick/3", "tick/4", "tick/5"]
    );
    let pod = trail.ask("events --frame 3 --key */web-2").expect(0).json();
    assert_eq!((&pod["time"], &pod["upsert"]["pod"]["node"]), (&march(1, 12).into(), &"n0".into()));
    assert_eq!(trail.ask("events --key tick/11").expect(0).json()["head"], trail.json("replay")["head"]);
    trail.refuses("events --frame 12", "has no frame 12");
}
