//! `task retry`: another try for tasks that have failed, or that wait for their agent.

use crate::config::Config;
use crate::control;
use crate::model::{Error, Event, Result, Task, TaskState, Text};
use crate::services::Services;
use crate::store::{self, fans, order, pauses};
use std::collections::HashMap;

/// Retries all of the tasks or none.
pub(crate) fn retry_tasks(
    services: &Services,
    mut tasks: Vec<Task>,
    feedback: Option<&Text>,
) -> Result<()> {
    // Dependencies come first, since their retry brings back the steps that were skipped for them.
    tasks.sort_by_key(|it| it.key);
    tasks.dedup_by_key(|it| it.key);
    let order = services.store.read(|view| {
        let subjects = tasks
            .iter()
            .map(|it| view.get(it.key)?.ok_or(Error::Removed));
        Ok(view.in_dependency_order(subjects.collect::<Result<_>>()?)?)
    })?;
    let places = HashMap::<_, _>::from_iter(order.iter().enumerate().map(|(at, it)| (it.id, at)));
    tasks.sort_by_key(|it| places[&it.key]);
    // From each task's own project, wherever the command is given.
    let setup = |task: &Task| {
        if task.spec.worktree && task.spec.top.is_dir() {
            Ok(Config::load(&task.spec.top, &services.config_file)?.setup)
        } else {
            Ok(task.spec.setup.clone())
        }
    };
    let setups = tasks.iter().map(setup).collect::<Result<Vec<_>>>()?;
    control::resume_tasks(services, |change| {
        let mut holds = Vec::new();
        for (seen, setup) in tasks.iter().zip(setups) {
            let mut task = store::load_key(change, seen.key)?;
            let workers = fans::workers(change, &task)?;
            let pauses = Vec::from_iter(workers.iter().filter_map(Task::pause));
            if let Some(pause) = pauses
                .first()
                .filter(|_| pauses.iter().all(|it| it.holds.is_empty()))
            {
                return Err(Error::NeedsPerson {
                    id: task.id.clone(),
                    what: format!("{}; {}", pause.text, pause.advice),
                });
            } else if !pauses.is_empty() {
                holds.extend(pauses.iter().flat_map(|it| it.holds.clone()));
            } else if task.is_skipped() || !seen.is_skipped() {
                retry(change, &mut task, setup, feedback)?;
                store::save(change, &task)?;
            }
        }
        pauses::lift(change, &holds)
    })
}

fn retry(
    change: &st_graph::Change<'_>,
    task: &mut Task,
    setup: Option<String>,
    feedback: Option<&Text>,
) -> Result<()> {
    if task.is_skipped() {
        order::require_dependencies(change, task)?;
    }
    task.remarks.feedback = feedback.map(|text| text.as_str().to_owned());
    let has_new_setup = std::mem::replace(&mut task.spec.setup, setup) != task.spec.setup;
    if task.spec.worktree {
        if let Some(tree) = task.worker.as_mut().and_then(|it| it.tree.as_mut()) {
            tree.delivery.free_turns = 0;
        }
        let catch_up = task.remarks.catch_up.get_or_insert_default();
        (catch_up.needs_setup, catch_up.target) = (catch_up.needs_setup || has_new_setup, None);
    }
    if task.state() == TaskState::Ready && task.remarks.start_error.take().is_some() {
        return store::news::add(change, task, "to be retried".to_owned());
    }
    store::apply(change, task, Event::Retry, "retry")
}
