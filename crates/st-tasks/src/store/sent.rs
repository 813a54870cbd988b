//! What became of the messages that people have sent to a worker.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use st_graph::{Change, View};

use super::news;
use crate::model::{Result, Task, cut, headline, timestamp};
use crate::sys::Digest;

const FIELD: &str = "sent";
const MOST_KEPT: usize = 50;
const KEPT_CHARS: usize = 2_000;

/// A message to a worker.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SentMessage {
    /// Its first 2,000 characters.
    pub text: String,
    /// When it was sent, in RFC 3339.
    pub at: String,
    /// What became of it.
    pub state: MessageState,
}

/// What became of a message to a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MessageState {
    /// It waits for the agent's turn to end.
    Queued,
    /// The agent has been given it.
    Delivered,
    /// The task ended first. No later attempt gets it.
    Dropped,
}

impl fmt::Display for MessageState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Queued => "queued",
            Self::Delivered => "delivered",
            Self::Dropped => "dropped",
        })
    }
}

/// Part of the format on disk.
#[derive(Serialize, Deserialize)]
struct Record {
    text: String,
    /// Of the whole text, by which it is found in the worker's queue.
    digest: String,
    at: SystemTime,
    is_dropped: bool,
}

fn digest(text: &str) -> String {
    Digest::default().text(text).finish()
}

/// Each record with its place in the worker's queue, if it is still there.
fn load(view: &View<'_>, task: &Task) -> Result<Vec<(Record, Option<usize>)>> {
    let records: Vec<Record> = view.field(task.key, FIELD)?.unwrap_or_default();
    let messages = task.activity().into_iter().flat_map(|it| &it.messages);
    let mut queue = Vec::from_iter(messages.map(|it| Some(digest(it))));
    // Of several with one text, the latest are those that wait.
    let locate = |record: Record| {
        let place = queue
            .iter()
            .rposition(|it| !record.is_dropped && it.as_ref() == Some(&record.digest));
        place.into_iter().for_each(|at| queue[at] = None);
        (record, place)
    };
    let mut all = Vec::from_iter(records.into_iter().rev().map(locate));
    all.reverse();
    Ok(all)
}

pub(crate) fn list(view: &View<'_>, task: &Task) -> Result<Vec<SentMessage>> {
    let message = |(record, place): (Record, Option<usize>)| SentMessage {
        state: match place {
            Some(_) => MessageState::Queued,
            None if record.is_dropped => MessageState::Dropped,
            None => MessageState::Delivered,
        },
        at: timestamp(record.at),
        text: record.text,
    };
    Ok(load(view, task)?.into_iter().map(message).collect())
}

pub(crate) fn enqueue(change: &Change<'_>, task: &mut Task, text: &str) -> Result<()> {
    let mut all = load(change, task)?;
    let mut surplus = (all.len() + 1).saturating_sub(MOST_KEPT);
    all.retain(|it| it.1.is_some() || surplus.checked_sub(1).map(|left| surplus = left).is_none());
    let new = Record {
        text: cut(text, KEPT_CHARS),
        digest: digest(text),
        at: SystemTime::now(),
        is_dropped: false,
    };
    task.worker_mut()?.activity.messages.push(text.to_owned());
    Ok(change.set_field(
        task.key,
        FIELD,
        &Vec::from_iter(all.into_iter().map(|it| it.0).chain([new])),
    )?)
}

/// Takes what still waits out of the queue. It was meant for work that has ended, and would surprise a later attempt.
pub(crate) fn drop_queued(change: &Change<'_>, task: &mut Task) -> Result<()> {
    if task.activity().is_none_or(|it| it.messages.is_empty()) {
        return Ok(());
    }
    let (mut records, places): (Vec<_>, Vec<_>) = load(change, task)?.into_iter().unzip();
    for (record, _) in records.iter_mut().zip(&places).filter(|it| it.1.is_some()) {
        record.is_dropped = true;
        news::add(
            change,
            task,
            format!(
                "never got the message {:?}",
                cut(&headline(&record.text), 60)
            ),
        )?;
    }
    let mut numbers = 0..;
    task.worker_mut()?
        .activity
        .messages
        .retain(|_| !places.contains(&numbers.next()));
    Ok(change.set_field(task.key, FIELD, &records)?)
}
