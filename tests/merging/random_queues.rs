//! Random plans with conflicts, failures and kills: the branch is never at a tree that has not passed, and no task
//! is lost.

use std::collections::HashSet;
use std::fs;

use proptest::prelude::*;
use st_test_support::wait_until;

use crate::world::World;

/// The project's gate fails with both of these files.
const CLASH: &str = "! { test -e left && test -e right; }";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    Harmless,
    /// It changes a line that others may change too.
    Conflicts,
    /// It passes alone, and fails together with the other of these two.
    Left,
    Right,
    Fails,
}

#[derive(Clone, Debug)]
struct Task {
    work: Work,
    /// It is an agent that resolves what it is given, and no script.
    resolves: bool,
    needs: Option<usize>,
    /// It has a command of its own beside the project's.
    has_gate: bool,
}

fn plans() -> impl Strategy<Value = Vec<Task>> {
    use Work::*;
    let work = prop::sample::select(vec![
        Harmless, Harmless, Conflicts, Conflicts, Left, Right, Fails,
    ]);
    let task = (
        work,
        any::<bool>(),
        prop::option::weighted(0.2, 0..8usize),
        any::<bool>(),
    );
    prop::collection::vec(task, 4..9).prop_map(|tasks| {
        let task =
            |(n, (work, resolves, needs, has_gate)): (usize, (_, _, Option<usize>, _))| Task {
                work,
                resolves,
                needs: needs.filter(|it| *it < n),
                has_gate,
            };
        tasks.into_iter().enumerate().map(task).collect()
    })
}

/// A command that notes each tree that it passes.
fn noting(world: &World, name: &str, check: &str) -> String {
    let (log, index) = (world.path().join("passes"), "GIT_INDEX_FILE=$(mktemp -u)");
    format!(
        "{check} && (export {index}; git add -A && echo {name} $(git write-tree) >>{log:?}; rm $GIT_INDEX_FILE)"
    )
}

fn declare(world: &World, plan: &[Task], options: &str) {
    world.agent(
        "dev",
        r#"if git rev-parse -q --verify MERGE_HEAD >/dev/null; then
            grep -v '^[<=>]' shared >kept; mv kept shared
            test ! -e left -o ! -e right || git rm -qf $(git cat-file -e MERGE_HEAD:left && echo right || echo left)
            git add -A
        elif [ ! -e $ST_STEP ]; then sh "$ST_TASK_FILE"; fi"#,
    );
    let gate = serde_json::json!(noting(
        world,
        "project",
        &format!("{CLASH} && test ! -e broken")
    ));
    world.commit("shared", "start\n");
    world.commit("st.toml", &format!("gates = [{gate}]\n[merge]\n{options}"));
    for (n, task) in plan.iter().enumerate() {
        let work = match task.work {
            Work::Harmless => "true",
            Work::Conflicts => "echo $ST_STEP >shared",
            Work::Left => "test -e right || touch left",
            Work::Right => "test -e left || touch right",
            Work::Fails => "touch broken",
        };
        let name = format!("t{n}");
        let own = shlex::try_quote(&noting(world, &name, &format!("test -e {name}")))
            .unwrap()
            .into_owned();
        let options = [
            Some("--worktree --attempts 4".to_owned()),
            task.resolves.then(|| "--agent dev".to_owned()),
            task.needs.map(|it| format!("--deps t{it}")),
            task.has_gate.then(|| format!("--gate {own}")),
        ];
        let options = Vec::from_iter(options.into_iter().flatten()).join(" ");
        world.task(&name, &format!("{work}; touch {name}"), &options);
    }
}

/// Runs the plan to its end, and kills up to `kills` processes of `st` on the way.
fn run_with_kills(world: &World, jobs: usize, mut kills: usize, seed: u64) {
    let (mut random, trace) = (fastrand::Rng::with_seed(seed), world.write("trace", ""));
    let passed = || trace.metadata().unwrap().len();
    loop {
        let mut run = world.st_command(&format!("task run --merge -j {jobs}"));
        let log = fs::File::create(world.path().join("log")).unwrap();
        let mut run = run
            .env("ST_FAIL_TRACE", &trace)
            .stderr(log)
            .spawn()
            .unwrap();
        while kills > 0 && run.try_wait().unwrap().is_none() {
            // Each fail point that is passed adds 40 bytes.
            let due = passed() + 40 * random.u64(10..150);
            wait_until("the plan to move on", || {
                passed() >= due || run.try_wait().unwrap().is_some()
            });
            kills -= usize::from(world.kill_any(&mut random));
        }
        wait_until("the run's end", || run.try_wait().unwrap().is_some());
        if run.wait().unwrap().code().is_some() {
            world.until_no_process_runs();
            world.st("status").ok();
            return world.until_no_process_runs();
        }
    }
}

fn assert_each_tip_has_passed(world: &World, plan: &[Task]) {
    let passes = fs::read_to_string(world.path().join("passes")).unwrap_or_default();
    let passes = HashSet::<_>::from_iter(passes.lines());
    let mut before = String::new();
    for tree in world
        .git(&["reflog", "--format=%T", "--grep-reflog=^st:", "main"])
        .lines()
        .rev()
    {
        let files = world.git(&["ls-tree", "--name-only", tree]);
        let is_new = |name: &String| {
            files.lines().any(|it| it == name) && !before.lines().any(|it| it == name)
        };
        let own = plan
            .iter()
            .enumerate()
            .filter(|(_, it)| it.has_gate)
            .map(|(n, _)| format!("t{n}"));
        for gate in own.filter(is_new).chain(["project".to_owned()]) {
            assert!(
                passes.contains(&*format!("{gate} {tree}")),
                "the gate of {gate} has not passed {tree}"
            );
        }
        before = files;
    }
}

fn assert_no_task_is_lost(world: &World, plan: &[Task]) {
    for (n, task) in plan.iter().enumerate() {
        let name = format!("t{n}");
        let shown = world.show(&name);
        let is_held_back = task.needs.is_some_and(|it| !world.has(&format!("t{it}")));
        // With three free turns for each, one of many that change the same line may go without.
        let rivals = plan.iter().filter(|it| it.work == Work::Conflicts).count();
        let must_land = match task.work {
            Work::Harmless => true,
            Work::Conflicts => task.resolves && rivals <= 3,
            Work::Left | Work::Right => task.resolves,
            Work::Fails => false,
        };
        match shown["state"].as_str().unwrap() {
            "done" => assert!(world.has(&name) && task.work != Work::Fails, "{shown:#}"),
            "waiting" => assert!(is_held_back, "{shown:#}"),
            "failed" => {
                assert!(!must_land && !world.has(&name), "{shown:#}");
                assert!(
                    world
                        .st_home()
                        .join(format!("worktrees/project/{name}/{name}"))
                        .exists(),
                    "{shown:#}"
                );
            }
            _ => panic!("{shown:#}"),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 8,
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_tip_is_ungated_and_no_task_is_lost(
        plan in plans(),
        style in prop::sample::select(vec!["merge", "squash", "rebase"]),
        cleans: bool,
        jobs in 2..9usize,
        kills in 0..4usize,
        seed: u64,
    ) {
        let world = World::new();
        declare(&world, &plan, &format!("style = '{style}'\nclean = {cleans}"));
        run_with_kills(&world, jobs, kills, seed);
        assert_each_tip_has_passed(&world, &plan);
        assert_no_task_is_lost(&world, &plan);
        assert_eq!(world.git(&["status", "--porcelain"]), "");
        world.assert_consistent();
    }
}
