//! Tells an agent that has gone silent from one that waits for a long command.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use nix::unistd::Pid;

use crate::folder::Folder;
use crate::{Agent, processes};

/// How often the children are looked at within one limit.
const SAMPLES: u32 = 4;

/// A child is busy if it takes more than one part in this many of a core. An idle server takes less.
const BUSY_SHARE: u32 = 50;

/// Times how long a launch has had no output and no busy child.
pub(crate) struct Silence {
    pub(crate) limit: Duration,
    folder: Folder,
    session: Pid,
    /// The name of a CLI's own processes, whose spinners and timers are no sign of work.
    cli: Option<String>,
    since: Instant,
    /// When the children were last looked at, and the processor time of each.
    sample: Option<(Instant, HashMap<Pid, Duration>)>,
}

impl Silence {
    pub(crate) fn new(limit: Duration, agent: &Agent, folder: &Folder, session: Pid) -> Self {
        let name = agent
            .program()
            .rsplit('/')
            .next()
            .filter(|_| agent.has_sessions());
        Self {
            limit,
            folder: folder.clone(),
            session,
            cli: name.map(String::from),
            since: Instant::now(),
            sample: None,
        }
    }

    pub(crate) fn reset(&mut self) {
        (self.since, self.sample) = (Instant::now(), None);
    }

    /// How long until [`has_lasted`](Self::has_lasted) is worth asking.
    pub(crate) fn due_in(&self) -> Duration {
        let last = self.sample.as_ref().map_or(self.since, |(at, _)| *at);
        (self.limit / SAMPLES).saturating_sub(last.elapsed())
    }

    pub(crate) fn has_lasted(&mut self) -> bool {
        if !self.due_in().is_zero() {
            return false;
        }
        let now = processes::processor_times(&self.folder, self.session, self.cli.as_deref());
        let is_busy = self.sample.as_ref().map(|(at, before)| {
            let used = now.iter().map(|(pid, time)| {
                time.saturating_sub(before.get(pid).copied().unwrap_or_default())
            });
            used.sum::<Duration>() > at.elapsed() / BUSY_SHARE
        });
        self.sample = Some((Instant::now(), now));
        if is_busy == Some(true) {
            self.since = Instant::now();
        }
        // It takes two samples to know, as after this process has been suspended.
        is_busy.is_some() && self.since.elapsed() >= self.limit
    }
}
