//! The rows that are worked out from sums: which are due, and what was last published.

use crate::{Out, in_order, workloads::WorkloadKey};
use foldhash::{HashMap, HashSet};
use freeboard_model::Packed;
use freeboard_proto::v1::{ObjectKey, Projection, projection::Kind};
use smol_str::SmolStr;
use std::collections::hash_map::Entry;

/// Names a row.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum RowKey {
    Node(SmolStr),
    Pool(SmolStr),
    Namespace(SmolStr),
    Workload(WorkloadKey),
    Shortfall(WorkloadKey),
    Exposure(WorkloadKey),
    Budget(SmolStr),
    Dangling(Box<Reference>),
}

/// The reference of one namespace's members of one kind to a class or a blueprint.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reference {
    pub namespace: SmolStr,
    pub member_resource: SmolStr,
    pub target: ObjectKey,
}

#[derive(Debug, Default)]
pub(crate) struct Rows {
    published: HashMap<RowKey, Packed<Projection>>,
    due: HashSet<RowKey>,
}

impl Rows {
    /// Has a row worked out again at the end of the frame.
    pub fn touch(&mut self, key: RowKey) {
        self.due.insert(key);
    }

    /// Touches every row that is published.
    pub fn touch_published(&mut self) {
        self.due.extend(self.published.keys().cloned());
    }

    /// The touched rows, in order.
    pub fn take_due(&mut self) -> Vec<RowKey> {
        let mut due: Vec<_> = std::mem::take(&mut self.due).into_iter().collect();
        due.sort_unstable();
        due
    }

    /// Publishes a row, or its removal, unless that changes nothing.
    pub fn publish(&mut self, key: RowKey, row: Option<Kind>, out: Out<'_>) {
        match (self.published.entry(key), row.map(Projection::from)) {
            (Entry::Vacant(_), None) => {}
            (Entry::Occupied(last), None) => out(Projection { removed: true, ..last.remove().get() }),
            (Entry::Vacant(place), Some(row)) => {
                place.insert(Packed::new(&row));
                out(row);
            }
            (Entry::Occupied(mut last), Some(row)) => {
                if last.insert(Packed::new(&row)) != *last.get() {
                    out(row);
                }
            }
        }
    }

    pub fn restate(&self, out: Out<'_>) {
        in_order(&self.published).into_iter().for_each(|(_, row)| out(row.get()));
    }
}
