//! What a shell script runs, as far as its text tells.

mod exit_status;
mod split;

use std::ops::Range;

/// The commands in a script for `sh`.
///
/// It expands nothing and refuses nothing, so that it also reads a recipe of a `Makefile`.
///
/// ```
/// let script = st_gates::Script::parse("cd api && CI=1 uv run pytest -q 2>&1 | tee log");
/// assert_eq!(script.steps()[1].words, ["pytest", "-q"]);
/// assert!(script.steps()[1].runs_tests());
/// assert!(script.hides_exit_status());
/// ```
#[derive(Clone, Debug)]
pub struct Script {
    text: String,
    steps: Vec<Step>,
}

/// One simple command of a [`Script`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// The program and its arguments, without variables, redirections, and wrappers such as `env` or `npx`.
    pub words: Vec<String>,
    /// Its output goes to another command that examines it, as in `./hello | grep hello`.
    pub is_examined: bool,
    /// The files that it reads with `<`.
    pub inputs: Vec<String>,
    span: Range<usize>,
    /// It stands after `!`, `if`, `while` or `until`, so the script expects that it may fail.
    is_condition: bool,
    /// It opens a block in braces or a subshell.
    opens_block: bool,
    next: Joint,
}

/// What joins a step to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Joint {
    Pipe,
    And,
    Or,
    Then,
    /// A bracket, or the end.
    None,
}

impl Script {
    /// Splits `text` into its commands.
    pub fn parse(text: &str) -> Self {
        let mut steps = split::split(text);
        for at in (1..steps.len()).rev() {
            let is_examined = steps[at].is_examined || !steps[at].only_shows();
            let before = &mut steps[at - 1];
            before.is_examined |= before.next == Joint::Pipe && is_examined;
        }
        Self {
            text: text.to_owned(),
            steps,
        }
    }

    /// Its commands, in the order in which they are written.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The script with `--no-fail-fast` for Cargo, which otherwise stops at the first program that fails.
    pub(crate) fn without_fail_fast(&self) -> String {
        let mut text = self.text.clone();
        for step in self.steps.iter().rev().filter(|it| it.program() == "cargo") {
            let own = &self.text[step.span.clone()];
            let end = [" nextest run", " test"]
                .iter()
                .find_map(|it| Some(own.find(it)? + it.len()));
            if let Some(end) = end.filter(|_| step.runs_tests() && !own.contains("fail")) {
                text.insert_str(step.span.start + end, " --no-fail-fast");
            }
        }
        text
    }
}

impl Step {
    /// The program's name, without its folder.
    pub fn program(&self) -> &str {
        let first = self.words.first().map_or("", String::as_str);
        first.rsplit('/').next().unwrap_or(first)
    }

    /// Whether it is a known test runner, or the `test` command of a build tool.
    pub fn runs_tests(&self) -> bool {
        let args = self.words.get(1..).unwrap_or_default();
        let has = |words: &[&str]| args.iter().any(|it| words.contains(&it.as_str()));
        match self.program() {
            "pytest" | "py.test" | "tox" | "nox" | "jest" | "vitest" | "mocha" | "ava" | "tap"
            | "prove" | "bats" | "rspec" | "phpunit" | "ctest" | "gotestsum" | "cargo-nextest" => {
                true
            }
            "node" | "tsx" => has(&["--test"]),
            "cargo" => has(&["test", "nextest"]) && !has(&["--no-run"]),
            "go" | "npm" | "pnpm" | "yarn" | "bun" | "deno" | "make" | "just" | "mvn"
            | "gradle" | "gradlew" | "dotnet" | "mix" | "swift" | "zig" => {
                has(&["test", "jest", "vitest"])
            }
            name => {
                (name.starts_with("python") || name == "coverage") && has(&["pytest", "unittest"])
            }
        }
    }

    /// Whether it passes its input on for people to read, and decides nothing by it.
    fn only_shows(&self) -> bool {
        match self.program() {
            "tee" | "cat" | "tail" | "head" | "sed" | "sort" | "cut" | "tr" | "ts" => true,
            "grep" => self.words.iter().any(|it| it == "-v"),
            _ => false,
        }
    }
}
