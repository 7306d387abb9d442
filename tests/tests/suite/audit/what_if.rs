//! `replay --config`.

use super::{
    Site, column,
    story::{Story, config, march},
};
use serde_json::{Value, json};

/// Each period of a subject, as its times and its two reasons.
fn periods(diff: &Value, subject: &str) -> Value {
    let subject = diff["subjects"].as_array().unwrap().iter().find(|it| it["subject"] == subject).expect("a diff");
    let gist = |it: &Value| {
        json!([it["from"]["time"], it["until"]["time"], it["published"]["reason"], it["wouldBe"]["reason"]])
    };
    subject["periods"].as_array().unwrap().iter().map(gist).collect()
}

pub fn another_config_is_a_diff(site: &Site, Story { trail, .. }: &Story) {
    let replay = |config: &Value, more: &str| {
        trail.ask(&format!("replay --config {} {more}", site.folder.write("what-if.json", config.to_string())))
    };
    let (before_the_hold, after_it) = (format!("--until {}", march(1, 12)), format!("--since {}", march(2, 6)));
    assert!(replay(&config("4Gi"), &before_the_hold).expect(0).stdout.starts_with("SAME"));
    // The hold is loaded from the journal, so its acknowledgement still counts.
    assert!(replay(&config("1Gi"), &after_it).expect(0).stdout.starts_with("SAME"));

    let mut stricter = config("1Gi");
    stricter["warnAt"] = "75%".into();
    stricter["gates"] = json!({"optional-workloads": {"minNodes": 1}, "big": {"minNodes": 2}});
    stricter["presets"] = json!(["rig"]);
    let diff = replay(&stricter, &format!("{after_it} -o json")).expect(1).json();
    assert_eq!(column(&diff["subjects"], "subject"), ["gate/big", "quota/shop/compute", "gate/optional-workloads"]);
    assert_eq!(periods(&diff, "quota/shop/compute"), json!([[march(3, 0), null, "WithinLimits", "NearLimit"]]));
    let new_gate = json!([[march(3, 0), march(5, 0), null, "ConditionsMet"], [march(5, 0), null, null, "TooFewNodes"]]);
    assert_eq!(periods(&diff, "gate/big"), new_gate);

    let said = replay(&stricter, "-o table").expect(1).stdout;
    let first_day = format!("  {} to {}\n    - DENY    TooFewNodes", march(1, 0), march(1, 6));
    for part in [first_day.as_str(), "+ WARN    NearLimit", "presets, kinds or parameters", "nobody acknowledges"] {
        assert!(said.contains(part), "`{part}` is not in:\n{said}");
    }
}
