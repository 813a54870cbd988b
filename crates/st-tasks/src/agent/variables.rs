//! The environment of a worker, which its setup and its gates share, and the files it points to.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{env, fs};

use st_agents::Host;
use st_gates::Variables;
use st_worktree::Checkout;

use crate::model::{Error, IoContext, LoopRecord, MissionRecord, Name, Result, Task};
use crate::services::{FEEDBACK_FILE, Services};
use crate::store::{self, runs};
use crate::sys::make_private;

/// Nobody would answer an editor, a pager or a prompt, so each has to end by itself.
const UNATTENDED_GIT: [(&str, &str); 5] = [
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
];
const UNATTENDED: [(&str, &str); 4] = [
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("PAGER", "cat"),
    ("SSH_ASKPASS_REQUIRE", "never"),
];

/// The variables that are the same throughout a run. A plain run counts as its own mission.
pub(crate) fn mission_variables(run: &Name, mission: Option<&MissionRecord>) -> Variables {
    let variables = Variables::new()
        .with("ST_MISSION", mission.map_or(run.as_str(), |it| &it.id))
        .with("ST_MISSION_RUN", run.as_str());
    let Some(mission) = mission else {
        return variables;
    };
    let revision = (mission.revisions.unwrap_or_default() + 1).to_string();
    let variables = variables
        .with("ST_ROOT_MISSION_RUN_ID", run.as_str())
        .with(
            "ST_ROOT_MISSION_RUN",
            format!("{}{run}", store::facts::RUN_PREFIX),
        )
        .with("ST_RUN_GENERATION", format!("{run}/{revision}"))
        .with("ST_MISSION_REVISION", revision)
        .with(
            "ST_REQUESTER",
            mission.requester.clone().unwrap_or_default(),
        );
    (mission.inputs.iter()).fold(variables, |all, (name, value)| {
        all.with(format!("input.{name}"), value)
    })
}

/// Adds those of the task's place in its mission and its loop, and gives the name of its step.
fn with_step(mut known: Variables, task: &Task) -> (Variables, &Name) {
    let own = task
        .spec
        .member
        .as_ref()
        .map_or(task.id.name(), |it| &it.fan);
    if let Some(step) = &task.spec.step {
        let subject = |name: &Name| format!("step-run/{}/{name}", task.id.run());
        let parent = step
            .parent
            .as_ref()
            .or(task.spec.round.as_ref().map(|it| &it.of));
        let assignee = match &step.seats[..] {
            [only] => &only.subject,
            _ => "",
        };
        known = known
            .with("ST_STEP_RUN", subject(own))
            .with(
                "ST_PARENT_STEP_RUN",
                parent.map(subject).unwrap_or_default(),
            )
            .with("ST_ASSIGNEE", assignee);
    }
    let round = match (&task.spec.round, &task.spec.rounds) {
        (Some(round), _) => Some((round.number, &*round.feedback)),
        (None, Some(_)) => {
            // A loop's own commands judge its latest round while it goes on, and afterwards its best.
            let latest = |it: &LoopRecord| it.rounds.last().map(|it| it.number);
            let number = task.loop_record().and_then(|it| {
                if task.is_looping() {
                    latest(it)
                } else {
                    it.best_round
                }
            });
            Some((number.unwrap_or_default(), ""))
        }
        (None, None) => None,
    };
    if let Some((number, feedback)) = round {
        for (names, value) in [
            (["loop.round", "ST_LOOP_ROUND"], &*number.to_string()),
            (["loop.feedback", "ST_LOOP_FEEDBACK"], feedback),
        ] {
            known = names
                .into_iter()
                .fold(known, |all, name| all.with(name, value));
        }
    }
    (known, task.spec.round.as_ref().map_or(own, |it| &it.step))
}

/// As [`variables`], for a transaction. Its `PATH` is empty.
pub(crate) fn stored_variables(task: &Task, mission: Option<&MissionRecord>) -> Variables {
    let (known, step) = with_step(mission_variables(task.id.run(), mission), task);
    let dir = task.worker.as_ref().map_or(&task.spec.dir, |it| &it.dir);
    with_place(known, step, task.progress.attempt.max(1), dir, "".as_ref())
}

pub(crate) fn with_place(
    known: Variables,
    step: &Name,
    attempt: u32,
    dir: &Path,
    path: &OsStr,
) -> Variables {
    known
        .with("ST_STEP", step.as_str())
        .with("ST_ATTEMPT", attempt.to_string())
        .with("ST_WORKSPACE", dir.to_string_lossy())
        .with("PATH", path.to_string_lossy())
}

/// What `${…}` stands for in this task, when it runs in `workspace`.
pub(crate) fn variables(services: &Services, task: &Task, workspace: &Path) -> Result<Variables> {
    let (run, bin) = (task.id.run(), services.home.logs(&task.id).bin());
    let known = mission_variables(
        run,
        services
            .store
            .read(|view| runs::mission_of(view, run))?
            .as_ref(),
    );
    let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let path = env::join_paths([bin].into_iter().chain(env::split_paths(&inherited)));
    let path = path.map_err(|why| Error::unusable("ST_HOME on PATH", why))?;
    let attempt = task.progress.attempt.max(1);
    let (known, step) = with_step(known, task);
    Ok(with_place(known, step, attempt, workspace, &path))
}

/// The environment of a process of this task's that runs in `workspace`.
pub(super) fn worker_env(
    services: &Services,
    task: &Task,
    workspace: &Path,
) -> Result<Vec<(OsString, OsString)>> {
    let logs = services.home.logs(&task.id);
    let mut own: Vec<(_, OsString)> = vec![
        ("ST_HOME", services.home.root().into()),
        ("ST_RUN", task.id.run().as_str().into()),
        ("ST_WORKER", task.id.to_string().into()),
        ("ST_TASK_FILE", logs.task_file().into()),
    ];
    own.extend((task.worker.iter()).map(|it| ("ST_PORT", it.port.to_string().into())));
    // In a window the agent's own interface may open the user's editor, with the user in front of it.
    let is_headless = task
        .worker
        .as_ref()
        .is_none_or(|it| it.host == Host::Headless);
    let others = UNATTENDED.iter().filter(|_| is_headless);
    own.extend(
        UNATTENDED_GIT
            .iter()
            .chain(others)
            .map(|(name, value)| (*name, value.into())),
    );
    // Where there is no worktree, whatever is to run there fails with a better message.
    if let Ok(Some(checkout)) = Checkout::discover(workspace) {
        own.extend(checkout.confining_variables()?);
    }
    if task.attempt.feedback.is_some() {
        own.push((
            FEEDBACK_FILE,
            logs.feedback_file(task.progress.attempt).into(),
        ));
    }
    let variables = variables(services, task, workspace)?;
    let variables = variables
        .env()
        .map(|(name, value)| (name.into(), value.into()));
    let own = own.into_iter().map(|(name, value)| (name.into(), value));
    Ok(variables.chain(own).collect())
}

/// What the worker is asked to do: in prose with its mission's brief, or as a `script`.
pub(super) fn task_text(services: &Services, task: &Task, script: bool) -> Result<String> {
    let Some(step) = &task.spec.step else {
        return services.store.read(|view| store::text(view, task.key));
    };
    let variables = variables(services, task, &task.worker()?.dir)?;
    let own = match &step.brief {
        Some(brief) if script => (brief.script(&variables))
            .map_err(|why| Error::unusable("the goal as a script", why))?,
        Some(brief) => brief.prose("", &variables),
        None => services.store.read(|view| store::text(view, task.key))?,
    };
    let mission = services
        .store
        .read(|view| runs::mission_of(view, task.id.run()))?;
    let lead = "This is one step of a mission, whose aim is: ";
    let whole = mission.filter(|_| !script);
    let whole = whole.map(|it| it.brief.prose(lead, &variables));
    let parts = [own].into_iter().chain(whole).filter(|it| !it.is_empty());
    Ok(Vec::from_iter(parts).join("\n\n"))
}

/// Writes what the variables point to, and returns the task's text.
pub(crate) fn write_worker_files(services: &Services, task: &Task) -> Result<String> {
    let logs = services.home.logs(&task.id);
    make_private(&logs.bin())?;
    let link = logs.bin().join("st");
    if fs::read_link(&link).ok().as_ref() != Some(&services.program) {
        let _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(&services.program, &link).at("make", &link)?;
    }
    let agent = task.worker()?.agent.as_ref();
    let text = task_text(
        services,
        task,
        agent.is_some_and(|it| it.agent.runs_script()),
    )?;
    fs::write(logs.task_file(), &text).at("write", &logs.task_file())?;
    if let Some(feedback) = &task.attempt.feedback {
        let path = logs.feedback_file(task.progress.attempt);
        let review = task.remarks.review.as_ref().filter(|it| *it != feedback);
        let review = review.map(|it| format!("\n{it}\n")).unwrap_or_default();
        fs::write(&path, format!("{feedback}\n{review}")).at("write", &path)?;
    }
    Ok(text)
}
