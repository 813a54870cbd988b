//! Judging work that a forge is to merge, as a merge here would judge it.

use st_worktree::{Checkout, CommitId};

use super::gates::{Candidate, Judge, Lane, require_commands};
use crate::model::{Result, Task};
use crate::services::Services;

/// Runs the commands of `tasks` on `commit`, which adds their work to `onto`. Hold the lock of the last of them.
pub(crate) async fn require_commands_on(
    services: &Services,
    tasks: &[&Task],
    checkout: &Checkout,
    (onto, commit): (&CommitId, &CommitId),
) -> Result<()> {
    let Some(last) = tasks.last() else {
        return Ok(());
    };
    let candidate = Candidate {
        checkout,
        onto,
        commit,
        tree: &checkout.tree_of(commit)?,
        into: "the rest of the run",
    };
    let judges = Vec::from_iter(tasks.iter().map(|it| Judge::plain(it)));
    let judged = require_commands(services, &judges, candidate, Lane::of(last)?).await;
    (tasks.iter()).try_for_each(|it| services.store.set_checking(it.key, None))?;
    judged
}
