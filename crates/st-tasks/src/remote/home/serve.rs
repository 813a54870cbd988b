//! The hidden command that a transport runs, and the roles that it starts.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};

use serde::Serialize;
use serde_json::Value;
use st_agents::Agent;
use st_worktree::Checkout;

use super::RemoteHome;
use crate::agent;
use crate::model::{Error, IoContext, Name, Result};
use crate::remote::AllMachines;
use crate::remote::conversation::Conversation;
use crate::remote::pending::retry_requests;
use crate::remote::wire::{
    MachineInfo, OTHER_PROTOCOL, PROTOCOL, Request, Response, VERSION, read_line, write_line,
};
use crate::services::{self, Environment, Placement, Question, Services};
use crate::sys::{FileLock, Finding, Home, doctor};

/// The coordinator, as a request sees it.
pub(super) struct Coordinator<'o> {
    pub input: Box<dyn BufRead + Send>,
    pub out: &'o mut dyn Write,
}

impl Coordinator<'_> {
    pub(super) fn send(&mut self, response: &Response) -> Result<()> {
        write_line(self.out, response).doing("answer")
    }

    /// Waits for its word that it has sent `what` by another way.
    pub(super) fn wait_for(&mut self, what: &str) -> Result<()> {
        let word = read_line(&mut self.input).doing(&format!("wait for {what}"))?;
        word.ok_or(Error::Interrupted)
    }
}

/// Serves a coordinator on another machine, for a process that was started with
/// [`crate::MACHINE_COMMAND`]. Pass it the further arguments and the standard streams, and exit with the
/// code that it gives.
pub fn serve_machine(
    environment: Environment,
    args: &[OsString],
    input: impl Read + Send + 'static,
    out: &mut dyn Write,
) -> Result<u8> {
    let args = Vec::from_iter(args.iter().map(|arg| arg.to_str().unwrap_or_default()));
    let number = |text: &str| {
        text.parse()
            .map_err(|why| Error::unusable("the launch", why))
    };
    match args[..] {
        [version, ..] if version != PROTOCOL => {
            write_line(out, &Response::Protocol(PROTOCOL.to_owned())).doing("answer")?;
            return Ok(OTHER_PROTOCOL);
        }
        [_, "ask", remote_home] => {
            let mut coordinator = Coordinator {
                input: Box::new(BufReader::new(input)),
                out,
            };
            let request = read_line(&mut coordinator.input).doing("read the request");
            let answer = request.and_then(|it| {
                answer(
                    environment,
                    remote_home,
                    it.ok_or(Error::Interrupted)?,
                    &mut coordinator,
                )
            });
            coordinator.send(
                &answer.map_or_else(|error| Response::Failed(error.to_string()), Response::Done),
            )?;
        }
        [_, "version"] => writeln!(out, "{VERSION}").doing("answer")?,
        [_, "git", repository, ref submodule @ .., service] if submodule.len() < 2 => {
            let mut mirror = Home::at(&environment.home).mirror(checked_name(repository)?);
            mirror.extend(
                submodule
                    .iter()
                    .flat_map(|it| it.split('/'))
                    .filter(|it| *it != ".."),
            );
            let is_served =
                Checkout::serve_mirror(mirror, service, &mut BufReader::new(input), out)?;
            return Ok(u8::from(!is_served));
        }
        [_, "attach", remote_home, launch] => open(environment, remote_home)?
            .ok_or(Error::NoPost)?
            .attach(number(launch)?)?,
        [_, "keep", launch] => {
            detached(|_lock| RemoteHome::at(environment)?.monitor(number(launch)?))?
        }
        [_, "work"] => detached(|_lock| RemoteHome::at(environment)?.work())?,
        [_, "errands"] => {
            detached(|lock| retry_requests(&Services::open(&environment, &AllMachines)?, lock))?
        }
        _ => {
            return Err(Error::unusable(
                "these arguments",
                "only st itself runs this command",
            ));
        }
    }
    Ok(0)
}

fn detached(role: impl FnOnce(FileLock) -> Result<()>) -> Result<()> {
    services::leave_session();
    role(FileLock::inherited()?)
}

fn open(environment: Environment, remote_home: &str) -> Result<Option<RemoteHome>> {
    let environment = in_remote_home(environment, remote_home)?;
    let exists = Home::at(&environment.home).database().exists();
    exists.then(|| RemoteHome::at(environment)).transpose()
}

fn json(value: impl Serialize) -> Result<Value> {
    Ok(serde_json::to_value(value).map_err(st_graph::Error::from)?)
}

fn answer(
    environment: Environment,
    remote_home: &str,
    request: Request,
    coordinator: &mut Coordinator<'_>,
) -> Result<Value> {
    let (request, remote_home) = match request {
        Request::Greet(agents) => return json(greet(&agents)),
        Request::Examine(agents) => return json(examine(environment, &agents)),
        Request::Conversation(agent, session) => return json(Conversation::read(agent, session)),
        Request::Prepare(preparation) => {
            let mirror =
                Home::open(&environment.home)?.mirror(checked_name(&preparation.repository)?);
            return json(
                RemoteHome::at(in_remote_home(environment, remote_home)?)?.prepare(
                    &mirror,
                    *preparation,
                    coordinator,
                )?,
            );
        }
        request => (request, open(environment, remote_home)?),
    };
    match (request, remote_home) {
        (
            Request::Collect {
                known,
                strict,
                with_hidden,
            },
            Some(remote_home),
        ) => json(remote_home.collect(known.as_ref(), strict, with_hidden)?),
        (
            Request::Attend {
                launch,
                launch_request,
                ownership,
                offset,
            },
            Some(remote_home),
        ) => {
            let _presence = remote_home.show_presence()?;
            launch_request.map_or(Ok(()), |launch_request| {
                remote_home.launch(launch, &launch_request)
            })?;
            remote_home.update_ownership(ownership)?;
            json(remote_home.attend(launch, offset, coordinator)?)
        }
        (
            Request::Send {
                launch,
                first,
                texts,
                time_left,
            },
            Some(remote_home),
        ) => json(remote_home.send(launch, first, &texts, time_left)?),
        (Request::Bound(ownership), Some(remote_home)) => {
            json(remote_home.update_ownership(ownership)?)
        }
        (Request::Screen(launch), Some(remote_home)) => json(remote_home.screen(launch)?),
        (Request::Run(job), Some(remote_home)) => json(remote_home.run(&job, coordinator)?),
        (
            Request::Ask {
                replica,
                agent,
                question,
                model,
            },
            Some(remote_home),
        ) => {
            let task = remote_home.install(*replica)?;
            let question = Question {
                text: &question,
                agent: &agent,
                model,
                placement: Placement::Headless,
            };
            json(agent::ask_reader(&remote_home.services, &task, &question)?)
        }
        (Request::Stop(launch), Some(remote_home)) => json(remote_home.stop(launch)?),
        (Request::Remove, Some(remote_home)) => json(remote_home.remove()?),
        (Request::Send { .. }, None) => json(false),
        (Request::Attend { .. } | Request::Run(_) | Request::Ask { .. }, None) => {
            Err(Error::NoPost)
        }
        _ => Ok(Value::Null),
    }
}

pub(super) fn greet(agents: &[Agent]) -> MachineInfo {
    let installed = agents.iter().filter(|agent| agent.locate().is_ok());
    MachineInfo {
        git: doctor::git(),
        knows_acp: true,
        has_tmux: st_agents::Tmux::detached().is_ok(),
        agents: installed.map(|agent| agent.name().to_owned()).collect(),
    }
}

fn examine(environment: Environment, agents: &[Agent]) -> Vec<Finding> {
    let home = Home::open(&environment.home).map(|home| home.root().display().to_string());
    let mut findings = doctor::basics(home.map_err(|error| error.to_string()));
    findings.extend(
        agents
            .iter()
            .filter(|agent| !agent.runs_script())
            .map(doctor::agent),
    );
    findings
}

/// Refuses a name from the coordinator that is not safe as part of a path.
pub(super) fn checked_name(name: &str) -> Result<&str> {
    name.parse::<Name>().map(|_| name)
}

fn in_remote_home(mut environment: Environment, remote_home: &str) -> Result<Environment> {
    environment.home = Home::at(&environment.home).remote_home(checked_name(remote_home)?);
    Ok(environment)
}
