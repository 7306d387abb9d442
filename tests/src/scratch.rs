//! Temporary folders.

use crate::watchdog::Watchdog;
use std::fs;
use std::path::{Path, PathBuf};

/// A temporary folder that goes when it is dropped, or when the test process dies.
pub struct Scratch {
    folder: tempfile::TempDir,
    _watchdog: Watchdog,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    /// An empty folder.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("freeboard-rig-").tempdir().expect("a temporary folder");
        // The pause lets other watchdogs end the servers that write here.
        let watchdog = Watchdog::new(r#"sleep 1; rm -rf "$1""#, folder.path());
        Self { folder, _watchdog: watchdog }
    }

    /// The folder.
    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// The path of a file in the folder, as text to pass in an argument.
    pub fn path(&self, name: &str) -> String {
        self.root().join(name).to_str().expect("the temporary folder's name is UTF-8").to_owned()
    }

    /// Writes a file, replacing it in one step so that a reader never sees half of it. Returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        let draft = PathBuf::from(format!("{path}.draft"));
        fs::create_dir_all(draft.parent().expect("a file has a folder")).expect("the folder is writable");
        fs::write(&draft, content).and_then(|()| fs::rename(&draft, &path)).expect("the file is writable");
        path
    }
}
