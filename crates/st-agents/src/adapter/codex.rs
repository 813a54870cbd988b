//! Codex. Headless it prints events; in a window, hooks report the start of a turn and its session
//! file has the rest.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Adapter, Dialog, Invocation, Mode, Progress, Reader, Request, screen};
use super::{Retry, count, items, prose, text, timestamp};
use crate::event_file::EventFile;
use crate::prompt::has_controls;
use crate::status::Phase;
use crate::{Result, Tokens, hook};

/// Each hook's name in the config, and in the record of trusted hooks.
const HOOKS: [(&str, &str); 4] = [
    ("UserPromptSubmit", "user_prompt_submit"),
    ("PermissionRequest", "permission_request"),
    ("PostToolUse", "post_tool_use"),
    ("Stop", "stop"),
];

pub(crate) struct Codex;

impl Adapter for Codex {
    fn package(&self) -> Option<&'static str> {
        Some("@openai/codex")
    }

    fn prepare(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<()> {
        let launch = request.launch;
        match request.mode {
            Mode::Headless => invocation.args(["exec", "--json", "--skip-git-repo-check"]),
            Mode::Window => {
                invocation.args(launch.resume.as_ref().map(|_| "resume"));
                // A shared server would run the commands outside this launch's environment.
                invocation.args(["--no-daemon"]);
            }
        }
        invocation.sessions = home(invocation).map(|home| home.join("sessions").into());
        add_hooks(request, invocation)?;
        if let Some((copy, home)) = launch.project_copy.as_ref().zip(home(invocation)) {
            copy.prepare_codex(&home, invocation)?;
        }
        // A login shell's profile may reset PATH, and with it the way to `st`.
        invocation.args(["-c", "allow_login_shell=false"]);
        if launch.skip_permissions {
            invocation.args(["--dangerously-bypass-approvals-and-sandbox"]);
        } else {
            if !request.user_passes(&["--sandbox", "-s"]) {
                let mode = if launch.read_only {
                    "read-only"
                } else {
                    "workspace-write"
                };
                invocation.args(["--sandbox", mode]);
            }
            invocation.args(["-c", "sandbox_workspace_write.network_access=true"]);
            if request.mode == Mode::Headless {
                invocation.args(["-c", r#"approval_policy="never""#]);
            }
            for folder in &launch.writable {
                invocation.option("--add-dir", Some(folder));
            }
        }
        invocation.option("--model", launch.model.as_ref());
        let effort = launch.effort.as_deref().map(Value::from);
        invocation.option(
            "-c",
            effort.map(|it| format!("model_reasoning_effort={it}")),
        );
        invocation.args(&launch.extra_args);
        match (request.mode, &launch.resume) {
            (Mode::Headless, None) => invocation.args(["-"]),
            (Mode::Headless, Some(session)) => {
                invocation.earlier_usage = usage_so_far(invocation, session).unwrap_or_default();
                invocation.args(["resume", session, "-"]);
            }
            (Mode::Window, session) => {
                invocation.args(["--"]);
                invocation.args(session);
                invocation.args([request.prompt]);
            }
        }
        Ok(())
    }

    fn reader(&self, mode: Mode) -> Box<dyn Reader> {
        match mode {
            Mode::Headless => Box::new(HeadlessEvents::default()),
            Mode::Window => Box::new(WindowEvents {
                began: timestamp(),
                turn: Value::Null,
            }),
        }
    }

    fn carries(&self, prompt: &str, mode: Mode) -> bool {
        match mode {
            Mode::Headless => prompt.chars().count() <= 1 << 20,
            Mode::Window => !has_controls(prompt, "\n\t"),
        }
    }

    fn conversations(&self) -> Option<PathBuf> {
        Some(super::settings_folder("CODEX_HOME", ".codex")?.join("sessions"))
    }

    fn opening_dialogs(&self) -> &'static [Dialog] {
        &[
            Dialog {
                phrases: &["Trust this folder?", "Do you trust the contents"],
                why: "asks whether to trust this folder",
            },
            Dialog {
                phrases: &["Sign in with ChatGPT"],
                why: "asks you to log in",
            },
            Dialog {
                phrases: &["Hooks need review"],
                why: "asks you to review hooks",
            },
            Dialog {
                phrases: &["Skip until next version"],
                why: "asks whether to update",
            },
        ]
    }

    fn shows_dialog(&self, screen: &str) -> bool {
        let hints = [
            "enter continue",
            "enter to continue",
            "enter confirm",
            "enter to confirm",
            "enter select",
            "esc to cancel",
        ];
        screen::bottom_shows(screen, &hints)
    }
}

fn home(invocation: &Invocation) -> Option<PathBuf> {
    let default = || Some(Path::new(invocation.variable("HOME")?).join(".codex"));
    invocation
        .variable("CODEX_HOME")
        .map(PathBuf::from)
        .or_else(default)
}

/// Codex skips a hook unless its hash is on record as trusted. Giving that record with the hooks
/// trusts ours alone, where its bypass flag would also run those of the project.
fn add_hooks(request: &Request<'_>, invocation: &mut Invocation) -> Result<()> {
    let mut hooks = Vec::new();
    if request.mode == Mode::Window {
        let command = request.hook_command()?;
        hooks.extend(HOOKS.map(|names| (names, None, command.clone())));
    }
    let edits = |command| (("PreToolUse", "pre_tool_use"), Some(hook::TOOLS), command);
    hooks.extend(request.edit_command()?.map(edits));
    let mut trusted = Vec::new();
    for ((name, key), matcher, command) in hooks {
        // A JSON string is also a TOML string.
        let hook = format!(
            r#"{{type="command",command={},timeout=30}}"#,
            json!(command)
        );
        let only = matcher.map(|tools| format!("matcher={},", json!(tools)));
        let only = only.unwrap_or_default();
        invocation.args(["-c", &format!("hooks.{name}=[{{{only}hooks=[{hook}]}}]")]);
        let (id, hash) = (
            format!("/<session-flags>/config.toml:{key}:0:0"),
            trust(key, matcher, &command),
        );
        trusted.push(format!(r#""{id}"={{trusted_hash="{hash}"}}"#));
    }
    if !trusted.is_empty() {
        invocation.args(["-c", &format!("hooks.state={{{}}}", trusted.join(","))]);
    }
    Ok(())
}

/// The hash under which Codex trusts a command hook with a limit of 30 s.
pub(crate) fn trust(event: &str, matcher: Option<&str>, command: &str) -> String {
    // It is of compact JSON with sorted keys.
    let hook = json!({"async": false, "command": command, "timeout": 30, "type": "command"});
    let mut group = json!({"event_name": event, "hooks": [hook]});
    if let Some(matcher) = matcher {
        group["matcher"] = matcher.into();
    }
    format!("sha256:{:x}", Sha256::digest(group.to_string()))
}

fn tokens(usage: &Value) -> Tokens {
    let cached = count(usage, &["/cached_input_tokens"]);
    let input = count(usage, &["/input_tokens"]).saturating_sub(cached);
    Tokens {
        input,
        output: count(usage, &["/output_tokens"]),
        cached,
    }
}

/// The conversation's total, if this line of a session file states it.
fn recorded_total(line: &Value) -> Option<Tokens> {
    line.pointer("/payload/info/total_token_usage").map(tokens)
}

/// What a conversation has used. Codex reports totals that include its earlier runs.
fn usage_so_far(invocation: &Invocation, session: &str) -> Option<Tokens> {
    let file = find_session(
        invocation.sessions.as_ref()?.as_ref(),
        &format!("{session}.jsonl"),
        3,
    )?;
    let lines = BufReader::new(File::open(file).ok()?)
        .lines()
        .map_while(Result::ok);
    let counts = lines.filter(|line| line.contains("total_token_usage"));
    counts
        .filter_map(|line| recorded_total(&serde_json::from_str(&line).ok()?))
        .last()
}

/// Session files lie in folders by year, month and day.
fn find_session(folder: &Path, ending: &str, depth: u8) -> Option<PathBuf> {
    let mut paths = fs::read_dir(folder)
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    match depth {
        0 => paths.find(|path| path.to_string_lossy().ends_with(ending)),
        _ => paths.find_map(|path| find_session(&path, ending, depth - 1)),
    }
}

/// The message inside a provider's JSON error, or else the text as it is.
fn cause(message: &Value) -> String {
    let body: Value = serde_json::from_str(text(message)).unwrap_or_default();
    body["error"]["message"]
        .as_str()
        .unwrap_or(text(message))
        .to_owned()
}

/// Reads the output of `codex exec --json`. That has tokens only for a turn that succeeds, and only at its end, so
/// they are taken from the session file as they come.
#[derive(Default)]
struct HeadlessEvents {
    session_file: Option<EventFile>,
    retries: u64,
}

impl HeadlessEvents {
    fn read_session_file(&mut self, progress: &mut Progress) {
        if self.session_file.is_none()
            && let (Some(folder), Some(id)) = (&progress.sessions, &progress.status.session)
        {
            self.session_file = find_session(folder, &format!("{id}.jsonl"), 3).map(EventFile::new);
        }
        let Some(file) = &mut self.session_file else {
            return;
        };
        file.catch_up(|line| {
            progress.model(recorded_model(line));
            let used = recorded_total(line).map(|total| total.since(progress.earlier_usage));
            if let Some(used) = used.filter(|it| it.total() > progress.status.usage.total()) {
                progress.status.usage = used;
            }
        });
    }
}

fn recorded_model(line: &Value) -> &Value {
    if line["type"] == "turn_context" {
        &line["payload"]["model"]
    } else {
        &Value::Null
    }
}

impl Reader for HeadlessEvents {
    fn catch_up(&mut self, progress: &mut Progress) {
        self.read_session_file(progress);
    }

    fn read(&mut self, event: &Value, progress: &mut Progress) {
        let item = &event["item"];
        if item.is_object() && item["type"] != "error" {
            self.retries = 0;
            progress.recover();
        }
        match (text(&event["type"]), text(&item["type"])) {
            ("thread.started", _) => progress.session(&event["thread_id"]),
            ("item.started", "command_execution") => progress.tool("shell", item),
            ("item.completed", "command_execution") => {
                progress.tool_output(text(&item["aggregated_output"]));
            }
            ("item.completed", "file_change") => {
                for change in items(&item["changes"]) {
                    progress.tool(text(&change["kind"]), change);
                }
            }
            ("item.started", "mcp_tool_call") => {
                progress.tool(text(&item["tool"]), &item["arguments"])
            }
            ("item.completed", "web_search") => progress.tool("search", item),
            ("item.completed", "agent_message") => progress.say(text(&item["text"])),
            ("item.completed", "error") => {
                progress
                    .log
                    .line(&format!("warning: {}", text(&item["message"])));
            }
            ("error", _) if text(&event["message"]).starts_with("Reconnecting") => {
                let message = text(&event["message"]);
                let cause = message
                    .split_once('(')
                    .and_then(|(_, it)| it.strip_suffix(')'));
                self.retries += 1;
                progress.retry(Retry {
                    error: cause.unwrap_or(message),
                    status: None,
                    number: self.retries,
                    wait: Default::default(),
                });
            }
            ("error", _) => progress.fail(&cause(&event["message"])),
            ("turn.failed", _) => progress.fail(&cause(&event["error"]["message"])),
            ("turn.completed", _) => {
                progress.recover();
                progress.status.usage = tokens(&event["usage"]).since(progress.earlier_usage);
            }
            _ => {}
        }
    }
}

/// Reads hooks and the session file.
struct WindowEvents {
    /// A resumed session file starts with older lines, which are not this launch's.
    began: String,
    turn: Value,
}

impl Reader for WindowEvents {
    fn read(&mut self, event: &Value, progress: &mut Progress) {
        match text(&event["hook_event_name"]) {
            "" => self.on_record(event, progress),
            "PermissionRequest" => {
                progress.ask_permission("codex", text(&event["tool_name"]), &event["tool_input"]);
            }
            "PostToolUse" if matches!(progress.status.phase, Phase::NeedsPerson(_)) => {
                progress.work();
            }
            _ if event["agent_id"].is_string() => {}
            "UserPromptSubmit" => {
                self.turn = event["turn_id"].clone();
                progress.session(&event["session_id"]);
                progress.transcript = event["transcript_path"].as_str().map(Into::into);
                progress.begin_turn();
            }
            "Stop" => progress.idle_soon(),
            _ => progress.work(),
        }
    }
}

impl WindowEvents {
    fn on_record(&self, line: &Value, progress: &mut Progress) {
        let old = text(&line["timestamp"]) < self.began.as_str();
        match recorded_total(line) {
            Some(total) if old => progress.earlier_usage = total,
            Some(total) => progress.status.usage = total.since(progress.earlier_usage),
            None => {}
        }
        progress.model(recorded_model(line));
        let record = &line["payload"];
        match text(&record["type"]) {
            _ if old => {}
            "message" if record["role"] == "assistant" => progress.say(&prose(&record["content"])),
            "function_call" => {
                let input = serde_json::from_str(text(&record["arguments"])).unwrap_or_default();
                progress.tool(text(&record["name"]), &input);
            }
            "custom_tool_call" => progress.tool(text(&record["name"]), &record["input"]),
            "function_call_output" | "custom_tool_call_output" => {
                progress.tool_output(&prose(&record["output"]));
            }
            // No hook runs when a turn fails or is interrupted.
            "task_complete" | "turn_aborted" if record["turn_id"] == self.turn => {
                if record["error"].is_object() {
                    progress.fail(&cause(&record["error"]["message"]));
                }
                progress.idle();
            }
            _ => {}
        }
    }
}
