//! What it costs to bring work into the user's branch: waiting for gates, git processes, and processor time.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Measurement;
use super::harness::{Harness, alternate_exiting, measure, ratio};

const ROUNDS: usize = 3;
const TASKS: usize = 16;
const GATE: &str = "sleep 2";

pub(super) fn queue(harness: &Harness) -> Result<Vec<Measurement>> {
    let all_pass = format!(
        "{TASKS} independent tasks with a gate that sleeps 2 s and `-j {TASKS} --merge`, to one run of the gate"
    );
    let clashing = format!("{GATE}; test ! -e t3 || test ! -e t11");
    Ok(vec![
        independent_tasks(harness, &all_pass, GATE, 0, 4.0)?,
        independent_tasks(
            harness,
            "The same, with one that fails only in combination",
            &clashing,
            1,
            8.0,
        )?,
    ])
}

fn independent_tasks(
    harness: &Harness,
    what: &str,
    gate: &str,
    failing: usize,
    limit: f64,
) -> Result<Measurement> {
    let mut projects = Vec::new();
    let ours = |_| {
        let project = repository(harness)?;
        for n in 0..TASKS {
            add_task(&project, &format!("t{n}"), gate)?;
        }
        let run = project.st(&["task", "run", "--merge", "-j", &TASKS.to_string()]);
        projects.push(project);
        Ok(run)
    };
    let one_gate = |_| {
        let mut shell = harness.command("sh");
        shell.args(["-c", gate]);
        Ok(shell)
    };
    let costs = alternate_exiting(i32::from(failing > 0), ROUNDS, ours, one_gate)?;
    for project in &projects {
        require_merged(project, TASKS - failing)?;
    }
    Ok(ratio(what, costs, limit))
}

/// The first task warms the repository. Git's own trace also shows the processes that git and its hooks start.
pub(super) fn processes(harness: &Harness) -> Result<Vec<Measurement>> {
    let (project, mut count) = (repository(harness)?, 0);
    for name in ["first", "second"] {
        add_task(&project, name, &format!("test -f {name}"))?;
        let trace = project.file("trace", "")?;
        measure(
            project
                .st(&["task", "run", "--merge"])
                .env("GIT_TRACE", &trace),
        )?;
        count = fs::read_to_string(trace)?.matches("built-in: git ").count();
    }
    require_merged(&project, 2)?;
    let what = "git processes for one task, from worktree to merge";
    Ok(vec![Measurement::at_most(what, count as f64, 20.0, "")])
}

pub(super) fn mission(harness: &Harness) -> Result<Vec<Measurement>> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (steps, times) in [200, 20].into_iter().zip(&mut times) {
            let project = repository(harness)?;
            let step = |n| format!("step \"s{n}\" {{ goal \"echo {n} >s{n}\"; worktree }}\n");
            let file = project.file("wide.kdl", &String::from_iter((0..steps).map(step)))?;
            let mut run = project.st(&["mission", "run", &file, "--agent", "sh", "--merge"]);
            times.push(processor_time(&mut run)?);
            require_merged(&project, steps)?;
        }
    }
    let [large, small] = times.map(|mut times| {
        times.sort();
        times[ROUNDS / 2]
    });
    let what =
        "Processor time of a mission of 200 independent worktree steps with `--merge`, to 20";
    let measured = Measurement::at_most(what, large.div_duration_f64(small), 11.0, "×");
    Ok(vec![
        measured.with_note(format_args!("{large:.1?} to {small:.1?}")),
    ])
}

/// A new project with one commit, which has no files.
fn repository(harness: &Harness) -> Result<Harness> {
    let project = harness.another()?;
    project.file(
        ".gitconfig",
        "[user]\nname = Bench\nemail = bench@localhost\n",
    )?;
    measure(
        project
            .command("git")
            .args(["commit", "--allow-empty", "--message=Start"]),
    )?;
    Ok(project)
}

/// A task that writes a file with its own name.
fn add_task(project: &Harness, name: &str, gate: &str) -> Result<()> {
    let script = project.file("task.sh", &format!("echo {name} >{name}"))?;
    let options = [
        "--task",
        &script,
        "--agent",
        "sh",
        "--worktree",
        "--gate",
        gate,
    ];
    measure(project.st(&["task", "create", name]).args(options)).map(drop)
}

fn require_merged(project: &Harness, expected: usize) -> Result<()> {
    let files = fs::read_dir(project.path("project"))?.flatten();
    let merged = files.filter(|it| it.file_name() != ".git").count();
    ensure!(
        merged == expected,
        "{merged} tasks were merged, not {expected}"
    );
    Ok(())
}

/// That of a command and of every process that it starts. Supervisors leave their parent, so this one adopts them.
fn processor_time(command: &mut Command) -> Result<Duration> {
    let before = time_of_children()?;
    adopt_orphans(true)?;
    measure(command)?;
    while nix::sys::wait::wait().is_ok() {}
    adopt_orphans(false)?;
    Ok(time_of_children()? - before)
}

#[cfg(target_os = "linux")]
fn adopt_orphans(adopt: bool) -> Result<()> {
    Ok(nix::sys::prctl::set_child_subreaper(adopt)?)
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans(_: bool) -> Result<()> {
    anyhow::bail!("this needs Linux")
}

/// Fields 16 and 17 of `stat`, in hundredths of a second. The program's name is field 2.
fn time_of_children() -> Result<Duration> {
    let stat = fs::read_to_string("/proc/self/stat").context("this needs Linux's /proc")?;
    let (_, fields) = stat.rsplit_once(") ").context("read /proc/self/stat")?;
    let ticks = fields.split(' ').skip(13).take(2).map(str::parse::<u64>);
    Ok(Duration::from_millis(10 * ticks.sum::<Result<u64, _>>()?))
}
