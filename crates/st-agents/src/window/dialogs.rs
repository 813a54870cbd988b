//! Recognises dialogs on an agent's screen. They are only reported, never answered.

use std::time::{Duration, Instant};

use crate::adapter::{Adapter, Progress};
use crate::status::Phase;
use crate::{Agent, Pane};

/// An agent that has not begun its first turn by now is assumed to show a dialog that we do not
/// know.
const TIMEOUT: Duration = Duration::from_secs(90);
/// The interval between checks grows with the wait, up to [`MAX_INTERVAL`].
const MIN_INTERVAL: Duration = Duration::from_millis(400);
const MAX_INTERVAL: Duration = Duration::from_secs(10);
const UNKNOWN: &str = "shows a dialog";

/// Polls the screen while hooks report nothing: before the first turn, and from a permission prompt
/// until no prompt is left.
pub(super) struct DialogDetector {
    agent: Agent,
    phase: Phase,
    since: Instant,
    next: Option<Instant>,
    /// What the last check found. A dialog is reported only after two checks in a row, so that one
    /// that merely flashes by is not.
    found: Option<&'static str>,
}

impl DialogDetector {
    pub(super) fn new(agent: Agent) -> Self {
        let since = Instant::now();
        let next = agent.has_sessions().then_some(since);
        Self {
            agent,
            phase: Phase::Starting,
            since,
            next,
            found: None,
        }
    }

    pub(super) fn next_check(&self) -> Option<Instant> {
        self.next
    }

    pub(super) fn check_if_due(&mut self, pane: &Pane, progress: &mut Progress) {
        let Some(adapter) = self.agent.adapter() else {
            return;
        };
        let now = Instant::now();
        if self.phase != progress.status.phase {
            let should_check = match (&self.phase, &progress.status.phase) {
                (_, Phase::NeedsPerson(_)) => progress.in_turn,
                // The hook may be about another tool, or another prompt may have been queued.
                (Phase::NeedsPerson(_), Phase::Working) => true,
                _ => false,
            };
            self.phase = progress.status.phase.clone();
            (self.since, self.next, self.found) =
                (now, should_check.then_some(now + MIN_INTERVAL), None);
        }
        if self.next.is_none_or(|next| now < next) {
            return;
        }
        self.next = Some(now + (self.since.elapsed() / 8).clamp(MIN_INTERVAL, MAX_INTERVAL));
        let Ok(screen) = pane.screen() else { return };
        if self.phase == Phase::Starting {
            return self.check_before_first_turn(adapter, &screen, progress);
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
            // The prompt was never recognised, so its closing will not be either. The next hook
            // updates the state.
            (_, None, None) if self.since.elapsed() > TIMEOUT => self.next = None,
            _ => {}
        }
    }

    fn ask(&self, why: &str, progress: &mut Progress) {
        progress.ask(format!("{} {why}", self.agent.name()));
    }

    fn check_before_first_turn(
        &mut self,
        adapter: &dyn Adapter,
        screen: &str,
        progress: &mut Progress,
    ) {
        let known = adapter
            .opening_dialogs()
            .iter()
            .find(|dialog| dialog.is_on(screen));
        let unknown = adapter.shows_dialog(screen).then_some(UNKNOWN);
        let found = known.map(|dialog| dialog.why).or(unknown);
        let why = match found {
            Some(why) if self.found == found => why,
            None if self.since.elapsed() > TIMEOUT => "has not begun its task; see its window",
            _ => return self.found = found,
        };
        self.ask(why, progress);
    }
}
