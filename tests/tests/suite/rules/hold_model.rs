//! The promises of holds, checked from outside over random sequences. The checker knows only what it did to the
//! cluster, and what was decided.

use super::{holds::*, objects::*, *};
use fastrand::Rng;
use freeboard_model::{
    Quantity,
    holds::{MirroredState, Token},
};
use freeboard_tests::setting;
use std::collections::BTreeSet;

const STEPS: usize = 80;

fn amount(text: &str) -> Option<Quantity> {
    text.parse().ok()
}

struct World {
    story: Story,
    target: &'static str,
    request: Option<&'static str>,
    gap: bool,
    foreign: bool,
    ack: Option<String>,
    mirror: Option<String>,
    logs: u8,
    /// Every token that was ever shown.
    tokens: Vec<String>,
}

impl World {
    fn annotate(&mut self) {
        let acked = self.ack.iter().fold(namespace("shop"), |object, ack| object.with(ACK, ack.clone()));
        self.story.put(self.mirror.iter().fold(acked, |object, mirror| object.with(STATE, mirror.clone())));
    }

    /// Does what the enforcer would with the standing decision.
    fn enforce(&mut self) {
        let (hold, stamp) = (self.story.hold("shop"), self.story.decision(SUBJECT).id.clone());
        let reason = self.story.decision(SUBJECT).reason.clone();
        self.mirror = Some(
            MirroredState { last_limit: amount(&hold.last_limit), hold: Token::parse(&hold.token), reason }.to_json(),
        );
        self.annotate();
        match hold.in_force.as_str() {
            "" => self.story.remove(ours("1Gi")),
            limit => self.story.put(ours(limit).with(STAMP, stamp)),
        };
    }

    fn act(&mut self, rng: &mut Rng) {
        match rng.u8(..16) {
            0..3 => {
                self.target = rng.choice(["0", "1Gi", "1Gi", "2Gi", "2Gi", "4Gi", "4Gi"]).unwrap();
                self.story.config(&target(self.target));
            }
            3..5 => {
                self.request = rng.choice([None, None, None, Some("1500Mi"), Some("3Gi")]).unwrap();
                match self.request {
                    Some(request) => self.story.put(hungry(request)),
                    None => self.story.remove(hungry("1Gi")),
                };
            }
            5..9 => {
                self.ack = if rng.bool() { self.tokens.last() } else { rng.choice(&self.tokens) }.cloned();
                self.annotate();
            }
            9 => {
                self.gap = !self.gap && rng.bool();
                let kind = rng.choice(["pods", "deployments.apps", "limitranges", "namespaces"]).unwrap();
                self.story.gaps.clear();
                self.story.gap(kind, self.gap);
            }
            10 => {
                self.foreign = !self.foreign && rng.bool();
                if self.foreign {
                    self.story.put(foreign())
                } else {
                    self.story.remove(foreign())
                };
            }
            11 => self.story.pipeline.restart_policy(),
            12 => {
                self.mirror = None;
                self.annotate();
            }
            _ => self.enforce(),
        }
    }

    /// The annotation is what carries the state over, so it is in place when the log goes.
    fn lose_the_log(&mut self) {
        self.enforce();
        self.logs += 1;
        self.story.new_log(self.logs);
    }

    fn may_release(&self, before: &Hold) -> bool {
        let blocked = self.request.is_some_and(|request| amount(request) > amount(self.target));
        let exact = self.ack.as_ref() == Some(&before.token) && amount(&before.target) == amount(self.target);
        exact && !blocked && !self.gap && !self.foreign
    }
}

#[test]
fn the_limit_falls_only_by_the_exact_token_once_and_never_in_a_gap() {
    let (mut releases, mut falls, mut lost_while_held) = (0, 0, 0);
    for seed in 0..setting("HOLD_SEEDS", 60) {
        let mut rng = Rng::with_seed(seed);
        let mut story = Story::new(&target("4Gi"));
        story.put(namespace("shop")).frame();
        let mut world = World {
            story,
            target: "4Gi",
            request: None,
            gap: false,
            foreign: false,
            ack: None,
            mirror: None,
            logs: 1,
            tokens: vec![],
        };
        let mut accepted = BTreeSet::new();
        for step in 0..STEPS {
            let (before, at) = (world.story.hold("shop"), format!("seed {seed}, step {step}"));
            if world.target != "0" && rng.u8(..12) == 0 {
                world.lose_the_log();
                lost_while_held += usize::from(!before.token.is_empty());
            } else {
                (0..rng.u8(1..3)).for_each(|_| world.act(&mut rng));
            }
            world.story.frame();

            let after = world.story.hold("shop");
            let released = !before.token.is_empty() && after.token.is_empty();
            let fell = amount(&after.last_limit) < amount(&before.last_limit);
            if released || fell {
                assert!(world.may_release(&before), "{at}: {before:?} became {after:?}");
                assert!(accepted.insert(before.token.clone()), "{at}: {} was accepted twice", before.token);
            }
            if !world.gap
                && let Some(in_force) = amount(&after.in_force)
            {
                assert!(
                    world.request.and_then(amount) <= Some(in_force),
                    "{at}: {in_force} is in force against a blocker"
                );
            }
            if !after.token.is_empty() && after.token != before.token {
                assert!(!world.tokens.contains(&after.token), "{at}: {} came back", after.token);
                world.tokens.push(after.token);
            }
            (releases, falls) = (releases + usize::from(released), falls + usize::from(fell));
        }
    }
    assert!(releases > 50 && falls > 20 && lost_while_held > 20, "{releases}, {falls}, {lost_while_held}");
}
