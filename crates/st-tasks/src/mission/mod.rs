//! Missions in KDL: a file is read into a checked [`Mission`], with every error found at once.
#![allow(dead_code, unused_imports)]

mod plan;

pub(crate) use plan::{Brief, Condition, Input, Mission, MissionState, Seat, Step};
