//! One worker's bounds, in a file that its hook and its guard read. They run for each write, and the
//! guard must never wait for a lock, so neither opens the graph to decide.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use st_agents::Launch;
use st_graph::{SubjectId, View};
use st_worktree::{Checkout, IgnoredFolders};

use super::{Territory, refusals};
use crate::error::{Doing, Error, Result};
use crate::home::{Home, make_private, save_json};
use crate::name::Id;
use crate::project::Project;
use crate::store;
use crate::task::{AgentSetup, Task};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Bounds {
    pub id: Id,
    pub(super) home: PathBuf,
    /// Where its patterns start.
    pub(super) dir: PathBuf,
    /// The folder that is guarded: its own, or its whole worktree.
    pub(super) root: PathBuf,
    pub(super) owns: Vec<String>,
    pub(super) own_worktree: bool,
    /// What git and `st` keep, wherever that lies.
    free: Vec<PathBuf>,
    off_limits: Vec<PathBuf>,
    pub(super) ignored: IgnoredFolders,
    /// The temporary files that earlier launches left.
    pub(super) strays: Vec<PathBuf>,
    /// These are the bounds of an agent that reads the worker's change.
    #[serde(default)]
    pub(super) reader: bool,
    #[serde(skip)]
    pub(super) territory: Territory,
}

/// What a path is to a worker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Zone {
    /// Outside all that is guarded, or in an ignored folder.
    Free,
    Owned,
    Foreign,
    /// In the user's checkout or another worktree, for a worker that has its own.
    OffLimits,
}

impl Bounds {
    /// Puts the task's bounds into force. Call it in the transaction that reads or changes them.
    pub(crate) fn publish(view: &View<'_>, home: &Home, task: &Task) -> Result<()> {
        let worker = task.worker()?;
        let own = worker.tree.as_ref().map(|tree| &tree.worktree);
        let checkout = match own {
            Some(own) => Some(own.checkout().clone()),
            None => Checkout::discover(&worker.dir)?,
        };
        let root = own.map_or(&*worker.dir, |own| own.path());
        let top = checkout
            .as_ref()
            .filter(|_| own.is_none())
            .map_or(root, Checkout::root);
        let mut free = home.own_folders();
        free.extend(checkout.iter().map(|it| it.common_dir().to_owned()));
        let mut off_limits = Vec::new();
        if let Some(own) = own {
            off_limits = own.checkout().working_trees();
            off_limits.retain(|tree| !tree.starts_with(home.worktrees()));
            off_limits.push(home.worktrees());
        }
        // Finding the ignore files runs git, which a worker that owns everything can do without.
        let bounded = !task.spec.owns.is_empty();
        let bounds = Self {
            id: task.id.clone(),
            home: home.root().to_owned(),
            dir: worker.dir.clone(),
            root: root.to_owned(),
            owns: task.spec.owns.clone(),
            own_worktree: own.is_some(),
            free,
            off_limits,
            ignored: IgnoredFolders::new(top, checkout.as_ref().filter(|_| bounded)),
            strays: refusals::strays(view, task)?,
            reader: false,
            territory: Territory::default(),
        };
        let file = home.logs(&task.id).bounds();
        save_json(&file, &bounds)?;
        Self::withdraw_claim(home, task);
        if task.state().is_active() && own.is_none() && !task.spec.owns.is_empty() {
            make_private(&home.claims())?;
            let claim = home.claims().join(task.key.to_string());
            symlink(&file, &claim).at("make", &claim)?;
        }
        Ok(())
    }

    /// From the record as it is now, since `worker own` may have come in between.
    pub(crate) fn publish_latest(project: &Project, key: SubjectId) -> Result<()> {
        (project.store)
            .write(|change| Self::publish(change, &project.home, &store::load_key(change, key)?))
    }

    /// Writes bounds that let an agent change nothing of the project, or of any worktree.
    pub(crate) fn publish_for_reader(home: &Home, task: &Task, file: &Path) -> Result<()> {
        let checkout = task.require_tree()?.worktree.checkout();
        let mut off_limits = checkout.working_trees();
        off_limits.extend([
            checkout.root().into(),
            checkout.common_dir().into(),
            home.worktrees(),
        ]);
        let own = file.parent().unwrap_or(file);
        let bounds = Self {
            id: task.id.clone(),
            home: home.root().to_owned(),
            dir: own.to_owned(),
            root: own.to_owned(),
            owns: Vec::new(),
            own_worktree: true,
            free: home.own_folders(),
            off_limits,
            ignored: IgnoredFolders::new(own, None),
            strays: Vec::new(),
            reader: true,
            territory: Territory::default(),
        };
        save_json(file, &bounds)
    }

    /// Lets neighbours make temporary files at paths that this task owns.
    pub(crate) fn withdraw_claim(home: &Home, task: &Task) {
        let _ = fs::remove_file(home.claims().join(task.key.to_string()));
    }

    pub(crate) fn load(file: &Path) -> Result<Self> {
        let json = fs::read(file).at("read", file)?;
        let damaged = |_| Error::Damaged(file.display().to_string());
        let mut bounds: Self = serde_json::from_slice(&json).map_err(damaged)?;
        bounds.territory = Territory::new(&bounds.dir, &bounds.owns);
        Ok(bounds)
    }

    /// For a path with its links resolved.
    pub(super) fn zone(&mut self, path: &Path, is_folder: bool) -> Zone {
        let within = |folders: &[PathBuf]| folders.iter().any(|it| path.starts_with(it));
        if !path.starts_with(&self.root) {
            return match within(&self.off_limits) && !within(&self.free) {
                true => Zone::OffLimits,
                false => Zone::Free,
            };
        } else if self.territory.holds(path) {
            return Zone::Owned;
        }
        let holds_path = |it: &PathBuf| path.starts_with(it) && !self.root.starts_with(it);
        match self.free.iter().any(holds_path) || self.ignored.hold(path, is_folder) {
            true => Zone::Free,
            false => Zone::Foreign,
        }
    }

    /// The trees in which there are files that it may not change.
    pub(super) fn guarded(&self) -> Vec<PathBuf> {
        let own = (!self.territory.is_everything()).then(|| self.root.clone());
        own.into_iter().chain(self.off_limits.clone()).collect()
    }

    /// Another name of the file at `path`, under which it may not be changed.
    pub(super) fn foreign_name(&mut self, path: &Path, known: &mut HardLinks) -> Option<PathBuf> {
        let file = path
            .symlink_metadata()
            .ok()
            .filter(|it| it.is_file() && it.nlink() > 1)?;
        // Each new or lost name changes these.
        let key = (
            file.dev(),
            file.ino(),
            file.nlink(),
            file.ctime(),
            file.ctime_nsec(),
        );
        let names = known.0.entry(key).or_insert_with(|| self.names_of(&file));
        let mut names = names.clone().into_iter();
        names.find(|name| matches!(self.zone(name, false), Zone::Foreign | Zone::OffLimits))
    }

    fn names_of(&mut self, file: &fs::Metadata) -> Vec<PathBuf> {
        let (mut names, mut open) = (Vec::new(), self.guarded());
        // Worktrees are checked out afresh, and share no file.
        open.retain(|tree| {
            *tree == self.root || !tree.starts_with(Home::at(&self.home).worktrees())
        });
        while let Some(folder) = open.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    open.extend((self.zone(&path, true) != Zone::Free).then_some(path));
                } else if entry
                    .metadata()
                    .is_ok_and(|it| (it.dev(), it.ino()) == (file.dev(), file.ino()))
                {
                    names.push(path);
                }
            }
        }
        names
    }
}

impl Project {
    /// Has the agent's hook, and its guard unless that is turned off, hold it to the bounds in `file`.
    pub(crate) fn confine(&self, launch: &mut Launch, setup: &AgentSetup, file: &Path) {
        let st = |role: &str| vec![self.environment.program.clone().into(), role.into()];
        let bounded = |role| [st(role), vec![file.into()]].concat();
        launch.helper = st(crate::AGENT_COMMAND);
        launch.edit_hook = bounded(crate::HOOK_COMMAND);
        if !setup.unguarded {
            launch.wrapper = bounded(crate::GUARD_COMMAND);
        }
    }
}

/// The names that searches have found for files that have several.
#[derive(Default)]
pub(super) struct HardLinks(HashMap<(u64, u64, u64, i64, i64), Vec<PathBuf>>);
