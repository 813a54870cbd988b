//! Setting facts, and messages, which are facts of the kind `message`.

use serde::Serialize;
use st_gates::Fields;
use st_graph::Change;

use super::caller::Caller;
use crate::agent;
use crate::control::{self, inbox};
use crate::mission::{self, CheckScope};
use crate::model::{Error, Id, Result, Text};
use crate::services::Services;
use crate::store::{self, Fact, ProjectFacts, facts, runs};

pub(crate) fn set_fact(
    services: &Services,
    caller: &Caller,
    subject: &str,
    fields: Fields,
) -> Result<Fact> {
    facts::check_subject(subject)?;
    if serde_json::to_vec(&fields).is_ok_and(|json| json.len() > Text::MAX_BYTES) {
        return Err(Error::unusable(
            "the fields",
            "they are over the limit of 4 MiB",
        ));
    }
    if let Some(worker) = &caller.worker {
        let products = products_of(services, worker)?;
        if !products.iter().any(|product| product == subject) {
            return Err(Error::NotAProduct {
                id: worker.clone(),
                subject: subject.to_owned(),
                products,
            });
        }
    }
    change_facts(services, caller, |facts, change, by| {
        facts.set(change, subject, fields, by, false)
    })
}

/// Changes facts in the caller's name, then lets the steps that wait for one see it.
fn change_facts<T>(
    services: &Services,
    caller: &Caller,
    edit: impl FnOnce(&ProjectFacts, &Change<'_>, &str) -> Result<T>,
) -> Result<T> {
    caller.refuse_reader()?;
    let facts = caller.facts(&services.store)?;
    let by = match &caller.worker {
        Some(worker) => worker.to_string(),
        None => inbox::person(services, None)?,
    };
    let value = services.store.write(|change| {
        if let Some((receipt, worker)) = caller.receipt.as_ref().zip(caller.worker.as_ref()) {
            receipt.take(
                change,
                store::find(change, worker)?.ok_or(Error::Removed)?.id,
            )?;
        }
        edit(&facts, change, &by)
    })?;
    let runs = services
        .store
        .read(|view| runs::runs_of(view, &facts.project))?;
    services.block_on(None, async {
        for run in &runs {
            control::ensure_supervisors(services, &run.name)?;
            mission::check_preconditions(services, &run.name, CheckScope::Facts).await?;
        }
        Ok(value)
    })
}

/// The subjects that the worker's task, or its mission, is to produce.
fn products_of(services: &Services, worker: &Id) -> Result<Vec<String>> {
    services.store.read(|view| {
        let mission = runs::mission_of(view, worker.run())?;
        let whole = mission.as_ref().and_then(|mission| mission.whole.clone());
        let whole = whole.map(|name| Id::new(worker.run().clone(), name));
        let mut products = Vec::new();
        for id in [worker].into_iter().chain(&whole) {
            let task = store::load(view, &store::find(view, id)?.ok_or(Error::Removed)?)?;
            let known = agent::stored_variables(&task, mission.as_ref());
            let commands = task.spec.step.iter().flat_map(|it| &it.commands);
            products.extend(commands.map(|name| format!("exec/{}/{name}", id.run())));
            let gates = services.gates_of(&task.spec)?;
            products.extend(
                gates
                    .iter()
                    .filter_map(|gate| Some(gate.promise(&known)?.0)),
            );
        }
        Ok(products)
    })
}

pub(crate) const MESSAGE_PREFIX: &str = "message/";

/// A message. One that was made with `fact set` may lack any part but its name.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// Its subject is `message/NAME`.
    pub name: String,
    /// A person, or a worker's id.
    pub from: String,
    /// Whom it is for.
    pub to: String,
    /// `sent`, then `read`.
    pub status: String,
    /// What it says.
    pub text: String,
}

impl From<Fact> for Message {
    fn from(fact: Fact) -> Self {
        let field = |name| fact.fields.get(name).and_then(|value| value.as_str());
        let field = |name| field(name).unwrap_or_default().to_owned();
        Self {
            name: fact.subject[MESSAGE_PREFIX.len()..].to_owned(),
            from: field("from"),
            to: field("to"),
            status: field("status"),
            text: field("text"),
        }
    }
}

fn fields<const N: usize>(pairs: [(&str, &str); N]) -> Fields {
    Fields::from_iter(pairs.map(|(name, value)| (name.to_owned(), value.into())))
}

fn bare(name: &str) -> &str {
    name.strip_prefix(MESSAGE_PREFIX).unwrap_or(name)
}

pub(crate) fn send_message(
    services: &Services,
    caller: &Caller,
    to: &str,
    text: &Text,
    name: Option<&str>,
) -> Result<Message> {
    Text::new(to, "the recipient")?;
    change_facts(services, caller, |facts, change, by| {
        let mut number = 1;
        let subject = match name {
            Some(name) => format!("{MESSAGE_PREFIX}{}", bare(name)),
            None => loop {
                let subject = format!("{MESSAGE_PREFIX}m{number}");
                if facts.fields(change, &subject)?.is_none() {
                    break subject;
                }
                number += 1;
            },
        };
        facts::check_subject(&subject)?;
        let text = text.as_str();
        let fields = fields([("from", by), ("to", to), ("status", "sent"), ("text", text)]);
        Ok(facts.set(change, &subject, fields, by, false)?.into())
    })
}

pub(crate) fn read_message(services: &Services, caller: &Caller, name: &str) -> Result<Message> {
    let subject = format!("{MESSAGE_PREFIX}{}", bare(name));
    change_facts(services, caller, |facts, change, by| {
        if facts.fields(change, &subject)?.is_none() {
            return Err(facts.unknown(change, "message", MESSAGE_PREFIX, bare(name)));
        }
        let read = fields([("status", "read")]);
        Ok(facts.set(change, &subject, read, by, true)?.into())
    })
}
