//! Following an agent that `st` did not start: passing messages on, and noticing its exit.

use std::pin::pin;
use std::time::Duration;

use st_agents::Adopted;

use super::Supervisor;
use crate::model::{Event, Failure, Result, Stage, Task};
use crate::sys::{after, off_thread};
use crate::{control, store};

/// An adopted agent has no hook that tells when a dialog closes, so a message that waits is tried
/// again.
const RETRY: Duration = Duration::from_secs(2);

impl Supervisor<'_> {
    pub(super) async fn follow_adopted(&mut self, seen: &Task, adopted: Adopted) -> Result<()> {
        if seen.stage() == Stage::Due {
            return (self.supervised).advance(seen, |task, change| {
                store::apply(change, task, Event::Launched, "launch")
            });
        }
        let (services, watched) = (self.supervised.services, adopted.clone());
        let mut gone = pin!(off_thread(move || watched.wait_for_exit()));
        loop {
            let task = self.supervised.task()?;
            if task.position() != seen.position() {
                return Ok(());
            }
            let messages = &task.worker()?.activity.messages;
            let dir = services.home.logs(&task.id).launch(0);
            let waiting =
                !messages.is_empty() && adopted.send(&messages.join("\n\n"), &dir).is_err();
            if !waiting && !messages.is_empty() {
                self.supervised.forget_messages(messages.len())?;
            }
            tokio::select! {
                result = &mut gone => {
                    result?;
                    control::release_pane(&services.store, &task)?;
                    return self.supervised.fail(seen, Failure::vanished("the agent left its pane"));
                }
                () = self.supervised.listener.notified() => {}
                () = after(waiting.then_some(RETRY)) => {}
            }
        }
    }
}
