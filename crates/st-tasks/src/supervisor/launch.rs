//! Getting an agent to work: making its worktree, launching it, and taking both back if the start
//! fails.

use st_agents::{Host, Running};

use super::Supervisor;
use super::attend::Live;
use super::wind_up::{forget_start, planned};
use crate::error::{Error, Result};
use crate::machine::{Event, Stage};
use crate::owns::Bounds;
use crate::progress::paced;
use crate::prompt;
use crate::remote::Attendance;
use crate::store;
use crate::task::{Failure, Presence, Task};
use crate::text::headline;

impl Supervisor<'_> {
    /// Takes over what an earlier supervisor left: a window lives on, and anything else is ended.
    pub(super) fn pick_up(&mut self, task: &Task) -> Result<()> {
        let (project, Some(worker)) = (self.desk.project, &task.worker) else {
            return Ok(());
        };
        if worker.life.launch == 0 {
            return Ok(());
        }
        let launched = matches!(task.stage(), Stage::Working | Stage::Verifying);
        if worker.remote.is_some() {
            // Its agent has lived on, or has yet to hear of the launch.
            let is_open = worker.converses() && worker.host != Host::Headless;
            let is_awaited = launched && !worker.life.spent;
            if is_open || is_awaited {
                self.agent = Live::afar(project, task, is_awaited)?;
            }
            return match launched && worker.life.starting {
                true => self.record_launch(),
                false => Ok(()),
            };
        }
        let dir = project.home.logs(&task.id).launch(worker.life.launch);
        if task.stage() == Stage::Working && !worker.life.resume && !dir.exists() {
            return self.desk.advance(task, |task, change| {
                store::apply(change, task, Event::NotLaunched, "launch")
            });
        }
        // A script's exit belongs to the verification that it began, not to a later one.
        if worker.converses() || task.stage() == Stage::Working {
            self.agent = Live::new(|on_event| Running::rejoin(&dir, on_event))?;
        }
        if self.agent.is_none() && worker.life.pane.is_none() {
            project.end_agent(task)?;
        }
        if launched && worker.life.starting {
            self.record_launch()?;
        }
        Ok(())
    }

    pub(super) async fn prepare(&mut self, task: &Task) -> Result<()> {
        let project = self.desk.project;
        let make = async {
            let Some(tree) = planned(task) else {
                return Ok(());
            };
            project.write_worker_files(task)?;
            // An earlier supervisor may have been killed halfway.
            tree.worktree.undo_create(&tree.base)?;
            // Progress that cannot be recorded is no reason to stop.
            let progress = paced(|line| drop(project.set_checking(task.key, Some(line))));
            (tree.worktree).create_with(
                &tree.base,
                Some(&project.spares(&task.spec)),
                &progress,
            )?;
            if task.remote().is_some() {
                return project.align(task, false).await;
            } else if let Some(setup) = &task.spec.setup {
                project.set_checking(task.key, Some(format!("setup: {}", headline(setup))))?;
            }
            (project.set_up(task, tree.worktree.path(), &task.worker()?.dir)).await?;
            match task.spec.setup {
                Some(_) => {
                    project.note_litter(task, &tree.worktree.checkout().tree_of(&tree.base)?)
                }
                None => Ok(()),
            }
        };
        match self.desk.unless_overtaken(task, make).await? {
            Some(Ok(())) => self.desk.advance(task, |task, change| {
                store::apply(change, task, Event::Prepared, "prepare")
            }),
            Some(Err(error)) => self.fail_start(task, &error),
            None => Ok(()),
        }
    }

    pub(super) async fn launch(&mut self, task: &Task) -> Result<()> {
        if self
            .desk
            .project
            .store
            .read(|view| task.is_displaced(view))?
        {
            return (self
                .desk
                .until(task, |view, now| Ok(!now.is_displaced(view)?)))
            .await;
        }
        // Dependents have this commit. If the agent committed the same files anew, they would conflict.
        if let Some(tree) = task.tree()
            && let Some(result) = tree.result.as_ref().filter(|result| result.built_on)
        {
            // A worktree in no state for that is the agent's to mend.
            let _ = tree.worktree.adopt(&result.commit);
        }
        if task.remote().is_some() && planned(task).is_none() {
            match self
                .desk
                .unless_overtaken(task, self.desk.project.align(task, false))
                .await?
            {
                Some(Ok(())) => {}
                Some(Err(error @ Error::Graph(_))) => return Err(error),
                Some(Err(error)) => return self.fail_launch(task, &error),
                None => return Ok(()),
            }
        }
        let launched = |task: &mut Task, change: &st_graph::Change<'_>| {
            store::apply(change, task, Event::Launched, "launch")
        };
        let is_handed = match task
            .worker()?
            .life
            .resume
            .then(|| self.hand_over_messages(task))
        {
            // The next round waits for the machine.
            Some(Err(error)) if error.is_out_of_reach() => return Ok(()),
            handed => handed.transpose()? == Some(true),
        };
        if is_handed {
            Bounds::publish_latest(self.desk.project, task.key)?;
            return self.desk.advance(task, launched);
        }
        self.relaunch(task, |task, change| match task.is_displaced(change)? {
            true => Ok(false),
            false => launched(task, change).map(|()| true),
        })
    }

    /// Tells the agent something while its task stays in verification.
    pub(super) fn remind(&mut self, task: &Task, text: &str) -> Result<()> {
        let note = |task: &mut Task, change: &st_graph::Change<'_>| {
            task.attempt.reminded = true;
            task.attempt.summary = task.attempt.summary().map(String::from);
            task.attempt.renew();
            task.worker_mut()?.life.unpark();
            crate::news::tell(
                change,
                task,
                "was told which products are missing".to_owned(),
            )
        };
        if self.give(task, &[text.to_owned()], false).unwrap_or(false) {
            return self.desk.advance(task, note);
        }
        self.relaunch(task, |task, change| {
            let life = &mut task.worker_mut()?.life;
            life.messages.push(text.to_owned());
            life.resume = true;
            note(task, change).map(|()| true)
        })
    }

    /// Starts the agent afresh, if `intend` agrees and records why.
    fn relaunch(
        &mut self,
        task: &Task,
        intend: impl FnOnce(&mut Task, &st_graph::Change<'_>) -> Result<bool>,
    ) -> Result<()> {
        self.stop_agent(task)?;
        // The intent comes first: the agent may report before its start has returned.
        let mut intended = None;
        self.desk.advance(task, |task, change| {
            if !intend(task, change)? {
                return Ok(());
            }
            let life = &mut task.worker_mut()?.life;
            life.launch += 1;
            life.pane = None;
            life.earlier_tokens = life.tokens();
            (life.launch_tokens, life.launch_worked, life.spent) = Default::default();
            if !life.resume {
                life.session = None;
            }
            if task.remote().is_some() {
                Attendance::order(self.desk.project, change, task)?;
            }
            intended = Some(task.clone());
            task.worker_mut()?.life.messages.clear();
            Ok(())
        })?;
        let Some(task) = intended else {
            return Ok(());
        };
        match self.start_agent(&task) {
            Ok(agent) => {
                st_worktree::fail_point("the agent runs");
                self.agent = agent;
                self.record_launch()
            }
            Err(error) if task.worker()?.life.starting => self.fail_start(&task, &error),
            Err(error) => self.desk.fail(&task, Failure::new(error)),
        }
    }

    /// For a launch that was not even tried.
    fn fail_launch(&self, task: &Task, error: &Error) -> Result<()> {
        self.desk.advance(task, |task, change| {
            store::apply(change, task, Event::Launched, "launch")?;
            task.worker_mut()?.life.starting = false;
            store::fail_attempt(change, task, Failure::new(error))
        })
    }

    fn start_agent(&self, task: &Task) -> Result<Option<Live>> {
        let project = self.desk.project;
        if task.remote().is_some() {
            let mut agent = Live::afar(project, task, true)?;
            return agent
                .as_mut()
                .and_then(Live::refusal)
                .map_or(Ok(agent), Err);
        }
        let deps = project
            .store
            .read(|view| store::dependencies(view, task.key))?;
        let launch = project.outfit(task, prompt::reports(&deps))?;
        let (host, title) = (&task.worker()?.host, task.id.name().as_str());
        Live::new(|on_event| launch.start(host, title, on_event).map(Some))
    }

    /// Unconditional, because the agent runs whatever else has happened to the task.
    fn record_launch(&self) -> Result<()> {
        let pane = self.agent.as_ref().and_then(Live::pane).cloned();
        self.desk.project.store.update(self.desk.key, |task, _| {
            task.remarks.feedback = None;
            let worker = task.worker_mut()?;
            worker.life.starting = false;
            worker.life.pane = pane;
            if let Some(tree) = &mut worker.tree {
                tree.presence = Presence::Made;
            }
            Ok(())
        })
    }

    fn fail_start(&self, task: &Task, error: &Error) -> Result<()> {
        let why = match self.desk.project.undo_start(task) {
            Ok(()) => error.to_string(),
            Err(undoing) => format!("{error}\nand its worktree could not be removed: {undoing}"),
        };
        self.desk.advance(task, |task, change| {
            task.remarks.start_error = Some(why);
            store::apply(change, task, Event::StartFailed, "start")?;
            forget_start(task)?;
            if task.progress.attempt == 0 {
                task.worker = None;
            }
            Ok(())
        })
    }
}
