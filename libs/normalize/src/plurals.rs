//! The resource, `PLURAL.GROUP`, of a kind that freeboard does not know.

use crate::input::Type;
use freeboard_model::kinds;
use serde::Deserialize;
use std::collections::BTreeMap;

/// Kubernetes' own kinds that live outside namespaces, beside the core kinds.
const CLUSTER_SCOPED: [&str; 21] = [
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "ClusterTrustBundle",
    "CustomResourceDefinition",
    "DeviceClass",
    "FlowSchema",
    "IngressClass",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "PriorityLevelConfiguration",
    "ResourceSlice",
    "ServiceCIDR",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttributesClass",
];

/// What the CustomResourceDefinitions in the input say, by API group and kind.
#[derive(Default)]
pub struct Plurals(BTreeMap<(String, String), Definition>);

#[derive(Deserialize)]
struct Crd {
    spec: Definition,
}

#[derive(Deserialize)]
struct Definition {
    group: String,
    names: Names,
    #[serde(default)]
    scope: String,
}

#[derive(Deserialize)]
struct Names {
    kind: String,
    plural: String,
}

impl Plurals {
    /// Learns from an object, if it is a CustomResourceDefinition.
    pub fn learn(&mut self, of: &Type, json: &[u8]) {
        if (of.group(), of.kind.as_str()) == ("apiextensions.k8s.io", "CustomResourceDefinition")
            && let Ok(Crd { spec }) = serde_json::from_slice(json)
        {
            self.0.insert((spec.group.clone(), spec.names.kind.clone()), spec);
        }
    }

    /// Whether a kind would need a definition, and there were definitions, but none of it.
    pub fn lacks(&self, resource: &str) -> bool {
        let (plural, group) = kinds::split(resource);
        let may_be_built_in = !group.contains('.') || group.ends_with(".k8s.io");
        let defines_it = |definition: &Definition| definition.group == group && definition.names.plural == plural;
        !may_be_built_in && !self.0.is_empty() && !self.0.values().any(defines_it)
    }

    /// Whether the kind is known to live outside namespaces.
    pub fn is_cluster_scoped(&self, group: &str, kind: &str) -> bool {
        match self.0.get(&(group.into(), kind.into())) {
            Some(definition) => definition.scope == "Cluster",
            None => group.ends_with(".k8s.io") && CLUSTER_SCOPED.contains(&kind),
        }
    }

    /// From the kind's definition, or else by the rules of English, as Kubernetes' tools guess.
    pub fn resource(&self, group: &str, kind: &str) -> String {
        let defined = self.0.get(&(group.into(), kind.into())).map(|definition| definition.names.plural.clone());
        let plural = defined.unwrap_or_else(|| guess(&kind.to_lowercase()));
        if group.is_empty() { plural } else { format!("{plural}.{group}") }
    }
}

fn guess(singular: &str) -> String {
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if singular == "endpoints" => singular.into(),
        _ if ["s", "x", "ch", "sh"].iter().any(|end| singular.ends_with(end)) => format!("{singular}es"),
        _ => format!("{singular}s"),
    }
}
