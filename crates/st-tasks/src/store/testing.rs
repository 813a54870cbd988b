//! A store in a temporary folder, for unit tests of the rules. It starts no process.

use std::time::Duration;

use st_agents::Host;
use st_graph::{Change, View};
use tempfile::TempDir;

use super::{Run, RunRecord, Scope, Store, apply, insert, load_id};
use crate::model::{Event, Id, Name, Result, Spec, Step, Task, TaskState, Worker};
use crate::sys::Home;

/// The events that take a ready task to where its agent is at work, with one attempt.
pub(crate) const START: [Event; 2] = [Event::Start { attempts: 1 }, Event::Launched];

/// One agent in a shared folder, with one attempt and no gates.
pub(crate) fn spec() -> Spec {
    Spec {
        agent: None,
        model: None,
        dir: "/project".into(),
        worktree: false,
        setup: None,
        gates: Vec::new(),
        gate_time_limit: Duration::from_secs(60),
        attempts: 1,
        timeout: None,
        owns: Vec::new(),
        step: None,
        top: "/project".into(),
        any_size: false,
        warm: Vec::new(),
        fan: None,
        member: None,
        machine: None,
        checks: Default::default(),
        score: None,
        budget: None,
        stall: None,
        branches: Default::default(),
        priority: 0,
        optional: false,
        seed: None,
        rounds: None,
        round: None,
    }
}

/// As [`spec`], for a step of a mission.
pub(crate) fn step_spec(step: Step) -> Spec {
    Spec {
        step: Some(step),
        ..spec()
    }
}

/// One run, whose tasks are called by their names. Its methods panic where the store fails.
pub(crate) struct TestRun {
    pub store: Store,
    pub name: Name,
    _home: TempDir,
}

impl TestRun {
    pub(crate) fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let run = Self {
            store: Store::open(&Home::open(home.path()).unwrap()).unwrap(),
            name: "run".parse().unwrap(),
            _home: home,
        };
        let record = RunRecord {
            project: "/project".into(),
            root: "/project".into(),
            target: None,
            targets: Vec::new(),
            since: 0,
            ..RunRecord::default()
        };
        run.write(|change| Run::reopen(change, &run.name, record));
        run
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&View<'_>) -> Result<T>) -> T {
        self.store.read(read).unwrap()
    }

    pub(crate) fn write<T>(&self, write: impl FnOnce(&Change<'_>) -> Result<T>) -> T {
        self.store.write(write).unwrap()
    }

    pub(crate) fn id(&self, name: &str) -> Id {
        Id::new(self.name.clone(), name.parse().unwrap())
    }

    /// Adds a task that depends on those in `after`. A fan's member is put outside the plan.
    pub(crate) fn add(&self, name: &str, after: &[&str], spec: Spec) -> Task {
        let after = Vec::from_iter(after.iter().map(|name| self.task(name).key));
        let scope = spec.member.as_ref().map_or(Scope::Plan, |_| Scope::All);
        self.write(|change| insert(change, self.id(name), scope, &after, spec))
    }

    pub(crate) fn task(&self, name: &str) -> Task {
        self.read(|view| load_id(view, &self.id(name))).unwrap()
    }

    pub(crate) fn state(&self, name: &str) -> TaskState {
        self.task(name).state()
    }

    pub(crate) fn states<const N: usize>(&self, names: [&str; N]) -> [TaskState; N] {
        names.map(|name| self.state(name))
    }

    pub(crate) fn edit(&self, name: &str, edit: impl FnOnce(&mut Task)) {
        let edit = |task: &mut Task, _: &Change<'_>| {
            edit(task);
            Ok(())
        };
        self.store.update(self.task(name).key, edit).unwrap();
    }

    /// Applies each event in a transaction of its own. A start gives the task a worker.
    pub(crate) fn play(&self, name: &str, events: &[Event]) {
        for &event in events {
            let play = |task: &mut Task, change: &Change<'_>| {
                if matches!(event, Event::Start { .. }) {
                    task.worker.get_or_insert(Worker {
                        dir: task.spec.dir.clone(),
                        ..Worker::idle(Host::Headless)
                    });
                }
                apply(change, task, event, "play")
            };
            self.store.update(self.task(name).key, play).unwrap();
        }
    }

    /// Takes a ready task to done.
    pub(crate) fn pass(&self, name: &str) {
        self.play(name, &START);
        self.play(name, &[Event::Reported, Event::Passed]);
    }

    /// Takes a ready task to failed.
    pub(crate) fn fail(&self, name: &str) {
        self.play(name, &START);
        self.play(name, &[Event::AttemptFailed]);
    }
}
