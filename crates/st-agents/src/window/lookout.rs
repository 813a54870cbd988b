//! Recognises dialogs on an agent's screen. Nothing here, or anywhere, answers one.

use std::time::{Duration, Instant};

use crate::adapter::{Adapter, Progress};
use crate::status::Phase;
use crate::{Agent, Pane};

/// An agent that has not begun by now is taken to be at a dialog that we do not know.
const PATIENCE: Duration = Duration::from_secs(90);
/// The pause between looks grows with the wait, from the first of these to the second.
const QUICKEST: Duration = Duration::from_millis(400);
const SLOWEST: Duration = Duration::from_secs(10);
const UNKNOWN: &str = "shows a dialog";

/// Looks at the screen in the spells of which hooks tell nothing: before the first turn, and from a
/// permission prompt until none is left.
pub(super) struct Lookout {
    agent: Agent,
    phase: Phase,
    since: Instant,
    next: Option<Instant>,
    /// What the last look found. It takes two in a row, so that a screen in passing is not told.
    found: Option<&'static str>,
}

impl Lookout {
    pub(super) fn new(agent: Agent) -> Self {
        let since = Instant::now();
        let next = agent.converses().then_some(since);
        Self {
            agent,
            phase: Phase::Starting,
            since,
            next,
            found: None,
        }
    }

    pub(super) fn next_look(&self) -> Option<Instant> {
        self.next
    }

    pub(super) fn look_if_due(&mut self, pane: &Pane, progress: &mut Progress) {
        let Some(adapter) = self.agent.adapter() else {
            return;
        };
        let now = Instant::now();
        if self.phase != progress.status.phase {
            let look = match (&self.phase, &progress.status.phase) {
                (_, Phase::NeedsPerson(_)) => progress.in_turn,
                // The hook may be about another tool, or another prompt may have been queued.
                (Phase::NeedsPerson(_), Phase::Working) => true,
                _ => false,
            };
            self.phase = progress.status.phase.clone();
            (self.since, self.next, self.found) = (now, look.then_some(now + QUICKEST), None);
        }
        if self.next.is_none_or(|next| now < next) {
            return;
        }
        self.next = Some(now + (self.since.elapsed() / 8).clamp(QUICKEST, SLOWEST));
        let Ok(screen) = pane.screen() else { return };
        if self.phase == Phase::Starting {
            return self.look_for_opening(adapter, &screen, progress);
        }
        let found = adapter.shows_dialog(&screen).then_some(UNKNOWN);
        match (
            &self.phase,
            std::mem::replace(&mut self.found, found),
            found,
        ) {
            (Phase::Working, Some(_), Some(why)) => self.ask(why, progress),
            (Phase::Working, _, None) => self.next = None,
            (_, Some(_), None) => progress.work(),
            // A prompt that was never seen cannot be seen to go. The next hook will tell.
            (_, None, None) if self.since.elapsed() > PATIENCE => self.next = None,
            _ => {}
        }
    }

    fn ask(&self, why: &str, progress: &mut Progress) {
        progress.ask(format!("{} {why}", self.agent.name()));
    }

    fn look_for_opening(&mut self, adapter: &dyn Adapter, screen: &str, progress: &mut Progress) {
        let known = adapter
            .opening_dialogs()
            .iter()
            .find(|dialog| dialog.is_on(screen));
        let unknown = adapter.shows_dialog(screen).then_some(UNKNOWN);
        let found = known.map(|dialog| dialog.why).or(unknown);
        let why = match found {
            Some(why) if self.found == found => why,
            None if self.since.elapsed() > PATIENCE => "has not begun its task; see its window",
            _ => return self.found = found,
        };
        self.ask(why, progress);
    }
}
