//! Pushing a commit that has passed to a branch of `st`'s own, and opening or updating its one pull request.

use std::time::SystemTime;

use st_forge::{Edit, Proposal, State};
use st_worktree::{CommitId, TreeId, fail_point};

use super::describe::Description;
use super::destination::Destination;
use super::part::Part;
use super::pass::Deliverer;
use super::prepare::Ready;
use crate::model::{
    Error, Name, OpenedPull, PullError, PullState, Push, PushedBranch, PushedPart, Result, git_in,
};
use crate::store;

/// What one pull request is to hold.
pub(super) struct Proposed<'p> {
    /// `None` for the whole run's.
    pub owner: Option<&'p Part>,
    /// Dependencies first. It is never empty.
    pub parts: Vec<Ready<'p>>,
    pub head: CommitId,
    pub tree: TreeId,
}

impl<'p> Proposed<'p> {
    pub(super) fn of_task(ready: Ready<'p>) -> Self {
        Self {
            owner: Some(ready.part),
            head: ready.footing.head.clone(),
            tree: ready.footing.tree.clone(),
            parts: vec![ready],
        }
    }

    pub(super) fn last(&self) -> &Ready<'p> {
        &self.parts[self.parts.len() - 1]
    }

    /// The tasks whose pull requests have to be there first.
    pub(super) fn stacked_on(&self) -> Vec<&Name> {
        Vec::from_iter(self.owner.iter().flat_map(|_| &self.last().footing.parents))
    }
}

pub(super) fn pushed_parts(parts: &[Ready<'_>]) -> Vec<PushedPart> {
    Vec::from_iter(parts.iter().map(|it| PushedPart {
        task: it.part.name().clone(),
        head: it.footing.head.clone(),
    }))
}

impl Deliverer<'_> {
    /// Says false if the pull request turns out to have been merged or closed, which the next pass deals with.
    pub(super) async fn publish(&self, proposed: &Proposed<'_>) -> Result<bool> {
        let (owner, last) = (proposed.owner, proposed.last());
        let destination = self.destination(last.part).await?;
        let base = match last
            .footing
            .parents
            .first()
            .filter(|_| owner.is_some() && last.footing.is_stacked)
        {
            Some(parent) => self.branch_of(parent)?,
            None => None,
        };
        let base = base.unwrap_or_else(|| destination.base.clone());
        let text = Description::of(self, proposed)?;
        let (record, (title, body)) = (self.record(owner)?, text.digests());
        let is_pushed = record.pushed().is_some_and(|it| it.head == proposed.head);

        let mut known = record
            .pull
            .clone()
            .filter(|it| it.state != PullState::Merged);
        if let Some(pull) = &known {
            let is_current =
                is_pushed && (&pull.base, &pull.title, &pull.body) == (&base, &title, &body);
            if pull.state == PullState::Closed {
                known = self.reopen(proposed, &destination, pull).await?;
            } else if is_current && self.asked.is_none() && !last.part.worker.waits_for_push() {
                return Ok(true);
            } else if destination.forge.pull_request(pull.number).await?.state != State::Open {
                return Ok(false);
            }
        }
        // Before the push, so that CI runs against the new base.
        if let Some(pull) = known.as_ref().filter(|it| it.base != base) {
            self.retarget(owner, &destination, pull, &base).await?;
        }
        let branch = self.push(proposed, &destination)?;

        let mut edit = Edit::default();
        let (number, url, line) = if let Some(pull) = known {
            edit.title = (pull.title != title).then_some(text.title);
            edit.body = (pull.body != body).then_some(text.body);
            let line =
                (!is_pushed).then(|| format!("pushed {} to {}", proposed.head.short(), pull.url));
            (pull.number, pull.url, line)
        } else if let Some(open) = destination.forge.find_open(&branch).await? {
            edit.base = (open.base != base).then(|| base.clone());
            (edit.title, edit.body) = (Some(text.title), Some(text.body));
            (
                open.number,
                open.url.clone(),
                Some(format!("updated {}", open.url)),
            )
        } else {
            let proposal = Proposal::new(&branch, &base, &text.title, &text.body);
            let opened = destination.forge.open(&proposal).await?;
            fail_point("a pull request has been opened");
            (
                opened.number,
                opened.url.clone(),
                Some(format!("opened {}", opened.url)),
            )
        };
        if edit != Edit::default() {
            destination.forge.edit(number, &edit).await?;
        }
        let pull = OpenedPull {
            number,
            url,
            state: PullState::Open,
            base,
            title,
            body,
        };
        self.edit(owner, line, |it| it.pull = Some(pull))?;
        // A gate on the pull request can go on now.
        if last.part.worker.state().is_active() {
            (self.services.store).write(|change| store::nudge(change, last.part.worker.key))?;
        }
        Ok(true)
    }

    fn branch_of(&self, task: &Name) -> Result<Option<String>> {
        let record =
            (self.services.store).read(|view| store::pulls::load(view, &self.run, Some(task)))?;
        Ok(record.branch.map(|it| it.name))
    }

    pub(super) async fn retarget(
        &self,
        owner: Option<&Part>,
        destination: &Destination,
        pull: &OpenedPull,
        base: &str,
    ) -> Result<()> {
        let mut edit = Edit::default();
        edit.base = Some(base.to_owned());
        if let Err(error) = destination.forge.edit(pull.number, &edit).await {
            // The forge does the same by itself when the old base is deleted, and may just have.
            if destination.forge.pull_request(pull.number).await?.base != base {
                return Err(error.into());
            }
        }
        let line = format!("#{} now goes into {base}", pull.number);
        self.edit(owner, Some(line), |it| {
            it.pull
                .iter_mut()
                .for_each(|it| base.clone_into(&mut it.base))
        })
    }

    /// Whoever closed it may have had a reason, so only `worker pr` does this. `None` if a new one is needed.
    async fn reopen(
        &self,
        proposed: &Proposed<'_>,
        destination: &Destination,
        pull: &OpenedPull,
    ) -> Result<Option<OpenedPull>> {
        let is_asked = proposed
            .owner
            .is_none_or(|it| Some(it.name()) == self.asked.as_ref());
        if !is_asked || !self.may_reopen.replace(false) {
            let why = format!("{} was closed without a merge", pull.url);
            return Err(PullError::new(why).hint(format!(
                "to open it again: {}",
                proposed.last().part.again()
            )));
        }
        let mut edit = Edit::default();
        edit.reopen = true;
        let branch = self.record(proposed.owner)?.branch.map(|it| it.name);
        let has_branches = destination.tip(&pull.base)?.is_some()
            && destination.tip(&branch.unwrap_or_default())?.is_some();
        if !has_branches {
            return Ok(None);
        }
        match destination.forge.edit(pull.number, &edit).await {
            // GitHub refuses once the branch has been rewritten.
            Err(error) if error.has_status(&[409, 412, 422]) => return Ok(None),
            reopened => reopened?,
        }
        let line = format!("opened {} again", pull.url);
        self.edit(proposed.owner, Some(line), |it| {
            it.pull.iter_mut().for_each(|it| it.state = PullState::Open)
        })?;
        Ok(Some(pull.clone()))
    }

    /// Gives the name of the branch.
    fn push(&self, proposed: &Proposed<'_>, destination: &Destination) -> Result<String> {
        let (owner, head) = (proposed.owner, &proposed.head);
        let mut branch = match self.record(owner)?.branch {
            Some(known) => known,
            None => self.new_branch(proposed, destination)?,
        };
        let (name, theirs) = (branch.name.clone(), destination.fetch(&branch.name)?);
        if let Some(theirs) = &theirs {
            let is_ours = [&branch.pushed, &branch.pushing]
                .into_iter()
                .flatten()
                .any(|it| it.head == *theirs);
            if !is_ours && !destination.checkout.contains(head, theirs)? {
                return Err(foreign_push(proposed.last().part, &name, theirs));
            }
        }
        let parts = pushed_parts(&proposed.parts);
        let same = branch
            .pushed
            .clone()
            .filter(|it| it.head == *head && it.parts == parts);
        let is_new = same.is_none();
        let push = same.unwrap_or_else(|| Push {
            head: head.clone(),
            tree: proposed.tree.clone(),
            parts,
            at: SystemTime::now(),
        });
        if theirs.as_ref() != Some(head) {
            // An earlier push may have got through just before a kill.
            let landed = branch
                .pushing
                .take()
                .filter(|it| Some(&it.head) == theirs.as_ref());
            (branch.pushed, branch.pushing) = (landed.or(branch.pushed), Some(push.clone()));
            self.edit(owner, None, |it| it.branch = Some(branch.clone()))?;
            if let Err(error) = destination.remote.push(head, &name, theirs.as_ref()) {
                destination.forget();
                // This fails if the remote is out of reach, which is no refusal.
                let now = destination.fetch(&name)?;
                return Err(match (error, now) {
                    (st_worktree::Error::Moved, Some(now)) => {
                        foreign_push(proposed.last().part, &name, &now)
                    }
                    (error, _) => push_refused(&name, error),
                });
            }
            fail_point("a branch has been pushed");
            destination.note_push(&name, head);
        }
        (branch.pushed, branch.pushing) = (Some(push), None);
        self.edit(owner, None, |it| {
            it.branch = Some(branch);
            if is_new {
                it.unmended = None;
                it.handled.append(&mut it.left);
            }
        })?;
        for worker in proposed.parts.iter().map(|it| &it.part.worker) {
            if is_new && worker.remarks.review.is_some() {
                self.services.store.update(worker.key, |task, _| {
                    task.remarks.review = None;
                    Ok(())
                })?;
            }
        }
        Ok(name)
    }

    /// A branch that is there already is someone else's, such as a colleague's with a run of the same name, unless it
    /// holds only this very work.
    fn new_branch(
        &self,
        proposed: &Proposed<'_>,
        destination: &Destination,
    ) -> Result<PushedBranch> {
        let (checkout, prefix) = (&destination.checkout, &destination.prefix);
        // Git cannot have `st/<run>` beside `st/<run>/<name>`.
        let stem = proposed.owner.map_or(format!("{prefix}.all"), |it| {
            format!("{prefix}/{}", it.name())
        });
        let records = self
            .services
            .store
            .read(|view| store::pulls::all(view, &self.run))?;
        let (mut name, mut number) = (stem.clone(), 1);
        loop {
            let is_anothers = records
                .iter()
                .any(|it| it.1.branch.as_ref().is_some_and(|it| it.name == name));
            let is_free = match destination.tip(&name)? {
                Some(tip) => {
                    checkout.has(&tip)?
                        && checkout.contains(&proposed.head, &tip)?
                        && !checkout.contains(&destination.base_tip()?, &tip)?
                }
                None => true,
            };
            if is_free && !is_anothers {
                break;
            }
            number += 1;
            name = format!("{stem}-{number}");
        }
        if name != stem {
            let line = format!(
                "{} has a branch {stem} of someone else's, so it is pushed as {name}",
                destination.remote.name()
            );
            self.services
                .store
                .add_news(&proposed.last().part.task, line)?;
        }
        Ok(PushedBranch {
            repository: destination.repository.to_string(),
            name,
            pushed: None,
            pushing: None,
        })
    }
}

/// `theirs` has to be at hand.
pub(super) fn foreign_push(part: &Part, branch: &str, theirs: &CommitId) -> Error {
    let why = format!(
        "someone else has pushed {} to {branch}; nothing is pushed until {} has that too",
        theirs.short(),
        part.name()
    );
    let Some(tree) = part.worker.tree() else {
        return PullError::new(why).hint(format!(
            "st worker restore {} && {}",
            part.worker.id,
            part.again()
        ));
    };
    let merge = git_in(tree.worktree.path(), &format!("merge --no-edit {theirs}"));
    PullError::new(why).hint(format!("{merge} && {}", part.verify_again()))
}

fn push_refused(branch: &str, error: st_worktree::Error) -> Error {
    let said = match error {
        st_worktree::Error::Git { stderr, .. } => stderr,
        other => other.to_string(),
    };
    let lines = said
        .lines()
        .map(str::trim)
        .filter(|it| !it.is_empty() && *it != "Done");
    (PullError::new(format!("the push to {branch} was refused"))
        .with_details(lines.map(String::from).collect()))
    .into()
}
