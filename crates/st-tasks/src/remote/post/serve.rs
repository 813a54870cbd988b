//! The hidden command that `ssh` runs, and the roles that it starts.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Command;

use serde::Serialize;
use serde_json::Value;
use st_agents::Agent;

use super::Post;
use crate::doctor::{self, Finding};
use crate::error::{Doing, Error, Result};
use crate::home::Home;
use crate::lease::Lease;
use crate::project::{Environment, Project};
use crate::remote::link::OTHER_VERSION;
use crate::remote::wire::{self, Greeting, Request, VERSION, Word};

/// The coordinator, as a request sees it.
pub(super) struct Caller<'o> {
    pub input: Box<dyn BufRead + Send>,
    pub out: &'o mut dyn Write,
}

impl Caller<'_> {
    pub(super) fn say(&mut self, word: &Word) -> Result<()> {
        wire::write(self.out, word).doing("answer")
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
            .map_err(|why| Error::unreadable("the launch", why))
    };
    match args[..] {
        [version, ..] if version != VERSION => return Ok(OTHER_VERSION),
        [_, "ask", post] => {
            let mut caller = Caller {
                input: Box::new(BufReader::new(input)),
                out,
            };
            let request = wire::read(&mut caller.input).doing("read the request");
            let answer = request.and_then(|it| {
                answer(
                    environment,
                    post,
                    it.ok_or(Error::Interrupted)?,
                    &mut caller,
                )
            });
            caller.say(&answer.map_or_else(|error| Word::Failed(error.to_string()), Word::Done))?;
        }
        [
            _,
            "git",
            repository,
            service @ ("upload-pack" | "receive-pack"),
        ] => {
            let twin = Home::at(&environment.home).twin(checked(repository)?);
            let status = Command::new("git")
                .arg(service)
                .arg(twin)
                .status()
                .doing("run git")?;
            return Ok(u8::from(!status.success()));
        }
        [_, "attach", post, launch] => open(environment, post)?
            .ok_or(Error::NoPost)?
            .attach(number(launch)?)?,
        [_, "keep", launch] => detached(|_lease| Post::at(environment)?.keep(number(launch)?))?,
        [_, "work"] => detached(|_lease| Post::at(environment)?.work())?,
        [_, "errands"] => detached(|lease| Project::open_idle(environment)?.run_errands(lease))?,
        _ => {
            return Err(Error::unreadable(
                "these arguments",
                "only st itself runs this command",
            ));
        }
    }
    Ok(0)
}

fn detached(role: impl FnOnce(Lease) -> Result<()>) -> Result<()> {
    // It fails only for the leader of a session, which is detached already.
    let _ = nix::unistd::setsid();
    role(Lease::inherited()?)
}

/// For the names that go into paths.
pub(super) fn checked(name: &str) -> Result<&str> {
    name.parse::<crate::Name>().map(|_| name)
}

fn at_post(mut environment: Environment, post: &str) -> Result<Environment> {
    environment.home = Home::at(&environment.home).post(checked(post)?);
    Ok(environment)
}

fn open(environment: Environment, post: &str) -> Result<Option<Post>> {
    let environment = at_post(environment, post)?;
    let exists = Home::at(&environment.home).database().exists();
    exists.then(|| Post::at(environment)).transpose()
}

fn json(value: impl Serialize) -> Result<Value> {
    Ok(serde_json::to_value(value).map_err(st_graph::Error::from)?)
}

fn answer(
    environment: Environment,
    post: &str,
    request: Request,
    caller: &mut Caller<'_>,
) -> Result<Value> {
    let (request, post) = match request {
        Request::Greet(agents) => return json(greet(&agents)),
        Request::Examine(agents) => return json(examine(environment, &agents)),
        Request::Furnish(order) => {
            let twin = Home::open(&environment.home)?.twin(checked(&order.repository)?);
            return json(Post::at(at_post(environment, post)?)?.furnish(&twin, *order, caller)?);
        }
        request => (request, open(environment, post)?),
    };
    match (request, post) {
        (Request::Collect { known, strict }, Some(post)) => {
            json(post.collect(known.as_ref(), strict)?)
        }
        (
            Request::Attend {
                launch,
                order,
                terms,
                offset,
            },
            Some(post),
        ) => {
            let _presence = post.show_presence()?;
            order.map_or(Ok(()), |order| post.launch(launch, &order))?;
            post.bound(terms)?;
            json(post.attend(launch, offset, caller)?)
        }
        (
            Request::Send {
                launch,
                first,
                texts,
                time_left,
            },
            Some(post),
        ) => json(post.send(launch, first, &texts, time_left)?),
        (Request::Bound(terms), Some(post)) => json(post.bound(terms)?),
        (Request::Screen(launch), Some(post)) => json(post.screen(launch)?),
        (Request::Run(job), Some(post)) => json(post.run(&job, caller)?),
        (
            Request::Ask {
                replica,
                agent,
                question,
                model,
            },
            Some(post),
        ) => {
            let task = post.install(*replica)?;
            json(post.project.consult(
                &task,
                &agent,
                &question,
                model,
                &st_agents::Host::Headless,
            )?)
        }
        (Request::Stop(launch), Some(post)) => json(post.stop(launch)?),
        (Request::Remove, Some(post)) => json(post.remove()?),
        (Request::Send { .. }, None) => json(false),
        (Request::Attend { .. } | Request::Run(_) | Request::Ask { .. }, None) => {
            Err(Error::NoPost)
        }
        _ => Ok(Value::Null),
    }
}

fn greet(agents: &[Agent]) -> Greeting {
    let installed = agents.iter().filter(|agent| agent.locate().is_ok());
    Greeting {
        git: doctor::git(),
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
