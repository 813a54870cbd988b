//! The tables on disk, and the version that tells one layout from another.

use std::path::Path;

use rusqlite::Connection;

use crate::error::{Error, Result};

/// The format that this release writes. Files of a higher one are refused.
pub const FORMAT_VERSION: u32 = 1;

/// "stgr" in SQLite's header, which tells our files from other databases.
const APPLICATION_ID: u32 = 0x7374_6772;

/// Ids are never reused, which keeps edges pointing backwards and a removed subject's log its own.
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
CREATE TABLE edges (
    subject INTEGER NOT NULL,
    needs INTEGER NOT NULL CHECK (needs < subject),
    PRIMARY KEY (subject, needs)
) WITHOUT ROWID;
CREATE INDEX edges_by_need ON edges (needs);
CREATE TABLE log (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    subject INTEGER NOT NULL,
    kind TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX log_by_subject ON log (subject);
";

/// Whether the database holds a graph that this release reads (true) or nothing yet (false).
pub(crate) fn is_laid_out(db: &Connection, path: &Path) -> Result<bool> {
    // One transaction, since another process may lay the tables out between the readings.
    let moment = db.unchecked_transaction()?;
    let pragma = |name| moment.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, FORMAT_VERSION) => Ok(true),
        (APPLICATION_ID, found) if found > FORMAT_VERSION => Err(Error::NewerFormat {
            path: path.to_owned(),
            found,
        }),
        (0, 0) if pragma("schema_version")? == 0 => Ok(false),
        _ => Err(Error::Foreign(path.to_owned())),
    }
}

pub(crate) fn lay_out(db: &Connection) -> Result<()> {
    Ok(db.execute_batch(&format!(
        "BEGIN IMMEDIATE; {TABLES}
         PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
    ))?)
}
