//! The tables on disk, and the version that tells one layout from another.

use std::path::Path;

use rusqlite::Connection;

use crate::error::{Error, Result};

/// The format that this release writes. Files of a lower one are migrated, and those of a higher one refused.
pub const FORMAT_VERSION: u32 = 2;

/// "stgr" in SQLite's header, which tells our files from other databases.
const APPLICATION_ID: u32 = 0x7374_6772;

/// Ids are never reused, which keeps a removed subject's log its own.
const TABLES: &str = "
CREATE TABLE subjects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    state TEXT NOT NULL
);
CREATE INDEX subjects_by_state ON subjects (state, name);
CREATE TABLE fields (
    subject INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    UNIQUE (subject, key)
);
CREATE TABLE log (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    subject INTEGER NOT NULL,
    kind TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX log_by_subject ON log (subject);
";

const EDGES: &str = "
CREATE TABLE edges (
    subject INTEGER NOT NULL,
    needs INTEGER NOT NULL,
    PRIMARY KEY (subject, needs)
) WITHOUT ROWID;
CREATE INDEX edges_by_need ON edges (needs);
CREATE INDEX edges_to_newer ON edges (subject) WHERE needs > subject;
";

/// The format of the graph in the database, or `None` if it holds nothing yet.
pub(crate) fn version(db: &Connection, path: &Path) -> Result<Option<u32>> {
    // One transaction, since another process may create the tables between two reads.
    let snapshot = db.unchecked_transaction()?;
    let pragma = |name| snapshot.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, found @ 1..=FORMAT_VERSION) => Ok(Some(found)),
        (APPLICATION_ID, found) if found > FORMAT_VERSION => Err(Error::NewerFormat {
            path: path.to_owned(),
            found,
        }),
        (0, 0) if pragma("schema_version")? == 0 => Ok(None),
        _ => Err(Error::Foreign(path.to_owned())),
    }
}

pub(crate) fn initialize(db: &Connection) -> Result<()> {
    Ok(db.execute_batch(&format!(
        "BEGIN IMMEDIATE; {TABLES} {EDGES}
         PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
    ))?)
}

/// In format 1 an edge could only point at an older subject. SQLite drops a constraint only with its table.
pub(crate) fn migrate_from_1(db: &Connection) -> Result<()> {
    Ok(db.execute_batch(&format!(
        "BEGIN IMMEDIATE;
         DROP INDEX edges_by_need; ALTER TABLE edges RENAME TO old_edges; {EDGES}
         INSERT INTO edges SELECT subject, needs FROM old_edges; DROP TABLE old_edges;
         PRAGMA user_version = 2; COMMIT"
    ))?)
}
