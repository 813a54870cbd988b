//! What is stored about a mission and its steps. These types are part of the format on disk.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use st_gates::{Template, TemplateError, Variables};

use super::error::Result;
use super::name::Name;
use std::path::PathBuf;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MissionRecord {
    pub id: String,
    pub inputs: BTreeMap<String, String>,
    pub brief: Brief,
    /// Emptied once they have held and work has begun.
    pub baselines: Vec<Baseline>,
    /// The steps that wait for predicates.
    pub watched: Vec<Name>,
    /// The task with the mission's own products and gates.
    pub whole: Option<Name>,
    /// Cleared once the time has run out, so that a retry is not cancelled at once.
    pub deadline: Option<SystemTime>,
    pub timed_out: bool,
    /// The first release kept none of the following.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<SystemTime>,
    /// The limits that its file gave, which a revision is compared with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<super::Budget>,
    /// From `--agent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Where `mission run` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dir: Option<PathBuf>,
    /// The person who gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requester: Option<String>,
    /// How often `mission apply` has changed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revisions: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub observed: Vec<ObservedPull>,
    /// The steps whose earlier work has yet to go to the trash.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outdated: Vec<Name>,
}

/// A fact that stands for a pull request. Both are templates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ObservedPull {
    pub subject: String,
    /// `OWNER/REPO#N`.
    pub locator: String,
}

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
    /// The names of its `exec` nodes, whose facts its script sets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Name>,
    /// The step whose nested mission it is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Name>,
    /// The branch that is to show its result, from its seat's `checkout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// It stands for the mission's `completion`. Once it is done, the work that is left is dropped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub completes: bool,
    /// That `completion` does not need it to pass.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_fail: bool,
}

impl Step {
    /// Whether it has conditions or baselines to check before it starts.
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
    /// It runs once its dependencies have ended, however they ended.
    Finally,
}

/// How a dependency must have ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Condition {
    Completed,
    Failed,
    Terminal,
    /// It is done, or its mission can do without it. For the steps of a nested mission.
    Settled,
}

/// A place for one agent, which does one step at a time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seat {
    /// `agent/…`.
    pub subject: String,
    pub agent: Option<String>,
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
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
    /// The goals of the steps and missions that it is nested in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub documents: Vec<Document>,
}

/// A file as it was when its mission was read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Document {
    /// `doc/…`.
    pub subject: String,
    pub text: String,
}

impl Brief {
    /// In prose, with the goals after `lead`.
    pub(crate) fn prose(&self, lead: &str, variables: &Variables) -> String {
        let show = |text: &String| fill_in(text, variables);
        let mut parts = Vec::from_iter(self.title.iter().chain(&self.goals).map(show));
        if let Some(first) = parts.first_mut() {
            first.insert_str(0, lead);
        }
        let rule = |rule| format!("Constraint: {}", show(rule));
        parts.extend(self.constraints.iter().map(rule));
        parts.extend((self.context.iter()).map(|it| format!("It is part of this: {}", show(it))));
        let document = |it: &Document| format!("The document {}:\n\n{}", it.subject, it.text);
        parts.extend(self.documents.iter().map(document));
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
pub(crate) fn fill_in(template: &str, variables: &Variables) -> String {
    let parsed = template.parse::<Template>();
    parsed.map_or_else(|_| template.to_owned(), |it| it.show(variables))
}
