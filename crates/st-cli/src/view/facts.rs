//! Facts and messages.

use st_tasks::{Fact, FactChange, Fields, Message};

use super::{cell, table};
use crate::ui::plain;

/// Each field as `fact set` takes it.
fn pairs(fields: &Fields, between: &str) -> String {
    let pair = |(key, value): (_, &serde_json::Value)| match value.as_str() {
        Some(text) => format!("{key}={text}"),
        None => format!("{key}:={value}"),
    };
    plain(Vec::from_iter(fields.iter().map(pair)).join(between))
}

pub(crate) fn fact(fact: &Fact) -> String {
    pairs(&fact.fields, "\n")
}

pub(crate) fn facts(facts: &[Fact]) -> String {
    let row = |fact: &Fact| [plain(&fact.subject), cell(&pairs(&fact.fields, " "))];
    table(["SUBJECT", "FIELDS"], facts.iter().map(row))
}

pub(crate) fn fact_log(log: &[FactChange]) -> String {
    let row = |it: &FactChange| [it.at.clone(), cell(&it.by), cell(&pairs(&it.fields, " "))];
    table(["WHEN", "BY", "SET"], log.iter().map(row))
}

pub(crate) fn message_list(messages: &[Message]) -> String {
    let row = |it: &Message| [&it.name, &it.from, &it.to, &it.status, &it.text].map(|it| cell(it));
    table(
        ["NAME", "FROM", "TO", "STATUS", "TEXT"],
        messages.iter().map(row),
    )
}
