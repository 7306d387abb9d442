//! The config, coverages and objects that a log holds.

use super::{Changes, Encoded, KindChanges, Name};
use freeboard_proto::v1::{self, Coverage, event::Kind};
use std::collections::BTreeMap;

type Emit<'a, E> = &'a mut dyn FnMut(&Encoded) -> Result<(), E>;

#[derive(Default)]
pub(super) struct State {
    pub config: Option<v1::Config>,
    kinds: BTreeMap<String, KindState>,
}

#[derive(Default)]
struct KindState {
    coverage: Option<Coverage>,
    objects: BTreeMap<Name, Encoded>,
    bytes: u64,
}

impl State {
    pub fn object(&self, resource: &str, name: &Name) -> Option<&Encoded> {
        self.kinds.get(resource)?.objects.get(name)
    }

    /// The size of the config and the objects.
    pub fn bytes(&self) -> u64 {
        let config = self.config.as_ref().map_or(0, |config| config.json.len() as u64);
        config + self.kinds.values().map(|kind| kind.bytes).sum::<u64>()
    }

    pub fn restore(&mut self, event: Kind) {
        match event {
            Kind::Config(config) => self.config = Some(config),
            Kind::Upsert(ref object) => {
                let key = object.key.clone().unwrap_or_default();
                self.kind(&key.resource).set(Name::of(&key), Some(Encoded::of(event)));
            }
            Kind::Remove(key) => self.kind(&key.resource).set(Name::of(&key), None),
            Kind::Coverage(coverage) => self.kind(&coverage.resource).coverage = Some(coverage.clone()),
            Kind::Uncover(resource) => drop(self.kinds.remove(&resource)),
            Kind::Tick(_) | Kind::Keyframe(_) => {}
        }
    }

    /// Drops what is so already, spells out removals, and says whether there is anything to write.
    pub fn keep_differences(&mut self, changes: &mut Changes) -> bool {
        let mut differs = self.kinds.keys().any(|resource| !changes.kinds.contains_key(resource));
        for (resource, change) in &mut changes.kinds {
            match self.kinds.get_mut(resource) {
                Some(kind) => kind.keep_differences(change),
                None => KindState::default().keep_differences(change),
            }
            differs |= change.coverage.is_some() || !change.objects.is_empty();
        }
        differs
    }

    /// Takes in differences, and emits their records.
    pub fn apply<E>(
        &mut self,
        config: Option<v1::Config>,
        changes: BTreeMap<String, KindChanges>,
        emit: Emit<E>,
    ) -> Result<(), E> {
        if let Some(config) = config {
            emit(&Encoded::of(Kind::Config(config.clone())))?;
            self.config = Some(config);
        }
        for (resource, kind) in self.kinds.extract_if(.., |resource, _| !changes.contains_key(resource)) {
            kind.objects.keys().try_for_each(|name| emit(&removal(&resource, name)))?;
            emit(&Encoded::of(Kind::Uncover(resource)))?;
        }
        for (resource, change) in changes {
            if let Some(coverage) = change.coverage {
                emit(&Encoded::of(Kind::Coverage(coverage.clone())))?;
                self.kind(&resource).coverage = Some(coverage);
            }
            for (name, value) in change.objects {
                emit(&value.clone().unwrap_or_else(|| removal(&resource, &name)))?;
                self.kind(&resource).set(name, value);
            }
        }
        Ok(())
    }

    /// Emits everything. Pods come last, when what they refer to is known.
    pub fn restate<E>(&self, emit: Emit<E>) -> Result<(), E> {
        self.config.iter().try_for_each(|config| emit(&Encoded::of(Kind::Config(config.clone()))))?;
        let mut kinds: Vec<_> = self.kinds.iter().collect();
        kinds.sort_by_key(|(resource, _)| *resource == freeboard_model::kinds::PODS);
        for (_, kind) in kinds {
            kind.coverage.iter().try_for_each(|coverage| emit(&Encoded::of(Kind::Coverage(coverage.clone()))))?;
            kind.objects.values().try_for_each(&mut *emit)?;
        }
        Ok(())
    }

    fn kind(&mut self, resource: &str) -> &mut KindState {
        self.kinds.entry(resource.into()).or_default()
    }
}

impl KindState {
    fn set(&mut self, name: Name, value: Option<Encoded>) {
        let size = |value: &Option<Encoded>| value.as_ref().map_or(0, |value| value.bytes().len() as u64);
        self.bytes += size(&value);
        self.bytes -= size(&match value {
            Some(value) => self.objects.insert(name, value),
            None => self.objects.remove(&name),
        });
    }

    fn keep_differences(&mut self, change: &mut KindChanges) {
        let readable = change.coverage.as_ref().or(self.coverage.as_ref()).is_some_and(|it| it.gap.is_empty());
        if std::mem::take(&mut change.whole) && readable {
            let gone: Vec<_> = self.objects.keys().filter(|name| !change.objects.contains_key(name)).cloned().collect();
            change.objects.extend(gone.into_iter().map(|name| (name, None)));
        }
        change.coverage.take_if(|coverage| self.coverage.as_ref() == Some(coverage));
        change.objects.retain(|name, value| match (self.objects.get_mut(name), value) {
            (Some(known), Some(value)) if known == value => {
                // From now on the log's state and the latest values share one copy.
                *known = value.clone();
                false
            }
            (known, value) => known.is_some() || value.is_some(),
        });
    }
}

fn removal(resource: &str, name: &Name) -> Encoded {
    Encoded::of(Kind::Remove(name.key(resource)))
}
