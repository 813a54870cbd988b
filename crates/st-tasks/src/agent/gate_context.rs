//! What a task's gates and its setup can reach when they run on this machine.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use st_gates::llm::Brief;
use st_gates::{Context, Exec, Gate, LocalRunner, Outcome, Stage, Verdict};
use st_graph::SubjectId;
use st_worktree::CommitId;

use super::judge::judge_models;
use super::observed::ObservedFacts;
use super::own_pull::with_own_pull;
use super::variables::{task_text, variables, worker_env};
use crate::config::{ModelTable, Observing};
use crate::model::{Error, Result, Role, Task, fill_in};
use crate::services::{Services, Work};
use crate::store::{ProjectFacts, Reviewers, runs};
use crate::sys::{Home, make_private};
use crate::workspace;

const SETUP_TIME_LIMIT: Duration = Duration::from_secs(60 * 60);

/// What every gate may reach, with or without a task.
pub(crate) fn base_context(services: &Services, dir: &Path, facts: ProjectFacts) -> Context {
    let context = Context::new(dir).with_facts(Arc::new(facts));
    (context.with_github(services.github.clone())).with_service(observing(services, dir))
}

fn observing(services: &Services, project: &Path) -> Observing {
    Observing {
        observer: services.observer.clone(),
        project: project.to_owned(),
        started: None,
    }
}

/// Adds the judges' models. This machine's config overrides the `tables` that a coordinator sent.
pub(crate) fn with_models(
    services: &Services,
    context: Context,
    mut tables: BTreeMap<String, ModelTable>,
) -> Result<Context> {
    tables.extend(services.user_settings()?.models);
    let program = services.program.clone();
    Ok(context.with_models(judge_models(tables, services.home.judges(), program)))
}

pub(crate) fn task_context(services: &Services, task: &Task, dir: &Path) -> Result<Context> {
    // A supervisor runs the gates of others in a batch, and it is its own repair that has to end them.
    let owner = services.store.notifier.own.unwrap_or(task.key);
    let runner = Arc::new(LocalRunner::marked(&process_mark(&services.home, owner)));
    let (facts, variables) = (
        ProjectFacts::of_run(&services.store, task.id.run())?,
        variables(services, task, dir)?,
    );
    let mission = (services.store)
        .read(|view| runs::mission_of(view, task.id.run()))?
        .unwrap_or_default();
    let observing = Observing {
        started: mission.started.filter(|_| task.role() == Role::Whole),
        ..observing(services, &task.spec.dir)
    };
    let pulls = mission.observed.iter();
    let observed = ObservedFacts {
        facts: facts.clone(),
        observing: observing.clone(),
        pulls: pulls
            .map(|it| {
                (
                    fill_in(&it.subject, &variables),
                    fill_in(&it.locator, &variables),
                )
            })
            .collect(),
    };
    Ok(base_context(services, dir, facts)
        .with_facts(Arc::new(observed))
        .with_service(observing)
        .with_env(worker_env(services, task, dir)?)
        .with_variables(variables)
        .with_all_tests(task.spec.checks.known_failures)
        .with_runner(runner))
}

pub(crate) fn judge_brief(
    services: &Services,
    task: &Task,
    base: Option<&CommitId>,
) -> Result<Brief> {
    Ok(Brief::new(
        task_text(services, task, false)?,
        base.map(ToString::to_string),
    ))
}

pub(crate) fn gate_context(
    services: &Services,
    task: &Task,
    work: Work<'_>,
    stage: Stage,
) -> Result<Context> {
    let context = task_context(services, task, work.dir)?;
    Ok(match stage {
        Stage::Model => {
            let brief = judge_brief(services, task, workspace::judged_from(task)?.as_ref())?;
            with_models(services, context, BTreeMap::new())?.with_service(brief)
        }
        Stage::Person => {
            with_own_pull(services, task, work, context).with_people(Arc::new(Reviewers {
                store: services.store.clone(),
                task: task.clone(),
                tree: work.tree.cloned(),
            }))
        }
        _ => context,
    })
}

/// Ends the gates and the setup that a killed process left running for this task.
pub(crate) fn end_gates(home: &Home, key: SubjectId) {
    LocalRunner::sweep(&process_mark(home, key));
}

fn process_mark(home: &Home, key: SubjectId) -> String {
    home.lock(key).display().to_string()
}

/// Makes a new worktree fit to work in: `inner` exists, and the project's setup has run.
pub(crate) async fn set_up_worktree(
    services: &Services,
    task: &Task,
    root: &Path,
    inner: &Path,
) -> Result<()> {
    // Git has no empty or ignored folders, and the command may have been given in one.
    make_private(inner)?;
    let Some(command) = &task.spec.setup else {
        return Ok(());
    };
    require_set_up(
        command,
        run_setup(command, &task_context(services, task, root)?).await,
    )
}

pub(crate) async fn run_setup(command: &str, context: &Context) -> Outcome {
    Exec::new("setup", command)
        .time_limit(SETUP_TIME_LIMIT)
        .check(context)
        .await
}

pub(crate) fn require_set_up(command: &str, outcome: Outcome) -> Result<()> {
    match outcome.verdict {
        Verdict::Pass => Ok(()),
        _ => Err(Error::SetupFailed {
            command: command.to_owned(),
            output: outcome.evidence["output"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            reason: outcome.reason,
        }),
    }
}
