//! Agents that are just a command: `sh`, and those from the user's config.

use std::ffi::{OsStr, OsString};

use super::Invocation;
use crate::folder::Folder;
use crate::{Error, Launch, Result, prompt};

const TASK_FILE: &str = "{task_file}";
const PROMPT: &str = "{prompt}";
const MODEL: &str = "{model}";

/// Runs a copy of the script without the BOM and CRLF that `sh` would take for part of a command.
pub(super) fn script(
    launch: &Launch,
    folder: &Folder,
    script: &[u8],
    invocation: &mut Invocation,
) -> Result<()> {
    let script = script.strip_prefix("\u{feff}".as_bytes()).unwrap_or(script);
    let lines = script.split(|&byte| byte == b'\n');
    let lines: Vec<_> = lines
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
        .collect();
    invocation.args(&launch.extra_args);
    invocation.args([folder.write("script.sh", lines.join(&b'\n'))?]);
    Ok(())
}

pub(super) fn custom(
    launch: &Launch,
    args: &[String],
    prompt: &[u8],
    invocation: &mut Invocation,
) -> Result<()> {
    let args = || args.iter().chain(&launch.extra_args);
    let uses = |placeholder| args().any(|arg| arg.contains(placeholder));
    if uses(MODEL) && launch.model.is_none() {
        let name = launch.agent.name();
        let fault = format!("the command of agent `{name}` uses {MODEL}, but no model was given");
        return Err(Error::Invalid(fault));
    }
    if !uses(TASK_FILE) && !uses(PROMPT) {
        invocation.stdin = Some(launch.prompt_file.clone().into());
    }
    let reference = prompt::refer_to_file(&launch.prompt_file);
    let values = [
        (TASK_FILE, launch.prompt_file.as_os_str()),
        (
            PROMPT,
            prompt::as_text(prompt, prompt::MAX_ARGUMENT)
                .unwrap_or(&reference)
                .as_ref(),
        ),
        (MODEL, launch.model.as_deref().unwrap_or_default().as_ref()),
    ];
    invocation.args(args().map(|arg| fill(arg, &values)));
    Ok(())
}

/// Fills placeholders in one pass, so that one inside a value stays text.
fn fill(mut template: &str, values: &[(&str, &OsStr)]) -> OsString {
    let mut filled = OsString::new();
    while let Some((at, name, value)) = values
        .iter()
        .filter_map(|&(name, value)| Some((template.find(name)?, name, value)))
        .min()
    {
        filled.push(&template[..at]);
        filled.push(value);
        template = &template[at + name.len()..];
    }
    filled.push(template);
    filled
}
