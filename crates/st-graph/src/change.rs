//! Writing. Each method logs what it did, in the same transaction.

use std::ops::Deref;
use std::time::SystemTime;

use rusqlite::Params;
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::{SubjectId, View};

/// A transaction. It reads like a [`View`] that sees its own writes, and dropping it undoes them.
#[derive(Debug)]
#[must_use = "a change is undone unless it is committed"]
pub struct Change<'g> {
    view: View<'g>,
}

impl<'g> Change<'g> {
    pub(crate) fn new(view: View<'g>) -> Self {
        Self { view }
    }

    /// Makes a subject that depends on existing ones.
    pub fn create(&self, name: &str, state: &str, depends_on: &[SubjectId]) -> Result<SubjectId> {
        if self.find(name)?.is_some() {
            return Err(Error::Exists(name.to_owned()));
        }
        depends_on.iter().try_for_each(|&id| self.require(id))?;
        let sql = "INSERT INTO subjects (name, state) VALUES (?1, ?2)";
        self.run(sql, [name, state])?;
        let id = SubjectId(self.tx.last_insert_rowid());
        self.add_edges(id, depends_on)?;
        self.append(id, "created", &json!({ "name": name, "state": state }))?;
        Ok(id)
    }

    /// Replaces what a subject depends on, unless that would make a cycle.
    pub fn set_dependencies(&self, id: SubjectId, depends_on: &[SubjectId]) -> Result<()> {
        self.require(id)?;
        depends_on.iter().try_for_each(|&id| self.require(id))?;
        if let Some(cycle) = self.cycle_through(id, depends_on)? {
            return Err(Error::Cycle(cycle));
        }
        self.run("DELETE FROM edges WHERE subject = ?1", [id.0])?;
        self.add_edges(id, depends_on)?;
        self.append(id, "dependencies", &json!(depends_on))
    }

    /// Gives a subject a name that no other has.
    pub fn rename(&self, id: SubjectId, name: &str) -> Result<()> {
        self.require(id)?;
        if self.find(name)?.is_some() {
            return Err(Error::Exists(name.to_owned()));
        }
        self.run("UPDATE subjects SET name = ?2 WHERE id = ?1", (id.0, name))?;
        self.append(id, "renamed", &name.into())
    }

    /// Sets a subject's state. Setting the state that it has logs nothing.
    pub fn set_state(&self, id: SubjectId, state: &str) -> Result<()> {
        let sql = "UPDATE subjects SET state = ?2 WHERE id = ?1 AND state != ?2";
        match self.run(sql, (id.0, state))? {
            0 => self.require(id),
            _ => self.append(id, "state", &state.into()),
        }
    }

    /// Sets one field of a subject. Setting the value that it has logs nothing.
    pub fn set_field<T>(&self, id: SubjectId, key: &str, value: &T) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        self.require(id)?;
        let value = serde_json::to_value(value)?;
        let sql = "INSERT INTO fields VALUES (?1, ?2, ?3)
                   ON CONFLICT (subject, key) DO UPDATE SET value = ?3 WHERE value != ?3";
        match self.run(sql, (id.0, key, value.to_string()))? {
            0 => Ok(()),
            _ => self.append(id, "field", &json!({ key: value })),
        }
    }

    /// Logs something about a subject that changes neither its state nor its fields.
    pub fn note<T>(&self, id: SubjectId, kind: &str, data: &T) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        self.require(id)?;
        self.append(id, kind, &serde_json::to_value(data)?)
    }

    /// Removes a subject that nothing depends on, with its fields. Its name becomes free, and
    /// its log stays.
    pub fn remove(&self, id: SubjectId) -> Result<()> {
        self.require(id)?;
        if let Some(dependent) = self.dependents(id)?.pop() {
            return Err(Error::DependedOn(dependent.name));
        }
        self.run("DELETE FROM fields WHERE subject = ?1", [id.0])?;
        self.run("DELETE FROM edges WHERE subject = ?1", [id.0])?;
        self.run("DELETE FROM subjects WHERE id = ?1", [id.0])?;
        self.append(id, "removed", &Value::Null)
    }

    /// As [`Change::remove`], and deletes the subject's log too. Only a `removed` entry is left,
    /// which holds no name or text. [`crate::Graph::scrub`] clears the deleted bytes off the disk.
    pub fn purge(&self, id: SubjectId) -> Result<()> {
        self.remove(id)?;
        self.delete_older_entries(id)
    }

    /// Deletes the logs of removed subjects whose last name started with `prefix`, as
    /// [`Change::purge`] would have. It reads the whole log.
    pub fn purge_removed(&self, prefix: &str) -> Result<()> {
        // Beside `max`, SQLite takes the other columns from the row that has the maximum.
        let sql = "SELECT subject FROM (
                       SELECT subject, max(seq),
                              json_extract(data, iif(kind = 'created', '$.name', '$')) AS name
                       FROM log
                       WHERE kind IN ('created', 'renamed')
                         AND subject NOT IN (SELECT id FROM subjects)
                       GROUP BY subject
                   ) WHERE name >= ?1 AND name < ?1 || x'ff'";
        for id in self.rows(sql, [prefix], |row| Ok(SubjectId(row.get(0)?)))? {
            self.append(id, "removed", &Value::Null)?;
            self.delete_older_entries(id)?;
        }
        Ok(())
    }

    /// Makes everything in this change count, at once.
    pub fn commit(self) -> Result<()> {
        Ok(self.view.tx.commit()?)
    }

    fn add_edges(&self, id: SubjectId, depends_on: &[SubjectId]) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO edges VALUES (?1, ?2)";
        (depends_on.iter()).try_for_each(|needed| self.run(sql, [id.0, needed.0]).map(drop))
    }

    fn require(&self, id: SubjectId) -> Result<()> {
        self.get(id)?.map(drop).ok_or(Error::NoSuchSubject)
    }

    /// Keeps the newest entry of the whole log. SQLite numbers a new row after the highest that is
    /// there, so deleting that one would hand out its position again.
    fn delete_older_entries(&self, id: SubjectId) -> Result<()> {
        let sql = "DELETE FROM log WHERE subject = ?1 AND seq < (SELECT max(seq) FROM log)";
        self.run(sql, [id.0])?;
        Ok(())
    }

    fn append(&self, id: SubjectId, kind: &str, data: &Value) -> Result<()> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let millis = i64::try_from(now.as_millis()).unwrap_or(i64::MAX);
        let sql = "INSERT INTO log (at, subject, kind, data) VALUES (?1, ?2, ?3, ?4)";
        self.run(sql, (millis, id.0, kind, data.to_string()))?;
        Ok(())
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.tx.prepare_cached(sql)?.execute(params)?)
    }
}

impl<'g> Deref for Change<'g> {
    type Target = View<'g>;

    fn deref(&self) -> &View<'g> {
        &self.view
    }
}
