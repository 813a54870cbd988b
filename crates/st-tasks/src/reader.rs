//! `worker ask`: a new agent that reads a worker's change and can change nothing. It shares no
//! conversation, log or state with the worker.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use st_agents::{Event, Exit, Host, Launch};
use st_worktree::DiffFormat;
use tokio::sync::mpsc;

use crate::error::{Doing, Error, Result};
use crate::home::make_private;
use crate::name::Id;
use crate::owns::Bounds;
use crate::project::Project;
use crate::start::Placement;
use crate::task::{AgentSetup, Task};
use crate::text::{Text, cut};
use crate::trees::baseline;

/// Set in a reader's environment, so that `st` takes no report and no fact from it.
pub(crate) const MARK: &str = "ST_READER";

const DEFAULT_QUESTION: &str =
    "Explain what this change does, and say what in it is wrong, risky or missing.";
/// How much of the diff goes into the prompt. The rest is a file away.
const DIFF_BYTES: usize = 100_000;
/// An agent's last message is cut at 8 KiB.
const LONG_ANSWER: usize = 8_000;
const TASK_CHARS: usize = 20_000;

/// How to ask.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AskOptions {
    /// The default is the worker's, or the config's if that is `sh`.
    pub agent: Option<String>,
    /// Passed to the agent.
    pub model: Option<String>,
    /// Where the agent runs.
    pub placement: Placement,
}

/// What came of a question.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// The worker whose change it is about.
    pub id: Id,
    /// The agent that was asked.
    pub agent: String,
    /// A headless agent's last message, up to 8 KiB of it; all the output of a plain program.
    pub answer: Option<String>,
    /// The pane of an agent in a window.
    pub pane: Option<String>,
    /// The file with all that the agent printed.
    pub log: PathBuf,
    /// What the user should know, as that nothing guards its commands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Project {
    /// Starts an agent that may only read in a worker's worktree, and gives it the diff. In a window it
    /// stays for more questions; a headless one is waited for.
    pub fn ask(
        &self,
        worker: &str,
        question: Option<&Text>,
        options: &AskOptions,
    ) -> Result<Answer> {
        self.coordinator_only()?;
        let (task, config) = (self.resolve_worker(worker)?, self.config()?);
        task.require_tree()?;
        let own = Some(task.worker()?.agent()?).filter(|own| !own.agent.runs_script());
        let setup = match (&options.agent, own) {
            (None, Some(own)) => own.clone(),
            (name, _) => (config.agent(name.as_deref())).or_else(|_| {
                config
                    .reaching(task.spec.machine.as_ref())
                    .agent(name.as_deref())
            })?,
        };
        if setup.agent.runs_script() && question.is_none() {
            return Err(Error::unreadable(
                "sh to read a change",
                "it needs a script; name another agent with --agent",
            ));
        }
        let question = question.map_or(DEFAULT_QUESTION, Text::as_str);
        let same_agent = options.agent.is_none() && own.is_some();
        let model = (options.model.clone()).or(task.spec.model.clone().filter(|_| same_agent));
        if let Some(remote) = task.remote().filter(|_| setup.agent.locate().is_err()) {
            return self.ask_afar(&task, remote, setup, question, model);
        }
        self.refresh(&task)?;
        self.consult(&task, &setup, question, model, &options.placement.host()?)
    }

    pub(crate) fn consult(
        &self,
        task: &Task,
        setup: &AgentSetup,
        question: &str,
        model: Option<String>,
        host: &Host,
    ) -> Result<Answer> {
        let mut launch = self.reader(task, setup, question)?;
        launch.model = model;
        let unguarded = setup.why_unguarded();
        let mut answer = Answer {
            id: task.id.clone(),
            agent: setup.agent.name().to_owned(),
            answer: None,
            pane: None,
            log: launch.log.clone(),
            warnings: Vec::from_iter(unguarded.map(|why| {
                format!("its edit tools are refused, but the write guard does not cover its commands, because {why}")
            })),
        };
        let (sender, mut events) = mpsc::unbounded_channel();
        let title = format!("ask {}", task.id.name());
        let running = launch.start(host, &title, move |event| drop(sender.send(event)))?;
        if *host != Host::Headless {
            answer.pane = running.pane().map(|pane| pane.id().to_owned());
            return Ok(answer);
        }
        let exit = self.block_on(None, async {
            loop {
                match events.recv().await {
                    Some(Event::Said(text)) => answer.answer = Some(text),
                    Some(Event::Exited(exit)) => return Ok(exit),
                    Some(_) => {}
                    None => return Ok(Exit::Vanished),
                }
            }
        });
        running.stop();
        let why = match exit? {
            Exit::Success if setup.agent.converses() => {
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

    fn reader(&self, task: &Task, setup: &AgentSetup, question: &str) -> Result<Launch> {
        let (readers, dir) = (self.home.logs(&task.id).readers(), &task.worker()?.dir);
        make_private(&readers)?;
        let own = tempfile::Builder::new().prefix("").tempdir_in(&readers);
        let own = own.at("make a folder in", &readers)?.keep();
        let (prompt, bounds) = (own.join("prompt.md"), own.join("bounds.json"));
        let text = match setup.agent.runs_script() {
            true => question.to_owned(),
            false => self.briefing(task, question, &own.join("change.diff"))?,
        };
        fs::write(&prompt, text).at("write", &prompt)?;
        Bounds::publish_for_reader(&self.home, task, &bounds)?;

        let mut launch = Launch::new(
            setup.agent.clone(),
            self.folder(dir)?,
            prompt,
            own.join("launch"),
        );
        launch.env = self.env(task, dir)?;
        launch.env.retain(|(name, _)| name != "ST_PORT");
        // Or `git status` would try to write the index.
        launch
            .env
            .extend([(MARK, "1"), ("GIT_OPTIONAL_LOCKS", "0")].map(|(k, v)| (k.into(), v.into())));
        launch.readable = vec![own, task.require_tree()?.worktree.path().to_owned()];
        launch.extra_args.clone_from(&setup.args);
        launch.read_only = true;
        self.confine(&mut launch, setup, &bounds);
        Ok(launch)
    }

    /// The first message. The whole diff is left in `file`.
    fn briefing(&self, task: &Task, question: &str, file: &std::path::Path) -> Result<String> {
        let tree = task.require_tree()?;
        let mut whole = io::BufWriter::new(fs::File::create(file).at("write", file)?);
        tree.worktree
            .diff(&baseline(tree)?, DiffFormat::Patch, &mut whole)?;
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
            cut(&self.task_text(task, false)?, TASK_CHARS),
            cut(
                task.attempt.summary().unwrap_or("Nothing so far."),
                TASK_CHARS
            ),
        ))
    }

    /// Closes the windows of a worker's readers, whose folder is about to go.
    pub(crate) fn end_readers(&self, task: &Task) -> Result<()> {
        let readers = fs::read_dir(self.home.logs(&task.id).readers());
        for reader in readers.into_iter().flatten().flatten() {
            st_agents::end_launch(&reader.path().join("launch"))?;
        }
        Ok(())
    }
}
