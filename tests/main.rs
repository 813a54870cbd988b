//! End-to-end tests of the built `st`, in one folder for each feature. `world` is the environment that
//! they all run in.

mod checks;
mod cli;
mod fans;
mod gates;
mod kubernetes;
mod machines;
mod merging;
mod missions;
mod night;
mod ownership;
mod page;
mod plans;
mod pulls;
mod released;
mod reliability;
mod tasks;
mod workers;
mod worktrees;
mod world;
