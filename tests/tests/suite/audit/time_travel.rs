//! `--at`, `--since` and `--until`.

use super::{
    Site,
    stored::Stored,
    story::{Chapter, Story, march},
};
use freeboard_proto::topics::Topic;
use serde_json::{Value, json};

pub fn the_past_reads_as_it_did_then(Story { trail, decisions, chapters }: &Story) {
    for Chapter { time, report, standing } in chapters {
        assert_eq!(&trail.ask(&format!("report --at {time} -o json")).expect(0).stdout, report);
        assert_eq!(&trail.ask(&format!("decisions --at {time} -o json")).expect(0).stdout, standing);
    }
    let between = trail.json(&format!("report --at {}", march(2, 13)));
    assert_eq!((&between["scheduled"]["cpu"], &between["stale"]), (&json!("4"), &json!(false)));
    let gate = |day, hour| trail.ask(&format!("gate optional-workloads --at {}", march(day, hour))).code;
    assert_eq!([gate(1, 5), gate(1, 6), gate(5, 0), gate(5, 1)], [1, 0, 1, 3]);

    let (since, until) = (march(1, 12), march(3, 0));
    let is_within = |it: &&Value| (since.as_str()..=until.as_str()).contains(&it["time"].as_str().unwrap());
    let listed = trail.ask(&format!("decisions --since {since} --until {until} -o json")).expect(0).json_lines();
    assert!(listed.len() > 3 && listed.iter().eq(decisions.iter().filter(is_within)), "{listed:#?}");
    trail.refuses("report --at 2026-02-01", "does not go back to 2026-02-01");
}

/// A record that is never read costs nothing, however many there are.
#[test]
fn answers_need_nothing_before_their_keyframe() {
    let site = Site::files();
    let story = Story::told(&site);
    let mut log = Stored::of(&story.trail);
    for topic in [Topic::Events, Topic::Projections, Topic::Journal] {
        let keyframe = log.frame(topic, 9).start;
        log.topic(topic)[..keyframe].iter_mut().for_each(|entry| entry.value = vec![0xff; 9]);
    }
    let (garbled, at) = (log.write(&site), march(4, 12));
    let closed = story.decisions.iter().rfind(|it| it["subject"] == "gate/optional-workloads").unwrap();
    for question in [
        format!("report --at {at}"),
        format!("decisions --at {at}"),
        format!("explain {}", closed["id"].as_str().unwrap()),
        "explain gate/optional-workloads".into(),
        format!("usage --from {at}"),
        format!("events --since {at}"),
    ] {
        assert_eq!(garbled.ask(&question).expect(0).stdout, story.trail.ask(&question).expect(0).stdout, "{question}");
    }
    for question in ["report --at 2026-03-02", "usage", "events"] {
        garbled.refuses(question, "a record is damaged");
    }
}
