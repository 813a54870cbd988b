//! The tmux host. tmux runs a helper, which is the agent's parent and keeps the launch's status in
//! a file; whoever started the launch, or rejoins it later, only watches that file.

mod feed;
mod keeper;
mod lookout;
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
use crate::folder::{FAULT, Folder, ORDER, STOP, WINDOW};
use crate::log::Log;
use crate::status::Reporter;
use crate::{Agent, Error, Launch, Pane, Result, Running, Tmux, end_launch};

const START_LIMIT: Duration = Duration::from_secs(60);
const STOP_LIMIT: Duration = Duration::from_secs(8);

/// What the helper is to run. It goes through a private file, since arguments are public and a
/// pane starts with the environment of the tmux server.
#[derive(Serialize, Deserialize)]
struct Order {
    agent: Agent,
    invocation: Invocation,
    log: OsString,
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
        [job, dir] if job == "run" => keeper::run(&Folder::at(Path::new(dir))),
        // An agent takes a hook's failure for a verdict on its turn, so this one never fails.
        [job, dir] if job == "hook" => drop(feed::append_hook(&Folder::at(Path::new(dir)))),
        _ => {
            return Err(Error::Invalid(
                "the helper takes `run DIR` or `hook DIR`".into(),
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
    let order = Order {
        agent: launch.agent.clone(),
        invocation,
        log: launch.log.clone().into(),
    };
    folder.save(ORDER, &order)?;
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
        folder.file(WINDOW).exists() || !(folder.helper_lives() || pane.is_alive())
    });
    folder.load(WINDOW)?.ok_or_else(|| {
        let fault = fs::read_to_string(folder.file(FAULT));
        Error::NotStarted(fault.unwrap_or_else(|_| "the helper command did not answer".into()))
    })
}

/// Lets the helper save the screen and the last tokens before the agent is ended.
pub(crate) fn ask_helper_to_stop(folder: &Folder) {
    if folder.helper_lives() && folder.write(STOP, "").is_ok() {
        wait_until(STOP_LIMIT, || !folder.helper_lives());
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
