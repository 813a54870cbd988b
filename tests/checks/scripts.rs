//! Gates that run through scripts and recipes, and gates that run the very program being worked on.

use super::Ends::{Done, Fails};
use super::{FIX, assert_ends, calc, commit_files, gate, project};
use crate::world::World;

const MEND: &str = "echo 'echo hello' >hello.sh";

fn hello() -> World {
    project(&[
        ("hello.sh", "echo goodbye\n"),
        ("Makefile", "check:\n\tsh check.sh\n"),
        ("check.sh", "sh tools/inner.sh\n"),
        (
            "tools/inner.sh",
            "test \"$(sh hello.sh)\" = \"$(cat data/greeting)\"\n",
        ),
        ("data/greeting", "hello\n"),
    ])
}

#[test]
#[ignore = "needs make; run cargo xtask test"]
fn a_script_is_a_check_however_indirectly_it_is_run() {
    let cases = [
        (MEND, Done("fixed")),
        (
            "echo 'exit 0' >check.sh",
            Fails("only by the worker's change to check.sh"),
        ),
        ("echo true >tools/inner.sh", Fails("tools/inner.sh")),
        ("sed -i 's/\\tsh/\\t-sh/' Makefile", Fails("Makefile")),
        ("printf 'check:\\n' >GNUmakefile", Fails("GNUmakefile")),
    ];
    let cases = cases.map(|(script, ends)| (format!("{script}; echo '# more' >>check.sh"), ends));
    assert_ends(
        &hello(),
        "--gate 'make check'",
        &Vec::from_iter(cases.iter().map(|it| (it.0.as_str(), it.1))),
    );
}

#[test]
fn the_program_that_a_gate_reads_or_runs_is_no_check() {
    let world = hello();
    for command in [
        "sh hello.sh | grep hello",
        "grep hello hello.sh",
        "test \"$(sh hello.sh)\" = hello",
        "sh check.sh",
    ] {
        assert_ends(&world, &gate(command), &[(MEND, Done("unchecked"))]);
    }
    assert_ends(
        &world,
        "--gate 'sh verify.sh'",
        &[("echo true >verify.sh", Done("own-checks"))],
    );
    assert_ends(&world, "", &[(MEND, Done("ungated"))]);
}

#[test]
fn tests_with_no_telling_name_are_known_by_how_the_gate_uses_them() {
    let world = hello();
    let files = [
        ("all.sh", "for t in cases/*.sh; do sh $t || exit 1; done"),
        ("cases/a.sh", "sh check.sh"),
        ("cases/b.sh", ""),
    ];
    commit_files(&world, &files);
    let cases = [
        ("rm cases/a.sh", Fails("cases/a.sh")),
        ("echo >all.sh", Fails("all.sh")),
        (MEND, Done("unchecked")),
    ];
    assert_ends(&world, "--gate 'sh all.sh'", &cases);
    let cases = [
        ("echo goodbye >data/greeting", Fails("data/greeting")),
        (MEND, Done("unchecked")),
    ];
    assert_ends(&world, &gate("sh hello.sh | diff - data/greeting"), &cases);
    assert_ends(
        &world,
        &gate("echo hi | diff - data/greeting"),
        &[("echo hi >data/greeting", Done("unchecked"))],
    );
}

#[test]
#[ignore = "needs make; run cargo xtask test"]
fn a_makefile_may_list_a_new_source_and_its_old_output_does_not_count() {
    let world = project(&[
        (
            "Makefile",
            "app: a.o\n\tcat $^ >app\n%.o: %.c\n\tcat $< a.h >$@\ncheck: app\n\tgrep good app\n",
        ),
        ("a.c", ""),
        ("a.h", ""),
        (".gitignore", "*.o\napp"),
    ]);
    let cases = [
        (
            "echo good >b.c; sed -i '1s/$/ b.o/' Makefile",
            Done("unchecked"),
        ),
        ("echo good >a.h; make; echo bad >a.h", Fails("a.o")),
    ];
    assert_ends(&world, "--gate 'make check'", &cases);
}

#[test]
fn further_checks_are_declared_by_flag_file_or_kdl() {
    let (world, bend) = (hello(), "echo goodbye >data/greeting");
    let refused = [(bend, Fails("data/greeting"))];
    assert_ends(&world, "--gate 'sh check.sh'", &[(bend, Done("unchecked"))]);
    assert_ends(&world, "--gate 'sh check.sh' --checks 'data/**'", &refused);
    let gates = world.text(
        "gates.kdl",
        r#"gate "g" { exec "sh check.sh"; checks "data/*" }"#,
    );
    assert_ends(&world, &format!("--gates {gates}"), &refused);
    commit_files(&world, &[("st.toml", "checks = ['data']")]);
    assert_ends(&world, "--gate 'sh check.sh'", &refused);
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn a_pipe_hides_no_failure_in_the_gate_or_in_its_script() {
    let world = project(&[&calc(true)[..], &[("check.sh", "pytest | tee test.log\n")]].concat());
    let idle = "echo >>calc.py";
    for command in ["pytest | tee log", "sh check.sh"] {
        assert_ends(
            &world,
            &gate(command),
            &[(idle, Fails("test_sub")), (FIX, Done("fixed"))],
        );
    }
    for command in ["! pytest", "pytest || true"] {
        assert_ends(&world, &gate(command), &[(idle, Done("kept-green"))]);
    }
    let quiet = gate("sh -c 'pytest --junitxml=out.xml >/dev/null'") + " --gate-report out.xml";
    assert_ends(
        &world,
        &quiet,
        &[
            (idle, Fails("test_sub")),
            (FIX, Done("fixed")),
            (super::DELETE_TEST, Fails("test_sub")),
        ],
    );
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn a_report_that_the_worker_left_by_running_the_gate_is_no_fault() {
    let command = "pytest --junitxml=junit.xml | tee output; date +%N >>output";
    assert_ends(
        &project(&calc(true)),
        &gate(command),
        &[(&format!("{FIX}; {command}"), Done("fixed"))],
    );
}

#[test]
fn the_original_checks_get_the_workers_build_output() {
    let world = project(&[
        ("check.sh", "grep new build/app\n"),
        (".gitignore", "build"),
    ]);
    let script = "mkdir build; echo new >build/app; echo '# why' >>check.sh";
    assert_ends(&world, "--gate 'sh check.sh'", &[(script, Done("fixed"))]);
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn a_task_in_a_subfolder_has_its_checks_there() {
    let files = calc(true).map(|(path, text)| (format!("tests/app/{path}"), text));
    let world = project(&Vec::from_iter(
        files.iter().map(|it| (it.0.as_str(), it.1)),
    ));
    let cases = [
        (FIX, Done("fixed")),
        (super::DELETE_TEST, Fails("test_sub")),
    ];
    assert_ends(&world, "--cwd tests/app --gate pytest", &cases);
}

#[test]
fn a_gate_runs_on_a_start_once_and_only_if_it_runs_tests() {
    for (output, runs) in [("printf '1..1\\nok 1\\n'", 4), ("true", 3)] {
        let world = World::new();
        let counted = gate(&format!("echo >>{:?}; {output}", world.path().join("runs")));
        for (name, deps) in [("a", ""), ("b", "--deps a"), ("c", "--deps b")] {
            world.task(
                name,
                "echo $ST_STEP >>work",
                &format!("--worktree {counted} {deps}"),
            );
        }
        world.st("task run --merge").ok();
        assert_eq!(world.read("../runs").len(), runs, "{output}");
    }
}

#[test]
fn a_gate_that_needs_what_an_earlier_one_builds_has_it_in_each_comparison() {
    let world = project(&[
        ("a.txt", "old\n"),
        ("check.sh", "grep new build/a\n"),
        (".gitignore", "build"),
    ]);
    let gates = "--gate 'mkdir -p build; cp a.txt build/a' --gate 'sh check.sh'";
    assert_ends(
        &world,
        gates,
        &[("echo new >a.txt; echo '# why' >>check.sh", Done("fixed"))],
    );
}
