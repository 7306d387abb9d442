//! Nodes.

use super::{
    Context, Served,
    amounts::{self, Amount},
    meta::{Condition, Meta, is_true},
};
use crate::{ObjectError, error::Within};
use freeboard_proto::v1::{self, object::Body};
use prost::Message;
use serde::Deserialize;

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Node {
    #[prost(message, required, tag = "1")]
    metadata: Meta,
    #[prost(message, required, tag = "2")]
    spec: Spec,
    #[prost(message, required, tag = "3")]
    status: Status,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct Spec {
    #[prost(bool, tag = "4")]
    unschedulable: bool,
    #[prost(message, repeated, tag = "5")]
    taints: Vec<Taint>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct Taint {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
    #[prost(string, tag = "3")]
    effect: String,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct Status {
    #[prost(message, repeated, tag = "1")]
    #[serde(deserialize_with = "amounts::entries")]
    capacity: Vec<Amount>,
    #[prost(message, repeated, tag = "2")]
    #[serde(deserialize_with = "amounts::entries")]
    allocatable: Vec<Amount>,
    #[prost(message, repeated, tag = "4")]
    conditions: Vec<Condition>,
}

impl Served for Node {
    fn convert(self, _: Context<'_>) -> (Meta, Result<Body, ObjectError>) {
        let Self { metadata, spec, status } = self;
        // The API server's default for `allocatable`.
        let allocatable = if status.allocatable.is_empty() {
            amounts::checked(status.capacity).within("capacity")
        } else {
            amounts::checked(status.allocatable).within("allocatable")
        };
        let taints = spec.taints.into_iter().filter(|taint| taint.effect != "PreferNoSchedule");
        let node = allocatable.within("status").map(|allocatable| v1::Node {
            allocatable,
            ready: is_true(&status.conditions, "Ready"),
            cordoned: spec.unschedulable,
            taints: taints.map(|Taint { key, value, effect }| v1::Taint { key, value, effect }).collect(),
        });
        (metadata, node.map(Body::Node))
    }
}
