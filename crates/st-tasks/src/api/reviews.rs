//! Reading a worker's change as a reviewer does, and commenting on it.

use std::io::Write;
use std::path::Path;

use st_worktree::{CommitId, TreeId};

use super::Project;
use crate::model::{Id, Result, Text};
use crate::store::{Comment, ReviewNotes, fans, reviews};
use crate::views::{self, Preview, WorkerSummary};
use crate::{commands, fan};

impl Project {
    /// All that merging a worker would do to its branch now, or else what became of its work.
    pub fn preview(&self, task: &str) -> Result<Preview> {
        views::preview(&self.services, &self.find_task(task)?)
    }

    /// What a worker has changed since the last [review](Self::send_review), if it was sent one.
    pub fn changes_since_review(&self, task: &str) -> Result<Option<Preview>> {
        views::since_review(&self.services, &self.find_task(task)?)
    }

    /// Writes the patch for one file of a [`Preview`], whatever the worker has done since. `paths` are the file's path,
    /// and its earlier one if it was moved.
    pub fn file_patch(
        &self,
        task: &str,
        base: &CommitId,
        result: &TreeId,
        paths: (&Path, Option<&Path>),
        out: &mut dyn Write,
    ) -> Result<()> {
        Ok(views::repository(&self.find_task(task)?)?.file_patch(base, result, paths, out)?)
    }

    /// The text of the subject `file/PATH` as a task's gates see it, up to 1 MiB. `None` if there is no such file.
    pub fn work_file(&self, task: &str, path: &Path) -> Result<Option<String>> {
        views::read_work_file(&self.find_task(task)?, path)
    }

    /// The worker of a fan that [`PickOptions::best`](crate::PickOptions::best) would take now. `None` if none has
    /// passed, or a score would have to decide.
    pub fn best_so_far(&self, fan: &str) -> Result<Option<Id>> {
        let fan = fan::fan_of(&self.services.store, self.find_worker_or_fan(fan)?)?;
        let members = self.read(|view| fans::members(view, &fan))?;
        Ok(fan::best_at_a_glance(&fan, members).map(|it| it.id))
    }

    /// The comments on a worker's change that are still to be sent, and the files that have been seen.
    pub fn review_notes(&self, task: &str) -> Result<ReviewNotes> {
        let key = self.find_task(task)?.key;
        self.read(|view| reviews::notes(view, key))
    }

    /// Keeps a comment for the next review, and gives it with its number.
    pub fn add_comment(&self, worker: &str, comment: Comment) -> Result<Comment> {
        commands::add_comment(self.as_coordinator()?, &self.find_worker(worker)?, comment)
    }

    /// Drops a comment that has not been sent.
    pub fn remove_comment(&self, worker: &str, number: u32) -> Result<()> {
        self.edit_notes(worker, |notes| {
            notes.comments.retain(|it| it.number != number)
        })
    }

    /// Ticks a [version](crate::PreviewFile::version) of a file as seen, or takes that back.
    pub fn mark_seen(&self, task: &str, version: &str, is_seen: bool) -> Result<()> {
        self.edit_notes(task, |notes| {
            notes.seen.remove(version);
            notes.seen.extend(is_seen.then(|| version.to_owned()));
        })
    }

    /// [Sends](Self::send) the comments and a `remark` as one message. `seen` is the [`Preview::tree`] that they are about.
    pub fn send_review(
        &self,
        worker: &str,
        seen: &TreeId,
        remark: Option<&Text>,
    ) -> Result<WorkerSummary> {
        commands::send_review(
            self.as_coordinator()?,
            self.find_worker(worker)?,
            seen,
            remark,
        )
    }

    fn edit_notes(&self, task: &str, edit: impl FnOnce(&mut ReviewNotes)) -> Result<()> {
        let (services, key) = (self.as_coordinator()?, self.find_task(task)?.key);
        services
            .store
            .write(|change| reviews::edit(change, key, edit))
    }
}
