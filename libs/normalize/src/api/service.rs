//! Services.

use super::{Context, Meta, Served};
use crate::ObjectError;
use freeboard_proto::v1::{self, object::Body};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Service {
    metadata: Meta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    r#type: String,
    ports: Vec<Port>,
    allocate_load_balancer_node_ports: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    node_port: u32,
}

impl Served for Service {
    fn convert(self, _: Context<'_>) -> (Meta, Result<Body, ObjectError>) {
        let Self { metadata, spec } = self;
        let service = v1::Service {
            r#type: if spec.r#type.is_empty() { "ClusterIP".into() } else { spec.r#type },
            ports: spec.ports.len() as u32,
            named_node_ports: spec.ports.iter().filter(|port| port.node_port != 0).count() as u32,
            skips_node_ports: spec.allocate_load_balancer_node_ports == Some(false),
        };
        (metadata, Ok(Body::Service(service)))
    }
}
