//! The other machine's side. A remote home is an `ST_HOME` of its own, whose graph holds a replica of one
//! task, so that its agent, its guard and its gates run by the same code as on the coordinator's machine.
//! The replica is never active: nothing supervises it, and nothing is decided here.

mod job;
mod monitor;
mod pod;
mod relay;
mod serve;
mod stream;
mod worktree;

use std::path::PathBuf;
use std::process::Stdio;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use st_agents::{Host, Tmux};
use st_graph::{Change, SubjectId, View};
use st_worktree::{CommitId, Worktree};

pub use self::relay::relay;
pub use self::serve::serve_machine;
use super::AllMachines;
use super::wire::{Ownership, PROTOCOL, Replica};
use crate::model::{Error, Result, Stage, Task, TaskState, Tree, TreeState, Worker};
use crate::ownership::{Bounds, NEIGHBOURS};
use crate::services::{Environment, MACHINE_COMMAND, Services};
use crate::store::{self, Run, RunRecord, Scope};
use crate::sys::{FileLock, Home};

pub(super) const SUBJECT: &str = "post";

/// A remote home's worktree, on record before it is made.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct WorktreeRecord {
    worktree: Worktree,
    repository: String,
    inner: PathBuf,
    base: CommitId,
    from_branch: Option<String>,
    port: u16,
    warm: Vec<String>,
    is_made: bool,
}

impl WorktreeRecord {
    fn dir(&self) -> PathBuf {
        self.worktree
            .path()
            .join(&self.inner)
            .components()
            .collect()
    }
}

struct RemoteHome {
    services: Services,
    name: String,
    /// The subject whose fields are the remote home's own state.
    key: SubjectId,
}

impl RemoteHome {
    /// Opens the remote home at `environment.home`, and makes it if need be.
    fn at(environment: Environment) -> Result<Self> {
        let name = environment
            .home
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        let services = Services::open(&environment, &AllMachines)?;
        let key = match services.store.read(|view| Ok(view.find(SUBJECT)?))? {
            Some(subject) => subject.id,
            None => services.store.write(|change| match change.find(SUBJECT)? {
                Some(subject) => Ok(subject.id),
                None => Ok(change.create(SUBJECT, "", &[])?),
            })?,
        };
        Ok(Self {
            services,
            name,
            key,
        })
    }

    fn home(&self) -> &Home {
        &self.services.home
    }

    fn get<T: DeserializeOwned>(&self, field: &str) -> Result<Option<T>> {
        self.services
            .store
            .read(|view| Ok(view.field(self.key, field)?))
    }

    fn set(&self, field: &str, value: &impl Serialize) -> Result<()> {
        self.services
            .store
            .write(|change| Ok(change.set_field(self.key, field, value)?))
    }

    /// The lock for starting or stopping an agent or a job, and for giving an agent a message.
    fn lock_launches(&self) -> Result<FileLock> {
        FileLock::take(&self.home().lock_named("launch"))
    }

    fn worktree(&self) -> Result<WorktreeRecord> {
        self.get("premises")?.ok_or(Error::NoPost)
    }

    /// Starts this program in a role that holds `lock` until it ends.
    fn detach(&self, role: &[&str], lock: FileLock) -> Result<()> {
        let mut command = self.services.detached(MACHINE_COMMAND, PROTOCOL);
        command
            .args(role)
            .stdin(lock.into_stdin())
            .stderr(Stdio::null());
        self.services.spawn_detached(command)
    }

    fn replica(&self, view: &View<'_>) -> Result<Option<Task>> {
        Ok(store::tasks(view, Scope::All, None, &[TaskState::Cancelled])?.pop())
    }

    /// Stores the task with this machine's paths, and gives it.
    fn install(&self, replica: Replica) -> Result<Task> {
        let record = self.worktree()?;
        let root = record.worktree.checkout().root().to_owned();
        let host = if replica.in_window && replica.agent.is_some() {
            Tmux::detached().map_or(Host::Headless, Host::Window)
        } else {
            Host::Headless
        };
        self.services.store.write(|change| {
            let run = RunRecord {
                project: root.clone(),
                root: root.clone(),
                target: None,
                targets: Vec::new(),
                since: 0,
                ..RunRecord::default()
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
                    dir: record.dir(),
                    port: record.port,
                    activity: replica.activity,
                    tree: Some(Tree {
                        presence: TreeState::Made,
                        ..Tree::planned(record.worktree, record.base, record.from_branch)
                    }),
                    ..Worker::idle(host)
                }),
            };
            task.progress.stage = Stage::Cancelled;
            (task.spec.dir, task.spec.top) = (root.join(record.inner), root);
            store::set_text(change, key, &replica.text)?;
            self.apply(change, &mut task, replica.ownership)?;
            Ok(task)
        })
    }

    /// Saves the task with `ownership`, or with the stored one if that is newer.
    fn apply(&self, change: &Change<'_>, task: &mut Task, ownership: Ownership) -> Result<()> {
        let ownership = self.newest(change, ownership)?;
        task.spec.owns = ownership.owns;
        let top = &task.spec.top;
        let anchored = ownership
            .neighbours
            .into_iter()
            .map(|(id, inner, owns)| (id, top.join(inner), owns));
        change.set_field(task.key, NEIGHBOURS, &Vec::from_iter(anchored))?;
        store::save(change, task)
    }

    fn newest(&self, change: &Change<'_>, ownership: Ownership) -> Result<Ownership> {
        let known = change.field::<Ownership>(self.key, "terms")?;
        let ownership = known
            .filter(|known| known.version > ownership.version)
            .unwrap_or(ownership);
        change.set_field(self.key, "terms", &ownership)?;
        Ok(ownership)
    }

    /// Applies a change of ownership to an agent that is at work.
    fn update_ownership(&self, ownership: Ownership) -> Result<()> {
        let task = self.services.store.write(|change| {
            let Some(mut task) = self.replica(change)? else {
                return self.newest(change, ownership).map(|_| None);
            };
            self.apply(change, &mut task, ownership)
                .map(|()| Some(task))
        })?;
        // Publish even if nothing changed here: `install` stores ownership without publishing it.
        match task {
            Some(task) if !task.spec.owns.is_empty() || Bounds::are_limited(self.home(), &task) => {
                Bounds::publish(&self.services.store, task.key)
            }
            _ => Ok(()),
        }
    }
}
