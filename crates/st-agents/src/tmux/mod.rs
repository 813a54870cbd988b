//! Talking to tmux. Everything goes by id and as arguments, so that neither the user's options nor
//! the text of a title or path can change what a command means.

mod pane;
mod server;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::{Command, Stdio};

pub use self::pane::Pane;
pub use self::server::Tmux;
use tracing::debug;

use crate::error::Context;
use crate::{Error, LAUNCH_MARK, Result};

/// A tmux client for the server at `socket`, or for the user's default one.
fn client(socket: Option<&Path>) -> Command {
    let mut command = Command::new("tmux");
    // A client may start a server, which must neither carry a launch's mark nor hold on to a
    // worktree as its working folder.
    command
        .env_remove(LAUNCH_MARK)
        .env_remove("TMUX")
        .env_remove("TMUX_PANE")
        .current_dir("/");
    command
        .arg("-u")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    if let Some(socket) = socket {
        command.arg("-S").arg(socket);
    }
    command
}

/// Runs a client and gives what it printed.
fn run(command: &mut Command) -> Result<String> {
    run_with_input(command, None)
}

fn run_with_input(command: &mut Command, input: Option<&str>) -> Result<String> {
    if input.is_some() {
        command.stdin(Stdio::piped());
    }
    let spawned = command.spawn();
    // Text that is pasted goes through stdin, so the arguments hold no message.
    let args = Vec::from_iter(command.get_args().skip(1));
    let mut child = spawned
        .inspect_err(|error| debug!(%error, "tmux {args:?} did not start"))
        .context("run", "tmux")?;
    if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
        // If tmux stops reading, its exit status says why.
        let _ = stdin.write_all(input.as_bytes());
    }
    let output = child.wait_with_output().context("run", "tmux")?;
    debug!("tmux {args:?} ended with {}", output.status);
    if !output.status.success() {
        return Err(Error::Tmux(
            String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout)
        .trim_end_matches('\n')
        .to_owned())
}

/// Keeps a final `;` from ending the command.
fn literal(word: &OsStr) -> OsString {
    match word.as_bytes().strip_suffix(b";") {
        Some(start) => OsString::from_vec([start, br"\;"].concat()),
        None => word.to_owned(),
    }
}

/// A title for an argument that tmux expands as a format, and later draws with styles.
fn title(text: &str) -> OsString {
    let text = text
        .replace(char::is_control, " ")
        .replace("#[", "# [")
        .replace('#', "##");
    literal(text.as_ref())
}
