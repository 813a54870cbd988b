//! What is stored about a mission as a whole, beside its run.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use st_graph::{Change, View};

use super::step::{Baseline, Brief};
use crate::error::Result;
use crate::name::Name;
use crate::runs::Run;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub id: String,
    pub inputs: BTreeMap<String, String>,
    pub brief: Brief,
    /// Emptied once they have held and work has begun.
    pub baselines: Vec<Baseline>,
    /// The steps that wait for predicates.
    pub watched: Vec<Name>,
    /// The task with the mission's own products and gates.
    pub whole: Option<Name>,
    /// Taken away once it has passed, so that a retry is not called off at once.
    pub deadline: Option<SystemTime>,
    pub timed_out: bool,
}

/// The mission that `run` was made from, if any.
pub(crate) fn record(view: &View<'_>, run: &Name) -> Result<Option<Record>> {
    Ok(view.field(Run::named(view, run)?.key, "mission")?)
}

impl Record {
    pub(crate) fn save(&self, change: &Change<'_>, run: &Name) -> Result<()> {
        Ok(change.set_field(Run::named(change, run)?.key, "mission", self)?)
    }
}
