//! A naive recount of a cluster, to hold projections against.
//!
//! It walks every object for every figure, and shares no arithmetic with the code that it judges: only the parsing of
//! quantities and of the config, and the config's mapping of labels to pools and tenants.

mod budgets;
mod pods;

use freeboard_model::{Config, Quantity, TextMap, View};
use freeboard_proto::{
    Timestamp,
    v1::{Coverage, Event, Node, Object, ObjectKey, Pod, PodPhase, event::Kind, object::Body},
};
use std::collections::{BTreeMap, BTreeSet};

/// Thousandths by resource.
type Sums = BTreeMap<String, i128>;

fn sums(list: &TextMap) -> Sums {
    list.iter().map(|(name, text)| (name.clone(), text.parse::<Quantity>().expect("a quantity").millis())).collect()
}

fn add(total: &mut Sums, more: &Sums) {
    more.iter().for_each(|(name, amount)| *total.entry(name.clone()).or_default() += amount);
}

/// Every figure of a cluster, by a name such as `node/n1/requested/cpu`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures(BTreeMap<String, i128>);

impl Figures {
    /// Stands for the usage of a budget's resource that is unknown.
    const UNKNOWN: i128 = -1;

    /// The figures that a view shows.
    pub fn of(view: &View) -> Self {
        let mut figures = Self::default();
        for node in view.nodes() {
            figures.add(&format!("node/{}/requested", node.name), &sums(&node.requested.to_map()));
            figures.add(&format!("node/{}/limits", node.name), &sums(&node.limits.to_map()));
        }
        for pool in view.pools() {
            let counts = [("all".into(), pool.nodes.into()), ("ready".into(), pool.ready_nodes.into())].into();
            figures.add(&format!("pool/{}/nodes", pool.name), &counts);
            for (what, list) in [
                ("capacity", &pool.capacity),
                ("requested", &pool.requested),
                ("residual", &pool.residual),
                ("tainted", &pool.free_on_tainted),
                ("cordoned", &pool.free_on_cordoned),
                ("unready", &pool.free_on_unready),
                ("pending", &pool.pending),
            ] {
                figures.add(&format!("pool/{}/{what}", pool.name), &sums(list));
            }
        }
        let namespaces =
            view.namespaces().map(|row| (format!("namespace/{}", row.name), [row.requests, row.limits, row.pending]));
        let workloads = view.workloads().map(|row| {
            (format!("workload/{}", row.workload.unwrap_or_default()), [row.requests, row.limits, row.pending])
        });
        for (owner, lists) in namespaces.chain(workloads) {
            for (what, list) in ["requests", "limits", "pending"].into_iter().zip(lists) {
                figures.add(&format!("{owner}/{what}"), &sums(&list));
            }
        }
        for row in view.budgets().map(|ledger| ledger.row) {
            let unknown = row.unknown.into_keys().map(|name| (name, Self::UNKNOWN));
            figures.set_budget(&row.subject, &sums(&row.hard), sums(&row.used).into_iter().chain(unknown));
        }
        figures
    }

    /// Each figure on which two disagree, as a line to print.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        let pairs = names.into_iter().map(|name| (name, self.0.get(name), other.0.get(name)));
        pairs
            .filter(|(_, one, other)| one != other)
            .map(|(name, one, other)| format!("{name}: {one:?} != {other:?}"))
            .collect()
    }

    /// The names of its figures.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// One figure, in thousandths. One that is absent is zero.
    pub fn get(&self, name: &str) -> i128 {
        self.0.get(name).copied().unwrap_or_default()
    }

    fn add(&mut self, prefix: &str, amounts: &Sums) {
        for (name, amount) in amounts.iter().filter(|(_, amount)| **amount != 0) {
            *self.0.entry(format!("{prefix}/{name}")).or_default() += amount;
        }
    }

    fn set_budget(&mut self, subject: &str, hard: &Sums, used: impl Iterator<Item = (String, i128)>) {
        self.0.extend(hard.iter().map(|(name, limit)| (format!("{subject}/hard/{name}"), *limit)));
        self.0.extend(used.map(|(name, amount)| (format!("{subject}/used/{name}"), amount)));
    }
}

/// A cluster as its events leave it.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Every object.
    pub objects: BTreeMap<ObjectKey, Object>,
    /// The coverage of every watched kind.
    pub coverage: BTreeMap<String, Coverage>,
    /// The config.
    pub config: Config,
    /// The time of the last tick.
    pub time: Timestamp,
}

impl Snapshot {
    /// Takes in an event.
    pub fn apply(&mut self, event: &Event) {
        match event.kind.clone().expect("a known event") {
            Kind::Upsert(object) => drop(self.objects.insert(object.key.clone().expect("a key"), object)),
            Kind::Remove(key) => drop(self.objects.remove(&key)),
            Kind::Coverage(coverage) => drop(self.coverage.insert(coverage.resource.clone(), coverage)),
            Kind::Uncover(resource) => drop(self.coverage.remove(&resource)),
            Kind::Config(record) => self.config = Config::from_record(&record).expect("a readable config"),
            Kind::Tick(tick) => self.time = tick.time.unwrap_or_default(),
            Kind::Keyframe(_) => {}
        }
    }

    /// The config, every coverage and every object, as events.
    pub fn events(&self) -> Vec<Event> {
        let coverage = self.coverage.values().cloned().map(Kind::Coverage);
        let objects = self.objects.values().cloned().map(Kind::Upsert);
        [Kind::Config(self.config.to_record())].into_iter().chain(coverage).chain(objects).map(Into::into).collect()
    }

    /// Counts everything from the objects.
    pub fn recount(&self) -> Figures {
        let mut figures = Figures::default();
        for (key, object) in &self.objects {
            match &object.body {
                Some(Body::Node(node)) => self.count_node(&key.name, object, node, &mut figures),
                Some(Body::Pod(pod)) if pod.phase() == PodPhase::Unspecified => {
                    self.count_pod(key, object, pod, &mut figures)
                }
                _ => {}
            }
        }
        self.count_budgets(&mut figures);
        figures
    }

    fn has_gap(&self, resource: &str) -> bool {
        self.coverage.get(resource).is_none_or(|coverage| !coverage.gap.is_empty())
    }

    fn count_node(&self, name: &str, object: &Object, node: &Node, figures: &mut Figures) {
        let (mut requested, mut limits) = (Sums::new(), Sums::new());
        for object in self.objects.values() {
            if let Some(Body::Pod(pod)) = &object.body
                && (pod.node.as_str(), pod.phase()) == (name, PodPhase::Unspecified)
            {
                let (own_requests, own_limits) = pods::on_node(pod);
                add(&mut requested, &own_requests);
                add(&mut limits, &own_limits);
            }
        }
        figures.add(&format!("node/{name}/requested"), &requested);
        figures.add(&format!("node/{name}/limits"), &limits);
        let allocatable = sums(&node.allocatable);
        let free = allocatable
            .iter()
            .map(|(name, all)| (name.clone(), (all - requested.get(name).unwrap_or(&0)).max(0)))
            .collect();
        let available = node.ready && !node.cordoned;
        let counts = [("all".into(), 1), ("ready".into(), available.into())].into();
        for (pool, _) in self.config.pools.iter().filter(|(_, pool)| pool.node_selector.matches(&object.labels)) {
            let lists = [
                ("nodes", &counts, true),
                ("requested", &requested, true),
                ("capacity", &allocatable, available),
                ("residual", &free, available),
                ("tainted", &free, available && !node.taints.is_empty()),
                ("cordoned", &free, node.ready && node.cordoned),
                ("unready", &free, !node.ready),
            ];
            lists
                .iter()
                .filter(|(.., counts)| *counts)
                .for_each(|(what, list, _)| figures.add(&format!("pool/{pool}/{what}"), list));
        }
    }

    fn count_pod(&self, key: &ObjectKey, object: &Object, pod: &Pod, figures: &mut Figures) {
        let (requests, limits) = pods::on_node(pod);
        if pod.node.is_empty() {
            figures.add("pool/cluster/pending", &requests);
        }
        let has_node = self.has_gap("nodes") || self.objects.contains_key(&ObjectKey::new("nodes", "", &pod.node));
        for owner in
            [format!("namespace/{}", key.namespace), format!("workload/{}/{}", key.namespace, self.top_of(key, object))]
        {
            if pod.node.is_empty() {
                figures.add(&format!("{owner}/pending"), &requests);
            } else if has_node {
                figures.add(&format!("{owner}/requests"), &requests);
                figures.add(&format!("{owner}/limits"), &limits);
            }
        }
    }

    fn top_of(&self, key: &ObjectKey, pod: &Object) -> String {
        let mut top = format!("Pod/{}", key.name);
        let mut next = pod.owner.as_ref().filter(|owner| owner.kind != "Node");
        while let Some(owner) = next {
            top = format!("{}/{}", owner.kind, owner.name);
            let resource = format!("{}s.{}", owner.kind.to_lowercase(), owner.group);
            let parent = self.objects.get(&ObjectKey::new(resource.trim_end_matches('.'), &key.namespace, &owner.name));
            next = parent.and_then(|parent| parent.owner.as_ref());
        }
        top
    }
}
