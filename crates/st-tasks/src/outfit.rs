//! All that one launch of a worker's agent is given, on whichever machine it runs.

use std::fs;

use st_agents::Launch;

use crate::error::{Doing, Result};
use crate::owns::Bounds;
use crate::project::Project;
use crate::prompt;
use crate::task::{Task, Tree};
use crate::variables::FEEDBACK_FILE;

impl Project {
    /// Writes the files for the task's latest launch, and puts its bounds into force. `reports` are those of
    /// its dependencies.
    pub(crate) fn outfit(&self, task: &Task, reports: Option<String>) -> Result<Launch> {
        let worker = task.worker()?;
        let logs = self.home.logs(&task.id);
        let prompt_file = logs.prompt_file(worker.life.launch);
        fs::write(&prompt_file, self.prompt(task, reports)?).at("write", &prompt_file)?;

        let (agent, dir) = (
            worker.agent()?.agent.clone(),
            logs.launch(worker.life.launch),
        );
        let mut launch = Launch::new(agent, self.folder(&worker.dir)?, prompt_file, dir);
        launch.log = logs.output();
        let seat = task
            .spec
            .seats()
            .iter()
            .find(|it| Some(&*it.subject) == task.seat());
        launch.model = (task.spec.model.clone()).or(seat.and_then(|seat| seat.model.clone()));
        launch.env = self.env(task, &worker.dir)?;
        if task.attempt.feedback.is_none() {
            launch.env_remove.push(FEEDBACK_FILE.into());
        }
        launch.readable = vec![logs.dir().to_owned()];
        launch.writable = vec![self.home.state()];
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
        launch.resume = worker.life.session.clone();
        launch.skip_permissions = worker.agent()?.skip_permissions;
        launch.extra_args = worker.agent()?.args.clone();
        Bounds::publish_latest(self, task.key)?;
        self.confine(&mut launch, worker.agent()?, &logs.bounds());
        Ok(launch)
    }

    /// An agent that remembers the conversation gets only the messages; one that does not gets
    /// its task again before them. To `sh`, a message is the next script.
    fn prompt(&self, task: &Task, reports: Option<String>) -> Result<String> {
        let worker = task.worker()?;
        let (life, script) = (&worker.life, worker.agent()?.agent.runs_script());
        let text = self.write_worker_files(task)?;
        let mut parts = life.messages.clone();
        if !(life.resume && (script || life.session.is_some())) {
            let st = self.home.logs(&task.id).bin().join("st");
            parts.insert(
                0,
                match script {
                    true => text,
                    false => prompt::compose(
                        task,
                        worker,
                        &text,
                        reports,
                        &self.variables(task, &worker.dir)?,
                        &st,
                    )?,
                },
            );
        }
        Ok(parts.join("\n\n"))
    }
}
