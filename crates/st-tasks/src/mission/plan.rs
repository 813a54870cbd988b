//! A mission as plain data, after every check. Gates and predicates are kept as the KDL that the
//! registry reads again, because that is the form in which they are stored.

use std::time::Duration;

use super::step::{Baseline, Brief, Condition, Step};
use crate::fan::FanSize;
use crate::name::Name;

#[derive(Debug, Default)]
pub(super) struct Mission {
    pub id: String,
    /// `draft` or `retired`, which do not run.
    pub withheld: Option<String>,
    pub timeout: Option<Duration>,
    pub inputs: Vec<Input>,
    pub brief: Brief,
    pub baselines: Vec<Baseline>,
    /// Products and gates.
    pub gates: Vec<String>,
    /// Dependencies first, else in the file's order; `finally` steps last.
    pub steps: Vec<Planned>,
}

#[derive(Debug)]
pub(super) struct Input {
    pub name: String,
    /// Its value names a subject.
    pub resource: bool,
}

#[derive(Debug)]
pub(super) struct Planned {
    pub name: Name,
    pub step: Step,
    pub needs: Vec<(Name, Condition)>,
    pub timeout: Option<Duration>,
    pub attempts: u32,
    /// One pattern each, as templates.
    pub owns: Vec<String>,
    pub worktree: bool,
    pub fan: Option<FanSize>,
    /// A template.
    pub machine: Option<String>,
    /// Products and gates.
    pub gates: Vec<String>,
}
