//! Gets a user's text to an agent unchanged: directly if the argument, stdin or paste can carry it,
//! and otherwise as a sentence that names a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::Context;
use crate::{Error, Result};

/// The largest prompt file or message that is accepted: 8 MiB.
pub const MAX_PROMPT_BYTES: usize = 8 * 1024 * 1024;
/// Linux refuses a single argument of 128 KiB.
pub(crate) const MAX_ARGUMENT: usize = 120_000;
/// More would not fit a model's context, and Claude Code refuses it. From a file, an agent can read
/// it in parts.
pub(crate) const MAX_INLINE: usize = 1536 * 1024;

/// Whether `text` holds control characters other than those `allowed`.
pub(crate) fn has_controls(text: &str, allowed: &str) -> bool {
    text.contains(|c: char| c.is_control() && !allowed.contains(c))
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| {
            file.take(MAX_PROMPT_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .context("read", path)?;
    check_size(&bytes, path.display())?;
    Ok(bytes)
}

pub(crate) fn check_size(bytes: &[u8], what: impl std::fmt::Display) -> Result<()> {
    if bytes.len() > MAX_PROMPT_BYTES {
        let limit = MAX_PROMPT_BYTES >> 20;
        return Err(Error::Invalid(format!(
            "{what} is larger than the limit of {limit} MiB"
        )));
    }
    Ok(())
}

/// The prompt as text, if it is UTF-8 without NUL and at most `limit` bytes long.
pub(crate) fn as_text(bytes: &[u8], limit: usize) -> Option<&str> {
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|text| text.len() <= limit && !text.contains('\0'));
    text.map(|text| text.trim_start_matches('\u{feff}'))
}

/// Puts a line before text that a CLI would take for a flag, a subcommand, a slash command, a
/// shell escape or a file.
pub(crate) fn prefix_if_special(text: &str) -> String {
    let special = |first: char| first.is_whitespace() || "-/!@#$&?".contains(first);
    if text.starts_with(special) || !text.trim().contains(char::is_whitespace) {
        format!("From the user:\n\n{text}")
    } else {
        text.to_owned()
    }
}

pub(crate) fn refer_to_file(file: &Path) -> String {
    let file = file.display();
    format!("Your instructions are in the file {file} . Read all of it, then do what it says.")
}
