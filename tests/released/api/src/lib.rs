//! Uses every public item of every release, so it stops compiling when a change would break a user.
//!
//! Nothing here runs. If it fails, mend the library and not this crate: see `docs/compatibility.md`.

#![allow(
    clippy::all,
    deprecated,
    irrefutable_let_patterns,
    nonstandard_style,
    unused
)]

#[rustfmt::skip]
mod v0_1_0 {
    mod st_agents;
    mod st_gates;
    mod st_graph;
    mod st_tasks;
    mod st_web;
    mod st_worktree;
}
