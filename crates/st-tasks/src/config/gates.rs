//! Making gates from a file, or from what a task stores.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use st_gates::kdl::{Declared, LONGEST, Registry};
use st_gates::{Exec, Gate, Script, Step, Variables};

use crate::model::{Error, GateSpec, LOCAL, Result, Spec};
use crate::sys::read_file_up_to;

/// What `${…}` may name in any file. A mission adds its inputs.
pub(crate) const VARIABLES: [&str; 6] = [
    "ST_WORKSPACE",
    "ST_MISSION",
    "ST_MISSION_RUN",
    "ST_STEP",
    "ST_ATTEMPT",
    "PATH",
];

/// What a mission's file may name beside those.
pub(crate) const MISSION_VARIABLES: [&str; 8] = [
    "ST_ROOT_MISSION_RUN",
    "ST_ROOT_MISSION_RUN_ID",
    "ST_MISSION_REVISION",
    "ST_RUN_GENERATION",
    "ST_REQUESTER",
    "ST_STEP_RUN",
    "ST_PARENT_STEP_RUN",
    "ST_ASSIGNEE",
];

pub(crate) fn read_kdl(file: &Path) -> Result<String> {
    read_file_up_to(file, LONGEST)
}

/// The gates of a file of `gate` and `produces` nodes.
pub(crate) fn gates_from_file(registry: &Registry, file: &Path) -> Result<Vec<Declared>> {
    Ok(registry.parse(&file.to_string_lossy(), &read_kdl(file)?, &VARIABLES)?)
}

pub(crate) fn restore_gate(registry: &Registry, text: &str) -> Result<Arc<dyn Gate>> {
    let damaged = |_| Error::Damaged(format!("the gate {text}"));
    registry.restore(text).map_err(damaged)
}

/// A task's gates, from cheap to costly.
pub(crate) fn gates_of(registry: &Registry, spec: &Spec) -> Result<Vec<Arc<dyn Gate>>> {
    let commands = spec.gates.iter().filter_map(|gate| match gate {
        GateSpec::Default(command) | GateSpec::Command(command) => Some(command),
        GateSpec::Kdl(_) => None,
    });
    // The command that writes the report is the one that names it, or else runs tests, or else is last.
    let report = spec.checks.report.as_ref().and_then(|path| {
        let runs_tests = |it: &str| Script::parse(it).steps().iter().any(Step::runs_tests);
        Some((
            commands.max_by_key(|it| (it.contains(path), runs_tests(it)))?,
            path,
        ))
    });
    let build = |gate: &GateSpec| match gate {
        GateSpec::Kdl(text) => restore_gate(registry, text),
        GateSpec::Default(command) | GateSpec::Command(command) => {
            let exec = Exec::new(command, command).time_limit(spec.gate_time_limit);
            Ok(Arc::new(match report {
                Some((writer, path)) if writer == command => exec.report(path),
                _ => exec,
            }) as _)
        }
    };
    let mut gates = spec.gates.iter().map(build).collect::<Result<Vec<_>>>()?;
    st_gates::Order::sort(&mut gates);
    Ok(gates)
}

/// The other machines that the gates of `spec` name.
pub(crate) fn gate_hosts(
    registry: &Registry,
    spec: &Spec,
    variables: &Variables,
) -> Result<BTreeSet<String>> {
    let gates = gates_of(registry, spec)?;
    let hosts = gates.iter().filter_map(|gate| gate.host(variables));
    Ok(hosts.filter(|host| host != LOCAL).collect())
}
