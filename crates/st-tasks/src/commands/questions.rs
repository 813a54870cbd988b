//! A worker's question, and a person's answer to it.

use st_graph::Change;

use super::caller::Caller;
use super::inbox::find_item;
use super::workers::{REPORT_CHARS, as_worker};
use crate::control;
use crate::model::{AnsweredQuestion, Error, Pause, PauseReason, Result, Stage, Task, Text, cut};
use crate::services::Services;
use crate::store::{news, pauses};
use crate::views::WorkerSummary;

pub(crate) fn block(
    services: &Services,
    caller: &Caller,
    question: &Text,
) -> Result<WorkerSummary> {
    as_worker(services, caller, |task, change| {
        let mut text = cut(question.as_str(), REPORT_CHARS);
        match open_question(task) {
            // A second question in one turn is answered with the first.
            Some(first) if first.text != text => {
                text = cut(&format!("{}\n\n{text}", first.text), REPORT_CHARS)
            }
            Some(_) => return Ok(()),
            None if matches!(task.stage(), Stage::Working | Stage::Verifying) => {
                pauses::interrupt(change, task, None)?
            }
            None => return Err(task.refuse("take a question from")),
        }
        let item = format!("question-{}", task.worker()?.activity.answers.len() + 1);
        let advice = format!("st attention answer {}:{item} TEXT", task.id);
        pauses::pause(
            task,
            Pause::for_person(PauseReason::Question, item, text, advice),
        )
    })
}

pub(super) fn open_question(task: &Task) -> Option<&Pause> {
    task.pause().filter(|it| it.reason == PauseReason::Question)
}

/// `id` is that of the question in the inbox, or of its worker.
pub(crate) fn answer_question(
    services: &Services,
    caller: &Caller,
    id: &str,
    answer: &Text,
) -> Result<WorkerSummary> {
    let unknown = || Error::NotInInbox {
        what: "question",
        id: id.to_owned(),
    };
    let (key, item) = find_item(services, caller, id).ok_or_else(unknown)?;
    let summary = services.store.update(key, |task, change| {
        open_question(task)
            .filter(|it| item.is_none_or(|item| item == it.item))
            .ok_or_else(unknown)?;
        take_answer(change, task, answer)?;
        WorkerSummary::of(task)
    })?;
    control::wake(services, key).map(|()| summary)
}

/// Ends the pause for a question. The answer stays on record for later attempts, and for a script, which gets it
/// in a variable.
pub(super) fn take_answer(change: &Change<'_>, task: &mut Task, answer: &Text) -> Result<()> {
    let (question, answer) = (
        task.pause().map(|it| it.text.clone()).unwrap_or_default(),
        answer.as_str(),
    );
    let worker = task.worker_mut()?;
    if !worker.runs_script() {
        worker
            .activity
            .messages
            .push(format!("The answer to your question:\n\n{answer}"));
    }
    worker.activity.answers.push(AnsweredQuestion {
        question,
        answer: cut(answer, REPORT_CHARS),
    });
    worker.activity.clear_waits();
    news::add(change, task, "has its answer, and goes on".to_owned())
}
