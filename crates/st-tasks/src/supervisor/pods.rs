//! Workers in a cluster. A pod that dies costs no attempt, and one that has nothing to do is given up, so that
//! it keeps no other worker waiting.

use std::time::Duration;

use st_graph::Change;

use super::Supervisor;
use crate::control::inbox;
use crate::model::{Error, Pause, Result, Stage, Task};
use crate::services::KeptWork;
use crate::store::{news, pauses};

/// A pause that is shorter than this keeps its pod, since the next would need its setup again.
pub(super) const SHORT_PAUSE: Duration = Duration::from_secs(5 * 60);

/// When this many pods have died under one attempt, the next would most likely die too.
const MOST_LOST: u32 = 10;
const MOST_OUT_OF_MEMORY: u32 = 2;

impl Supervisor<'_> {
    /// For a task that is about to wait for long.
    pub(super) fn release_pod(&mut self, task: &Task) -> Result<()> {
        let executor = self.supervised.services.executor(task);
        if executor.holds_pod() {
            self.stop_agent(task)?;
            executor.release_pod()?;
        }
        Ok(())
    }

    /// Has the task go on in a new pod, or wait for a person if that would not help.
    pub(super) fn recover(&mut self, seen: &Task, error: &Error) -> Result<()> {
        let services = self.supervised.services;
        match error {
            Error::PodLost {
                machine,
                is_out_of_memory,
                ..
            } => {
                self.stop_agent(seen)?;
                let record = |task: &mut Task, change: &Change<'_>, kept| {
                    go_on(task, change, error, kept)?;
                    count_loss(task, machine, error, *is_out_of_memory)
                };
                services
                    .executor(&self.supervised.task()?)
                    .replace_pod(&record)?;
            }
            Error::PodRefused { machine, .. } => self.supervised.advance(seen, |task, _| {
                pauses::pause(
                    task,
                    Pause::for_machine(&task.id, machine, error.to_string()),
                )
            })?,
            _ => {}
        }
        inbox::announce(services, seen.id.run())
    }
}

/// Puts the agent back to work, unless the copy has all that it had to do.
fn go_on(task: &mut Task, change: &Change<'_>, loss: &Error, kept: KeptWork) -> Result<()> {
    if !task.state().is_active() {
        return Ok(());
    }
    let age = kept.collected.map(|at| {
        let seconds = at.elapsed().unwrap_or_default().as_secs();
        humantime::format_duration(Duration::from_secs(seconds))
    });
    let files = age.map(|age| format!(", from the files as they were collected {age} ago"));
    let files = files.unwrap_or_default();
    news::add(
        change,
        task,
        format!("{loss}; it goes on in a new one{files}"),
    )?;
    let is_cut_short = match task.stage() {
        Stage::Working => true,
        // With no attempt under way, only the gates are run again.
        Stage::Verifying => {
            !kept.is_as_reported && task.failure().is_none() && task.progress.last_attempt > 0
        }
        _ => false,
    };
    if !is_cut_short || task.pause().is_some() {
        return Ok(());
    }
    let message = format!(
        "You were interrupted: {loss}. You go on in a new one{files}. Later changes, ignored files and anything \
         outside your folder are gone. Look at what is there, and carry on with your task."
    );
    pauses::interrupt(change, task, Some(message))
}

fn count_loss(task: &mut Task, machine: &str, loss: &Error, is_out_of_memory: bool) -> Result<()> {
    let (all, out_of_memory) = task.attempt.lost_pods.get_or_insert_default();
    (*all, *out_of_memory) = (*all + 1, *out_of_memory + u32::from(is_out_of_memory));
    let text = if *out_of_memory >= MOST_OUT_OF_MEMORY {
        format!("{loss}, as did the one before; raise `memory` in [machines.{machine}.kubernetes]")
    } else if *all >= MOST_LOST {
        format!("{all} of its pods have died; the last time, {loss}")
    } else {
        return Ok(());
    };
    task.attempt.lost_pods = None;
    if !task.state().is_active() || task.pause().is_some() {
        return Ok(());
    }
    pauses::pause(task, Pause::for_machine(&task.id, machine, text))
}
