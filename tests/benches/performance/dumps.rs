//! Generated clusters as files, each written once, and as events.

use freeboard_model::Config;
use freeboard_normalize::{Dump, Normalizer};
use freeboard_proto::v1::{Event, Object, event::Kind};
use freeboard_tests::{Scratch, synthetic::Synthetic};
use std::{fs::File, path::Path};

pub const EPOCH: [u8; 16] = [7; 16];

#[derive(Default)]
pub struct Dumps(Scratch);

impl Dumps {
    pub fn path(&self, cluster: Synthetic) -> String {
        let path = self.0.path(&format!("{}.json", cluster.pods));
        if !Path::new(&path).exists() {
            cluster.write_dump(File::create(&path).unwrap()).unwrap();
        }
        path
    }

    /// The events of a first frame: the default config, the objects and the coverages.
    pub fn read(&self, cluster: Synthetic, mut add: impl FnMut(Event)) {
        let (normalizer, path) = (normalizer(), self.path(cluster));
        let mut dump = Dump::new(&normalizer);
        add(Kind::Config(normalizer.config().to_record()).into());
        dump.read(&path, File::open(&path).unwrap(), &mut add).unwrap();
        dump.finish(true, &mut add);
    }
}

pub fn normalizer() -> Normalizer {
    Normalizer::new(&Config::default().completed(), &EPOCH).unwrap()
}

/// The pod that an event upserts, if it does.
pub fn pod_of(event: &Event) -> Option<&Object> {
    match &event.kind {
        Some(Kind::Upsert(object)) if object.key.as_ref()?.resource == freeboard_model::kinds::PODS => Some(object),
        _ => None,
    }
}
