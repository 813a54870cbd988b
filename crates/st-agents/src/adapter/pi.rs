//! pi. Headless it prints events; in a window, an extension appends the same events to the feed.
//! It has no permission system.

use serde_json::{Value, json};

use super::{Adapter, Dialog, Invocation, Mode, Progress, Reader, Request, screen};
use super::{count, items, prose, text, utf8};
use crate::folder::FEED;
use crate::{Result, Tokens, hook};

/// Only forwards; `feed` is defined before it.
const EXTENSION: &str = r#"
import { appendFileSync } from "node:fs";
const tell = (event) => appendFileSync(feed, JSON.stringify(event) + "\n");
export default (pi) => {
  pi.on("agent_start", (_, { sessionManager }) => {
    tell({ type: "session", id: sessionManager.getSessionId() });
    tell({ type: "agent_start" });
  });
  pi.on("message_end", (event) => { if (event.message.role !== "user") tell(event); });
  pi.on("agent_end", () => tell({ type: "agent_end" }));
};
"#;

pub(crate) struct Pi;

impl Adapter for Pi {
    fn package(&self) -> &'static str {
        "@mariozechner/pi-coding-agent"
    }

    fn prepare(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<()> {
        let launch = request.launch;
        // The prompt goes first, where no flag of the user's can take it for its value.
        match request.mode {
            Mode::Headless => invocation.args(["--print", "--mode", "json"]),
            Mode::Window => {
                let feed = json!(utf8(&request.folder.file(FEED))?);
                let source = format!("const feed = {feed};{EXTENSION}");
                invocation.args([request.prompt]);
                invocation.option("--extension", Some(request.folder.write("st.js", source)?));
            }
        }
        if let Some(command) = request.edit_command()? {
            let extension = request
                .folder
                .write("st-edits.js", hook::pi_extension(&command))?;
            invocation.option("--extension", Some(extension));
        }
        invocation.option("--model", launch.model.as_ref());
        invocation.option("--session", launch.resume.as_ref());
        invocation.args(&launch.extra_args);
        Ok(())
    }

    fn reader(&self, mode: Mode) -> Box<dyn Reader> {
        Box::new(Events(mode))
    }

    fn opening_dialogs(&self) -> &'static [Dialog] {
        &[
            Dialog {
                signs: &[
                    "No API key found",
                    "No models available",
                    "No model selected",
                ],
                why: "asks you to log in",
            },
            Dialog {
                signs: &["Fork this session"],
                why: "asks whether to fork the session",
            },
        ]
    }

    fn shows_dialog(&self, screen: &str) -> bool {
        // A menu takes the input box's place between the last two rules, and has a margin.
        let lines: Vec<_> = screen.lines().collect();
        let mut parts = lines.rsplitn(3, |line| line.ends_with("────") && line.starts_with("────"));
        match (parts.nth(1), parts.next()) {
            (Some(inside), Some(_)) => {
                matches!(inside, ["", _, ..]) || screen::shows(&inside.concat(), &["esc to cancel"])
            }
            _ => false,
        }
    }
}

struct Events(Mode);

impl Reader for Events {
    fn read(&mut self, event: &Value, progress: &mut Progress) {
        let message = &event["message"];
        match (text(&event["type"]), text(&message["role"])) {
            ("session", _) => progress.session(&event["id"]),
            ("agent_start", _) => progress.begin_turn(),
            ("message_end", "assistant") => on_reply(message, progress),
            ("message_end", "toolResult") => progress.tool_output(&prose(&message["content"])),
            ("agent_end", _) if self.0 == Mode::Headless => {}
            // After an error pi may try again by itself.
            ("agent_end", _) if progress.error.is_some() => progress.idle_soon(),
            ("agent_end", _) => progress.idle(),
            _ => {}
        }
    }
}

fn on_reply(message: &Value, progress: &mut Progress) {
    progress.status.usage += Tokens {
        input: count(message, &["/usage/input", "/usage/cacheWrite"]),
        output: count(message, &["/usage/output"]),
        cached: count(message, &["/usage/cacheRead"]),
    };
    progress.say(&prose(&message["content"]));
    for block in items(&message["content"]) {
        if block["type"] == "toolCall" {
            progress.tool(text(&block["name"]), &block["arguments"]);
        }
    }
    match text(&message["stopReason"]) {
        reason @ ("error" | "aborted") => {
            progress.fail(message["errorMessage"].as_str().unwrap_or(reason));
        }
        _ => progress.error = None,
    }
}
