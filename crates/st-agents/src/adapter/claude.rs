//! Claude Code. Headless it prints events; in a window, hooks tell its turns and its transcript
//! holds the same messages that it would have printed.

use serde_json::{Value, json};

use super::{Adapter, Dialog, Invocation, Mode, Progress, Reader, Request, screen};
use super::{count, items, prose, text, timestamp, utf8};
use crate::status::Phase;
use crate::{Result, Tokens, hook};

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
    fn package(&self) -> &'static str {
        "@anthropic-ai/claude-code"
    }

    fn prepare(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<()> {
        let launch = request.launch;
        if request.mode == Mode::Headless {
            invocation.args(["--print", "--output-format", "stream-json", "--verbose"]);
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
            let feed = json!([{"hooks": run(request.hook_command()?)}]);
            hooks.extend(HOOKS.map(|name| (name.to_owned(), feed.clone())));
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

    fn opening_dialogs(&self) -> &'static [Dialog] {
        &[
            Dialog {
                signs: &["Yes, I trust this", "Do you trust the files"],
                why: "asks whether to trust this folder",
            },
            Dialog {
                signs: &["Select login method", "Not logged in", "Please run /login"],
                why: "asks you to log in",
            },
            Dialog {
                signs: &["use this API key"],
                why: "asks whether to use your API key",
            },
            Dialog {
                signs: &["Choose the text style"],
                why: "shows its first-run setup",
            },
            Dialog {
                signs: &["Yes, I accept"],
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
        screen::foot_shows(screen, &hints)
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
    turned: String,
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
                self.turns_now(event);
            }
            return on_hook(hook, event, progress);
        }
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => progress.session(&event["session_id"]),
            ("system", "turn_duration") if progress.idle_at.is_some() && self.turns_now(event) => {
                progress.idle();
            }
            // No hook runs when a message that was sent during a turn starts the next one.
            ("queue-operation", _) if event["operation"] == "dequeue" && self.turns_now(event) => {
                progress.begin_turn();
            }
            // Nor when a person presses Esc or refuses a permission.
            ("user", _)
                if is_interruption(event)
                    && progress.transcript.is_some()
                    && self.turns_now(event) =>
            {
                progress.idle();
            }
            ("assistant", _) => self.on_reply(event, progress),
            ("user", _) => log_tool_results(&event["message"]["content"], progress),
            ("result", _) => {
                self.settle_usage(event, progress);
                on_result(event, progress);
            }
            _ => {}
        }
    }
}

impl Events {
    /// Records that a turn begins or ends with `event`, unless a later one is known already.
    fn turns_now(&mut self, event: &Value) -> bool {
        let time = text(&event["timestamp"]);
        let latest = time >= self.turned.as_str();
        if latest {
            self.turned = time.to_owned();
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
            progress.fail(&words);
        } else {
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

fn on_result(event: &Value, progress: &mut Progress) {
    if event["is_error"] == true {
        let causes = [&event["result"], &event["errors"][0], &event["subtype"]];
        progress.fail(
            causes
                .into_iter()
                .find_map(Value::as_str)
                .unwrap_or("unknown error"),
        );
    } else {
        progress.error = None;
    }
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
        "StopFailure" if event["error"] == "authentication_failed" => {
            progress.idle();
            progress.ask("claude asks you to log in".into());
        }
        "Stop" | "StopFailure" => progress.idle_soon(),
        // A subagent in the background goes on using tools while the conversation idles.
        _ if asking || event["agent_id"].is_null() => progress.work(),
        _ => {}
    }
}
