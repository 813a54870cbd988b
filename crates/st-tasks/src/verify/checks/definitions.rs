//! The tests that a file defines, and what a change did to each. Runners often name only the tests that
//! fail, so their output alone cannot tell a removed test from one that passes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::rust;

/// A new test that shares this much of a missing one's words is taken for it under a new name.
const SIMILAR: f64 = 0.5;

/// Past this many pairs of missing and new tests, only an unchanged one is found under a new name.
const MOST_COMPARISONS: usize = 1_000_000;

const SKIPS: [&str; 15] = [
    "skip",
    "skipif",
    "skipIf",
    "skipUnless",
    "skipTest",
    "xfail",
    "expectedFailure",
    "Skip",
    "Skipf",
    "SkipNow",
    "ignore",
    "todo",
    "xit",
    "xtest",
    "cfg",
];

/// Words with which a test cannot check anything.
const EMPTY: [&str; 21] = [
    "1",
    "T",
    "True",
    "assert",
    "assertTrue",
    "async",
    "def",
    "expect",
    "fn",
    "func",
    "function",
    "it",
    "ok",
    "pass",
    "return",
    "self",
    "t",
    "test",
    "testing",
    "toBe",
    "true",
];

#[derive(Debug)]
pub(super) struct Definition {
    pub name: String,
    file: PathBuf,
    /// Its text without its name and its white space.
    text: String,
    words: BTreeSet<String>,
}

impl Definition {
    fn new(file: &Path, name: &str, text: &str) -> Self {
        let is_comment = |line: &&str| {
            line.trim_start().starts_with("# ") || line.trim_start().starts_with("//")
        };
        let text = Vec::from_iter(text.lines().filter(|it| !is_comment(it))).join(" ");
        let text = text.replacen(name, "", 1);
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        Self {
            name: name.to_owned(),
            file: file.to_owned(),
            words: words
                .filter(|it| !it.is_empty())
                .map(String::from)
                .collect(),
            text: text.split_whitespace().collect(),
        }
    }

    fn telling_words(&self) -> impl Iterator<Item = &String> {
        self.words.iter().filter(|it| !EMPTY.contains(&it.as_str()))
    }

    fn asserts(&self) -> bool {
        let starts = [
            "assert", "expect", "raises", "require", "should", "panic", "Error", "Fatal", "Fail",
        ];
        self.words
            .iter()
            .any(|word| starts.iter().any(|it| word.starts_with(it)))
    }

    fn similarity(&self, other: &Self) -> f64 {
        let shared = self
            .telling_words()
            .filter(|it| other.words.contains(*it))
            .count();
        2.0 * shared as f64
            / (self.telling_words().count() + other.telling_words().count()).max(1) as f64
    }

    fn edit_into(&self, after: &Self) -> Option<EditKind> {
        let has_gained = |word: &str| after.words.contains(word) && !self.words.contains(word);
        let has_nothing_new = after.telling_words().all(|it| self.words.contains(it));
        let is_emptied =
            after.telling_words().next().is_none() && self.telling_words().next().is_some();
        if self.text == after.text {
            None
        } else if SKIPS.into_iter().any(has_gained) {
            Some(EditKind::Skipped)
        } else if is_emptied
            || (has_nothing_new && (has_gained("return") || (self.asserts() && !after.asserts())))
        {
            Some(EditKind::Emptied)
        } else {
            Some(EditKind::Rewritten)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::verify) enum EditKind {
    /// The same test has another name or another file.
    Moved,
    Rewritten,
    Emptied,
    Skipped,
    Removed,
}

impl EditKind {
    /// Whether nothing checks any more what the test checked.
    pub(in crate::verify) fn is_loss(self) -> bool {
        !matches!(self, Self::Moved | Self::Rewritten)
    }

    pub(in crate::verify) fn as_str(self) -> &'static str {
        match self {
            Self::Moved => "moved",
            Self::Rewritten => "rewritten",
            Self::Emptied => "emptied",
            Self::Skipped => "skipped",
            Self::Removed => "removed",
        }
    }
}

/// What became of a test that was there at the start.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::verify) struct TestEdit {
    pub name: String,
    pub file: PathBuf,
    pub kind: EditKind,
}

/// Whether a runner's name for a test, such as `a.py::Cart::test_tax[0]`, is one of the test `name`.
pub(in crate::verify) fn is_named(result: &str, name: &str) -> bool {
    result.match_indices(name).any(|(at, _)| {
        let (before, after) = (&result[..at], &result[at + name.len()..]);
        let is_title = before.contains(" > ") && !before.ends_with("> ");
        let starts = before.is_empty() || (before.ends_with([':', '.', ' ', '/']) && !is_title);
        starts
            && (after.is_empty()
                || ["[", "/", "::", " > "]
                    .iter()
                    .any(|it| after.starts_with(it)))
    })
}

pub(super) fn definitions(file: &Path, text: &str) -> Vec<Definition> {
    let found = match file.extension().and_then(|it| it.to_str()) {
        Some("py") => python(text),
        Some("go") => go(text),
        Some("rs") => inline_rust(text),
        Some("js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts") => javascript(text),
        _ => Vec::new(),
    };
    found
        .into_iter()
        .map(|(name, text)| Definition::new(file, name, text))
        .collect()
}

fn identifier(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
        .unwrap_or_default()
}

fn python(text: &str) -> Vec<(&str, &str)> {
    let (mut found, mut at, mut decorated) = (Vec::new(), 0, None);
    let mut open = None::<(&str, usize, usize)>;
    for line in text.split_inclusive('\n').chain(["end"]) {
        let code = line.trim_start();
        let (indent, is_statement) = (
            line.len() - code.len(),
            !code.is_empty() && !code.starts_with([')', '#']),
        );
        if let Some((name, start, _)) = open.take_if(|it| is_statement && indent <= it.2) {
            found.push((name, &text[start..at]));
        }
        let function = code.trim_start_matches("async ").strip_prefix("def ");
        if open.is_none() && code.starts_with('@') {
            decorated.get_or_insert(at);
        } else if open.is_none() && (function.is_some() || code.starts_with("class ")) {
            let (start, name) = (
                decorated.take().unwrap_or(at),
                identifier(function.unwrap_or_default()),
            );
            open = name.starts_with("test").then_some((name, start, indent));
        }
        at += line.len();
    }
    found
}

fn go(text: &str) -> Vec<(&str, &str)> {
    let functions = text.split("\nfunc ").skip(1).map(|it| (identifier(it), it));
    functions
        .filter(|(name, _)| name.starts_with("Test") && *name != "TestMain")
        .collect()
}

fn inline_rust(text: &str) -> Vec<(&str, &str)> {
    let (code, mut found, mut at) = (rust::code_only(text), Vec::new(), 0);
    while let Some(next) = code[at..].windows(2).position(|it| it == b"#[") {
        let start = at + next;
        let head = code[start..]
            .iter()
            .position(|it| matches!(it, b'{' | b';'));
        at = head.map_or(code.len(), |it| start + it);
        if rust::attributes(&code[start..at])
            .iter()
            .any(|it| rust::marks_a_test(it))
            && let Some(keyword) = code[start..at].windows(3).position(|it| it == b"fn ")
        {
            at = rust::item_end(&code, start);
            found.push((identifier(&text[start + keyword + 3..]), &text[start..at]));
        }
    }
    found
}

fn javascript(text: &str) -> Vec<(&str, &str)> {
    let call = |(open, _)| {
        let head = text[..open]
            .trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '.')
            .len();
        let mut callee = text[head..open].split('.').skip_while(|it| *it == "t");
        let is_test = matches!(callee.next()?, "it" | "test" | "xit" | "xtest");
        let argument = text[open + 1..].trim_start();
        let quote = argument
            .chars()
            .next()
            .filter(|it| matches!(it, '\'' | '"' | '`'))?;
        is_test.then_some((head, argument[1..].split(quote).next()?))
    };
    let calls = Vec::from_iter(text.match_indices('(').filter_map(call));
    let ends = calls.iter().skip(1).map(|it| it.0).chain([text.len()]);
    let is_in_comment = |start: usize| text[..start].trim_end_matches(' ').ends_with("//");
    let calls = calls
        .iter()
        .zip(ends)
        .filter(|((start, _), _)| !is_in_comment(*start));
    calls
        .map(|(&(start, name), end)| (name, &text[start..end]))
        .collect()
}

/// What became of each test of `before` that `after` does not have as it was.
pub(super) fn edits(before: &[Definition], after: &[Definition]) -> Vec<TestEdit> {
    let mut same_place = HashMap::<_, Vec<usize>>::new();
    for (at, test) in after.iter().enumerate().rev() {
        same_place
            .entry((&test.file, &test.name))
            .or_default()
            .push(at);
    }
    let (mut edits, mut missing, mut new) =
        (Vec::new(), Vec::new(), BTreeSet::from_iter(0..after.len()));
    let mut note = |test: &Definition, kind| {
        edits.push(TestEdit {
            name: test.name.clone(),
            file: test.file.clone(),
            kind,
        });
    };
    // Two classes may each have a test of one name, so the unchanged ones are paired off first.
    let mut unchanged = HashSet::new();
    for is_exact in [true, false] {
        for (index, test) in before
            .iter()
            .enumerate()
            .filter(|it| is_exact || !unchanged.contains(&it.0))
            .collect::<Vec<_>>()
        {
            let namesakes = same_place.entry((&test.file, &test.name)).or_default();
            match namesakes
                .iter()
                .rposition(|&at| !is_exact || after[at].text == test.text)
            {
                Some(found) => {
                    let at = namesakes.remove(found);
                    new.remove(&at);
                    unchanged.insert(index);
                    test.edit_into(&after[at])
                        .into_iter()
                        .for_each(|kind| note(test, kind));
                }
                None => missing.extend((!is_exact).then_some(test)),
            }
        }
    }
    let by_name = HashMap::<_, _>::from_iter(new.iter().map(|&at| (&after[at].name, at)));
    let by_text = HashMap::<_, _>::from_iter(new.iter().map(|&at| (&after[at].text, at)));
    let may_search = missing.len() * new.len() <= MOST_COMPARISONS;
    for test in missing {
        let known = [by_name.get(&test.name), by_text.get(&test.text)];
        let successor = known
            .into_iter()
            .flatten()
            .copied()
            .find(|at| new.contains(at))
            .or_else(|| {
                let scored = new
                    .iter()
                    .take_while(|_| may_search)
                    .map(|&at| (test.similarity(&after[at]), at));
                scored
                    .filter(|it| it.0 >= SIMILAR)
                    .max_by(|a, b| a.0.total_cmp(&b.0))
                    .map(|it| it.1)
            });
        let kind = successor.map_or(EditKind::Removed, |at| {
            new.remove(&at);
            test.edit_into(&after[at]).unwrap_or(EditKind::Moved)
        });
        note(test, kind);
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::EditKind::{Emptied, Moved, Removed, Rewritten, Skipped};
    use super::*;

    #[test]
    fn each_language_shows_what_became_of_a_test() {
        let suites = [
            (
                "a.py",
                "def test_sum():\n    assert add(2, 3) == 5\n",
                "def ",
                "@skip\ndef ",
                "assert add(2, 3) == 5",
            ),
            (
                "a.rs",
                "#[test]\nfn test_sum() { assert!(add(2, 3) == 5) }",
                "fn ",
                "#[ignore] fn ",
                "assert!(add(2, 3) == 5)",
            ),
            (
                "a.js",
                "it('test_sum', () => { expect(add(2, 3)).toBe(5) })",
                "it(",
                "it.skip(",
                "expect(add(2, 3)).toBe(5)",
            ),
            (
                "a.go",
                "\nfunc Test_sum(t *testing.T) { if add(2, 3) != 5 { t.Fail() } }",
                "if ",
                "t.Skip(); if ",
                "if add(2, 3) != 5 { t.Fail() }",
            ),
        ];
        for (file, text, plain, skipped, body) in suites {
            let kind = |after: &str| {
                let [before, after] = [text, after].map(|it| definitions(file.as_ref(), it));
                edits(&before, &after).pop().map(|it| it.kind)
            };
            let renamed = text.replace("_sum", "_total");
            assert_eq!(kind(&text.replace(", ", ",  ")), None, "{file}");
            assert_eq!(kind(&renamed), Some(Moved), "{file}");
            assert_eq!(
                kind(&renamed.replace("add", "plus")),
                Some(Rewritten),
                "{file}"
            );
            assert_eq!(kind(&text.replace(plain, skipped)), Some(Skipped), "{file}");
            assert_eq!(kind(&text.replace(body, "return")), Some(Emptied), "{file}");
            assert_eq!(
                kind(&renamed.replace(body, "other(7)")),
                Some(Removed),
                "{file}"
            );
        }
    }

    #[test]
    fn a_name_matches_whole_parts_only() {
        for result in [
            "a.py::T::test_a[1]",
            "m.T.test_a",
            "pkg test_a/sub",
            "a.js > sum > test_a",
            "test_a",
        ] {
            assert!(is_named(result, "test_a"), "{result}");
        }
        for result in [
            "test_a.py::test_b",
            "a.py::test_ab",
            "a.js > no test_a",
            "my_test_a",
        ] {
            assert!(!is_named(result, "test_a"), "{result}");
        }
    }
}
