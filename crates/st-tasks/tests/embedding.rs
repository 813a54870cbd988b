//! `st-tasks` in a program other than `st`: the one in `examples/embed.rs`.

use std::path::PathBuf;

use st_tasks::{Environment, Error, Project, RunOptions, TaskState, Text, WorkOptions};
use st_test_support::Scratch;

/// Cargo builds the examples along with the tests.
fn example() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let example = test.ancestors().nth(2).unwrap().join("examples/embed");
    assert!(example.exists(), "build it with `cargo build --examples`");
    example
}

fn environment(scratch: &Scratch) -> Environment {
    let mut environment = Environment::from_process().unwrap();
    environment.home = scratch.st_home();
    environment.config_file = scratch.home().join("config.toml");
    environment.cwd = scratch.project();
    environment.program = example();
    (environment.run, environment.worker) = (None, None);
    environment
}

const MISSION: &str = r#"
    step "notes" {
        assigned-to "agent/sh"
        worktree
        owns "NOTES.md"
        retry { attempts 2 }
        goal "seq $((4 - ST_ATTEMPT)) > NOTES.md"
        gate "short" type="lines" { file "NOTES.md"; most 2 }
    }
"#;

#[test]
fn a_kind_of_gate_of_its_own_decides_in_the_supervisor() {
    let scratch = Scratch::new();
    scratch.git(&["init", "--quiet"]);
    scratch.git(&["commit", "--quiet", "--allow-empty", "--message=Start"]);
    let mission = scratch.write(scratch.home().join("notes.kdl"), MISSION);
    let output = scratch.command(example()).arg(&mission).output().unwrap();
    let (out, err) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(output.status.success(), "{out}{err}");
    assert!(
        out.contains(r#"attempt 1 failed: gate "short" failed: NOTES.md has 3 lines"#),
        "{out}"
    );
    assert_eq!(scratch.git(&["show", "HEAD:NOTES.md"]).trim(), "1\n2");

    let without_the_kind = environment(&scratch).check_mission(&mission);
    assert!(matches!(without_the_kind, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn the_blocking_api_works_inside_an_async_runtime() {
    let scratch = Scratch::plain();
    let project = Project::open(environment(&scratch)).unwrap();
    let mut work = WorkOptions::default();
    work.agent = Some("sh".into());
    work.gates = Some(vec!["test -e made".into()]);
    let script = Text::new("touch made", "the task").unwrap();
    project
        .create_task("a".parse().unwrap(), &script, &[], &work)
        .unwrap();

    let mut options = RunOptions::default();
    options.placement = st_tasks::Placement::Headless;
    assert!(project.run_plan(&options, |_| {}).unwrap().done);
    assert_eq!(
        project.verify_task("a").unwrap().task.state,
        TaskState::Done
    );

    let file = scratch.write("gates.kdl", r#"gate "made" { exec "test -e made" }"#);
    assert_eq!(
        project.check_gates(&file).unwrap().verdict,
        st_tasks::Verdict::Pass
    );
}
