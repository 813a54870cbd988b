//! Merging the work of tasks and missions into the user's branch.

mod branches;
mod cleaning;
mod commit_hooks;
mod missions;
mod queue;
mod random_queues;
mod resolving;
mod reverting;
mod rewritten;
mod styles;
mod tasks;
mod two_repositories;
mod undone;
