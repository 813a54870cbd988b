//! Keeping a remote worker's worktree and its copy here in sync. Each side's changes since they
//! last agreed are taken over. Where both changed, the worker's changes win, and those made here go
//! to the trash.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use st_worktree::{TreeId, WorktreeState};

use super::connection::Connection;
use super::pending::Salvage;
use super::pods;
use super::transfer::preparation;
use super::wire::{CollectedWork, Request};
use crate::model::{Remote, Result, Stage, Task, Tree, TreeState};
use crate::services::{KeptWork, Services};
use crate::sys::{FileLock, load_json, save_json};

/// How often the worktree may change between a look at it and the next request.
const RACES: usize = 5;

/// The state of both worktrees after the last sync. Filters and ignore rules can make them differ
/// even then.
#[derive(Debug, Serialize, Deserialize)]
struct LastSync {
    #[serde(rename = "post")]
    remote_home: String,
    ours: WorktreeState,
    theirs: WorktreeState,
    /// The launch after whose end the worktree was collected.
    complete: Option<u32>,
    is_set_up: bool,
    #[serde(default)]
    at: Option<SystemTime>,
    /// The attempt and the version of its work that were last collected for gates.
    #[serde(default)]
    reported: Option<(u32, u32)>,
}

fn version_of(task: &Task) -> (u32, u32) {
    (task.progress.attempt, task.attempt.work_version)
}

/// What the copy is to hold, and whether that drops something of `ours`.
fn reconcile(
    last_sync: &LastSync,
    ours: &WorktreeState,
    theirs: &WorktreeState,
) -> (WorktreeState, bool) {
    fn choose<T: PartialEq + Clone>(
        [was, is]: [&T; 2],
        [theirs_was, theirs]: [&T; 2],
        lost: &mut bool,
    ) -> T {
        *lost |= theirs != theirs_was && is != was && is != theirs;
        if theirs == theirs_was { is } else { theirs }.clone()
    }
    let (mut next, mut lost, (was, before)) =
        (theirs.clone(), false, (&last_sync.ours, &last_sync.theirs));
    next.head = choose(
        [&was.head, &ours.head],
        [&before.head, &theirs.head],
        &mut lost,
    );
    next.index = choose(
        [&was.index, &ours.index],
        [&before.index, &theirs.index],
        &mut lost,
    );
    next.files = choose(
        [&was.files, &ours.files],
        [&before.files, &theirs.files],
        &mut lost,
    );
    (next, lost)
}

/// Moves work between a remote worktree and its copy, and holds the lock for doing so.
pub(super) struct WorktreeSync<'a> {
    services: &'a Services,
    task: &'a Task,
    remote: &'a Remote,
    tree: &'a Tree,
    last_sync: Option<LastSync>,
    _lock: FileLock,
}

impl<'a> WorktreeSync<'a> {
    /// `None` if the worker has no worktree.
    pub(super) fn begin(
        services: &'a Services,
        task: &'a Task,
        remote: &'a Remote,
    ) -> Result<Option<Self>> {
        let Some(tree) = task
            .worker()?
            .tree
            .as_ref()
            .filter(|it| it.presence != TreeState::Cleaned)
        else {
            return Ok(None);
        };
        let lock = FileLock::take(&services.home.copy_lock(task.key))?;
        let last_sync =
            load_json::<Option<LastSync>>(&services.home.logs(&task.id).last_sync())?.flatten();
        let last_sync = last_sync.filter(|it| it.remote_home == remote.remote_home);
        Ok(Some(Self {
            services,
            task,
            remote,
            tree,
            last_sync,
            _lock: lock,
        }))
    }

    fn connection(&self) -> Result<Connection> {
        Connection::to(self.services, self.remote)
    }

    /// Tells the machine where the user's branch stands. The first time, it gets the files too.
    pub(super) fn update_upstream(&mut self) -> Result<()> {
        if self.last_sync.is_none() {
            self.align(false)
        } else {
            self.prepare(false).map(drop)
        }
    }

    /// What the worktree holds, if the setup has yet to run there.
    pub(super) fn files_before_setup(&self) -> Option<TreeId> {
        let last_sync = self.last_sync.as_ref().filter(|it| !it.is_set_up)?;
        Some(last_sync.ours.files.clone())
    }

    pub(super) fn mark_set_up(&mut self) -> Result<()> {
        self.last_sync.iter_mut().for_each(|it| it.is_set_up = true);
        self.save()
    }

    /// For a copy that is about to be removed.
    pub(super) fn into_salvage(self) -> Salvage {
        Salvage {
            checkout: self.tree.worktree.checkout().clone(),
            name: self.task.id.to_string(),
            known: self
                .last_sync
                .filter(|_| self.tree.worktree.exists())
                .map(|it| it.theirs),
        }
    }
    fn save(&self) -> Result<()> {
        save_json(
            &self.services.home.logs(&self.task.id).last_sync(),
            &self.last_sync,
        )
    }

    /// Brings the worker's changes here, and says whether its remote home still exists.
    pub(super) fn collect(&mut self, strict: bool) -> Result<bool> {
        let (connection, remote_home) = (self.connection()?, &self.remote.remote_home);
        let at = SystemTime::now();
        let Some(last_sync) = &mut self.last_sync else {
            return Ok(false);
        };
        // Read before the request, so that a launch that begins after it does not count as
        // collected.
        let now = self.services.store.task(self.task.key)?;
        let known = Some(last_sync.theirs.clone());
        let Some(collected) = connection.ask::<Option<CollectedWork>>(
            remote_home,
            &Request::Collect {
                known,
                strict,
                with_hidden: false,
            },
        )?
        else {
            return Ok(false);
        };
        let (worktree, name) = (&self.tree.worktree, self.task.id.to_string());
        if collected.state != last_sync.theirs {
            let checkout = worktree.checkout();
            connection.fetch(remote_home, checkout, &collected)?;
            let ours = worktree.state()?;
            let (next, drops_ours) = reconcile(last_sync, &ours, &collected.state);
            if drops_ours {
                checkout.put_in_trash(&name, &ours, SystemTime::now())?;
                let line = format!(
                    "was changed both here and on {}; what was here is under refs/st/trash/{name}/",
                    connection.machine.name
                );
                self.services.store.add_news(&now, line)?;
            }
            worktree.set_state(&next)?;
            last_sync.ours = if next == collected.state {
                worktree.state()?
            } else {
                collected.state.clone()
            };
            last_sync.theirs = collected.state;
        }
        let has_run = !collected.is_busy && now.stage() != Stage::Working;
        last_sync.complete = now
            .activity()
            .map(|activity| activity.launch)
            .filter(|_| has_run);
        last_sync.at = Some(at);
        if strict {
            last_sync.reported = Some(version_of(&now));
        }
        self.save().map(|()| true)
    }

    /// Makes the remote home if need be, and with `files` gives it the copy's changes. It says
    /// whether the worktree there was as it had been collected.
    fn prepare(&mut self, files: bool) -> Result<bool> {
        let (task, tree, checkout) = (self.task, self.tree, self.tree.worktree.checkout());
        // Later, a worktree that is still planned may have been given a seed.
        let is_new = tree.presence == TreeState::Planned
            && task.stage() == Stage::Preparing
            && self.last_sync.is_none();
        let ours = match &self.last_sync {
            _ if is_new => WorktreeState::new(tree.base.clone(), checkout.tree_of(&tree.base)?),
            Some(last_sync) if !files => last_sync.ours.clone(),
            _ => tree.worktree.state()?,
        };
        let differs = !is_new
            && self
                .last_sync
                .as_ref()
                .is_none_or(|last_sync| last_sync.ours != ours);
        let worker = task.worker()?;
        let inner = worker
            .dir
            .strip_prefix(tree.worktree.path())
            .unwrap_or("".as_ref());
        let mut request = preparation(
            &self.services.store,
            checkout,
            task.id.clone(),
            inner.into(),
            tree.base.clone(),
        )?;
        let branch = tree.branch_to_merge_into()?;
        let branch = branch.as_deref().or(checkout.is_shadow().then_some("main"));
        if let Some(branch) = branch {
            request.upstream = checkout.tip(branch)?.map(|tip| (branch.to_owned(), tip));
        }
        if differs {
            request.state = Some((ours.clone(), checkout.commit_state(&ours)?));
        }
        request.expected = self
            .last_sync
            .as_ref()
            .map(|last_sync| last_sync.theirs.clone());
        (request.port, request.warm) = (Some(worker.port), task.spec.warm.clone());
        let connection = self.connection()?;
        if self.remote.machine.has_pods() && self.last_sync.is_none() {
            request.pod = Some(pods::preparation_for(self.services, task)?);
        }
        let Some(prepared) = connection.prepare(&self.remote.remote_home, checkout, request)?
        else {
            return Ok(false);
        };
        if let Some(info) = &prepared.pod {
            pods::require_fit(self.services, task, &connection, info)?;
        }
        if differs || is_new {
            let before = self.last_sync.take();
            // No agent has been in a new home, so it holds nothing that the copy lacks.
            let launch = task.activity().map(|it| it.launch);
            self.last_sync = Some(LastSync {
                remote_home: self.remote.remote_home.clone(),
                theirs: ours.clone(),
                ours,
                complete: before.as_ref().map_or(launch, |it| it.complete),
                at: Some(SystemTime::now()),
                reported: before.as_ref().and_then(|it| it.reported),
                is_set_up: before.is_some_and(|it| it.is_set_up),
            });
            self.save()?;
        }
        self.services.store.update(task.key, |task, _| {
            let worker = task.worker_mut()?;
            worker.port = prepared.port;
            worker
                .remote
                .iter_mut()
                .for_each(|it| it.dir = Some(prepared.dir.clone()));
            Ok(true)
        })
    }

    /// Whether all that the latest launch did has been collected.
    pub(super) fn is_complete(&self) -> bool {
        let launch = self.task.activity().map(|activity| activity.launch);
        let is_complete = |last_sync: &LastSync| last_sync.complete == launch;
        self.last_sync
            .as_ref()
            .map_or(self.remote.lacks_pod(), is_complete)
    }

    pub(super) fn has_collected(&self, state: &WorktreeState) -> bool {
        self.last_sync
            .as_ref()
            .is_some_and(|it| it.theirs == *state)
    }

    /// For a pod that is given up.
    pub(super) fn kept_work(&self) -> KeptWork {
        let is_as_reported =
            |it: &LastSync| self.is_complete() || it.reported == Some(version_of(self.task));
        KeptWork {
            collected: self.last_sync.as_ref().and_then(|it| it.at),
            is_as_reported: self.last_sync.as_ref().is_none_or(is_as_reported),
        }
    }

    /// Syncs in both directions. If it is `strict`, the work has to be fit for gates.
    pub(super) fn align(&mut self, strict: bool) -> Result<()> {
        for _ in 0..RACES {
            if !self.collect(strict)? {
                if strict && self.last_sync.is_some() && !self.is_complete() {
                    let connection = self.connection()?;
                    return Err(
                        connection.failed("the worktree was deleted before its work was collected")
                    );
                }
                self.last_sync = None;
            }
            if self.prepare(true)? {
                return Ok(());
            }
        }
        Err(self.connection()?.failed("the worktree keeps changing"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From one digit each for the head, the index and the files.
    fn state(digits: &str) -> WorktreeState {
        let id = |at: usize| digits[at..=at].repeat(40);
        let mut state = WorktreeState::new(id(0).parse().unwrap(), id(2).parse().unwrap());
        state.index = id(1).parse().unwrap();
        state
    }

    #[test]
    fn each_sides_changes_count_and_only_a_clash_drops_ours() {
        let last_sync = LastSync {
            remote_home: String::new(),
            ours: state("000"),
            theirs: state("000"),
            complete: None,
            is_set_up: true,
            at: None,
            reported: None,
        };
        for (ours, theirs, next, drops) in [
            ("000", "111", "111", false),
            ("110", "002", "112", false),
            ("001", "220", "221", false),
            ("001", "001", "001", false),
            ("001", "002", "002", true),
            ("100", "200", "200", true),
        ] {
            let reconciled = reconcile(&last_sync, &state(ours), &state(theirs));
            assert_eq!(reconciled, (state(next), drops), "{ours} and {theirs}");
        }
    }
}
