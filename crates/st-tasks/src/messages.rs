//! Messages: facts of the kind `message`, with a text, a sender, a recipient and a status.

use serde::Serialize;
use st_gates::Fields;

use crate::error::Result;
use crate::facts::{Fact, check_subject};
use crate::project::Project;
use crate::text::Text;

const PREFIX: &str = "message/";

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
            name: fact.subject[PREFIX.len()..].to_owned(),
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
    name.strip_prefix(PREFIX).unwrap_or(name)
}

impl Project {
    /// Leaves a message, by default named `m1`, `m2` and so on. It replaces one of the same name,
    /// which stays in the subject's log.
    pub fn send_message(&self, to: &str, text: &Text, name: Option<&str>) -> Result<Message> {
        Text::new(to, "the recipient")?;
        self.change_facts(|ledger, change, by| {
            let mut number = 1;
            let subject = match name {
                Some(name) => format!("{PREFIX}{}", bare(name)),
                None => loop {
                    let subject = format!("{PREFIX}m{number}");
                    if ledger.fields(change, &subject)?.is_none() {
                        break subject;
                    }
                    number += 1;
                },
            };
            check_subject(&subject)?;
            let text = text.as_str();
            let fields = fields([("from", by), ("to", to), ("status", "sent"), ("text", text)]);
            Ok(ledger.set(change, &subject, fields, by, false)?.into())
        })
    }

    /// The project's messages, oldest first.
    pub fn messages(&self) -> Result<Vec<Message>> {
        Ok(self.facts(PREFIX)?.into_iter().map(Message::from).collect())
    }

    /// Gives a message, and sets its status to `read`.
    pub fn read_message(&self, name: &str) -> Result<Message> {
        let subject = format!("{PREFIX}{}", bare(name));
        self.change_facts(|ledger, change, by| {
            if ledger.fields(change, &subject)?.is_none() {
                return Err(ledger.unknown(change, "message", PREFIX, bare(name)));
            }
            let read = fields([("status", "read")]);
            Ok(ledger.set(change, &subject, read, by, true)?.into())
        })
    }
}
