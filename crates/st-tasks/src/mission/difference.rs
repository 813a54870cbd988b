//! What differs between a step's task and the step as its mission's file has it now.

use std::collections::BTreeSet;

use st_graph::View;

use crate::model::{CheckRules, Declaration, GateSpec, Result, Spec, Step, Task};
use crate::{config, store};
use st_gates::kdl::Registry;

pub(super) struct Difference {
    pub what: Vec<&'static str>,
    /// More than its limits differs, so what it has done no longer counts.
    pub is_in_the_work: bool,
}

/// If the file `is_same` for this step, only dependencies are compared, so that what a person has edited stays.
/// What comes from `st.toml` is left out.
pub(super) fn difference(
    view: &View<'_>,
    registry: &Registry,
    task: &Task,
    step: &Declaration,
    is_same: bool,
) -> Result<Difference> {
    let needs = view.dependencies(task.key)?;
    let needs = needs.iter().map(|it| Ok(store::id_of(it)?.name().clone()));
    let has_other_needs =
        needs.collect::<Result<BTreeSet<_>>>()? != step.needs.iter().cloned().collect();
    let (old, none) = (&task.spec, Step::default());
    let new = if is_same { old } else { &step.spec };
    let [was, is] = [old, new].map(|it| it.step.as_ref().unwrap_or(&none));
    // By their definitions, which the layout of the file does not change.
    let own_gates = |spec: &Spec| {
        let declared = spec.gates.iter().filter_map(|gate| match gate {
            GateSpec::Kdl(text) => {
                Some(config::restore_gate(registry, text).map(|it| it.definition()))
            }
            GateSpec::Default(_) | GateSpec::Command(_) => None,
        });
        declared.collect::<Result<Vec<_>>>()
    };
    let own_checks = |spec: &Spec| CheckRules {
        project_patterns: Vec::new(),
        ..spec.checks.clone()
    };
    let work = [
        ("goal", was.brief != is.brief || task.remarks.is_dropped),
        (
            "gates",
            old.gates != new.gates && own_gates(old)? != own_gates(new)?,
        ),
        (
            "dependencies",
            has_other_needs
                || (&was.ends, &was.conditions, &was.baselines, was.role)
                    != (&is.ends, &is.conditions, &is.baselines, is.role),
        ),
        ("owns", old.owns != new.owns),
        (
            "agent",
            (&was.seats, was.agentless) != (&is.seats, is.agentless),
        ),
        (
            "worktree",
            (old.worktree, &old.dir, &was.branch) != (new.worktree, &new.dir, &is.branch),
        ),
        ("fan", (old.fan, &old.score) != (new.fan, &new.score)),
        ("machine", old.machine != new.machine),
        ("checks", own_checks(old) != own_checks(new)),
        ("loop", old.rounds != new.rounds),
    ];
    let limits = [
        (
            "retry",
            (old.attempts, was.backoff) != (new.attempts, is.backoff),
        ),
        (
            "timeout",
            (old.timeout, old.stall) != (new.timeout, new.stall),
        ),
        ("budget", old.budget != new.budget),
        ("priority", old.priority != new.priority),
        (
            "optional",
            (old.optional, was.may_fail) != (new.optional, is.may_fail),
        ),
    ];
    Ok(Difference {
        is_in_the_work: work.iter().any(|it| it.1),
        what: work
            .into_iter()
            .chain(limits)
            .filter(|it| it.1)
            .map(|it| it.0)
            .collect(),
    })
}
