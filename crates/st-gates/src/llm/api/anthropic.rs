//! The Anthropic Messages API.

use serde_json::{Value, json};

use super::{Dialect, count, items, prose};
use crate::llm::{Call, Message, Reply, Role};

pub(super) struct Messages;

impl Dialect for Messages {
    fn path(&self, base: &str) -> String {
        format!("{}/v1/messages", base.trim_end_matches("/v1"))
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let mut headers = vec![("anthropic-version", "2023-06-01".to_owned())];
        headers.extend(key.map(|key| ("x-api-key", key.to_owned())));
        headers
    }

    fn entries(&self, message: &Message, last: &Value) -> Vec<Value> {
        let content = match message {
            Message::Text(text) => json!([{"type": "text", "text": text}]),
            Message::Results(results) => calls(&last["content"])
                .zip(results)
                .map(|(call, result)| {
                    json!({"type": "tool_result", "tool_use_id": call["id"], "content": result})
                })
                .collect(),
        };
        vec![json!({"role": "user", "content": content})]
    }

    fn request(&self, model: &str, role: &Role, history: &[Value], max_tokens: u64) -> Value {
        let tools = role.functions.iter().map(
            |f| json!({"name": f.name, "description": f.description, "input_schema": f.schema}),
        );
        let mut messages = history.to_vec();
        // The next turn then reads all this from the cache, which counts the same and costs less.
        let last = messages.last_mut().map(|last| &mut last["content"]);
        if let Some(block) = last.and_then(|content| content.as_array_mut()?.last_mut()) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
        json!({
            "model": model,
            "max_tokens": max_tokens,
            "system": role.instructions,
            "tools": tools.collect::<Value>(),
            "messages": messages,
        })
    }

    fn reply(&self, response: &Value) -> Option<(Reply, Value)> {
        let content = Some(&response["content"]).filter(|content| content.is_array())?;
        let call = |call: &Value| {
            let name = call["name"].as_str().unwrap_or_default();
            Call::new(name, call["input"].clone())
        };
        let read = [
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ];
        let reply = Reply {
            text: prose(content),
            calls: calls(content).map(call).collect(),
            input_tokens: count(&response["usage"], &read),
            output_tokens: count(&response["usage"], &["output_tokens"]),
            cost: None,
            cut_short: matches!(
                response["stop_reason"].as_str(),
                Some("max_tokens" | "model_context_window_exceeded" | "refusal")
            ),
        };
        // Thinking has to go back unchanged, while the API refuses empty text that it sent itself.
        let blank = |block: &&Value| block["text"].as_str().is_some_and(|t| t.trim().is_empty());
        let mut kept: Vec<_> = items(content).iter().filter(|b| !blank(b)).collect();
        let nothing = json!({"type": "text", "text": "(nothing)"});
        if kept.is_empty() {
            kept.push(&nothing);
        }
        Some((reply, json!({"role": "assistant", "content": kept})))
    }
}

fn calls(content: &Value) -> impl Iterator<Item = &Value> {
    let blocks = items(content).iter();
    blocks.filter(|block| block["type"] == "tool_use")
}
