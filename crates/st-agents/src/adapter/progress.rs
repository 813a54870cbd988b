//! The words in which adapters tell what an agent does. Each call updates the status and writes
//! the log, so that all agents' logs read alike.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Tokens;
use crate::lines::clip;
use crate::log::Log;
use crate::status::{Phase, Status};

const SHOWN_LINES: usize = 12;
const SHOWN_BYTES: usize = 2000;

pub(crate) struct Progress {
    pub(crate) status: Status,
    pub(crate) log: Log,
    /// The error that the latest turn ended in.
    pub(crate) error: Option<String>,
    /// A file of the CLI's own, whose lines are events too.
    pub(crate) transcript: Option<PathBuf>,
    /// Whether a turn is under way, and would go on after a dialog.
    pub(crate) in_turn: bool,
    /// When to count the turn as over if the transcript has not said so by then.
    pub(crate) idle_at: Option<Instant>,
    /// What a resumed conversation had used, for a CLI that counts on from there.
    pub(super) earlier_usage: Tokens,
}

impl Progress {
    pub(crate) fn new(log: Log, earlier_usage: Tokens) -> Self {
        let status = Status::default();
        Self {
            status,
            log,
            error: None,
            transcript: None,
            in_turn: false,
            idle_at: None,
            earlier_usage,
        }
    }

    pub(super) fn session(&mut self, id: &Value) {
        if let Some(id) = id.as_str().filter(|id| !id.is_empty()) {
            self.status.session = Some(id.to_owned());
        }
    }

    pub(super) fn say(&mut self, text: &str) {
        self.status.say(text);
        self.log.line(text);
    }

    pub(super) fn tool(&mut self, name: &str, input: &Value) {
        self.log.line(&format!("> {}", describe(name, input)));
    }

    pub(super) fn tool_output(&mut self, output: &str) {
        let shown = clip(output, SHOWN_BYTES);
        for line in shown.lines().take(SHOWN_LINES) {
            self.log.line(&format!("  {line}"));
        }
        let more = output
            .lines()
            .count()
            .saturating_sub(shown.lines().count().min(SHOWN_LINES));
        if more > 0 {
            self.log.line(&format!("  [{more} more lines]"));
        }
    }

    pub(super) fn fail(&mut self, error: &str) {
        let error = clip(error.trim(), SHOWN_BYTES).into_owned();
        if self.error.as_ref() != Some(&error) {
            self.log.line(&format!("error: {error}"));
        }
        // In a window the agent stays open after an error, and this is what its user needs to see.
        self.status.say(&error);
        self.error = Some(error);
    }

    pub(crate) fn work(&mut self) {
        (self.in_turn, self.idle_at) = (true, None);
        self.status.work();
    }

    pub(super) fn begin_turn(&mut self) {
        self.error = None;
        self.work();
    }

    pub(crate) fn idle(&mut self) {
        (self.in_turn, self.idle_at) = (false, None);
        if self.status.turns > 0 {
            self.status.phase = Phase::Idle;
        }
    }

    /// For a hook that runs before the transcript holds the turn's last message and tokens.
    pub(super) fn idle_soon(&mut self) {
        self.idle_at = Some(Instant::now() + Duration::from_secs(3));
    }

    pub(crate) fn ask(&mut self, why: String) {
        self.log.line(&format!("[{why}]"));
        self.status.phase = Phase::NeedsPerson(why);
    }

    pub(super) fn ask_permission(&mut self, agent: &str, tool: &str, input: &Value) {
        self.ask(format!(
            "{agent} asks for permission: {}",
            describe(tool, input)
        ));
    }
}

/// A tool call on one line: its name and the argument that says most.
fn describe(name: &str, input: &Value) -> String {
    let keys = [
        "command",
        "cmd",
        "file_path",
        "filePath",
        "path",
        "pattern",
        "url",
        "query",
    ];
    let main = keys
        .iter()
        .find_map(|&key| input[key].as_str())
        .or(input.as_str());
    let detail = main.map_or_else(|| input.to_string(), str::to_owned);
    format!(
        "{name} {}",
        clip(&detail, 300).replace(char::is_control, " ")
    )
}
