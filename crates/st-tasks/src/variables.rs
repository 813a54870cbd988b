//! The environment of a worker, which its setup and its gates share, and the files it points to.

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

use crate::error::{Doing, Error, Result};
use crate::home::make_private;
use crate::project::Project;
use crate::store;
use crate::task::Task;

/// Set on later attempts only, so one that `st` itself inherited has to go.
pub(crate) const FEEDBACK_FILE: &str = "ST_FEEDBACK_FILE";

impl Project {
    /// The variables for a process of this task's that runs in `workspace`.
    pub(crate) fn variables(
        &self,
        task: &Task,
        workspace: &Path,
    ) -> Result<Vec<(OsString, OsString)>> {
        let (logs, attempt) = (self.home.logs(&task.id), task.progress.attempt);
        let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let path = env::join_paths([logs.bin()].into_iter().chain(env::split_paths(&inherited)));
        let mut variables = vec![
            (
                "PATH",
                path.map_err(|why| Error::unreadable("ST_HOME on PATH", why))?,
            ),
            ("ST_HOME", self.home.root().into()),
            ("ST_RUN", task.id.run().as_str().into()),
            ("ST_WORKER", task.id.to_string().into()),
            ("ST_TASK_FILE", logs.task_file().into()),
            ("ST_WORKSPACE", workspace.into()),
            ("ST_ATTEMPT", attempt.to_string().into()),
            ("ST_PORT", task.worker()?.port.to_string().into()),
        ];
        if task.attempt.feedback.is_some() {
            variables.push((FEEDBACK_FILE, logs.feedback_file(attempt).into()));
        }
        Ok(variables
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect())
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
        let text = self.store.read(|view| store::text(view, task.key))?;
        fs::write(logs.task_file(), &text).at("write", &logs.task_file())?;
        if let Some(feedback) = &task.attempt.feedback {
            let path = logs.feedback_file(task.progress.attempt);
            fs::write(&path, format!("{feedback}\n")).at("write", &path)?;
        }
        Ok(text)
    }
}
