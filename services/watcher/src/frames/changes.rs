//! What a frame is made from.

use freeboard_model::Config;
use freeboard_proto::v1::{Coverage, Event, Object, ObjectKey, event::Kind};
use prost::Message;
use std::{collections::BTreeMap, ops::Range, sync::Arc, time::Duration};

/// An object's namespace and name. Those of one namespace sort together, and clones share their text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(Arc<str>);

impl Name {
    /// The namespace is empty for a cluster-scoped kind.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, name].join("\0").into())
    }

    /// The name in a key.
    pub fn of(key: &ObjectKey) -> Self {
        Self::new(&key.namespace, &key.name)
    }

    /// All names in a namespace.
    pub(crate) fn all_in(namespace: &str) -> Range<Self> {
        Self::new(namespace, "")..Self(format!("{namespace}\x01").into())
    }

    /// The key of the object of this kind.
    pub fn key(&self, resource: &str) -> ObjectKey {
        let (namespace, name) = self.0.split_once('\0').unwrap_or_default();
        ObjectKey::new(resource, namespace, name)
    }
}

/// An event as the log stores it: a fraction of its decoded size. Clones share their bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Encoded(Arc<[u8]>);

/// The start of an [`Event`].
#[derive(Message)]
struct Heading {
    #[prost(message, optional, tag = "4")]
    upsert: Option<Keyed>,
}

/// The start of an [`Object`].
#[derive(Message)]
struct Keyed {
    #[prost(message, optional, tag = "1")]
    key: Option<ObjectKey>,
}

impl Encoded {
    /// The upsert of an object.
    pub fn upsert(object: Object) -> Self {
        Self::of(Kind::Upsert(object))
    }

    pub(super) fn of(kind: Kind) -> Self {
        Self(Event::from(kind).encode_to_vec().into())
    }

    /// The object of an upsert.
    pub fn object(&self) -> Object {
        match self.decode::<Event>().kind {
            Some(Kind::Upsert(object)) => object,
            _ => unreachable!("only upserts are kept as objects"),
        }
    }

    /// The event, but of an upsert only the key, which is all that a log reads.
    pub(super) fn heading(&self) -> Event {
        match self.decode::<Heading>().upsert {
            Some(Keyed { key }) => Kind::Upsert(Object { key, ..Object::default() }).into(),
            None => self.decode(),
        }
    }

    fn decode<M: Message + Default>(&self) -> M {
        M::decode(self.bytes()).expect("these bytes were encoded from an event")
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// What may have changed since the last frame. What has not is dropped, so it is safe to say too much.
#[derive(Clone, Debug)]
pub struct Changes {
    /// The config in force.
    pub config: Arc<Config>,
    /// Every kind that is watched, by resource. Any other is uncovered, and its objects are removed.
    pub kinds: BTreeMap<String, KindChanges>,
    /// The oldest proof of life among kinds without a gap, on the monotonic clock. Dumps have none.
    pub proof_of_life: Option<Duration>,
}

/// What may have changed in one kind.
#[derive(Clone, Debug, Default)]
pub struct KindChanges {
    /// Whether it can be read. With none, the log's coverage stands.
    pub coverage: Option<Coverage>,
    /// Whether `objects` are all that there are. The others are then removed, unless the kind has a gap.
    pub whole: bool,
    /// Each object's value, or none if it is gone.
    pub objects: BTreeMap<Name, Option<Encoded>>,
}

impl Changes {
    /// No kinds yet.
    pub fn new(config: impl Into<Arc<Config>>) -> Self {
        Self { config: config.into(), kinds: BTreeMap::new(), proof_of_life: None }
    }

    /// Adds an upsert, a removal or a coverage of a dump, in any order. Each kind that it names is whole.
    pub fn add(&mut self, event: Event) {
        match event.kind {
            Some(Kind::Upsert(object)) => {
                let key = object.key.clone().unwrap_or_default();
                self.whole(&key.resource).objects.insert(Name::of(&key), Some(Encoded::upsert(object)));
            }
            Some(Kind::Remove(key)) => drop(self.whole(&key.resource).objects.insert(Name::of(&key), None)),
            Some(Kind::Coverage(coverage)) => self.whole(&coverage.resource).coverage = Some(coverage.clone()),
            _ => {}
        }
    }

    fn whole(&mut self, resource: &str) -> &mut KindChanges {
        self.kinds.entry(resource.into()).or_insert_with(|| KindChanges { whole: true, ..KindChanges::default() })
    }
}
