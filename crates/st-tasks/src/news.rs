//! What happened, in words. News is logged with the change that it tells of, so every view of a
//! run hears the same things in the same order, whichever process caused them.

use serde::{Deserialize, Serialize};
use st_graph::{Change, SubjectId, View};

use crate::error::Result;
use crate::machine::{Event, Progress, Stage, TaskState};
use crate::name::Id;
use crate::task::Task;
use crate::text::headline;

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

    pub(crate) fn post(&self, change: &Change<'_>, key: SubjectId) -> Result<()> {
        Ok(change.note(key, KIND, self)?)
    }

    pub(crate) fn about(view: &View<'_>, key: SubjectId) -> Result<Vec<Self>> {
        Ok(view.notes(key, KIND)?)
    }

    /// The news after log position `seen`, which moves past it.
    pub(crate) fn since(view: &View<'_>, seen: &mut u64) -> Result<Vec<Self>> {
        let entries = view.log_after(*seen, KIND)?;
        *seen = view.log_position()?;
        let parse = |entry: st_graph::Entry| serde_json::from_value(entry.data);
        let news: serde_json::Result<_> = entries.into_iter().map(parse).collect();
        Ok(news.map_err(st_graph::Error::from)?)
    }
}

/// Logs something that does not change the task's state.
pub(crate) fn tell(change: &Change<'_>, task: &Task, text: String) -> Result<()> {
    News::new(task, task.progress, text).post(change, task.key)
}

/// Words for an event that takes `task` to `next`, if it is worth telling.
pub(crate) fn describe(task: &Task, event: Event, next: Progress) -> Option<String> {
    let failure = task.attempt.failure.as_ref();
    let why = || headline(failure.map_or("", |failure| &failure.reason));
    let fan = task.spec.fan.map_or(0, |size| size.get());
    Some(match event {
        Event::Start { .. } if fan > 0 => format!("started a fan of {fan}"),
        // Its workers tell of these.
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
        Event::Retry => "to be retried".to_owned(),
        Event::Cancel => match &task.remarks.skipped {
            Some(why) => format!("cancelled, because {why}"),
            None => "cancelled".to_owned(),
        },
        Event::Accept => format!("accepted: {}", headline(task.remarks.accepted.as_ref()?)),
        _ => return None,
    })
}
