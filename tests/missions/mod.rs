//! Missions: checking their files, and running them.

mod checking;
mod deadlines;
mod examples;
mod language;
mod running;
