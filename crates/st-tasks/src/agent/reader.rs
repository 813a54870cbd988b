//! `worker ask`: a new agent that reads a worker's change and can change nothing. It shares no
//! conversation, log or state with the worker.

use std::fs;
use std::io::{self, Write};

use st_agents::{Event, Exit, Host, Launch};
use st_worktree::DiffFormat;
use tokio::sync::mpsc;

use super::launch::{confine, project_copy, why_unguarded};
use super::variables::{task_text, worker_env};
use crate::model::{AgentSetup, Error, IoContext, Result, Task, cut};
use crate::ownership::Bounds;
use crate::services::{Answer, Question, READER_MARK, Services};
use crate::sys::{Home, existing_folder, make_private};
use crate::workspace;

/// How much of the diff goes into the prompt. The agent can read the rest from a file.
const DIFF_BYTES: usize = 100_000;

/// An agent's last message is cut at 8 KiB.
const LONG_ANSWER: usize = 8_000;

const TASK_CHARS: usize = 20_000;

pub(crate) fn ask_reader(
    services: &Services,
    task: &Task,
    question: &Question<'_>,
) -> Result<Answer> {
    let (setup, host) = (question.agent, &question.placement.host()?);
    let mut launch = reader_launch(services, task, setup, question.text)?;
    launch.model.clone_from(&question.model);
    let mut answer = Answer {
        id: task.id.clone(),
        agent: setup.agent.name().to_owned(),
        answer: None,
        pane: None,
        log: launch.log.clone(),
        warnings: reader_warnings(setup),
    };
    let title = format!("ask {}", task.id.name());
    if *host != Host::Headless {
        let running = launch.start(host, &title, drop)?;
        answer.pane = running.pane().map(|pane| pane.id().to_owned());
        return Ok(answer);
    }
    let exit = run_headless(services, launch, &title, |event| {
        if let Event::Said(text) = event {
            answer.answer = Some(text);
        }
    });
    let why = match exit? {
        Exit::Success if setup.agent.has_sessions() => {
            if answer
                .answer
                .as_ref()
                .is_some_and(|said| said.len() > LONG_ANSWER)
            {
                answer
                    .warnings
                    .push(format!("the whole answer is in {}", answer.log.display()));
            }
            return Ok(answer);
        }
        Exit::Success => {
            let output = fs::read(&answer.log).at("read", &answer.log)?;
            answer.answer = Some(String::from_utf8_lossy(&output).into_owned());
            return Ok(answer);
        }
        Exit::Failed(why) => why,
        Exit::Vanished => "it vanished".to_owned(),
    };
    Err(Error::NoAnswer {
        agent: answer.agent,
        why,
    })
}

pub(super) fn reader_warnings(setup: &AgentSetup) -> Vec<String> {
    Vec::from_iter(why_unguarded(setup).map(|why| {
        format!("its edit tools are refused, but the write guard does not cover its commands, because {why}")
    }))
}

/// Runs an agent to its end, or until the caller is interrupted.
pub(super) fn run_headless(
    services: &Services,
    launch: Launch,
    title: &str,
    mut on_event: impl FnMut(Event),
) -> Result<Exit> {
    let (sender, mut events) = mpsc::unbounded_channel();
    let running = launch.start(&Host::Headless, title, move |event| {
        drop(sender.send(event))
    })?;
    let exit = services.block_on(None, async {
        loop {
            match events.recv().await {
                Some(Event::Exited(exit)) => return Ok(exit),
                // A usage limit or a stall. Nobody would take the turn up again later.
                Some(Event::Interrupted(met)) => return Ok(Exit::Failed(met.message)),
                Some(event) => on_event(event),
                None => return Ok(Exit::Vanished),
            }
        }
    });
    running.stop();
    exit
}

/// Has the agent keep to `bounds`, which allow no write.
pub(super) fn make_read_only(
    services: &Services,
    launch: &mut Launch,
    setup: &AgentSetup,
    bounds: &std::path::Path,
) {
    // Or `git status` would try to write the index.
    let marks = [(READER_MARK, "1"), ("GIT_OPTIONAL_LOCKS", "0")];
    launch.env.extend(marks.map(|(k, v)| (k.into(), v.into())));
    launch.extra_args.clone_from(&setup.args);
    launch.read_only = true;
    confine(services, launch, setup, bounds);
}

fn reader_launch(
    services: &Services,
    task: &Task,
    setup: &AgentSetup,
    question: &str,
) -> Result<Launch> {
    let (readers, dir) = (services.home.logs(&task.id).readers(), &task.worker()?.dir);
    make_private(&readers)?;
    let own = tempfile::Builder::new().prefix("").tempdir_in(&readers);
    let own = own.at("make a folder in", &readers)?.keep();
    let (prompt, bounds) = (own.join("prompt.md"), own.join("bounds.json"));
    let text = if setup.agent.runs_script() {
        question.to_owned()
    } else {
        briefing(services, task, question, &own.join("change.diff"))?
    };
    fs::write(&prompt, text).at("write", &prompt)?;
    let checkout = task.require_tree()?.worktree.checkout();
    Bounds::publish_for_reader(
        &services.home,
        &task.id,
        checkout.root(),
        Some(checkout),
        &bounds,
    )?;

    let mut launch = Launch::new(
        setup.agent.clone(),
        existing_folder(dir)?,
        prompt,
        own.join("launch"),
    );
    launch.env = worker_env(services, task, dir)?;
    launch.env.retain(|(name, _)| name != "ST_PORT");
    launch.readable = vec![own, task.require_tree()?.worktree.path().to_owned()];
    launch.project_copy = project_copy(task);
    make_read_only(services, &mut launch, setup, &bounds);
    Ok(launch)
}

/// The first message. The whole diff is left in `file`.
fn briefing(
    services: &Services,
    task: &Task,
    question: &str,
    file: &std::path::Path,
) -> Result<String> {
    let tree = task.require_tree()?;
    let mut whole = io::BufWriter::new(fs::File::create(file).at("write", file)?);
    tree.worktree
        .diff(&workspace::baseline(tree)?, DiffFormat::Patch, &mut whole)?;
    whole.flush().at("write", file)?;
    let mut start = Vec::new();
    let opened = fs::File::open(file).at("read", file)?;
    io::copy(&mut io::Read::take(opened, DIFF_BYTES as u64), &mut start).at("read", file)?;
    let diff = String::from_utf8_lossy(&start).replace('\0', "\u{fffd}");
    let rest = match start.len() {
        0 => "It has changed nothing so far.".to_owned(),
        DIFF_BYTES => format!("\nThe diff goes on in {}.", file.display()),
        _ => String::new(),
    };
    Ok(format!(
        "You are in the worktree of the worker {}. Read what you need and answer the question. \
         You cannot change any file, and the worker's task is not yours.\n\n\
         # The question\n\n{question}\n\n# The worker's task\n\n{}\n\n\
         # What it reported\n\n{}\n\n# Its change\n\n{diff}{rest}",
        task.id,
        cut(&task_text(services, task, false)?, TASK_CHARS),
        cut(
            task.attempt.summary().unwrap_or("Nothing so far."),
            TASK_CHARS
        ),
    ))
}

/// Closes the windows of a worker's readers, whose folder is about to go.
pub(crate) fn end_readers(home: &Home, task: &Task) -> Result<()> {
    let readers = fs::read_dir(home.logs(&task.id).readers());
    for reader in readers.into_iter().flatten().flatten() {
        st_agents::end_launch(&reader.path().join("launch"))?;
    }
    Ok(())
}
