//! Facts: a project's subjects and their fields, which products and predicates read.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use st_gates::{Facts, Fields, async_trait};
use st_graph::{Change, Subject, View};

use crate::error::{Error, Result};
use crate::mission::record;
use crate::name::{Id, Name, closest};
use crate::project::Project;
use crate::runs::{self, Run};
use crate::store::{self, Store};
use crate::text::{Text, quoted};
use crate::vigil::Reach;
use crate::{gates, variables};

/// The kind of the log's entries about facts.
pub(crate) const KIND: &str = "fact";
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
    /// It only marks a message as read, which does not make an old one a product.
    #[serde(default)]
    receipt: bool,
}

/// One project's facts, as one run sees them.
#[derive(Clone, Debug)]
pub(crate) struct Ledger {
    store: Store,
    project: PathBuf,
    /// The log's position when the run began.
    since: u64,
}

/// No subject holds a line end, so no project's names run into another's.
pub(crate) fn prefix_of(project: &Path) -> String {
    format!("fact/{}\n", project.display())
}

impl Ledger {
    fn name(&self, subject: &str) -> String {
        prefix_of(&self.project) + subject
    }

    pub(crate) fn fields(&self, view: &View<'_>, subject: &str) -> Result<Option<Fields>> {
        let found = view.find(&self.name(subject))?;
        Ok(found.map(|it| view.fields(it.id)).transpose()?)
    }

    pub(crate) fn list(&self, view: &View<'_>, prefix: &str) -> Result<Vec<Fact>> {
        let skipped = self.name("").len();
        let fact = |it: Subject| {
            Ok(Fact {
                subject: it.name[skipped..].to_owned(),
                fields: view.fields(it.id)?,
            })
        };
        view.list(&self.name(prefix))?
            .into_iter()
            .map(fact)
            .collect()
    }

    /// Sets fields. A value that a field has already is logged too, since it may be a product now.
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
            KIND,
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

    fn settings(&self, view: &View<'_>, subject: &str) -> Result<Vec<(st_graph::Entry, Setting)>> {
        let Some(found) = view.find(&self.name(subject))? else {
            return Ok(Vec::new());
        };
        let read = |mut entry: st_graph::Entry| {
            let setting = serde_json::from_value(entry.data.take());
            Ok((entry, setting.map_err(st_graph::Error::from)?))
        };
        let log = view.log(found.id)?.into_iter();
        log.filter(|entry| entry.kind == KIND).map(read).collect()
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
impl Facts for Ledger {
    async fn get(&self, subject: &str) -> io::Result<Option<Fields>> {
        let fields = self.store.read(|view| self.fields(view, subject));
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
            // Each setting wakes the gates, which would then look and record again.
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

pub(crate) fn check_subject(subject: &str) -> Result<()> {
    let why = match subject.split_once('/') {
        _ if subject.len() > LONGEST_SUBJECT => "it is over the limit of 1024 bytes",
        _ if subject.contains(char::is_control) => "it holds a control character",
        None | Some(("", _) | (_, "")) => "a subject is KIND/NAME, like resource/spec",
        Some(("file", _)) => "file/PATH means a file in the workspace",
        Some(_) => return Ok(()),
    };
    Err(Error::unreadable(&format!("the subject {subject:?}"), why))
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

impl Project {
    /// The facts of a run's project, or else of the caller's, where all count as produced.
    pub(crate) fn ledger(&self, run: Option<&Name>) -> Result<Ledger> {
        let (project, since) = self.store.read(|view| {
            Ok(match run {
                Some(run) => {
                    let record = Run::named(view, run)?.record;
                    (record.project, record.since)
                }
                None => (self.key(view)?, 0),
            })
        })?;
        Ok(Ledger {
            store: self.store.clone(),
            project,
            since,
        })
    }

    /// Sets fields of a subject, and makes it if it is new. A worker may set only its products.
    pub fn set_fact(&self, subject: &str, fields: Fields) -> Result<Fact> {
        check_subject(subject)?;
        if serde_json::to_vec(&fields).is_ok_and(|json| json.len() > Text::MAX_BYTES) {
            return Err(Error::unreadable(
                "the fields",
                "they are over the limit of 4 MiB",
            ));
        }
        if let Some(worker) = &self.caller {
            let products = self.products_of(worker)?;
            if !products.iter().any(|product| product == subject) {
                return Err(Error::NotAProduct {
                    id: worker.clone(),
                    subject: subject.to_owned(),
                    products,
                });
            }
        }
        self.change_facts(|ledger, change, by| ledger.set(change, subject, fields, by, false))
    }

    /// Changes facts in the caller's name, then lets the steps that wait for one see it.
    pub(crate) fn change_facts<T>(
        &self,
        edit: impl FnOnce(&Ledger, &Change<'_>, &str) -> Result<T>,
    ) -> Result<T> {
        self.refuse_reader()?;
        let ledger = self.ledger(None)?;
        let by = match &self.caller {
            Some(worker) => worker.to_string(),
            None => self.person(None)?,
        };
        let value = self.store.write(|change| {
            if let Some((receipt, worker)) =
                self.environment.receipt.as_ref().zip(self.caller.as_ref())
            {
                receipt.take(
                    change,
                    store::find(change, worker)?.ok_or(Error::Removed)?.id,
                )?;
            }
            edit(&ledger, change, &by)
        })?;
        let runs = self
            .store
            .read(|view| runs::runs_of(view, &ledger.project))?;
        self.block_on(None, async {
            for run in &runs {
                self.recover_run(&run.name)?;
                self.keep_vigil(&run.name, Reach::Facts).await?;
            }
            Ok(value)
        })
    }

    /// The subjects that the worker's task, or its mission, is to produce.
    fn products_of(&self, worker: &Id) -> Result<Vec<String>> {
        self.store.read(|view| {
            let mission = record(view, worker.run())?;
            let whole = mission.as_ref().and_then(|mission| mission.whole.clone());
            let whole = whole.map(|name| Id::new(worker.run().clone(), name));
            let mut products = Vec::new();
            for id in [worker].into_iter().chain(&whole) {
                let task = store::load(view, &store::find(view, id)?.ok_or(Error::Removed)?)?;
                let dir = task.worker.as_ref().map_or(&task.spec.dir, |it| &it.dir);
                let known = variables::of_mission(id.run(), mission.as_ref());
                let attempt = task.progress.attempt.max(1);
                let known = variables::with_place(known, id.name(), attempt, dir, "".as_ref());
                let gates = gates::of(&task.spec)?;
                products.extend(
                    gates
                        .iter()
                        .filter_map(|gate| Some(gate.promise(&known)?.0)),
                );
            }
            Ok(products)
        })
    }

    /// What is known about a subject.
    pub fn fact(&self, subject: &str) -> Result<Fact> {
        let ledger = self.ledger(None)?;
        self.store.read(|view| match ledger.fields(view, subject)? {
            Some(fields) => Ok(Fact {
                subject: subject.to_owned(),
                fields,
            }),
            None => Err(ledger.unknown(view, "fact", "", subject)),
        })
    }

    /// The project's subjects that start with `prefix`, oldest first.
    pub fn facts(&self, prefix: &str) -> Result<Vec<Fact>> {
        let ledger = self.ledger(None)?;
        self.store.read(|view| ledger.list(view, prefix))
    }

    /// Every setting of a subject's fields, oldest first.
    pub fn fact_log(&self, subject: &str) -> Result<Vec<FactChange>> {
        self.fact(subject)?;
        let ledger = self.ledger(None)?;
        let settings = self.store.read(|view| ledger.settings(view, subject))?;
        let change = |(entry, setting): (st_graph::Entry, Setting)| FactChange {
            at: humantime::format_rfc3339_seconds(entry.at).to_string(),
            by: setting.by,
            fields: setting.fields,
        };
        Ok(settings.into_iter().map(change).collect())
    }
}
