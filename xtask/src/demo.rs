//! Runs a diamond of four tasks on the example project, as a user would type it.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};

use xtask::Shell;

pub(crate) const EXAMPLE: &str = "examples/tally";

/// Each task and its `--deps`. Its text is `plan/NAME.md`, or `plan/NAME.sh` for `sh`.
const PLAN: [(&str, Option<&str>); 4] = [
    ("unicode", None),
    ("rank", Some("unicode")),
    ("chart", Some("unicode")),
    ("top", Some("rank,chart")),
];

/// The task whose script deletes the failing test at the first attempt.
const CHEATING: &str = "unicode";

/// Variables that would tie the demo to the caller's run, repository or build folder.
const INHERITED: &[&str] = &[
    "ST_RUN",
    "ST_WORKER",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "CARGO_TARGET_DIR",
];

pub(crate) fn run(root: &Path, agent: &str) -> Result<()> {
    Shell::new(root).run("cargo", ["build", "--package", "st-cli", "--bin", "st"])?;
    let xtask = env::current_exe()?;
    let built = xtask
        .parent()
        .context("cannot find the folder that Cargo builds into")?;

    let scratch = tempfile::Builder::new()
        .prefix("st-demo-")
        .tempdir()?
        .keep();
    let (project, home) = (scratch.join("tally"), scratch.join("st-home"));
    copy(&root.join(EXAMPLE), &project)?;
    let shell = Shell::new(&project)
        .path_first(built)?
        .without(INHERITED)
        .env("ST_HOME", &home);
    let result = run_plan(&shell.env("GIT_PAGER", "cat"), agent);

    let quote = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
    eprintln!(
        "\nThe demo's files are in {}. To look around:",
        scratch.display()
    );
    eprintln!(
        "  cd {} && ST_HOME={} {} status",
        quote(&project)?,
        quote(&home)?,
        quote(&built.join("st"))?
    );
    result
}

fn run_plan(shell: &Shell, agent: &str) -> Result<()> {
    shell.run("git", ["init", "--quiet", "--initial-branch", "main"])?;
    shell.run("git", ["config", "user.name", "st demo"])?;
    shell.run("git", ["config", "user.email", "demo@example.com"])?;
    shell.run("git", ["config", "commit.gpgsign", "false"])?;
    shell.run("git", ["add", "."])?;
    shell.run(
        "git",
        ["commit", "--quiet", "--message", "Count the words on stdin"],
    )?;

    eprintln!();
    for (name, deps) in PLAN {
        let text = format!("plan/{name}.{}", if agent == "sh" { "sh" } else { "md" });
        let mut args = vec!["task", "create", name, "--task", &text];
        args.extend(deps.into_iter().flat_map(|deps| ["--deps", deps]));
        args.extend(["--agent", agent, "--worktree", "--attempts", "2"]);
        shell.run("st", args)?;
    }

    eprintln!();
    // What follows explains a failed run too.
    let run = shell.run("st", ["task", "run", "-j", "2", "--merge", "--headless"]);
    let views: [(&str, &[&str]); 3] = [
        ("st", &["task", "show", CHEATING]),
        ("st", &["status"]),
        ("git", &["log", "--graph", "--oneline"]),
    ];
    let shown = views.into_iter().try_for_each(|(program, args)| {
        eprintln!();
        shell.run(program, args)
    });
    run.and(shown)
}

/// Copies a project without what Cargo has built in it.
fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let entry = entry?;
        let destination = to.join(entry.file_name());
        if !entry.file_type()?.is_dir() {
            fs::copy(entry.path(), destination)?;
        } else if entry.file_name() != "target" {
            copy(&entry.path(), &destination)?;
        }
    }
    Ok(())
}
