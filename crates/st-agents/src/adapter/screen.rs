//! Finds phrases on an agent's screen.

use crate::lines::last_lines;

/// A screen that waits for a person.
pub(crate) struct Dialog {
    /// Any of these phrases gives it away.
    pub(super) signs: &'static [&'static str],
    /// Completes a sentence that starts with the agent's name.
    pub(crate) why: &'static str,
}

impl Dialog {
    pub(crate) fn is_on(&self, screen: &str) -> bool {
        shows(screen, self.signs)
    }
}

/// Looks only at the foot of the screen, since the conversation above it may quote anything.
pub(super) fn foot_shows(screen: &str, phrases: &[&str]) -> bool {
    shows(&last_lines(screen, 4), phrases)
}

/// Ignores case, and spacing too, because a narrow pane wraps phrases.
pub(super) fn shows(screen: &str, phrases: &[&str]) -> bool {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
    let screen = squeeze(screen);
    phrases
        .iter()
        .any(|phrase| screen.contains(&squeeze(phrase)))
}
