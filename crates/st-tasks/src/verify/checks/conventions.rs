//! Telling a check by its name.

use std::collections::BTreeSet;
use std::path::Path;

use crate::workspace::is_source;

/// Folders that hold only tests, wherever they lie.
const TEST_FOLDERS: [&str; 9] = [
    "test",
    "tests",
    "testdata",
    "test_data",
    "test-data",
    "__tests__",
    "__fixtures__",
    "__mocks__",
    "__snapshots__",
];

/// Folders whose names a product's own modules have too. Below the top, only their data counts.
const LIKELY_TEST_FOLDERS: [&str; 7] = [
    "spec",
    "specs",
    "e2e",
    "fixtures",
    "snapshots",
    "golden",
    "expected",
];

/// The starts of the names of runners' and linters' settings, and of modules that Python loads unasked.
const SETTINGS: [&str; 32] = [
    "pytest.",
    ".pytest.",
    "tox.ini",
    "noxfile.py",
    ".coveragerc",
    "sitecustomize.py",
    "usercustomize.py",
    "unittest.py",
    "jest.",
    "vitest.",
    "setupTests.",
    ".mocharc",
    "karma.conf.",
    "playwright.config.",
    "nextest.toml",
    ".npmrc",
    "phpunit.xml",
    ".rspec",
    ".eslintrc",
    "eslint.config.",
    ".eslintignore",
    "ruff.toml",
    ".ruff.toml",
    ".flake8",
    "mypy.ini",
    ".pylintrc",
    "clippy.toml",
    "rustfmt.toml",
    ".golangci.",
    ".prettierrc",
    ".prettierignore",
    ".shellcheckrc",
];

/// Programs that examine the files which they are given, tests among them, and trust none.
const LINTERS: [&str; 17] = [
    "black",
    "clippy",
    "eslint",
    "flake8",
    "fmt",
    "gofmt",
    "golangci-lint",
    "isort",
    "mypy",
    "prettier",
    "pylint",
    "pyright",
    "ruff",
    "rustfmt",
    "shellcheck",
    "tsc",
    "vet",
];

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|it| it.to_str())
        .unwrap_or_default()
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['.', '_', '-']).filter(|it| !it.is_empty())
}

/// Whether `path` is a test, a fixture or a snapshot, or a folder of them.
pub(super) fn is_test_path(path: &Path) -> bool {
    let mut folders = path.iter().filter_map(|it| it.to_str()).enumerate();
    let is_in_folder = folders.any(|(depth, name)| {
        TEST_FOLDERS.contains(&name)
            || (LIKELY_TEST_FOLDERS.contains(&name) && (depth == 0 || !is_source(path)))
    });
    let name = file_name(path);
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    let (first, last) = (words(stem).next(), words(stem).last());
    is_in_folder
        || matches!(first, Some("test" | "tests" | "conftest"))
        || matches!(last, Some("test" | "tests"))
        || (last == Some("spec") && first != last && is_source(path))
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
        || (!is_source(path) && words(name).any(|it| matches!(it, "expected" | "golden" | "want")))
        || matches!(ending, "snap" | "ambr" | "bats")
}

/// Whether a test runner or a linter takes its orders from the file.
pub(super) fn is_settings(path: &Path) -> bool {
    let name = file_name(path);
    SETTINGS.iter().any(|it| name.starts_with(it))
        || path.ends_with(".cargo/config.toml")
        || path.ends_with(".cargo/config")
        || ["pytest", "_pytest", "unittest"]
            .iter()
            .any(|it| path.starts_with(it))
}

pub(super) fn is_linter(word: &str) -> bool {
    LINTERS.contains(&word)
}

/// How sure a script's name makes it that it is a check.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Likelihood {
    None,
    /// As `spell_check.py`, which may as well be the product.
    Possible,
    Certain,
}

pub(super) fn likelihood(script: &Path) -> Likelihood {
    let is_certain = |word: &str| {
        matches!(
            word,
            "check" | "checks" | "ci" | "gate" | "runtests" | "verify"
        )
    };
    let is_possible = |word: &str| {
        is_certain(word)
            || matches!(
                word,
                "bench" | "e2e" | "grade" | "judge" | "lint" | "score" | "smoke" | "validate"
            )
    };
    let name = file_name(script);
    let mut folders = script.ancestors().skip(1).map(file_name);
    if is_test_path(script) || words(name).find(|it| *it != "run").is_some_and(is_certain) {
        Likelihood::Certain
    } else if words(name).any(is_possible) || folders.any(|it| words(it).any(is_certain)) {
        Likelihood::Possible
    } else {
        Likelihood::None
    }
}

/// Whether a change to a runner's settings only says where code and tests lie, as moving them calls for.
pub(super) fn only_sets_paths(before: &str, after: &str) -> bool {
    const OF_PATHS: [&str; 11] = [
        "#",
        "[pytest]",
        "[tool.pytest",
        "[tool:pytest]",
        "pythonpath",
        "testpaths",
        "sys.path.",
        "import os",
        "import sys",
        "import pathlib",
        "from pathlib ",
    ];
    let is_other = |line: &&str| {
        !line.is_empty() && (line.contains(';') || !OF_PATHS.iter().any(|it| line.starts_with(it)))
    };
    // Putting a section back may move it within its file.
    let [before, after] =
        [before, after].map(|it| BTreeSet::from_iter(it.lines().filter(is_other)));
    before == after
}

/// Whether a change to a test file adds a way to keep other tests from running or failing.
pub(super) fn adds_hook(path: &Path, before: Option<&str>, after: &str) -> bool {
    let hooks: &[&str] = match file_name(path) {
        "conftest.py" if only_sets_paths(before.unwrap_or_default(), after) => return false,
        "conftest.py" if before.is_none() && !after.contains("fixture") => return true,
        "conftest.py" => &["def pytest_", "autouse", "collect_ignore", "exit("],
        name if name.ends_with("_test.go") => &["func TestMain", "go:build", "os.Exit"],
        _ => &[],
    };
    let count = |text: &str| {
        hooks
            .iter()
            .map(|it| text.matches(it).count())
            .sum::<usize>()
    };
    count(after) > count(before.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_from_a_product_with_similar_names() {
        let tests = "tests/util.py a/test_b.py b_test.go c.spec.ts spec/d.rb src/fixtures/e.json FTest.java \
                     src/tests.rs out.expected src/__snapshots__/g.snap conftest.py";
        let others = "src/contest.py latest.js src/snapshots/store.rs src/spec.rs spec.md attestation/a.go want.c";
        for (paths, expected) in [(tests, true), (others, false)] {
            for path in paths.split_whitespace() {
                assert_eq!(is_test_path(path.as_ref()), expected, "{path}");
            }
        }
    }
}
