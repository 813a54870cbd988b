//! A model that plays a script, for tests of gate logic.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;

use super::{Conversation, Error, Message, Models, Reply, Role};

/// Stands in for every model, giving its scripted answers in order and then empty replies.
///
/// Clones share the script. It waits only on Tokio's clock, so a paused one skips every delay.
#[derive(Clone, Debug, Default)]
pub struct FakeModel(Arc<Mutex<Script>>);

#[derive(Debug, Default)]
struct Script {
    steps: VecDeque<Step>,
    received: Vec<Message>,
}

#[derive(Debug)]
enum Step {
    Wait(Duration),
    Answer(Result<Reply, Error>),
}

impl FakeModel {
    /// A model with an empty script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the verdict "pass".
    #[must_use]
    pub fn passes(self, reason: &str) -> Self {
        let input = json!({"verdict": "pass", "reason": reason});
        self.replies(Reply::call("verdict", input))
    }

    /// Adds the verdict "fail".
    #[must_use]
    pub fn fails(self, reason: &str) -> Self {
        let input = json!({"verdict": "fail", "reason": reason});
        self.replies(Reply::call("verdict", input))
    }

    /// Adds any reply.
    #[must_use]
    pub fn replies(self, reply: Reply) -> Self {
        self.then(Step::Answer(Ok(reply)))
    }

    /// Adds an error in place of a reply.
    #[must_use]
    pub fn errs(self, error: Error) -> Self {
        self.then(Step::Answer(Err(error)))
    }

    /// Delays the next answer.
    #[must_use]
    pub fn waits(self, time: Duration) -> Self {
        self.then(Step::Wait(time))
    }

    /// Every message that it was sent, oldest first.
    pub fn received(&self) -> Vec<Message> {
        self.script().received.clone()
    }

    fn then(self, step: Step) -> Self {
        self.script().steps.push_back(step);
        self
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Models for FakeModel {
    fn open(&self, _: &str, _: &Role) -> Result<Box<dyn Conversation>, Error> {
        Ok(Box::new(Playing(self.clone())))
    }
}

struct Playing(FakeModel);

#[async_trait]
impl Conversation for Playing {
    async fn send(&mut self, message: &Message, _: u64) -> Result<Reply, Error> {
        self.0.script().received.push(message.clone());
        loop {
            let step = self.0.script().steps.pop_front();
            match step {
                Some(Step::Wait(time)) => tokio::time::sleep(time).await,
                Some(Step::Answer(answer)) => return answer,
                None => return Ok(Reply::default()),
            }
        }
    }
}
