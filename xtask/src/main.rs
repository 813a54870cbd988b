//! The demo, tests, lints and benchmarks of this workspace.

mod checks;
mod demo;
mod kill_seed;
mod layers;
mod pin_api;
mod release;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xtask::Shell;

/// The demo, tests, lints and benchmarks of this workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run a four-task plan on a small project in a scratch repository
    Demo {
        /// An installed agent, such as claude; sh needs no model
        #[arg(long, default_value = "sh")]
        agent: String,
    },
    /// Install under target/ what the tests need, and run them all
    Test {
        /// Run only the tests whose names contain one of these
        filter: Vec<String>,
    },
    /// Kill st at every fail point, and 150 times at random under load
    Kills,
    /// Check the layers, and run rustfmt, clippy, rustdoc and ShellCheck with warnings denied
    Lint,
    /// Add the public Rust items of this version to those that must keep working
    PinApi,
    /// Package the crates, install st in both ways, and run a plan with each
    Release,
    /// Measure the speed and memory of a release build
    Bench {
        /// Run only the benchmarks whose names contain one of these
        filter: Vec<String>,
    },
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let root = xtask::root()?;
    match task {
        Task::Demo { agent } => demo::run(&root, &agent),
        Task::Test { filter } => checks::test(&root, &filter),
        Task::Kills => checks::kills(&root),
        Task::Lint => layers::check(&root).and_then(|()| checks::lint(&root)),
        Task::PinApi => pin_api::run(&root),
        Task::Release => release::run(&root),
        Task::Bench { filter } => {
            let args = "run --quiet --package xtask --example bench --".split(' ');
            Shell::new(&root).run("cargo", args.chain(filter.iter().map(String::as_str)))
        }
    }
}
