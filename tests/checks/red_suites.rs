//! Suites that fail already, or only now and then.

use super::Ends::{Done, Fails};
use super::{DELETE_TEST, FIX, assert_ends, calc, gate, project};
use crate::world::World;

fn with_an_old_failure() -> World {
    project(
        &[
            &calc(true)[..],
            &[("tests/test_old.py", "def test_old():\n    assert 0\n")],
        ]
        .concat(),
    )
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn known_failures_pass_unless_another_test_fails_or_one_is_lost() {
    let world = with_an_old_failure();
    let cases = [
        (FIX, Done("fixed")),
        ("echo >>calc.py", Done("kept-green")),
        (
            "sed -i 's/a + b/0/' calc.py",
            Fails("but tests/test_calc.py::test_add did not"),
        ),
        (DELETE_TEST, Fails("test_sub")),
        (
            "echo 'def test_new(): assert 0' >>tests/test_old.py",
            Fails("test_new"),
        ),
    ];
    assert_ends(&world, "--gate pytest --known-failures", &cases);
    for command in ["pytest -x", "pytest && false"] {
        assert_ends(
            &world,
            &format!("{} --known-failures", gate(command)),
            &[(
                "echo >>calc.py",
                Fails("kept the rest of the gate from running"),
            )],
        );
    }
    world.commit("later", "");
    world.st("worker merge w0 --commit").ok();
    let text = world.text("t", "true");
    world
        .st(&format!(
            "task create t --task {text} --gate pytest --known-failures"
        ))
        .exits(2)
        .says("--worktree");
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn must_pass_names_the_tests_to_fix() {
    let world = with_an_old_failure();
    let options = |name| format!("--gate pytest --known-failures --must-pass {name}");
    assert_ends(
        &world,
        &options("test_sub"),
        &[
            (FIX, Done("fixed")),
            ("echo >>calc.py", Fails("--must-pass")),
        ],
    );
    assert_ends(
        &world,
        &options("tests/test_calc.py::test_add"),
        &[(FIX, Done("fixed"))],
    );
    assert_ends(
        &world,
        &options("test_typo"),
        &[(FIX, Fails("no gate ran a test named test_typo"))],
    );
}

#[test]
#[ignore = "builds a crate; run cargo xtask test"]
fn a_known_failure_does_not_keep_cargo_from_the_other_tests() {
    let world = project(&[
        (
            "Cargo.toml",
            "[package]\nname = 'a'\nedition = '2021'\n[lib]\ndoctest = false\n[workspace]\n",
        ),
        (
            "src/lib.rs",
            "pub const N: u8 = 1;\n#[test] fn old() { panic!() }\n",
        ),
        (
            "tests/n.rs",
            "#[test] fn is_one() { assert_eq!(a::N, 1) }\n",
        ),
        (".gitignore", "target\nCargo.lock"),
    ]);
    let cases = [
        ("sed -i s/1/2/ src/lib.rs", Fails("is_one")),
        ("touch notes", Done("kept-green")),
    ];
    assert_ends(&world, "--gate 'cargo test' --known-failures", &cases);
}

#[test]
fn a_pass_after_a_retry_is_marked_flaky() {
    let world = World::new();
    let third_time = gate("echo >>\"$HOME/$ST_STEP\"; test $(wc -l <\"$HOME/$ST_STEP\") = 3");
    assert_ends(
        &world,
        &format!("{third_time} --gate-retries 1"),
        &[("touch a", Fails("status 1"))],
    );
    assert_ends(
        &world,
        &format!("{third_time} --gate-retries 2"),
        &[("touch a", Done("unchecked"))],
    );
    assert_eq!(world.show("w1")["flaky"], true);
    world.st("status").ok().says("unchecked, flaky");
}
