//! The `st` command: arguments in, text or JSON out. Every rule of the product is in `st-tasks`.

mod args;
mod commands;
mod complete;
mod exit;
mod log;
mod mcp;
mod progress;
mod ui;
mod view;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;
use st_tasks::{Environment, Error};

use crate::commands::Cli;
use crate::exit::Failure;

fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    let given = args.get(1..).unwrap_or_default();
    // Hooks and the guard ask for no environment, and so do not log: their standard error is the agent's.
    let environment = || {
        log::start();
        Environment::from_process()
    };
    if let Some(exit) = st_tasks::run_internal(given, environment) {
        return pass_on(exit.map(|exit| {
            exit.message.iter().for_each(ui::say);
            exit.code
        }));
    }
    complete::answer_the_shell();
    let cli = Cli::parse_from(&args);
    log::start();
    match st_tasks::relay(given) {
        Some(relayed) => pass_on(relayed.map(ui::repeat)),
        None => cli.run().unwrap_or_else(Failure::report).into(),
    }
}

fn pass_on(code: Result<u8, Error>) -> ExitCode {
    code.map_or_else(|error| Failure::from(error).report().into(), ExitCode::from)
}
