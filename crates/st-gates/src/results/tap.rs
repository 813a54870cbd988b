//! TAP, and the `spec` reporter of `node --test`. Both report a group after the tests in it.

use super::{Format, Groups, TestResults, TestStatus, indented, without_duration};

/// Records only the innermost tests, and a group that failed although none of its tests did.
#[derive(Debug, Default)]
struct Nested {
    results: TestResults,
    groups: Groups,
    last_indent: usize,
    last_failed_indent: Option<usize>,
}

impl Nested {
    fn record(&mut self, indent: usize, name: &str, status: TestStatus) {
        let is_group = std::mem::replace(&mut self.last_indent, indent) > indent;
        let is_explained = self.last_failed_indent.is_some_and(|inner| inner > indent);
        if status.is_failure() {
            self.last_failed_indent = Some(indent);
        }
        let is_script = [".js", ".mjs", ".cjs", ".ts"]
            .iter()
            .any(|it| name.ends_with(it));
        if is_group && (is_explained || !status.is_failure()) {
            return;
        }
        if is_script && !name.contains(' ') {
            // Node reports a file that has no tests, or that could not be loaded, by its absolute path.
            let file = name.rsplit('/').next().unwrap_or(name);
            let status = if status.is_failure() {
                TestStatus::NotLoaded
            } else {
                status
            };
            self.results.record(file, status);
        } else {
            let name = self.groups.full_name(indent, name);
            self.results.record(&name, status);
        }
    }
}

/// Splits off a directive such as `# SKIP`, which overrides the `status`.
fn with_directive(text: &str, status: TestStatus) -> (&str, TestStatus) {
    let is_directive = |(at, _): &(usize, &str)| {
        let word = text[at + 1..].trim_start().get(..4).unwrap_or_default();
        !text[..*at].ends_with('\\')
            && ["skip", "todo"]
                .iter()
                .any(|it| word.eq_ignore_ascii_case(it))
    };
    match text.match_indices('#').find(is_directive) {
        Some((at, _)) => (text[..at].trim_end(), TestStatus::Skipped),
        None => (text, status),
    }
}

#[derive(Debug, Default)]
pub(super) struct Tap {
    nested: Nested,
    is_known: bool,
    planned: u64,
    reported: u64,
    /// The indentation of a block of diagnostics that is open.
    block: Option<usize>,
}

impl Format for Tap {
    fn read(&mut self, line: &str) {
        let (indent, line) = indented(line);
        self.block
            .take_if(|block| indent < *block || (indent == *block && line == "..."));
        if self.block.is_some() {
            return;
        }
        let (rest, status) = match line.strip_prefix("not ") {
            Some(rest) => (rest, TestStatus::Failed),
            None => (line, TestStatus::Passed),
        };
        if let Some(rest) = rest.strip_prefix("ok ").filter(|it| !it.starts_with(" \t")) {
            let text = rest.trim_start_matches(|c: char| c.is_ascii_digit());
            let number = &rest[..rest.len() - text.len()];
            let (name, status) = with_directive(text.trim_start_matches([' ', '-']), status);
            let name = name
                .split(" # time=")
                .next()
                .unwrap_or(name)
                .replace("\\#", "#");
            self.reported += u64::from(indent == 0);
            self.nested
                .record(indent, if name.is_empty() { number } else { &name }, status);
        } else if let Some(name) = line.strip_prefix("# Subtest: ") {
            self.nested.groups.enter(indent, &name.replace("\\#", "#"));
        } else if line == "---" && indent > 0 {
            self.block = Some(indent);
        } else if let Some(Ok(count)) = line.strip_prefix("1..").map(str::parse::<u64>) {
            self.is_known |= indent == 0;
            self.planned = self
                .planned
                .saturating_add(if indent == 0 { count } else { 0 });
        } else if line.starts_with("TAP version ") {
            self.is_known = true;
        } else if line.starts_with("Bail out!") {
            self.nested.results.is_cut_short = true;
        }
    }

    fn finish(self: Box<Self>) -> Option<TestResults> {
        let mut results = self.nested.results;
        results.is_cut_short |= self.reported < self.planned;
        self.is_known.then_some(results)
    }
}

#[derive(Debug, Default)]
pub(super) struct NodeSpec {
    nested: Nested,
    is_known: bool,
    /// The failures are listed again at the end, without their groups.
    is_repeating: bool,
}

impl Format for NodeSpec {
    fn read(&mut self, line: &str) {
        let (indent, line) = indented(line);
        if line.starts_with(|c: char| c.is_ascii()) {
            self.is_repeating &= !line.starts_with("> ");
            return;
        }
        let (mark, text) = line.split_once(' ').unwrap_or_default();
        let status = match mark {
            "✖" if text == "failing tests:" => return self.is_repeating = true,
            "ℹ" => return self.is_known |= text.starts_with("tests "),
            "▶" => return self.nested.groups.enter(indent, text),
            "✔" => TestStatus::Passed,
            "✖" => TestStatus::Failed,
            "﹣" | "⚠" => TestStatus::Skipped,
            _ => return,
        };
        self.is_repeating &= status != TestStatus::Passed;
        if !self.is_repeating {
            let (text, status) = with_directive(text, status);
            // The reason for a skip stands where the word would.
            let text = text.rfind("ms) # ").map_or(text, |at| &text[..at + 3]);
            self.nested.record(indent, without_duration(text), status);
        }
    }

    fn finish(self: Box<Self>) -> Option<TestResults> {
        self.is_known.then_some(self.nested.results)
    }
}
