//! Sends a message to an agent in a window: one bracketed paste and Enter, and only while the
//! keys are known to reach its input box.

use std::thread;
use std::time::{Duration, SystemTime};

use super::{Window, wait_until};
use crate::folder::{Folder, STATUS};
use crate::status::{Phase, Status};
use crate::{Agent, Error, Result, prompt};

const MAX_PASTE: usize = 64 * 1024;
/// A program that reads whole lines loses the rest of a longer one in the terminal's buffer, which
/// holds 1024 bytes on macOS.
const MAX_TERMINAL_LINE: usize = 1000;
/// Agents treat an Enter that follows a paste too closely as part of the paste.
const PAUSE_BEFORE_ENTER: Duration = Duration::from_millis(300);

pub(crate) fn send(folder: &Folder, window: &Window, text: &str) -> Result<()> {
    // Whatever command the script is at would get the keys.
    if window.agent.runs_script() {
        return Err(Error::CannotSend);
    }
    prompt::check_size(text.as_bytes(), "the message")?;
    if text.trim().is_empty() {
        return Err(Error::Invalid("the message is empty".into()));
    }
    // Two senders must not mix their pastes.
    let _lock = folder.lock("send.lock")?;
    let pane = &window.pane;
    let (before, screen) = ready(folder, window)?;
    pane.paste(&pasteable(folder, &window.agent, text)?)?;
    wait_until(Duration::from_secs(3), || {
        pane.screen().ok().is_none_or(|now| now != screen)
    });
    thread::sleep(PAUSE_BEFORE_ENTER);
    ready(folder, window)?;
    pane.press_enter()?;

    // An idle agent shows that it took the message by starting a turn. A busy machine can still
    // swallow the Enter, and another one in an empty box does nothing.
    let taken = || {
        folder
            .load::<Status>(STATUS)
            .ok()
            .flatten()
            .is_none_or(|now| now != before)
    };
    for _ in 0..3 {
        if before.phase != Phase::Idle || wait_until(Duration::from_secs(4), taken) {
            return Ok(());
        }
        ready(folder, window)?;
        pane.press_enter()?;
    }
    Err(Error::AtDialog(
        "the message was pasted, but no turn began; see its window".into(),
    ))
}

/// The status and the screen, if keys would reach the conversation.
fn ready(folder: &Folder, window: &Window) -> Result<(Status, String)> {
    let screen = window.pane.screen()?;
    let status: Status = folder.load(STATUS)?.unwrap_or_default();
    let adapter = window.agent.adapter();
    let at_dialog = adapter.is_some_and(|adapter| adapter.shows_dialog(&screen));
    match &status.phase {
        Phase::Exited(_) => Err(Error::PaneGone(window.pane.id().to_owned())),
        Phase::Starting => Err(Error::AtDialog("it has not started its first turn".into())),
        Phase::NeedsPerson(why) => Err(Error::AtDialog(why.clone())),
        _ if at_dialog => Err(Error::AtDialog("a dialog is open".into())),
        Phase::Working | Phase::Idle => Ok((status, screen)),
    }
}

/// The message itself if a paste carries it intact, or else a sentence that names a file with it.
fn pasteable(folder: &Folder, agent: &Agent, text: &str) -> Result<String> {
    // Input boxes rewrite tabs and CRs, and an escape would end the paste.
    let intact = !prompt::has_controls(text, "\n") && text.len() <= MAX_PASTE;
    match agent.adapter() {
        // A message that ends like a dialog would be taken for one once it is on the screen.
        Some(adapter) if intact && !adapter.shows_dialog(text) => {
            // The space ends a last word that would open a completion menu or escape the Enter.
            return Ok(format!("{} ", prompt::prefix_if_special(text)));
        }
        None if intact && text.lines().all(|line| line.len() <= MAX_TERMINAL_LINE) => {
            return Ok(text.to_owned());
        }
        _ => {}
    }
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_micros();
    Ok(prompt::refer_to_file(
        &folder.write(&format!("message-{now}.md"), text)?,
    ))
}
