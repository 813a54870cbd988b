//! jest and vitest. Both name a test by its file and its groups, as in `cart.test.js > total > adds tax`.

use super::{Format, Groups, TestResults, TestStatus, indented, without_duration};

#[derive(Debug, Default)]
pub(super) struct Jest {
    results: TestResults,
    has_summary: bool,
    file: String,
    groups: Groups,
    /// The list of the file's tests is over, and the failures follow.
    is_in_details: bool,
}

impl Format for Jest {
    fn read(&mut self, line: &str) {
        let (indent, text) = indented(line);
        let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
        match (indent, first) {
            (0 | 1, "PASS" | "FAIL") => {
                let file = rest.split(" (").next().unwrap_or(rest);
                self.file = file.trim().trim_start_matches("./").to_owned();
                self.groups.enter(0, &self.file);
                self.is_in_details = false;
            }
            (0, "Tests:") if rest.ends_with(" total") => {
                self.results.count_summary(rest, ',');
                self.has_summary = true;
            }
            // As in `1 failed, 1 of 3 total`.
            (0, "Test") if rest.starts_with("Suites:") => {
                self.results.is_cut_short |= rest.contains(" of ") && !rest.contains("skipped");
            }
            _ if self.file.is_empty() => {}
            (2, "●") => {
                self.is_in_details = true;
                match rest {
                    "Console" => {}
                    "Test suite failed to run" => {
                        self.results.name(&self.file, TestStatus::NotLoaded)
                    }
                    _ => {
                        let name = format!("{} > {}", self.file, rest.replace(" › ", " > "));
                        self.results.name(&name, TestStatus::Failed);
                    }
                }
            }
            _ if self.is_in_details || indent < 2 => {}
            (_, "✓" | "√") => {
                let name = self.groups.full_name(indent, without_duration(rest));
                self.results.name(&name, TestStatus::Passed);
            }
            (_, "○" | "✎") => {
                let name = self
                    .groups
                    .full_name(indent, rest.split_once(' ').unwrap_or_default().1);
                self.results.name(&name, TestStatus::Skipped);
            }
            // A failure is named in the details.
            (_, "✕" | "×") => {}
            _ => self.groups.enter(indent, text),
        }
    }

    fn finish(self: Box<Self>) -> Option<TestResults> {
        self.has_summary.then_some(self.results)
    }
}

#[derive(Debug, Default)]
pub(super) struct Vitest {
    results: TestResults,
    has_summary: bool,
}

impl Format for Vitest {
    fn read(&mut self, line: &str) {
        let (indent, text) = indented(line);
        let (first, rest) = text.split_once(' ').unwrap_or_default();
        let rest = rest.trim_start();
        match (indent, first) {
            (1, "FAIL") => match rest.strip_suffix(" ]").and_then(|it| it.rsplit_once(" [ ")) {
                Some((file, _)) => self.results.name(file, TestStatus::NotLoaded),
                None => self.results.name(rest, TestStatus::Failed),
            },
            // Only the verbose reporter gives the whole name of a test that did not fail.
            (1, "✓") if rest.contains(" > ") => {
                self.results
                    .name(without_duration(rest), TestStatus::Passed);
            }
            (1, "↓" | "□") if rest.contains(" > ") => {
                self.results.name(rest, TestStatus::Skipped)
            }
            (1.., "Tests") => {
                self.has_summary |= self.results.count_summary(rest, '|') || rest == "no tests";
            }
            _ => {}
        }
    }

    fn finish(self: Box<Self>) -> Option<TestResults> {
        self.has_summary.then_some(self.results)
    }
}
