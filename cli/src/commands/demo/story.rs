//! What happens in the demo's day. What is decided about it is up to the pipeline.

use super::world::{Role, World};
use freeboard_model::kinds;

/// Something that happens to the cluster.
pub struct Scene {
    /// Since the day began.
    pub minute: i64,
    pub narration: &'static str,
    act: fn(&mut World),
}

impl Scene {
    pub fn happen(&self, world: &mut World) {
        (self.act)(world);
        world.schedule();
    }
}

/// The day, in order.
pub const DAY: &[Scene] = &[
    Scene {
        minute: 0,
        narration: "A cluster starts with one node, and freeboard gives each subject its first verdict.",
        act: |world| {
            world.join("node-1", Role::Database);
            world.deploy("kube-system/coredns", 100, 128).scale(2);
            world.deploy("platform/prometheus", 800, 3072).scale(1).has_memory_limit = false;
            world.blueprint("staging", 3);
        },
    },
    Scene {
        minute: 20,
        narration: "Two more nodes join, and one with GPUs, whose taint keeps other pods away.",
        act: |world| {
            world.join("node-2", Role::Database);
            world.join("node-3", Role::Database);
            world.join("gpu-1", Role::Gpu);
            world.deploy("platform/postgres", 1000, 4096).scale(3);
        },
    },
    Scene {
        minute: 90,
        narration: "The shop deploys, and comes close to its quota.",
        act: |world| {
            world.deploy("shop/checkout", 1000, 2048).scale(5);
            world.deploy("shop/catalog", 1000, 1024).scale(4);
            world.deploy("sandbox/notebook", 0, 0).scale(1);
        },
    },
    Scene {
        minute: 150,
        narration: "A sale begins. Checkout wants 7 pods, and the quota admits 6.",
        act: |world| world.app("shop/checkout").scale_refused(7, 6),
    },
    Scene {
        minute: 160,
        narration: "The catalog scales down. The room that this frees is announced, with who was waiting for it.",
        act: |world| _ = world.app("shop/catalog").scale(1),
    },
    Scene {
        minute: 240,
        narration: "Checkout has its pods. Analytics, of the same tenant, starts a large import.",
        act: |world| {
            world.app("shop/checkout").scale(7);
            world.deploy("analytics/import", 1500, 6144).scale(6);
        },
    },
    Scene {
        minute: 300,
        narration: "node-3 is cordoned and drained for repairs. A quarter of an hour later it is still out.",
        act: |world| world.drain("node-3"),
    },
    Scene { minute: 315, narration: "", act: |world| _ = world.app("platform/postgres").scale(2) },
    Scene {
        minute: 360,
        narration: "The import ends, and node-4 joins.",
        act: |world| {
            world.delete("analytics/import");
            world.deploy("analytics/dashboards", 500, 1024).scale(2);
            world.join("node-4", Role::General);
        },
    },
    Scene {
        minute: 420,
        narration: "The labs describe a second cluster, and with it more than their blueprint allows.",
        act: |world| world.blueprint("training", 5),
    },
    Scene {
        minute: 440,
        narration: "They make do with a smaller worker pool.",
        act: |world| world.blueprint("training", 3),
    },
    Scene {
        minute: 500,
        narration: "A bad role change hides the nodes. What depends on them is unknown, not zero.",
        act: |world| _ = world.gaps.insert(kinds::NODES, "forbidden: the demo's account may not list nodes"),
    },
    Scene { minute: 510, narration: "The role is put back.", act: |world| _ = world.gaps.remove(kinds::NODES) },
    Scene {
        minute: 600,
        narration: "Someone lowers the default memory limit from 4Gi to 1Gi, which would break Prometheus.",
        act: |world| world.default_memory_limit(1024),
    },
    Scene {
        minute: 630,
        narration: "Prometheus gets a limit of its own. The hold stays until an administrator agrees.",
        act: |world| world.app("platform/prometheus").has_memory_limit = true,
    },
    Scene { minute: 645, narration: "Ada acknowledges that very token.", act: |world| world.is_acknowledged = true },
    Scene {
        minute: 700,
        narration: "The next step down, to 512Mi, needs an acknowledgement of its own.",
        act: |world| {
            world.is_acknowledged = false;
            world.default_memory_limit(512);
        },
    },
    Scene {
        minute: 720,
        narration: "The day ends with another rush in the shop, and a pod that no node is large enough for.",
        act: |world| {
            world.app("shop/catalog").scale_refused(4, 3);
            world.deploy("labs/simulation", 12_000, 16_384).scale(1);
        },
    },
];
