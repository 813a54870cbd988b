//! How the hooks of an agent in a window pass its events to the helper.

use std::io::{self, Write};

use serde_json::{Map, Value};

use crate::Result;
use crate::adapter::timestamp;
use crate::error::Context;
use crate::folder::{Folder, HOOK_EVENTS};
use crate::lines::clip;

/// Appends the hook's input on stdin to the launch's events, without prompts and file contents.
pub(super) fn append_hook(folder: &Folder) -> Result<()> {
    let input = serde_json::from_reader(io::stdin().lock()).map_err(io::Error::from);
    let mut event: Map<String, Value> = input.context("read", "the hook's input")?;
    for bulky in ["prompt", "tool_response", "last_assistant_message"] {
        event.remove(bulky);
    }
    if let Some(Value::Object(input)) = event.get_mut("tool_input") {
        input.retain(|_, value| value.is_string());
        for value in input.values_mut() {
            *value = clip(value.as_str().unwrap_or_default(), 300).into();
        }
    }
    event.insert("timestamp".into(), timestamp().into());
    let line = format!("{}\n", Value::Object(event));
    folder
        .lock(HOOK_EVENTS)?
        .write_all(line.as_bytes())
        .context("write", folder.file(HOOK_EVENTS))
}
