//! Namespaces, whose annotations of interest the config names.

use super::{Context, Meta, Served};
use crate::ObjectError;
use freeboard_model::TextMap;
use freeboard_proto::{
    Timestamp,
    v1::{self, object::Body},
};
use serde::Deserialize;

/// How much of an annotation's value is kept.
const KEPT_BYTES: usize = 1_024;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Namespace {
    metadata: Annotated,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Annotated {
    name: String,
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<Timestamp>,
    labels: TextMap,
    annotations: TextMap,
}

impl Served for Namespace {
    fn convert(self, context: Context<'_>) -> (Meta, Result<Body, ObjectError>) {
        let Annotated { name, uid, resource_version, deletion_timestamp, mut labels, annotations } = self.metadata;
        labels.insert("kubernetes.io/metadata.name".into(), name.clone());

        let value = |key: &str| annotations.get(key).map(|value| value[..value.floor_char_boundary(KEPT_BYTES)].into());
        let defaults = &context.config.memory_defaults;
        let namespace = v1::Namespace {
            ack: value(&defaults.ack_annotation).map(|token| v1::Ack {
                token,
                by: value(&defaults.ack_by_annotation()).unwrap_or_default(),
                reason: value(&defaults.ack_reason_annotation()).unwrap_or_default(),
            }),
            memory_state: value(&defaults.state_annotation),
            replenish: context
                .config
                .replenish_annotations()
                .filter_map(|key| Some((key.into(), value(key)?)))
                .collect(),
        };
        let meta = Meta { name, uid, resource_version, deletion_timestamp, labels, ..Meta::default() };
        (meta, Ok(Body::Namespace(namespace)))
    }
}
