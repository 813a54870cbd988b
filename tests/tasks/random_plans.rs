//! Random plans with random failures, retries and cancels, run by `st` and by a model side by side.

use std::collections::HashSet;
use std::fs;

use proptest::prelude::*;

use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Luck {
    Passes,
    AgentFails,
    GateFails,
}

#[derive(Clone, Debug)]
struct Task {
    deps: Vec<usize>,
    attempts: usize,
    /// For each attempt, in a cycle.
    luck: Vec<Luck>,
    worktree: bool,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Run {
        jobs: usize,
    },
    Start(usize),
    /// It is cancelled while its agent works.
    Interrupt(usize),
    Retry(usize),
    Cancel(usize),
}

/// Knows only what the manual says.
struct Model<'a> {
    plan: &'a [Task],
    /// How each ended, and the attempts that it has had.
    tasks: Vec<(Option<&'static str>, usize)>,
}

impl Model<'_> {
    fn state(&self, n: usize) -> &'static str {
        let is_free = self.plan[n]
            .deps
            .iter()
            .all(|&dep| self.tasks[dep].0 == Some("done"));
        self.tasks[n]
            .0
            .unwrap_or(if is_free { "ready" } else { "waiting" })
    }

    fn work(&mut self, n: usize) {
        let (task, (end, attempt)) = (&self.plan[n], &mut self.tasks[n]);
        let passes = (0..task.attempts).any(|_| {
            *attempt += 1;
            task.luck[*attempt % task.luck.len()] == Luck::Passes
        });
        *end = Some(if passes { "done" } else { "failed" });
    }

    /// Says whether the command is to succeed.
    fn take(&mut self, step: Step) -> bool {
        match step {
            Step::Run { .. } => {
                for n in 0..self.plan.len() {
                    if self.state(n) == "ready" {
                        self.work(n);
                    }
                }
                return self.tasks.iter().all(|(end, _)| *end == Some("done"));
            }
            Step::Start(n) if self.state(n) == "ready" => self.work(n),
            Step::Interrupt(n) if self.state(n) == "ready" => {
                self.tasks[n] = (Some("cancelled"), self.tasks[n].1 + 1)
            }
            Step::Retry(n) if matches!(self.state(n), "failed" | "cancelled") => {
                self.tasks[n].0 = None
            }
            Step::Cancel(n) if !matches!(self.state(n), "done" | "failed") => {
                self.tasks[n].0 = Some("cancelled")
            }
            _ => return false,
        }
        true
    }
}

fn plan() -> impl Strategy<Value = (Vec<Task>, Vec<Step>)> {
    let luck = prop_oneof![3 => Just(Luck::Passes), 1 => Just(Luck::AgentFails), 1 => Just(Luck::GateFails)];
    let task = (
        any::<u8>(),
        any::<u8>(),
        1..3_usize,
        prop::collection::vec(luck, 1..4),
        any::<bool>(),
    );
    prop::collection::vec(task, 2..8).prop_flat_map(|tasks| {
        let build = |(n, (a, b, attempts, luck, worktree)): (usize, (u8, u8, _, _, _))| Task {
            deps: (0..n).filter(|dep| a & b & (1 << dep) != 0).collect(),
            attempts,
            luck,
            worktree,
        };
        let step = prop_oneof![
            (1..5_usize).prop_map(|jobs| Step::Run { jobs }),
            (0..tasks.len()).prop_map(Step::Start),
            (0..tasks.len()).prop_map(Step::Interrupt),
            (0..tasks.len()).prop_map(Step::Retry),
            (0..tasks.len()).prop_map(Step::Retry),
            (0..tasks.len()).prop_map(Step::Cancel),
        ];
        (
            Just(Vec::from_iter(tasks.into_iter().enumerate().map(build))),
            prop::collection::vec(step, 4..14),
        )
    })
}

fn declare(world: &World, n: usize, task: &Task) {
    let unless = |bad| {
        let fails = (0..task.luck.len()).filter(|&at| task.luck[at] == bad);
        let test = |at| format!("[ $((ST_ATTEMPT % {})) != {at} ] && ", task.luck.len());
        String::from_iter(fails.map(test))
    };
    let (log, hold) = (world.path().join("log"), world.latch("never").hold());
    let script = format!(
        "echo start {n} >>{log:?}; [ ! -e {log:?}.hold ] || {hold}; {} true",
        unless(Luck::AgentFails)
    );
    let gate = format!("{} echo pass {n} >>{log:?}", unless(Luck::GateFails));
    let deps = Vec::from_iter(task.deps.iter().map(|dep| format!("t{dep}"))).join(",");
    let place = if task.worktree {
        "--worktree".to_owned()
    } else {
        format!("--owns t{n}")
    };
    let options = format!(
        "--deps={deps} --attempts {} {place} --gate {}",
        task.attempts,
        shlex::try_quote(&gate).unwrap()
    );
    world.task(&format!("t{n}"), &script, &options);
}

fn carry_out(world: &World, step: Step) -> bool {
    let succeeds = |line: String| world.st(&line).code == 0;
    match step {
        Step::Run { jobs } => succeeds(format!("task run -j {jobs}")),
        Step::Start(n) => {
            succeeds(format!("task start t{n}")) && world.st(&format!("worker wait t{n}")).code <= 1
        }
        Step::Interrupt(n) => {
            let hold = world.write("log.hold", "");
            let done =
                succeeds(format!("task start t{n}")) && succeeds(format!("task cancel t{n}"));
            fs::remove_file(hold).unwrap();
            done
        }
        Step::Retry(n) => succeeds(format!("task retry t{n}")),
        Step::Cancel(n) => succeeds(format!("task cancel t{n}")),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, max_shrink_iters: 50, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_task_starts_before_its_dependencies_or_is_done_without_its_verdict((plan, steps) in plan()) {
        let (world, mut model) = (World::new(), Model { plan: &plan, tasks: vec![(None, 0); plan.len()] });
        plan.iter().enumerate().for_each(|(n, task)| declare(&world, n, task));
        for step in steps.into_iter().chain([Step::Run { jobs: 4 }]) {
            prop_assert_eq!(carry_out(&world, step), model.take(step), "{:?}", step);
            let states = Vec::from_iter((0..plan.len()).map(|n| format!("t{n}={}", model.state(n))));
            prop_assert_eq!(world.states(), states.join(" "), "after {:?}", step);
        }

        let mut passed = HashSet::new();
        for line in fs::read_to_string(world.path().join("log")).unwrap_or_default().lines() {
            let (event, n) = line.split_once(' ').map(|(event, n)| (event, n.parse::<usize>().unwrap())).unwrap();
            prop_assert!(plan[n].deps.iter().all(|dep| passed.contains(dep)) && !passed.contains(&n), "{}", line);
            passed.extend((event == "pass").then_some(n));
        }
        for n in 0..plan.len() {
            let (report, is_done) = (world.show(&format!("t{n}")), model.state(n) == "done");
            prop_assert_eq!(&report["attempt"], model.tasks[n].1);
            prop_assert_eq!([passed.contains(&n), report["gates"][0]["verdict"] == "pass"], [is_done; 2]);
        }
    }
}
