//! The hidden commands with which the program starts itself.

use std::ffi::OsString;
use std::io;

use super::Project;
use crate::model::{Error, Id, Name, Result};
use crate::remote::{self, AllMachines};
use crate::schedule::RunOptions;
use crate::services::{
    self, AGENT_COMMAND, Environment, FINISH_COMMAND, GUARD_COMMAND, HOOK_COMMAND, MACHINE_COMMAND,
    Placement, SUPERVISOR_COMMAND, Services,
};
use crate::{ownership, supervisor};

/// How a hidden command ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InternalExit {
    /// The code to exit with.
    pub code: u8,
    /// What to write to standard error first. An agent's hook says there why it refuses an edit.
    pub message: Option<String>,
}

/// Runs the hidden command in `args`, if that is what they are. Call it first thing in `main`, with the
/// arguments after the program's name, and carry on with your own if it gives `None`.
///
/// Supervisors, agents' hooks, the write guard and the server for other machines are all
/// [`Environment::program`] started with such a command. `environment` is called only by those that need
/// one, and has to know the same [kinds of gate](Environment::with_gates) as that of the [`Project`].
pub fn run_internal(
    args: &[OsString],
    environment: impl FnOnce() -> Result<Environment>,
) -> Option<Result<InternalExit>> {
    let (command, rest) = args.split_first()?;
    let code = match (command.to_str()?, rest) {
        (SUPERVISOR_COMMAND, [id]) => environment()
            .and_then(|it| supervise(it, &id.to_string_lossy().parse()?))
            .map(|()| 0),
        (FINISH_COMMAND, [run]) => environment()
            .and_then(|it| finish(it, run.to_string_lossy().parse()?))
            .map(|()| 0),
        (AGENT_COMMAND, _) => st_agents::helper(rest).map_err(Error::from),
        (GUARD_COMMAND, _) => ownership::guard(rest),
        (MACHINE_COMMAND, _) => environment()
            .and_then(|it| remote::serve_machine(it, rest, io::stdin(), &mut io::stdout())),
        (HOOK_COMMAND, _) => {
            let message = ownership::edit_hook(rest, io::stdin().lock());
            // Agents take 2 as a refusal.
            let code = if message.is_some() { 2 } else { 0 };
            return Some(Ok(InternalExit { code, message }));
        }
        _ => return None,
    };
    Some(code.map(|code| InternalExit {
        code,
        message: None,
    }))
}

/// Runs a task's agent, gates and retries until the task ends.
///
/// This is the whole job of a process that was started with [`SUPERVISOR_COMMAND`]. It leaves the
/// terminal's session, and its standard input is the lock on the task.
pub fn supervise(environment: Environment, id: &Id) -> Result<()> {
    supervisor::supervise_task(Services::open(&environment, &AllMachines)?, id)
}

/// Runs what is left of a run, for a process that was started with [`crate::FINISH_COMMAND`].
pub fn finish(mut environment: Environment, run: Name) -> Result<()> {
    services::leave_session();
    environment.run = Some(run);
    let options = RunOptions {
        placement: Placement::Headless,
        ..RunOptions::default()
    };
    Project::open(environment)?.run_plan(&options, |_| {})?;
    Ok(())
}
