//! Opening and closing a graph. This is tuned for many short-lived processes on one file.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use crate::error::Result;
use crate::{Change, View, format};

/// How long a writer waits for its turn.
const PATIENCE: Duration = Duration::from_secs(60);

/// Folding the write-ahead log into the file syncs the disk, and leaving it means that the next
/// process scans it. Up to this size the scan is the cheaper one.
const SMALL_WAL: u64 = 256 * 1024;

/// A connection to a graph, on disk or in memory.
#[derive(Debug)]
pub struct Graph {
    db: Connection,
    wal: Option<PathBuf>,
}

impl Graph {
    /// Opens the graph in the file at `path`, and makes an empty one if there is none.
    ///
    /// A file of a newer format, or one that is no graph, is refused and left as it is.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let db = Connection::open(path)?;
        db.busy_timeout(PATIENCE)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        if !format::is_laid_out(&db, path)? {
            // SQLite fails at once, instead of waiting, when two processes switch to WAL together.
            let turn = File::create(beside(path, "-init"))?;
            turn.lock()?;
            if !format::is_laid_out(&db, path)? {
                db.pragma_update(None, "journal_mode", "WAL")?;
                format::lay_out(&db)?;
            }
        }
        db.pragma_update(None, "synchronous", "NORMAL")?;
        db.set_prepared_statement_cache_capacity(32);
        let wal = Some(beside(path, "-wal"));
        Ok(Self { db, wal })
    }

    /// An empty graph that lasts as long as this value.
    pub fn in_memory() -> Result<Self> {
        let db = Connection::open_in_memory()?;
        format::lay_out(&db)?;
        Ok(Self { db, wal: None })
    }

    /// Starts reading. The view does not see what others commit after its first query.
    pub fn read(&mut self) -> Result<View<'_>> {
        Ok(View::new(self.db.transaction()?))
    }

    /// Starts writing, after waiting up to a minute for other writers.
    pub fn write(&mut self) -> Result<Change<'_>> {
        let turn = TransactionBehavior::Immediate;
        let view = View::new(self.db.transaction_with_behavior(turn)?);
        Ok(Change::new(view))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let wal = self.wal.as_ref().and_then(|wal| wal.metadata().ok());
        if wal.is_some_and(|wal| wal.len() > SMALL_WAL) {
            // If this fails, the log stays valid and the next process folds it in.
            let _ = self
                .db
                .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
