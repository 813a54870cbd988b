//! `cargo test` and nextest.

use super::{Format, TestResults, TestStatus};

#[derive(Debug, Default)]
pub(super) struct Libtest {
    results: TestResults,
    /// Test programs that have begun, and that have given their summary.
    begun: u64,
    ended: u64,
    /// Cargo's line after a test program that failed. It stops there unless it has `--no-fail-fast`.
    has_stopped: bool,
}

impl Libtest {
    fn name(&mut self, name: &str, status: TestStatus) {
        // A doctest's line changes with any edit above it.
        let name = name.split(" (line ").next().unwrap_or(name);
        self.results
            .name(name.trim_end_matches(" - should panic"), status);
    }
}

impl Format for Libtest {
    fn read(&mut self, line: &str) {
        if let Some(summary) = line.strip_prefix("test result: ") {
            let counts = summary.split_once(". ").unwrap_or_default().1;
            self.ended += u64::from(self.results.count_summary(counts, ';'));
        } else if let Some(rest) = line.strip_prefix("test ") {
            let (name, word) = rest.split_once(" ... ").unwrap_or_default();
            match word.split([',', ' ']).next() {
                Some("ok") => self.name(name, TestStatus::Passed),
                Some("FAILED") => self.name(name, TestStatus::Failed),
                Some("ignored") => self.name(name, TestStatus::Skipped),
                _ => {}
            }
        } else if let Some(rest) = line.strip_prefix("running ") {
            let count = rest.strip_suffix(" tests").or(rest.strip_suffix(" test"));
            self.begun += u64::from(count.is_some_and(|it| it.parse::<u64>().is_ok()));
        } else if let Some(name) = line.strip_suffix(" --- FAILED") {
            self.name(name, TestStatus::Failed);
        } else if let Some(error) = line.strip_prefix("error: ") {
            if error.starts_with("test failed") {
                self.has_stopped = true;
            } else if error.ends_with(" target failed:") || error.ends_with(" targets failed:") {
                self.has_stopped = false;
            }
        }
    }

    fn finish(mut self: Box<Self>) -> Option<TestResults> {
        self.results.is_cut_short = self.has_stopped || self.ended < self.begun;
        let is_known = self.ended > 0 || (self.begun > 0 && !self.results.named.is_empty());
        is_known.then_some(self.results)
    }
}

#[derive(Debug, Default)]
pub(super) struct Nextest {
    results: TestResults,
    has_summary: bool,
}

impl Format for Nextest {
    fn read(&mut self, line: &str) {
        // The words are right-aligned in twelve columns, before a time in brackets.
        let Some((word, rest)) = line.split_at_checked(12) else {
            return;
        };
        let Some((_, rest)) = rest.strip_prefix(" [").and_then(|it| it.split_once("] ")) else {
            return;
        };
        let status = match word.rsplit(' ').next().unwrap_or_default() {
            "Summary" => {
                let (ran, counts) = rest.split_once(" run: ").unwrap_or_default();
                self.results.is_cut_short |= ran.contains('/');
                self.has_summary |= self.results.count_summary(counts, ',');
                return;
            }
            "PASS" | "LEAK" => TestStatus::Passed,
            "SKIP" => TestStatus::Skipped,
            "FAIL" | "TIMEOUT" | "TMT" | "ABORT" | "LEAK-FAIL" => TestStatus::Failed,
            signal if signal.starts_with("SIG") => TestStatus::Failed,
            _ => return,
        };
        let counter = rest.strip_prefix('(').and_then(|it| it.split_once(") "));
        let name = counter.map_or(rest, |(_, name)| name);
        // Of a test's tries, the last counts.
        if word.contains("TRY") {
            self.results.named.remove(name);
        }
        self.results.name(name, status);
    }

    fn finish(self: Box<Self>) -> Option<TestResults> {
        self.has_summary.then_some(self.results)
    }
}
