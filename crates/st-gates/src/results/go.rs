//! `go test`. A test's name is its package and its function, as in `shop/cart TestTotal/with_tax`.

use serde::Deserialize;

use super::{Format, TestResults, TestStatus, without_duration};

#[derive(Debug, Default)]
pub(super) struct Go {
    all: Option<TestResults>,
    /// The tests of the package whose own line has not come yet.
    package: TestResults,
    is_verbose: bool,
    has_panicked: bool,
}

/// A line of `go test -json`, which wraps one of the usual output.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    output: String,
}

impl Go {
    fn end_package(&mut self, name: &str, has_failed: bool) {
        let (tests, all) = (
            std::mem::take(&mut self.package),
            self.all.get_or_insert_default(),
        );
        for (test, status) in &tests.named {
            all.record(&format!("{name} {test}"), *status);
        }
        if has_failed && tests.failing().next().is_none() {
            all.record(name, TestStatus::NotLoaded);
        }
        all.is_uncounted |= !self.is_verbose;
        all.is_cut_short |= std::mem::take(&mut self.has_panicked);
    }
}

impl Format for Go {
    fn read(&mut self, line: &str) {
        if let Some(rest) = line.trim_start().strip_prefix("--- ") {
            let (word, name) = rest.split_once(": ").unwrap_or_default();
            let status = match word {
                "PASS" => TestStatus::Passed,
                "FAIL" => TestStatus::Failed,
                "SKIP" => TestStatus::Skipped,
                _ => return,
            };
            self.package.name(without_duration(name), status);
        } else if let Some(rest) = line.strip_prefix("ok  \t").or(line.strip_prefix("FAIL\t")) {
            let name = rest.split(['\t', ' ']).next().unwrap_or(rest);
            self.end_package(name, line.starts_with("FAIL"));
        } else if line.starts_with("=== RUN ") {
            self.is_verbose = true;
        } else if line.starts_with("panic: ") {
            self.has_panicked = true;
        } else if line.starts_with("{\"Time\"")
            && let Ok(event) = serde_json::from_str::<Event>(line)
        {
            self.read(event.output.trim_end());
        }
    }

    fn finish(self: Box<Self>) -> Option<TestResults> {
        self.all
    }
}
