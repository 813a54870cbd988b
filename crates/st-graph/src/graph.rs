//! Opening and closing a graph. This is tuned for many short-lived processes on one file.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use crate::error::Result;
use crate::{Change, View, format};

/// How long a writer waits for its turn.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// How long [`Graph::scrub`] waits for readers. Writers wait behind it meanwhile.
const SCRUB_TIMEOUT: Duration = Duration::from_secs(1);

/// A checkpoint on closing syncs the disk, and without one the next process scans the write-ahead
/// log. Up to this size the scan is cheaper.
const SMALL_WAL: u64 = 256 * 1024;

/// The suffix of the file that says that a scrub is unfinished.
const SCRUB_MARKER: &str = "-scrub";

/// A connection to a graph, on disk or in memory.
#[derive(Debug)]
pub struct Graph {
    db: Connection,
    /// `None` in memory.
    path: Option<PathBuf>,
}

impl Graph {
    /// Opens the graph in the file at `path`, and makes an empty one if there is none.
    ///
    /// A file of an older format is migrated. One of a newer format, or one that is no graph, is refused and left as it is.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let db = Connection::open(path)?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        if format::version(&db, path)? != Some(format::FORMAT_VERSION) {
            // SQLite fails at once, instead of waiting, when two processes switch to WAL together.
            let lock = File::create(beside(path, "-init"))?;
            lock.lock()?;
            match format::version(&db, path)? {
                None => {
                    db.pragma_update(None, "journal_mode", "WAL")?;
                    format::initialize(&db)?;
                }
                Some(1) => format::migrate_from_1(&db)?,
                Some(_) => {}
            }
        }
        db.pragma_update(None, "synchronous", "NORMAL")?;
        db.set_prepared_statement_cache_capacity(32);
        let path = Some(path.to_owned());
        Ok(Self { db, path })
    }

    /// An empty graph that lasts as long as this value.
    pub fn in_memory() -> Result<Self> {
        let db = Connection::open_in_memory()?;
        format::initialize(&db)?;
        Ok(Self { db, path: None })
    }

    /// Starts reading. The view does not see what others commit after its first query.
    pub fn read(&mut self) -> Result<View<'_>> {
        Ok(View::new(self.db.transaction()?))
    }

    /// Starts writing, after waiting up to a minute for other writers.
    pub fn write(&mut self) -> Result<Change<'_>> {
        let behavior = TransactionBehavior::Immediate;
        let view = View::new(self.db.transaction_with_behavior(behavior)?);
        Ok(Change::new(view))
    }

    /// Clears everything that was purged out of the database file and its write-ahead log. It
    /// rewrites the file, so it takes time in proportion to the graph's size.
    ///
    /// A [`View`] that is open elsewhere still needs the old bytes. If one stays open for over a
    /// second, this returns `false`, and the first connection to close after that view finishes
    /// the job.
    pub fn scrub(&mut self) -> Result<bool> {
        // `secure_delete` would not do: it misses the copies that earlier writes left in free space.
        self.db.execute_batch("VACUUM")?;
        self.empty_wal(SCRUB_TIMEOUT)
    }

    /// Moves the write-ahead log into the file and truncates it. A marker file stays for as long as
    /// that has not succeeded.
    fn empty_wal(&self, timeout: Duration) -> Result<bool> {
        let Some(path) = &self.path else {
            return Ok(true);
        };
        let marker = beside(path, SCRUB_MARKER);
        File::create(&marker)?;
        self.db.busy_timeout(timeout)?;
        let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
        let busy = self.db.query_row(checkpoint, [], |row| row.get(0));
        self.db.busy_timeout(BUSY_TIMEOUT)?;
        if busy? {
            File::create(&marker)?; // Another connection may have removed it meanwhile.
            return Ok(false);
        }
        // A marker that stays costs only one more checkpoint.
        let _ = fs::remove_file(&marker);
        Ok(true)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let Some(path) = &self.path else { return };
        if beside(path, SCRUB_MARKER).exists() {
            // If this fails, the marker stays and the next connection tries again.
            let _ = self.empty_wal(Duration::ZERO);
        }
        let wal = beside(path, "-wal").metadata();
        if wal.is_ok_and(|wal| wal.len() > SMALL_WAL) {
            // If this fails, the log stays valid and the next process checkpoints it.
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
