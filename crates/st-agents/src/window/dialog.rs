//! Recognises dialogs on an agent's screen. Nothing here, or anywhere, answers one.

use std::time::{Duration, Instant};

use crate::adapter::{Adapter, Progress};
use crate::lines::last_lines;
use crate::status::Phase;
use crate::{Agent, Pane};

/// An agent that has not begun by now is taken to be at a dialog that we do not know.
const PATIENCE: Duration = Duration::from_secs(45);

/// Whether keys would go to a dialog. Only the foot of the screen counts, since the conversation
/// above it may quote anything.
pub(super) fn is_showing(adapter: &dyn Adapter, screen: &str) -> bool {
    shows(&last_lines(screen, 3), adapter.dialog_footers())
}

/// Ignores spacing, because a narrow pane wraps phrases.
fn shows(screen: &str, phrases: &[&str]) -> bool {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let screen = squeeze(screen);
    phrases
        .iter()
        .any(|phrase| screen.contains(&squeeze(phrase)))
}

/// Looks at the screen in the two spells of which hooks tell nothing: before the first turn, and
/// from a permission prompt until its answer.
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
            self.phase = progress.status.phase.clone();
            let prompted = matches!(self.phase, Phase::NeedsPerson(_)) && progress.status.turns > 0;
            (self.since, self.next, self.found) = (now, prompted.then_some(now), None);
        }
        if self.next.is_none_or(|next| now < next) {
            return;
        }
        let pause =
            (self.since.elapsed() / 8).clamp(Duration::from_millis(400), Duration::from_secs(10));
        self.next = Some(now + pause);
        let Ok(screen) = pane.screen() else { return };
        if self.phase == Phase::Starting {
            self.look_for_opening(adapter, &screen, progress);
        } else if is_showing(adapter, &screen) {
            self.found = Some("a permission prompt");
        } else if self.found.is_some() {
            progress.work();
        } else if self.since.elapsed() > PATIENCE {
            // A prompt that was never seen cannot be seen to go. The next hook will tell.
            self.next = None;
        }
    }

    fn look_for_opening(&mut self, adapter: &dyn Adapter, screen: &str, progress: &mut Progress) {
        let known = adapter
            .opening_dialogs()
            .iter()
            .find(|dialog| shows(screen, dialog.signs));
        let unknown = is_showing(adapter, screen).then_some("shows a dialog");
        let found = known.map(|dialog| dialog.why).or(unknown);
        let why = match found {
            Some(why) if self.found == found => why,
            None if self.since.elapsed() > PATIENCE => "has not begun its task; see its window",
            _ => return self.found = found,
        };
        progress.ask(format!("{} {why}", self.agent.name()));
    }
}
