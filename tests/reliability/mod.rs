//! Kills, races and a system that breaks: no work is lost, and the next command carries on.

mod crashes;
#[cfg(feature = "fail-points")]
mod kills;
mod nothing_lost;
mod races;
mod system_failures;
