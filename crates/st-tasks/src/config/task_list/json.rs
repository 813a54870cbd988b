//! Tasks in JSON: one object after another, or an array of them.

use std::num::NonZeroU32;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Entry, Standing, text_of, trackers};
use crate::config::WorkTable;

/// The work options that one task has for itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct OwnOptions {
    pub table: WorkTable,
    pub gates: Vec<String>,
    pub must_pass: Vec<String>,
    pub priority: Option<i32>,
    pub optional: Option<bool>,
    pub rounds: Option<NonZeroU32>,
    pub score: Option<String>,
    pub score_higher: Option<bool>,
}

/// No tracker has these, so an object with one of them is a task in `st`'s own terms, and none of its keys is ignored.
const OWN_KEYS: [&str; 7] = ["name", "text", "deps", "after", "gate", "gates", "owns"];

pub(super) fn entries(text: &str, faults: &mut Vec<String>) -> Vec<Entry> {
    let (mut objects, mut values) = (
        Vec::new(),
        serde_json::Deserializer::from_str(text).into_iter::<Value>(),
    );
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        match values.next() {
            Some(Ok(Value::Array(items))) => objects.extend(
                items
                    .into_iter()
                    .zip(1..)
                    .map(|(it, number)| (format!("item {number}"), it)),
            ),
            Some(Ok(value)) => objects.push((format!("line {line}"), value)),
            Some(Err(error)) => {
                faults.push(format!("line {line}: it is not JSON: {error}"));
                break;
            }
            None => break,
        }
    }
    let (mut entries, mut families) = (Vec::new(), trackers::Families::default());
    for (place, value) in objects {
        let is_foreign =
            value["title"].is_string() && OWN_KEYS.iter().all(|key| value.get(key).is_none());
        let entry = match value {
            _ if is_foreign
                && value["id"].is_string()
                && value.get("number").or(value.get("body")).is_none() =>
            {
                families.bead(&value)
            }
            _ if is_foreign => Ok(trackers::github_issue(&value)),
            Value::Object(fields) => own_task(fields),
            _ => Err("it is not an object".to_owned()),
        };
        match entry {
            Ok(entry) if entry.text.trim().is_empty() && entry.standing == Standing::Open => {
                faults.push(format!("{place}: it has no `text`"))
            }
            Ok(entry) => entries.push(Entry { place, ..entry }),
            Err(why) => faults.push(format!("{place}: {why}")),
        }
    }
    families.link(&mut entries);
    entries
}

struct Fields(Map<String, Value>);

impl Fields {
    /// The value of the first of `keys` that there is.
    fn take<T: DeserializeOwned>(&mut self, keys: &[&str]) -> Result<Option<T>, String> {
        let Some((key, value)) = keys.iter().find_map(|key| self.0.remove_entry(*key)) else {
            return Ok(None);
        };
        serde_json::from_value(value)
            .map(Some)
            .map_err(|why| format!("`{key}`: {why}"))
    }

    fn list(&mut self, keys: &[&str]) -> Result<Vec<String>, String> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "write a string, or an array of strings")]
        enum OneOrMore {
            One(String),
            More(Vec<String>),
        }
        Ok(match self.take(keys)? {
            Some(OneOrMore::One(one)) => vec![one],
            Some(OneOrMore::More(all)) => all,
            None => Vec::new(),
        })
    }
}

fn own_task(fields: Map<String, Value>) -> Result<Entry, String> {
    let given = fields.into_iter().filter(|it| !it.1.is_null());
    let mut fields = Fields(
        given
            .map(|(key, value)| (key.replace('_', "-"), value))
            .collect(),
    );
    let title: String = fields.take(&["title"])?.unwrap_or_default();
    let body: String = fields
        .take(&["text", "body", "description"])?
        .unwrap_or_default();
    let after = fields.list(&["deps", "after"])?;
    let after = after
        .iter()
        .flat_map(|it| it.split(','))
        .map(str::trim)
        .filter(|it| !it.is_empty());
    let text = text_of(&title, &body);
    let mut entry = Entry {
        name: fields.take(&["name", "id"])?,
        after: after.map(String::from).collect(),
        standing: if fields.take(&["done"])? == Some(true) {
            Standing::Done
        } else {
            Standing::Open
        },
        title: if title.is_empty() {
            crate::model::headline(&text)
        } else {
            title
        },
        text,
        ..Entry::default()
    };
    for key in ["owns", "checks"] {
        let patterns = fields.list(&[key])?;
        fields
            .0
            .extend((!patterns.is_empty()).then(|| (key.to_owned(), patterns.join(",").into())));
    }
    if !fields.0.is_empty() {
        entry.options = Some(Box::new(OwnOptions {
            gates: fields.list(&["gates", "gate"])?,
            must_pass: fields.list(&["must-pass"])?,
            priority: fields.take(&["priority"])?,
            optional: fields.take(&["optional"])?,
            rounds: fields.take(&["rounds"])?,
            score: fields.take(&["score"])?,
            score_higher: fields.take(&["score-higher"])?,
            table: serde_json::from_value(fields.0.into()).map_err(|why| why.to_string())?,
        }));
    }
    Ok(entry)
}
