//! The other machine's side. A post is an `ST_HOME` of its own, whose graph holds a replica of one task, so
//! that its agent, its guard and its gates run by the same code as at home. The replica is never active:
//! nothing supervises it, and nothing is decided here.

mod furnish;
mod job;
mod keeper;
mod relay;
mod serve;
mod stream;

use std::path::PathBuf;
use std::process::Stdio;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use st_agents::{Host, Tmux};
use st_graph::{Change, SubjectId, View};
use st_worktree::{CommitId, Worktree};

pub use self::relay::{Relayed, relay};
pub use self::serve::serve_machine;
use super::wire::{Replica, Terms, VERSION};
use crate::error::{Error, Result};
use crate::home::Home;
use crate::lease::Lease;
use crate::machine::Stage;
use crate::owns::Bounds;
use crate::project::{Environment, Project};
use crate::runs::{Run, RunRecord};
use crate::store::{self, Scope};
use crate::task::{Presence, Task, Tree, Worker};

const SUBJECT: &str = "post";

/// A post's worktree, on record before it is made.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Premises {
    worktree: Worktree,
    repository: String,
    inner: PathBuf,
    base: CommitId,
    from_branch: Option<String>,
    port: u16,
    warm: Vec<String>,
    is_made: bool,
}

impl Premises {
    fn dir(&self) -> PathBuf {
        self.worktree
            .path()
            .join(&self.inner)
            .components()
            .collect()
    }
}

struct Post {
    project: Project,
    name: String,
    /// The subject whose fields are the post's own state.
    key: SubjectId,
}

impl Post {
    /// Opens the post whose home is that of `environment`, and makes it if need be.
    fn at(mut environment: Environment) -> Result<Self> {
        (environment.cwd, environment.run, environment.worker) = ("/".into(), None, None);
        let name = environment
            .home
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        let project = Project::open_idle(environment)?;
        let key = match project.store.read(|view| Ok(view.find(SUBJECT)?))? {
            Some(subject) => subject.id,
            None => project.store.write(|change| match change.find(SUBJECT)? {
                Some(subject) => Ok(subject.id),
                None => Ok(change.create(SUBJECT, "", &[])?),
            })?,
        };
        Ok(Self { project, name, key })
    }

    fn home(&self) -> &Home {
        &self.project.home
    }

    fn get<T: DeserializeOwned>(&self, field: &str) -> Result<Option<T>> {
        self.project
            .store
            .read(|view| Ok(view.field(self.key, field)?))
    }

    fn set(&self, field: &str, value: &impl Serialize) -> Result<()> {
        self.project
            .store
            .write(|change| Ok(change.set_field(self.key, field, value)?))
    }

    fn premises(&self) -> Result<Premises> {
        self.get("premises")?.ok_or(Error::NoPost)
    }

    /// Starts this program in a role that holds `lease` until it ends.
    fn detach(&self, role: &[&str], lease: Lease) -> Result<()> {
        let mut command = self.project.detached(crate::MACHINE_COMMAND, VERSION);
        command
            .args(role)
            .stdin(lease.into_stdin())
            .stderr(Stdio::null());
        self.project.spawn_detached(command)
    }

    fn replica(&self, view: &View<'_>) -> Result<Option<Task>> {
        Ok(store::tasks(view, Scope::All, None, &[crate::TaskState::Cancelled])?.pop())
    }

    /// Stores the task with this machine's paths, and gives it.
    fn install(&self, replica: Replica) -> Result<Task> {
        let premises = self.premises()?;
        let root = premises.worktree.checkout().root().to_owned();
        let host = match replica.in_window && replica.agent.is_some() {
            true => Tmux::detached().map_or(Host::Headless, Host::Window),
            false => Host::Headless,
        };
        self.project.store.write(|change| {
            let run = RunRecord {
                project: root.clone(),
                root: root.clone(),
                target: None,
                since: 0,
                stuck: None,
            };
            Run::reopen(change, replica.id.run(), run)?;
            replica
                .mission
                .iter()
                .try_for_each(|it| it.save(change, replica.id.run()))?;
            let key = match store::find(change, &replica.id)? {
                Some(subject) => subject.id,
                None => change.create(&format!("worker/{}", replica.id), "", &[])?,
            };
            let mut task = Task {
                key,
                id: replica.id,
                planned: false,
                spec: replica.spec,
                progress: replica.progress,
                attempt: replica.attempt,
                remarks: Default::default(),
                worker: Some(Worker {
                    agent: replica.agent,
                    seat: replica.seat,
                    dir: premises.dir(),
                    port: premises.port,
                    life: replica.life,
                    tree: Some(Tree {
                        presence: Presence::Made,
                        ..Tree::planned(premises.worktree, premises.base, premises.from_branch)
                    }),
                    ..Worker::idle(host)
                }),
            };
            task.progress.stage = Stage::Cancelled;
            (task.spec.dir, task.spec.top) = (root.join(premises.inner), root);
            store::set_text(change, key, &replica.text)?;
            self.apply(change, &mut task, replica.terms)?;
            Ok(task)
        })
    }

    /// Saves the task under the newer of `terms` and those that are known.
    fn apply(&self, change: &Change<'_>, task: &mut Task, terms: Terms) -> Result<()> {
        let terms = self.newest(change, terms)?;
        task.spec.owns = terms.owns;
        let top = &task.spec.top;
        let anchored = terms
            .neighbours
            .into_iter()
            .map(|(id, inner, owns)| (id, top.join(inner), owns));
        change.set_field(task.key, crate::owns::NEIGHBOURS, &Vec::from_iter(anchored))?;
        store::save(change, task)
    }

    fn newest(&self, change: &Change<'_>, terms: Terms) -> Result<Terms> {
        let known = change.field::<Terms>(self.key, "terms")?;
        let terms = known
            .filter(|known| known.version > terms.version)
            .unwrap_or(terms);
        change.set_field(self.key, "terms", &terms)?;
        Ok(terms)
    }

    /// Puts new terms into force for an agent that is at work.
    fn bound(&self, terms: Terms) -> Result<()> {
        self.project.store.write(|change| {
            let Some(mut task) = self.replica(change)? else {
                return self.newest(change, terms).map(drop);
            };
            let before = task.spec.owns.clone();
            self.apply(change, &mut task, terms)?;
            // A new replica may have brought the terms, and not yet put them into force.
            match before.is_empty() && task.spec.owns.is_empty() {
                true => Ok(()),
                false => Bounds::publish(change, self.home(), &task),
            }
        })
    }
}
