//! Claude Code. Headless it prints events; in a window, hooks report its turns and its transcript
//! holds the same messages that it would have printed.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{Adapter, Dialog, Invocation, Mode, Progress, Reader, Request, screen};
use super::{CUT_OFF, Retry, count, items, prose, status_code, text, timestamp, utf8};
use crate::status::Phase;
use crate::{Cause, Interruption, Result, Tokens, hook};

const HOOKS: [&str; 8] = [
    "UserPromptSubmit",
    "PermissionRequest",
    "Elicitation",
    "ElicitationResult",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "StopFailure",
];

pub(crate) struct Claude;

impl Adapter for Claude {
    fn package(&self) -> Option<&'static str> {
        Some("@anthropic-ai/claude-code")
    }

    fn prepare(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<()> {
        let launch = request.launch;
        let home = (invocation.variable("CLAUDE_CONFIG_DIR")).or(invocation.variable("HOME"));
        if let Some((copy, home)) = launch.project_copy.as_ref().zip(home) {
            copy.prepare_claude(&std::path::Path::new(home).join(".claude.json"))?;
        }
        if request.mode == Mode::Headless {
            invocation.args(["--print", "--output-format", "stream-json", "--verbose"]);
            let most = launch
                .max_cost
                .filter(|_| !request.user_passes(&["--max-budget-usd"]));
            invocation.option(
                "--max-budget-usd",
                most.map(|it| (it.max(1) as f64 / 1e6).to_string()),
            );
        }
        if launch.skip_permissions {
            invocation.args(["--dangerously-skip-permissions"]);
        } else if !request.user_passes(&["--permission-mode"]) {
            invocation.args(["--permission-mode", "acceptEdits"]);
        }
        invocation.args(["--allowedTools", "Bash", "WebFetch", "WebSearch"]);
        for folder in request.readable() {
            invocation.args([format!("Read(/{}/**)", escape_glob(utf8(folder)?))]);
        }
        // Not `--add-dir`, which asks in every new window whether to trust each folder.
        for folder in &launch.writable {
            invocation.args([format!("Edit(/{}/**)", escape_glob(utf8(folder)?))]);
        }
        invocation.option("--model", launch.model.as_ref());
        invocation.option("--effort", launch.effort.as_ref());
        invocation.option("--resume", launch.resume.as_ref());
        invocation.args(&launch.extra_args);
        let run = |command| json!([{"type": "command", "command": command}]);
        let mut hooks = serde_json::Map::new();
        if let Some(command) = request.edit_command()? {
            hooks.insert(
                "PreToolUse".into(),
                json!([{"matcher": hook::TOOLS, "hooks": run(command)}]),
            );
        }
        if request.mode == Mode::Window {
            let hook_events = json!([{"hooks": run(request.hook_command()?)}]);
            hooks.extend(HOOKS.map(|name| (name.to_owned(), hook_events.clone())));
        }
        if !hooks.is_empty() {
            let settings = (request.folder).save("settings.json", &json!({"hooks": hooks}))?;
            invocation.option("--settings", Some(settings));
        }
        if request.mode == Mode::Window {
            invocation.args(["--", request.prompt]);
        }
        Ok(())
    }

    fn reader(&self, _: Mode) -> Box<dyn Reader> {
        let began = timestamp();
        Box::new(Events {
            began,
            ..Events::default()
        })
    }

    fn conversations(&self) -> Option<std::path::PathBuf> {
        Some(super::settings_folder("CLAUDE_CONFIG_DIR", ".claude")?.join("projects"))
    }

    fn opening_dialogs(&self) -> &'static [Dialog] {
        &[
            Dialog {
                phrases: &["Yes, I trust this", "Do you trust the files"],
                why: "asks whether to trust this folder",
            },
            Dialog {
                phrases: &["Select login method", "Not logged in", "Please run /login"],
                why: "asks you to log in",
            },
            Dialog {
                phrases: &["use this API key"],
                why: "asks whether to use your API key",
            },
            Dialog {
                phrases: &["Choose the text style"],
                why: "shows its first-run setup",
            },
            Dialog {
                phrases: &["Yes, I accept"],
                why: "asks you to accept skipping permissions",
            },
        ]
    }

    fn shows_dialog(&self, screen: &str) -> bool {
        let hints = [
            "esc to cancel",
            "esc to exit",
            "esc to close",
            "enter to confirm",
            "enter to select",
            "enter to continue",
        ];
        screen::bottom_shows(screen, &hints)
    }
}

/// Permission rules are gitignore patterns.
fn escape_glob(path: &str) -> String {
    let escape = |c| r"\*?[]".contains(c).then_some('\\').into_iter().chain([c]);
    path.chars().flat_map(escape).collect()
}

#[derive(Default)]
struct Events {
    /// A resumed transcript starts with older lines, which are not this launch's.
    began: String,
    /// The latest message and its tokens: each block of a message repeats them.
    message: (String, Tokens),
    /// The total as of the latest result.
    settled: Tokens,
    /// When a turn last began or ended. The transcript lags behind the hooks and is not in order,
    /// so an older line must not undo that.
    turn_changed_at: String,
    /// When the usage limit that it has run into resets.
    reset: Option<SystemTime>,
    /// The kinds of the tasks that run in the background.
    background: Vec<String>,
    /// What the results so far have said that the launch cost.
    dollars: f64,
}

impl Reader for Events {
    fn read(&mut self, event: &Value, progress: &mut Progress) {
        if event["timestamp"]
            .as_str()
            .is_some_and(|time| time < self.began.as_str())
        {
            return;
        }
        if let Some(hook) = event["hook_event_name"].as_str() {
            if matches!(hook, "UserPromptSubmit" | "Stop" | "StopFailure") {
                self.record_turn_change(event);
            }
            return on_hook(hook, event, progress);
        }
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => {
                progress.session(&event["session_id"]);
                progress.lingers = false;
            }
            ("system", "api_retry") => progress.retry(Retry {
                error: &retry_cause(&event["error_status"], &event["error"]),
                status: status_code(&event["error_status"]),
                number: count(event, &["/attempt"]),
                wait: Duration::from_millis(count(event, &["/retry_delay_ms"])),
            }),
            // The same, as a transcript has it.
            ("system", "api_error") => progress.retry(Retry {
                error: &retry_cause(&event["error"]["status"], &event["error"]["message"]),
                status: status_code(&event["error"]["status"]),
                number: count(event, &["/retryAttempt"]),
                wait: Duration::from_millis(event["retryInMs"].as_f64().unwrap_or_default() as u64),
            }),
            ("system", "background_tasks_changed") => {
                let kinds = items(&event["tasks"])
                    .iter()
                    .map(|it| text(&it["task_type"]).to_owned());
                self.background = kinds.collect();
                // The end of one starts another turn.
                progress.lingers = false;
            }
            ("rate_limit_event", _) => self.reset = reset_time(&event["rate_limit_info"]),
            ("system", "turn_duration")
                if progress.idle_at.is_some() && self.record_turn_change(event) =>
            {
                progress.idle();
            }
            // No hook runs when a message that was sent during a turn starts the next one.
            ("queue-operation", _)
                if event["operation"] == "dequeue" && self.record_turn_change(event) =>
            {
                progress.begin_turn();
            }
            // Nor when a person presses Esc or refuses a permission.
            ("user", _)
                if is_interruption(event)
                    && progress.transcript.is_some()
                    && self.record_turn_change(event) =>
            {
                progress.idle();
            }
            ("assistant", _) => self.on_reply(event, progress),
            ("user", _) => log_tool_results(&event["message"]["content"], progress),
            ("result", _) => {
                self.settle_usage(event, progress);
                self.on_result(event, progress);
            }
            _ => {}
        }
    }
}

impl Events {
    /// Records that a turn begins or ends with `event`, unless a later one is known already.
    fn record_turn_change(&mut self, event: &Value) -> bool {
        let time = text(&event["timestamp"]);
        let latest = time >= self.turn_changed_at.as_str();
        if latest {
            self.turn_changed_at = time.to_owned();
        }
        latest
    }

    /// A printed message carries its output count from when it began; a result's count is final.
    fn settle_usage(&mut self, result: &Value, progress: &mut Progress) {
        let models = result["model_usage_since_last_result"].as_object();
        self.settled += match models {
            Some(models) => models
                .values()
                .map(|model| Tokens {
                    input: count(model, &["/inputTokens", "/cacheCreationInputTokens"]),
                    output: count(model, &["/outputTokens"]),
                    cached: count(model, &["/cacheReadInputTokens"]),
                })
                .sum(),
            None => tokens(&result["usage"]),
        };
        progress.status.usage = self.settled;
        // The total may include the earlier launches of a conversation.
        let dollars = match models {
            Some(models) => models.values().map(|it| it["costUSD"].as_f64()).sum(),
            None => result["total_cost_usd"]
                .as_f64()
                .map(|total| total - self.dollars),
        };
        self.dollars += dollars.unwrap_or_default();
        progress.pay(dollars);
    }

    fn on_result(&self, event: &Value, progress: &mut Progress) {
        for denial in items(&event["permission_denials"]) {
            progress.deny(text(&denial["tool_name"]), &denial["tool_input"]);
        }
        if event["is_error"] == true {
            let causes = [&event["result"], &event["errors"][0], &event["subtype"]];
            let words = causes
                .into_iter()
                .find_map(Value::as_str)
                .unwrap_or("unknown error");
            // The message before it has said more about the same error.
            if progress.error.as_deref() != Some(words) {
                self.fail(words, event, progress);
            }
        } else {
            progress.recover();
            progress.unfinished = (event["stop_reason"] == "max_tokens").then_some(CUT_OFF);
            progress.lingers =
                !self.background.is_empty() && self.background.iter().all(|it| it == "local_bash");
        }
    }

    fn fail(&self, words: &str, event: &Value, progress: &mut Progress) {
        let status =
            status_code(&event["api_error_status"]).or(status_code(&event["apiErrorStatus"]));
        progress.fail_with(words, status);
        let details = event
            .get("api_error_params")
            .unwrap_or(&event["apiErrorParams"]);
        let reset = reset_time(&details["rate_limit_info"]).or(self.reset);
        let cause = match text(&event["error"]) {
            "authentication_failed" | "billing_error" => Cause::Login,
            "rate_limit" => Cause::UsageLimit,
            "overloaded" | "server_error" => Cause::Outage,
            _ if reset.is_some() => Cause::UsageLimit,
            _ => return,
        };
        let mut found = Interruption::timed(cause, progress.error.as_deref().unwrap_or_default());
        found.until = reset.filter(|_| cause == Cause::UsageLimit).or(found.until);
        progress.interruption = Some(found);
    }

    fn on_reply(&mut self, event: &Value, progress: &mut Progress) {
        let message = &event["message"];
        let used = tokens(&message["usage"]);
        let (id, counted) = &self.message;
        let counted = if message["id"] == *id {
            *counted
        } else {
            Tokens::default()
        };
        progress.status.usage += used.since(counted);
        self.message = (text(&message["id"]).to_owned(), used);

        let words = prose(&message["content"]);
        if event["parent_tool_use_id"].is_string() {
            progress.tool_output(&words);
        } else if event["error"].is_string() {
            self.fail(&words, event, progress);
        } else {
            self.reset = None;
            progress.recover();
            progress.model(&message["model"]);
            progress.lingers = false;
            progress.say(&words);
        }
        for block in items(&message["content"])
            .iter()
            .filter(|block| block["type"] == "tool_use")
        {
            progress.tool(text(&block["name"]), &block["input"]);
        }
    }
}

fn tokens(usage: &Value) -> Tokens {
    Tokens {
        input: count(usage, &["/input_tokens", "/cache_creation_input_tokens"]),
        output: count(usage, &["/output_tokens"]),
        cached: count(usage, &["/cache_read_input_tokens"]),
    }
}

fn log_tool_results(content: &Value, progress: &mut Progress) {
    for block in items(content)
        .iter()
        .filter(|block| block["type"] == "tool_result")
    {
        progress.tool_output(&prose(&block["content"]));
    }
}

fn is_interruption(event: &Value) -> bool {
    prose(&event["message"]["content"]).starts_with("[Request interrupted by user")
}

fn retry_cause(status: &Value, error: &Value) -> String {
    match status.as_u64() {
        Some(status) => format!("{status} {}", text(error)),
        None => format!("connection error ({})", text(error)),
    }
}

/// The same notice also warns of a limit that is near, and says that paid usage has taken over.
fn reset_time(limit: &Value) -> Option<SystemTime> {
    let is_reached = limit["status"] == "rejected" && limit["isUsingOverage"] != true;
    let seconds = limit["resetsAt"].as_u64().filter(|_| is_reached)?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

fn on_hook(hook: &str, event: &Value, progress: &mut Progress) {
    let asking = matches!(progress.status.phase, Phase::NeedsPerson(_));
    match hook {
        "UserPromptSubmit" => {
            progress.session(&event["session_id"]);
            progress.transcript = event["transcript_path"].as_str().map(Into::into);
            progress.begin_turn();
        }
        "PermissionRequest" if event["tool_name"] == "AskUserQuestion" => {
            progress.ask("claude asks a question".into());
        }
        "PermissionRequest" => {
            progress.ask_permission("claude", text(&event["tool_name"]), &event["tool_input"]);
        }
        "Elicitation" => progress.ask("claude asks a question for an MCP server".into()),
        "Stop" => {
            let mut tasks = items(&event["background_tasks"]).iter();
            progress.status.is_in_background = tasks.any(|it| {
                !matches!(
                    text(&it["status"]),
                    "completed" | "failed" | "killed" | "stopped"
                )
            });
            progress.idle_soon();
        }
        "StopFailure" if event["error"] == "authentication_failed" => {
            let message = progress.error.as_deref().unwrap_or("its login was refused");
            progress.status.interruption = Some(Interruption::new(Cause::Login, message));
            progress.idle();
            progress.ask("claude asks you to log in".into());
        }
        "StopFailure" => progress.idle_soon(),
        // A subagent in the background goes on using tools while the conversation idles.
        _ if asking || event["agent_id"].is_null() => progress.work(),
        _ => {}
    }
}
