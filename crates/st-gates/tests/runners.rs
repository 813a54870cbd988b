//! Reading the results of real test runners. Each suite has two tests that pass, one that fails and one
//! that is skipped.

use std::fmt::Write;

use st_gates::{Context, Exec, Gate, Outcome, TestReader, TestResults, TestStatus, Verdict};
use st_test_support::Scratch;

struct Project(Scratch);

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Scratch::new();
        for (path, text) in files {
            scratch.write(scratch.project().join(path), text);
        }
        Self(scratch)
    }

    fn context(&self) -> Context {
        Context::new(self.0.project()).with_env(self.0.env().clone())
    }

    async fn check(&self, command: &str) -> Outcome {
        Exec::new("tests", command).check(&self.context()).await
    }

    async fn results(&self, command: &str) -> TestResults {
        let outcome = self.check(command).await;
        outcome
            .tests
            .unwrap_or_else(|| panic!("none read from:\n{}", outcome.evidence))
    }

    /// `verbose` commands name every test, and `quiet` ones only the one that fails.
    async fn reports(&self, failing: &str, quiet: &[&str], verbose: &[&str]) {
        for command in quiet.iter().chain(verbose) {
            let results = self.results(command).await;
            assert_eq!(
                results.to_string(),
                "1 failed, 2 passed, 1 skipped",
                "{command}"
            );
            assert_eq!(Vec::from_iter(results.failing()), [failing], "{command}");
            assert_eq!(
                results.names_all(),
                verbose.contains(command),
                "{command}: {results:?}"
            );
        }
    }

    async fn cannot_load(&self, command: &str, name: &str) {
        let results = self.results(command).await;
        assert_eq!(
            results.named.get(name),
            Some(&TestStatus::NotLoaded),
            "{results:?}"
        );
    }
}

const PYTHON: &str = r#"import unittest
class T(unittest.TestCase):
    def test_one(self):
        "A docstring moves the status to the next line."
    def test_two(self): print("FAILED for show")
    def test_bad(self):
        for n in (1, 2):
            with self.subTest(n=n): self.fail()
    @unittest.skip("later")
    def test_later(self): pass
"#;

#[tokio::test]
#[ignore = "needs pytest; run cargo xtask test"]
async fn pytest() {
    let project = Project::with(&[
        ("test_a.py", PYTHON),
        (
            "ids.py",
            "import pytest\n@pytest.mark.parametrize('x', ['a - b'])\ndef test_p(x): assert not x",
        ),
        ("broken.py", "import nothing"),
    ]);
    let (quiet, verbose) = (
        ["pytest", "pytest -q --color=yes"],
        ["pytest -v", "pytest -rA"],
    );
    project
        .reports("test_a.py::T::test_bad", &quiet, &verbose)
        .await;
    assert!(
        project
            .results("pytest ids.py")
            .await
            .failing()
            .eq(["ids.py::test_p[a - b]"])
    );
    project.cannot_load("pytest broken.py", "broken.py").await;
    assert!(
        project
            .results("pytest -x ids.py test_a.py")
            .await
            .is_cut_short
    );
    assert!(project.results("pytest && ./next").await.is_cut_short);
    assert_eq!(
        project.results("pytest -k nothing").await.to_string(),
        "none ran"
    );
}

#[tokio::test]
#[ignore = "needs Python; run cargo xtask test"]
async fn unittest() {
    let project = Project::with(&[("test_a.py", PYTHON), ("broken.py", "import nothing")]);
    project
        .reports(
            "test_a.T.test_bad",
            &["python3 -m unittest"],
            &["python3 -m unittest -bv"],
        )
        .await;
    project
        .cannot_load("python3 -m unittest broken", "broken")
        .await;
}

#[tokio::test]
#[ignore = "needs nextest; run cargo xtask test"]
async fn cargo() {
    let project = Project::with(&[
        (
            "Cargo.toml",
            "[package]\nname = 'a'\nedition = '2021'\n[workspace]",
        ),
        (
            "src/lib.rs",
            "#[test] fn one() {} #[test] fn bad() { panic!() } #[test] #[ignore] fn later() {}",
        ),
        (
            "tests/more.rs",
            "#[test] #[should_panic] fn two() { panic!() }",
        ),
    ]);
    project
        .reports(
            "bad",
            &["cargo test -q --no-fail-fast"],
            &["cargo test --no-fail-fast"],
        )
        .await;
    // The variables of the nextest that runs this test would configure the inner one.
    let nextest = "env -u NEXTEST_PROFILE cargo nextest run --no-fail-fast";
    project.reports("a bad", &[], &[nextest]).await;

    assert!(project.results("cargo test").await.is_cut_short);
    let all = Exec::new("tests", "cargo test -- --nocapture");
    let all = all
        .check(&project.context().with_all_tests(true))
        .await
        .tests
        .unwrap();
    assert_eq!((all.passed, all.is_cut_short), (2, false));
}

const JAVASCRIPT: &str = "describe('sum', () => {
  it('one', () => {}); it('bad # 1', () => { throw new Error('not ok 9') }); it.skip('later', () => {});
  describe('inner', () => { it('two', () => {}) }) })";

#[tokio::test]
#[ignore = "needs Node.js; run cargo xtask test"]
async fn node() {
    let suite = format!("const {{describe, it}} = require('node:test');\n{JAVASCRIPT}");
    let project = Project::with(&[("a.test.js", &suite), ("broken.js", "require('nothing')")]);
    let commands = [
        "node --test --test-reporter=tap",
        "node --test --test-reporter=spec",
    ];
    project.reports("sum > bad # 1", &[], &commands).await;
    project
        .cannot_load("node --test broken.js", "broken.js")
        .await;
}

#[tokio::test]
#[ignore = "needs jest and vitest; run cargo xtask test"]
async fn jest_and_vitest() {
    let project = Project::with(&[("a.test.js", JAVASCRIPT), ("package.json", "{}")]);
    let quiet = ["jest --verbose=false", "vitest run --globals"];
    let verbose = ["jest --colors", "vitest run --globals --reporter=verbose"];
    project
        .reports("a.test.js > sum > bad # 1", &quiet, &verbose)
        .await;
    project
        .0
        .write(project.0.project().join("b.test.js"), "require('nothing')");
    project.cannot_load("jest", "b.test.js").await;
    project
        .cannot_load("vitest run --globals", "b.test.js")
        .await;
}

#[tokio::test]
#[ignore = "needs Go; run cargo xtask test"]
async fn go() {
    let suite = "package m\nimport \"testing\"\nfunc TestOne(t *testing.T) {}\nfunc TestTwo(t *testing.T) {}
        func TestBad(t *testing.T) { t.Fail() }\nfunc TestLater(t *testing.T) { t.Skip() }";
    let project = Project::with(&[
        ("go.mod", "module m\ngo 1.20"),
        ("a_test.go", suite),
        ("broken/b_test.go", "package broken\nvar a = nothing"),
    ]);
    project
        .reports("m TestBad", &[], &["go test -v", "go test -json"])
        .await;
    let quiet = project.results("go test").await;
    assert!(quiet.is_uncounted && quiet.failing().eq(["m TestBad"]));
    project.cannot_load("go test ./...", "m/broken").await;
}

#[tokio::test]
#[ignore = "needs pytest; run cargo xtask test"]
async fn a_junit_report_counts_only_if_this_run_wrote_it() {
    let passing = r#"<testsuite><testcase name="a"/></testsuite>"#;
    let project = Project::with(&[("test_a.py", PYTHON), ("out/junit.xml", passing)]);
    let check = async |command, report| {
        Exec::new("tests", command)
            .report(report)
            .check(&project.context())
            .await
    };
    assert_eq!(
        check("true", "out/junit.xml").await.reason,
        "its report out/junit.xml was not written"
    );
    let torn = check("echo '<testsuite><testcase>' >torn.xml", "torn.xml").await;
    assert!(
        torn.reason
            .starts_with("its report torn.xml is no JUnit XML"),
        "{}",
        torn.reason
    );
    for report in ["out/junit.xml", "out"] {
        let outcome = check(
            "sh -c 'pytest --junitxml=out/junit.xml >/dev/null; true'",
            report,
        )
        .await;
        assert_eq!(outcome.verdict, Verdict::Fail);
        assert!(outcome.tests.unwrap().failing().eq(["test_a.T::test_bad"]));
    }
}

#[tokio::test]
#[ignore = "needs pytest; run cargo xtask test"]
async fn a_pipe_hides_no_failure_and_an_expected_one_passes() {
    let project = Project::with(&[("test_a.py", PYTHON)]);
    for (command, verdict) in [
        ("pytest | tee log", Verdict::Fail),
        ("true && pytest 2>&1 | tee log >/dev/null", Verdict::Fail),
        ("pytest --no-such-option 2>&1 | tail -1", Verdict::Fail),
        ("pytest; echo done", Verdict::Fail),
        ("pytest -k one | tee log", Verdict::Pass),
        ("pytest -k one | head -1", Verdict::Pass),
        ("! pytest", Verdict::Pass),
        ("pytest | tee log || true", Verdict::Pass),
        ("echo unknown; false | cat", Verdict::Pass),
    ] {
        assert_eq!(project.check(command).await.verdict, verdict, "{command}");
    }
    let outcome = project.check("pytest").await;
    assert_eq!(
        outcome.reason,
        "1 test failed (test_a.py::T::test_bad); exited with status 1"
    );
    assert!(
        outcome
            .evidence
            .to_string()
            .starts_with("failing:\n  test_a.py::T::test_bad\n")
    );
}

#[tokio::test]
async fn tests_are_read_from_the_part_of_the_output_that_is_left_out() {
    let command = "seq 5000 | sed 's/.*/ok & - a test/'; echo not ok 5001 - middle; seq 9000; echo 1..5001; exit 1";
    let outcome = Project::with(&[]).check(command).await;
    assert!(
        !outcome.evidence["output"]
            .as_str()
            .unwrap()
            .contains("middle")
    );
    assert_eq!(outcome.tests.unwrap().to_string(), "1 failed, 5000 passed");
}

proptest::proptest! {
    #[test]
    fn the_results_do_not_depend_on_where_the_output_is_cut(count in 1..20_u64, size in 1..40_usize) {
        let mut output = format!("1..{count}\r\n");
        (0..count).for_each(|n| write!(output, "ok {n} - größe {n}\r\n").unwrap());
        let mut reader = TestReader::new();
        output.as_bytes().chunks(size).for_each(|bytes| reader.push(bytes));
        let results = reader.finish().unwrap();
        assert!(results.passed == count && results.names_all() && results.named.contains_key("größe 0"));
    }

    #[test]
    fn any_output_can_be_read(output in r"(ok|not ok|FAILED|FAIL|test|Tests:|--- |✔|●|1\.\.|::|[ \[\]()#é\n\t-]){0,30}") {
        let mut reader = TestReader::new();
        reader.push(output.as_bytes());
        assert!(reader.finish().is_none_or(|it| it.failed >= it.failing().count() as u64));
    }
}
