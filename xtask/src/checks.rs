//! The tests and lints that CI runs.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::demo::EXAMPLE;
use crate::kill_seed;
use xtask::Shell;
use xtask::Tools;

/// The test that needs 2 GB of tools, and so runs only when a filter names it.
const LLAMA: &str = "llama_server";

/// Nextest cannot run doctests, so Cargo runs them under `timeout`. The variable tells the doctests' program
/// where to find itself; without it, they would all share one process.
const DOCTEST_RUNNER: &str = r#"target.'cfg(all())'.runner = ["sh", "-c", "RUSTDOC_DOCTEST_BIN_PATH=$0 exec timeout --verbose 10m \"$0\" \"$@\""]"#;

/// Each test has a time limit, which is in `.config/nextest.toml`.
pub(crate) fn test(root: &Path, filter: &[String]) -> Result<()> {
    let tools = Tools::open(root)?;
    tools.need_nextest()?;
    tools.need_agents()?;
    tools.need_browser()?;
    tools.need_program("tmux", "-V")?;
    tools.need_ssh()?;
    tools.need_gitea()?;
    tools.need_program("git-lfs", "--version")?;
    // Without it, each test that needs a cluster fails and says so, and the others still run.
    if let Err(error) = tools.need_cluster() {
        eprintln!("A CLUSTER CANNOT BE TESTED HERE: {error:#}");
    }
    tools.need_test_runners()?;
    let mut filter = Vec::from_iter(filter.iter().map(String::as_str));
    if filter.iter().any(|name| name.contains("llama")) {
        tools.need_llama()?;
    } else {
        eprintln!("leaving out the test with a real model; run it with `cargo xtask test {LLAMA}`");
        filter.extend(["--skip", LLAMA]);
    }
    let shell = Shell::new(root)
        .path_first(&tools.finish())?
        .env(kill_seed::VARIABLE, kill_seed::choose(root)?);

    // A filter may match only doctests.
    let args = "nextest run --workspace --all-features --run-ignored all --no-tests warn --";
    let tests = shell.run("cargo-nextest", args.split(' ').chain(filter.clone()));

    // One at a time, so that the last name printed is that of the one that hangs.
    let args = "test --doc --workspace --all-features --no-fail-fast -- --include-ignored --test-threads=1";
    let args = ["--config", DOCTEST_RUNNER]
        .into_iter()
        .chain(args.split(' '));
    let doctests = shell.run("cargo", args.chain(filter));
    tests.and(doctests)
}

/// Each test prints how many kills it made.
pub(crate) fn kills(root: &Path) -> Result<()> {
    let tools = Tools::open(root)?;
    tools.need_nextest()?;
    let args = "nextest run --workspace --all-features --test e2e --profile kills kills::";
    Shell::new(root)
        .path_first(&tools.finish())?
        .env("ST_KILLS", "all")
        .env(kill_seed::VARIABLE, kill_seed::choose(root)?)
        .run("cargo-nextest", args.split(' '))
}

pub(crate) fn lint(root: &Path) -> Result<()> {
    let tools = Tools::open(root)?;
    tools.need_program("shellcheck", "--version")?;
    let modules = tools.need_linters()?.join("node_modules");
    let shell = Shell::new(root)
        .path_first(&tools.finish())?
        .env("NODE_PATH", &modules)
        .env("RUSTDOCFLAGS", "-D warnings");

    for args in [
        "fmt --all --check",
        "clippy --workspace --all-targets --all-features -- -D warnings",
        // Clippy has compiled the released API with all features. This part of it needs none.
        "check --package st-released-api --no-default-features --features st-gates",
        "doc --workspace --all-features --no-deps",
    ] {
        shell.run("cargo", args.split(' '))?;
    }

    let program = |name| modules.join(".bin").join(name).display().to_string();
    shell.run(&program("eslint"), ["--max-warnings=0", "."])?;
    shell.run(
        &program("tsc"),
        ["--project", "crates/st-web/assets/jsconfig.json"],
    )?;

    let mut scripts = vec![root.join(".ci/run")];
    let plan = format!("{EXAMPLE}/plan");
    for folder in [
        &plan,
        "crates/st-worktree/src/private",
        "tests/fixtures",
        "tests/released",
        "tests/support/src",
    ] {
        for entry in fs::read_dir(root.join(folder))? {
            let path = Some(entry?.path());
            scripts.extend(path.filter(|path| path.extension() == Some("sh".as_ref())));
        }
    }
    shell.run("shellcheck", scripts)
}
