//! What the hook and the write guard cost.

use std::fs::{self, File};
use std::process::Command;

use anyhow::Result;

use super::Measurement;
use super::harness::{Harness, alternate, measure, ratio};

const ROUNDS: usize = 200;
const BUILDS: usize = 15;
const CRATES: usize = 24;

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    write_workspace(harness)?;
    let script = harness.file("task.sh", "true")?;
    let start = ["--task", &script, "--agent", "sh", "--owns", "c0/**"];
    measure(harness.st(&["worker", "start"]).args(start))?;
    measure(&mut harness.st(&["worker", "wait", "w1"]))?;
    let bounds = harness.path(".local/share/st/logs/project/w1/bounds.json");

    let mut measurements = Vec::new();
    for (verb, path, code) in [("allows", "c0/src/lib.rs", 0), ("refuses", "Cargo.toml", 2)] {
        let path = harness.path("project").join(path);
        let call = format!(r#"{{"tool_input": {{"file_path": {path:?}}}}}"#);
        let call = harness.file("call.json", &call)?;
        let hook = |_| {
            let mut hook = harness.st(&["__hook"]);
            hook.arg(&bounds).stdin(File::open(&call)?);
            Ok(hook)
        };
        let costs =
            super::harness::alternate_exiting(code, ROUNDS, hook, |_| harness.git_version())?;
        let what = format!("A hook that {verb} an edit, to `git --version`");
        measurements.push(ratio(&what, costs, 2.0));
    }

    let build = |mut command: Command| {
        let _ = fs::remove_dir_all(harness.path("project/target"));
        command.args(["build", "--offline"]);
        command.env("RUSTC", rustc()?);
        Ok(command)
    };
    measure(&mut build(harness.command(env!("CARGO")))?)?;
    let guarded = |_| {
        let mut guard = harness.st(&["__guard"]);
        guard.arg(&bounds).arg(env!("CARGO"));
        build(guard)
    };
    let costs = alternate(BUILDS, guarded, |_| build(harness.command(env!("CARGO"))))?;
    let what = format!("`cargo build` of {CRATES} crates under the guard, to without");
    measurements.push(ratio(&what, costs, 1.03));
    Ok(measurements)
}

/// The scratch home has no rustup to find it by.
fn rustc() -> Result<std::path::PathBuf> {
    Ok(std::path::Path::new(env!("CARGO"))
        .with_file_name("rustc")
        .canonicalize()?)
}

fn write_workspace(harness: &Harness) -> Result<()> {
    harness.file("project/.gitignore", "/target\n")?;
    harness.file(
        "project/Cargo.toml",
        "[workspace]\nresolver = '3'\nmembers = ['c*']\n",
    )?;
    for n in 0..CRATES {
        fs::create_dir_all(harness.path(&format!("project/c{n}/src")))?;
        let manifest = format!("[package]\nname = 'c{n}'\nversion = '0.1.0'\nedition = '2024'\n");
        harness.file(&format!("project/c{n}/Cargo.toml"), &manifest)?;
        let item = |m| {
            format!(
                "#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]\npub struct S{m}(Vec<[u8; {m}]>, String);\n\
                 pub fn count{m}(all: Vec<S{m}>) -> usize {{ std::collections::HashSet::<S{m}>::from_iter(all).len() }}\n"
            )
        };
        harness.file(
            &format!("project/c{n}/src/lib.rs"),
            &String::from_iter((1..=12).map(item)),
        )?;
    }
    Ok(())
}
