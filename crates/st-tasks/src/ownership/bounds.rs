//! One worker's bounds, in a file that its hook and its guard read. They run for each write, and the
//! guard must never wait for a lock, so neither opens the graph to decide.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use st_graph::SubjectId;
use st_owns::Matcher;
use st_worktree::{Checkout, IgnoredFolders};

use super::refusals::{command_to_allow, temporary_files};
use crate::model::{Error, Id, IoContext, Result, Task, command_line};
use crate::store::Store;
use crate::sys::{FileLock, Home, make_private, relative, save_json};

/// A worker's own `st` makes branches and worktrees in the user's git folder, but has no business with these.
const USERS_GIT: [&str; 10] = [
    "HEAD",
    "config",
    "config.lock",
    "hooks",
    "index",
    "info/attributes",
    "info/exclude",
    "refs/remotes",
    "refs/stash",
    "refs/tags",
];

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
    /// The folders of git and of `st`, which may always be written.
    free: Vec<PathBuf>,
    off_limits: Vec<PathBuf>,
    /// The parts of git's folder that are the user's alone, although the rest is free.
    #[serde(default)]
    users_git: Vec<PathBuf>,
    /// When the worker was first started, which is when its ignore rules were frozen.
    #[serde(default)]
    since: Option<SystemTime>,
    pub(super) ignored: IgnoredFolders,
    /// The temporary files that earlier launches left.
    #[serde(rename = "strays")]
    pub(super) temporary_files: Vec<PathBuf>,
    /// These are the bounds of an agent that reads the worker's change.
    #[serde(default)]
    pub(super) reader: bool,
    #[serde(skip)]
    pub(super) owned: Matcher,
}

impl Bounds {
    /// Puts the task's bounds into force, as they are on record now.
    ///
    /// This may run git, so it takes the task's own lock and not the write lock. Whoever changes the record
    /// calls it afterwards, so the last call writes the latest bounds.
    pub(crate) fn publish(store: &Store, key: SubjectId) -> Result<()> {
        let home = store.home();
        let _lock = FileLock::take(&home.bounds_lock(key))?;
        let task = &store.task(key)?;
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
        let (mut off_limits, mut users_git) = (Vec::new(), Vec::new());
        if let Some(own) = own {
            // A worktree from the first release has no git of its own.
            let common = own.checkout().common_dir();
            if own.private_repository().is_some() {
                users_git.extend(USERS_GIT.map(|name| common.join(name)));
            }
            off_limits = own.checkout().working_trees();
            off_limits.retain(|tree| !tree.starts_with(home.worktrees()));
            off_limits.push(home.worktrees());
        }
        let (file, since) = (home.logs(&task.id).bounds(), worker.activity.first_started);
        // This runs git, which a worker that owns everything can do without.
        let ignored = if task.spec.owns.is_empty() {
            IgnoredFolders::new(top, None)
        } else {
            let earlier = Self::load(&file).ok();
            let earlier =
                earlier.filter(|it| it.since == since && it.root == root && !it.owns.is_empty());
            let ignored = earlier.map_or_else(
                || IgnoredFolders::new(top, checkout.as_ref()),
                |it| it.ignored,
            );
            beyond_reach_of(ignored, &Matcher::new(&worker.dir, &task.spec.owns), root)?
        };
        let bounds = Self {
            id: task.id.clone(),
            home: home.root().to_owned(),
            dir: worker.dir.clone(),
            root: root.to_owned(),
            owns: task.spec.owns.clone(),
            own_worktree: own.is_some(),
            free,
            off_limits,
            users_git,
            since,
            ignored,
            temporary_files: store.read(|view| temporary_files(view, task))?,
            reader: false,
            owned: Matcher::default(),
        };
        save_json(&file, &bounds)?;
        let claim = home.claims().join(key.to_string());
        let _ = fs::remove_file(&claim);
        if task.state().is_active() && own.is_none() && !task.spec.owns.is_empty() {
            make_private(&home.claims())?;
            symlink(&file, &claim).at("make", &claim)?;
        }
        if let Some(adopted) = worker
            .adopted
            .as_ref()
            .filter(|_| worker.activity.pane.is_some())
        {
            let link = home.pane(&adopted.key);
            if fs::read_link(&link).ok().as_ref() != Some(&file) {
                make_private(link.parent().unwrap_or(&link))?;
                let _ = fs::remove_file(&link);
                symlink(&file, &link).at("make", &link)?;
            }
        }
        Ok(())
    }

    /// Whether the bounds in force restrict the task to some paths.
    pub(crate) fn are_limited(home: &Home, task: &Task) -> bool {
        Self::load(&home.logs(&task.id).bounds()).is_ok_and(|it| !it.owns.is_empty())
    }

    /// Writes bounds that let an agent change nothing of the project, or of any worktree.
    pub(crate) fn publish_for_reader(
        home: &Home,
        id: &Id,
        top: &Path,
        checkout: Option<&Checkout>,
        file: &Path,
    ) -> Result<()> {
        let mut off_limits = checkout.map(Checkout::working_trees).unwrap_or_default();
        off_limits.extend(checkout.map(|it| it.common_dir().into()));
        off_limits.extend([top.into(), home.worktrees()]);
        let own = file.parent().unwrap_or(file);
        let bounds = Self {
            id: id.clone(),
            home: home.root().to_owned(),
            dir: own.to_owned(),
            root: own.to_owned(),
            owns: Vec::new(),
            own_worktree: true,
            free: home.own_folders(),
            off_limits,
            users_git: Vec::new(),
            since: None,
            ignored: IgnoredFolders::new(own, None),
            temporary_files: Vec::new(),
            reader: true,
            owned: Matcher::default(),
        };
        save_json(file, &bounds)
    }

    /// Lets neighbours make temporary files at paths that this task owns.
    pub(crate) fn withdraw_claim(home: &Home, task: &Task) -> Result<()> {
        let _lock = FileLock::take(&home.bounds_lock(task.key))?;
        let _ = fs::remove_file(home.claims().join(task.key.to_string()));
        Ok(())
    }

    pub(crate) fn load(file: &Path) -> Result<Self> {
        let json = fs::read(file).at("read", file)?;
        let damaged = |_| Error::Damaged(file.display().to_string());
        let mut bounds: Self = serde_json::from_slice(&json).map_err(damaged)?;
        bounds.owned = Matcher::new(&bounds.dir, &bounds.owns);
        Ok(bounds)
    }

    /// The zone of `path`, whose links must be resolved already.
    pub(super) fn zone(&mut self, path: &Path, is_folder: bool) -> Zone {
        let within = |folders: &[PathBuf]| folders.iter().any(|it| path.starts_with(it));
        if !path.starts_with(&self.root) {
            let is_off_limits = within(&self.off_limits) && !within(&self.free);
            return if is_off_limits || within(&self.users_git) {
                Zone::OffLimits
            } else {
                Zone::Free
            };
        } else if self.owned.matches(path) {
            return Zone::Owned;
        }
        let holds_path = |it: &PathBuf| path.starts_with(it) && !self.root.starts_with(it);
        if self.free.iter().any(holds_path) || self.ignored.contains(path, is_folder) {
            Zone::Free
        } else {
            Zone::Foreign
        }
    }

    /// The trees in which there are files that it may not change.
    pub(super) fn guarded(&self) -> Vec<PathBuf> {
        let own = (!self.owned.is_everything()).then(|| self.root.clone());
        own.into_iter().chain(self.off_limits.clone()).collect()
    }

    /// One line for the worker on why it may not change `path`, and what to do instead.
    pub(super) fn explain(&self, path: &Path) -> String {
        let shown = relative(path, &self.dir).display().to_string();
        if self.reader {
            "st: you are here to read and to answer, and may change no file.".into()
        } else if path.starts_with(&self.root) {
            let allow = command_to_allow(&self.id, &self.owns, [shown.as_str()]);
            format!(
                "st: {} is not yours, so it cannot even be opened for writing. If you only need to read it, use the \
                 tool's read-only mode or a copy. If you need to change it, ask the coordinator for: {}",
                shown.escape_debug(),
                command_line(&allow)
            )
        } else {
            format!(
                "st: {} is in the user's checkout or another worktree. Your own copy of the project is {}.",
                path.display().to_string().escape_debug(),
                self.root.display()
            )
        }
    }
}

/// Keeps a worker that guards `root` from widening its rights by way of the ignore rules.
fn beyond_reach_of(
    mut ignored: IgnoredFolders,
    owned: &Matcher,
    root: &Path,
) -> Result<IgnoredFolders> {
    let is_all_owned = |folder: &Path| owned.matches(&folder.join("\u{1}/\u{1}"));
    ignored.freeze(
        |file| owned.matches(file) || !file.starts_with(root),
        |folder| root.starts_with(folder) || (owned.reaches_into(folder) && !is_all_owned(folder)),
    );
    ignored.except_tracked()?;
    Ok(ignored)
}

/// What a path is to a worker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Zone {
    /// Outside all that is guarded, or in an ignored folder.
    Free,
    Owned,
    /// In its folder, but not owned by it.
    Foreign,
    /// In the user's checkout or another worktree, for a worker that has its own.
    OffLimits,
}
