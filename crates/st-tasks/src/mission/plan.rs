//! A mission as plain data, after every check. Gates and predicates are kept as the KDL that the
//! registry reads again, because that is the form in which they are stored.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::model::{
    Baseline, Brief, Budget, CheckRules, Condition, FanSize, LoopSpec, Name, ObservedPull, Part,
    Role, Score, Step,
};

#[derive(Debug, Default)]
pub(super) struct Mission {
    pub id: String,
    /// False for bare steps, which are named after their file.
    pub has_own_id: bool,
    /// `draft` or `retired`, which do not run.
    pub withheld: Option<String>,
    pub timeout: Option<Duration>,
    pub budget: Option<Budget>,
    /// How many of its runs may be unfinished at once.
    pub most_runs: Option<u32>,
    pub inputs: Vec<Input>,
    pub brief: Brief,
    pub baselines: Vec<Baseline>,
    pub observed: Vec<ObservedPull>,
    /// The text of each document that it names, by subject.
    pub documents: BTreeMap<String, String>,
    /// Dependencies first, else in the file's order; then the one with the mission's own gates, and `finally`.
    pub steps: Vec<Planned>,
}

#[derive(Debug)]
pub(super) struct Input {
    pub name: String,
    /// Its value names a subject.
    pub resource: bool,
}

/// A step. What is `None` is left to the project's defaults.
#[derive(Debug, Serialize)]
pub(super) struct Planned {
    pub name: Name,
    pub step: Step,
    pub needs: Vec<(Name, Condition)>,
    pub timeout: Option<Duration>,
    pub stall: Option<Duration>,
    pub budget: Option<Budget>,
    pub attempts: Option<u32>,
    pub priority: i32,
    pub optional: bool,
    /// One pattern each, as templates.
    pub owns: Vec<String>,
    pub worktree: Option<bool>,
    pub fan: Option<FanSize>,
    /// A template.
    pub machine: Option<String>,
    pub folder: Option<Folder>,
    /// Products and gates.
    pub gates: Vec<String>,
    /// The run that it waits for, as a template.
    pub after_run: Option<String>,
    /// Its patterns and names are templates.
    pub checks: CheckRules,
    pub score: Option<Score>,
    pub rounds: Option<Box<PlannedLoop>>,
}

/// Where a seat works. The texts are templates.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(super) struct Folder {
    pub path: String,
    pub is_made_if_missing: bool,
    /// From `checkout`, which gives each step a worktree of the repository at `path`.
    pub has_worktree: bool,
    pub base: Option<String>,
    pub branch: Option<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct PlannedLoop {
    /// Without its parts.
    pub rules: LoopSpec,
    pub parts: BTreeMap<Part, Vec<Planned>>,
}

impl Planned {
    /// A step that only has gates.
    pub(super) fn agentless(
        name: Name,
        role: Role,
        gates: Vec<String>,
        checks: CheckRules,
    ) -> Self {
        Self {
            name,
            step: Step {
                role,
                agentless: true,
                ..Step::default()
            },
            needs: Vec::new(),
            timeout: None,
            stall: None,
            budget: None,
            attempts: None,
            priority: 0,
            optional: false,
            owns: Vec::new(),
            worktree: None,
            fan: None,
            machine: None,
            folder: None,
            gates,
            after_run: None,
            checks,
            score: None,
            rounds: None,
        }
    }
}
