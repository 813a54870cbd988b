//! Workers and gates in a real cluster. Each test starts its own, so each covers several things.

mod agents;
mod deaths;
mod jobs;
mod starts;
mod workers;
