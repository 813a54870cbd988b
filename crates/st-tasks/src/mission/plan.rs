//! A mission as plain data, after every check. Gates, baselines and conditions are kept as the
//! KDL that `Registry::parse` reads again, because that is the form in which they are stored.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::name::Name;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mission {
    pub(crate) id: String,
    pub(crate) state: MissionState,
    pub(crate) timeout: Option<Duration>,
    pub(crate) inputs: Vec<Input>,
    /// Its goals and constraints reach every step.
    pub(crate) brief: Brief,
    pub(crate) baselines: Vec<String>,
    /// Products and gates.
    pub(crate) gates: Vec<String>,
    /// Dependencies first, else in file order; `finally` steps last.
    pub(crate) steps: Vec<Step>,
}

/// Only a ready mission runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MissionState {
    #[default]
    Ready,
    Draft,
    Retired,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Input {
    pub(crate) name: String,
    /// Its value names a subject.
    pub(crate) resource: bool,
}

/// The parts of a prompt, as checked templates that are not yet expanded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Brief {
    pub(crate) title: Option<String>,
    pub(crate) goals: Vec<String>,
    pub(crate) constraints: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub(crate) name: Name,
    pub(crate) timeout: Option<Duration>,
    pub(crate) brief: Brief,
    pub(crate) agentless: bool,
    /// Any one of these may do it. The mission's default is filled in.
    pub(crate) seats: Vec<Seat>,
    /// Indexes into [`Mission::steps`], all lower than this step's own, each at most once.
    pub(crate) needs: Vec<(usize, Condition)>,
    /// The predicates of `depends-on`, which stay true once met.
    pub(crate) conditions: Vec<String>,
    /// Predicates that must hold together once the dependencies are met.
    pub(crate) baselines: Vec<String>,
    pub(crate) attempts: u32,
    pub(crate) backoff: Option<Duration>,
    pub(crate) finally: bool,
    /// One pattern each, as templates.
    pub(crate) owns: Vec<String>,
    pub(crate) worktree: bool,
    /// Products and gates.
    pub(crate) gates: Vec<String>,
}

/// How a dependency must have ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Condition {
    #[default]
    Completed,
    Failed,
    Terminal,
}

/// A place for one agent, which does one step at a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seat {
    /// `agent/…`, as a template that may hold `${ST_MISSION}` and `${ST_MISSION_RUN}`.
    pub(crate) subject: String,
    /// The agent that fills it, if the file or the seat's name says.
    pub(crate) agent: Option<String>,
    pub(crate) model: Option<String>,
}
