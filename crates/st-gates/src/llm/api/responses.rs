//! OpenAI's Responses API, without which its newer models take no tools.

use serde_json::{Value, json};

use super::openai::{Chat, call};
use super::{Dialect, count, items, prose};
use crate::llm::{Message, Reply, Role};

/// The API refuses a lower limit on a reply.
const SHORTEST_REPLY: u64 = 16;

pub(super) struct Responses;

impl Dialect for Responses {
    fn path(&self, base: &str) -> String {
        format!("{}/responses", if base.is_empty() { "/v1" } else { base })
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        Chat.headers(key)
    }

    fn entries(&self, message: &Message, last: &Value) -> Vec<Value> {
        match message {
            Message::Text(text) => vec![json!({"role": "user", "content": text})],
            Message::Results(results) => calls(last)
                .zip(results)
                .map(|(call, result)| json!({"type": "function_call_output", "call_id": call["call_id"], "output": result}))
                .collect(),
        }
    }

    fn request(&self, model: &str, role: &Role, history: &[Value], max_tokens: u64) -> Value {
        let tools = role.functions.iter().map(|f| {
            json!({"type": "function", "name": f.name, "description": f.description, "parameters": f.schema, "strict": false})
        });
        // The model's entry is the list of all that it put out in one turn.
        let input = history.iter().flat_map(|entry| {
            entry
                .as_array()
                .map_or(std::slice::from_ref(entry), Vec::as_slice)
        });
        json!({
            "model": model,
            "max_output_tokens": max_tokens.max(SHORTEST_REPLY),
            "instructions": role.instructions,
            "tools": tools.collect::<Value>(),
            "input": Vec::from_iter(input),
            // The work stays off the server, so the reasoning has to travel with the conversation.
            "store": false,
            "include": ["reasoning.encrypted_content"],
        })
    }

    fn reply(&self, response: &Value) -> Option<(Reply, Value)> {
        let output =
            Some(&response["output"]).filter(|it| it.is_array() && response["error"].is_null())?;
        let messages = items(output).iter().filter(|it| it["type"] == "message");
        let reply = Reply {
            text: messages.map(|it| prose(&it["content"])).collect(),
            calls: calls(output).map(call).collect(),
            input_tokens: count(&response["usage"], &["input_tokens"]),
            output_tokens: count(&response["usage"], &["output_tokens"]),
            cut_short: response["status"] == "incomplete",
            cost: None,
        };
        Some((reply, output.clone()))
    }
}

fn calls(output: &Value) -> impl Iterator<Item = &Value> {
    items(output)
        .iter()
        .filter(|it| it["type"] == "function_call")
}
