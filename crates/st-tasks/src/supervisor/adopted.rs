//! Staying with an agent that `st` did not start: passing messages on, and seeing it go.

use std::pin::pin;
use std::time::Duration;

use st_agents::Adopted;

use super::{Moment, Supervisor};
use crate::error::Result;
use crate::machine::{Event, Stage};
use crate::store;
use crate::task::{Failure, Task};
use crate::watch::{after, off_thread};

/// It has no hooks that tell when a dialog closes, so a message that waits is tried again.
const RETRY: Duration = Duration::from_secs(2);

impl Supervisor<'_> {
    pub(super) async fn accompany(&mut self, seen: &Task, adopted: Adopted) -> Result<()> {
        if seen.stage() == Stage::Due {
            return (self.desk).advance(seen, |task, change| {
                store::apply(change, task, Event::Launched, "launch")
            });
        }
        let (project, watched) = (self.desk.project, adopted.clone());
        let mut gone = pin!(off_thread(move || watched.outlast()));
        loop {
            let task = self.desk.task()?;
            if Moment::of(&task) != Moment::of(seen) {
                return Ok(());
            }
            let messages = &task.worker()?.life.messages;
            let dir = project.home.logs(&task.id).launch(0);
            let waiting =
                !messages.is_empty() && adopted.send(&messages.join("\n\n"), &dir).is_err();
            if !waiting && !messages.is_empty() {
                self.desk.forget_messages(messages.len())?;
            }
            tokio::select! {
                result = &mut gone => {
                    result?;
                    project.release(&task)?;
                    return self.desk.fail(seen, Failure::vanished("the agent left its pane"));
                }
                () = self.desk.wake.notified() => {}
                () = after(waiting.then_some(RETRY)) => {}
            }
        }
    }
}
