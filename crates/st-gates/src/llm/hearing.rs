//! The loop of one check: ask the model, run its calls, and stop at a verdict or a limit.

use std::time::Duration;

use humantime::format_duration;
use tokio::time::{sleep, timeout};

use super::secrets::Secrets;
use super::tools::Toolbox;
use super::transcript::{Transcript, clip};
use super::verdict::{self, Ruling};
use super::{Conversation, Error, Message, Reply, Role, prompt};
use crate::{Evidence, Outcome};

/// For a server that counts nothing. Prose and code average more, so this errs towards the limit.
const BYTES_PER_TOKEN: u64 = 3;
/// The most calls of one reply that are run.
const CALLS: usize = 16;
/// Bytes kept of a reason.
const REASON: usize = 4000;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(super) enum Ending {
    Ruled(Ruling),
    Unreadable,
    OverBudget,
    TimedOut,
    Outage(String),
    Error(String),
}

/// All that outlasts the loop, which the time limit may cut off anywhere.
pub(super) struct Hearing<'a> {
    secrets: &'a Secrets,
    budget: u64,
    time_limit: Duration,
    transcript: Transcript,
    tokens: u64,
    estimated: bool,
    turns: u64,
    /// The size of the conversation so far.
    bytes: u64,
    /// Why the last request failed, until one succeeds.
    outage: Option<String>,
}

impl<'a> Hearing<'a> {
    pub(super) fn new(secrets: &'a Secrets, budget: u64, time_limit: Duration) -> Self {
        Self {
            secrets,
            budget,
            time_limit,
            transcript: Transcript::default(),
            tokens: 0,
            estimated: false,
            turns: 0,
            bytes: 0,
            outage: None,
        }
    }

    pub(super) async fn hold(
        &mut self,
        judge: &mut dyn Conversation,
        role: &Role,
        tools: &mut Toolbox<'_>,
        opening: &str,
    ) -> Ending {
        let functions = role.functions.iter();
        let offered = functions.map(|f| f.description.len() + f.schema.to_string().len());
        self.bytes = (role.instructions.len() + offered.sum::<usize>()) as u64;
        let start = tokio::time::Instant::now();
        match timeout(self.time_limit, self.converse(judge, tools, opening)).await {
            // An answer that is ready wins over the timer, however late it is noticed.
            Ok(Ending::Ruled(_)) if start.elapsed() > self.time_limit => Ending::TimedOut,
            Ok(ending) => ending,
            Err(_) => self.outage.take().map_or(Ending::TimedOut, Ending::Outage),
        }
    }

    async fn converse(
        &mut self,
        judge: &mut dyn Conversation,
        tools: &mut Toolbox<'_>,
        opening: &str,
    ) -> Ending {
        let mut message = Message::Text(self.tell("gate", opening));
        let mut reminded = false;
        loop {
            let reply = match self.ask(judge, &message).await {
                Ok(reply) => reply,
                Err(ending) => return ending,
            };
            let input_tokens = self.hear(&reply);
            if self.tokens > self.budget {
                return Ending::OverBudget;
            }
            if let Some(ruling) = Ruling::of(&reply) {
                return Ending::Ruled(ruling);
            }
            let stalls = reply.calls.iter().all(|call| call.name == verdict::NAME);
            if stalls && std::mem::replace(&mut reminded, true) {
                return Ending::Unreadable;
            }
            // The next turn reads at least what this one did, so it could only end over budget.
            let left = self.budget - self.tokens;
            if input_tokens >= left {
                return Ending::OverBudget;
            }

            let before = self.bytes;
            let mut results = Vec::new();
            for (index, call) in reply.calls.iter().enumerate() {
                let output = match call.name.as_str() {
                    verdict::NAME => verdict::REMINDER.to_owned(),
                    _ if index >= CALLS => format!("error: at most {CALLS} calls a turn are run"),
                    _ => match tools.run(call).await {
                        Ok(output) => output,
                        Err(cause) => return Ending::Error(cause),
                    },
                };
                results.push(self.tell("result", &output));
            }
            let next = input_tokens.saturating_add((self.bytes - before) / BYTES_PER_TOKEN);
            message = match results.last_mut() {
                None => Message::Text(self.tell("gate", verdict::REMINDER)),
                Some(last) => {
                    if next > left / 5 * 2 {
                        last.push_str(&self.tell("gate", prompt::LAST_TURN));
                    }
                    Message::Results(results)
                }
            };
        }
    }

    /// Sends a message, again and again during an outage.
    async fn ask(
        &mut self,
        judge: &mut dyn Conversation,
        message: &Message,
    ) -> Result<Reply, Ending> {
        let mut pause = Duration::from_millis(500);
        loop {
            match judge.send(message, self.budget - self.tokens).await {
                Ok(reply) => {
                    self.outage = None;
                    return Ok(reply);
                }
                Err(Error::Unusable(cause)) => return Err(Ending::Error(cause)),
                Err(Error::Outage { cause, retry_after }) => {
                    self.note("outage", &cause);
                    self.outage = Some(cause);
                    sleep(retry_after.unwrap_or_default().max(pause)).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
        }
    }

    /// Records what the model is about to be sent, and gives it without secrets.
    fn tell(&mut self, speaker: &str, text: &str) -> String {
        self.note(speaker, text.trim_start());
        self.bytes += text.len() as u64;
        self.secrets.blank(text)
    }

    fn note(&mut self, speaker: &str, text: &str) {
        self.transcript.add(speaker, &self.secrets.blank(text));
    }

    /// Records and counts a reply, and gives the tokens that were read for it.
    fn hear(&mut self, reply: &Reply) -> u64 {
        let mut written = reply.text.len() as u64;
        if !reply.text.is_empty() || reply.calls.is_empty() {
            self.note("judge", &reply.text);
        }
        for call in &reply.calls {
            let call = format!("{} {}", call.name, call.input);
            written += call.len() as u64;
            self.note("call", &call);
        }
        let counts = [
            (reply.input_tokens, self.bytes),
            (reply.output_tokens, written),
        ];
        let [input, output] = counts.map(|(reported, bytes)| {
            self.estimated |= reported == 0 && bytes > 0;
            match reported {
                0 => bytes.div_ceil(BYTES_PER_TOKEN),
                _ => reported,
            }
        });
        self.tokens = self.tokens.saturating_add(input).saturating_add(output);
        self.bytes += written;
        self.turns += 1;
        input
    }

    pub(super) fn outcome(self, model: &str, ending: Ending) -> Outcome {
        let (tokens, budget) = (self.tokens, self.budget);
        let limit = format_duration(self.time_limit);
        let passed = match &ending {
            Ending::Ruled(ruling) => Some(ruling.passed),
            _ => None,
        };
        let (name, reason) = match ending {
            Ending::Ruled(ruling) => ("verdict", ruling.reason),
            Ending::Unreadable => (
                "unreadable",
                "the judge gave no readable verdict, also when reminded".into(),
            ),
            Ending::OverBudget if tokens > budget => (
                "over-budget",
                format!("the judge used {tokens} tokens, over its budget of {budget}"),
            ),
            Ending::OverBudget => (
                "over-budget",
                format!(
                    "the judge used {tokens} tokens with no verdict, and another turn would go \
                     over its budget of {budget}"
                ),
            ),
            Ending::TimedOut => (
                "timed-out",
                format!("the judge did not finish within {limit}"),
            ),
            Ending::Outage(cause) => (
                "outage",
                format!("an outage kept {model} from judging within {limit}: {cause}"),
            ),
            Ending::Error(cause) => ("error", format!("could not judge: {cause}")),
        };
        let reason = clip(&self.secrets.blank(&reason), REASON);
        let outcome = match passed {
            Some(true) => Outcome::pass(&reason),
            _ => Outcome::fail(&reason),
        };
        let evidence = Evidence::new()
            .with("model", self.secrets.blank(model))
            .with("ending", name)
            .with("verdict", passed.map(|_| outcome.verdict.to_string()))
            .with("reason", passed.map(|_| reason))
            .with("tokens", tokens)
            .with("tokens_estimated", self.estimated)
            .with("token_budget", budget)
            .with("turns", self.turns)
            .with("transcript", self.transcript.into_text());
        outcome.with_evidence(evidence)
    }
}
