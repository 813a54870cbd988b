//! The `st` command: arguments in, text or JSON out. Every rule of the product is in `st-tasks`.

mod args;
mod commands;
mod exit;
mod progress;
mod ui;
mod view;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;
use st_tasks::{AGENT_COMMAND, Environment, Error, FINISH_COMMAND, SUPERVISOR_COMMAND};

use crate::commands::Cli;
use crate::exit::{Exit, Failure};

fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    let outcome = match args.as_slice() {
        [_, role, id] if role == SUPERVISOR_COMMAND => supervise(id),
        [_, role, run] if role == FINISH_COMMAND => finish(run),
        [_, role, rest @ ..] if role == AGENT_COMMAND => match st_tasks::agent_helper(rest) {
            Ok(code) => return code.into(),
            Err(error) => Err(Error::from(error).into()),
        },
        _ => Cli::parse_from(args).run(),
    };
    outcome.unwrap_or_else(Failure::report).into()
}

fn supervise(id: &OsString) -> Result<Exit, Failure> {
    st_tasks::supervise(Environment::from_process()?, &id.to_string_lossy().parse()?)?;
    Ok(Exit::Success)
}

fn finish(run: &OsString) -> Result<Exit, Failure> {
    st_tasks::finish(Environment::from_process()?, run.to_string_lossy().parse()?)?;
    Ok(Exit::Success)
}
