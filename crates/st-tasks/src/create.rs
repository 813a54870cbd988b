//! Declaring tasks, and mending a declaration. Everything is checked before anything is stored.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use st_graph::Change;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::fan::{self, FanSize};
use crate::machine::{Event, TaskState};
use crate::name::{Id, Name};
use crate::news;
use crate::owns::{Bounds, Owns};
use crate::project::{Project, unknown};
use crate::remote::Machines;
use crate::report::TaskSummary;
use crate::store::{self, Scope};
use crate::task::{GateSpec, Spec, Task};
use crate::text::Text;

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
    /// How many attempts the worker gets. The default is one.
    pub attempts: Option<NonZeroU32>,
    /// The limit on one attempt's working time.
    pub timeout: Option<Duration>,
}

impl Project {
    /// Adds a task to the current run. It is ready once each of `deps` is done.
    pub fn create_task(
        &self,
        name: Name,
        text: &Text,
        deps: &[Name],
        options: &WorkOptions,
    ) -> Result<TaskSummary> {
        self.coordinator_only()?;
        let spec = self.new_spec(&self.config()?, options)?;
        self.store.write(|change| {
            let run = self.current_or_first_run(change)?.name;
            let find = |dep: &Name| match store::find(change, &Id::new(run.clone(), dep.clone()))? {
                Some(subject) if store::is_planned(&subject) => Ok(subject.id),
                _ => {
                    let known = store::list(change, Scope::Plan, Some(&run), &TaskState::ALL)?;
                    Err(unknown("task", dep.as_str(), &known))
                }
            };
            let deps = deps.iter().map(find).collect::<Result<Vec<_>>>()?;
            let task = add(change, Id::new(run, name), Scope::Plan, &deps, spec, text)?;
            TaskSummary::of(change, task.key)
        })
    }

    /// Changes a task's text or options. Ownership and gates apply at once, and a task that is
    /// done has to pass new gates. The rest applies from the next attempt on.
    pub fn edit_task(
        &self,
        task: &str,
        text: Option<&Text>,
        options: &WorkOptions,
    ) -> Result<TaskSummary> {
        self.coordinator_only()?;
        let (task, config) = (self.resolve(task, "task")?, self.config()?);
        if text.is_none() && *options == WorkOptions::default() {
            return Err(Error::unreadable(
                "this edit",
                "it changes nothing; give --task or a work option",
            ));
        }
        let key = task.key;
        self.store.update(key, |task, change| {
            self.edit(change, task, text, options, &config)?;
            // A fan's agents are dealt out when it starts.
            let options = WorkOptions {
                agent: None,
                fan: None,
                ..options.clone()
            };
            for mut member in fan::members(change, task)? {
                if member.state().is_active() || member.tree().is_some() {
                    self.edit(change, &mut member, text, &options, &config)?;
                    store::save(change, &member)?;
                }
            }
            fan::follow(
                change,
                task,
                task.state() == TaskState::Done && task.remarks.accepted.is_none(),
            )
        })?;
        self.wake_with_members(key)?;
        if options.owns.is_some() {
            for worker in self
                .store
                .read(|view| fan::workers(view, &store::load_key(view, key)?))?
            {
                self.bound_afar(worker.key)?
                    .iter()
                    .for_each(|it| self.show_progress(&format!("warning: {it}")));
            }
        }
        self.store.read(|view| TaskSummary::of(view, key))
    }

    fn edit(
        &self,
        change: &Change<'_>,
        task: &mut Task,
        text: Option<&Text>,
        options: &WorkOptions,
        config: &Config,
    ) -> Result<()> {
        let spec = self.amend(task.spec.clone(), config, options)?;
        if spec.fan != task.spec.fan && (task.worker.is_some() || spec.member.is_some()) {
            return Err(Error::unreadable("--fan", "the task has been started"));
        }
        fan::require_names(
            change,
            &task.id,
            spec.fan.filter(|_| task.worker.is_none()),
            task.spec.fan,
        )?;
        let moved = (&spec.dir, spec.worktree, &spec.machine)
            != (&task.spec.dir, task.spec.worktree, &task.spec.machine);
        if moved && (task.tree().is_some() || task.state().is_active()) {
            let why = "its worker has a folder already; stop and clean it first";
            return Err(Error::unreadable("another folder for this task", why));
        }
        let regated =
            (&spec.gates, spec.gate_time_limit) != (&task.spec.gates, task.spec.gate_time_limit);
        task.spec = spec;
        if options.owns.is_some() && task.worker.is_some() && !task.has_fanned_out() {
            Bounds::publish(change, &self.home, task)?;
        }
        if let Some(text) = text {
            store::set_text(change, task.key, text.as_str())?;
            if let Some(step) = &mut task.spec.step {
                step.brief = None;
            }
        }
        news::tell(change, task, "edited".to_owned())?;
        let judged = matches!(task.state(), TaskState::Verifying | TaskState::Done)
            && task.remarks.accepted.is_none()
            && task.attempt.failure.is_none()
            && !task.has_fanned_out();
        if regated && judged {
            task.require_folder()?;
            store::apply(change, task, Event::Verify, "verify")?;
        }
        Ok(())
    }

    pub(crate) fn new_spec(&self, config: &Config, options: &WorkOptions) -> Result<Spec> {
        let defaults = Spec {
            agent: None,
            model: None,
            dir: self.folder(Path::new("."))?,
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
            top: self.folder(&self.place.root)?,
            any_size: false,
            warm: config.warm.clone(),
            fan: None,
            member: None,
            machine: None,
        };
        self.amend(defaults, config, options)
    }

    fn amend(&self, spec: Spec, config: &Config, options: &WorkOptions) -> Result<Spec> {
        let fan = options.fan.or(spec.fan);
        let machine = options.machine.clone().or(spec.machine);
        options
            .machine
            .iter()
            .try_for_each(|it| config.fleet.require(it))?;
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
            let gates = crate::gates::from_file(file)?.into_iter();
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
                .map_or(Ok(spec.dir), |dir| self.folder(dir))?,
            worktree: fan.is_some()
                || machine.as_ref().is_some_and(|it| !it.is_local())
                || options.worktree.unwrap_or(spec.worktree),
            any_size: options.any_size.unwrap_or(spec.any_size),
            fan,
            machine,
            gates: [defaults, own, declared].concat(),
            gate_time_limit: options.gate_time_limit.unwrap_or(spec.gate_time_limit),
            attempts: options.attempts.map_or(spec.attempts, NonZeroU32::get),
            timeout: options.timeout.or(spec.timeout),
            ..spec
        };
        if let Some(owns) = &options.owns {
            spec.owns = owns.anchored(&spec.dir)?;
        }
        if options.gates_file.is_some() {
            let hosts = spec.hosts(&st_gates::Variables::new())?;
            // One with a variable in it is known only once the task starts.
            let mut plain = hosts.iter().filter(|host| !host.contains('$'));
            plain.try_for_each(|host| config.fleet.machine(host).map(drop))?;
        }
        if spec.is_agentless()
            && (!spec.owns.is_empty()
                || spec.worktree
                || spec.agent.is_some()
                || spec.machine.is_some())
        {
            return Err(Error::Agentless);
        } else if spec.worktree {
            self.checkout_of(&spec)?;
        }
        Ok(spec)
    }
}

pub(crate) fn add(
    change: &Change<'_>,
    id: Id,
    scope: Scope,
    deps: &[st_graph::SubjectId],
    spec: Spec,
    text: &Text,
) -> Result<Task> {
    fan::require_free(change, &id)?;
    fan::require_names(change, &id, spec.fan, None)?;
    let task = store::insert(change, id, scope, deps, spec)?;
    store::set_text(change, task.key, text.as_str())?;
    Ok(task)
}
