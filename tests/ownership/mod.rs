//! Which files a worker may write, and what keeps it to them.

mod agent_hooks;
mod braces;
mod declaring;
mod guard;
