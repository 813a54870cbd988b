//! The commits that a merge adds to the user's history, in the style that they chose.

use st_worktree::{CommitId, MergeStyle};

use super::commit::Audited;
use super::error::explain_git;
use crate::config::Config;
use crate::model::{CommitStyle, Result, Task, listed};
use crate::services::Services;
use crate::store::Run;
use crate::workspace::Message;

pub(super) struct History<'a, 't> {
    /// Dependencies first.
    parts: Vec<(&'a Audited<'t>, Message)>,
    style: CommitStyle,
    leaves: MergeStyle,
}

impl<'a, 't> History<'a, 't> {
    /// `leaves` says whether the merge is committed at all.
    pub(super) fn of(
        services: &Services,
        parts: &'a [Audited<'t>],
        given: Option<CommitStyle>,
        leaves: MergeStyle,
    ) -> Result<Self> {
        let task = parts[0].task();
        let is_shadow = task.require_tree()?.worktree.checkout().is_shadow();
        let style = match given {
            _ if is_shadow || leaves == MergeStyle::Squash => CommitStyle::Merge,
            Some(style) => style,
            None => default_style(services, task)?,
        };
        let parts = parts.iter().map(|part| Ok((part, part.message(services)?)));
        Ok(Self {
            parts: parts.collect::<Result<_>>()?,
            style,
            leaves,
        })
    }

    /// For a merge commit. Without a `subject`, it is that of the only part.
    pub(super) fn merge_message(&self, subject: Option<&str>) -> String {
        let Some(subject) = subject else {
            return self.parts[0].1.of_merge();
        };
        let trailers = self.parts.iter().map(|(_, message)| message.trailers());
        format!("{subject}\n\n{}", Vec::from_iter(trailers).join("\n"))
    }

    /// What `head` becomes with all the parts, unless the merge is only staged: then it is their work alone. Also
    /// returns the *tips*, newest first: the parts that no other part contains.
    pub(super) fn whole(
        &self,
        head: &CommitId,
        subject: Option<&str>,
        into: &str,
    ) -> Result<(CommitId, Vec<&'a Audited<'t>>)> {
        let (last, message) = &self.parts[self.parts.len() - 1];
        let (checkout, commits) = (last.checkout()?, self.commits(head, into)?);
        let (mut whole, mut tips) = (commits[commits.len() - 1].clone(), vec![*last]);
        for ((part, message), commit) in self.parts.iter().zip(&commits).rev().skip(1) {
            let joined = checkout.merge_commit(&whole, commit, &message.of_merge(), None);
            let joined = joined.map_err(|error| {
                let others = listed(&Vec::from_iter(tips.iter().map(|it| it.task().id.name())));
                explain_git(error, part.task(), &others)
            })?;
            // A replay puts parts on top of each other that were made side by side.
            let (work, mut is_tip) = (&part.work().head, joined != whole);
            if commit != work {
                let heads = Vec::from_iter(tips.iter().map(|it| &it.work().head));
                is_tip = !checkout.any_contains(&heads, work)?;
            }
            whole = joined;
            tips.extend(is_tip.then_some(*part));
        }
        if self.leaves == MergeStyle::Squash {
            return Ok((whole, tips));
        }
        // The worker's own commits do not say which task they are, so a merge commit has to.
        let mark = (self.style == CommitStyle::Merge).then(|| message.mark());
        match checkout.merge_commit(head, &whole, &self.merge_message(subject), mark) {
            Ok(merged) => Ok((merged, tips)),
            Err(error) => {
                let conflicts = |it: &&&Audited<'_>| {
                    tips.len() > 1
                        && checkout
                            .combine(head, std::slice::from_ref(&it.work().head), "Trial")
                            .is_err()
                };
                Err(explain_git(
                    error,
                    tips.iter().find(conflicts).unwrap_or(last).task(),
                    into,
                ))
            }
        }
    }

    /// The commit to merge for each part, which holds nothing that the user has dropped from `head`.
    fn commits(&self, head: &CommitId, into: &str) -> Result<Vec<CommitId>> {
        let (mut onto, mut commits) = (head.clone(), Vec::new());
        for (part, message) in &self.parts {
            let (task, work) = (part.task(), &part.work().head);
            let upstream = task.require_tree()?.against(onto.clone(), Some(work))?;
            let commit = match self.style {
                CommitStyle::Merge => upstream.carry_over(work, &message.of_work(), self.leaves),
                CommitStyle::Squash => upstream.squash(work, &message.of_work()),
                CommitStyle::Rebase => {
                    upstream.rebase(work, &message.of_work(), &message.trailers())
                }
            };
            let commit = commit.map_err(|error| explain_git(error, task, into))?;
            // A later part may hold this one's commits, which are to be replayed only once.
            if commit != *work {
                onto = commit.clone();
            }
            commits.push(commit);
        }
        Ok(commits)
    }
}

fn default_style(services: &Services, task: &Task) -> Result<CommitStyle> {
    let run = services
        .store
        .read(|view| Run::named(view, task.id.run()))?;
    match run.record.merge_style {
        Some(style) => Ok(style),
        None => Ok(Config::load(&task.spec.top, &services.config_file)?.merge_style),
    }
}
