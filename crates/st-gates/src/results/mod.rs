//! The tests that a command ran, read from what its runner printed or from a JUnit report.

mod cargo;
mod go;
mod javascript;
mod junit;
mod python;
mod reader;
mod tap;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::junit::Report;
pub use self::reader::TestReader;

/// Tests past this many are only counted, so that memory stays bounded.
const MOST_NAMES: usize = 1_000_000;

/// How one test ended. Of two tests with one name, the later status in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TestStatus {
    /// It was skipped, ignored, or expected to fail.
    Skipped,
    /// It ran and passed.
    Passed,
    /// It ran and failed.
    Failed,
    /// The name is that of a file or a package, whose tests could not be loaded.
    NotLoaded,
}

impl TestStatus {
    /// Whether it is [`Failed`](Self::Failed) or [`NotLoaded`](Self::NotLoaded).
    pub fn is_failure(self) -> bool {
        self >= Self::Failed
    }
}

/// What a test runner reported. Many runners name only the tests that failed, and count the rest.
///
/// It displays as `1 failed, 7 passed`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestResults {
    /// How many tests passed.
    pub passed: u64,
    /// How many failed. A file that could not be loaded counts as one.
    pub failed: u64,
    /// How many were skipped.
    pub skipped: u64,
    /// The tests that the runner named. A name has no time, line number or absolute path in it.
    pub named: BTreeMap<String, TestStatus>,
    /// The runner said nothing of the tests that passed, as `go test` without `-v`.
    pub is_uncounted: bool,
    /// A failure ended the run before all that was to run had its turn.
    pub is_cut_short: bool,
}

impl TestResults {
    /// The names of the tests that failed, and of the files that could not be loaded.
    pub fn failing(&self) -> impl Iterator<Item = &str> {
        let failing = self.named.iter().filter(|(_, it)| it.is_failure());
        failing.map(|(name, _)| name.as_str())
    }

    /// Whether every test that ran is named.
    pub fn names_all(&self) -> bool {
        let ran = self.named.values().filter(|it| **it != TestStatus::Skipped);
        !self.is_uncounted && ran.count() as u64 >= self.passed + self.failed
    }

    /// Names a test without counting it, for a runner that gives the counts at the end.
    fn name(&mut self, name: &str, status: TestStatus) {
        if let Some(known) = self.named.get_mut(name) {
            *known = status.max(*known);
        } else if self.named.len() < MOST_NAMES {
            self.named.insert(name.to_owned(), status);
        }
    }

    fn count(&mut self, status: TestStatus, number: u64) {
        let count = match status {
            TestStatus::Skipped => &mut self.skipped,
            TestStatus::Passed => &mut self.passed,
            TestStatus::Failed | TestStatus::NotLoaded => &mut self.failed,
        };
        *count = count.saturating_add(number);
    }

    fn record(&mut self, name: &str, status: TestStatus) {
        self.name(name, status);
        self.count(status, 1);
    }

    /// Counts by a summary such as `1 failed, 3 passed`, and says whether it was one.
    fn count_summary(&mut self, summary: &str, separator: char) -> bool {
        let mut is_summary = false;
        for part in summary.split(separator) {
            let (number, words) = part.trim().split_once(' ').unwrap_or_default();
            let status = match words.split(" (").next().unwrap_or_default() {
                "passed" | "xpassed" => TestStatus::Passed,
                "failed" | "error" | "errors" | "timed out" | "exec failed" => TestStatus::Failed,
                "skipped" | "ignored" | "xfailed" | "todo" | "expected fail" => TestStatus::Skipped,
                _ => continue,
            };
            if let Ok(number) = number.parse() {
                self.count(status, number);
                is_summary = true;
            }
        }
        is_summary
    }

    fn add(&mut self, other: Self) {
        if self.named.is_empty() {
            self.named = other.named;
        } else {
            other
                .named
                .iter()
                .for_each(|(name, it)| self.name(name, *it));
        }
        self.count(TestStatus::Passed, other.passed);
        self.count(TestStatus::Failed, other.failed);
        self.count(TestStatus::Skipped, other.skipped);
        self.failed = self.failed.max(self.failing().count() as u64);
        self.is_uncounted |= other.is_uncounted;
        self.is_cut_short |= other.is_cut_short;
    }
}

impl fmt::Display for TestResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.failed, "failed"),
            (self.passed, "passed"),
            (self.skipped, "skipped"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts = Vec::from_iter(counts.map(|(count, word)| format!("{count} {word}")));
        match counts.is_empty() {
            true if self.is_uncounted => f.write_str("none failed"),
            true => f.write_str("none ran"),
            false => f.write_str(&counts.join(", ")),
        }
    }
}

/// The output of one runner. Each sees every line, since a command may run several.
trait Format: fmt::Debug + Send + Sync {
    fn read(&mut self, line: &str);

    /// `None` unless a line was seen that only this runner prints.
    fn finish(self: Box<Self>) -> Option<TestResults>;
}

/// The number of spaces that a line starts with, and the rest.
fn indented(line: &str) -> (usize, &str) {
    let rest = line.trim_start_matches(' ');
    (line.len() - rest.len(), rest)
}

/// Drops a duration at the end, as in `adds (3 ms)` or `adds 3ms`.
fn without_duration(name: &str) -> &str {
    let is_duration = |text: &str| {
        let number = text.strip_suffix("ms").or(text.strip_suffix('s'));
        number.is_some_and(|it| it.trim_end().parse::<f64>().is_ok())
    };
    let split = match name.strip_suffix(')') {
        Some(open) => open.rsplit_once(" ("),
        None => name.rsplit_once(' '),
    };
    split
        .filter(|(_, last)| is_duration(last))
        .map_or(name, |(name, _)| name)
}

/// The groups around the test that is being read, for a runner that shows them by indentation.
#[derive(Debug, Default)]
struct Groups(Vec<(usize, String)>);

impl Groups {
    /// Deeper groups are left out of names.
    const DEEPEST: usize = 32;

    fn enter(&mut self, indent: usize, name: &str) {
        self.0.retain(|(outer, _)| *outer < indent);
        if self.0.len() < Self::DEEPEST {
            self.0.push((indent, name.to_owned()));
        }
    }

    /// Such as `cart > total > adds tax`.
    fn full_name(&mut self, indent: usize, name: &str) -> String {
        self.0.retain(|(outer, _)| *outer < indent);
        let groups = self.0.iter().map(|(_, group)| group.as_str());
        Vec::from_iter(groups.chain([name])).join(" > ")
    }
}
