//! Worktrees: their life, warm starts, the trash, and folders without git.

mod git_inside;
mod lifecycle;
mod private_git;
mod processes;
mod random_git;
mod repositories;
mod submodules;
mod trash;
mod warm_starts;
mod without_git;

pub(crate) use self::submodules::with_submodules;
