//! Turning a caller's options into a task's declaration. Everything is checked before anything is stored.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use st_gates::Variables;

use super::caller::Caller;
use crate::config::WorkTable;
use crate::config::{self, Config};
use crate::model::{
    Branches, Budget, CheckRules, Error, FanSize, GateSpec, LoopSpec, MOST_RETRIES, MOST_ROUNDS,
    Machines, Result, Score, Spec, Text,
};
use crate::ownership::{Anchor, Owns};
use crate::services::Services;
use crate::workspace;

const GATE_TIME_LIMIT: Duration = Duration::from_secs(10 * 60);

/// How a task is to be done and checked. What is `None` keeps its default or its present value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkOptions {
    /// The agent's name. A fan takes a list like `claude,codex`, and deals them out in turn.
    pub agent: Option<String>,
    /// Passed to the agent.
    pub model: Option<String>,
    /// The worker's folder. The default is the caller's.
    pub cwd: Option<PathBuf>,
    /// The paths that it may change. The default is all.
    pub owns: Option<Owns>,
    /// Whether the worker gets a worktree and a branch of its own.
    pub worktree: Option<bool>,
    /// Whether a folder without git is snapshotted although it is past the limits.
    pub any_size: Option<bool>,
    /// How many workers try the task, each in a worktree.
    pub fan: Option<FanSize>,
    /// The machine that the worker runs on, in a worktree. A fan takes a list in turn.
    pub machine: Option<Machines>,
    /// Commands that must exit 0 in the worker's folder.
    pub gates: Option<Vec<String>>,
    /// A KDL file of gates and products of any kind.
    pub gates_file: Option<PathBuf>,
    /// The limit on each of those commands. The default is ten minutes.
    pub gate_time_limit: Option<Duration>,
    /// Whether the gates of `st.toml` apply. They do by default.
    pub default_gates: Option<bool>,
    /// Files that the gates trust, beside those that are found by convention.
    pub checks: Option<Owns>,
    /// Whether the worker's changes to checks count.
    pub may_edit_checks: Option<bool>,
    /// Where one of [`gates`](Self::gates) writes JUnit XML: a file, or a folder of them.
    pub gate_report: Option<String>,
    /// Whether commands run in a fresh checkout, which gets nothing from the worktree.
    pub fresh_gates: Option<bool>,
    /// Whether tests that failed at the start may still fail.
    pub known_failures: Option<bool>,
    /// Tests that have to pass, whatever they did at the start.
    pub must_pass: Option<Vec<String>>,
    /// How often a command that failed is run again.
    pub gate_retries: Option<u32>,
    /// A command that prints a number, by which a fan's best worker is chosen and a loop's rounds are kept.
    pub score: Option<String>,
    /// Whether the higher score wins. By default the lower does.
    pub score_higher: Option<bool>,
    /// How many attempts the worker gets. The default is one.
    pub attempts: Option<NonZeroU32>,
    /// The limit on one attempt's working time.
    pub timeout: Option<Duration>,
    /// What its agents and judges may spend, over all attempts and all workers of a fan.
    pub budget: Option<Budget>,
    /// How long its agent may have no output and no busy child. Zero means no limit, which is the default for
    /// agents that stream no events. For the others that is 15 minutes.
    pub stall: Option<Duration>,
    /// Of the tasks that are ready, one with a higher number starts first. The default is 0.
    pub priority: Option<i32>,
    /// Whether its dependents go on, and its run can pass, if it fails.
    pub optional: Option<bool>,
    /// Do it this often, each time from the best so far, and keep what improves the [`score`](Self::score).
    pub rounds: Option<NonZeroU32>,
}

impl WorkOptions {
    /// With what `table` says in place of its own.
    pub(super) fn with(self, table: WorkTable) -> Self {
        Self {
            agent: table.agent.or(self.agent),
            model: table.model.or(self.model),
            owns: table.owns.map(Owns::of).or(self.owns),
            worktree: table.worktree.or(self.worktree),
            any_size: table.any_size.or(self.any_size),
            fan: table.fan.or(self.fan),
            machine: table.machine.or(self.machine),
            gate_time_limit: table
                .gate_time_limit
                .map(|it| it.0)
                .or(self.gate_time_limit),
            gate_report: table.gate_report.or(self.gate_report),
            gate_retries: table.gate_retries.or(self.gate_retries),
            checks: table.checks.map(Owns::of).or(self.checks),
            may_edit_checks: table.may_edit_checks.or(self.may_edit_checks),
            known_failures: table.known_failures.or(self.known_failures),
            fresh_gates: table.fresh_gates.or(self.fresh_gates),
            attempts: table.attempts.or(self.attempts),
            timeout: table.timeout.map(|it| it.0).or(self.timeout),
            budget: table.budget.or(self.budget),
            stall: table.stall.map(|it| it.0).or(self.stall),
            ..self
        }
    }
}

/// For a task of the current run.
pub(super) fn new_task_spec(
    services: &Services,
    caller: &Caller,
    config: &Config,
    options: &WorkOptions,
) -> Result<Spec> {
    let run = services.store.read(|view| match caller.current_run(view) {
        Err(Error::Unknown { .. }) => Ok(None),
        run => run,
    })?;
    let mut blank = blank_spec(caller, config)?;
    let run = run.filter(|it| !it.record.branches.is_unset());
    blank.branches = run
        .as_ref()
        .map(|it| it.record.branches.clone())
        .unwrap_or_default();
    let spec = with_defaults(services, caller, blank, config, options)?;
    if spec.worktree {
        let checkout = workspace::checkout_of(&services.home, &spec)?;
        if let Some(run) = run.filter(|it| it.record.project != checkout.common_dir()) {
            let why = format!(
                "the branches of run {} are those of another repository",
                run.name
            );
            return Err(Error::unusable(&spec.dir.display().to_string(), why));
        }
    }
    Ok(spec)
}

/// `blank` with `options`, and with the config's `[defaults]` where those are silent.
pub(super) fn with_defaults(
    services: &Services,
    caller: &Caller,
    mut blank: Spec,
    config: &Config,
    options: &WorkOptions,
) -> Result<Spec> {
    let (defaults, mut options) = (&config.defaults, options.clone());
    defaults.give_to(&mut blank, options.agent.is_none());
    options.owns = options.owns.or_else(|| defaults.owns.clone().map(Owns::of));
    if options.worktree != Some(false) {
        options.fan = options.fan.or(defaults.fan);
        options.machine = options.machine.or_else(|| defaults.machine.clone());
    }
    amend(services, caller, blank, config, &options)
}

/// For work in the caller's checkout as it is, to which `[defaults]` do not apply.
pub(super) fn new_spec(
    services: &Services,
    caller: &Caller,
    config: &Config,
    options: &WorkOptions,
) -> Result<Spec> {
    amend(
        services,
        caller,
        blank_spec(caller, config)?,
        config,
        options,
    )
}

pub(super) fn blank_spec(caller: &Caller, config: &Config) -> Result<Spec> {
    Ok(Spec {
        agent: None,
        model: None,
        dir: caller.folder(Path::new("."))?,
        worktree: false,
        setup: config.setup.clone(),
        gates: config
            .gates
            .iter()
            .cloned()
            .map(GateSpec::Default)
            .collect(),
        gate_time_limit: GATE_TIME_LIMIT,
        attempts: 1,
        timeout: None,
        owns: Vec::new(),
        step: None,
        top: caller.folder(&caller.place.root)?,
        any_size: false,
        warm: config.warm.clone(),
        fan: None,
        member: None,
        machine: None,
        checks: CheckRules {
            project_patterns: config.checks.clone(),
            ..CheckRules::default()
        },
        score: None,
        budget: config.task_budget,
        stall: config.stall,
        branches: Branches::default(),
        priority: 0,
        optional: false,
        seed: None,
        rounds: None,
        round: None,
    })
}

pub(super) fn amend(
    services: &Services,
    caller: &Caller,
    spec: Spec,
    config: &Config,
    options: &WorkOptions,
) -> Result<Spec> {
    let fan = options.fan.or(spec.tries());
    let rounds = amend_rounds(&spec, options)?;
    let has_own_branches = !spec.branches.is_unset() && !spec.is_agentless();
    let machine = options.machine.clone().or(spec.machine);
    options
        .machine
        .iter()
        .try_for_each(|it| config.machines.require(it))?;
    if let Some(agent) = &options.agent {
        config
            .reaching(machine.as_ref())
            .require_agents(Some(agent), fan)?;
    }
    let (mut defaults, own): (Vec<_>, Vec<_>) = spec
        .gates
        .into_iter()
        .partition(|gate| matches!(gate, GateSpec::Default(_)));
    let (mut declared, mut own): (Vec<_>, Vec<_>) =
        (own.into_iter()).partition(|gate| matches!(gate, GateSpec::Kdl(_)));
    if let Some(file) = &options.gates_file {
        let gates = config::gates_from_file(&services.registry, file)?.into_iter();
        declared = gates.map(|it| GateSpec::Kdl(it.text)).collect();
    }
    if let Some(wanted) = options.default_gates {
        let configured = config.gates.iter().filter(|_| wanted);
        defaults = configured.cloned().map(GateSpec::Default).collect();
    }
    if let Some(gates) = &options.gates {
        let gate = |command: &String| {
            Text::new(command, "the gate").map(|_| GateSpec::Command(command.clone()))
        };
        own = gates.iter().map(gate).collect::<Result<_>>()?;
    }
    let mut spec = Spec {
        agent: options.agent.clone().or(spec.agent),
        model: options.model.clone().or(spec.model),
        dir: options
            .cwd
            .as_ref()
            .map_or(Ok(spec.dir), |dir| caller.folder(dir))?,
        worktree: fan.is_some()
            || options.rounds.is_some()
            || spec.seed.is_some()
            || (spec.worktree && rounds.is_some())
            || has_own_branches
            || machine.as_ref().is_some_and(|it| !it.is_local())
            || options.worktree.unwrap_or(spec.worktree),
        any_size: options.any_size.unwrap_or(spec.any_size),
        fan: fan.filter(|_| rounds.is_none()),
        rounds,
        priority: options.priority.unwrap_or(spec.priority),
        optional: options.optional.unwrap_or(spec.optional),
        machine,
        gates: [defaults, own, declared].concat(),
        gate_time_limit: options.gate_time_limit.unwrap_or(spec.gate_time_limit),
        attempts: options.attempts.map_or(spec.attempts, NonZeroU32::get),
        timeout: options.timeout.or(spec.timeout),
        budget: options.budget.or(spec.budget),
        stall: options.stall.or(spec.stall),
        ..spec
    };
    if let Some(owns) = &options.owns {
        spec.owns = Anchor::new(&spec.dir)?.patterns(owns);
    }
    amend_checks(&mut spec, options)?;
    if options.gates_file.is_some() {
        let hosts = config::gate_hosts(&services.registry, &spec, &Variables::new())?;
        // One with a variable in it is known only once the task starts.
        let mut plain = hosts.iter().filter(|host| !host.contains('$'));
        plain.try_for_each(|host| config.machines.machine(host).map(drop))?;
    }
    if spec.is_agentless()
        && (!spec.owns.is_empty()
            || spec.worktree
            || spec.agent.is_some()
            || spec.machine.is_some())
    {
        return Err(Error::Agentless);
    }
    Ok(spec)
}

/// With `--rounds`, a fan is that of each round.
fn amend_rounds(spec: &Spec, options: &WorkOptions) -> Result<Option<Box<LoopSpec>>> {
    let Some(mut rounds) = spec
        .rounds
        .clone()
        .or(options.rounds.map(|_| Box::default()))
    else {
        return Ok(None);
    };
    let is_task = rounds.parts.is_empty();
    rounds.max_rounds = options.rounds.map_or(rounds.max_rounds, NonZeroU32::get);
    rounds.fan = options.fan.or(spec.tries());
    let misfits = [
        (
            options.rounds.is_some_and(|it| it.get() > MOST_ROUNDS),
            "--rounds",
            "the most is 100",
        ),
        (
            is_task && spec.score.is_none() && options.score.is_none(),
            "--rounds",
            "add --score CMD, which tells whether a round is better",
        ),
        (
            spec.seed.is_some(),
            "--rounds with --from",
            "a loop starts from work that has passed",
        ),
        (
            !is_task && (options.fan.is_some() || options.score.is_some()),
            "--fan or --score",
            "a mission's loop has those in its file",
        ),
    ];
    match misfits.into_iter().find(|it| it.0) {
        Some((_, option, why)) => Err(Error::unusable(option, why)),
        None => Ok(Some(rounds)),
    }
}

fn amend_checks(spec: &mut Spec, options: &WorkOptions) -> Result<()> {
    let rules = &mut spec.checks;
    if let Some(checks) = &options.checks {
        rules.patterns = Anchor::new(&spec.dir)?.patterns(checks);
    }
    let text = |text: &String, what| Text::new(text, what).map(|_| text.clone());
    if let Some(names) = &options.must_pass {
        rules.must_pass = names
            .iter()
            .map(|it| text(it, "the test's name"))
            .collect::<Result<_>>()?;
    }
    if let Some(path) = &options.gate_report {
        rules.report = Some(text(path, "the report's path")?);
    }
    if let Some(command) = &options.score {
        spec.score = Some(Score {
            command: text(command, "the score's command")?,
            higher_wins: false,
        });
    }
    if let (Some(score), Some(higher_wins)) = (&mut spec.score, options.score_higher) {
        score.higher_wins = higher_wins;
    }
    rules.may_edit = options.may_edit_checks.unwrap_or(rules.may_edit);
    rules.fresh = options.fresh_gates.unwrap_or(rules.fresh);
    rules.known_failures = options.known_failures.unwrap_or(rules.known_failures);
    rules.retries = options.gate_retries.unwrap_or(rules.retries);

    let is_shared = spec.shares_folder();
    let has_plain_gates = spec.gates.iter().any(|it| !matches!(it, GateSpec::Kdl(_)));
    let (no_start, no_fan) = (
        "a shared folder has no start to compare with; add --worktree",
        "only a task with --fan or --rounds has work to rank",
    );
    let misfits = [
        (
            is_shared && options.known_failures == Some(true),
            "--known-failures",
            no_start,
        ),
        (
            is_shared && options.fresh_gates == Some(true),
            "--fresh-gates",
            "a shared folder has no commit to check out; add --worktree",
        ),
        (
            options.gate_report.is_some() && !has_plain_gates,
            "--gate-report",
            "there is no --gate to write it; in KDL, give the gate a `report`",
        ),
        (
            !spec.checks.must_pass.is_empty() && spec.gates.is_empty(),
            "--must-pass",
            "there is no gate to run the test",
        ),
        (
            options.score.is_some()
                && spec.fan.is_none()
                && spec.member.is_none()
                && spec.rounds.is_none()
                && spec.round.is_none(),
            "--score",
            no_fan,
        ),
        (
            spec.checks.retries > MOST_RETRIES,
            "--gate-retries",
            "the most is 100",
        ),
    ];
    match misfits.into_iter().find(|it| it.0) {
        Some((_, option, why)) => Err(Error::unusable(option, why)),
        None => Ok(()),
    }
}
