//! Git worktrees, diffs and merges that never lose work.
