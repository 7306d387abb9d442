//! The sums of namespaces, who they belong to, and the sums of tenants.

use crate::names::listed;
use foldhash::{HashMap, HashSet};
use freeboard_model::{Config, Resources, TextMap, config::Owners, pod::Totals, quota::Traits};
use freeboard_proto::v1::{NamespaceUsage, Requirement};
use smol_str::SmolStr;
use std::collections::BTreeMap;

/// What some pods ask of nodes.
#[derive(Debug, Default)]
pub(crate) struct Load {
    pub scheduled: Totals,
    pub pending: Resources,
}

impl Load {
    pub fn schedule(&mut self, on_node: &Totals, times: i64) {
        self.scheduled.requests.add_times(&on_node.requests, times);
        self.scheduled.limits.add_times(&on_node.limits, times);
    }
}

/// A namespace that exists, or that has objects in it.
#[derive(Debug, Default)]
pub(crate) struct Namespace {
    pub load: Load,
    /// Whether `memoryDefaults` selected it when the last frame ended.
    gets_memory_default: bool,
    /// Quota usage, summed by what scopes can tell apart. So a quota costs a few sums, however many objects it counts.
    charges: BTreeMap<Traits, Resources>,
    exists: bool,
    owners: Owners,
    /// Whether its tenant comes from labels, or could.
    tenant_by_label: bool,
    /// What it added to its tenant's sum when the last frame ended.
    tenant_share: Resources,
}

impl Namespace {
    pub fn charge(&mut self, traits: &Traits, usage: &Resources, times: i64) {
        let sum = self.charges.entry(traits.clone()).or_default();
        sum.add_times(usage, times);
        if sum.is_empty() {
            self.charges.remove(traits);
        }
    }

    fn usage(&self, scopes: &[Requirement]) -> Resources {
        let mut usage = Resources::NONE;
        self.charges.iter().filter(|(traits, _)| traits.matches(scopes)).for_each(|(_, sum)| usage += sum);
        usage
    }
}

/// What settling a namespace has touched, beside its own row and quotas.
#[derive(Debug)]
pub(crate) struct Settled {
    pub name: SmolStr,
    /// The tenants whose sums it was and is in.
    pub tenants: [Option<String>; 2],
    pub memory_default_toggled: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Namespaces {
    by_name: HashMap<SmolStr, Namespace>,
    tenants: HashMap<String, Resources>,
    /// How many namespaces have `tenant_by_label`.
    with_tenant_by_label: usize,
    /// The namespaces whose sums have changed in this frame.
    recharged: HashSet<SmolStr>,
    /// The namespaces whose object, or whose owners, may have changed in this frame.
    changed: HashSet<SmolStr>,
}

impl Namespaces {
    /// A namespace whose sums are about to change.
    pub fn changing(&mut self, name: &str) -> &mut Namespace {
        self.recharged.insert(name.into());
        self.by_name.entry(name.into()).or_insert_with(|| {
            self.changed.insert(name.into());
            Namespace::default()
        })
    }

    pub fn object_changed(&mut self, name: &str) {
        self.changed.insert(name.into());
    }

    pub fn all_changed(&mut self) {
        self.changed.extend(self.by_name.keys().cloned());
    }

    /// Brings owners and tenants up to date with the frame. `labels` has those of each namespace that exists.
    pub fn settle(&mut self, config: &Config, labels: impl Fn(&str) -> Option<TextMap>) -> Vec<Settled> {
        let (recharged, changed) = (std::mem::take(&mut self.recharged), std::mem::take(&mut self.changed));
        let settled = recharged.union(&changed).map(|name| {
            let mut namespace = self.by_name.remove(name).unwrap_or_default();
            let (tenant_before, selected_before) = (namespace.owners.tenant.clone(), namespace.gets_memory_default);
            self.share_with_tenant(&namespace, -1);
            if changed.contains(name) {
                let labels = labels(name);
                namespace.exists = labels.is_some();
                namespace.gets_memory_default =
                    labels.as_ref().is_some_and(|labels| config.memory_defaults.selects(name, labels));
                namespace.owners = config.ownership.of(name, &labels.unwrap_or_default());
                namespace.tenant_by_label = !config.ownership.names_tenant_of(name);
            }
            let settled = Settled {
                name: name.clone(),
                tenants: [tenant_before, namespace.owners.tenant.clone()],
                memory_default_toggled: selected_before != namespace.gets_memory_default,
            };
            if namespace.exists || !namespace.charges.is_empty() {
                namespace.tenant_share = namespace.usage(&[]);
                self.share_with_tenant(&namespace, 1);
                self.by_name.insert(name.clone(), namespace);
            }
            settled
        });
        settled.collect()
    }

    fn share_with_tenant(&mut self, namespace: &Namespace, times: i64) {
        if namespace.tenant_by_label {
            self.with_tenant_by_label = self.with_tenant_by_label.saturating_add_signed(times as isize);
        }
        let Some(tenant) = &namespace.owners.tenant else { return };
        let sum = self.tenants.entry(tenant.clone()).or_default();
        sum.add_times(&namespace.tenant_share, times);
        if sum.is_empty() {
            self.tenants.remove(tenant);
        }
    }

    /// Whether any namespace's tenant depends on its labels.
    pub fn tenants_depend_on_labels(&self) -> bool {
        self.with_tenant_by_label > 0
    }

    pub fn gets_memory_default(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|namespace| namespace.gets_memory_default)
    }

    /// The usage, by quota name, of a namespace's objects that match these scopes.
    pub fn usage(&self, name: &str, scopes: &[Requirement]) -> Resources {
        self.by_name.get(name).map(|namespace| namespace.usage(scopes)).unwrap_or_default()
    }

    pub fn tenant_usage(&self, tenant: &str) -> Resources {
        self.tenants.get(tenant).cloned().unwrap_or_default()
    }

    pub fn row(&self, name: &str) -> Option<NamespaceUsage> {
        let Namespace { load, owners, .. } = self.by_name.get(name)?;
        Some(NamespaceUsage {
            name: name.into(),
            owner: owners.owner.clone().unwrap_or_default(),
            service: owners.service.clone().unwrap_or_default(),
            tenant: owners.tenant.clone().unwrap_or_default(),
            requests: listed(&load.scheduled.requests),
            limits: listed(&load.scheduled.limits),
            pending: listed(&load.pending),
        })
    }
}
