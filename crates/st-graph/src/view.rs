//! Reading. Every query here is answered from an index, so its cost follows the answer's size.

use std::fmt;
use std::time::{Duration, SystemTime};

use rusqlite::{Params, Row, Transaction};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::Result;

/// Identifies a subject for ever. A subject made later has a greater id.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct SubjectId(pub(crate) i64);

impl fmt::Display for SubjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A node of the graph.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subject {
    /// Its id.
    pub id: SubjectId,
    /// Its unique name. Names like `task/api` can be listed by prefix.
    pub name: String,
    /// Its state: a word of the caller's choice, by which subjects can be listed.
    pub state: String,
}

/// One line of the log.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// Its position in the log of the whole graph.
    pub seq: u64,
    /// When it was written, to the millisecond.
    pub at: SystemTime,
    /// The subject that it is about.
    pub subject: SubjectId,
    /// `created`, `renamed`, `dependencies`, `state`, `field`, `removed`, or the kind given to [`crate::Change::note`].
    pub kind: String,
    /// `{name, state}` for `created`, the new name for `renamed`, their ids for `dependencies`, the new state for `state`,
    /// `{KEY: VALUE}` for `field`, null for `removed`, and otherwise the note.
    pub data: Value,
}

/// A consistent snapshot of a graph. Lists come oldest first.
#[derive(Debug)]
pub struct View<'g> {
    pub(crate) tx: Transaction<'g>,
}

/// Builds a query for subjects `s` from what follows `FROM`.
macro_rules! subjects {
    ($rest:literal) => {
        concat!("SELECT s.id, s.name, s.state FROM ", $rest)
    };
}

impl<'g> View<'g> {
    pub(crate) fn new(tx: Transaction<'g>) -> Self {
        Self { tx }
    }

    /// The subject of this name.
    pub fn find(&self, name: &str) -> Result<Option<Subject>> {
        let sql = subjects!("subjects s WHERE name = ?1");
        Ok(self.subjects(sql, [name])?.pop())
    }

    /// The subject of this id, unless it was removed.
    pub fn get(&self, id: SubjectId) -> Result<Option<Subject>> {
        let sql = subjects!("subjects s WHERE id = ?1");
        Ok(self.subjects(sql, [id.0])?.pop())
    }

    /// The subjects whose names start with `prefix`.
    pub fn list(&self, prefix: &str) -> Result<Vec<Subject>> {
        // No UTF-8 text holds the byte ff, so it ends the range of every prefix.
        let sql = subjects!("subjects s WHERE name >= ?1 AND name < ?1 || x'ff'");
        self.subjects(sql, [prefix])
    }

    /// The subjects in `state` whose names start with `prefix`.
    pub fn list_in_state(&self, prefix: &str, state: &str) -> Result<Vec<Subject>> {
        let sql = subjects!("subjects s WHERE state = ?2 AND name >= ?1 AND name < ?1 || x'ff'");
        self.subjects(sql, [prefix, state])
    }

    /// How many subjects [`View::list_in_state`] would give.
    pub fn count_in_state(&self, prefix: &str, state: &str) -> Result<usize> {
        let sql = "SELECT count(*) FROM subjects
                   WHERE state = ?2 AND name >= ?1 AND name < ?1 || x'ff'";
        let count = self.rows(sql, [prefix, state], |row| Ok(row.get::<_, u32>(0)?))?;
        Ok(count.into_iter().sum::<u32>() as usize)
    }

    /// The subjects that `id` depends on directly.
    pub fn dependencies(&self, id: SubjectId) -> Result<Vec<Subject>> {
        let sql = subjects!("edges e JOIN subjects s ON s.id = e.needs WHERE e.subject = ?1");
        self.subjects(sql, [id.0])
    }

    /// Whether `id` depends directly on a subject that is in none of these states. It looks at the latest first,
    /// and stops at the first that it finds.
    pub fn depends_on_other_than(&self, id: SubjectId, states: &[&str]) -> Result<bool> {
        let sql = subjects!(
            "edges e JOIN subjects s ON s.id = e.needs WHERE e.subject = ?1 \
             AND s.state NOT IN (SELECT value FROM json_each(?2)) ORDER BY e.needs DESC LIMIT 1"
        );
        Ok(!self
            .subjects(sql, (id.0, serde_json::to_string(states)?))?
            .is_empty())
    }

    /// The subjects that depend directly on `id`.
    pub fn dependents(&self, id: SubjectId) -> Result<Vec<Subject>> {
        let sql = subjects!("edges e JOIN subjects s ON s.id = e.subject WHERE e.needs = ?1");
        self.subjects(sql, [id.0])
    }

    /// One field of a subject, if it is set.
    pub fn field<T: DeserializeOwned>(&self, id: SubjectId, key: &str) -> Result<Option<T>> {
        let sql = "SELECT value FROM fields WHERE subject = ?1 AND key = ?2";
        Ok(self.rows(sql, (id.0, key), |row| json(row, 0))?.pop())
    }

    /// All fields of a subject.
    pub fn fields(&self, id: SubjectId) -> Result<Map<String, Value>> {
        let sql = "SELECT key, value FROM fields WHERE subject = ?1";
        let fields = self.rows(sql, [id.0], |row| Ok((row.get(0)?, json(row, 1)?)))?;
        Ok(fields.into_iter().collect())
    }

    /// Everything that happened to a subject. Its log outlives it, unless it is purged.
    pub fn log(&self, id: SubjectId) -> Result<Vec<Entry>> {
        let sql = "SELECT seq, at, subject, kind, data FROM log WHERE subject = ?1 ORDER BY seq";
        self.rows(sql, [id.0], entry)
    }

    /// The notes of one kind about a subject.
    pub fn notes<T: DeserializeOwned>(&self, id: SubjectId, kind: &str) -> Result<Vec<T>> {
        let sql = "SELECT data FROM log WHERE subject = ?1 AND kind = ?2 ORDER BY seq";
        self.rows(sql, (id.0, kind), |row| json(row, 0))
    }

    /// The entries of one kind, about any subject, that came after position `seq`.
    pub fn log_after(&self, seq: u64, kind: &str) -> Result<Vec<Entry>> {
        let sql = "SELECT seq, at, subject, kind, data FROM log
                   WHERE seq > ?1 AND kind = ?2 ORDER BY seq";
        self.rows(sql, (i64::try_from(seq).unwrap_or(i64::MAX), kind), entry)
    }

    /// The subjects with an entry after position `seq`, each once.
    pub fn changed_after(&self, seq: u64) -> Result<Vec<SubjectId>> {
        // The plus keeps SQLite from going through the whole index by subject.
        let sql = "SELECT DISTINCT +subject FROM log WHERE seq > ?1";
        self.rows(sql, [i64::try_from(seq).unwrap_or(i64::MAX)], |row| {
            Ok(SubjectId(row.get(0)?))
        })
    }

    /// The position of the latest entry, or 0. It grows with every change.
    pub fn log_position(&self) -> Result<u64> {
        let sql = "SELECT coalesce(max(seq), 0) FROM log";
        let seq: i64 = self
            .tx
            .prepare_cached(sql)?
            .query_row([], |row| row.get(0))?;
        Ok(seq.unsigned_abs())
    }

    fn subjects(&self, sql: &str, params: impl Params) -> Result<Vec<Subject>> {
        let mut subjects = self.rows(sql, params, |row| {
            Ok(Subject {
                id: SubjectId(row.get(0)?),
                name: row.get(1)?,
                state: row.get(2)?,
            })
        })?;
        subjects.sort_unstable_by_key(|subject| subject.id);
        Ok(subjects)
    }

    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.tx.prepare_cached(sql)?;
        statement.query_and_then(params, read)?.collect()
    }
}

fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?)?)
}

fn entry(row: &Row<'_>) -> Result<Entry> {
    let millis = row.get::<_, i64>(1)?.unsigned_abs();
    Ok(Entry {
        seq: row.get::<_, i64>(0)?.unsigned_abs(),
        at: SystemTime::UNIX_EPOCH + Duration::from_millis(millis),
        subject: SubjectId(row.get(2)?),
        kind: row.get(3)?,
        data: json(row, 4)?,
    })
}
