//! The loop of one check: ask the model, run its calls, and stop at a verdict or a limit.

use std::time::Duration;

use humantime::format_duration;
use tokio::time::{sleep, timeout};

use super::tools::Toolbox;
use super::transcript::{Transcript, shorten};
use super::verdict::{self, ModelVerdict};
use super::{Conversation, Error, Message, Reply, Role, prompt};
use crate::secrets::Secrets;
use crate::{Evidence, Outcome};

/// Estimates tokens when a server reports none. Prose and code average more bytes to a token, so
/// the estimate is high and the budget is not overrun.
const BYTES_PER_TOKEN: u64 = 3;
/// The most calls of one reply that are run.
const MAX_CALLS: usize = 16;
/// Bytes kept of a reason.
const MAX_REASON_BYTES: usize = 4000;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Why a review ended.
pub(super) enum Ending {
    Verdict(ModelVerdict),
    Unreadable,
    OverBudget,
    TimedOut,
    Outage(String),
    Error(String),
}

/// One model's review of the work. The counts and the transcript are kept here and not in the loop,
/// because the time limit may cancel the loop at any point, and the evidence still needs them.
pub(super) struct Review<'a> {
    secrets: &'a Secrets,
    budget: u64,
    time_limit: Duration,
    transcript: Transcript,
    tokens: u64,
    output_tokens: u64,
    /// Unknown once one reply has come without it.
    cost: Option<u64>,
    estimated: bool,
    turns: u64,
    /// The size of the conversation so far.
    bytes: u64,
    /// Why the last request failed, until one succeeds.
    outage: Option<String>,
}

impl<'a> Review<'a> {
    pub(super) fn new(secrets: &'a Secrets, budget: u64, time_limit: Duration) -> Self {
        Self {
            secrets,
            budget,
            time_limit,
            transcript: Transcript::default(),
            tokens: 0,
            output_tokens: 0,
            cost: Some(0),
            estimated: false,
            turns: 0,
            bytes: 0,
            outage: None,
        }
    }

    pub(super) async fn run(
        &mut self,
        conversation: &mut dyn Conversation,
        role: &Role,
        tools: &mut Toolbox<'_>,
        first_message: &str,
    ) -> Ending {
        let functions = role.functions.iter();
        let offered = functions.map(|f| f.description.len() + f.schema.to_string().len());
        self.bytes = (role.instructions.len() + offered.sum::<usize>()) as u64;
        let start = tokio::time::Instant::now();
        match timeout(
            self.time_limit,
            self.take_turns(conversation, tools, first_message),
        )
        .await
        {
            // `timeout` returns a result that is ready even after the deadline, so check the clock too.
            Ok(Ending::Verdict(_)) if start.elapsed() > self.time_limit => Ending::TimedOut,
            Ok(ending) => ending,
            Err(_) => self.outage.take().map_or(Ending::TimedOut, Ending::Outage),
        }
    }

    async fn take_turns(
        &mut self,
        conversation: &mut dyn Conversation,
        tools: &mut Toolbox<'_>,
        first_message: &str,
    ) -> Ending {
        let mut message = Message::Text(self.record_outgoing("gate", first_message));
        let mut reminded = false;
        loop {
            let reply = match self.send_with_retries(conversation, &message).await {
                Ok(reply) => reply,
                Err(ending) => return ending,
            };
            let input_tokens = self.record_reply(&reply);
            if self.tokens > self.budget {
                return Ending::OverBudget;
            }
            if let Some(verdict) = ModelVerdict::of(&reply) {
                return Ending::Verdict(verdict);
            }
            let calls_no_tool = reply.calls.iter().all(|call| call.name == verdict::NAME);
            if calls_no_tool && std::mem::replace(&mut reminded, true) {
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
                    _ if index >= MAX_CALLS => {
                        format!("error: at most {MAX_CALLS} calls a turn are run")
                    }
                    _ => match tools.run(call).await {
                        Ok(output) => output,
                        Err(cause) => return Ending::Error(cause),
                    },
                };
                results.push(self.record_outgoing("result", &output));
            }
            let next = input_tokens.saturating_add((self.bytes - before) / BYTES_PER_TOKEN);
            message = match results.last_mut() {
                None => Message::Text(self.record_outgoing("gate", verdict::REMINDER)),
                Some(last) => {
                    // With under two and a half turns of budget left, ask for the verdict now.
                    if next > left / 5 * 2 {
                        last.push_str(&self.record_outgoing("gate", prompt::LAST_TURN));
                    }
                    Message::Results(results)
                }
            };
        }
    }

    /// Sends a message, again and again during an outage.
    async fn send_with_retries(
        &mut self,
        conversation: &mut dyn Conversation,
        message: &Message,
    ) -> Result<Reply, Ending> {
        let mut pause = Duration::from_millis(500);
        loop {
            match conversation.send(message, self.budget - self.tokens).await {
                Ok(reply) => {
                    self.outage = None;
                    return Ok(reply);
                }
                Err(Error::Unusable(cause)) => return Err(Ending::Error(cause)),
                Err(Error::Outage { cause, retry_after }) => {
                    self.record("outage", &cause);
                    self.outage = Some(cause);
                    tracing::debug!(?retry_after, "the model is unavailable; trying again");
                    sleep(retry_after.unwrap_or_default().max(pause)).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
        }
    }

    /// Records what the model is about to be sent, and gives it without secrets.
    fn record_outgoing(&mut self, speaker: &str, text: &str) -> String {
        self.record(speaker, text.trim_start());
        self.bytes += text.len() as u64;
        self.secrets.redact(text)
    }

    fn record(&mut self, speaker: &str, text: &str) {
        self.transcript.add(speaker, &self.secrets.redact(text));
    }

    /// Records and counts a reply, and gives the tokens that were read for it.
    fn record_reply(&mut self, reply: &Reply) -> u64 {
        let mut written = reply.text.len() as u64;
        if !reply.text.is_empty() || reply.calls.is_empty() {
            self.record("judge", &reply.text);
        }
        for call in &reply.calls {
            let call = format!("{} {}", call.name, call.input);
            written += call.len() as u64;
            self.record("call", &call);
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
        self.output_tokens = self.output_tokens.saturating_add(output);
        self.cost = self.cost.zip(reply.cost).map(|(a, b)| a.saturating_add(b));
        self.bytes += written;
        self.turns += 1;
        let (turn, tokens, calls) = (self.turns, self.tokens, reply.calls.len());
        tracing::debug!(turn, tokens, calls, "the model replied");
        input
    }

    pub(super) fn outcome(self, model: &str, ending: Ending) -> Outcome {
        let (tokens, budget) = (self.tokens, self.budget);
        let limit = format_duration(self.time_limit);
        let passed = match &ending {
            Ending::Verdict(verdict) => Some(verdict.passed),
            _ => None,
        };
        let (name, reason) = match ending {
            Ending::Verdict(verdict) => ("verdict", verdict.reason),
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
                    "the conversation used {tokens} tokens with no verdict, and another turn would go \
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
        let reason = shorten(&self.secrets.redact(&reason), MAX_REASON_BYTES);
        let outcome = match passed {
            Some(true) => Outcome::pass(&reason),
            _ => Outcome::fail(&reason),
        };
        let evidence = Evidence::new()
            .with("model", self.secrets.redact(model))
            .with("ending", name)
            .with("verdict", passed.map(|_| outcome.verdict.to_string()))
            .with("reason", passed.map(|_| reason))
            .with("tokens", tokens)
            .with("output_tokens", self.output_tokens)
            .with(
                "cost_usd",
                self.cost
                    .filter(|_| self.turns > 0)
                    .map(|it| it as f64 / 1e6),
            )
            .with("tokens_estimated", self.estimated)
            .with("token_budget", budget)
            .with("turns", self.turns)
            .with("transcript", self.transcript.into_text());
        outcome.with_evidence(evidence)
    }
}
