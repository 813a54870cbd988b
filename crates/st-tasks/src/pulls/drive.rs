//! Making passes until there is nothing left to wait for. Tasks wake it; only the forge has to be polled.

use std::collections::HashMap;
use std::time::Duration;

use st_graph::SubjectId;
use tokio::time::Instant;

use super::pass::{Deliverer, Pass};
use crate::control::Watch;
use crate::control::inbox;
use crate::model::{Error, Position, Result};
use crate::store::{self, News};
use crate::sys::WakeConditions;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// After this many outages in a row it is in the inbox, and a command that is to end does. A rate limit is waited out.
const OUTAGES: u32 = 5;
/// How that item begins.
const OUTAGE: &str = "nothing can be delivered: ";

/// How long to go on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    /// No task is at work, and all that has passed is pushed.
    Settled,
    /// The same, but a task that only waits for CI or a person is left to do so.
    Pushed,
    /// No pull request is left that can be merged without a person's help.
    Merged,
    /// The future is dropped, beside a scheduler.
    Dropped,
}

/// `seen` is the position in the log after which news goes to `on_news`, and is moved on.
pub(crate) async fn drive(
    deliverer: &Deliverer<'_>,
    until: Until,
    seen: &mut u64,
    on_news: &mut impl FnMut(&News),
) -> Result<Pass> {
    let (services, run) = (deliverer.services, &deliverer.run);
    let mut watch = Watch::new(services)?;
    let mut show_news = || {
        let news = services.store.read(|view| News::since(view, seen))?;
        let ours = Vec::from_iter(news.iter().filter(|it| it.id.run() == run));
        ours.iter().for_each(|it| on_news(it));
        Ok::<_, Error>(!ours.is_empty())
    };
    let (mut pause, mut outages, mut polls) = (FIRST_PAUSE, 0, true);
    let mut standings = Standings::new(deliverer)?;
    loop {
        let outcome = deliverer.pass(polls).await;
        let has_news = show_news()?;
        let pass = match outcome {
            Ok(pass) => pass,
            Err(error) => {
                let Some(asked) = error.forge_outage() else {
                    return Err(error);
                };
                outages += u32::from(asked.is_zero());
                let wait = asked.max(pause);
                if outages >= OUTAGES {
                    let line = error.in_a_line(&format!("then {}", deliverer.run_command()));
                    deliverer.set_obstacle(None, Some(format!("{OUTAGE}{line}")))?;
                    inbox::announce(services, run)?;
                    if matches!(until, Until::Settled | Until::Pushed) {
                        return Err(error);
                    }
                } else {
                    let wait = humantime::format_duration(Duration::from_secs(wait.as_secs()));
                    services.show_progress(&format!("{error}; trying again in {wait}"));
                }
                tokio::time::sleep(wait).await;
                (pause, polls) = (LONGEST_PAUSE.min(pause * 2), true);
                continue;
            }
        };
        outages = 0;
        if (deliverer.record(None)?.obstacle).is_some_and(|it| it.starts_with(OUTAGE)) {
            deliverer.set_obstacle(None, None)?;
        }
        // Beside a scheduler, each task that ends would have it ask about every pull request.
        let always_polls = until != Until::Dropped || !pass.obstacles.is_empty();
        if standings.have_changed()? || pass.is_stale {
            // Lets an interrupt or the timeout in.
            futures_lite::future::yield_now().await;
            (pause, polls) = (FIRST_PAUSE, pass.is_stale || always_polls);
            continue;
        }
        let is_over = match until {
            Until::Settled => pass.active.is_empty(),
            Until::Pushed => pass.active.len() == pass.waiting,
            Until::Merged => pass.active.is_empty() && pass.in_review == 0,
            Until::Dropped => false,
        };
        if is_over {
            return Ok(pass);
        }

        pause = if has_news {
            FIRST_PAUSE
        } else {
            LONGEST_PAUSE.min(pause * 3 / 2)
        };
        let needs_forge = until == Until::Merged || pass.waiting > 0 || !pass.obstacles.is_empty();
        let next_poll = needs_forge.then(|| Instant::now() + pause);
        polls = loop {
            let wake_on = WakeConditions {
                retry_after: next_poll.map(|at| at - Instant::now()),
                ..WakeConditions::default()
            };
            watch
                .changed_or_woken(pass.active.iter().copied(), &wake_on)
                .await?;
            show_news()?;
            if next_poll.is_some_and(|at| at <= Instant::now()) {
                break true;
            } else if standings.have_changed()? {
                break always_polls;
            }
        };
    }
}

/// What a pass depends on of each task. The many other changes, such as counts of tokens, call for none.
struct Standings<'a> {
    deliverer: &'a Deliverer<'a>,
    seen: u64,
    tasks: HashMap<SubjectId, (Option<Position>, [bool; 2])>,
}

impl<'a> Standings<'a> {
    fn new(deliverer: &'a Deliverer<'a>) -> Result<Self> {
        Ok(Self {
            deliverer,
            seen: deliverer.services.store.log_position()?,
            tasks: HashMap::new(),
        })
    }

    /// Whether one has changed since the last call. It reads only the tasks that were written to.
    fn have_changed(&mut self) -> Result<bool> {
        self.deliverer.services.store.read(|view| {
            let (written, mut have_changed) = (view.changed_after(self.seen)?, false);
            self.seen = view.log_position()?;
            let folders = ["task", "worker"].map(|kind| format!("{kind}/{}/", self.deliverer.run));
            for key in written {
                let Some(subject) = view
                    .get(key)?
                    .filter(|it| folders.iter().any(|name| it.name.starts_with(name)))
                else {
                    continue;
                };
                let task = store::load(view, &subject)?;
                let is_still = task.state().has_ended()
                    || task.is_held_up()
                    || task.is_blocked()
                    || task.awaits_pick();
                let asks = task.activity().is_some_and(|it| !it.asks.is_empty());
                let now = (
                    is_still.then(|| task.position()),
                    [asks, task.has_fanned_out()],
                );
                have_changed |= self.tasks.get(&key) != Some(&now);
                self.tasks.insert(key, now);
            }
            Ok(have_changed)
        })
    }
}
