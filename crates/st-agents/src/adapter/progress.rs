//! What adapters call to report what an agent does. Each call updates the status and writes the
//! log, so that all agents' logs read alike.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use crate::lines::{clip, last_lines};
use crate::log::Log;
use crate::status::{Phase, Status};
use crate::{Agent, Cause, Exit, Interruption, Tokens};

const SHOWN_LINES: usize = 12;
const SHOWN_BYTES: usize = 2000;
const MOST_DENIED: usize = 20;

/// By this exit status, an agent that is just a command asks to be tried again later.
const EX_TEMPFAIL: i32 = 75;

/// A CLI that would wait longer than this for its next try, or try more often, counts as interrupted.
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(60);
const MOST_RETRIES: u64 = 10;

pub(super) const CUT_OFF: &str = "its reply was cut off at the model's limit on length";

/// A CLI's announcement that it will send a failed request again.
pub(super) struct Retry<'a> {
    pub error: &'a str,
    pub status: Option<u16>,
    /// From 1.
    pub number: u64,
    pub wait: Duration,
}

pub(crate) struct Progress {
    pub(crate) status: Status,
    pub(crate) log: Log,
    /// The error that the latest turn ended in.
    pub(crate) error: Option<String>,
    /// What `error` stands for, if it is no failure of the agent's.
    pub(super) interruption: Option<Interruption>,
    /// Why the turn would be no finish if it ended here.
    pub(super) unfinished: Option<&'static str>,
    /// It has given its answer, whatever its exit status will be.
    pub(crate) has_answered: bool,
    /// It has answered, and stays only for shell commands that it left running.
    pub(crate) lingers: bool,
    /// The folder in which the CLI keeps its conversations.
    pub(super) sessions: Option<PathBuf>,
    dollars: f64,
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
            interruption: None,
            unfinished: None,
            has_answered: false,
            lingers: false,
            sessions: None,
            dollars: 0.0,
            transcript: None,
            in_turn: false,
            idle_at: None,
            earlier_usage,
        }
    }

    pub(crate) fn of_launch(
        log: &std::path::Path,
        invocation: &super::Invocation,
    ) -> crate::Result<Self> {
        Ok(Self {
            sessions: invocation.sessions.as_ref().map(Into::into),
            ..Self::new(Log::open(log)?, invocation.earlier_usage)
        })
    }

    pub(super) fn model(&mut self, name: &Value) {
        if let Some(name) = name
            .as_str()
            .filter(|it| !it.is_empty() && !it.starts_with('<'))
        {
            self.status.model = Some(clip(name, 200).into_owned());
        }
    }

    /// Adds to the cost. A CLI that does not know a model's price reports zero, which is no figure.
    pub(super) fn pay(&mut self, dollars: Option<f64>) {
        if let Some(dollars) = dollars.filter(|it| *it > 0.0) {
            self.dollars += dollars;
            self.status.cost = Some((self.dollars * 1e6).round() as u64);
        }
    }

    pub(super) fn deny(&mut self, tool: &str, input: &Value) {
        let call = describe(tool, input);
        self.log.line(&format!("[permission refused: {call}]"));
        if self.status.denied.len() < MOST_DENIED && !self.status.denied.contains(&call) {
            self.status.denied.push(call);
        }
    }

    pub(super) fn retry(&mut self, retry: Retry<'_>) {
        let error = clip(retry.error.trim(), 300).into_owned();
        self.log
            .line(&format!("[retry {} after: {error}]", retry.number));
        let known = Interruption::from_error(&error, retry.status);
        let mut cause = known.unwrap_or_else(|| Interruption::new(Cause::Outage, &error));
        let is_long = retry.wait > LONGEST_RETRY_WAIT;
        if is_long {
            cause.until = SystemTime::now().checked_add(retry.wait);
        }
        // The first tries may renew a token.
        let is_logged_out = cause.cause == Cause::Login && retry.number > 2;
        if is_long || is_logged_out || retry.number > MOST_RETRIES {
            self.status.interruption = Some(cause.clone());
        }
        (self.status.retrying, self.interruption) = (Some(error), Some(cause));
    }

    /// The model has answered, so whatever went wrong before is over.
    pub(super) fn recover(&mut self) {
        (self.error, self.interruption) = (None, None);
        (self.status.retrying, self.status.interruption) = (None, None);
    }

    /// Reports a stall, unless the CLI has said what it waits for.
    pub(crate) fn stall(&mut self, limit: Duration) {
        let message = format!(
            "no output and no busy child for {}",
            humantime::format_duration(limit)
        );
        self.log.line(&format!("[{message}]"));
        let known = self
            .interruption
            .clone()
            .filter(|_| self.status.retrying.is_some());
        self.status.interruption = known.or(Some(Interruption::new(Cause::Stall, message)));
    }

    pub(crate) fn end_stall(&mut self) {
        self.status
            .interruption
            .take_if(|it| it.cause == Cause::Stall);
    }

    /// How the agent has ended, given the end of what it printed beside its events.
    pub(crate) fn exit(&mut self, agent: &Agent, status: ExitStatus, output: &str) -> Exit {
        let last_line = last_lines(output, 1);
        self.status.interruption = match &self.error {
            None if self.has_answered && self.unfinished.is_none() => {
                self.status.interruption = None;
                return Exit::Success;
            }
            Some(_) => self.interruption.clone(),
            None if status.success() || agent.runs_script() => None,
            None if agent.has_sessions() => Interruption::from_error(&last_line, None),
            None if status.code() == Some(EX_TEMPFAIL) => {
                let said = if last_line.is_empty() {
                    "exit status 75"
                } else {
                    &last_line
                };
                Interruption::from_error(said, None)
                    .or_else(|| Some(Interruption::timed(Cause::UsageLimit, said)))
            }
            None => None,
        };
        let unfinished = self.unfinished.filter(|_| status.success());
        Exit::from_status(status, self.error.as_deref().or(unfinished), output)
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
        self.fail_with(error, None);
    }

    pub(super) fn fail_with(&mut self, error: &str, status: Option<u16>) {
        let error = clip(error.trim(), SHOWN_BYTES).into_owned();
        if self.error.as_ref() != Some(&error) {
            self.log.line(&format!("error: {error}"));
        }
        // In a window the agent stays open after an error, and this is what its user needs to see.
        self.status.say(&error);
        self.interruption = Interruption::from_error(&error, status);
        self.error = Some(error);
    }

    pub(crate) fn work(&mut self) {
        (self.in_turn, self.idle_at) = (true, None);
        self.status.is_in_background = false;
        self.status.work();
    }

    pub(super) fn begin_turn(&mut self) {
        self.recover();
        self.work();
    }

    pub(crate) fn idle(&mut self) {
        (self.in_turn, self.idle_at) = (false, None);
        if self.status.turns > 0 {
            self.status.phase = Phase::Idle;
            self.status.retrying = None;
            if self.error.is_some() {
                self.status.interruption.clone_from(&self.interruption);
            }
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
