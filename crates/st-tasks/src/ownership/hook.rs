//! The first layer: the agent's own hook, which refuses an edit in words that the model can act on.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use st_agents::{Adopted, LAUNCH_MARK};

use super::bounds::{Bounds, Zone};
use super::hard_links::HardLinks;
use super::recorder::Recorder;
use super::refusals::Layer;
use crate::model::{Error, IoContext, Result};
use crate::sys::{Home, relative};

const ADVICE: &str = "Do not work around this, with the shell or in any other way. Do the rest of \
    your task, say in your answer what you needed to change and why, and ask the coordinator.";

/// Decides on the tool call in `input`, for a process that was started with
/// [`crate::HOOK_COMMAND`]. Pass it the further arguments. It gives the reason if it refuses.
pub fn edit_hook(args: &[OsString], mut input: impl Read) -> Option<String> {
    let mut call = Vec::new();
    let read = input.read_to_end(&mut call).doing("read the hook's input");
    let file = match args {
        [file] => Ok(file.into()),
        [_, home] => Ok(adopted_bounds(home.as_ref())?),
        _ => Err(Error::NotAWorker),
    };
    let decision = read
        .and(file)
        .and_then(|file: PathBuf| decide(&file, &call));
    decision.unwrap_or_else(|why| {
        Some(format!(
            "st refused this edit, because it cannot check it: {why}. {ADVICE}"
        ))
    })
}

/// The bounds of the adopted worker in the caller's pane, for the hook that `st setup` installs. An
/// agent that `st` launched gets none, since it has a hook of its own.
fn adopted_bounds(home: &Path) -> Option<PathBuf> {
    let key = Adopted::key_of_caller().filter(|_| std::env::var_os(LAUNCH_MARK).is_none())?;
    let homes = std::env::var_os("ST_HOME")
        .map(PathBuf::from)
        .into_iter()
        .chain([home.into()]);
    let mut links = homes.map(|home| Home::at(&home).pane(&key));
    links.find(|link| link.is_symlink())
}

fn decide(file: &Path, call: &[u8]) -> Result<Option<String>> {
    let mut bounds = Bounds::load(file)?;
    if bounds.guarded().is_empty() {
        return Ok(None);
    }
    let mut refused = Vec::new();
    for path in st_agents::hook::edited_paths(call)? {
        let path = soft_canonicalize::soft_canonicalize(&path).at("resolve", &path)?;
        refused.extend(match bounds.zone(&path, false) {
            Zone::Foreign | Zone::OffLimits => Some(path),
            _ => HardLinks::default().forbidden(&mut bounds, &path),
        });
    }
    if refused.is_empty() {
        return Ok(None);
    } else if bounds.reader {
        let why =
            "st refused this edit. You are here to read and to answer, and may change no file.";
        return Ok(Some(why.to_owned()));
    }
    // The edit stays refused even if this cannot be recorded.
    let owners = Recorder::record_now(&bounds, &refused, Layer::Hook).unwrap_or_default();
    let mut lines = Vec::new();
    for (index, path) in refused.iter().enumerate() {
        let owners = Vec::from_iter(
            owners
                .get(index)
                .into_iter()
                .flatten()
                .map(ToString::to_string),
        );
        let shown = relative(path, &bounds.dir);
        lines.push(match (path.starts_with(&bounds.root), owners.is_empty()) {
            (false, _) => format!(
                "{} is in the user's checkout or another worktree. Your own copy of the project is {}.",
                path.display(),
                bounds.root.display()
            ),
            (true, true) => format!("{} is not yours, and no other worker owns it.", shown.display()),
            (true, false) => format!("{} belongs to {}.", shown.display(), owners.join(" and ")),
        });
    }
    let owns = if bounds.owns.is_empty() {
        "every file in your worktree".to_owned()
    } else {
        bounds.owns.join(", ")
    };
    let (lines, id) = (lines.join(" "), &bounds.id);
    Ok(Some(format!(
        "st refused this edit. {lines} You are the worker {id}, and own {owns}. {ADVICE}"
    )))
}
