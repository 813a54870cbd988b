//! Keeping a task's commits directly on top of what it builds on, as that is mended, rewritten or merged.

use std::time::SystemTime;

use st_worktree::{CommitId, Origin, WorktreeState, fail_point};

use super::destination::Destination;
use super::part::Part;
use super::pass::Deliverer;
use super::prepare::{Footing, Layer, Source};
use crate::model::{
    Event, Failure, Move, Name, PullError, Result, Started, Task, listed, path_strings,
};
use crate::store::{self, news, pulls};
use crate::workspace::{self, Message};

/// What a task is to stand on.
pub(super) struct Base {
    /// Open work, less that which other open work holds.
    parents: Vec<(Name, CommitId)>,
    /// The remote's base branch, unless one parent has all that is needed.
    remote: Option<CommitId>,
    /// Whether the task lacks work that has been merged, or has to follow the remote for a conflict.
    is_behind: bool,
}

impl Base {
    fn commits(&self) -> Vec<&CommitId> {
        let parents = self.parents.iter().map(|it| &it.1);
        Vec::from_iter(self.remote.iter().chain(parents))
    }

    /// Whether `head`, whose own work counts from `given`, has all of this beneath it and nothing else.
    pub(super) fn bears(
        &self,
        destination: &Destination,
        head: &CommitId,
        given: &CommitId,
    ) -> Result<bool> {
        let checkout = &destination.checkout;
        let others = checkout.commits_beyond(given, &self.commits())?;
        if !others.is_empty() {
            let unpushed = destination.unpushed()?;
            return match others.iter().filter(|it| unpushed.contains(it)).count() {
                0 => Ok(false),
                commits => Err(destination.refuse_unpushed(commits)),
            };
        }
        for (_, parent) in &self.parents {
            if !checkout.contains(head, parent)? {
                return Ok(false);
            }
        }
        Ok(!self.is_behind)
    }

    pub(super) fn under(&self, destination: &Destination, head: CommitId) -> Result<Footing> {
        Ok(Footing {
            repository: destination.checkout.common_dir().to_owned(),
            tree: destination.checkout.tree_of(&head)?,
            head,
            parents: Vec::from_iter(self.parents.iter().map(|it| it.0.clone())),
            is_stacked: self.remote.is_none(),
        })
    }

    fn describe(&self, destination: &Destination) -> String {
        let parents = self.parents.iter().map(|it| it.0.to_string());
        let remote = self.remote.iter().map(|_| destination.label());
        Vec::from_iter(remote.chain(parents)).join(" and ")
    }
}

impl Deliverer<'_> {
    pub(super) fn base_for(
        &self,
        destination: &Destination,
        layers: &[Layer],
        head: &CommitId,
        conflicts: bool,
    ) -> Result<Base> {
        let checkout = &destination.checkout;
        let mut parents = Vec::<(Name, CommitId)>::new();
        for layer in layers {
            let Source::Open(name, commit) = &layer.1 else {
                continue;
            };
            let (mut kept, mut is_held) = (Vec::new(), false);
            for other in parents {
                is_held |= checkout.contains(&other.1, commit)?;
                if is_held || !checkout.contains(commit, &other.1)? {
                    kept.push(other);
                }
            }
            kept.extend((!is_held).then(|| (name.clone(), commit.clone())));
            parents = kept;
        }

        let (mut needs_remote, mut is_behind) = (parents.len() != 1, false);
        for layer in layers {
            match &layer.1 {
                Source::Open(..) => {}
                Source::Merged(merged) => {
                    let has_it = |commit| {
                        Ok::<_, crate::model::Error>(
                            checkout.contains(commit, &merged.head)?
                                || checkout.contains(commit, &merged.commit)?,
                        )
                    };
                    needs_remote = needs_remote || !has_it(&parents[0].1)?;
                    is_behind |= !has_it(head)?;
                }
                // Which of the user's commits hold that work is not known, so the remote must have them all.
                Source::Here => match destination.unpushed()?.len() {
                    0 => needs_remote = true,
                    commits => return Err(destination.refuse_unpushed(commits)),
                },
            }
        }
        let remote = needs_remote.then(|| destination.base_tip()).transpose()?;
        if let Some(tip) = remote.as_ref().filter(|_| conflicts) {
            is_behind |= !checkout.contains(head, tip)?;
        }
        Ok(Base {
            parents,
            remote,
            is_behind,
        })
    }

    /// Replays the task's own commits on `base`. Gives the new head, and whether that adds nothing, if its files are
    /// still those that passed. Otherwise the task is verified again, or its worker resolves a conflict.
    pub(super) fn move_onto(
        &self,
        part: &Part,
        task: &Task,
        destination: &Destination,
        base: &Base,
        head: &CommitId,
        given: CommitId,
    ) -> Result<Option<(CommitId, bool)>> {
        let (checkout, worktree) = (&destination.checkout, &task.require_tree()?.worktree);
        let (commits, onto) = (base.commits(), base.describe(destination));
        let others = Vec::from_iter(commits[1..].iter().copied().cloned());
        let tip = match checkout.combine(
            commits[0],
            &others,
            &format!("Merge {onto} for {}", part.name()),
        ) {
            Err(st_worktree::Error::Conflict { files }) => {
                let why = format!(
                    "{} builds on {onto}, which conflict; it goes on once one of them has the other's work",
                    part.name()
                );
                return Err(PullError::new(why)
                    .with_details(path_strings(&files))
                    .hint(self.follow_command()));
            }
            tip => tip?,
        };
        let origin = Origin::new(given, SystemTime::now());
        let upstream = worktree.upstream(tip.clone(), Some(&origin), Some(head))?;
        let message = Message::of(self.services, task)?.of_work();
        let (state, conflicts) = match upstream.rebase(head, &message, "") {
            Err(st_worktree::Error::Conflict { .. }) => {
                if !task.worker()?.runs_script() {
                    self.require_round(part, &format!("it conflicts with {onto}"))?;
                }
                let (files, conflicts) = checkout.merge_with_markers(upstream.stand_in(), head)?;
                let mut state = WorktreeState::new(tip.clone(), files);
                state.index = checkout.tree_of(&tip)?;
                // Its commits become changes that are not committed, which a careless worker could throw away.
                let before = WorktreeState::new(head.clone(), checkout.tree_of(head)?);
                checkout.put_in_trash(&task.id.to_string(), &before, SystemTime::now())?;
                (state, path_strings(&conflicts))
            }
            moved => {
                let moved = match moved? {
                    same if same == tip => same,
                    // Each move would add one, about a commit that no reader of the pull request has.
                    moved => checkout.without_trailer(&moved, "Replayed-from")?,
                };
                (
                    WorktreeState::new(moved.clone(), checkout.tree_of(&moved)?),
                    Vec::new(),
                )
            }
        };
        workspace::undo_gate_writes(&self.services.store, task)?;
        let planned = Move {
            attempt: task.progress.attempt,
            round: task.attempt.round,
            start: users_part(destination, &tip)?,
            base: tip.clone(),
            state,
            conflicts,
            onto,
        };
        self.edit(Some(part), None, |it| it.moving = Some(planned.clone()))?;
        fail_point("a worktree is about to move to a new base");
        let has_passed = self.carry_out(part, task, &planned)?;
        Ok(has_passed.then(|| (planned.state.head.clone(), planned.state.head == tip)))
    }

    /// Finishes a move that a kill cut short. Says whether the task's files are still those that passed.
    pub(super) fn finish_move(&self, part: &Part, task: &Task) -> Result<bool> {
        let Some(planned) = &part.record.moving else {
            return Ok(true);
        };
        if (planned.attempt, planned.round) != (task.progress.attempt, task.attempt.round) {
            // Its worker has been at it since, and what that left has passed.
            return self
                .edit(Some(part), None, |it| it.moving = None)
                .map(|()| true);
        }
        let worktree = &task.require_tree()?.worktree;
        // Somebody may have changed it by hand meanwhile.
        (worktree.checkout()).put_in_trash(
            &task.id.to_string(),
            &worktree.state()?,
            SystemTime::now(),
        )?;
        self.carry_out(part, task, planned)
    }

    fn carry_out(&self, part: &Part, task: &Task, planned: &Move) -> Result<bool> {
        let (tree, state) = (task.require_tree()?, &planned.state);
        tree.worktree.set_state(state)?;
        fail_point("a worktree has moved to a new base");
        // A verdict belongs to the files, whatever history they have.
        let has_passed = planned.conflicts.is_empty()
            && tree
                .result
                .as_ref()
                .is_some_and(|it| it.tree == state.files);
        if has_passed {
            self.set_result(task, &state.head)?;
        }
        self.services.store.update(task.key, |task, change| {
            let tree = task.tree_mut()?;
            tree.base = planned.base.clone();
            tree.started = Some(Started {
                from: planned.start.clone(),
                at: SystemTime::now(),
            });
            (tree.result.iter_mut()).for_each(|it| it.start = Some(planned.base.clone()));
            let attempt = (!has_passed).then_some(task.progress.attempt);
            pulls::edit(change, &self.run, Some(part.name()), |it| {
                (it.moving, it.moved_in) = (None, attempt)
            })?;
            let onto = &planned.onto;
            if has_passed {
                news::add(
                    change,
                    task,
                    format!("moved onto {onto}, with the files that passed"),
                )
            } else if planned.conflicts.is_empty() {
                task.worker_mut()?.merge_into = None;
                news::add(change, task, format!("moved onto {onto}"))?;
                store::apply(change, task, Event::Verify, "verify")
            } else if task.worker()?.runs_script() {
                // Until its script has run again, or a person has resolved that and verified it.
                let failure = Failure {
                    out_of_bounds: true,
                    ..Failure::new(format!(
                        "it conflicts with {onto} in {}",
                        listed(&planned.conflicts)
                    ))
                };
                store::apply(change, task, Event::Verify, "verify")?;
                store::fail_attempt(change, task, failure.with_detail(conflict_request(planned)))
            } else {
                let why = format!("it conflicts with {onto}");
                self.send_back(change, part, task, &why, &conflict_request(planned))
            }
        })?;
        if !has_passed {
            self.wake(task.key)?;
        }
        Ok(has_passed)
    }
}

/// What `tip` has of the user's own branch. Commits that they have yet to pull must not count as theirs, or they would
/// seem to have dropped them.
fn users_part(destination: &Destination, tip: &CommitId) -> Result<CommitId> {
    let checkout = &destination.checkout;
    let theirs = checkout.tip(&destination.base)?;
    let theirs = theirs.map_or_else(|| destination.base_tip(), Ok)?;
    Ok(checkout.fork_point(tip, &theirs)?)
}

fn conflict_request(planned: &Move) -> String {
    let files = String::from_iter(
        planned
            .conflicts
            .iter()
            .take(200)
            .map(|it| format!("- {it}\n")),
    );
    format!(
        "Your work is now on top of the latest of {}, as changes that are not committed. It conflicts in:\n\n{files}\n\
         Resolve each conflict so that both sides' intent is kept, remove the markers, and commit. Where a file has no \
         markers, one side deleted it or it is binary: see that it is as it should be.",
        planned.onto
    )
}
