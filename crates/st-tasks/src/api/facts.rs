//! Facts, messages and the inbox.

use st_gates::Fields;

use super::Project;
use crate::commands::{self, MESSAGE_PREFIX, Message};
use crate::control::inbox::{self, Item};
use crate::model::{Id, Result, Text};
use crate::store::{Answered, Fact, FactChange};
use crate::views::WorkerSummary;

impl Project {
    /// Sets fields of a subject, and makes it if it is new. A worker may set only its products.
    pub fn set_fact(&self, subject: &str, fields: Fields) -> Result<Fact> {
        commands::set_fact(&self.services, &self.caller, subject, fields)
    }

    /// What is known about a subject.
    pub fn fact(&self, subject: &str) -> Result<Fact> {
        let facts = self.caller.facts(&self.services.store)?;
        self.read(|view| {
            let fields = facts.fields(view, subject)?;
            let fields = fields.ok_or_else(|| facts.unknown(view, "fact", "", subject))?;
            Ok(Fact {
                subject: subject.to_owned(),
                fields,
            })
        })
    }

    /// The project's subjects that start with `prefix`, oldest first.
    pub fn facts(&self, prefix: &str) -> Result<Vec<Fact>> {
        let facts = self.caller.facts(&self.services.store)?;
        self.read(|view| facts.list(view, prefix))
    }

    /// Every setting of a subject's fields, oldest first.
    pub fn fact_log(&self, subject: &str) -> Result<Vec<FactChange>> {
        self.fact(subject)?;
        let facts = self.caller.facts(&self.services.store)?;
        self.read(|view| facts.history(view, subject))
    }

    /// Leaves a message, by default named `m1`, `m2` and so on. It replaces one of the same name,
    /// which stays in the subject's log.
    pub fn send_message(&self, to: &str, text: &Text, name: Option<&str>) -> Result<Message> {
        commands::send_message(&self.services, &self.caller, to, text, name)
    }

    /// The project's messages, oldest first.
    pub fn messages(&self) -> Result<Vec<Message>> {
        Ok(self
            .facts(MESSAGE_PREFIX)?
            .into_iter()
            .map(Message::from)
            .collect())
    }

    /// Gives a message, and sets its status to `read`.
    pub fn read_message(&self, name: &str) -> Result<Message> {
        commands::read_message(&self.services, &self.caller, name)
    }

    /// What needs a person in any run of the project, or in the one that the caller named. With
    /// `person`, only theirs.
    pub fn attention(&self, person: Option<&str>) -> Result<Vec<Item>> {
        commands::list_inbox(&self.services, &self.caller, person)
    }

    /// Answers the question that [`Project::attention`] lists as `id`, and so resumes its worker.
    pub fn answer_question(&self, id: &str, answer: &Text) -> Result<WorkerSummary> {
        commands::answer_question(self.as_coordinator()?, &self.caller, id, answer)
    }

    /// Takes a failed task, or an item about a pull request, out of the inbox, and gives the task. Nothing else changes.
    pub fn dismiss(&self, id: &str) -> Result<Id> {
        commands::dismiss(self.as_coordinator()?, &self.caller, id)
    }

    /// Answers the human gate that [`Project::attention`] lists as `id`, as `person` or else as the
    /// user. Only the gate's reviewer can, and only while the work is what was asked about.
    pub fn answer(
        &self,
        id: &str,
        person: Option<&str>,
        approved: bool,
        reason: Option<&Text>,
    ) -> Result<Answered> {
        let services = self.as_coordinator()?;
        commands::answer_gate(
            services,
            &self.caller,
            id,
            inbox::person(services, person)?,
            approved,
            reason,
        )
    }
}
