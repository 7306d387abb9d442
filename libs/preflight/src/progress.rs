//! Where one controller's pods are. Like pods are counted, not listed, so that billions cost no more than one.

use std::collections::{BTreeMap, BTreeSet};

/// A kind of pod: an index into the plan's kinds.
pub type KindId = usize;

/// The node of a pod that is not on one, or is on one that the simulation does not have.
pub const NOWHERE: usize = usize::MAX;

/// Whether the release wants a pod gone, or there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    Old,
    New,
}

/// How far a pod has come. A controller deletes pods in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spot {
    /// Wanted, and not yet created.
    Missing,
    /// Created, and not yet on a node.
    Pending,
    /// An old pod that is on a node and not Ready.
    Unready,
    Running,
}

impl Spot {
    pub const ALL: [Self; 4] = [Self::Missing, Self::Pending, Self::Unready, Self::Running];
}

/// Pods that nothing tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub age: Age,
    pub spot: Spot,
    pub kind: KindId,
    pub node: usize,
}

impl Group {
    pub fn missing(age: Age, kind: KindId) -> Self {
        Self { age, spot: Spot::Missing, kind, node: NOWHERE }
    }

    pub fn at(self, spot: Spot, node: usize) -> Self {
        Self { spot, node, ..self }
    }
}

#[derive(Clone, Debug, Default, Hash)]
struct Bag {
    counts: BTreeMap<(KindId, usize), u64>,
    total: u64,
}

/// The state of one controller.
#[derive(Clone, Debug, Default, Hash)]
pub struct Progress {
    bags: [[Bag; 4]; 2],
    /// How many of a Job's pods have succeeded.
    pub finished: u64,
    /// The swaps that have not begun.
    pub swaps_left: BTreeSet<usize>,
    /// The swaps whose old pod stays until the new one runs.
    pub swaps_open: BTreeSet<usize>,
}

impl Progress {
    fn bag(&self, age: Age, spot: Spot) -> &Bag {
        &self.bags[age as usize][spot as usize]
    }

    pub fn add(&mut self, group: Group, count: u64) {
        let bag = &mut self.bags[group.age as usize][group.spot as usize];
        if count > 0 {
            *bag.counts.entry((group.kind, group.node)).or_default() += count;
            bag.total += count;
        }
    }

    pub fn take(&mut self, group: Group, count: u64) {
        let bag = &mut self.bags[group.age as usize][group.spot as usize];
        let had = bag.counts.remove(&(group.kind, group.node)).unwrap_or(0);
        bag.total -= had;
        self.add(group, had.checked_sub(count).expect("only pods that are there are taken"));
    }

    pub fn count(&self, age: Age, spot: Spot) -> u64 {
        self.bag(age, spot).total
    }

    pub fn total(&self, age: Age) -> u64 {
        Spot::ALL.iter().map(|spot| self.count(age, *spot)).sum()
    }

    /// How many pods are missing or pending.
    pub fn unplaced(&self, age: Age) -> u64 {
        self.count(age, Spot::Missing) + self.count(age, Spot::Pending)
    }

    pub fn groups(&self, age: Age, spot: Spot) -> impl DoubleEndedIterator<Item = (Group, u64)> + Clone {
        let counts = self.bag(age, spot).counts.iter();
        counts.map(move |(&(kind, node), count)| (Group { age, spot, kind, node }, *count))
    }

    /// The old and then the new pods that have come this far.
    pub fn at(&self, spot: Spot) -> impl Iterator<Item = (Group, u64)> {
        self.groups(Age::Old, spot).chain(self.groups(Age::New, spot))
    }

    pub fn of_age(&self, age: Age) -> impl Iterator<Item = (Group, u64)> + Clone {
        Spot::ALL.into_iter().flat_map(move |spot| self.groups(age, spot))
    }

    pub fn all(&self) -> impl Iterator<Item = (Group, u64)> {
        self.of_age(Age::Old).chain(self.of_age(Age::New))
    }

    /// A pod of this kind, wherever it is.
    pub fn find(&self, age: Age, kind: KindId) -> Option<Group> {
        Spot::ALL.into_iter().find_map(|spot| {
            let (&(_, node), _) = self.bag(age, spot).counts.range((kind, 0)..=(kind, NOWHERE)).next()?;
            Some(Group { age, spot, kind, node })
        })
    }

    /// What copying it costs, in entries.
    pub fn size(&self) -> usize {
        self.bags.iter().flatten().map(|bag| bag.counts.len()).sum::<usize>() + self.swaps_left.len()
    }
}
