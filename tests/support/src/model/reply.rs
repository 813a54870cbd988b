//! Turns a script's action into a call of a tool that this agent offers.

use serde_json::{Value, json};

use super::request::Tools;
use super::turn::Action;

/// What the model answers, in no API's format yet.
pub(super) enum Reply {
    Text(String),
    /// `input` is a string only for a free-form tool, such as Codex's `apply_patch`.
    Call {
        name: String,
        input: Value,
    },
    Error {
        status: u16,
        message: String,
    },
}

impl Reply {
    /// A fault in the test. Status 400, because clients do not retry it.
    pub(super) fn fault(message: impl std::fmt::Display) -> Self {
        Self::Error {
            status: 400,
            message: format!("scripted model: {message}"),
        }
    }

    pub(super) fn to(action: &Action, tools: &Tools) -> Self {
        let reply = match action {
            Action::Say(text) => Some(Self::Text(text.clone())),
            Action::Tool { name, input } => Some(Self::Call {
                name: name.clone(),
                input: input.clone(),
            }),
            Action::Error { status, message } => Some(Self::Error {
                status: *status,
                message: message.clone(),
            }),
            Action::Shell(command) => shell(tools, command),
            Action::Read { path } => call(tools, &["Read", "read"], &[(PATH, json!(path))])
                .or_else(|| shell(tools, &shlex::try_join(["cat", path]).ok()?)),
            Action::Write { path, content } => {
                let fields = [(PATH, json!(path)), (&["content"], json!(content))];
                call(tools, &["Write", "write"], &fields).or_else(|| {
                    patch(
                        tools,
                        &format!("Add File: {path}\n{}", signed('+', content)),
                    )
                })
            }
            Action::Edit { path, old, new } => {
                let fields = [
                    (PATH, json!(path)),
                    (&["old_string", "oldString", "oldText"], json!(old)),
                    (&["new_string", "newString", "newText"], json!(new)),
                    (&["edits"], json!([{"oldText": old, "newText": new}])),
                ];
                let lines = signed('-', old) + &signed('+', new);
                call(tools, &["Edit", "edit"], &fields)
                    .or_else(|| patch(tools, &format!("Update File: {path}\n@@\n{lines}")))
            }
        };
        reply
            .unwrap_or_else(|| Self::fault(format!("none of {:?} can do {action:?}", tools.keys())))
    }
}

const PATH: &[&str] = &["file_path", "filePath", "path"];

/// Calls the first offered tool of `names`, giving each value under the spelling it knows.
fn call(tools: &Tools, names: &[&str], values: &[(&[&str], Value)]) -> Option<Reply> {
    let (name, fields) = names.iter().find_map(|name| tools.get_key_value(*name))?;
    let input = fields.iter().filter_map(|field| {
        let (_, value) = values
            .iter()
            .find(|(spellings, _)| spellings.contains(&field.as_str()))?;
        Some((field.clone(), value.clone()))
    });
    Some(Reply::Call {
        name: name.clone(),
        input: Value::Object(input.collect()),
    })
}

fn shell(tools: &Tools, command: &str) -> Option<Reply> {
    call(
        tools,
        &["Bash", "bash", "exec_command", "shell_command"],
        &[
            (&["command", "cmd"], json!(command)),
            (&["description"], json!("Run a command")),
        ],
    )
}

fn patch(tools: &Tools, hunk: &str) -> Option<Reply> {
    let patch = format!("*** Begin Patch\n*** {hunk}*** End Patch\n");
    match tools.get("apply_patch") {
        Some(fields) => Some(Reply::Call {
            name: "apply_patch".to_owned(),
            input: fields
                .first()
                .map_or(json!(patch), |field| json!({field: patch})),
        }),
        // For a model that it does not know, Codex takes patches through its shell tool.
        None if tools.contains_key("exec_command") => {
            shell(tools, &format!("apply_patch <<'PATCH'\n{patch}PATCH"))
        }
        None => None,
    }
}

fn signed(sign: char, text: &str) -> String {
    text.lines().map(|line| format!("{sign}{line}\n")).collect()
}
