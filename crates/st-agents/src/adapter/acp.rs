//! Any agent that speaks the Agent Client Protocol. The helper stands between, as its client, and prints what
//! happens as events.

use serde_json::Value;

use super::{
    Adapter, CUT_OFF, Dialog, Invocation, Mode, Progress, Reader, Request, count, items, text,
};
use crate::acp::{JOB, Job};
use crate::agent::Kind;
use crate::status::MAX_SAID;
use crate::{Cause, Interruption, Result, Tokens};

/// The protocol's code for "authentication required".
const LOGGED_OUT: i64 = -32000;

pub(crate) struct Acp;

impl Adapter for Acp {
    fn package(&self) -> Option<&'static str> {
        None
    }

    fn prepare(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<()> {
        let launch = request.launch;
        let (Kind::Custom { args, .. }, Some((helper, helper_args))) =
            (&launch.agent.0, launch.helper.split_first())
        else {
            return Ok(());
        };
        let job = Job {
            program: std::mem::replace(&mut invocation.program, helper.clone()).into(),
            args: [&args[..], &launch.extra_args].concat(),
            cwd: launch.cwd.clone(),
            model: launch.model.clone(),
            resume: launch.resume.clone(),
            edit_hook: launch.edit_hook.clone(),
        };
        request.folder.save(JOB, &job)?;
        invocation.args(helper_args);
        invocation.args(["acp".as_ref(), request.folder.path()]);
        Ok(())
    }

    fn reader(&self, _: Mode) -> Box<dyn Reader> {
        Box::new(Events::default())
    }

    fn opening_dialogs(&self) -> &'static [Dialog] {
        &[]
    }

    fn shows_dialog(&self, _: &str) -> bool {
        false
    }
}

#[derive(Default)]
struct Events {
    /// The pieces of the current message.
    message: String,
    /// Updates before the prompt replay an earlier conversation.
    is_prompted: bool,
    /// The conversation's cost as last reported. For one that is resumed it is unknown until then.
    dollars: Option<f64>,
}

impl Reader for Events {
    fn read(&mut self, event: &Value, progress: &mut Progress) {
        match text(&event["type"]) {
            "prompted" => {
                self.is_prompted = true;
                self.dollars = self.dollars.or((event["is_new"] == true).then_some(0.0));
                progress.session(&event["session"]);
                progress.model(&event["model"]);
            }
            "update" => self.on_update(&event["update"], progress),
            "denied" => progress.deny("edit", &event["paths"][0]),
            "answered" => self.on_answer(&event["response"], progress),
            "error" => {
                self.catch_up_message(progress);
                let message = text(&event["message"]);
                progress.fail(message);
                if event["code"] == LOGGED_OUT {
                    progress.interruption = Some(Interruption::new(Cause::Login, message));
                }
            }
            _ => {}
        }
    }
}

impl Events {
    fn on_update(&mut self, update: &Value, progress: &mut Progress) {
        match text(&update["sessionUpdate"]) {
            "usage_update" if update["cost"]["currency"] == "USD" => {
                let total = update["cost"]["amount"].as_f64();
                let before =
                    std::mem::replace(&mut self.dollars, total).filter(|_| self.is_prompted);
                progress.pay(total.zip(before).map(|(total, before)| total - before));
            }
            _ if !self.is_prompted => {}
            "agent_message_chunk" if self.message.len() < MAX_SAID => {
                self.message += text(&update["content"]["text"])
            }
            "tool_call" => {
                self.catch_up_message(progress);
                progress.tool(text(&update["title"]), &update["rawInput"]);
            }
            "tool_call_update" if matches!(text(&update["status"]), "completed" | "failed") => {
                for part in items(&update["content"]) {
                    progress.tool_output(text(&part["content"]["text"]));
                }
            }
            _ => {}
        }
    }

    fn catch_up_message(&mut self, progress: &mut Progress) {
        progress.say(&std::mem::take(&mut self.message));
    }

    fn on_answer(&mut self, response: &Value, progress: &mut Progress) {
        self.catch_up_message(progress);
        progress.status.usage = Tokens {
            input: count(
                response,
                &["/usage/inputTokens", "/usage/cachedWriteTokens"],
            ),
            output: count(response, &["/usage/outputTokens", "/usage/thoughtTokens"]),
            cached: count(response, &["/usage/cachedReadTokens"]),
        };
        progress.unfinished = match text(&response["stopReason"]) {
            "end_turn" => None,
            "max_tokens" => Some(CUT_OFF),
            "max_turn_requests" => Some("it reached its limit on requests in one turn"),
            "refusal" => Some("it refused to go on"),
            _ => Some("its turn was cancelled"),
        };
    }
}
