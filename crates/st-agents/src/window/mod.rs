//! The tmux host. tmux runs a helper, which is the agent's parent and keeps the launch's status in
//! a file; whoever started the launch, or rejoins it later, only watches that file.

mod dialogs;
mod helper;
mod hook_events;
mod send;
mod watch;

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde::{Deserialize, Serialize};

pub(crate) use self::send::send;
pub(crate) use self::watch::{Watch, rejoin};
use crate::adapter::Invocation;
use crate::folder::{Folder, SPEC, START_ERROR, STOP, WINDOW};
use crate::log::Log;
use crate::status::Reporter;
use crate::{Agent, Error, Launch, Pane, Result, Running, Tmux, end_launch};

const START_LIMIT: Duration = Duration::from_secs(60);
const STOP_LIMIT: Duration = Duration::from_secs(8);

/// What the helper is to run. It goes through a private file, since arguments are public and a
/// pane starts with the environment of the tmux server.
#[derive(Serialize, Deserialize)]
struct LaunchSpec {
    agent: Agent,
    invocation: Invocation,
    log: OsString,
    stall: Option<Duration>,
}

/// What the helper records once the agent runs.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Window {
    pub(crate) pane: Pane,
    pub(crate) agent: Agent,
}

/// The entry point of the helper: pass it the arguments that follow [`Launch::helper`], and exit
/// with the code that it gives.
pub fn helper(args: &[OsString]) -> Result<u8> {
    match args {
        [job, dir] if job == "run" => helper::run(&Folder::at(Path::new(dir))),
        // A failing hook would block the agent's turn, so errors are ignored.
        [job, dir] if job == "hook" => drop(hook_events::append_hook(&Folder::at(Path::new(dir)))),
        [job, dir] if job == "acp" => return crate::acp::bridge(&Folder::at(Path::new(dir))),
        _ => {
            return Err(Error::Invalid(
                "the helper takes `run DIR`, `hook DIR` or `acp DIR`".into(),
            ));
        }
    }
    Ok(0)
}

pub(crate) fn start(
    launch: &Launch,
    invocation: Invocation,
    folder: Folder,
    tmux: &Tmux,
    title: &str,
    reporter: Reporter,
) -> Result<Running> {
    Log::open(&launch.log)?;
    let spec = LaunchSpec {
        agent: launch.agent.clone(),
        invocation,
        log: launch.log.clone().into(),
        stall: launch.stall,
    };
    folder.save(SPEC, &spec)?;
    let argv = [&launch.helper[..], &["run".into(), folder.path().into()]].concat();
    let started = tmux.open(launch, title, &argv).and_then(|pane| {
        await_helper(&folder, &pane)
            .and_then(|window| watch::from_start(folder.clone(), window, reporter))
            .inspect_err(|_| drop(pane.close()))
    });
    started.inspect_err(|_| drop(end_launch(folder.path())))
}

fn await_helper(folder: &Folder, pane: &Pane) -> Result<Window> {
    wait_until(START_LIMIT, || {
        folder.file(WINDOW).exists() || !(folder.is_helper_running() || pane.is_alive())
    });
    folder.load(WINDOW)?.ok_or_else(|| {
        let fault = fs::read_to_string(folder.file(START_ERROR));
        Error::NotStarted(fault.unwrap_or_else(|_| "the helper command did not answer".into()))
    })
}

/// Lets the helper save the screen and the last tokens before the agent is ended.
pub(crate) fn ask_helper_to_stop(folder: &Folder) {
    if folder.is_helper_running() && folder.write(STOP, "").is_ok() {
        wait_until(STOP_LIMIT, || !folder.is_helper_running());
    }
}

/// For short waits on another process that has no way to wake us. Says whether `done` came true.
pub(crate) fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !done() {
        if began.elapsed() > limit {
            return false;
        }
        thread::sleep(
            (began.elapsed() / 4).clamp(Duration::from_millis(3), Duration::from_millis(100)),
        );
    }
    true
}
