//! What is charged to nodes, and the sums of pools.

use crate::{
    names::listed,
    pods::Pod,
    rows::{RowKey, Rows},
};
use foldhash::{HashMap, HashSet};
use freeboard_model::{Config, Resources, config::CLUSTER_POOL, pod::Totals, view::Node};
use freeboard_proto::v1::{NodeUsage, Object, PoolUsage};
use smol_str::SmolStr;
use std::sync::Arc;

/// A node that exists, or that pods are bound to.
#[derive(Debug, Default)]
struct Slot {
    charged: Totals,
    pods: Vec<Arc<Pod>>,
    is_recharged: bool,
    /// Whether it neither exists nor may exist unseen, so that its pods are charged to no workload or namespace.
    missing: bool,
    /// What it added to the sums of its pools when the last frame ended.
    share: Option<Share>,
}

#[derive(Debug)]
struct Share {
    pools: Vec<SmolStr>,
    /// Without its labels.
    node: Node,
}

#[derive(Debug, Default)]
struct Pool {
    nodes: i64,
    ready_nodes: i64,
    capacity: Resources,
    requested: Resources,
    residual: Resources,
    free_on_tainted: Resources,
    free_on_cordoned: Resources,
    free_on_unready: Resources,
}

impl Pool {
    fn add(&mut self, node: &Node, times: i64) {
        let free = node.free();
        self.nodes += times;
        self.requested.add_times(&node.requested, times);
        if !node.ready {
            return self.free_on_unready.add_times(&free, times);
        }
        if node.cordoned {
            return self.free_on_cordoned.add_times(&free, times);
        }
        self.ready_nodes += times;
        self.capacity.add_times(&node.allocatable, times);
        self.residual.add_times(&free, times);
        if !node.taints.is_empty() {
            self.free_on_tainted.add_times(&free, times);
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Nodes {
    slots: HashMap<SmolStr, Slot>,
    pools: HashMap<SmolStr, Pool>,
    pending: Resources,
    /// The nodes whose pods have changed in this frame.
    recharged: Vec<SmolStr>,
    /// The nodes whose object, or whose pools, may have changed in this frame.
    changed: HashSet<SmolStr>,
    pending_changed: bool,
}

/// Pods whose node has appeared (1) or gone (-1).
pub(crate) type Adoptions = Vec<(Arc<Pod>, i64)>;

impl Nodes {
    /// Charges a bound pod to its node, and says whether that node is taken to exist until the frame ends.
    pub fn charge(&mut self, pod: &Arc<Pod>, times: i64) -> bool {
        let on_node = &pod.shape.on_node;
        let slot = self.slots.entry(pod.node.clone()).or_insert_with(|| {
            self.changed.insert(pod.node.clone());
            Slot::default()
        });
        slot.charged.requests.add_times(&on_node.requests, times);
        slot.charged.limits.add_times(&on_node.limits, times);
        if times > 0 {
            slot.pods.push(pod.clone());
        } else if let Some(index) = slot.pods.iter().position(|other| Arc::ptr_eq(other, pod)) {
            slot.pods.swap_remove(index);
        }
        if !std::mem::replace(&mut slot.is_recharged, true) {
            self.recharged.push(pod.node.clone());
        }
        !slot.missing
    }

    pub fn charge_pending(&mut self, requests: &Resources, times: i64) {
        self.pending.add_times(requests, times);
        self.pending_changed = true;
    }

    pub fn object_changed(&mut self, name: &str) {
        self.changed.insert(name.into());
    }

    pub fn all_changed(&mut self) {
        self.changed.extend(self.slots.keys().cloned());
    }

    /// Brings the pools up to date with the frame. While nodes have a gap, one that is not known may well exist.
    pub fn settle(
        &mut self,
        config: &Config,
        object: impl Fn(&str) -> Option<Object>,
        in_gap: bool,
        rows: &mut Rows,
    ) -> Adoptions {
        let mut adoptions = Adoptions::new();
        let changed = std::mem::take(&mut self.changed);
        let recharged = std::mem::take(&mut self.recharged);
        for name in recharged.iter().filter(|name| !changed.contains(*name)).chain(&changed) {
            let slot = self.slots.entry(name.clone()).or_default();
            slot.is_recharged = false;
            if !changed.contains(name) && slot.share.as_ref().is_some_and(|share| share.has(&slot.charged)) {
                continue;
            }
            let mut add = |share: &Share, times| {
                for pool in &share.pools {
                    self.pools.entry(pool.clone()).or_default().add(&share.node, times);
                    rows.touch(RowKey::Pool(pool.clone()));
                }
            };
            slot.share.iter().for_each(|share| add(share, -1));
            if changed.contains(name) {
                slot.share = object(name).and_then(Node::of).map(|node| Share::new(node, config));
            }
            if let Some(share) = &mut slot.share {
                share.node.requested.clone_from(&slot.charged.requests);
                share.node.limits.clone_from(&slot.charged.limits);
                add(share, 1);
            }
            let missing = slot.share.is_none() && !in_gap;
            if std::mem::replace(&mut slot.missing, missing) != missing {
                adoptions.extend(slot.pods.iter().map(|pod| (pod.clone(), if missing { -1 } else { 1 })));
            }
            if slot.share.is_none() && slot.pods.is_empty() {
                self.slots.remove(name);
            }
            rows.touch(RowKey::Node(name.clone()));
        }
        adoptions
    }

    /// Touches the row of pending pods, if they have changed.
    pub fn touch_pending(&mut self, rows: &mut Rows) {
        if std::mem::take(&mut self.pending_changed) {
            rows.touch(RowKey::Pool(CLUSTER_POOL.into()));
        }
    }

    pub fn node_row(&self, name: &str) -> Option<NodeUsage> {
        let Totals { requests, limits } = &self.slots.get(name).filter(|slot| slot.share.is_some())?.charged;
        Some(NodeUsage { name: name.into(), requested: listed(requests), limits: listed(limits) })
    }

    pub fn pool_row(&self, name: &str) -> PoolUsage {
        let empty = Pool::default();
        let pool = self.pools.get(name).unwrap_or(&empty);
        PoolUsage {
            name: name.into(),
            nodes: pool.nodes as u32,
            ready_nodes: pool.ready_nodes as u32,
            capacity: pool.capacity.to_map(),
            requested: listed(&pool.requested),
            residual: pool.residual.to_map(),
            free_on_tainted: pool.free_on_tainted.to_map(),
            free_on_cordoned: pool.free_on_cordoned.to_map(),
            free_on_unready: pool.free_on_unready.to_map(),
            pending: if name == CLUSTER_POOL { listed(&self.pending) } else { Default::default() },
        }
    }
}

impl Share {
    fn has(&self, charged: &Totals) -> bool {
        self.node.requested == charged.requests && self.node.limits == charged.limits
    }

    fn new(mut node: Node, config: &Config) -> Self {
        let labels = std::mem::take(&mut node.labels);
        let pools = config.pools.iter().filter(|(_, pool)| pool.node_selector.matches(&labels));
        Self { pools: pools.map(|(name, _)| name.into()).collect(), node }
    }
}
