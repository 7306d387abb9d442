//! Folds freeboard's events into usage projections.
//!
//! An event subtracts an object's old contribution from the sums, adds its new one, and marks the rows that this
//! touches. The tick works those rows out again, and publishes the ones that changed. Every row is a function of the
//! objects, the coverage, the config and the last tick's time, never of the order in which they came.

mod budgets;
mod charges;
mod custom;
mod names;
mod namespaces;
mod nodes;
mod pods;
mod rows;
mod settle;
mod workloads;

use freeboard_model::{Config, Coverages, Cursor, FrameError, ObjectStore, RULES, Stored, frame::read_config, kinds};
use freeboard_proto::{
    UnknownRecord,
    v1::{self, Coverage, Event, Keyframe, Object, ObjectKey, Projection, event, object::Body, projection::Kind},
};

/// Where projections go.
type Out<'a> = &'a mut dyn FnMut(Projection);

fn removal(kind: Kind) -> Projection {
    Projection { kind: Some(kind), removed: true }
}

/// The entries of a hash map, as output needs them.
fn in_order<Key: Ord, Value>(map: &foldhash::HashMap<Key, Value>) -> Vec<(&Key, &Value)> {
    let mut entries = Vec::from_iter(map);
    entries.sort_unstable_by_key(|(key, _)| *key);
    entries
}

/// The aggregator of one cluster.
#[derive(Debug, Default)]
pub struct Aggregator {
    cursor: Cursor,
    config: Config,
    config_record: Option<v1::Config>,
    coverage: Coverages,
    /// The coverage of pods as the watcher gave it, to which the aggregator may add a gap.
    watched_pods: Option<Coverage>,
    /// Every object but the pods.
    objects: ObjectStore,
    pods: pods::Pods,
    charges: charges::Charges,
    nodes: nodes::Nodes,
    namespaces: namespaces::Namespaces,
    workloads: workloads::Workloads,
    members: custom::Members,
    rows: rows::Rows,
    /// The config or a coverage has changed in this frame, which may touch any row.
    ground_shifted: bool,
    restates_next_frame: bool,
}

impl Aggregator {
    /// Folds in one event. The first must be a keyframe. A frame's output ends with its tick.
    pub fn apply(&mut self, event: Event, out: Out<'_>) -> Result<(), FrameError> {
        use event::Kind as Event;
        let event = event.kind.ok_or(UnknownRecord::Kind)?;
        if let Event::Keyframe(keyframe) = &event {
            self.cursor.open(keyframe.clone())?;
            self.restates_next_frame = true;
        }
        let keyframe = self.cursor.keyframe()?;
        if std::mem::take(&mut self.restates_next_frame) {
            let previous_hash = self.cursor.tick().map_or(&keyframe.previous_hash, |tick| &tick.hash).clone();
            out(Kind::Keyframe(Keyframe { rules: RULES, previous_hash, ..keyframe.clone() }).into());
            self.restate_rows(out);
        }
        match event {
            Event::Keyframe(_) => {}
            Event::Config(record) => self.set_config(record, out)?,
            Event::Coverage(coverage) => self.set_coverage(coverage, out),
            Event::Uncover(resource) => self.uncover(resource, out),
            Event::Upsert(object) => self.upsert(object, out)?,
            Event::Remove(key) => self.remove(key, out),
            Event::Tick(tick) => {
                self.cursor.close(tick.clone())?;
                self.watched_pods.clone().into_iter().for_each(|coverage| self.set_coverage(coverage, out));
                self.settle(tick.time.unwrap_or_default(), out);
                out(Kind::Tick(tick).into());
            }
        }
        Ok(())
    }

    /// Makes the next frame a keyframe of projections. Call it between frames, when the rules have changed.
    pub fn restate(&mut self) {
        self.restates_next_frame = true;
    }

    fn restate_rows(&self, out: Out<'_>) {
        self.config_record.iter().for_each(|record| out(Kind::Config(record.clone()).into()));
        self.coverage.iter().for_each(|coverage| out(Kind::Coverage(coverage.clone()).into()));
        self.objects.iter().for_each(|object| out(Kind::Object(object).into()));
        self.pods.restate(out);
        self.rows.restate(out);
    }

    fn set_config(&mut self, record: v1::Config, out: Out<'_>) -> Result<(), FrameError> {
        if self.config_record.as_ref() != Some(&record) {
            self.config = read_config(&record)?;
            self.config_record = Some(record.clone());
            self.ground_shifted = true;
            out(Kind::Config(record).into());
        }
        Ok(())
    }

    fn set_coverage(&mut self, mut coverage: Coverage, out: Out<'_>) {
        if coverage.resource == kinds::PODS {
            self.watched_pods = Some(coverage.clone());
            coverage = self.pods.names.judge(coverage);
        }
        if self.coverage.set(coverage.clone()) {
            self.ground_shifted = true;
            out(Kind::Coverage(coverage).into());
        }
    }

    fn uncover(&mut self, resource: String, out: Out<'_>) {
        self.watched_pods.take_if(|coverage| coverage.resource == resource);
        if self.coverage.remove(&resource) {
            self.ground_shifted = true;
            out(removal(Kind::Coverage(Coverage { resource, ..Coverage::default() })));
        }
    }

    fn upsert(&mut self, object: Object, out: Out<'_>) -> Result<(), FrameError> {
        let (Some(key), Some(body)) = (&object.key, &object.body) else { return Err(UnknownRecord::Kind.into()) };
        if matches!(body, Body::Pod(_)) {
            self.upsert_pod(object, out);
        } else if let Stored::Replacing(before) = self.objects.insert(key, &object) {
            self.object_changed(key, before.map(|packed| packed.get()).as_ref(), Some(&object));
            out(Kind::Object(object).into());
        }
        Ok(())
    }

    fn remove(&mut self, key: ObjectKey, out: Out<'_>) {
        if key.resource == kinds::PODS {
            self.remove_pod(key, out);
        } else if let Some(before) = self.objects.remove(&key) {
            self.object_changed(&key, Some(&before.get()), None);
            if key.resource == kinds::NODES {
                // The view drops a node's usage with the node, so it must be published anew if the node comes back.
                self.rows.publish(rows::RowKey::Node(key.name.as_str().into()), None, out);
            }
            out(removal(Kind::Object(Object { key: Some(key), ..Object::default() })));
        }
    }
}
