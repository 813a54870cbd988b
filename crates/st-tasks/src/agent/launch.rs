//! All that one launch of a worker's agent is given, on whichever machine it runs.

use std::fs;
use std::path::Path;

use st_agents::{Launch, ProjectCopy};

use super::prompt::compose_prompt;
use super::variables::{variables, worker_env, write_worker_files};
use crate::model::{AgentSetup, IoContext, Result, Task, Tree};
use crate::ownership::Bounds;
use crate::services::{AGENT_COMMAND, FEEDBACK_FILE, GUARD_COMMAND, HOOK_COMMAND, Services};
use crate::sys::existing_folder;

/// For agents that stream their events. Any other may be silent for as long as it works.
pub(super) const DEFAULT_STALL: std::time::Duration = std::time::Duration::from_secs(15 * 60);

/// Writes the files for the task's latest launch, and puts its bounds into force. `reports` are those of
/// its dependencies.
pub(crate) fn prepare_launch(
    services: &Services,
    task: &Task,
    reports: Option<String>,
) -> Result<Launch> {
    let worker = task.worker()?;
    let logs = services.home.logs(&task.id);
    let prompt_file = logs.prompt_file(worker.activity.launch);
    fs::write(&prompt_file, prompt(services, task, reports)?).at("write", &prompt_file)?;

    // A new home on another machine has seen none of the earlier launches.
    if (worker.activity.launch == 1 || services.home.is_remote_home())
        && !logs.first_launch().exists()
    {
        fs::write(logs.first_launch(), "").at("write", &logs.first_launch())?;
    }

    let (agent, dir) = (
        worker.agent()?.agent.clone(),
        logs.launch(worker.activity.launch),
    );
    let mut launch = Launch::new(agent, existing_folder(&worker.dir)?, prompt_file, dir);
    launch.log = logs.output();
    (launch.model, launch.effort) = (task.model(), task.effort());
    let stall = task
        .spec
        .stall
        .or(worker.has_sessions().then_some(DEFAULT_STALL));
    launch.stall = stall.filter(|it| !it.is_zero());
    launch.max_cost = worker.activity.max_cost;
    launch.env = worker_env(services, task, &worker.dir)?;
    if task.attempt.feedback.is_none() {
        launch.env_remove.push(FEEDBACK_FILE.into());
    }
    if let Some(latest) = worker.activity.answers.last() {
        // A variable holds 128 KiB at most.
        launch.env.push((
            "ST_ANSWER".into(),
            crate::model::cut(&latest.answer, 30_000).into(),
        ));
    }
    launch.readable = vec![logs.dir().to_owned()];
    launch.writable = vec![services.home.state()];
    if let Some(Tree { worktree, .. }) = &worker.tree {
        let git_dirs = [
            worktree.checkout().common_dir().to_owned(),
            worktree.git_dir()?,
        ];
        launch.writable.extend(git_dirs);
        launch.writable.push(worktree.path().to_owned());
    } else if let Some(checkout) = st_worktree::Checkout::discover(&worker.dir)? {
        launch
            .writable
            .extend([checkout.common_dir(), checkout.git_dir()].map(Into::into));
    }
    launch.project_copy = project_copy(task);
    launch.resume = worker.activity.session.clone();
    launch.skip_permissions = worker.agent()?.skip_permissions;
    launch.extra_args = worker.agent()?.args.clone();
    Bounds::publish(&services.store, task.key)?;
    confine(services, &mut launch, worker.agent()?, &logs.bounds());
    Ok(launch)
}

pub(super) fn project_copy(task: &Task) -> Option<ProjectCopy> {
    let worktree = &task.worker.as_ref()?.tree.as_ref()?.worktree;
    let original = worktree.checkout().main_root();
    Some(ProjectCopy::new(original, worktree.private_repository()?))
}

/// An agent that remembers the conversation gets only the messages; one that does not gets
/// its task again before them. To `sh`, a message is the next script.
fn prompt(services: &Services, task: &Task, reports: Option<String>) -> Result<String> {
    let worker = task.worker()?;
    let (activity, script) = (&worker.activity, worker.agent()?.agent.runs_script());
    let text = write_worker_files(services, task)?;
    let mut parts = activity.messages.clone();
    if !(activity.resume && (script || activity.session.is_some())) {
        let st = services.home.logs(&task.id).bin().join("st");
        parts.insert(
            0,
            if script {
                text
            } else {
                compose_prompt(
                    task,
                    &services.gates_of(&task.spec)?,
                    &text,
                    reports,
                    &variables(services, task, &worker.dir)?,
                    &st,
                )?
            },
        );
    }
    Ok(parts.join("\n\n"))
}

/// Has the agent's hook, and its guard unless that is turned off, hold it to the bounds in `file`.
pub(super) fn confine(services: &Services, launch: &mut Launch, setup: &AgentSetup, file: &Path) {
    let st = |role: &str| vec![services.program.clone().into(), role.into()];
    let bounded = |role| [st(role), vec![file.into()]].concat();
    // A tmux server that was started from a git hook has these too.
    launch
        .env_remove
        .extend(st_worktree::REPOSITORY_VARIABLES.iter().map(Into::into));
    launch.helper = st(AGENT_COMMAND);
    launch.edit_hook = bounded(HOOK_COMMAND);
    if !setup.unguarded {
        launch.wrapper = bounded(GUARD_COMMAND);
    }
}

/// Why the write guard will not cover this agent, if it will not.
pub(crate) fn why_unguarded(setup: &AgentSetup) -> Option<String> {
    if setup.unguarded {
        Some("your config turns it off".to_owned())
    } else {
        st_agents::guard::probe().err()
    }
}
