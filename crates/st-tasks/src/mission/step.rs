//! What a task has beyond the usual because it is a step. These types are part of the format on disk.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use st_gates::{Template, TemplateError, Variables};

use crate::name::Name;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Step {
    pub role: Role,
    pub agentless: bool,
    /// Any one of these may do it.
    pub seats: Vec<Seat>,
    /// Gone once `task edit` has given the task another text.
    pub brief: Option<Brief>,
    /// How each dependency that the file names must have ended.
    pub ends: BTreeMap<Name, Condition>,
    /// The predicates of `depends-on`, which stay true once met.
    pub conditions: Vec<String>,
    pub baselines: Vec<Baseline>,
    /// It follows no other step, so the mission's baselines hold it back.
    pub first: bool,
    pub backoff: Option<Duration>,
}

impl Step {
    /// Whether predicates have a say in when it starts.
    pub(crate) fn is_watched(&self) -> bool {
        self.first || !self.conditions.is_empty() || !self.baselines.is_empty()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    #[default]
    Work,
    /// It holds the mission's own products and gates, and follows all the work.
    Whole,
    Finally,
}

/// How a dependency must have ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Condition {
    Completed,
    Failed,
    Terminal,
}

/// A place for one agent, which does one step at a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seat {
    /// `agent/…`.
    pub subject: String,
    pub agent: Option<String>,
    pub model: Option<String>,
}

/// Predicates that must hold together before work starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Baseline {
    pub name: String,
    pub predicates: Vec<String>,
}

/// The parts of a prompt, as templates. Some variables change with each attempt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Brief {
    pub title: Option<String>,
    pub goals: Vec<String>,
    pub constraints: Vec<String>,
}

impl Brief {
    /// In prose, with the goals after `lead`.
    pub(crate) fn prose(&self, lead: &str, variables: &Variables) -> String {
        let show = |text: &String| shown(text, variables);
        let mut parts = Vec::from_iter(self.title.iter().chain(&self.goals).map(show));
        if let Some(first) = parts.first_mut() {
            first.insert_str(0, lead);
        }
        let rule = |rule| format!("Constraint: {}", show(rule));
        parts.extend(self.constraints.iter().map(rule));
        parts.join("\n\n")
    }

    /// The goals as one shell script, in which values are data. It stops at a goal that fails.
    pub(crate) fn script(&self, variables: &Variables) -> Result<String, TemplateError> {
        let between = "\nST_STATUS=$?; [ $ST_STATUS = 0 ] || exit $ST_STATUS\n";
        self.goals
            .join(between)
            .parse::<Template>()?
            .script(variables)
    }
}

/// A template that was checked when the mission was read, with the variables that have values.
pub(super) fn shown(template: &str, variables: &Variables) -> String {
    let parsed = template.parse::<Template>();
    parsed.map_or_else(|_| template.to_owned(), |it| it.show(variables))
}
