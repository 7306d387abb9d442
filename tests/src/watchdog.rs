//! Cleaning up after a test process that was killed, and so ran no destructor.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// A shell that waits on a pipe from this process, and acts if the pipe closes before the watchdog is dropped.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// `action` is shell code, in which `$1` is `target`.
    pub(crate) fn new(action: &str, target: impl AsRef<OsStr>) -> Self {
        let shell = Command::new("sh")
            .args(["-c", &format!("read -r _ || {{ {action}; }}"), "watchdog"])
            .arg(target)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of reach of a signal to the tests' group, such as Ctrl-C.
            .process_group(0)
            .spawn();
        Self(shell.expect("sh starts"))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.stdin.take() {
            let _ = pipe.write_all(b"\n");
        }
        let _ = self.0.wait();
    }
}
