//! A loop's worktrees: its own, which holds the best so far, and those of its rounds, which go to the trash.

use std::time::SystemTime;

use st_worktree::{WorktreeState, fail_point};

use super::{Looping, record_of};
use crate::control::{self, CleanOptions};
use crate::model::{Error, Result};
use crate::store::{news, rounds};
use crate::workspace;

impl Looping<'_> {
    /// Gives the loop's worktree the files of the best round, and says whether it lacked them. They are not committed,
    /// so that the loop's work gets one commit, with the user's hooks.
    pub(super) fn show_best(&self) -> Result<bool> {
        let (Some(tree), Some(best), Some((before, shown))) =
            (self.task.tree(), &self.record.best, &self.record.shown)
        else {
            return Ok(false);
        };
        if shown == best {
            return Ok(false);
        }
        let (checkout, now) = (tree.worktree.checkout(), tree.worktree.state()?);
        let wanted = WorktreeState::new(
            workspace::given_to_round(tree, best)?,
            checkout.tree_of(best)?,
        );
        let was_edited = now.files != *before && now.files != wanted.files;
        if was_edited {
            checkout.put_in_trash(&self.task.id.to_string(), &now, SystemTime::now())?;
        }
        tree.worktree.set_state(&wanted)?;
        fail_point("a loop's worktree has its best round");
        self.edit(|task, change| {
            record_of(task).shown = Some((wanted.files, best.clone()));
            if was_edited {
                news::add(
                    change,
                    task,
                    format!(
                        "its worktree had been edited; that is under refs/st/trash/{}/",
                        task.id
                    ),
                )?;
            }
            Ok(())
        })
        .map(|()| true)
    }

    pub(super) async fn clean_rounds(&self) -> Result<()> {
        for made in self
            .services
            .store
            .read(|view| rounds::helpers(view, &self.task))?
        {
            if made.tree().is_some() {
                let cleaned =
                    control::clean_one(self.services, made.key, &CleanOptions::FORCE).await;
                // One that a person has put back to work, or that cannot be removed, only takes up room.
                if let Err(error @ Error::Graph(_)) = cleaned {
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}
