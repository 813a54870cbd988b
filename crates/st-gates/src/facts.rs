//! What is known about subjects such as `resource/spec`, wherever that is kept.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use serde_json::{Map, Value};

/// A subject's fields.
pub type Fields = Map<String, Value>;

/// The facts that products and predicates read. An error fails the gate.
#[async_trait]
pub trait Facts: Debug + Send + Sync {
    /// The fields of a subject, if it exists.
    async fn get(&self, subject: &str) -> io::Result<Option<Fields>>;

    /// As [`get`](Self::get), but only what was set since the work began. By default all was.
    async fn produced(&self, subject: &str) -> io::Result<Option<Fields>> {
        self.get(subject).await
    }

    /// Sets fields of a subject to what a gate saw in the world.
    async fn record(&self, subject: &str, fields: Fields) -> io::Result<()>;
}

/// Facts in memory.
#[derive(Debug, Default)]
pub struct MemoryFacts(Mutex<BTreeMap<String, Fields>>);

impl MemoryFacts {
    /// No facts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one field, and makes the subject if it is new.
    pub fn set(&self, subject: &str, field: &str, value: impl Into<Value>) {
        let mut subjects = self.subjects();
        let fields = subjects.entry(subject.to_owned()).or_default();
        fields.insert(field.to_owned(), value.into());
    }

    fn subjects(&self) -> MutexGuard<'_, BTreeMap<String, Fields>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Facts for MemoryFacts {
    async fn get(&self, subject: &str) -> io::Result<Option<Fields>> {
        Ok(self.subjects().get(subject).cloned())
    }

    async fn record(&self, subject: &str, fields: Fields) -> io::Result<()> {
        let mut subjects = self.subjects();
        let known = subjects.entry(subject.to_owned()).or_default();
        known.extend(fields);
        Ok(())
    }
}
