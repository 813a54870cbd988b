//! A remote home's worktree: making it, telling what it holds, and taking it away.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use st_worktree::{Checkout, Worktree, WorktreeState};

use super::serve::{Coordinator, checked_name};
use super::{RemoteHome, WorktreeRecord};
use crate::model::{Error, IoContext, Result};
use crate::remote::wire::{
    CollectedWork, END_OF_ARCHIVE, Preparation, PreparedWorktree, Response, collected_ref, refs_of,
};
use crate::store::ports;
use crate::sys::{FileLock, make_private};
use crate::{agent, workspace};

/// Whether an archive is followed by the line that is sent after it.
fn ends_whole(archive: &fs::File) -> bool {
    let mut end = [0; END_OF_ARCHIVE.len()];
    let length = archive.metadata().map_or(0, |it| it.len());
    let read = archive.read_exact_at(&mut end, length.saturating_sub(END_OF_ARCHIVE.len() as u64));
    read.is_ok() && end == *END_OF_ARCHIVE.as_bytes()
}

/// For a worktree that is about to be removed: turns each repository that the worker has made in it into plain
/// files, which a tree can hold. Its history is then in `.git-saved`.
fn flatten_nested_repositories(worktree: &Worktree) {
    while let Err(st_worktree::Error::NestedWork { paths }) = worktree.state() {
        let git_dirs = paths.iter().map(|it| worktree.path().join(it).join(".git"));
        let renamed = git_dirs
            .filter(|it| it.is_dir() && fs::rename(it, it.with_file_name(".git-saved")).is_ok());
        if renamed.count() == 0 {
            return;
        }
    }
}

impl RemoteHome {
    pub(super) fn lock_worktree(&self) -> Result<FileLock> {
        FileLock::take(&self.home().lock_named("worktree"))
    }

    fn spares(&self, record: &WorktreeRecord) -> Result<st_worktree::Spares> {
        let mut spares = st_worktree::Spares::new(self.home().spares());
        spares.warm.clone_from(&record.warm);
        spares.most = self.services.user_settings()?.spares.unwrap_or(spares.most);
        Ok(spares)
    }

    pub(super) fn prepare(
        &self,
        mirror: &Path,
        request: Preparation,
        coordinator: &mut Coordinator<'_>,
    ) -> Result<Option<PreparedWorktree>> {
        // Two homes in one pod are never the first at the same time, since the second is made beside the first.
        let takes_history =
            !mirror.exists() && request.pod.as_ref().is_some_and(|it| it.offers_history);
        let checkout = Checkout::mirror(mirror, &request.mirror_settings)?;
        if takes_history {
            coordinator.send(&Response::LacksHistory)?;
            checkout.read_history(
                &refs_of(&self.name),
                &request.commits(),
                &mut coordinator.input,
            )?;
        }
        let mut commits = request.commits();
        commits.sort_by(|a, b| a.as_str().cmp(b.as_str()));
        commits.dedup();
        let has = commits.iter().map(|commit| checkout.has(commit));
        if has
            .collect::<st_worktree::Result<Vec<_>>>()?
            .contains(&false)
        {
            coordinator.send(&Response::LacksCommits)?;
            coordinator.wait_for("the commits")?;
        }
        checkout.make_room_for(&request.parts)?;
        let lacking = checkout.lacking(&request.parts)?;
        if !lacking.is_empty() {
            coordinator.send(&Response::LacksParts(lacking))?;
            coordinator.wait_for("the submodules and LFS files")?;
        }
        if let Some((branch, tip)) = &request.upstream {
            // It is a convenience, and a worker may have made a branch that is in its way.
            let _ = checkout.mirror_branch(branch, tip);
        }
        // The archive is taken in whole first, so that no lock is held while the connection may hang.
        let known = self.get::<WorktreeRecord>("premises")?;
        let mut included =
            tempfile::tempfile_in(self.home().root()).at("write in", self.home().root())?;
        if !known.is_some_and(|it| it.is_made && it.worktree.exists()) {
            coordinator.send(&Response::LacksIncluded)?;
            std::io::copy(&mut coordinator.input, &mut included)
                .and_then(|_| std::io::Seek::rewind(&mut included))
                .doing("take in the ignored files")?;
            // The input also ends when the connection drops.
            if !ends_whole(&included) {
                return Err(Error::Interrupted);
            }
        }

        let _lock = self.lock_worktree()?;
        let mut record = match self.get::<WorktreeRecord>("premises")? {
            Some(record) if record.is_made && record.worktree.exists() => record,
            earlier => self.make(&checkout, &request, earlier, &mut included)?,
        };
        record.worktree.sync()?;
        if let Some((state, _)) = &request.state {
            let is_as_expected = match &request.expected {
                Some(expected) => record.worktree.state()? == *expected,
                None => self.latest()?.is_none(),
            };
            if !is_as_expected {
                return Ok(None);
            }
            record.worktree.set_state(state)?;
        }
        make_private(&record.dir())?;
        if !self.is_busy()? {
            record.port =
                (self.services.store).read(|view| ports::free_block(view, request.port))?;
            self.set("premises", &record)?;
        }
        Ok(Some(PreparedWorktree {
            dir: record.dir(),
            port: record.port,
            pod: request.pod.map(|it| self.move_into_pod(it)).transpose()?,
        }))
    }

    fn make(
        &self,
        checkout: &Checkout,
        request: &Preparation,
        earlier: Option<WorktreeRecord>,
        included: &mut fs::File,
    ) -> Result<WorktreeRecord> {
        if let Some(earlier) = earlier {
            self.remove_worktree(&earlier)?;
        }
        let mut record = WorktreeRecord {
            worktree: self.plan(checkout, request)?,
            repository: request.repository.clone(),
            inner: request.inner.clone(),
            base: request.base.clone(),
            from_branch: request.upstream.clone().map(|(branch, _)| branch),
            port: 0,
            warm: request.warm.clone(),
            is_made: false,
        };
        self.set("premises", &record)?;
        (record.worktree).create_with(&request.base, Some(&self.spares(&record)?), &drop)?;
        record.worktree.unpack_included(included)?;
        record.is_made = true;
        self.services.store.write(|change| {
            change.set_field(self.key, "launch", &None::<u32>)?;
            Ok(change.set_field(self.key, "premises", &record)?)
        })?;
        Ok(record)
    }

    /// The path stays the same for a worker that is restored, since agents file their sessions by
    /// it. If an earlier remote home still has that path, this one's name is appended.
    fn plan(&self, checkout: &Checkout, request: &Preparation) -> Result<Worktree> {
        let dir = self
            .home()
            .worktrees()
            .join(checked_name(&request.coordinator)?);
        let at = |name: String| checkout.worktree(dir.join(&name), &format!("st/{name}"));
        Ok(at(request.label.to_string())
            .or_else(|_| at(format!("{}-{}", request.label, self.name)))?)
    }

    pub(super) fn collect(
        &self,
        known: Option<&WorktreeState>,
        strict: bool,
        with_hidden: bool,
    ) -> Result<Option<CollectedWork>> {
        let _lock = self.lock_worktree()?;
        let record = self.get::<WorktreeRecord>("premises")?;
        let Some(record) = record.filter(|it| it.is_made && it.worktree.path().exists()) else {
            return Ok(None);
        };
        let (is_busy, worktree) = (self.is_busy()?, &record.worktree);
        if strict {
            worktree.snapshot()?;
        }
        let task = self
            .services
            .store
            .read(|view| self.replica(view))?
            .filter(|_| with_hidden);
        if with_hidden {
            flatten_nested_repositories(worktree);
        }
        let launched = task.map(|it| self.home().logs(&it.id).first_launch());
        let hidden = launched.map(|it| workspace::hidden_files(worktree, &record.warm, &it));
        let (state, checkout) = (
            worktree.state_with(&hidden.unwrap_or_default())?,
            worktree.checkout(),
        );
        let mut parts = Vec::new();
        if known != Some(&state) {
            checkout.keep(&collected_ref(&self.name), &checkout.commit_state(&state)?)?;
            parts = checkout.mirror_parts(&[], Some(&state), Some(&record.base))?;
        }
        Ok(Some(CollectedWork {
            state,
            repository: record.repository,
            is_busy,
            parts,
        }))
    }

    /// Keeps nothing in the trash here, since the coordinator has collected the work.
    fn remove_worktree(&self, record: &WorktreeRecord) -> Result<()> {
        let (worktree, name) = (&record.worktree, refs_of(&self.name));
        if !worktree.checkout().root().exists() {
            return Ok(());
        }
        // So that the next worker's history need not be sent again.
        worktree.checkout().keep("latest", &record.base)?;
        let mut spares = self.spares(record)?;
        if self.has_failed()? {
            spares.warm.clear();
        }
        worktree.remove_with(&name, false, Some(&spares))?;
        let end = SystemTime::now() + Duration::from_secs(1);
        Ok(worktree
            .checkout()
            .expire(&name, SystemTime::UNIX_EPOCH, end)?)
    }

    pub(super) fn remove(&self) -> Result<()> {
        self.stop(u32::MAX)?;
        let _lock = self.lock_worktree()?;
        if let Some(task) = self.services.store.read(|view| self.replica(view))? {
            agent::end_readers(&self.services.home, &task)?;
        }
        if let Some(record) = self.get::<WorktreeRecord>("premises")? {
            self.remove_worktree(&record)?;
            // The mirror may have been deleted by hand.
            let _ = record.worktree.checkout().forget(&refs_of(&self.name));
        }
        fs::remove_dir_all(self.home().root()).at("remove", self.home().root())
    }
}
