//! OpenAI's Chat Completions API, which most other servers speak too.

use serde_json::{Value, json};

use super::{Dialect, count, items, prose};
use crate::llm::{Call, Message, Reply, Role};

pub(super) struct Chat;

impl Dialect for Chat {
    fn path(&self, base: &str) -> String {
        let base = if base.is_empty() { "/v1" } else { base };
        format!("{base}/chat/completions")
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::from_iter(key.map(|key| ("authorization", format!("Bearer {key}"))))
    }

    fn entries(&self, message: &Message, last: &Value) -> Vec<Value> {
        match message {
            Message::Text(text) => vec![json!({"role": "user", "content": text})],
            Message::Results(results) => items(&last["tool_calls"])
                .iter()
                .zip(results)
                .map(|(call, result)| {
                    json!({"role": "tool", "tool_call_id": call["id"], "content": result})
                })
                .collect(),
        }
    }

    fn request(&self, model: &str, role: &Role, history: &[Value], max_tokens: u64) -> Value {
        let tools = role.functions.iter().map(|f| {
            let f = json!({"name": f.name, "description": f.description, "parameters": f.schema});
            json!({"type": "function", "function": f})
        });
        let system = json!({"role": "system", "content": role.instructions});
        let messages: Vec<_> = [&system].into_iter().chain(history).collect();
        // OpenAI's reasoning models refuse the older name, and many other servers know only that.
        let limit = if is_from_openai(model) {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        json!({
            "model": model,
            limit: max_tokens,
            "tools": tools.collect::<Value>(),
            "messages": messages,
        })
    }

    fn reply(&self, response: &Value) -> Option<(Reply, Value)> {
        let (choice, usage) = (&response["choices"][0], &response["usage"]);
        let mut entry = Some(choice["message"].clone()).filter(Value::is_object)?;
        let input_tokens = count(usage, &["prompt_tokens"]);
        // Some servers count reasoning in the total alone.
        let rest = count(usage, &["total_tokens"]).saturating_sub(input_tokens);
        let reply = Reply {
            text: prose(&entry["content"]),
            calls: items(&entry["tool_calls"])
                .iter()
                .map(|it| call(&it["function"]))
                .collect(),
            input_tokens,
            output_tokens: count(usage, &["completion_tokens"]).max(rest),
            cost: None,
            cut_short: matches!(
                choice["finish_reason"].as_str(),
                Some("length" | "content_filter")
            ),
        };
        // It goes back whole, since some servers want their reasoning or its signature again. What
        // they would refuse is taken out: empty fields, and arguments that are not JSON.
        let fields = entry.as_object_mut()?;
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
        fields.entry("content").or_insert(json!(""));
        for (index, call) in reply.calls.iter().enumerate() {
            let arguments = entry.pointer_mut(&format!("/tool_calls/{index}/function/arguments"));
            if let Some(arguments) = arguments.filter(|_| !call.input.is_object()) {
                *arguments = json!("{}");
            }
        }
        Some((reply, entry))
    }
}

pub(super) fn is_from_openai(model: &str) -> bool {
    matches!(
        model.as_bytes(),
        [b'g', b'p', b't', b'-', b'0'..=b'9', ..] | [b'o', b'0'..=b'9', ..]
    )
}

pub(super) fn call(function: &Value) -> Call {
    let (name, arguments) = (&function["name"], &function["arguments"]);
    let parsed = arguments.as_str().map(serde_json::from_str);
    let input = parsed.and_then(Result::ok);
    Call::new(
        name.as_str().unwrap_or_default(),
        input.unwrap_or_else(|| arguments.clone()),
    )
}
