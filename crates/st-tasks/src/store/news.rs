//! A task's history, a line for each change. A line is logged in the transaction of its change, so
//! every view of a run shows the same lines in the same order, whichever process wrote them.

use serde::{Deserialize, Serialize};
use st_graph::{Change, SubjectId, View};

use crate::model::{Event, Id, Progress, Result, Stage, Task, TaskState, headline};

const KIND: &str = "news";

/// Something that happened to a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct News {
    /// The task.
    pub id: Id,
    /// Its state afterwards.
    pub state: TaskState,
    /// What happened, in one line.
    pub text: String,
}

impl News {
    pub(crate) fn new(task: &Task, progress: Progress, text: String) -> Self {
        Self {
            id: task.id.clone(),
            state: progress.stage.state(),
            text,
        }
    }

    pub(crate) fn log(&self, change: &Change<'_>, key: SubjectId) -> Result<()> {
        Ok(change.note(key, KIND, self)?)
    }

    pub(crate) fn about(view: &View<'_>, key: SubjectId) -> Result<Vec<Self>> {
        Ok(view.notes(key, KIND)?)
    }

    /// The news after log position `seen`. Advances `seen` to the end of the log.
    pub(crate) fn since(view: &View<'_>, seen: &mut u64) -> Result<Vec<Self>> {
        let entries = view.log_after(*seen, KIND)?;
        *seen = view.log_position()?;
        let parse = |entry: st_graph::Entry| serde_json::from_value(entry.data);
        let news: serde_json::Result<_> = entries.into_iter().map(parse).collect();
        Ok(news.map_err(st_graph::Error::from)?)
    }
}

/// The line for an event that takes `task` to `next`, if the event is worth showing.
pub(super) fn describe(task: &Task, event: Event, next: Progress) -> Option<String> {
    let failure = task.attempt.failure.as_ref();
    let why = || headline(failure.map_or("", |failure| &failure.reason));
    let fan = task.spec.fan.map_or(0, |size| size.get());
    Some(match event {
        Event::Start { .. } if fan > 0 => format!("started a fan of {fan}"),
        Event::Start { .. } if task.is_looping() => "started its rounds".to_owned(),
        Event::Reported if task.spec.rounds.is_some() && task.activity()?.launch == 0 => {
            return None;
        }
        // The fan's members log these themselves.
        Event::Reported | Event::Resume { .. } | Event::Verify if fan > 0 => return None,
        Event::Start { .. } => {
            let agent = task.worker.as_ref()?.agent.as_ref();
            let with = agent.map_or("no agent", |setup| setup.agent.name());
            let place = task.remote().map(|it| format!(" on {}", it.machine.name));
            let with = format!("{with}{}", place.unwrap_or_default());
            match next.attempt {
                1 => format!("started with {with}"),
                attempt => format!("started attempt {attempt} with {with}"),
            }
        }
        Event::StartFailed => {
            format!(
                "could not start: {}",
                headline(task.remarks.start_error.as_ref()?)
            )
        }
        Event::Reported if failure.is_none() && !task.spec.is_agentless() => {
            "reported; verifying".to_owned()
        }
        Event::Resume { .. } => "resumed with a message".to_owned(),
        Event::Passed => "done".to_owned(),
        Event::AttemptFailed if next.stage == Stage::Failed => format!("failed: {}", why()),
        Event::AttemptFailed | Event::SentBack => {
            format!(
                "attempt {} failed: {}; trying again",
                task.progress.attempt,
                why()
            )
        }
        Event::Verify => "verifying again".to_owned(),
        Event::Revert => "reverted".to_owned(),
        Event::Retry => "to be retried".to_owned(),
        Event::Cancel => match &task.remarks.skipped {
            Some(why) => format!("cancelled, because {why}"),
            None => "cancelled".to_owned(),
        },
        Event::Accept => format!("accepted: {}", headline(task.remarks.accepted.as_ref()?)),
        _ => return None,
    })
}

/// Logs something that does not change the task's state.
pub(crate) fn add(change: &Change<'_>, task: &Task, text: String) -> Result<()> {
    News::new(task, task.progress, text).log(change, task.key)
}
