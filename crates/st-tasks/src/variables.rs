//! The environment of a worker, which its setup and its gates share, and the files it points to.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{env, fs};

use st_gates::Variables;

use crate::error::{Doing, Error, Result};
use crate::home::make_private;
use crate::mission::{Record, record};
use crate::name::Name;
use crate::project::Project;
use crate::store;
use crate::task::Task;

/// Set on later attempts only, so one that `st` itself inherited has to go.
pub(crate) const FEEDBACK_FILE: &str = "ST_FEEDBACK_FILE";

/// The variables that are the same throughout a run. A plain run counts as its own mission.
pub(crate) fn of_mission(run: &Name, mission: Option<&Record>) -> Variables {
    let variables = Variables::new()
        .with("ST_MISSION", mission.map_or(run.as_str(), |it| &it.id))
        .with("ST_MISSION_RUN", run.as_str());
    let inputs = mission.iter().flat_map(|mission| &mission.inputs);
    inputs.fold(variables, |all, (name, value)| {
        all.with(format!("input.{name}"), value)
    })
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

impl Project {
    /// What `${…}` stands for in this task, when it runs in `workspace`.
    pub(crate) fn variables(&self, task: &Task, workspace: &Path) -> Result<Variables> {
        let (run, bin) = (task.id.run(), self.home.logs(&task.id).bin());
        let known = of_mission(run, self.store.read(|view| record(view, run))?.as_ref());
        let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let path = env::join_paths([bin].into_iter().chain(env::split_paths(&inherited)));
        let path = path.map_err(|why| Error::unreadable("ST_HOME on PATH", why))?;
        let attempt = task.progress.attempt.max(1);
        let step = task
            .spec
            .member
            .as_ref()
            .map_or(task.id.name(), |it| &it.fan);
        Ok(with_place(known, step, attempt, workspace, &path))
    }

    /// The environment of a process of this task's that runs in `workspace`.
    pub(crate) fn env(&self, task: &Task, workspace: &Path) -> Result<Vec<(OsString, OsString)>> {
        let logs = self.home.logs(&task.id);
        let mut own: Vec<(_, OsString)> = vec![
            ("ST_HOME", self.home.root().into()),
            ("ST_RUN", task.id.run().as_str().into()),
            ("ST_WORKER", task.id.to_string().into()),
            ("ST_TASK_FILE", logs.task_file().into()),
        ];
        own.extend((task.worker.iter()).map(|it| ("ST_PORT", it.port.to_string().into())));
        if task.attempt.feedback.is_some() {
            own.push((
                FEEDBACK_FILE,
                logs.feedback_file(task.progress.attempt).into(),
            ));
        }
        let variables = self.variables(task, workspace)?;
        let variables = variables
            .env()
            .map(|(name, value)| (name.into(), value.into()));
        let own = own.into_iter().map(|(name, value)| (name.into(), value));
        Ok(variables.chain(own).collect())
    }

    /// What the worker is asked to do: in prose with its mission's brief, or as a `script`.
    pub(crate) fn task_text(&self, task: &Task, script: bool) -> Result<String> {
        let Some(step) = &task.spec.step else {
            return self.store.read(|view| store::text(view, task.key));
        };
        let variables = self.variables(task, &task.worker()?.dir)?;
        let own = match &step.brief {
            Some(brief) if script => (brief.script(&variables))
                .map_err(|why| Error::unreadable("the goal as a script", why))?,
            Some(brief) => brief.prose("", &variables),
            None => self.store.read(|view| store::text(view, task.key))?,
        };
        let mission = self.store.read(|view| record(view, task.id.run()))?;
        let lead = "This is one step of a mission, whose aim is: ";
        let whole = mission.filter(|_| !script);
        let whole = whole.map(|it| it.brief.prose(lead, &variables));
        let parts = [own].into_iter().chain(whole).filter(|it| !it.is_empty());
        Ok(Vec::from_iter(parts).join("\n\n"))
    }

    /// Writes what the variables point to, and returns the task's text.
    pub(crate) fn write_worker_files(&self, task: &Task) -> Result<String> {
        let logs = self.home.logs(&task.id);
        make_private(&logs.bin())?;
        let link = logs.bin().join("st");
        if fs::read_link(&link).ok().as_ref() != Some(&self.environment.program) {
            let _ = fs::remove_file(&link);
            std::os::unix::fs::symlink(&self.environment.program, &link).at("make", &link)?;
        }
        let agent = task.worker()?.agent.as_ref();
        let text = self.task_text(task, agent.is_some_and(|it| it.agent.runs_script()))?;
        fs::write(logs.task_file(), &text).at("write", &logs.task_file())?;
        if let Some(feedback) = &task.attempt.feedback {
            let path = logs.feedback_file(task.progress.attempt);
            fs::write(&path, format!("{feedback}\n")).at("write", &path)?;
        }
        Ok(text)
    }
}
