//! Puts into words how a played-out plan ended.

use crate::{
    Finding, Reason, Shortfall,
    plan::{Actor, Placing, Role, Rule},
    planner::Excess,
    progress::{Age, Group, KindId, Spot},
    proof,
    run::Incidents,
    world::World,
};
use freeboard_model::{Quantity, placement::Obstacle, resources::PODS, selector::tolerates, wording::count};
use itertools::Itertools;
use std::collections::BTreeMap;

/// How many names a sentence lists.
const NAMES: usize = 3;

fn some_of(names: &[String]) -> String {
    let more = names.len().saturating_sub(NAMES);
    names.iter().take(NAMES).cloned().chain((more > 0).then(|| format!("{more} more"))).join(", ")
}

/// A finding for each of the release's actors that has begun and cannot go on.
pub fn stuck(world: &World<'_, '_>) -> Vec<Finding> {
    let findings = world.incomplete().filter(|actor| world.is_active(*actor)).filter_map(|actor| {
        let (rules, now) = (&world.plan.actors[actor], &world.state.actors[actor]);
        let order = [
            (Age::New, Spot::Pending),
            (Age::New, Spot::Missing),
            (Age::Old, Spot::Pending),
            (Age::Old, Spot::Missing),
        ];
        let (group, _) = order.into_iter().find_map(|(age, spot)| now.groups(age, spot).next())?;
        let started = now.count(Age::New, Spot::Running) + now.finished;
        let lead = format!(
            "It stops with {started} of {} started{}",
            count(rules.goal(), "new pod"),
            context(rules, now.total(Age::Old))
        );
        let mut finding = match group.spot {
            Spot::Missing => refused(world, actor, group, &lead)?,
            _ => unplaced(world, actor, group, &lead),
        };
        if group.age == Age::Old && matches!(rules.rule, Rule::Swap(_)) {
            finding.message += " Delete that Pending pod after the apply: under OrderedReady nothing replaces it.";
        }
        finding.clues.lacking = Some(rules.goal().saturating_sub(started));
        finding.clues.keeps_old_pods = rules.overlaps() && now.total(Age::Old) > 0;
        Some(finding)
    });
    let findings: Vec<_> = findings.collect();
    // Without any finding, the answer would be ALLOW.
    let unexplained =
        || vec![Finding::of_release(Reason::NotModelled, "It gets stuck, for a cause that is not known.")];
    if findings.is_empty() { unexplained() } else { findings }
}

fn context(actor: &Actor, old: u64) -> String {
    match actor.rule {
        Rule::Rolling { surge, unavailable, .. } if old > 0 => {
            format!(" and {} kept (maxSurge comes to {surge}, maxUnavailable to {unavailable})", count(old, "old one"))
        }
        _ if old > 0 => format!(" and {} kept", count(old, "old one")),
        _ => String::new(),
    }
}

fn refused(world: &World<'_, '_>, actor: usize, group: Group, lead: &str) -> Option<Finding> {
    let (plan, rules) = (world.plan, &world.plan.actors[actor]);
    let (number, requested) = world.limits_on(group.kind).find(|(line, cost)| world.state.room[*line] < *cost)?;
    let line = &plan.lines[number];
    let used = line.hard - world.state.room[number];
    let excess =
        Excess { budget: line.budget.clone(), resource: line.resource.clone(), requested, used, hard: line.hard };
    let mut finding = excess.finding(&rules.subject, &format!("{lead}. The next is refused"));
    if line.counts_finished() && matches!(rules.rule, Rule::Batch { .. }) {
        finding.message += " Finished pods go on counting there.";
    }
    finding.message += &overtaken(world, Role::Refused, "Room in the quota goes to");
    let needs =
        proof::lines_of(plan, rules).into_iter().map(|line| (&plan.lines[line], proof::need(plan, actor, line)));
    let short = needs.filter(|(line, need)| *need > line.room);
    finding.clues.limits =
        short.map(|(line, need)| (line.budget.clone(), line.resource.clone(), line.hard + need - line.room)).collect();
    Some(finding)
}

/// Names the bystanders that have got something.
fn overtaken(world: &World<'_, '_>, role: Role, lead: &str) -> String {
    let from = if role == Role::Queued { Spot::Pending } else { Spot::Missing };
    let bystanders = world.plan.actors.iter().zip(&world.state.actors).filter(|(rules, _)| rules.role == role);
    let served = bystanders.filter(|(rules, now)| now.count(Age::New, from) < rules.start.count(Age::New, from));
    let names: Vec<_> = served.map(|(rules, _)| rules.subject.name.clone()).collect();
    if names.is_empty() { String::new() } else { format!(" {lead} {}, which was waiting first.", some_of(&names)) }
}

fn unplaced(world: &World<'_, '_>, actor: usize, group: Group, lead: &str) -> Finding {
    let (cluster, class, subject) = (&*world.cluster, world.class(group.kind), &world.plan.actors[actor].subject);
    let which = if group.age == Age::Old { "An old pod that it waits for" } else { "The next" };
    if world.plan.kinds[group.kind].placing == Placing::Never {
        return subject
            .finding(Reason::Unschedulable, format!("{lead}. {which} lacks a volume or has scheduling gates."));
    }
    let mut reasons = BTreeMap::<_, u64>::new();
    for node in world.candidates(group.kind) {
        reasons_of(world, group.kind, node).into_iter().for_each(|reason| *reasons.entry(reason).or_default() += 1);
    }
    let shortfall = closest(world, group.kind);
    let requests = cluster.shape(class).requests.iter().filter(|(name, _)| *name != PODS);
    let requests = requests.map(|(name, amount)| format!("{name} {}", amount.spelled_for(name))).join(", ");
    let which = if requests.is_empty() { which.into() } else { format!("{which} ({requests})") };
    let mut message = match world.plan.kinds[group.kind].pin {
        Some(_) => {
            let pins = world.state.actors[actor]
                .groups(group.age, Spot::Pending)
                .filter_map(|(of, _)| world.plan.kinds[of.kind].pin);
            let names: Vec<_> = pins.map(|node| cluster.nodes()[node].name.to_string()).collect();
            format!("{lead}. {which} does not fit on {}: {}.", some_of(&names), reasons.keys().join(", "))
        }
        None if reasons.is_empty() => format!("{lead}. {which} is unschedulable: the cluster has no nodes."),
        None => {
            let reasons = reasons.iter().map(|(reason, nodes)| format!("{reason} on {nodes}")).join(", ");
            format!("{lead}. {which} fits on none of {}: {reasons}.", count(cluster.nodes().len(), "node"))
        }
    };
    if let Some(Shortfall { of, resource, available, short, .. }) = &shortfall {
        message += &format!(" The closest is {of}, with {available} of {resource} free, so {short} is lacking.");
    }
    message += &overtaken(world, Role::Queued, "Room goes to");
    let mut finding = Finding { shortfall, ..subject.finding(Reason::Unschedulable, message) };
    let tainted =
        world.candidates(group.kind).filter(|node| cluster.fixed_obstacle(class, *node) == Some(Obstacle::Taint));
    let taints = tainted.flat_map(|node| &cluster.nodes()[node].taints);
    // Kubernetes' own taints mark a node that is in trouble.
    let mut taints = taints.filter(|taint| !taint.key.contains("kubernetes.io/"));
    finding.clues.taint =
        taints.find(|taint| !tolerates(&cluster.spec(class).tolerations, std::slice::from_ref(taint))).cloned();
    finding.clues.pod = Some(cluster.spec(class).clone());
    finding
}

fn reasons_of(world: &World<'_, '_>, kind: KindId, node: usize) -> Vec<String> {
    let (spec, facts) = (world.cluster.spec(world.class(kind)), world.cluster.nodes()[node]);
    let label = spec.node_selector.iter().find(|(key, value)| facts.labels.get(*key) != Some(value));
    let taint = facts.taints.iter().find(|taint| !tolerates(&spec.tolerations, std::slice::from_ref(taint)));
    let topology = spec.spread.iter().map(|rule| &rule.topology_key).find(|key| !facts.labels.contains_key(*key));
    let reason = match world.cluster.obstacle(world.class(kind), node) {
        None => return Vec::new(),
        Some(Obstacle::NodeSelection) if let Some((key, value)) = label => &format!("no label {key}={value}"),
        Some(Obstacle::Taint) if let Some(taint) = taint => &format!("untolerated taint {}", taint.key),
        Some(Obstacle::Spread) if let Some(key) = topology => &format!("no label {key} to spread by"),
        Some(Obstacle::Room) => {
            let short = world.cluster.room(world.class(kind), node).filter(|(_, free, needed)| free < needed);
            return short
                .map(|(name, ..)| if name == PODS { "no pod slot".into() } else { format!("insufficient {name}") })
                .collect();
        }
        Some(Obstacle::NodeSelection) => "node affinity not matched",
        Some(Obstacle::Cordon) => "cordoned",
        Some(Obstacle::Taint) => "untolerated taint",
        Some(Obstacle::Volume) => "volume out of reach",
        Some(Obstacle::HostPort) => "host port taken",
        Some(Obstacle::ClaimInUse) => "ReadWriteOncePod claim in use",
        Some(Obstacle::AntiAffinity) => "pod anti-affinity",
        Some(Obstacle::Affinity) => "pod affinity not met",
        Some(Obstacle::Spread) => "topology spread",
    };
    vec![reason.into()]
}

/// Of the nodes that lack only room, the one whose worst shortage is the smallest share of the pod's request.
fn closest(world: &World<'_, '_>, kind: KindId) -> Option<Shortfall> {
    let (cluster, class) = (&*world.cluster, world.class(kind));
    let share = |(_, free, needed): &(&str, Quantity, Quantity)| free.millis().saturating_mul(1_000) / needed.millis();
    let lacks_only_room = |node: &usize| {
        cluster.obstacle(class, *node) == Some(Obstacle::Room) && cluster.neighbour_obstacle(class, *node).is_none()
    };
    let worst = world
        .candidates(kind)
        .filter(lacks_only_room)
        .filter_map(|node| Some((node, cluster.room(class, node).min_by_key(share)?)));
    let (node, (resource, free, needed)) = worst.rev().max_by_key(|(_, room)| share(room))?;
    Some(Shortfall::new(&format!("node/{}", cluster.nodes()[node].name), resource, needed, free))
}

/// The warnings about an actor that has completed.
pub fn incidents(world: &World<'_, '_>, actor: usize, incidents: &Incidents) -> Vec<Finding> {
    let (subject, mut findings) = (&world.plan.actors[actor].subject, Vec::new());
    if !incidents.victims.is_empty() {
        let victims = count(incidents.victims.len(), "pod");
        let message = format!(
            "It completes by preemption of {victims} with a lower priority, such as {}.",
            some_of(&incidents.victims)
        );
        findings.push(subject.finding(Reason::Preemption, message));
    }
    if incidents.on_added_nodes > 0 {
        let message =
            format!("It completes if the autoscaler adds nodes for {}.", count(incidents.on_added_nodes, "pod"));
        findings.push(subject.finding(Reason::NeedsNodes, message));
    } else if let Some(line) = incidents.refused_by.map(|line| &world.plan.lines[line]) {
        let message = format!(
            "It completes, but slowly: {} has too little {} for all the pods that it asks for at once, and refuses them until others have gone.",
            line.budget, line.resource
        );
        findings.push(subject.finding(Reason::Slow, message));
    } else if incidents.waited_for_node && incidents.victims.is_empty() {
        let message = "It completes, but slowly: some of its pods find no node until others have gone.";
        findings.push(subject.finding(Reason::Slow, message));
    }
    findings
}

/// The finding about an actor with nothing against it.
pub fn completes(actor: &Actor) -> Finding {
    let (new, old) =
        (count(actor.work(), "pod"), actor.start.total(Age::Old) - actor.start.count(Age::Old, Spot::Missing));
    let message = match actor.rule {
        Rule::Batch { .. } => format!("It runs {new}."),
        Rule::Scale { keep } if old > 0 => format!("It scales down to {}.", count(keep, "pod")),
        _ if actor.work() == 0 && old > 0 => format!("It removes {}.", count(old, "pod")),
        _ if old > 0 => format!("It starts {new} in place of {old}."),
        _ => format!("It starts {new}."),
    };
    actor.subject.finding(Reason::Completes, message)
}
