//! pi. Headless it prints events; in a window, an extension appends the same events to a file. It
//! has no permission system. Both of its packages are supported: `@earendil-works/pi-coding-agent`, and the
//! earlier `@mariozechner/pi-coding-agent`, which knows neither trust nor `agent_settled`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Adapter, Dialog, Invocation, Mode, Progress, Reader, Request, screen};
use super::{CUT_OFF, Retry, count, items, prose, status_code, text, utf8};
use crate::folder::HOOK_EVENTS;
use crate::{Result, Tokens, hook};

/// An extension that only forwards events. `eventFile` is defined before it.
const EXTENSION: &str = r#"
import { appendFileSync } from "node:fs";
const append = (event) => appendFileSync(eventFile, JSON.stringify(event) + "\n");
export default (pi) => {
  pi.on("agent_start", (_, { sessionManager }) => {
    append({ type: "session", id: sessionManager.getSessionId() });
    append({ type: "agent_start" });
  });
  pi.on("message_end", (event) => { if (event.message.role !== "user") append(event); });
  pi.on("agent_end", (_, context) => append({ type: "agent_end", settles: "isProjectTrusted" in context }));
  pi.on("agent_settled", () => append({ type: "agent_settled" }));
};
"#;

/// The earlier pi sleeps in silence for as long as a server's `Retry-After` says. This extension reports such
/// answers from the model's server. `target`, a file or a descriptor, is defined before it.
const WAITS: &str = r#"
import { appendFileSync } from "node:fs";
export default (pi) => {
  let server;
  pi.on("agent_start", (_, { model }) => { server = model?.baseUrl; });
  const { fetch } = globalThis;
  globalThis.fetch = async (request, ...rest) => {
    const response = await fetch(request, ...rest);
    const { status, headers } = response;
    const seconds = Number(headers.get("retry-after"));
    if ((status === 429 || status >= 500) && seconds > 0 && `${request.url ?? request}`.startsWith(server)) {
      appendFileSync(target, JSON.stringify({ type: "retry_after", status, seconds }) + "\n");
    }
    return response;
  };
};
"#;

/// How long to wait for `agent_settled`, which a retry or a compaction may put off.
const SETTLE_LIMIT: Duration = Duration::from_secs(120);

pub(crate) struct Pi;

impl Adapter for Pi {
    fn package(&self) -> Option<&'static str> {
        Some("@earendil-works/pi-coding-agent")
    }

    fn prepare(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<()> {
        let launch = request.launch;
        // The prompt goes first, where no flag of the user's can take it for its value.
        let target = match request.mode {
            Mode::Headless => {
                invocation.args(["--print", "--mode", "json"]);
                json!(1)
            }
            Mode::Window => {
                let event_file = json!(utf8(&request.folder.file(HOOK_EVENTS))?);
                let source = format!("const eventFile = {event_file};{EXTENSION}");
                invocation.args([request.prompt]);
                invocation.option("--extension", Some(request.folder.write("st.js", source)?));
                event_file
            }
        };
        let waits = request
            .folder
            .write("st-waits.js", format!("const target = {target};{WAITS}"))?;
        invocation.option("--extension", Some(waits));
        if !request.user_passes(&["--approve", "-a", "--no-approve", "-na"]) {
            invocation.args(trust_flag(request, invocation));
        }
        if let Some(command) = request.edit_command()? {
            let extension = request
                .folder
                .write("st-edits.js", hook::pi_extension(&command))?;
            invocation.option("--extension", Some(extension));
        }
        invocation.option("--model", launch.model.as_ref());
        invocation.option("--thinking", launch.effort.as_ref());
        invocation.option("--session", launch.resume.as_ref());
        invocation.args(&launch.extra_args);
        Ok(())
    }

    fn reader(&self, mode: Mode) -> Box<dyn Reader> {
        Box::new(Events {
            mode,
            session: Value::Null,
        })
    }

    fn conversations(&self) -> Option<PathBuf> {
        Some(super::settings_folder("PI_CODING_AGENT_DIR", ".pi/agent")?.join("sessions"))
    }

    fn opening_dialogs(&self) -> &'static [Dialog] {
        &[
            Dialog {
                phrases: &["Trust project folder?"],
                why: "asks whether to trust this folder",
            },
            Dialog {
                phrases: &[
                    "No API key found",
                    "No models available",
                    "No model selected",
                ],
                why: "asks you to log in",
            },
            Dialog {
                phrases: &["Fork this session"],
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

/// Passes on the user's answer about the project, of which the agent's folder is a copy. Only a pi that has
/// these flags keeps such answers.
fn trust_flag(request: &Request<'_>, invocation: &Invocation) -> Option<&'static str> {
    let program = Path::new(&invocation.program).canonicalize().ok()?;
    let is_from = |scope: &str| program.components().any(|it| it.as_os_str() == scope);
    if request.launch.skip_permissions && is_from("@earendil-works") {
        return Some("--approve");
    }
    let usual = || Some(Path::new(invocation.variable("HOME")?).join(".pi/agent"));
    let settings = invocation
        .variable("PI_CODING_AGENT_DIR")
        .map(PathBuf::from)
        .or_else(usual)?;
    let answers: Value =
        serde_json::from_slice(&std::fs::read(settings.join("trust.json")).ok()?).ok()?;
    let project = request
        .launch
        .project_copy
        .as_ref()
        .filter(|_| !is_from("@mariozechner"))?
        .original
        .as_path();
    let is_trusted = project
        .ancestors()
        .find_map(|folder| answers[folder.to_str()?].as_bool())?;
    Some(if is_trusted {
        "--approve"
    } else {
        "--no-approve"
    })
}

struct Events {
    mode: Mode,
    /// It is reported with the first reply, before which pi has not saved the conversation.
    session: Value,
}

impl Reader for Events {
    fn read(&mut self, event: &Value, progress: &mut Progress) {
        let message = &event["message"];
        match (text(&event["type"]), text(&message["role"])) {
            ("session", _) => self.session = event["id"].clone(),
            // A retry begins like a turn.
            ("agent_start", _) if progress.status.retrying.is_some() => progress.work(),
            ("agent_start", _) => progress.begin_turn(),
            ("message_end", "assistant") => {
                progress.session(&self.session);
                on_reply(message, progress);
            }
            ("message_end", "toolResult") => progress.tool_output(&prose(&message["content"])),
            ("auto_retry_start", _) => progress.retry(Retry {
                error: text(&event["errorMessage"]),
                status: None,
                number: count(event, &["/attempt"]),
                wait: Duration::from_millis(count(event, &["/delayMs"])),
            }),
            ("retry_after", _) => progress.retry(Retry {
                error: &format!("{} from the model's server", event["status"]),
                status: status_code(&event["status"]),
                number: 1,
                wait: Duration::from_secs(count(event, &["/seconds"])),
            }),
            ("agent_end" | "agent_settled", _) if self.mode == Mode::Headless => {}
            ("agent_end", _) if event["settles"] == true => {
                progress.idle_at = Some(Instant::now() + SETTLE_LIMIT)
            }
            // After an error pi may try again by itself.
            ("agent_end", _) if progress.error.is_some() => progress.idle_soon(),
            ("agent_end" | "agent_settled", _) => progress.idle(),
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
    progress.model(&message["model"]);
    progress.pay(message["usage"]["cost"]["total"].as_f64());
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
        reason => {
            progress.recover();
            progress.unfinished = (reason == "length").then_some(CUT_OFF);
        }
    }
}
