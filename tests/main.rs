//! End-to-end tests of the built `st`, one file for each topic.

mod adopting;
mod attention;
mod bad_input;
mod checks_pass;
mod crashes;
mod diamond;
mod examples;
mod facts;
mod guard;
mod hooks;
mod judges;
mod merging;
mod mission_check;
mod mission_merge;
mod missions;
mod owning;
mod runs;
mod tasks;
mod tmux;
mod workers;
mod worktrees;
mod world;
