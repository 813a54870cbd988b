//! An agent's own hook for edits. It is a command that gets a tool call as JSON on its standard
//! input, and refuses it by exiting with 2, with the reason on its standard error.
//!
//! [`Launch::edit_hook`](crate::Launch::edit_hook) sets one for a launch, and [`Setup`] for every
//! session of an agent.

mod setup;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::adapter::utf8;
use crate::{Error, Result};
pub use setup::Setup;

/// The exit code that refuses.
const REFUSE: u8 = 2;

/// The editing tools of Claude Code, and Codex's.
pub(crate) const TOOLS: &str = "Edit|Write|MultiEdit|NotebookEdit|apply_patch";

/// JavaScript that runs the command `hook`, defined before it, and returns the reason if that
/// refuses.
const ASK: &str = r#"
import { spawnSync } from "node:child_process";
const refusal = (tool_name, tool_input, cwd) => {
  if (!["edit", "write", "multiedit", "patch", "apply_patch"].includes(tool_name)) return;
  const input = JSON.stringify({ tool_name, tool_input, cwd });
  const { status, stderr, error } = spawnSync("/bin/sh", ["-c", hook], { input, encoding: "utf8" });
  if (status !== 0) return stderr?.trim() || `st cannot check this edit: ${error ?? status}`;
};
"#;

const OPENCODE: &str = r#"export const StEdits = async ({ directory }) => ({
  "tool.execute.before": async ({ tool }, { args }) => {
    const reason = refusal(tool, args, directory);
    if (reason) throw new Error(reason);
  },
});
"#;

const PI: &str = r#"export default (pi) => {
  pi.on("tool_call", ({ toolName, input }, { cwd }) => {
    const reason = refusal(toolName, input, cwd);
    if (reason) return { block: true, reason };
  });
};
"#;

/// A command as a line for a shell.
pub(crate) fn line(argv: &[OsString]) -> Result<String> {
    let words = argv.iter().map(utf8).collect::<Result<Vec<_>>>()?;
    shlex::try_join(words).map_err(|error| Error::Invalid(format!("a hook's command: {error}")))
}

/// As [`line`], but any failure refuses the edit. Otherwise agents would go ahead after a crash.
pub(crate) fn strict_line(argv: &[OsString]) -> Result<String> {
    Ok(format!("{} || exit {REFUSE}", line(argv)?))
}

pub(crate) fn opencode_plugin(line: &str) -> String {
    format!("const hook = {};{ASK}{OPENCODE}", json!(line))
}

pub(crate) fn pi_extension(line: &str) -> String {
    format!("const hook = {};{ASK}{PI}", json!(line))
}

/// The absolute paths that the tool call in a hook's input would change. Links are not resolved.
pub fn edited_paths(input: &[u8]) -> Result<Vec<PathBuf>> {
    let invalid = |why: &dyn std::fmt::Display| Error::Invalid(format!("the hook's input {why}"));
    let call: Value =
        serde_json::from_slice(input).map_err(|why| invalid(&format!("is not JSON: {why}")))?;
    let field = |name: &str| call["tool_input"][name].as_str();
    let mut paths = Vec::from_iter(
        ["file_path", "notebook_path", "filePath"]
            .into_iter()
            .filter_map(field),
    );
    // pi also accepts a path written as `@path`.
    paths.extend(field("path").map(|path| path.strip_prefix('@').unwrap_or(path)));
    for patch in ["command", "patchText"].into_iter().filter_map(field) {
        paths.extend(patch.lines().filter_map(|line| {
            let (verb, path) = line.trim().strip_prefix("*** ")?.split_once(": ")?;
            matches!(verb, "Add File" | "Update File" | "Delete File" | "Move to")
                .then(|| path.trim())
        }));
    }
    if paths.is_empty() {
        return Err(invalid(&"names no file"));
    }
    let cwd = call["cwd"]
        .as_str()
        .map(Path::new)
        .filter(|cwd| cwd.is_absolute());
    let absolute = |path: &str| match (path.strip_prefix("~/").zip(std::env::home_dir()), cwd) {
        (Some((rest, home)), _) => Ok(home.join(rest)),
        (None, Some(cwd)) => Ok(cwd.join(path)),
        (None, None) if path.starts_with('/') => Ok(path.into()),
        (None, None) => Err(invalid(&"has a relative path and no working folder")),
    };
    paths.into_iter().map(absolute).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_patch_names_each_of_its_files_and_no_line_of_their_text(files in proptest::collection::vec(("(Add File|Update File|Delete File|Move to)", "[a-zé][a-z: ]{0,5}[a-z]"), 1..4)) {
            let section = |(verb, path): &(String, String)| format!("*** {verb}: {path}\r\n+*** Add File: other\n");
            let call = json!({"cwd": "/p", "tool_input": {"command": String::from_iter(files.iter().map(section))}});
            let expected = Vec::from_iter(files.iter().map(|(_, path)| Path::new("/p").join(path)));
            assert_eq!(edited_paths(call.to_string().as_bytes()).unwrap(), expected);
        }
    }
}
