//! Writes a role's tables.

use super::{Shared, lock::RoleLock, table};
use crate::{
    Result,
    store::{Mark, Role, Sink},
};
use freeboard_proto::topics::Topic;
use rusqlite::{Connection, params};
use std::sync::Arc;
use tokio::sync::OwnedMutexGuard;

/// Its fields are dropped in this order: closing the connection rolls back before the turn and the lock are released.
pub(super) struct TableSink {
    connection: Connection,
    /// Held while a transaction is open.
    turn: Option<OwnedMutexGuard<()>>,
    _lock: RoleLock,
    shared: Arc<Shared>,
    role: Role,
    inserts: [String; Topic::ALL.len()],
}

impl TableSink {
    pub fn open(shared: Arc<Shared>, cluster: &str, role: Role) -> Result<Self> {
        let file = &shared.file;
        file.check_writable()?;
        let lock = RoleLock::take(file, role)?;
        let turn = shared.take_turn();
        let connection = file.writer()?;
        shared.check_cluster(&connection, cluster)?;
        if role == Role::Watcher {
            file.check(connection.execute("INSERT OR REPLACE INTO cluster VALUES (1, ?)", [cluster]))?;
        }
        // All roles share one write-ahead log, so flushing a decision also flushes what it rests on.
        let flushing = if role == Role::Policy { "FULL" } else { "NORMAL" };
        file.check(connection.pragma_update(None, "synchronous", flushing))?;
        drop(turn);
        shared.ring(role, true);
        let inserts = Topic::ALL.map(|topic| format!("INSERT INTO {} VALUES (NULL, ?, ?, ?, ?, ?, ?)", table(topic)));
        Ok(Self { connection, turn: None, _lock: lock, shared, role, inserts })
    }
}

impl Sink for TableSink {
    fn append(&mut self, topic: Topic, key: &str, value: &[u8], mark: Option<&Mark>) -> Result<()> {
        let file = &self.shared.file;
        if self.turn.is_none() {
            let turn = self.shared.take_turn();
            file.check(self.connection.execute_batch("BEGIN IMMEDIATE"))?;
            self.turn = Some(turn);
        }
        let (frame, keyframe) = mark.map(|mark| (mark.frame, mark.keyframe)).unzip();
        let (seconds, nanos) = mark.map(|mark| (mark.time.seconds, mark.time.nanos)).unzip();
        let mut insert = file.check(self.connection.prepare_cached(&self.inserts[topic as usize]))?;
        file.check(insert.execute(params![key, value, frame, keyframe, seconds, nanos])).map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        if self.turn.is_some() {
            self.shared.file.check(self.connection.execute_batch("COMMIT"))?;
            self.turn = None;
            self.shared.ring(self.role, true);
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Drop for TableSink {
    fn drop(&mut self) {
        self.shared.ring(self.role, false);
    }
}
