//! Keeping a worker's private git in step with the user's repository while the worker runs.

use std::convert::Infallible;

use tracing::debug;

use crate::model::{Result, Task};
use crate::sys::FileWatch;
use crate::workspace;

/// Never returns. A failure ends only the watching: the worker's copies are then as of its launch.
pub(super) async fn keep_git_in_sync(task: &Task) -> Infallible {
    if let Err(error) = watch(task).await {
        debug!(%error, "no longer watching the user's refs");
    }
    std::future::pending().await
}

async fn watch(task: &Task) -> Result<()> {
    let Some(tree) = task.tree() else {
        return Ok(());
    };
    let mut files = FileWatch::default();
    loop {
        if !files.follow(&tree.worktree.sync_triggers())? {
            files.changed().await;
        }
        workspace::sync_git(task);
    }
}
