//! Work options as a file has them: `[defaults]` in a config, or the keys of a task that is imported.

use std::num::NonZeroU32;

use serde::Deserialize;

use super::toml_files::{Pattern, Period, Stall};
use crate::model::{Budget, FanSize, MOST_RETRIES, Machines, Spec};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct WorkTable {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub owns: Option<Pattern>,
    pub worktree: Option<bool>,
    pub any_size: Option<bool>,
    pub fan: Option<FanSize>,
    pub machine: Option<Machines>,
    pub gate_time_limit: Option<Period>,
    pub gate_report: Option<String>,
    pub gate_retries: Option<u32>,
    pub checks: Option<Pattern>,
    pub may_edit_checks: Option<bool>,
    pub known_failures: Option<bool>,
    pub fresh_gates: Option<bool>,
    pub attempts: Option<NonZeroU32>,
    pub timeout: Option<Period>,
    pub budget: Option<Budget>,
    pub stall: Option<Stall>,
}

impl WorkTable {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            agent: self.agent.or(other.agent),
            model: self.model.or(other.model),
            owns: self.owns.or(other.owns),
            worktree: self.worktree.or(other.worktree),
            any_size: self.any_size.or(other.any_size),
            fan: self.fan.or(other.fan),
            machine: self.machine.or(other.machine),
            gate_time_limit: self.gate_time_limit.or(other.gate_time_limit),
            gate_report: self.gate_report.or(other.gate_report),
            gate_retries: self.gate_retries.or(other.gate_retries),
            checks: self.checks.or(other.checks),
            may_edit_checks: self.may_edit_checks.or(other.may_edit_checks),
            known_failures: self.known_failures.or(other.known_failures),
            fresh_gates: self.fresh_gates.or(other.fresh_gates),
            attempts: self.attempts.or(other.attempts),
            timeout: self.timeout.or(other.timeout),
            budget: self.budget.or(other.budget),
            stall: self.stall.or(other.stall),
        }
    }

    /// Sets the defaults that hold for tasks and for a mission's steps alike. A model is that of one agent, so it
    /// holds only if the task `has_usual_agent`. One that does not fit the task, as in a shared folder, does nothing.
    pub(crate) fn give_to(&self, spec: &mut Spec, has_usual_agent: bool) {
        spec.model = self
            .model
            .clone()
            .filter(|_| has_usual_agent && spec.agent.is_none());
        spec.worktree |= self.worktree == Some(true);
        spec.any_size |= self.any_size == Some(true);
        spec.gate_time_limit = self.gate_time_limit.map_or(spec.gate_time_limit, |it| it.0);
        spec.attempts = self.attempts.map_or(spec.attempts, NonZeroU32::get);
        spec.timeout = self.timeout.map(|it| it.0);
        let rules = &mut spec.checks;
        rules.report.clone_from(&self.gate_report);
        rules.retries = self.gate_retries.unwrap_or_default().min(MOST_RETRIES);
        rules.may_edit = self.may_edit_checks == Some(true);
        rules.known_failures = self.known_failures == Some(true);
        rules.fresh = self.fresh_gates == Some(true);
    }
}
