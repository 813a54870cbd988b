//! The crate against real repositories and the `git` on the `PATH`.
#![cfg(unix)]

mod checkout;
mod config;
mod create;
mod merge;
mod nested;
mod project;
mod remove;
mod snapshot;
