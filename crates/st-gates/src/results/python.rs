//! pytest and unittest.

use super::{Format, TestResults, TestStatus};

#[derive(Debug, Default)]
pub(super) struct Pytest {
    results: TestResults,
    has_summary: bool,
    /// The summary counts these as failures, on top of the tests that they belong to.
    failed_subtests: u64,
}

fn status_of(word: &str) -> Option<TestStatus> {
    match word {
        "PASSED" | "XPASS" => Some(TestStatus::Passed),
        "FAILED" | "ERROR" => Some(TestStatus::Failed),
        "SKIPPED" | "XFAIL" => Some(TestStatus::Skipped),
        _ => None,
    }
}

/// The test's id at the start of `text`. Its parameters, in brackets, may hold anything.
fn node_id(text: &str) -> &str {
    let plain = text.find(" - ").unwrap_or(text.len());
    match text[..plain].find('[') {
        Some(open) => text[open..]
            .find("] - ")
            .map_or(text, |at| &text[..=open + at]),
        None => &text[..plain],
    }
}

impl Pytest {
    fn name(&mut self, id: &str, status: TestStatus) {
        if id.contains("::") {
            self.results.name(id, status);
        } else if status == TestStatus::Failed && id.ends_with(".py") {
            self.results.name(id, TestStatus::NotLoaded);
        }
    }
}

impl Format for Pytest {
    fn read(&mut self, line: &str) {
        // With several processes, a line starts like `[gw0] [ 50%]`.
        let shared = line.strip_prefix("[gw").and_then(|it| it.split_once("%] "));
        let line = shared.map_or(line, |(_, rest)| rest);
        let (first, rest) = line.split_once(' ').unwrap_or_default();
        if let Some(status) = status_of(first) {
            self.name(node_id(rest), status);
        } else if first.starts_with("SUBFAIL") {
            let id = line.split_once(") ").or(line.split_once("] "));
            self.failed_subtests += 1;
            self.name(node_id(id.map_or(rest, |(_, id)| id)), TestStatus::Failed);
        } else if first.contains("::") {
            let word = |(at, _)| Some((at, status_of(line[at + 1..].split(' ').next()?)?));
            if let Some((at, status)) = line.rmatch_indices(' ').find_map(word) {
                let id = &line[..at];
                self.name(id.split(" <- ").next().unwrap_or(id), status);
            }
        } else if first.starts_with("!!") {
            self.results.is_cut_short = true;
        } else if first.starts_with(|c: char| c == '=' || c == 'n' || c.is_ascii_digit())
            && let Some((counts, time)) = line.trim_matches(['=', ' ']).rsplit_once(" in ")
            && let Some((seconds, _)) = time.split_once('s')
            && seconds.trim_end().parse::<f64>().is_ok()
        {
            self.has_summary |= self.results.count_summary(counts, ',')
                || counts == "no tests ran"
                || [" deselected", " warning"]
                    .iter()
                    .any(|it| counts.contains(it));
        }
    }

    fn finish(mut self: Box<Self>) -> Option<TestResults> {
        let results = &mut self.results;
        if self.failed_subtests > 0 {
            let ran = (results.passed.saturating_add(results.failed))
                .saturating_sub(self.failed_subtests);
            results.failed = results.failing().count() as u64;
            results.passed = ran.saturating_sub(results.failed);
        }
        results.is_uncounted = !self.has_summary;
        let has_ids = results.named.keys().any(|id| id.contains(".py"));
        (self.has_summary || has_ids).then_some(self.results)
    }
}

#[derive(Debug, Default)]
pub(super) struct Unittest {
    all: Option<TestResults>,
    /// The run whose summary has not come yet.
    current: TestResults,
    /// From the line before the summary.
    ran: Option<u64>,
    /// With `-v`, a test whose status comes after its docstring or its output.
    open: Option<String>,
}

/// Reads `test_tax (cart.Total.test_tax)`, and says whether that is one test and not a module or a class.
fn dotted_name(text: &str) -> Option<(String, bool)> {
    let (method, rest) = text.split_once(" (").filter(|it| !it.0.contains(' '))?;
    let (path, _) = rest.split_once(')').filter(|it| !it.0.contains(' '))?;
    Some(if path.starts_with("unittest.loader.") {
        (method.to_owned(), false)
    } else if method.starts_with("setUp") || method.starts_with("tearDown") {
        (path.to_owned(), false)
    } else if path.ends_with(&format!(".{method}")) {
        (path.to_owned(), true)
    } else {
        (format!("{path}.{method}"), true)
    })
}

impl Unittest {
    fn end_run(&mut self, ran: u64, summary: &str) {
        let mut results = std::mem::take(&mut self.current);
        let details = summary.split_once('(').unwrap_or_default().1;
        for (what, count) in details
            .split([',', ')'])
            .filter_map(|it| it.split_once('='))
        {
            if matches!(what.trim(), "skipped" | "expected failures") {
                results.count(TestStatus::Skipped, count.parse().unwrap_or(0));
            }
        }
        // The summary's own number counts each subtest that failed.
        let at_least = u64::from(summary.starts_with("FAILED"));
        results.failed = at_least.max(results.failing().count() as u64);
        results.passed = ran
            .saturating_sub(results.failed)
            .saturating_sub(results.skipped);
        self.all.get_or_insert_default().add(results);
    }
}

impl Format for Unittest {
    fn read(&mut self, line: &str) {
        if let Some(ran) = self.ran.take()
            && ["OK", "FAILED", "NO TESTS RAN"]
                .iter()
                .any(|it| line.starts_with(it))
        {
            self.end_run(ran, line);
        } else if let Some(rest) = line.strip_prefix("Ran ") {
            self.ran = rest.split_once(" test").and_then(|it| it.0.parse().ok());
        } else if let Some(rest) = line.strip_prefix("FAIL: ").or(line.strip_prefix("ERROR: ")) {
            match dotted_name(rest) {
                Some((name, true)) => self.current.name(&name, TestStatus::Failed),
                Some((name, false)) => self.current.name(&name, TestStatus::NotLoaded),
                None => {}
            }
        } else {
            if line.starts_with("test")
                && let Some((name, true)) = dotted_name(line)
            {
                self.open = Some(name);
            }
            let Some(name) = &self.open else { return };
            let status = match line.rsplit_once(" ... ").map_or(line, |(_, word)| word) {
                "ok" => TestStatus::Passed,
                word if word.starts_with("skipped") || word == "expected failure" => {
                    TestStatus::Skipped
                }
                "FAIL" | "ERROR" | "unexpected success" => TestStatus::Failed,
                _ => return,
            };
            self.current.name(name, status);
            self.open = None;
        }
    }

    fn finish(self: Box<Self>) -> Option<TestResults> {
        self.all
    }
}
