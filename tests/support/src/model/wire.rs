//! Writes a reply in the format of each API, whole or as server-sent events.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::reply::Reply;
use super::turn::Usage;
use crate::http::Response;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Api {
    Messages,
    Responses,
    Chat,
}

/// A reply as one document, and as the events that add up to it.
type Forms = (Value, Vec<Value>);

impl Api {
    pub(super) fn at(path: &str) -> Option<Self> {
        match path.rsplit('/').next()? {
            "messages" => Some(Self::Messages),
            "responses" => Some(Self::Responses),
            "completions" => Some(Self::Chat),
            _ => None,
        }
    }

    pub(super) fn respond(
        self,
        request: &Value,
        reply: Reply,
        usage: Usage,
        is_cut_off: bool,
    ) -> Response {
        let (text, call) = match reply {
            Reply::Text(text) => (text, None),
            Reply::Call { name, input } => (String::new(), Some((name, input))),
            Reply::Error { status, message } => return Response::error(status, &message),
        };
        let answer = Answer {
            model: &request["model"],
            text,
            call,
            usage,
            is_cut_off,
        };
        let (whole, events) = match self {
            Self::Messages => answer.messages(),
            Self::Responses => answer.responses(),
            Self::Chat => answer.chat(),
        };
        if request["stream"] != true {
            return Response::json(200, &whole);
        }
        let mut body = String::new();
        for event in events {
            if let Some(name) = event["type"].as_str() {
                body += &format!("event: {name}\n");
            }
            body += &format!("data: {event}\n\n");
        }
        if self == Self::Chat {
            body += "data: [DONE]\n\n";
        }
        Response {
            status: 200,
            headers: Vec::new(),
            content_type: "text/event-stream",
            body,
        }
    }
}

struct Answer<'a> {
    model: &'a Value,
    text: String,
    call: Option<(String, Value)>,
    usage: Usage,
    is_cut_off: bool,
}

impl Answer<'_> {
    fn messages(&self) -> Forms {
        let (block, blank, delta, stop) = match &self.call {
            Some((name, input)) => (
                json!({"type": "tool_use", "id": id("toolu"), "name": name, "input": input}),
                json!({"input": {}}),
                json!({"type": "input_json_delta", "partial_json": input.to_string()}),
                "tool_use",
            ),
            None => (
                json!({"type": "text", "text": self.text}),
                json!({"text": ""}),
                json!({"type": "text_delta", "text": self.text}),
                if self.is_cut_off {
                    "max_tokens"
                } else {
                    "end_turn"
                },
            ),
        };
        let usage = json!({
            "input_tokens": self.usage.input, "output_tokens": self.usage.output,
            "cache_read_input_tokens": self.usage.cached, "cache_creation_input_tokens": 0,
        });
        let whole = json!({
            "id": id("msg"), "type": "message", "role": "assistant", "model": self.model,
            "content": [block], "stop_reason": stop, "stop_sequence": null, "usage": usage,
        });
        let so_far = with(&usage, json!({"output_tokens": 1}));
        let opening = with(
            &whole,
            json!({"content": [], "stop_reason": null, "usage": so_far}),
        );
        let events = vec![
            json!({"type": "message_start", "message": opening}),
            json!({"type": "content_block_start", "index": 0, "content_block": with(&block, blank)}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({
                "type": "message_delta", "usage": usage,
                "delta": {"stop_reason": stop, "stop_sequence": null},
            }),
            json!({"type": "message_stop"}),
        ];
        (whole, events)
    }

    fn responses(&self) -> Forms {
        let part = json!({"type": "output_text", "text": self.text, "annotations": []});
        let item = match &self.call {
            None => json!({"type": "message", "role": "assistant", "content": [part]}),
            Some((name, Value::String(input))) => json!({
                "type": "custom_tool_call", "call_id": id("call"), "name": name, "input": input,
            }),
            Some((name, input)) => json!({
                "type": "function_call", "call_id": id("call"), "name": name,
                "arguments": input.to_string(),
            }),
        };
        let item = with(&item, json!({"id": id("item"), "status": "completed"}));
        let Usage {
            input,
            output,
            cached,
        } = self.usage;
        let whole = json!({
            "id": id("resp"), "object": "response", "created_at": CREATED, "model": self.model,
            "status": "completed", "output": [item],
            "usage": {
                "input_tokens": input + cached, "input_tokens_details": {"cached_tokens": cached},
                "output_tokens": output, "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": input + cached + output,
            },
        });

        let place = json!({"output_index": 0, "content_index": 0, "item_id": item["id"]});
        let event = |name: &str, key: &str, value: Value| {
            with(
                &place,
                json!({"type": format!("response.{name}"), key: value}),
            )
        };
        let opening = with(
            &whole,
            json!({"status": "in_progress", "output": [], "usage": null}),
        );
        let mut events = vec![json!({"type": "response.created", "response": opening})];
        if self.call.is_some() {
            events.push(event("output_item.added", "item", item.clone()));
        } else {
            events.extend([
                event(
                    "output_item.added",
                    "item",
                    with(&item, json!({"content": []})),
                ),
                event(
                    "content_part.added",
                    "part",
                    with(&part, json!({"text": ""})),
                ),
                event("output_text.delta", "delta", json!(self.text)),
            ]);
        }
        events.push(event("output_item.done", "item", item));
        let (ending, details) = if self.is_cut_off {
            ("incomplete", json!({"reason": "max_output_tokens"}))
        } else {
            ("completed", Value::Null)
        };
        let whole = with(
            &whole,
            json!({"status": ending, "incomplete_details": details}),
        );
        events.push(json!({"type": format!("response.{ending}"), "response": whole}));
        (whole, events)
    }

    fn chat(&self) -> Forms {
        let (message, finish) = match &self.call {
            Some((name, input)) => (
                json!({"role": "assistant", "content": null, "tool_calls": [{
                    "index": 0, "id": id("call"), "type": "function",
                    "function": {"name": name, "arguments": input.to_string()},
                }]}),
                "tool_calls",
            ),
            None => (
                json!({"role": "assistant", "content": self.text}),
                if self.is_cut_off { "length" } else { "stop" },
            ),
        };
        let Usage {
            input,
            output,
            cached,
        } = self.usage;
        let usage = json!({
            "prompt_tokens": input + cached, "prompt_tokens_details": {"cached_tokens": cached},
            "completion_tokens": output, "total_tokens": input + cached + output,
        });
        let chunk = json!({
            "id": id("chatcmpl"), "object": "chat.completion.chunk", "created": CREATED,
            "model": self.model,
        });
        let whole = json!({
            "object": "chat.completion", "usage": usage,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        });
        let events = [
            json!({"choices": [{"index": 0, "delta": message, "finish_reason": null}]}),
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}),
            json!({"choices": [], "usage": usage}),
        ];
        (
            with(&chunk, whole),
            events.map(|event| with(&chunk, event)).into(),
        )
    }
}

/// Clients require a time of creation but make no use of it.
const CREATED: u64 = 1_750_000_000;

fn id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}_{:024}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A copy of the object `base` with the fields of `changes` set.
fn with(base: &Value, changes: Value) -> Value {
    let mut merged = base.clone();
    if let (Value::Object(merged), Value::Object(changes)) = (&mut merged, changes) {
        merged.extend(changes);
    }
    merged
}
