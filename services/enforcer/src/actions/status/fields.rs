//! What a status should hold, and the merge patch that gets it there.

use freeboard_model::config::{BlueprintRole, QuotaStatus};
use freeboard_model::resources::amount_in;
use freeboard_model::{Quantity, TextMap};
use freeboard_proto::v1::Budget;
use serde_json::{Map, Value, json};

/// The wanted value at each path: a number, a quantity, or a map of quantities.
#[derive(Default)]
pub struct Fields {
    wanted: Vec<(String, Value)>,
    /// Which of them is a quota's usage.
    quota_usage: Option<usize>,
}

impl Fields {
    pub fn add_blueprint(&mut self, role: &BlueprintRole, row: &Budget) {
        for (resource, field) in &role.status {
            let used = amount_in(&row.used, resource).unwrap_or_default();
            let value = match field.unit {
                Some(unit) => {
                    let units = used.millis().unsigned_abs().div_ceil(unit.millis().unsigned_abs().max(1));
                    i64::try_from(units).unwrap_or(i64::MAX).into()
                }
                None => used.spelled_for(resource).into(),
            };
            self.wanted.push((field.path.clone(), value));
        }
    }

    pub fn add_quota(&mut self, paths: &QuotaStatus, row: &Budget) {
        let used = |resource: &String| (resource.clone(), row.used.get(resource).cloned().unwrap_or("0".into()));
        self.quota_usage = Some(self.wanted.len());
        self.wanted.push((paths.used.clone(), json!(row.hard.keys().map(used).collect::<TextMap>())));
        self.wanted.extend(paths.hard.clone().map(|path| (path, json!(row.hard))));
    }

    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    /// The patch that an object needs, if any. Amounts compare by value.
    pub fn patch_for(&self, object: &Value) -> Option<Value> {
        let mut patch = Value::Null;
        for (path, wanted) in &self.wanted {
            if let Some(change) = difference(at(object, path), wanted) {
                let place = path.split('.').fold(&mut patch, |parent, key| {
                    // One configured path can lead through another's value.
                    if !parent.is_object() {
                        *parent = json!({});
                    }
                    &mut parent[key]
                });
                *place = change;
            }
        }
        Some(patch).filter(|patch| !patch.is_null())
    }

    /// Whether the patch would lower any figure of a quota's usage.
    pub fn lowers_usage_of(&self, object: &Value) -> bool {
        let Some((path, Value::Object(wanted))) = self.quota_usage.map(|index| &self.wanted[index]) else {
            return false;
        };
        wanted.iter().any(|(resource, used)| amount(used) < amount(&at(object, path)[resource]))
    }
}

fn at<'a>(object: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(object, |parent, key| &parent[key])
}

fn amount(value: &Value) -> Option<Quantity> {
    match value {
        Value::String(text) => text.parse().ok(),
        Value::Number(number) => number.to_string().parse().ok(),
        _ => None,
    }
}

fn difference(current: &Value, wanted: &Value) -> Option<Value> {
    let Value::Object(entries) = wanted else {
        return (amount(current) != amount(wanted)).then(|| wanted.clone());
    };
    let surplus = current.as_object().into_iter().flat_map(Map::keys).filter(|key| !entries.contains_key(*key));
    let changed = entries.iter().filter_map(|(key, value)| Some((key.clone(), difference(&current[key], value)?)));
    let change: Map<_, _> = surplus.map(|key| (key.clone(), Value::Null)).chain(changed).collect();
    (!change.is_empty()).then_some(change.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(hard: Value, used: Value) -> Budget {
        serde_json::from_value(json!({"hard": hard, "used": used})).unwrap()
    }

    #[test]
    fn a_quota_gets_exactly_its_limited_resources() {
        let mut fields = Fields::default();
        let paths = QuotaStatus { used: "status.used".into(), hard: Some("status.hard".into()) };
        fields.add_quota(
            &paths,
            &row(json!({"requests.cpu": "8", "requests.memory": "2Gi"}), json!({"requests.cpu": "2"})),
        );
        let hard = json!({"requests.cpu": 8, "requests.memory": "2048Mi"});
        // The usage that is there, the change to it, and whether that lowers it.
        let cases = [
            (json!({"requests.cpu": "2000m", "requests.memory": 0}), None, false),
            (Value::Null, Some(json!({"requests.cpu": "2", "requests.memory": "0"})), false),
            (json!({"requests.cpu": "3", "requests.memory": "0"}), Some(json!({"requests.cpu": "2"})), true),
            (json!({"requests.cpu": "2", "requests.memory": "0", "old": "1"}), Some(json!({"old": null})), false),
            (json!("nonsense"), Some(json!({"requests.cpu": "2", "requests.memory": "0"})), false),
        ];
        for (used, change, lowers) in cases {
            let object = json!({"status": {"hard": hard, "used": used}});
            assert_eq!(fields.patch_for(&object), change.map(|used| json!({"status": {"used": used}})), "{used}");
            assert_eq!(fields.lowers_usage_of(&object), lowers, "{used}");
        }
    }

    #[test]
    fn a_blueprint_gets_whole_units_rounded_up() {
        let role = json!({"status": {
            "cpu": {"path": "status.usage.cpu", "unit": "1"},
            "disk": {"path": "status.usage.disk", "unit": "1Gi"},
            "memory": {"path": "status.memory"},
        }});
        let mut fields = Fields::default();
        fields.add_blueprint(
            &serde_json::from_value(role).unwrap(),
            &row(json!({}), json!({"cpu": "2100m", "memory": "1536Mi"})),
        );
        let wanted = json!({"status": {"usage": {"cpu": 3, "disk": 0}, "memory": "1536Mi"}});
        assert_eq!(fields.patch_for(&json!({})), Some(wanted.clone()));
        assert_eq!(fields.patch_for(&wanted), None);
    }
}
