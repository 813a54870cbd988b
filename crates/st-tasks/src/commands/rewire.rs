//! `task edit --deps`: giving a task other dependencies.

use std::collections::BTreeSet;

use st_graph::{Change, SubjectId, View};

use crate::control::{self, CleanOptions};
use crate::model::{Error, Name, Result, Seed, Task, TaskState};
use crate::services::Services;
use crate::store::{self, fans, rounds};
use crate::workspace;

/// New dependencies that have been checked.
pub(super) struct Rewiring {
    deps: Vec<SubjectId>,
    /// The task's change so far. Its worktree was built on the old dependencies, so it gets a new one with this in it.
    pub seed: Option<Seed>,
}

impl Rewiring {
    /// `None` if the task has these dependencies already.
    pub(super) fn new(services: &Services, task: &Task, names: &[Name]) -> Result<Option<Self>> {
        let deps = services.store.read(|view| {
            let deps = store::planned_keys(view, task.id.run(), names)?;
            let now = BTreeSet::from_iter(view.dependencies(task.key)?.iter().map(|it| it.id));
            if now == BTreeSet::from_iter(deps.iter().copied()) {
                return Ok(None);
            }
            require_open(view, task).map(|()| Some(deps))
        })?;
        let Some(deps) = deps else {
            return Ok(None);
        };
        let has_own_change = task.tree().is_some_and(|it| it.worktree.exists());
        let seed = has_own_change
            .then(|| workspace::take_seed(&services.home, task, &task.id, &task.spec));
        Ok(Some(Self {
            deps,
            seed: seed.transpose()?,
        }))
    }

    pub(super) fn apply(&self, change: &Change<'_>, task: &mut Task) -> Result<()> {
        require_open(change, task)?;
        for member in fans::members(change, task)? {
            store::set_dependencies(change, member.key, &self.deps)?;
        }
        store::set_dependencies(change, task.key, &self.deps)?;
        store::reconsider(change, task)
    }

    pub(super) fn finish(self, services: &Services, key: SubjectId) -> Result<()> {
        if self.seed.is_some() {
            services.block_on(
                None,
                control::clean_one(services, key, &CleanOptions::FORCE),
            )?;
        }
        Ok(())
    }
}

fn require_open(view: &View<'_>, task: &Task) -> Result<()> {
    let (id, name) = (&task.id, task.id.name());
    let declined = |what: String, advice: String| Err(Error::Declined { what, advice });
    let has_tries = rounds::helpers(view, task)?
        .iter()
        .any(|it| it.tree().is_some());
    if !task.planned {
        Err(Error::unusable(
            "--deps",
            format!("{name} is no task of the plan"),
        ))
    } else if task.spec.step.is_some() {
        declined(
            format!("{name} is a step of a mission"),
            "change its `depends-on` in the file, then `st mission apply FILE`".to_owned(),
        )
    } else if task.state().is_active() || task.state() == TaskState::Done {
        Err(task.refuse("change the dependencies of"))
    } else if has_tries || (task.spec.rounds.is_some() && task.tree().is_some()) {
        declined(
            format!("the worktrees of {name} are built on its present dependencies"),
            format!("st worker clean {id} --force puts them in the trash"),
        )
    } else {
        Ok(())
    }
}
