//! Getting an agent to work: making its worktree, launching it, and taking both back if the start
//! fails.

use st_graph::Change;

use super::Supervisor;
use super::listen::AgentListener;
use super::reminder::Reminder;
use crate::model::{Error, Event, Failure, Result, Stage, Task, TreeState};
use crate::ownership::Bounds;
use crate::services::Rejoined;
use crate::store::{self, news};
use crate::sys::paced;
use crate::{agent, control, workspace};

impl Supervisor<'_> {
    /// Takes over what an earlier supervisor left: a window lives on, and anything else is ended.
    pub(super) fn pick_up(&mut self, task: &Task) -> Result<()> {
        let (services, Some(worker)) = (self.supervised.services, &task.worker) else {
            return Ok(());
        };
        if worker.activity.launch == 0 {
            return Ok(());
        }
        let mut was_launched = true;
        self.agent = AgentListener::new(|on_event| {
            Ok(match services.executor(task).rejoin(on_event)? {
                Rejoined::Running(agent) => Some(agent),
                Rejoined::Gone => None,
                Rejoined::NeverLaunched => {
                    was_launched = false;
                    None
                }
            })
        })?;
        if !was_launched {
            return self.supervised.advance(task, |task, change| {
                store::apply(change, task, Event::NotLaunched, "launch")
            });
        } else if matches!(task.stage(), Stage::Working | Stage::Verifying)
            && worker.activity.starting
        {
            self.record_launch()?;
        }
        Ok(())
    }

    pub(super) async fn prepare(&mut self, task: &Task) -> Result<()> {
        let services = self.supervised.services;
        let make = async {
            let Some(tree) = task.planned_tree() else {
                return self.catch_up(task).await;
            };
            agent::write_worker_files(services, task)?;
            // An earlier supervisor may have been killed halfway.
            tree.worktree.undo_create(&tree.base)?;
            // Progress that cannot be recorded is no reason to stop.
            let progress = paced(|line| drop(services.store.set_checking(task.key, Some(line))));
            let (executor, spares) = (
                services.executor(task),
                workspace::spares(&services.home, &task.spec),
            );
            let create = async {
                Ok(tree
                    .worktree
                    .create_with(&tree.base, Some(&spares), &progress)?)
            };
            tokio::try_join!(biased; executor.get_ready(), create)?;
            executor.set_up().await?;
            workspace::plant_seed(task)
        };
        match self.supervised.unless_moved_on(task, make).await? {
            Some(Ok(())) => self.supervised.advance(task, |task, change| {
                task.remarks.catch_up = None;
                store::apply(change, task, Event::Prepared, "prepare")
            }),
            Some(Err(error)) if error.is_about_a_pod() => Err(error),
            Some(Err(error)) => self.fail_start(task, &error),
            None => Ok(()),
        }
    }

    /// Gives a kept worktree what the project has got since the task failed.
    async fn catch_up(&self, task: &Task) -> Result<()> {
        let (services, Some(wanted), Some(_)) = (
            self.supervised.services,
            &task.remarks.catch_up,
            task.tree(),
        ) else {
            return Ok(());
        };
        services.executor(task).collect().await?;
        workspace::catch_up(services, task)?;
        if wanted.needs_setup {
            let task = &self.supervised.task()?;
            agent::write_worker_files(services, task)?;
            services.executor(task).set_up_again().await?;
        }
        Ok(())
    }

    pub(super) async fn launch(&mut self, task: &Task) -> Result<()> {
        if !self.admit(task)? {
            return Ok(());
        }
        if self
            .supervised
            .services
            .store
            .read(|view| task.is_displaced(view))?
        {
            return (self
                .supervised
                .until(task, |view, now| Ok(!now.is_displaced(view)?)))
            .await;
        }
        // A worktree that was made anew for a message has had no setup.
        if task.remarks.catch_up.is_some() && task.tree().is_some() {
            return match self
                .supervised
                .unless_moved_on(task, self.catch_up(task))
                .await?
            {
                Some(Ok(())) => self.supervised.advance(task, |task, _| {
                    task.remarks.catch_up = None;
                    Ok(())
                }),
                Some(Err(error)) => self.fail_launch(task, error),
                None => Ok(()),
            };
        }
        workspace::undo_gate_writes(&self.supervised.services.store, task)?;
        workspace::sync_git(task);
        // Dependents have this commit. If the agent committed the same files anew, they would conflict.
        if let Some(tree) = task.tree()
            && let Some(result) = tree.result.as_ref().filter(|result| result.built_on)
        {
            // If the worktree's state does not allow this, the agent has to sort it out.
            let _ = tree.worktree.adopt(&result.commit);
        }
        let executor = self.supervised.services.executor(task);
        let get_ready = async {
            executor.sync_for_launch().await?;
            workspace::begin_resolving(self.supervised.services, task).await
        };
        match self.supervised.unless_moved_on(task, get_ready).await? {
            Some(Ok(())) => {}
            Some(Err(error @ Error::Graph(_))) => return Err(error),
            Some(Err(error)) => return self.fail_launch(task, error),
            None => return Ok(()),
        }
        let launched = |task: &mut Task, change: &Change<'_>| {
            store::apply(change, task, Event::Launched, "launch")
        };
        let is_handed = match task
            .worker()?
            .activity
            .resume
            .then(|| self.hand_over_messages(task))
        {
            // The next round waits for the machine.
            Some(Err(error)) if error.is_out_of_reach() => return Ok(()),
            taken => taken.transpose()? == Some(true),
        };
        if is_handed {
            Bounds::publish(&self.supervised.services.store, task.key)?;
            return self.supervised.advance(task, launched);
        }
        self.relaunch(task, |task, change| {
            if task.is_displaced(change)? {
                Ok(false)
            } else {
                launched(task, change).map(|()| true)
            }
        })
    }

    /// Tells the agent something while its task stays in verification.
    pub(super) fn remind(&mut self, task: &Task, reminder: Reminder) -> Result<()> {
        let text = &reminder.text();
        let note = |task: &mut Task, change: &Change<'_>| {
            let line = reminder.note(&mut task.attempt);
            task.attempt.summary = task.attempt.summary().map(String::from);
            task.attempt.renew();
            task.attempt.is_reminder_open = true;
            task.worker_mut()?.activity.clear_waits();
            news::add(change, task, line)
        };
        if self.give(task, &[text.to_owned()], false).unwrap_or(false) {
            return self.supervised.advance(task, note);
        }
        self.relaunch(task, |task, change| {
            let activity = &mut task.worker_mut()?.activity;
            activity.messages.push(text.to_owned());
            activity.resume = true;
            note(task, change).map(|()| true)
        })
    }

    /// Starts a new agent process. `intend` runs in the transaction that records the launch, and
    /// cancels it by returning `false`.
    fn relaunch(
        &mut self,
        task: &Task,
        intend: impl FnOnce(&mut Task, &Change<'_>) -> Result<bool>,
    ) -> Result<()> {
        self.stop_agent(task)?;
        // The intent comes first: the agent may report before its start has returned.
        let mut intended = None;
        self.supervised.advance(task, |task, change| {
            if !intend(task, change)? {
                return Ok(());
            }
            task.count_new_launch()?;
            let activity = &mut task.worker_mut()?.activity;
            activity.launch += 1;
            (activity.pane, activity.launch_worked, activity.is_exit_used) = Default::default();
            if !activity.resume {
                activity.session = None;
            }
            self.supervised
                .services
                .executor(task)
                .save_launch(change)?;
            intended = Some(task.clone());
            let activity = &mut task.worker_mut()?.activity;
            activity.launch_messages = std::mem::take(&mut activity.messages);
            Ok(())
        })?;
        let Some(task) = intended else {
            return Ok(());
        };
        match AgentListener::new(|on_event| {
            self.supervised.services.executor(&task).launch(on_event)
        }) {
            Ok(agent) => {
                st_worktree::fail_point("the agent runs");
                self.agent = agent;
                self.record_launch()
            }
            Err(error) if task.worker()?.activity.starting => self.fail_start(&task, &error),
            Err(error) => self.supervised.fail(&task, Failure::new(error)),
        }
    }

    /// Fails the attempt for an error that came before the agent could be launched.
    fn fail_launch(&self, task: &Task, error: Error) -> Result<()> {
        if error.is_about_a_pod() {
            return Err(error);
        }
        self.supervised.advance(task, |task, change| {
            store::apply(change, task, Event::Launched, "launch")?;
            task.worker_mut()?.activity.starting = false;
            store::fail_attempt(change, task, Failure::new(error))
        })
    }

    /// Unconditional, because the agent runs whatever else has happened to the task.
    fn record_launch(&self) -> Result<()> {
        let pane = self.agent.as_ref().and_then(AgentListener::pane).cloned();
        self.supervised
            .services
            .store
            .update(self.supervised.key, |task, _| {
                task.remarks.feedback = None;
                let worker = task.worker_mut()?;
                worker.activity.starting = false;
                worker.activity.pane = pane;
                if let Some(tree) = &mut worker.tree {
                    tree.presence = TreeState::Made;
                }
                Ok(())
            })
    }

    fn fail_start(&self, task: &Task, error: &Error) -> Result<()> {
        let why = match control::undo_start(self.supervised.services, task) {
            Ok(()) => error.to_string(),
            Err(undoing) => format!("{error}\nand its worktree could not be removed: {undoing}"),
        };
        self.supervised.advance(task, |task, change| {
            task.remarks.start_error = Some(why);
            store::apply(change, task, Event::StartFailed, "start")?;
            control::forget_start(task)?;
            if task.progress.attempt == 0 {
                task.worker = None;
            }
            Ok(())
        })
    }
}
