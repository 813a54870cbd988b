//! Lists of names that may grow and never shrink, such as a command's flags or the keys of its JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;

use super::TESTS;

/// Keys whose values are fixed words that programs compare with.
const KEYWORDS: [&str; 8] = [
    "Exited", "kind", "layer", "outcome", "phase", "stage", "state", "verdict",
];

/// Words, grouped by what they belong to. A file has a line `subject: word word` for each group.
#[derive(Default)]
pub(super) struct Pins(BTreeMap<String, BTreeSet<String>>);

impl Pins {
    pub(super) fn add(&mut self, subject: &str, word: impl Into<String>) {
        let words = self.0.entry(subject.to_owned()).or_default();
        words.insert(word.into());
    }

    /// Adds every key in `value` with its type, as `key:string`, or with its keyword, as `state:"done"`.
    pub(super) fn add_json(&mut self, subject: &str, value: &Value) {
        self.add_at(&format!("{subject} "), value);
    }

    fn add_at(&mut self, path: &str, value: &Value) {
        for element in value.as_array().into_iter().flatten() {
            if element.is_object() {
                self.add_at(&format!("{path}[]"), element);
            } else {
                self.add(path.trim_end(), format!("[]:{}", type_of(element)));
            }
        }
        for (key, value) in value.as_object().into_iter().flatten() {
            let word = if value.is_string() && KEYWORDS.contains(&key.as_str()) {
                format!("{key}:{value}")
            } else {
                format!("{key}:{}", type_of(value))
            };
            self.add(path.trim_end(), word);
            self.add_at(&format!("{path}.{key}"), value);
        }
    }

    /// A key that was only ever seen as null may have any type.
    fn has(&self, subject: &str, word: &str) -> bool {
        let key = word.strip_suffix("null").filter(|key| key.ends_with(':'));
        let mut words = self.0.get(subject).into_iter().flatten();
        words.any(|it| it == word || key.is_some_and(|key| it.starts_with(key)))
    }

    #[track_caller]
    pub(super) fn assert_covers(&self, released: &Self) {
        assert!(!released.0.is_empty(), "nothing is pinned");
        let mut gone = Vec::new();
        for (subject, words) in &released.0 {
            let missing = words.iter().filter(|word| !self.has(subject, word));
            gone.extend(missing.map(|word| format!("{subject}: {word}")));
        }
        assert!(
            gone.is_empty(),
            "released, and now gone:\n{}",
            gone.join("\n")
        );
    }

    /// Asserts that nothing in this file of `pins/` has gone. With `ST_PIN` set, adds what is new to it.
    #[track_caller]
    pub(super) fn assert_covers_file(&self, name: &str) {
        let file = format!("{TESTS}/released/pins/{name}");
        let mut released = Self::default();
        for line in fs::read_to_string(&file).unwrap().lines() {
            let (subject, words) = line.split_once(": ").unwrap();
            words
                .split(' ')
                .for_each(|word| released.add(subject, word));
        }
        if std::env::var_os("ST_PIN").is_some() {
            for (subject, words) in &self.0 {
                words.iter().for_each(|word| released.add(subject, word));
            }
            let line = |(subject, words): (&String, &BTreeSet<String>)| {
                format!("{subject}: {}\n", Vec::from_iter(words.clone()).join(" "))
            };
            fs::write(file, String::from_iter(released.0.iter().map(line))).unwrap();
        }
        self.assert_covers(&released);
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[test]
fn a_key_may_be_added_but_not_removed_or_given_another_type() {
    let pins = |json: &str| {
        let mut pins = Pins::default();
        pins.add_json("st", &serde_json::from_str(json).unwrap());
        pins
    };
    let released = pins(r#"[{"a": {"b": 1}, "c": null, "state": "done"}]"#);
    pins(r#"[{"a": {"b": 2, "new": 3}, "c": "set", "state": "done"}]"#).assert_covers(&released);
    for broken in [
        r#"[{"a": {}, "c": null, "state": "done"}]"#,
        r#"[{"a": {"b": "1"}, "c": null, "state": "done"}]"#,
        r#"[{"a": {"b": 1}, "state": "done"}]"#,
        r#"[{"a": {"b": 1}, "c": null, "state": "finished"}]"#,
        r#"{"a": {"b": 1}, "c": null, "state": "done"}"#,
    ] {
        let outcome = std::panic::catch_unwind(|| pins(broken).assert_covers(&released));
        assert!(outcome.is_err(), "{broken}");
    }
}
