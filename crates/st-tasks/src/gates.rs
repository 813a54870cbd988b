//! Where gates come from: a task's declaration, or a file. And checking a file's gates by themselves.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde::Serialize;
use st_gates::kdl::{Declared, LONGEST, Registry};
use st_gates::{Exec, Gate, Outcome, Stage, Verdict};

use crate::error::{Error, Result};
use crate::name::{Id, Name};
use crate::project::Project;
use crate::remote::{Benches, LOCAL};
use crate::report::GateReport;
use crate::task::{GateSpec, Spec};
use crate::text::read_file_up_to;
use crate::variables::{of_mission, with_place};

/// What `${…}` may name in any file. A mission adds its inputs.
pub(crate) const VARIABLES: [&str; 6] = [
    "ST_WORKSPACE",
    "ST_MISSION",
    "ST_MISSION_RUN",
    "ST_STEP",
    "ST_ATTEMPT",
    "PATH",
];

pub(crate) fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);
    &REGISTRY
}

pub(crate) fn read_kdl(file: &Path) -> Result<String> {
    read_file_up_to(file, LONGEST)
}

/// The gates of a file of `gate` and `produces` nodes.
pub(crate) fn from_file(file: &Path) -> Result<Vec<Declared>> {
    Ok(registry().parse(&file.to_string_lossy(), &read_kdl(file)?, &VARIABLES)?)
}

pub(crate) fn restore(text: &str) -> Result<Arc<dyn Gate>> {
    let damaged = |_| Error::Damaged(format!("the gate {text}"));
    registry().restore(text).map_err(damaged)
}

/// A task's gates, from cheap to costly.
pub(crate) fn of(spec: &Spec) -> Result<Vec<Arc<dyn Gate>>> {
    let build = |gate: &GateSpec| match gate {
        GateSpec::Kdl(text) => restore(text),
        GateSpec::Default(command) | GateSpec::Command(command) => {
            Ok(Arc::new(Exec::new(command, command).time_limit(spec.gate_time_limit)) as _)
        }
    };
    let mut gates = spec.gates.iter().map(build).collect::<Result<Vec<_>>>()?;
    gates.sort_by_key(|gate| gate.stage());
    Ok(gates)
}

/// What a file's gates made of a folder.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GateCheck {
    /// Fail if one failed, else pending if one is pending.
    pub verdict: Verdict,
    /// Each gate, from cheap to costly. Those after a failed or pending stage have not run.
    pub gates: Vec<GateReport>,
}

impl Project {
    /// Checks a file's gates against the caller's folder, with no task. Nobody is asked, so a human
    /// gate is pending.
    pub fn check_gates(&self, file: &Path) -> Result<GateCheck> {
        let options = crate::WorkOptions {
            gates_file: Some(file.to_owned()),
            default_gates: Some(false),
            ..Default::default()
        };
        let spec = self.new_spec(&self.config()?, &options)?;
        let gates = of(&spec)?;
        let dir = self.folder(Path::new("."))?;
        let name = Name::resembling(&file.file_stem().unwrap_or_default().to_string_lossy());
        let path = std::env::var_os("PATH").unwrap_or_default();
        let variables = with_place(of_mission(&name, None), &name, 1, &dir, &path);
        let context = self.with_models(self.world(&dir, self.ledger(None)?), Default::default())?;
        let context = context.with_variables(variables);
        self.require_machines(&self.config()?, spec.hosts(context.variables())?)?;
        let mut benches = Benches::alone(self, Id::new(name.clone(), name), spec);
        let mut outcomes = Vec::<(Stage, Outcome)>::new();
        self.block_on(None, async {
            for gate in &gates {
                let holds_back = |(stage, outcome): &(Stage, Outcome)| match outcome.verdict {
                    Verdict::Pending => *stage < gate.stage(),
                    verdict => verdict == Verdict::Fail,
                };
                if outcomes.iter().any(holds_back) {
                    break;
                }
                let outcome = match gate.host(context.variables()).filter(|host| host != LOCAL) {
                    Some(host) => benches.check(&**gate, &host, &dir, None, None).await?,
                    None => gate.check(&context).await,
                };
                outcomes.push((gate.stage(), outcome));
            }
            Ok(())
        })?;
        let line = |(at, gate): (usize, &Arc<dyn Gate>)| {
            GateReport::new(&**gate, outcomes.get(at).map(|it| &it.1))
        };
        Ok(GateCheck {
            verdict: Verdict::of_all(outcomes.iter().map(|(_, outcome)| outcome.verdict)),
            gates: gates.iter().enumerate().map(line).collect(),
        })
    }
}
