//! What a gate saw: exact as JSON, and safe to print as text.

use std::collections::BTreeMap;
use std::{fmt, ops};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A JSON object of what a gate saw. Indexing with a key that it lacks gives `null`.
///
/// It displays as `key: value` lines, the list `failing` first and texts of several lines last. Keys with nothing to say
/// (`null`, `false`, empty text) are left out there, and so are terminal escapes.
///
/// ```
/// let evidence = st_gates::Evidence::new().with("output", "one\ntwo\n").with("tests", 2);
/// assert_eq!(evidence["tests"], 2);
/// assert_eq!(evidence.to_string(), "tests: 2\noutput:\n  one\n  two");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Evidence(BTreeMap<String, Value>);

impl Evidence {
    /// Evidence with no keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a key.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.0.insert(key.into(), value.into());
        self
    }

    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    /// Every key and value, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }
}

impl ops::Index<&str> for Evidence {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&Value::Null)
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut short, mut long) = (Vec::new(), Vec::new());
        for (key, value) in self.iter() {
            let key: String = printable_lines(key).collect();
            let lines: Vec<_> = match value {
                Value::Null | Value::Bool(false) => continue,
                Value::String(text) => printable_lines(text).collect(),
                Value::Array(names) if key == "failing" => {
                    let names = names
                        .iter()
                        .filter_map(Value::as_str)
                        .flat_map(printable_lines);
                    short.insert(
                        0,
                        format!("failing:\n  {}", Vec::from_iter(names).join("\n  ")),
                    );
                    continue;
                }
                other => printable_lines(&other.to_string()).collect(),
            };
            match lines.as_slice() {
                [] => {}
                [line] => short.push(format!("{key}: {line}")),
                lines => long.push(format!("{key}:\n  {}", lines.join("\n  "))),
            }
        }
        short.append(&mut long);
        f.write_str(&short.join("\n"))
    }
}

/// The lines of `text`, with nothing in them that a terminal would act on.
pub(crate) fn printable_lines(text: &str) -> impl Iterator<Item = String> {
    // Line by line, so that an escape that never ends cannot hide the rest of the text.
    text.lines()
        .flat_map(|line| line.trim_matches('\r').split('\r'))
        .map(|line| {
            let plain = anstream::adapter::strip_str(line).flat_map(str::chars);
            plain.filter(|c| *c == '\t' || !c.is_control()).collect()
        })
}
