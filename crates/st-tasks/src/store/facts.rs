//! Facts: a project's subjects and their fields, which products and predicates read.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use st_gates::{Facts, Fields, async_trait};
use st_graph::{Change, Subject, View};

use super::Store;
use super::runs;
use super::runs::Run;
use crate::model::{Error, Name, Result, closest, quoted, timestamp};
use sha2::{Digest, Sha256};

/// The kind of the log's entries about facts.
pub(crate) const FACT_KIND: &str = "fact";

/// What the subject that stands for a run starts with.
pub(crate) const RUN_PREFIX: &str = "mission-run/";

const LONGEST_SUBJECT: usize = 1024;

/// A subject and what is known about it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fact {
    /// `KIND/NAME`.
    pub subject: String,
    /// Its fields.
    pub fields: Fields,
}

/// One setting of a subject's fields.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FactChange {
    /// When, in RFC 3339.
    pub at: String,
    /// A person, a worker's id, or `gate`.
    pub by: String,
    /// The fields that were set.
    pub fields: Fields,
}

#[derive(Serialize, Deserialize)]
struct Setting {
    by: String,
    fields: Fields,
    /// The setting only marks a message as read. That must not make a message from before the run
    /// count as one of its products.
    #[serde(default)]
    receipt: bool,
}

/// One project's facts, as one run sees them.
#[derive(Clone, Debug)]
pub(crate) struct ProjectFacts {
    store: Store,
    pub project: PathBuf,
    /// The log's position when the run began.
    since: u64,
    run: Option<Name>,
}

/// What the graph's names of a project's facts start with. No subject contains a line end, so the
/// names of two projects cannot collide.
pub(crate) fn prefix_of(project: &Path) -> String {
    format!("fact/{}\n", project.display())
}

impl ProjectFacts {
    /// All of a project's facts, each of which counts as produced.
    pub(crate) fn of_project(store: &Store, project: PathBuf) -> Self {
        Self {
            store: store.clone(),
            project,
            since: 0,
            run: None,
        }
    }

    pub(crate) fn of_run(store: &Store, run: &Name) -> Result<Self> {
        let record = store.read(|view| Run::named(view, run))?.record;
        Ok(Self {
            store: store.clone(),
            project: record.project,
            since: record.since,
            run: Some(run.clone()),
        })
    }

    fn name(&self, subject: &str) -> String {
        prefix_of(&self.project) + subject
    }

    pub(crate) fn fields(&self, view: &View<'_>, subject: &str) -> Result<Option<Fields>> {
        let found = view.find(&self.name(subject))?;
        Ok(found.map(|it| view.fields(it.id)).transpose()?)
    }

    /// As [`Self::fields`], with the subjects that nobody has to set: documents, and other runs.
    fn fields_for_gates(&self, view: &View<'_>, subject: &str) -> Result<Option<Fields>> {
        let one = |key: &str, value: &str| Fields::from_iter([(key.to_owned(), value.into())]);
        if subject.starts_with("doc/") {
            let (subject, hash) = split_document(subject);
            let declared = self
                .run
                .as_ref()
                .map(|run| runs::documents(view, run))
                .transpose()?;
            let fields = match declared.and_then(|mut all| all.remove(subject)) {
                Some(text) => return Ok(Some(one("text", &text))),
                None => self.fields(view, subject)?,
            };
            let text = |it: &Fields| it.get("text").and_then(Value::as_str).map(sha256);
            return Ok(fields.filter(|it| hash.is_none() || text(it).as_deref() == hash));
        }
        let run = subject
            .strip_prefix(RUN_PREFIX)
            .and_then(|it| it.parse().ok());
        match (
            self.fields(view, subject)?,
            run.and_then(|it| Run::named(view, &it).ok()),
        ) {
            (None, Some(run)) => Ok(Some(one("status", runs::status(view, &run)?))),
            (fields, _) => Ok(fields),
        }
    }

    pub(crate) fn list(&self, view: &View<'_>, prefix: &str) -> Result<Vec<Fact>> {
        let prefix_len = self.name("").len();
        let fact = |it: Subject| {
            Ok(Fact {
                subject: it.name[prefix_len..].to_owned(),
                fields: view.fields(it.id)?,
            })
        };
        view.list(&self.name(prefix))?
            .into_iter()
            .map(fact)
            .collect()
    }

    /// Sets fields. An unchanged value is logged too, because only a setting made during a run
    /// counts as that run's product.
    pub(crate) fn set(
        &self,
        change: &Change<'_>,
        subject: &str,
        fields: Fields,
        by: &str,
        receipt: bool,
    ) -> Result<Fact> {
        let name = self.name(subject);
        let key = match change.find(&name)? {
            Some(known) => known.id,
            None => change.create(&name, "", &[])?,
        };
        for (field, value) in &fields {
            change.set_field(key, field, value)?;
        }
        let by = by.to_owned();
        change.note(
            key,
            FACT_KIND,
            &Setting {
                by,
                fields,
                receipt,
            },
        )?;
        Ok(Fact {
            subject: subject.to_owned(),
            fields: change.fields(key)?,
        })
    }

    pub(crate) fn history(&self, view: &View<'_>, subject: &str) -> Result<Vec<FactChange>> {
        let change = |(entry, setting): (st_graph::Entry, Setting)| FactChange {
            at: timestamp(entry.at),
            by: setting.by,
            fields: setting.fields,
        };
        Ok(self
            .settings(view, subject)?
            .into_iter()
            .map(change)
            .collect())
    }

    fn settings(&self, view: &View<'_>, subject: &str) -> Result<Vec<(st_graph::Entry, Setting)>> {
        let Some(found) = view.find(&self.name(subject))? else {
            return Ok(Vec::new());
        };
        let read = |mut entry: st_graph::Entry| {
            let setting = serde_json::from_value(entry.data.take());
            Ok((entry, setting.map_err(st_graph::Error::from)?))
        };
        let log = view.log(found.id)?.into_iter();
        log.filter(|entry| entry.kind == FACT_KIND)
            .map(read)
            .collect()
    }

    /// The error for a subject that is not there. The user calls it `name`, and its kind `what`.
    pub(crate) fn unknown(
        &self,
        view: &View<'_>,
        what: &'static str,
        prefix: &str,
        name: &str,
    ) -> Error {
        let known = self.list(view, prefix).unwrap_or_default();
        let known = known.iter().map(|fact| &fact.subject[prefix.len()..]);
        Error::Unknown {
            what,
            name: name.to_owned(),
            similar: closest(name, known).map(String::from),
        }
    }
}

#[async_trait]
impl Facts for ProjectFacts {
    async fn get(&self, subject: &str) -> io::Result<Option<Fields>> {
        let fields = self.store.read(|view| self.fields_for_gates(view, subject));
        fields.map_err(io::Error::other)
    }

    async fn produced(&self, subject: &str) -> io::Result<Option<Fields>> {
        let settings = self.store.read(|view| self.settings(view, subject));
        let mut settings = settings.map_err(io::Error::other)?;
        settings.retain(|(entry, _)| entry.seq > self.since);
        let made = settings.iter().any(|(_, setting)| !setting.receipt);
        Ok(made.then(|| settings.into_iter().flat_map(|(_, it)| it.fields).collect()))
    }

    async fn record(&self, subject: &str, fields: Fields) -> io::Result<()> {
        let recorded = self.store.write(|change| {
            let known = self.fields(change, subject)?.unwrap_or_default();
            // Skip unchanged values: each setting wakes the gates, which would record again without
            // end.
            if fields
                .iter()
                .any(|(key, value)| known.get(key) != Some(value))
            {
                self.set(change, subject, fields, "gate", false)?;
            }
            Ok(())
        });
        recorded.map_err(io::Error::other)
    }
}

/// A document's subject, and the SHA-256 after its `@`.
pub(crate) fn split_document(subject: &str) -> (&str, Option<&str>) {
    match subject.rsplit_once('@') {
        Some((name, hash)) if hash.len() == 64 => (name, Some(hash)),
        _ => (subject, None),
    }
}

pub(crate) fn sha256(content: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(content))
}

pub(crate) fn check_subject(subject: &str) -> Result<()> {
    let why = match subject.split_once('/') {
        _ if subject.len() > LONGEST_SUBJECT => "it is over the limit of 1024 bytes",
        _ if subject.contains(char::is_control) => "it holds a control character",
        None | Some(("", _) | (_, "")) => "a subject is KIND/NAME, like resource/spec",
        Some(("file", _)) => "file/PATH means a file in the workspace",
        Some(_) => return Ok(()),
    };
    Err(Error::unusable(&format!("the subject {subject:?}"), why))
}

/// The command that gives a subject these fields.
pub(crate) fn command_to_set(subject: &str, fields: &Fields) -> String {
    let pair = |(key, value): (&String, &Value)| match value {
        Value::String(text) => format!("{}={}", quoted(key), quoted(text)),
        other => format!("{}:={}", quoted(key), quoted(&other.to_string())),
    };
    let words = [quoted(subject)].into_iter().chain(fields.iter().map(pair));
    format!("st fact set {}", Vec::from_iter(words).join(" "))
}
