//! The inbox: whatever cannot go on without a person. It is read off the state, so an item is there
//! exactly as long as its cause.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde::Serialize;
use st_graph::View;

use crate::asks::{self, Ask};
use crate::config::Config;
use crate::error::{Doing, Result};
use crate::home::make_private;
use crate::machine::TaskState;
use crate::name::{Id, Name};
use crate::project::Project;
use crate::runs::{self, Run};
use crate::store::{self, Scope};
use crate::task::Task;
use crate::text::{Text, cut, pasted};
use crate::{mission, wait};

/// Why an item is in the inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ItemKind {
    /// A human gate waits for its reviewer.
    Gate,
    /// A worker waits for input, or for something that only a person can mend.
    Worker,
    /// A run cannot go on.
    Run,
}

/// Something that needs a person.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Item {
    /// What to pass to [`Project::answer`], for a gate.
    pub id: String,
    /// Why it is here.
    pub kind: ItemKind,
    /// Its run.
    pub run: Name,
    /// Its task.
    pub task: Option<Id>,
    /// Whose it is. What is no gate belongs to the user.
    pub reviewer: String,
    /// The gate's question, or what is wrong and what to do.
    pub question: String,
    /// The gate's name.
    pub gate: Option<String>,
    /// The subjects that the gate asks the reviewer to look at.
    pub review: Vec<String>,
    /// Whether a rejection's reason goes back to the worker as a new attempt.
    pub feedback: bool,
    /// The command that approves it. Empty unless it is a gate.
    pub approve: Vec<String>,
    /// The command that rejects it. Empty unless it is a gate.
    pub reject: Vec<String>,
}

impl Item {
    fn new(kind: ItemKind, id: String, run: &Name, reviewer: &str, question: String) -> Self {
        Self {
            id,
            kind,
            run: run.clone(),
            task: None,
            reviewer: reviewer.to_owned(),
            question,
            gate: None,
            review: Vec::new(),
            feedback: false,
            approve: Vec::new(),
            reject: Vec::new(),
        }
    }

    pub(crate) fn of_ask(task: &Id, ask: Ask) -> Self {
        let id = ask.id(task);
        let command =
            |verb| ["st", "attention", verb, &id, "--as", &ask.reviewer].map(String::from);
        Self {
            task: Some(task.clone()),
            approve: command("approve").into(),
            reject: command("reject").into(),
            gate: Some(ask.gate),
            review: ask.review,
            feedback: ask.feedback,
            ..Self::new(ItemKind::Gate, id, task.run(), &ask.reviewer, ask.question)
        }
    }

    fn of_worker(task: &Task, user: &str) -> Option<Self> {
        let life = task.life()?;
        let owed = (life.owes && life.asks.is_empty()).then(|| life.waits.join("; "));
        let question = life.needs.clone().or(owed)?;
        let id = format!("{}:input", task.id);
        Some(Self {
            task: Some(task.id.clone()),
            ..Self::new(ItemKind::Worker, id, task.id.run(), user, question)
        })
    }
}

pub(crate) fn of_run(view: &View<'_>, run: &Run, user: &str) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    let active = store::tasks(view, Scope::All, Some(&run.name), &TaskState::ACTIVE)?;
    for task in &active {
        let asks = asks::open(view, task)?.into_iter();
        items.extend(asks.map(|ask| Item::of_ask(&task.id, ask)));
        items.extend(Item::of_worker(task, user));
    }
    if !active.iter().any(|task| task.planned)
        && let Some(why) = why_stuck(view, run)?
    {
        let id = format!("{}:stuck", run.name);
        items.push(Item::new(ItemKind::Run, id, &run.name, user, why));
    }
    Ok(items)
}

/// For a run in which nothing is at work.
fn why_stuck(view: &View<'_>, run: &Run) -> Result<Option<String>> {
    let has = |state| store::count(view, &run.name, state).map(|count| count > 0);
    if run.record.stuck.is_some() || has(TaskState::Ready)? || !has(TaskState::Waiting)? {
        return Ok(run.record.stuck.clone());
    } else if mission::record(view, &run.name)?.is_some() {
        return Ok(None);
    }
    Ok(wait::lost(view, &run.name)?.first().map(|lost| {
        let (run, name, state) = (&run.name, &lost.name, lost.state);
        format!("{name} is {state} and holds back the rest; st task retry {run}/{name}")
    }))
}

impl Project {
    /// What needs a person in any run of the project, or in the one that the caller named. With
    /// `person`, only theirs.
    pub fn attention(&self, person: Option<&str>) -> Result<Vec<Item>> {
        let user = self.person(None)?;
        let runs = self.store.read(|view| match &self.environment.run {
            Some(run) => Ok(vec![Run::named(view, run)?]),
            None => runs::runs_of(view, &self.place.key),
        })?;
        let mut items = Vec::new();
        for run in &runs {
            self.recover_run(&run.name)?;
            items.extend(self.store.read(|view| of_run(view, run, &user))?);
        }
        if person.is_some() {
            let person = self.person(person)?;
            items.retain(|item| item.reviewer == person);
        }
        Ok(items)
    }

    /// `person/NAME`: the one given, else the config's, else the login's.
    pub(crate) fn person(&self, given: Option<&str>) -> Result<String> {
        let name = match given {
            Some(given) => given.to_owned(),
            None => (Config::user(&self.environment.config_file)?.person).unwrap_or_else(login),
        };
        let name = Text::new(
            name.strip_prefix("person/").unwrap_or(&name),
            "the person's name",
        )?;
        Ok(format!("person/{}", name.as_str()))
    }

    /// Runs the user's `notify` for each item of the run that it has not been run for. Trouble with
    /// that must not stop the work, so it goes to the run's `.notify.log`.
    pub(crate) fn announce(&self, run: &Name) -> Result<()> {
        let config = Config::user(&self.environment.config_file).ok();
        let Some(command) = config.and_then(|config| config.notify) else {
            return Ok(());
        };
        let user = self.person(None)?;
        let new = self.store.write(|change| {
            let run = Run::named(change, run)?;
            let mut items = of_run(change, &run, &user)?;
            let known: Vec<String> = change.field(run.key, "announced")?.unwrap_or_default();
            let now = Vec::from_iter(items.iter().map(|item| &item.id));
            change.set_field(run.key, "announced", &now)?;
            items.retain(|item| !known.contains(&item.id));
            Ok(items)
        })?;
        for item in &new {
            make_private(&self.home.run_logs(run))?;
            let path = self.home.notify_log(run);
            let log = std::fs::File::options()
                .append(true)
                .create(true)
                .open(&path);
            let mut log = log.at("open", &path)?;
            if let Err(error) = self.notify(&command, item, &log) {
                let _ = writeln!(log, "cannot run notify for {}: {error}", item.id);
            }
        }
        Ok(())
    }

    fn notify(&self, argv: &[String], item: &Item, log: &std::fs::File) -> std::io::Result<()> {
        // A file, so that the command can read it whenever it likes, also after this process.
        let mut input = tempfile::tempfile()?;
        serde_json::to_writer(&input, item)?;
        writeln!(input)?;
        std::io::Seek::rewind(&mut input)?;
        let mut child = Command::new(&argv[0])
            .args(&argv[1..])
            .env("ST_HOME", self.home.root())
            .env_remove("ST_WORKER")
            .env("ST_RUN", item.run.as_str())
            .env("ST_ITEM_ID", &item.id)
            .env("ST_ITEM_REVIEWER", &item.reviewer)
            .env("ST_ITEM_QUESTION", cut(&item.question, 4_000))
            .env("ST_ITEM_APPROVE", pasted(&item.approve))
            .env("ST_ITEM_REJECT", pasted(&item.reject))
            .process_group(0)
            .stdin(Stdio::from(input))
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .spawn()?;
        std::thread::spawn(move || child.wait());
        Ok(())
    }
}

fn login() -> String {
    let named = ["USER", "LOGNAME"].map(|name| std::env::var(name).ok());
    let named = named
        .into_iter()
        .flatten()
        .find(|name| !name.trim().is_empty());
    let uid = nix::unistd::getuid();
    let account = || Some(nix::unistd::User::from_uid(uid).ok()??.name);
    named.or_else(account).unwrap_or_else(|| uid.to_string())
}
