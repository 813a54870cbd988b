//! The tests and lints that CI runs.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::demo::EXAMPLE;
use xtask::Shell;
use xtask::Tools;

/// The test that needs 2 GB of tools, and so runs only when a filter names it.
const LLAMA: &str = "llama_server";

pub(crate) fn test(root: &Path, filter: &[String]) -> Result<()> {
    let tools = Tools::open(root)?;
    tools.need_agents()?;
    tools.need_browser()?;
    tools.need_program("tmux", "-V")?;
    tools.need_ssh()?;
    let mut filter = Vec::from_iter(filter.iter().map(String::as_str));
    if filter.iter().any(|name| name.contains("llama")) {
        tools.need_llama()?;
    } else {
        eprintln!("leaving out the test with a real model; run it with `cargo xtask test {LLAMA}`");
        filter.extend(["--skip", LLAMA]);
    }
    let shell = Shell::new(root).path_first(&tools.finish())?;

    let args = "test --workspace --all-features --no-fail-fast -- --include-ignored";
    shell.run("cargo", args.split(' ').chain(filter))
}

/// Each test prints how many kills it made.
pub(crate) fn kills(root: &Path) -> Result<()> {
    let args = "test --workspace --all-features --test e2e -- --show-output kills::";
    Shell::new(root)
        .env("ST_KILLS", "all")
        .run("cargo", args.split(' '))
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
    for entry in fs::read_dir(root.join(EXAMPLE).join("plan"))? {
        scripts.extend(Some(entry?.path()).filter(|path| path.extension() == Some("sh".as_ref())));
    }
    shell.run("shellcheck", scripts)
}
