//! Which kinds to read, and where the API server keeps them.

use super::{Failure, Server};
use freeboard_model::{Config, kinds, quota};
use freeboard_proto::v1::{Object, object::Body};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kube::{
    Resource,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams},
};
use std::collections::BTreeSet;

const CORE_VERSION: &str = "v1";

/// A kind to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    /// `PLURAL.GROUP`.
    pub resource: String,
    /// Empty for a counted kind until it has been located.
    version: String,
    pub namespaced: bool,
    /// Only a quota's count needs it, so only metadata is read: its objects may be Secrets.
    pub counted_only: bool,
}

impl Target {
    /// The core kinds and the config's.
    pub fn described(config: &Config) -> impl Iterator<Item = Self> {
        let custom = config.kinds.iter().map(|kind| Self {
            resource: kind.resource.clone(),
            version: kind.version.clone(),
            namespaced: !kind.cluster_scoped,
            counted_only: false,
        });
        kinds::CORE.iter().map(|kind| Self::core(kind.resource)).chain(custom)
    }

    pub fn core(resource: &str) -> Self {
        let namespaced = kinds::by_resource(resource).is_some_and(|kind| kind.namespaced);
        Self { resource: resource.into(), version: CORE_VERSION.into(), namespaced, counted_only: false }
    }

    pub fn counted(resource: &str) -> Self {
        Self { resource: resource.into(), version: String::new(), namespaced: true, counted_only: true }
    }

    /// The kinds that the config's tenants count.
    pub fn counted_by_tenants(config: &Config) -> BTreeSet<String> {
        beyond_core(config.tenants.values().flat_map(|tenant| tenant.hard.keys()))
    }

    pub fn api_resource(&self) -> ApiResource {
        let (plural, group) = kinds::split(&self.resource);
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, &self.version, plural), plural)
    }

    /// The path of its objects, in one namespace or in all.
    pub fn path(&self, namespace: Option<&str>) -> String {
        DynamicObject::url_path(&self.api_resource(), namespace)
    }

    pub fn list_request(&self, namespace: Option<&str>, page: &ListParams) -> Result<http::Request<Vec<u8>>, Failure> {
        let objects = kube::core::Request::new(self.path(namespace));
        let request = if self.counted_only { objects.list_metadata(page) } else { objects.list(page) };
        request.map_err(|error| Failure::Unusable(error.to_string()))
    }

    /// The kind with a version that the server serves, or none if it has no such kind: an empty set.
    ///
    /// A kind that is served only at other versions than ours is not empty, so that is a failure.
    pub async fn locate(&self, server: &Server) -> Result<Option<Self>, Failure> {
        if kinds::by_resource(&self.resource).is_some() && self.resource != kinds::DEVICE_CLAIMS {
            return Ok(Some(self.clone()));
        }
        let (plural, group) = kinds::split(&self.resource);
        // A quota's `count/` may be followed by anything, and it is about to become part of a path.
        let plain = self.resource.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
        if !plain || !group.chars().next().is_none_or(|first| first.is_ascii_alphanumeric()) {
            return Ok(None);
        }
        let mut other = None;
        for (version, path) in versions(server, group).await? {
            let served: APIResourceList = or_empty(server.get_json(&path).await)?;
            let Some(found) = served.resources.iter().find(|it| it.name == plural) else { continue };
            if self.counted_only {
                let countable = found.namespaced && found.verbs.iter().any(|verb| verb == "watch");
                return Ok(countable.then(|| Self { version, ..self.clone() }));
            }
            if version == self.version {
                return Ok(Some(self.clone()));
            }
            other.get_or_insert(version);
        }
        let Some(other) = other else { return Ok(None) };
        let remedy = if self.resource == kinds::DEVICE_CLAIMS {
            "upgrade Kubernetes"
        } else {
            "set its `version` in the config"
        };
        Err(Failure::Unusable(format!("the API server serves it at {other}, not at {}; {remedy}", self.version)))
    }
}

/// A group's versions, best first, each with its path.
async fn versions(server: &Server, group: &str) -> Result<Vec<(String, String)>, Failure> {
    if group.is_empty() {
        return Ok(vec![(CORE_VERSION.into(), format!("/api/{CORE_VERSION}"))]);
    }
    let served: APIGroup = or_empty(server.get_json(&format!("/apis/{group}")).await)?;
    Ok(served.versions.into_iter().map(|it| (it.version, format!("/apis/{}", it.group_version))).collect())
}

fn or_empty<T: Default>(answer: Result<T, Failure>) -> Result<T, Failure> {
    match answer {
        Err(Failure::NotFound) => Ok(T::default()),
        other => other,
    }
}

/// The kinds other than core ones that an object counts, if it is a ResourceQuota.
pub(crate) fn counted_kinds(object: &Object) -> BTreeSet<String> {
    match &object.body {
        Some(Body::Quota(quota)) => beyond_core(quota.hard.keys()),
        _ => BTreeSet::new(),
    }
}

fn beyond_core<'a>(limits: impl Iterator<Item = &'a String>) -> BTreeSet<String> {
    let counted = limits.filter_map(|name| quota::counted_kind(name));
    counted.filter(|resource| kinds::by_resource(resource).is_none()).map(Into::into).collect()
}
