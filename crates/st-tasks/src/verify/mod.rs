//! The one verifier. Every gate runs through [`Verifier`], in the order of [`st_gates::Order`]: for a task,
//! for the result of a merge, and for `gate check`.

mod baseline;
mod broken;
mod checks;
mod command;
mod compare;
mod folder;
mod judges;
mod local;
mod markers;
mod place;
mod python;
mod score;
mod shared_checkout;
mod shared_passes;
mod task;

use std::collections::HashMap;
use std::sync::Arc;

use st_gates::{Context, Gate, Order, Outcome, Stage, Verdict};
use tracing::debug;

use self::checks::Reach;
pub(crate) use self::command::Change;
use self::command::{CommandCheck, unmasked, with_must_pass};
pub(crate) use self::folder::{borrow_from, run_watched};
pub(crate) use self::judges::count_judge;
pub(crate) use self::local::{LocalGates, ScratchFolder};
pub(crate) use self::markers::require_no_markers;
use self::place::{Place, Places};
pub(crate) use self::score::{score, score_round};
pub(crate) use self::shared_checkout::SharedCheckout;
pub(crate) use self::shared_passes::SharedPasses;
pub(crate) use self::task::{
    Pass, Pending, Verification, open_gates, removes_unapproved_tests, verify_work,
};
use crate::agent;
use crate::control::inbox;
use crate::model::{Error, Findings, Id, LOCAL, Result, Spec, Task, headline, listed};
use crate::services::{Borrow, Caution, Fresh, GateExecutor, GateOwner, Services, Work};

/// Runs gates on one piece of work, each on the machine that it belongs on.
struct Verifier<'a> {
    services: &'a Services,
    owner: GateOwner<'a>,
    work: Work<'a>,
    /// `None` where there is no start to compare the work with.
    change: Option<&'a Change<'a>>,
    /// For a task's commands, by machine.
    places: Places<'a>,
    /// For all other gates.
    executors: HashMap<String, Box<dyn GateExecutor + 'a>>,
    /// The names of `--must-pass` that some command has passed.
    passed_by_name: Vec<String>,
}

/// Decides which gates need to run, and receives their outcomes.
trait GateLog {
    /// Called before each gate. If that has passed the work already, it gives what was found then.
    fn begin(&mut self, gate: &dyn Gate) -> Result<Option<Findings>>;

    fn end(&mut self, gate: &dyn Gate, outcome: Outcome, findings: Findings) -> Result<()>;
}

impl<'a> Verifier<'a> {
    fn new(
        services: &'a Services,
        owner: GateOwner<'a>,
        work: Work<'a>,
        change: Option<&'a Change<'a>>,
    ) -> Self {
        Self {
            services,
            owner,
            work,
            change,
            places: HashMap::new(),
            executors: HashMap::new(),
            passed_by_name: Vec::new(),
        }
    }

    /// Runs `gates` from cheap to costly, up to a failure or the end of a stage that is pending.
    async fn run(&mut self, gates: &[Arc<dyn Gate>], log: &mut impl GateLog) -> Result<Order> {
        let mut order = Order::new();
        let last_command = gates.iter().rposition(|it| it.stage() == Stage::Command);
        for (at, gate) in gates.iter().enumerate() {
            if !order.admits(gate.stage()) {
                break;
            } else if let Some(findings) = log.begin(&**gate)? {
                self.note(gate, &findings)?;
                continue;
            }
            let (mut outcome, findings, broken) = self.check(&**gate).await?;
            self.note(gate, &findings)?;
            if Some(at) == last_command && outcome.verdict == Verdict::Pass {
                self.require_named_tests(&mut outcome);
            }
            debug!(gate = gate.name(), verdict = %outcome.verdict, ?broken, "the gate has decided");
            if let (Some(why), GateOwner::Task(task)) = (broken, self.owner) {
                let pending = Outcome::pending(format!("it cannot run: {why}"));
                log.end(&**gate, pending.with_evidence(outcome.evidence), findings)?;
                return Err(Error::GateBroken {
                    id: task.id.clone(),
                    gate: headline(gate.name()),
                    why,
                });
            }
            order.note(gate.stage(), outcome.verdict);
            log.end(&**gate, outcome, findings)?;
        }
        Ok(order)
    }

    /// Keeps what later commands need to know of this one.
    fn note(&mut self, gate: &Arc<dyn Gate>, findings: &Findings) -> Result<()> {
        self.passed_by_name
            .extend(findings.must_pass.iter().cloned());
        if let (true, GateOwner::Task(task)) = (findings.builds, self.owner) {
            self.place(task, &**gate)?.builders.push(gate.clone());
        }
        Ok(())
    }

    /// A name that no command has a test for is a mistake, or a test that the worker removed.
    fn require_named_tests(&self, outcome: &mut Outcome) {
        let (GateOwner::Task(task), true) = (self.owner, self.change.is_some_and(Change::compares))
        else {
            return;
        };
        let wanted = task.spec.checks.must_pass.iter();
        let missing = Vec::from_iter(wanted.filter(|it| !self.passed_by_name.contains(it)));
        if !missing.is_empty() {
            outcome.verdict = Verdict::Fail;
            outcome.reason = format!(
                "no gate ran a test named {}, which --must-pass asks for",
                listed(&missing)
            );
        }
    }

    fn place(&mut self, task: &'a Task, gate: &dyn Gate) -> Result<&mut Place<'a>> {
        let (services, mut work, host) = (
            self.services,
            self.work,
            host_of(self.services, task, gate)?,
        );
        let own_host = task.remote().map_or(LOCAL, |it| &it.machine.name);
        let change = self
            .change
            .filter(|_| task.tree().is_some() && work.fresh.is_none());
        let caution = match change {
            // Commands cannot run in a remote worker's copy, which has had no setup.
            Some(change) if host != own_host || task.spec.checks.fresh => {
                work.fresh = Some(Fresh {
                    head: change.head,
                    borrow: Borrow::Nothing,
                    is_trial: false,
                });
                None
            }
            Some(change) if change.may_outdate_output(gate.definition().contains("make")) => {
                Some(Caution::IfExtrasOrOutput)
            }
            Some(_) => Some(Caution::IfExtras),
            None => None,
        };
        Ok((self.places.entry(host))
            .or_insert_with_key(|host| Place::new(services, task, host, work, caution)))
    }

    /// Also says why the gate cannot run, if that is so.
    async fn check(&mut self, gate: &dyn Gate) -> Result<(Outcome, Findings, Option<String>)> {
        let (services, owner, work) = (self.services, self.owner, self.work);
        debug!(gate = gate.name(), merged = work.merged, "run a gate");
        let host = match owner {
            GateOwner::Task(task) if gate.stage() == Stage::Command => {
                return Box::pin(self.check_command(task, gate)).await;
            }
            GateOwner::Task(task) => host_of(services, task, gate)?,
            GateOwner::File { context, .. } => gate
                .host(context.variables())
                .unwrap_or_else(|| LOCAL.to_owned()),
        };
        let judged = match owner {
            GateOwner::Task(task) if gate.stage() == Stage::Model => Some(task),
            GateOwner::Task(_) | GateOwner::File { .. } => None,
        };
        judged.map_or(Ok(()), |task| judges::require_budget(services, task))?;
        let executor = self.executors.entry(host);
        let executor = executor
            .or_insert_with_key(|host| services.executors.for_gates(services, host, owner, work));
        let outcome = executor.check(gate, Caution::Never).await?.outcome;
        let broken = broken::judge_outage(&outcome);
        if let Some(task) = judged {
            judges::count_judge(&services.store, task, &outcome)?;
            judges::require_no_limit(task, &outcome)?;
        }
        Ok((outcome, Findings::default(), broken))
    }

    async fn check_command(
        &mut self,
        task: &'a Task,
        gate: &dyn Gate,
    ) -> Result<(Outcome, Findings, Option<String>)> {
        let (services, dir, change) = (self.services, self.work.dir, self.change);
        let own_folders = [dir, &services.home.worktrees()].map(|it| it.display().to_string());
        let place = self.place(task, gate)?;
        let Some(change) = change else {
            let invocation = gate.invocation(&agent::variables(services, task, dir)?);
            let reach = invocation
                .map(|it| Reach::of(&dir.join(it.dir), &it.script, "".as_ref()))
                .unwrap_or_default();
            let outcome =
                with_must_pass(unmasked(place.run(gate, None).await?.outcome, &reach), task);
            let broken = broken::missing_tool(&outcome, &reach, &own_folders);
            return Ok((outcome, Findings::default(), broken));
        };
        let (scope, reach) = change.scope_and_reach(services, task, gate)?;
        let findings = Findings {
            is_fresh: task.spec.checks.fresh,
            ..Findings::default()
        };
        let mut check = CommandCheck {
            services,
            task,
            change,
            place,
            gate,
            scope: &scope,
            reach: &reach,
            findings,
        };
        let run = check.run().await?;
        if let Some(why) = broken::missing_tool(&run.outcome, &reach, &own_folders) {
            return Ok((run.outcome, Findings::default(), Some(why)));
        }
        let (outcome, mut findings) = check.judge(run).await?;
        if !findings.removed_tests.is_empty() {
            findings.reviewer = Some(inbox::person(services, None)?);
        }
        Ok((outcome, findings, None))
    }
}

/// The name of the machine that a gate of this task runs on. That is its `host` if it has one.
/// Otherwise a command runs on the worker's machine, and any other gate runs here.
pub(crate) fn host_of(services: &Services, task: &Task, gate: &dyn Gate) -> Result<String> {
    let beside = task.remote().filter(|_| gate.stage() == Stage::Command);
    let host = gate.host(&agent::variables(services, task, &task.spec.dir)?);
    Ok(host
        .or(beside.map(|it| it.machine.name.clone()))
        .unwrap_or_else(|| LOCAL.to_owned()))
}

/// Whether one of `gates` is a command that runs on this machine, and so needs the setup here.
pub(crate) fn runs_commands_here(
    services: &Services,
    task: &Task,
    gates: &[Arc<dyn Gate>],
) -> Result<bool> {
    let commands = gates.iter().filter(|gate| gate.stage() == Stage::Command);
    let hosts = commands
        .map(|gate| host_of(services, task, &**gate))
        .collect::<Result<Vec<_>>>()?;
    Ok(hosts.iter().any(|host| host == LOCAL))
}

/// Checks a file's gates against `dir`, with no task, and gives the outcomes of those that ran.
pub(crate) async fn check_folder(
    services: &Services,
    id: &Id,
    spec: &Spec,
    context: &Context,
) -> Result<Vec<Outcome>> {
    let (owner, work) = (
        GateOwner::File { id, spec, context },
        Work::in_folder(&spec.dir, None),
    );
    let mut outcomes = Vec::new();
    Verifier::new(services, owner, work, None)
        .run(&services.gates_of(spec)?, &mut outcomes)
        .await?;
    Ok(outcomes)
}

impl GateLog for Vec<Outcome> {
    fn begin(&mut self, _gate: &dyn Gate) -> Result<Option<Findings>> {
        Ok(None)
    }

    fn end(&mut self, _gate: &dyn Gate, outcome: Outcome, _findings: Findings) -> Result<()> {
        self.push(outcome);
        Ok(())
    }
}
