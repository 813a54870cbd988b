//! What a person is shown before they merge: all that the branch would get, or else what became of the work.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use st_worktree::{Change, Checkout, CommitId, Snapshot, TreeId};

use crate::model::{Error, Id, Result, Task, Tree};
use crate::services::Services;
use crate::store::{self, order};
use crate::sys::Digest;
use crate::workspace::{self, MergedWork};
use crate::{merge, verify};

/// A task's work at one moment. Until it is merged, `files` is what its branch would get.
#[derive(Debug)]
#[non_exhaustive]
pub struct Preview {
    /// The task.
    pub id: Id,
    /// Where the work is.
    pub whereabouts: Whereabouts,
    /// The branch that it goes to, or `the folder`.
    pub into: String,
    /// The commit that `files` are counted from.
    pub base: CommitId,
    /// The tree that they lead to.
    pub result: TreeId,
    /// Whether the repository has those two, so that patches can be had. That of a folder without git may be gone.
    pub has_patches: bool,
    /// The worker's own files, which verdicts name and [`MergeOptions::tree`](crate::MergeOptions::tree) takes.
    pub tree: TreeId,
    /// Whether those are no longer the files that it passed with.
    pub has_changed_since_pass: bool,
    /// Checks first.
    pub files: Vec<PreviewFile>,
    /// The dependencies whose work is not merged yet, and is among `files`.
    pub brings: Vec<Id>,
    /// Why a merge would be refused now.
    pub obstacle: Option<Error>,
    /// Names `into` and `files` with their contents, for [`MergeOptions::fingerprint`](crate::MergeOptions::fingerprint).
    pub fingerprint: String,
}

/// Where a task's work is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Whereabouts {
    /// In its worktree, and not in its branch.
    Unmerged,
    /// In its branch.
    Merged,
    /// It was merged, and the user has dropped or reverted that.
    Undone,
    /// In the trash.
    Trashed,
    /// It is that of the steps which this one judges.
    Others,
}

/// One changed file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PreviewFile {
    /// Its path and its size.
    pub change: Change,
    /// What happens to it.
    pub status: FileStatus,
    /// Whether the gates trust it, as they do a test.
    pub is_check: bool,
    /// Differs whenever the change to this file does.
    pub version: String,
}

/// What a change does to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileStatus {
    /// It is new.
    Added,
    /// It gets another content or mode.
    Changed,
    /// It gets another path.
    Moved,
    /// It goes.
    Deleted,
    /// It is a repository of its own, whose work cannot be shown or merged.
    Nested,
}

struct Previewer<'a> {
    services: &'a Services,
    task: &'a Task,
    checkout: &'a Checkout,
    into: String,
}

pub(crate) fn preview(services: &Services, task: &Task) -> Result<Preview> {
    let previewer = Previewer::new(services, task)?;
    if let Some(combined) = &task.worker()?.combined {
        return previewer.between(Whereabouts::Others, &combined.start, &combined.tree);
    }
    let tree = task
        .worker()?
        .tree
        .as_ref()
        .ok_or_else(|| Error::NoWorktree(task.id.clone()))?;
    // What its machine last sent can still be looked at.
    let out_of_reach = services.executor(task).fetch_work().err();
    let mut preview = match MergedWork::of(&services.home, task)? {
        Some(merged) => previewer.of_merged(tree, &merged)?,
        None if task.tree().is_some() => previewer.of_worktree(tree)?,
        None => previewer.of_trash(tree)?,
    };
    preview.obstacle = preview.obstacle.or(out_of_reach);
    Ok(preview)
}

/// What the worker has changed since the last review that it was sent, if there is one.
pub(crate) fn since_review(services: &Services, task: &Task) -> Result<Option<Preview>> {
    let Some(last) = services
        .store
        .read(|view| store::reviews::notes(view, task.key))?
        .last
    else {
        return Ok(None);
    };
    let now = preview(services, task)?;
    let mut since =
        Previewer::new(services, task)?.between(now.whereabouts, &last.commit, &now.tree)?;
    // The rest is what it has taken in from the user's branch.
    let own = HashSet::<_>::from_iter(
        now.files
            .iter()
            .map(|it| it.change.path.to_string_lossy())
            .chain(last.files.iter().map(Into::into)),
    );
    since
        .files
        .retain(|it| own.contains(&it.change.path.to_string_lossy()));
    Ok(Some(since))
}

impl<'a> Previewer<'a> {
    fn new(services: &'a Services, task: &'a Task) -> Result<Self> {
        if task.has_fanned_out() {
            return Err(Error::IsAFan(task.id.clone()));
        }
        let checkout = super::repository(task)?;
        let into = task
            .worker()?
            .tree
            .as_ref()
            .map(merge::destination_of)
            .transpose()?;
        Ok(Self {
            services,
            task,
            checkout,
            into: into.unwrap_or_default(),
        })
    }

    fn of_worktree(&self, tree: &Tree) -> Result<Preview> {
        self.checkout.refresh(true, &drop)?;
        let tip = tree.tip_to_merge_into()?;
        // With the work of its dependencies, as far as the branch lacks that.
        let fork = || Ok::<_, Error>(tree.worktree.fork_point(tree.upstream()?.stand_in())?);
        let work = match tree.work() {
            Ok(work) => work,
            Err(obstacle) => {
                let (files, nested) = tree.worktree.visible_files(&tip)?;
                let mut preview = self.between(Whereabouts::Unmerged, &fork()?, &files)?;
                preview.files.retain(|it| !nested.contains(&it.change.path));
                preview
                    .files
                    .extend(nested.into_iter().map(|it| bare(it, FileStatus::Nested)));
                return Ok(Preview {
                    obstacle: Some(obstacle),
                    ..preview
                });
            }
        };
        let (mut preview, conflict) = match merge::foresee(self.task, &work, &tip) {
            Ok(result) => (self.between(Whereabouts::Unmerged, &tip, &result)?, None),
            Err(conflict) => (
                self.between(Whereabouts::Unmerged, &fork()?, &work.tree)?,
                Some(conflict),
            ),
        };
        if preview.files.is_empty() {
            // A dependent has brought it along, or the user has merged it.
            let start = tree
                .result
                .as_ref()
                .and_then(|it| it.start.as_ref())
                .filter(|_| tree.result.as_ref().is_some_and(|it| it.tree == work.tree));
            let own = start
                .map(|it| self.between(Whereabouts::Merged, it, &work.tree))
                .transpose()?;
            preview = own.filter(|it| !it.files.is_empty()).unwrap_or(preview);
        }
        let refusal = merge::require_passed(self.task)
            .and_then(|()| merge::require_own_branch(self.task, None));
        Ok(Preview {
            brings: self.unmerged_sources(&work)?,
            has_changed_since_pass: tree.result.as_ref().is_some_and(|it| it.tree != work.tree),
            obstacle: refusal.err().or(conflict),
            tree: work.tree,
            ..preview
        })
    }

    fn of_merged(&self, tree: &Tree, merged: &MergedWork<'_>) -> Result<Preview> {
        if !merged.is_in_repository() {
            let files = merged.files()?.into_iter().map(|change| PreviewFile {
                change,
                ..bare(PathBuf::new(), FileStatus::Changed)
            });
            let result = tree
                .result
                .as_ref()
                .ok_or_else(|| Error::Cleaned(self.task.id.clone()))?;
            return Ok(Preview {
                files: files.collect(),
                has_patches: false,
                ..self.blank(Whereabouts::Merged, merged.base, &result.tree)
            });
        }
        let tip = tree.tip_to_merge_into()?;
        let files = self.checkout.tree_of(merged.head)?;
        let Some(undone) = workspace::find_undone(self.task, Some((self.checkout, &tip)))? else {
            return self.between(Whereabouts::Merged, merged.base, &files);
        };
        if undone.revert.is_none() && self.task.tree().is_some() {
            return Ok(Preview {
                whereabouts: Whereabouts::Undone,
                ..self.of_worktree(tree)?
            });
        }
        let advice = crate::model::bring_back(
            &self.task.id,
            undone.revert.as_ref().map(CommitId::short),
            true,
        );
        let obstacle = Error::Declined {
            what: "a merge would not bring it back".to_owned(),
            advice,
        };
        Ok(Preview {
            obstacle: Some(obstacle),
            ..self.between(Whereabouts::Undone, merged.base, &files)?
        })
    }

    fn of_trash(&self, tree: &Tree) -> Result<Preview> {
        let cleaned = || self.task.require_tree().err().unwrap_or(Error::Removed);
        let state = self
            .checkout
            .in_trash(&self.task.id.to_string())
            .ok()
            .flatten()
            .ok_or_else(cleaned)?;
        let start = tree.result.as_ref().and_then(|it| it.start.as_ref());
        Ok(Preview {
            obstacle: Some(cleaned()),
            ..self.between(
                Whereabouts::Trashed,
                start.unwrap_or(&tree.base),
                &state.files,
            )?
        })
    }

    fn unmerged_sources(&self, work: &Snapshot) -> Result<Vec<Id>> {
        let (mut open, mut found) = (vec![self.task.clone()], Vec::new());
        while let Some(task) = open.pop() {
            for source in self
                .services
                .store
                .read(|view| order::sources(view, &task))?
            {
                let result = source
                    .tree()
                    .and_then(|it| it.result.as_ref())
                    .filter(|_| source.awaits_merge());
                if !found.contains(&source.id)
                    && result.is_some_and(|it| {
                        self.checkout
                            .contains(&work.head, &it.commit)
                            .unwrap_or(false)
                    })
                {
                    found.push(source.id.clone());
                    open.push(source);
                }
            }
        }
        Ok(found)
    }

    fn blank(&self, whereabouts: Whereabouts, base: &CommitId, result: &TreeId) -> Preview {
        Preview {
            id: self.task.id.clone(),
            whereabouts,
            into: self.into.clone(),
            base: base.clone(),
            result: result.clone(),
            has_patches: true,
            tree: result.clone(),
            has_changed_since_pass: false,
            files: Vec::new(),
            brings: Vec::new(),
            obstacle: None,
            fingerprint: String::new(),
        }
    }

    fn between(
        &self,
        whereabouts: Whereabouts,
        base: &CommitId,
        result: &TreeId,
    ) -> Result<Preview> {
        let versions = self.checkout.file_versions(base, result)?;
        let (changes, checks) = if versions.is_empty() {
            Default::default()
        } else {
            (
                self.checkout.changes(base, result)?,
                self.checks(base, result)?,
            )
        };
        let file = |change: Change| {
            let before = versions
                .get(change.renamed_from.as_ref().unwrap_or(&change.path))
                .and_then(|it| it.before.as_deref());
            let after = versions
                .get(&change.path)
                .and_then(|it| it.after.as_deref());
            let is_check = |path: &Path| checks.contains(path);
            PreviewFile {
                status: match (before, after) {
                    _ if change.renamed_from.is_some() => FileStatus::Moved,
                    (None, _) => FileStatus::Added,
                    (_, None) => FileStatus::Deleted,
                    _ => FileStatus::Changed,
                },
                is_check: is_check(&change.path)
                    || change.renamed_from.as_deref().is_some_and(is_check),
                version: Digest::default()
                    .path(&change.path)
                    .optional(before, Digest::text)
                    .optional(after, Digest::text)
                    .finish(),
                change,
            }
        };
        let mut files = Vec::from_iter(changes.into_iter().map(file));
        files.sort_by_key(|it| !it.is_check);
        Ok(Preview {
            files,
            fingerprint: merge::fingerprint(&self.into, &versions),
            ..self.blank(whereabouts, base, result)
        })
    }

    fn checks(&self, base: &CommitId, result: &TreeId) -> Result<BTreeSet<PathBuf>> {
        if self.task.spec.gates.is_empty() {
            return Ok(BTreeSet::new());
        }
        verify::Change::new(self.checkout, base.clone(), base, result)?
            .changed_checks(self.services, self.task)
    }
}

fn bare(path: PathBuf, status: FileStatus) -> PreviewFile {
    let version = Digest::default().path(&path).finish();
    PreviewFile {
        change: Change {
            path,
            renamed_from: None,
            added: None,
            removed: None,
        },
        status,
        is_check: false,
        version,
    }
}
