//! OpenCode. Headless it prints the parts of its messages; in a window, a plugin appends its
//! events, which hold the same parts, to a file.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};

use super::{Adapter, Dialog, Invocation, Mode, Progress, Reader, Request, screen};
use super::{CUT_OFF, Retry, count, status_code, text, utf8};
use crate::folder::HOOK_EVENTS;
use crate::prompt::has_controls;
use crate::status::Phase;
use crate::{Error, Interruption, LAUNCH_MARK, Result, Tokens, hook};

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
/// Set by the plugin, so that an OpenCode which the agent starts does not report as the agent.
pub(super) const OWNER: &str = "ST_OPENCODE_PID";
/// Before it loads any plugin OpenCode installs its plugin package, and offline npm's retries take
/// over a minute. Ours needs no package.
const RETRIES: &str = "npm_config_fetch_retries";

/// A plugin that only forwards events. `launch` is defined before it.
const PLUGIN: &str = r#"
import { appendFileSync } from "node:fs";
export const St = async ({ client }) => {
  const { env, pid } = process;
  if (env[launch.mark] !== launch.dir || (env[launch.owner] ??= `${pid}`) !== `${pid}`) return {};
  const append = (event) => appendFileSync(launch.eventFile, JSON.stringify(event) + "\n");
  const { resume } = launch;
  launch.resume = null;
  if (resume) setTimeout(() => client.session.promptAsync(resume));
  const wanted = /^(session\.(created|status|error)|message\.(part\.)?updated|permission|question)/;
  return { event: async ({ event }) => { if (wanted.test(event.type)) append(event); } };
};
"#;

/// Headless, OpenCode prints nothing while it waits to send a request again, for hours at a usage limit. This
/// plugin prints that, and which model answers. `launch` is defined before it.
const HEADLESS_PLUGIN: &str = r#"
export const St = async () => {
  const { env, pid, stdout } = process;
  if (env[launch.mark] !== launch.dir || (env[launch.owner] ??= `${pid}`) !== `${pid}`) return {};
  const print = (event) => stdout.write(JSON.stringify(event) + "\n");
  return { event: async ({ event: { type, properties } }) => {
    const { status, info } = properties ?? {};
    if (type === "session.status" && status?.type === "retry") print({ type, properties });
    if (type === "message.updated" && info?.modelID && info.modelID !== launch.model) {
      launch.model = info.modelID;
      print({ type, properties: { info: { modelID: launch.model } } });
    }
  } };
};
"#;

pub(crate) struct OpenCode;

impl Adapter for OpenCode {
    fn package(&self) -> Option<&'static str> {
        Some("opencode-ai")
    }

    fn prepare(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<()> {
        let launch = request.launch;
        let mut plugins = Vec::new();
        if let Some(command) = request.edit_command()? {
            plugins.push((request.folder).write("st-edits.js", hook::opencode_plugin(&command))?);
        }
        if invocation.variable(RETRIES).is_none() {
            invocation.set_variable(RETRIES, "0");
            plugins.push(request.folder.write(
                "st-retries.js",
                format!(
                    "export const StRetries = async () => (delete process.env.{RETRIES}, {{}});\n"
                ),
            )?);
        }
        plugins.push(write_plugin(request)?);
        match request.mode {
            Mode::Headless => invocation.args(["run", "--format", "json"]),
            Mode::Window if launch.resume.is_some() => {}
            Mode::Window => invocation.args([format!("--prompt={}", request.prompt)]),
        }
        let config = config(request, invocation, plugins)?;
        invocation.set_variable(CONFIG, config);
        invocation.args(launch.skip_permissions.then_some("--auto"));
        invocation.option("--model", launch.model.as_ref());
        // Its window has no such flag.
        let effort = launch
            .effort
            .as_ref()
            .filter(|_| request.mode == Mode::Headless);
        invocation.option("--variant", effort);
        invocation.option("--session", launch.resume.as_ref());
        invocation.args(&launch.extra_args);
        Ok(())
    }

    fn reader(&self, _: Mode) -> Box<dyn Reader> {
        Box::new(Events::default())
    }

    /// OpenCode puts the prompt into its input box, and submits it only if that changed nothing.
    fn carries(&self, prompt: &str, mode: Mode) -> bool {
        mode == Mode::Headless || !has_controls(prompt, "\n\t")
    }

    fn opening_dialogs(&self) -> &'static [Dialog] {
        &[Dialog {
            phrases: &["Connect a provider"],
            why: "asks you to log in",
        }]
    }

    fn shows_dialog(&self, screen: &str) -> bool {
        // A menu floats in the middle, with a lone `esc` in its corner.
        let has_corner = |line: &str| line.ends_with("    esc") || line.contains("    esc   ");
        screen.lines().any(has_corner)
            || screen::bottom_shows(screen, &["Allow once", "enter confirm", "esc dismiss"])
    }
}

fn write_plugin(request: &Request<'_>) -> Result<PathBuf> {
    // OpenCode ignores `--prompt` when it continues a session, so the plugin submits it.
    let is_window = request.mode == Mode::Window;
    let resume = request
        .launch
        .resume
        .as_ref()
        .filter(|_| is_window)
        .map(|session| {
            let mut body = json!({"parts": [{"type": "text", "text": request.prompt}]});
            let model = request
                .launch
                .model
                .as_ref()
                .and_then(|model| model.split_once('/'));
            if let Some((provider, model)) = model {
                body["model"] = json!({"providerID": provider, "modelID": model});
            }
            json!({"path": {"id": session}, "body": body})
        });
    let launch = json!({
        "mark": LAUNCH_MARK,
        "dir": utf8(request.folder.path())?,
        "eventFile": utf8(&request.folder.file(HOOK_EVENTS))?,
        "owner": OWNER,
        "resume": resume,
    });
    let plugin = if is_window { PLUGIN } else { HEADLESS_PLUGIN };
    request
        .folder
        .write("st.js", format!("const launch = {launch};{plugin}"))
}

/// The user's inline config with our folders and plugins added. It is edited in place, because the
/// order of its permission rules matters.
fn config(request: &Request<'_>, invocation: &Invocation, plugins: Vec<PathBuf>) -> Result<String> {
    let invalid = |cause: String| Error::Invalid(format!("{CONFIG} is not valid: {cause}"));
    let theirs = invocation
        .variable(CONFIG)
        .map(utf8)
        .transpose()?
        .unwrap_or_default();
    let root = CstRootNode::parse(theirs, &ParseOptions::default())
        .map_err(|error| invalid(error.to_string()))?;
    let top = root
        .object_value_or_create()
        .ok_or_else(|| invalid("not an object".into()))?;
    for plugin in plugins {
        let plugins = top.array_value_or_create("plugin");
        let plugins = plugins.ok_or_else(|| invalid("`plugin` is not a list".into()))?;
        plugins.append(string(utf8(&plugin)?));
    }
    // Headless, every question is answered with no, and by default the first no ends the run.
    let experimental =
        (request.mode == Mode::Headless).then(|| top.object_value_or_set("experimental"));
    if let Some(table) = experimental.filter(|it| it.get("continue_loop_on_deny").is_none()) {
        table.append("continue_loop_on_deny", CstInputValue::Bool(true));
    }
    // One action in place of the table is short for a rule on `*`.
    let action = top
        .get("permission")
        .and_then(|rule| rule.value()?.as_string_lit());
    let action = action.and_then(|action| action.decoded_value().ok());
    let permissions = top.object_value_or_set("permission");
    if let Some(action) = action {
        permissions.append("*", string(&action));
    }
    // Names are patterns. With a key of its own, ours does not replace the user's rule in a merge.
    let rules = permissions.object_value_or_set("external_directory*");
    let writable = request.launch.writable.iter().map(PathBuf::as_path);
    for folder in request.readable().chain(writable) {
        rules.append(&format!("{}/*", utf8(folder)?), string("allow"));
    }
    Ok(root.to_string())
}

fn string(text: &str) -> CstInputValue {
    CstInputValue::String(text.to_owned())
}

#[derive(Default)]
struct Events {
    /// The sessions of subagents, whose turns are not the agent's.
    children: HashSet<String>,
    /// The last finished part. OpenCode may announce one twice.
    last_part: Value,
    has_overflowed: bool,
}

impl Reader for Events {
    fn read(&mut self, event: &Value, progress: &mut Progress) {
        // A plugin's event wraps what a printed one holds at the top.
        let facts = event.get("properties").unwrap_or(event);
        let session = facts["part"]
            .get("sessionID")
            .unwrap_or(&facts["sessionID"]);
        let own = !self.children.contains(text(session));
        if event.get("properties").is_none() {
            progress.session(session);
        }
        match (text(&event["type"]), text(&facts["status"]["type"])) {
            ("session.created", _) if facts["info"]["parentID"].is_string() => {
                self.children.insert(text(&facts["info"]["id"]).to_owned());
            }
            ("message.updated", _) => progress.model(&facts["info"]["modelID"]),
            ("session.status", "retry") => {
                let status = &facts["status"];
                let next = SystemTime::UNIX_EPOCH
                    .checked_add(Duration::from_millis(count(status, &["/next"])));
                progress.retry(Retry {
                    error: text(&status["message"]),
                    status: None,
                    number: count(status, &["/attempt"]),
                    wait: next
                        .and_then(|it| it.duration_since(SystemTime::now()).ok())
                        .unwrap_or_default(),
                });
            }
            ("session.status", "idle") if own => progress.idle(),
            ("session.status", "busy")
                if own && (progress.status.turns == 0 || progress.status.phase == Phase::Idle) =>
            {
                progress.session(session);
                progress.begin_turn();
            }
            ("permission.asked", _) => {
                progress.ask_permission(
                    "opencode",
                    text(&facts["permission"]),
                    &facts["patterns"][0],
                );
            }
            ("question.asked", _) => progress.ask("opencode asks a question".into()),
            ("permission.replied" | "question.replied" | "question.rejected", _) => progress.work(),
            ("error" | "session.error", _) if own => {
                let (name, data) = (text(&facts["error"]["name"]), &facts["error"]["data"]);
                let message = data["message"].as_str().unwrap_or(name);
                progress.fail_with(message, status_code(&data["statusCode"]));
                progress.has_answered = false;
                self.has_overflowed = name == "ContextOverflowError";
                match name {
                    "ContextOverflowError" => progress.interruption = None,
                    "ProviderAuthError" => {
                        progress.interruption =
                            Some(Interruption::new(crate::Cause::Login, message))
                    }
                    _ => {}
                }
            }
            _ => self.on_part(&facts["part"], own, progress),
        }
    }
}

impl Events {
    fn on_step_end(&self, reason: &str, progress: &mut Progress) {
        if !matches!(reason, "error" | "unknown" | "") {
            progress.recover();
        }
        progress.unfinished = match reason {
            "tool-calls" => Some("it stopped after a tool call, with no answer"),
            "length" => Some(CUT_OFF),
            "content-filter" => Some("its reply was cut off by a content filter"),
            _ => None,
        };
        // OpenCode shortens a conversation that has overflowed and goes on, and yet exits with 1 for it.
        progress.has_answered = self.has_overflowed && reason == "stop";
    }

    fn on_part(&mut self, part: &Value, own: bool, progress: &mut Progress) {
        let state = &part["state"];
        match text(&part["type"]) {
            _ if part["id"] == self.last_part => return,
            "step-finish" => {
                progress.status.usage += Tokens {
                    input: count(part, &["/tokens/input", "/tokens/cache/write"]),
                    output: count(part, &["/tokens/output", "/tokens/reasoning"]),
                    cached: count(part, &["/tokens/cache/read"]),
                };
                progress.pay(part["cost"].as_f64());
                if own {
                    self.on_step_end(text(&part["reason"]), progress);
                }
            }
            "step-start" => return progress.has_answered = false,
            "text" if own && part["time"]["end"].is_number() => {
                progress.recover();
                progress.say(text(&part["text"]));
            }
            "tool" if matches!(text(&state["status"]), "completed" | "error") => {
                progress.tool(text(&part["tool"]), &state["input"]);
                let refusals = [
                    "The user rejected permission",
                    "The user has specified a rule",
                ];
                if refusals
                    .iter()
                    .any(|it| text(&state["error"]).starts_with(it))
                {
                    progress.deny(text(&part["tool"]), &state["input"]);
                }
                progress.tool_output(state["output"].as_str().unwrap_or(text(&state["error"])));
            }
            _ => return,
        }
        self.last_part = part["id"].clone();
    }
}
