//! Each adapter's reader, on events that are put together at random from the words of its own source.

use proptest::prelude::*;
use serde_json::Value;

use super::{Mode, Progress};
use crate::log::Log;
use crate::status::MAX_SAID;
use crate::{Agent, Tokens};

const SOURCES: [&str; 4] = [
    include_str!("claude.rs"),
    include_str!("codex.rs"),
    include_str!("opencode.rs"),
    include_str!("pi.rs"),
];

fn events(source: &'static str) -> impl Strategy<Value = Vec<Value>> {
    let quoted = source.split('"').flat_map(|text| text.split('/'));
    let is_word = |text: &&str| {
        (1..30).contains(&text.len()) && text.chars().all(|c| c.is_alphabetic() || "._".contains(c))
    };
    let word = prop::sample::select(Vec::from_iter(quoted.filter(is_word).map(String::from)));
    let leaf = prop_oneof![
        4 => word.clone().prop_map(Value::from),
        1 => prop::sample::select(vec![0, 1, u64::MAX]).prop_map(Value::from),
        1 => Just(Value::from("é".repeat(MAX_SAID))),
    ];
    let value = leaf.prop_recursive(3, 60, 12, move |inner| {
        let object = (
            word.clone(),
            prop::collection::vec((word.clone(), inner.clone()), 0..12),
        );
        let object = object.prop_map(|(kind, fields)| {
            let kinds =
                ["type", "hook_event_name"].map(|key| (key.to_owned(), Value::from(&*kind)));
            Value::from_iter(fields.into_iter().chain(kinds))
        });
        prop_oneof![4 => object, 1 => prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    });
    prop::collection::vec(value, 1..12)
}

proptest! {
    #[test]
    fn no_event_makes_a_reader_panic_or_say_too_much((agent, events) in (0..4_usize).prop_flat_map(|n| (Just(n), events(SOURCES[n])))) {
        let adapter = Agent::builtin(Agent::CODING[agent]).unwrap().adapter().unwrap();
        for mode in [Mode::Headless, Mode::Window] {
            let log = tempfile::NamedTempFile::new().unwrap();
            let mut progress = Progress::new(Log::open(log.path()).unwrap(), Tokens::default());
            let mut reader = adapter.reader(mode);
            events.iter().for_each(|event| reader.read(event, &mut progress));
            prop_assert!(progress.status.said.iter().all(|said| said.len() <= MAX_SAID));
        }
    }
}
