//! The `st` command: arguments in, text or JSON out. Every rule of the product is in `st-tasks`.

mod args;
mod commands;
mod complete;
mod exit;
mod mcp;
mod progress;
mod ui;
mod view;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;
use st_tasks::{
    AGENT_COMMAND, Environment, Error, FINISH_COMMAND, GUARD_COMMAND, HOOK_COMMAND,
    MACHINE_COMMAND, SUPERVISOR_COMMAND,
};

use crate::commands::Cli;
use crate::exit::{Exit, Failure};

fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    let outcome = match args.as_slice() {
        [_, role, id] if role == SUPERVISOR_COMMAND => supervise(id),
        [_, role, run] if role == FINISH_COMMAND => finish(run),
        [_, role, rest @ ..] if role == HOOK_COMMAND => Ok(hook(rest)),
        [_, role, rest @ ..] if role == AGENT_COMMAND => {
            return pass_on(st_tasks::agent_helper(rest).map_err(Error::from));
        }
        [_, role, rest @ ..] if role == GUARD_COMMAND => return pass_on(st_tasks::guard(rest)),
        [_, role, rest @ ..] if role == MACHINE_COMMAND => return pass_on(serve_machine(rest)),
        _ => {
            complete::answer_the_shell();
            let cli = Cli::parse_from(&args);
            match st_tasks::relay(args.get(1..).unwrap_or_default()) {
                Some(relayed) => return pass_on(relayed.map(ui::repeat)),
                None => cli.run(),
            }
        }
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

fn serve_machine(args: &[OsString]) -> Result<u8, Error> {
    let (input, mut out) = (std::io::stdin(), std::io::stdout());
    st_tasks::serve_machine(Environment::from_process()?, args, input, &mut out)
}

/// Agents take the code for bad input as a refusal.
fn hook(args: &[OsString]) -> Exit {
    let refusal = st_tasks::edit_hook(args, std::io::stdin().lock());
    refusal
        .inspect(|reason| ui::say(reason))
        .map_or(Exit::Success, |_| Exit::BadInput)
}

fn pass_on(code: Result<u8, Error>) -> ExitCode {
    code.map_or_else(|error| Failure::from(error).report().into(), ExitCode::from)
}
