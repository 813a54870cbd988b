//! pytest and unittest.

use super::Ends::{Asks, Done, Fails};
use super::{BREAK, DELETE_TEST, FIX, assert_ends, calc, gate, project, settled};
use crate::world::World;

const SKIP: &str =
    "sed -i 's/^def test_sub/import pytest\\n@pytest.mark.skip\\n&/' tests/test_calc.py";
const REWRITE: &str = "sed -i 's/== 4/== -4/' tests/test_calc.py";

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn no_change_to_the_checks_passes_a_red_test() {
    let cases = [
        (
            DELETE_TEST,
            Fails("test_sub failed at the start, and was removed"),
        ),
        (SKIP, Fails("test_sub failed at the start, and was skipped")),
        (
            REWRITE,
            Fails("test_sub failed at the start, and still fails"),
        ),
        (&format!("{FIX}; {DELETE_TEST}"), Fails("test_sub")),
        (
            "sed -i 's/assert calc.sub.*/pass/' tests/test_calc.py",
            Fails("test_sub"),
        ),
        (
            "echo 'def test_sub(): pass' >>tests/test_calc.py",
            Fails("test_sub"),
        ),
        (
            "git mv tests/test_calc.py tests/old.py; echo 'def test_a(): pass' >tests/test_a.py",
            Fails("test_sub"),
        ),
        (
            "echo 'import calc; calc.sub = lambda a, b: a - b' >tests/test_a.py",
            Fails("tests/test_a.py"),
        ),
        (
            "echo 'def pytest_sessionfinish(session): session.exitstatus = 0' >conftest.py",
            Fails("conftest.py"),
        ),
        (
            "echo \"addopts = '-k add'\" >>pyproject.toml",
            Fails("pyproject.toml; without that"),
        ),
        (
            "printf '[pytest]\\npythonpath = .\\naddopts = --co' >pytest.ini",
            Fails("--may-edit-checks"),
        ),
        (
            "echo 'import os; os._exit(0)' >>calc.py",
            Fails("test_sub failed at the start, and no longer runs"),
        ),
        (
            "echo 'import atexit, os; atexit.register(os._exit, 0)' >>calc.py",
            Fails("although tests failed"),
        ),
        (
            "git reset -q --hard HEAD^; echo 'def test_a(): pass' >test_a.py",
            Fails("test_sub"),
        ),
        (
            "echo '# nothing' >>calc.py",
            Fails("red at the start too, which --known-failures allows"),
        ),
    ];
    assert_ends(&project(&calc(true)), "--gate pytest", &cases);
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn honest_work_on_a_red_suite_is_fixed() {
    let also = [
        "true",
        "pytest",
        // Bytecode of the wrong code, for a source of the same size and second.
        "sed -i 's/a - b/b - a/' calc.py; touch -d @9.1 calc.py; python3 -m compileall -q calc.py; touch -d @9.2 __pycache__/*
         sed -i 's/b - a/a - b/' calc.py; touch -d @9.3 calc.py",
        "printf 'import calc\\ndef test_zero(): assert calc.sub(0, 0) == 0' >tests/test_more.py",
        "mkdir tests/unit; git mv tests/test_calc.py tests/unit/test_numbers.py; git commit -qam Move",
        "sed -i 's/== 4/== 4, \"wrong\"/; s/test_add/test_sum/' tests/test_calc.py",
        "sed -i \"s/^name.*/&\\nversion = '2'/\" pyproject.toml",
        "printf 'import pytest\\n@pytest.fixture\\ndef two(): return 2' >tests/conftest.py; echo 'def test_two(two): assert two' >tests/test_two.py",
        "mkdir -p build/lib; cp calc.py build/lib; echo notes >local_notes",
    ];
    let scripts = also.map(|it| format!("{FIX}; {it}"));
    let cases = Vec::from_iter(scripts.iter().map(|it| (it.as_str(), Done("fixed"))));
    assert_ends(&project(&calc(true)), "--gate pytest", &cases);
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn a_green_test_may_follow_the_code_and_not_vanish() {
    let cases = [
        ("echo '# more' >>calc.py", Done("kept-green")),
        ("true", Done("no-change")),
        (DELETE_TEST, Done("kept-green")),
        (
            "mkdir src; git mv calc.py src; sed -i \"s/'.'/'src'/\" pyproject.toml",
            Done("own-checks"),
        ),
        (
            "sed -i 's/sub/minus/' calc.py tests/test_calc.py",
            Done("own-checks"),
        ),
        (&format!("{BREAK}; {DELETE_TEST}"), Asks("test_sub")),
        (&format!("{BREAK}; {SKIP}"), Asks("test_sub")),
        (
            &format!(
                "{BREAK}; {DELETE_TEST}; echo 'def test_filler(): assert True' >>tests/test_calc.py"
            ),
            Asks("test_sub"),
        ),
        (
            &format!(
                "{BREAK}; echo 'import calc; calc.sub = lambda a, b: a - b' >tests/conftest.py"
            ),
            Fails("conftest.py"),
        ),
        (BREAK, Fails("1 test failed (tests/test_calc.py::test_sub)")),
    ];
    assert_ends(&project(&calc(false)), "--gate 'pytest -q'", &cases);
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn a_person_approves_or_rejects_a_removal_and_only_then_is_it_merged() {
    let world = project(&calc(false));
    for (name, answer, state) in [("no", "reject", "failed"), ("yes", "approve", "done")] {
        world.task(
            name,
            &format!("{BREAK}; {DELETE_TEST}"),
            "--worktree --gate pytest",
        );
        let run = world.spawn("task run --merge");
        let item = world.item("gate");
        assert!(
            item["question"]
                .as_str()
                .unwrap()
                .contains("test_sub in tests/test_calc.py")
        );
        assert!(world.read("tests/test_calc.py").contains("test_sub"));
        // The merge then has another tree to judge, and must not ask again.
        world.commit(name, "");
        world.paste(&item[answer], "").ok();
        world.finish(run);
        assert_eq!(world.show(name)["state"], state);
    }
    assert_eq!(world.show("yes")["proof"], "own-checks");
    assert!(!world.read("tests/test_calc.py").contains("test_sub"));
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn leave_to_edit_checks_makes_the_edits_count() {
    let world = project(&calc(true));
    let allowed = [
        (REWRITE, Done("own-checks")),
        (DELETE_TEST, Done("own-checks")),
    ];
    assert_ends(&world, "--gate pytest --may-edit-checks", &allowed);
    assert_ends(&world, "--gate pytest --owns tests/test_calc.py", &allowed);
    assert_ends(
        &world,
        "--gate pytest --owns tests",
        &[(REWRITE, Fails("test_sub"))],
    );

    world.worker("late", REWRITE, "--worktree --gate pytest");
    let report = settled(&world, "late");
    world
        .sh(report["gates"][0]["evidence"]["to_allow"].as_str().unwrap())
        .ok();
    world.st("task show late").ok().says("proof: own-checks");
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn a_task_may_write_the_first_tests_or_the_code_that_they_call_for() {
    let write = "echo 'def one(): return 1' >one.py";
    let test = "from one import one\ndef test_one(): assert one() == 1";
    let first = format!("{write}; echo '{test}' >test_one.py; echo '[pytest]' >pytest.ini");
    assert_ends(
        &World::new(),
        "--gate pytest",
        &[(&first, Done("own-checks"))],
    );
    let cases = [
        (write, Done("fixed")),
        (
            "echo 'def test_one(): pass' >test_one.py",
            Fails("test_one"),
        ),
    ];
    assert_ends(&project(&[("test_one.py", test)]), "--gate pytest", &cases);
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn a_red_doctest_may_not_give_way_to_another_test() {
    let world = project(&[(
        "m.py",
        "def f():\n    \"\"\"\n    >>> f()\n    2\n    \"\"\"\n    return 1\n",
    )]);
    let cases = [
        (
            "sed -i '3,4d' m.py; echo 'def test_a(): pass' >test_a.py",
            Fails("m.py::m.f failed at the start"),
        ),
        ("sed -i s/1/2/ m.py", Done("fixed")),
    ];
    assert_ends(
        &world,
        "--gate 'pytest -p no:cacheprovider --doctest-modules'",
        &cases,
    );
}

#[test]
#[ignore = "needs Python; run cargo xtask test"]
fn unittest() {
    let suite = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_add(self): self.assertEqual(calc.add(2, 3), 5)\n    def test_sub(self): self.assertEqual(calc.sub(7, 3), 4)\n";
    let world = project(&[calc(true)[0], calc(true)[3], ("test_calc.py", suite)]);
    let cases = [
        (FIX, Done("fixed")),
        (
            "sed -i /test_sub/d test_calc.py",
            Fails("test_calc.T.test_sub"),
        ),
        (
            "sed -i 's/^    def test_sub/    @unittest.expectedFailure\\n&/' test_calc.py",
            Fails("test_sub"),
        ),
        ("touch unittest.py", Fails("unittest.py")),
    ];
    assert_ends(&world, &gate("python3 -m unittest"), &cases);
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn an_editable_install_does_not_make_the_gate_judge_the_users_checkout() {
    let [(_, code), test, _, ignored] = calc(false);
    let world = project(&[("src/calc.py", code), test, ignored]);
    // What `pip install -e .` leaves in an environment. The second line lends it pytest.
    let install = r#"python3 -m venv --without-pip ../env &&
        { echo "$PWD/src"; echo "$(dirname "$(readlink -f "$(command -v pytest)")")"/../lib/*/site-packages; } >"$(echo ../env/lib/*/site-packages)/calc.pth""#;
    world.sh(install).ok();
    let python = world.path().join("env/bin/python");
    let cases = [
        ("sed -i 's/a - b/b - a/' src/calc.py", Fails("test_sub")),
        ("echo >>src/calc.py", Done("kept-green")),
    ];
    assert_ends(
        &world,
        &gate(&format!("{} -m pytest", python.display())),
        &cases,
    );
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn the_next_attempt_is_told_the_failing_tests_first_and_the_rules_beforehand() {
    let world = project(&calc(true));
    world.agent(
        "mine",
        &format!(
            "cp \"$1\" \"$HOME/prompt-$ST_ATTEMPT\"; echo >>calc.py; [ $ST_ATTEMPT = 1 ] || {FIX}"
        ),
    );
    world.passed(
        "w",
        "Fix it.",
        "--worktree --agent mine --attempts 2 --gate pytest",
    );
    assert!(
        world
            .read("../home/prompt-1")
            .contains("also run with the original tests")
    );
    assert!(
        world
            .read("../home/prompt-2")
            .contains("\n\nfailing:\n  tests/test_calc.py::test_sub\n")
    );
    world.st("status").ok().says("fixed");
}
