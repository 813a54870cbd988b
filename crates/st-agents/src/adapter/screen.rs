//! Finds phrases on an agent's screen.

use crate::lines::last_lines;

/// A screen that waits for a person.
pub(crate) struct Dialog {
    /// The dialog is showing if any of these is on the screen.
    pub(super) phrases: &'static [&'static str],
    /// Completes a sentence that starts with the agent's name.
    pub(crate) why: &'static str,
}

impl Dialog {
    pub(crate) fn is_on(&self, screen: &str) -> bool {
        shows(screen, self.phrases)
    }
}

/// Looks only at the last lines of the screen, since the conversation above may quote anything.
pub(super) fn bottom_shows(screen: &str, phrases: &[&str]) -> bool {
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
