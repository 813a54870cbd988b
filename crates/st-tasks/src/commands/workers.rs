//! Talking to workers, and the reports that they make themselves. Nothing here runs an agent or a
//! gate: a report may come from inside an agent's sandbox.

use std::ops::ControlFlow;
use std::time::Duration;

use st_graph::Change;

use super::caller::Caller;
use super::questions::{open_question, take_answer};
use crate::control::{self, Watch};
use crate::model::{Error, Event, Failure, Result, Stage, Task, TaskState, Text, cut};
use crate::services::{Answer, Placement, Question, Services};
use crate::store::{self, Scope, fans, order, ports};
use crate::views::WorkerSummary;

/// A summary is stored with each change of its attempt, and shown in lists.
pub(super) const REPORT_CHARS: usize = 64_000;

pub(crate) fn send(services: &Services, task: Task, text: &Text) -> Result<WorkerSummary> {
    let key = task.key;
    task.require_not_looping()?;
    // Also for a worktree that its supervisor is still cleaning.
    if task.has_merged_work() && !task.state().is_active() {
        services.block_on(None, control::bring_back(services, key))?;
    }
    let summary = services.store.update(key, |task, change| {
        let worker = task.worker()?;
        if let Some(adopted) = &worker.adopted
            && (adopted.agent.is_none() || worker.activity.pane.is_none())
        {
            let why = "it holds no agent that is a worker, and nothing is typed into a shell";
            return Err(Error::unusable(
                &format!("the pane {}", adopted.pane.id()),
                why,
            ));
        }
        if open_question(task).is_some() {
            return take_answer(change, task, text).and_then(|()| WorkerSummary::of(task));
        }
        if !task.state().is_active() {
            task.require_folder()?;
            order::require_dependencies(change, task)?;
            let worker = task.worker_mut()?;
            worker.port = ports::free_block(change, Some(worker.port))?;
            worker.merge_into = None;
        }
        if !matches!(task.stage(), Stage::Preparing | Stage::Due | Stage::Working) {
            store::resume(change, task)?;
        }
        store::sent::enqueue(change, task, text.as_str())?;
        WorkerSummary::of(task)
    })?;
    control::wake(services, key)?;
    Ok(summary)
}

pub(crate) fn stop_worker(services: &Services, task: Task) -> Result<WorkerSummary> {
    if !task.has_fanned_out() {
        task.worker()?.agent()?;
    }
    let key = task.key;
    services.block_on(None, control::stop_task(services, key))?;
    let task = services.store.task(key)?;
    let mut summary = WorkerSummary::of(&task)?;
    for worker in services.store.read(|view| fans::workers(view, &task))? {
        summary
            .warnings
            .extend(services.executor(&worker).pending_stop()?);
    }
    Ok(summary)
}

pub(crate) fn report_done(
    services: &Services,
    caller: &Caller,
    summary: Option<&str>,
) -> Result<WorkerSummary> {
    report(services, caller, |task| {
        if let Some(summary) = summary.filter(|summary| !summary.trim().is_empty()) {
            task.attempt.summary = Some(cut(summary, REPORT_CHARS));
        }
    })
}

pub(crate) fn report_no_change(
    services: &Services,
    caller: &Caller,
    reason: &Text,
    summary: Option<&str>,
) -> Result<WorkerSummary> {
    report(services, caller, |task| {
        task.attempt.summary = Some(cut(summary.unwrap_or(reason.as_str()), REPORT_CHARS));
        task.attempt.no_change = Some(cut(reason.as_str(), REPORT_CHARS));
    })
}

pub(crate) fn report_failure(
    services: &Services,
    caller: &Caller,
    reason: &Text,
) -> Result<WorkerSummary> {
    let reason = cut(reason.as_str(), REPORT_CHARS);
    let failure = Failure::new(format!("the worker gave up: {reason}"));
    report(services, caller, |task| {
        task.attempt.failure = Some(failure)
    })
}

fn report(
    services: &Services,
    caller: &Caller,
    note: impl FnOnce(&mut Task),
) -> Result<WorkerSummary> {
    as_worker(services, caller, |task, change| {
        match (open_question(task), &task.worker()?.adopted) {
            (None, _) => {}
            // The user may have answered in its pane.
            (Some(_), Some(_)) => store::apply(change, task, Event::Launched, "report for")?,
            (Some(_), None) => return Err(Error::QuestionOpen),
        }
        note(task);
        task.attempt.is_reminder_open = false;
        // A second report only amends the first.
        if task.stage() != Stage::Verifying {
            store::apply(change, task, Event::Reported, "report for")?;
        }
        Ok(())
    })
}

/// Changes the calling worker's own task.
pub(super) fn as_worker(
    services: &Services,
    caller: &Caller,
    edit: impl FnOnce(&mut Task, &Change<'_>) -> Result<()>,
) -> Result<WorkerSummary> {
    caller.refuse_reader()?;
    let id = caller.worker.as_ref().ok_or(Error::NotAWorker)?;
    let key = caller.resolve_worker(services, &id.to_string())?.key;
    let summary = services.store.update(key, |task, change: &Change<'_>| {
        if let Some(receipt) = &caller.receipt {
            receipt.take(change, key)?;
            receipt.require_current(task)?;
        }
        edit(task, change)?;
        WorkerSummary::of(task)
    })?;
    control::wake(services, key)?;
    Ok(summary)
}

const DEFAULT_QUESTION: &str =
    "Explain what this change does, and say what in it is wrong, risky or missing.";

/// How to ask.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AskOptions {
    /// The default is the worker's, or the config's if that is `sh`.
    pub agent: Option<String>,
    /// Passed to the agent.
    pub model: Option<String>,
    /// Where the agent runs.
    pub placement: Placement,
}

pub(crate) fn ask(
    services: &Services,
    caller: &Caller,
    task: Task,
    question: Option<&Text>,
    options: &AskOptions,
) -> Result<Answer> {
    let config = caller.config(services)?;
    task.require_tree()?;
    let own = Some(task.worker()?.agent()?).filter(|own| !own.agent.runs_script());
    let setup = match (&options.agent, own) {
        (None, Some(own)) => own.clone(),
        (name, _) => (config.agent(name.as_deref())).or_else(|_| {
            config
                .reaching(task.spec.machine.as_ref())
                .agent(name.as_deref())
        })?,
    };
    if setup.agent.runs_script() && question.is_none() {
        return Err(Error::unusable(
            "sh to read a change",
            "it needs a script; name another agent with --agent",
        ));
    }
    let text = question.map_or(DEFAULT_QUESTION, Text::as_str);
    let same_agent = options.agent.is_none() && own.is_some();
    let model = (options.model.clone()).or(task.spec.model.clone().filter(|_| same_agent));
    services.executor(&task).ask(&Question {
        text,
        agent: &setup,
        model,
        placement: if setup.agent.speaks_acp() {
            Placement::Headless
        } else {
            options.placement
        },
    })
}

pub(crate) fn wait_for_workers(
    services: &Services,
    caller: &Caller,
    workers: &[String],
    timeout: Option<Duration>,
) -> Result<Vec<WorkerSummary>> {
    let mut keys = Vec::new();
    for worker in workers {
        let task = caller.resolve(services, worker, "worker")?;
        task.worker()?;
        let workers = services.store.read(|view| fans::workers(view, &task))?;
        keys.extend(workers.iter().map(|task| task.key));
    }
    let tasks = services.block_on(timeout, async {
        let tasks = control::until_none_is_active(services, &keys).await?;
        control::await_pod_releases(services, &tasks)
            .await
            .map(|()| tasks)
    })?;
    tasks.iter().map(WorkerSummary::of).collect()
}

pub(crate) fn watch_run<T>(
    services: &Services,
    caller: &Caller,
    mut look: impl FnMut() -> ControlFlow<T>,
) -> Result<T> {
    services.block_on(None, async {
        let mut watch = Watch::new(services)?;
        loop {
            if let ControlFlow::Break(value) = look() {
                return Ok(value);
            }
            let active = caller.run_tasks(services, Scope::All, &TaskState::ACTIVE)?;
            let supervised = active.iter().filter(|task| !task.awaits_pick());
            watch.changed(supervised.map(|task| task.key)).await?;
        }
    })
}
