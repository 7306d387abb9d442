//! `status`: removes the replenish annotations that the policy has answered.

use super::status;
use crate::cluster::{Cluster, Write};
use crate::known::Known;
use crate::task::Setback;
use freeboard_model::{Subject, TextMap, kinds};
use freeboard_proto::v1::{ObjectKey, memory::State, object::Body};
use serde_json::{Map, Value, json};

pub struct Order {
    namespace: ObjectKey,
    answered: TextMap,
    statuses: Vec<status::Order>,
}

impl Order {
    pub fn of(known: &Known, namespace: &str) -> Option<Self> {
        let Some(State::Requests(memory)) = known.standing().memory(&Subject::Replenish(namespace).to_string()) else {
            return None;
        };
        let budgets = known.view().budgets_in(namespace).filter_map(|ledger| ledger.row.object);
        Some(Self {
            namespace: ObjectKey::new(kinds::NAMESPACES, "", namespace),
            answered: memory.answered.clone(),
            statuses: budgets.filter_map(|object| status::Order::of(known.view(), &object)).collect(),
        })
    }

    pub async fn carry_out(&self, cluster: &Cluster<'_>) -> Result<(), Setback> {
        let Some((namespace, _)) = cluster.get(&self.namespace).await? else { return Ok(()) };
        let Some(Body::Namespace(asked)) = &namespace.object.body else { return Ok(()) };
        let answered = self.answered.iter().filter(|(key, value)| asked.replenish.get(*key) == Some(value));
        let removals: Map<_, _> = answered.map(|(key, _)| (key.clone(), Value::Null)).collect();
        if removals.is_empty() {
            return Ok(());
        }
        // Whoever asked takes the annotation's going to mean that the statuses are current.
        for status in &self.statuses {
            status.carry_out(cluster).await?;
        }
        let change = json!({"metadata": {"annotations": removals}});
        cluster.write(Write::Patch(&namespace, change), "remove the answered replenish annotation").await.map(drop)
    }
}
