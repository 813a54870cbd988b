//! End-to-end tests of the built `st`, one file for each topic.

mod bad_input;
mod checks_pass;
mod crashes;
mod diamond;
mod judges;
mod merging;
mod mission_check;
mod runs;
mod tasks;
mod tmux;
mod workers;
mod worktrees;
mod world;
