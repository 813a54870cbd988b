//! Reads a request in any of the three APIs: where its conversation stands, and what it holds.

use std::collections::BTreeMap;

use serde_json::Value;

/// Tool names, each with the names of its input's fields.
pub(super) type Tools = BTreeMap<String, Vec<String>>;

/// A request for a turn, as the model received it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The URL's path, such as `/v1/messages`.
    pub path: String,
    /// The HTTP headers, with names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The whole JSON body.
    pub body: Value,
    /// The script that the last marker named, or `default`.
    pub script: String,
    /// The turn of that script that was asked for, from 0.
    pub turn: usize,
}

impl Request {
    pub(super) fn new(path: String, headers: BTreeMap<String, String>, body: Value) -> Self {
        let (mut script, mut turn) = ("default".to_owned(), 0);
        for item in history(&body) {
            if let Some(name) = user_text(item).as_deref().and_then(last_marker) {
                (script, turn) = (name.to_owned(), 0);
            } else if item["role"] == "assistant" || kind(item).ends_with("_call") {
                turn += 1;
            }
        }
        Self {
            path,
            headers,
            body,
            script,
            turn,
        }
    }

    /// The text of every user message so far, without tool results.
    pub fn user_text(&self) -> String {
        let texts: Vec<_> = history(&self.body).iter().filter_map(user_text).collect();
        texts.join("\n")
    }

    /// The text of every tool result so far, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let mut results = Vec::new();
        for item in history(&self.body) {
            if item["role"] == "tool" {
                results.push(prose(&item["content"]));
            } else if kind(item).ends_with("_call_output") {
                results.push(prose(&item["output"]));
            } else {
                let blocks = list(&item["content"])
                    .iter()
                    .filter(|b| kind(b) == "tool_result");
                results.extend(blocks.map(|block| prose(&block["content"])));
            }
        }
        results
    }

    /// The names of the tools that the agent offers.
    pub fn tool_names(&self) -> Vec<String> {
        self.tools().into_keys().collect()
    }

    pub(super) fn tools(&self) -> Tools {
        let mut tools = Tools::new();
        for holder in history(&self.body).iter().chain([&self.body]) {
            collect_tools(holder, &mut tools);
        }
        tools
    }

    /// Whether OpenCode is shortening the conversation, which is no turn of a script either.
    pub(super) fn asks_for_summary(&self) -> bool {
        let system = history(&self.body)
            .first()
            .filter(|it| it["role"] == "system");
        self.tools().is_empty() && system.is_some_and(|it| prose(&it["content"]).contains("summar"))
    }

    /// Whether the CLI wants a title for the conversation, which is no turn of a script.
    pub(super) fn asks_for_title(&self) -> bool {
        // In a window, Claude Code and Codex ask in a user message.
        let instructions = history(&self.body)
            .iter()
            .map(|item| &item["content"])
            .chain([&self.body["system"], &self.body["instructions"]]);
        let mentions_title = |text: String| {
            text.contains("title generator")
                || text.contains("write the title")
                || text
                    .split("generate a")
                    .skip(1)
                    .any(|rest| rest.find("title").is_some_and(|at| at < 64))
        };
        self.tools().is_empty()
            && instructions
                .map(|text| prose(text).to_lowercase())
                .any(mentions_title)
    }
}

fn collect_tools(holder: &Value, tools: &mut Tools) {
    for entry in list(&holder["tools"]) {
        // An entry may be a namespace of further tools.
        collect_tools(entry, tools);
        let tool = entry.get("function").unwrap_or(entry);
        let schema = tool.get("input_schema").unwrap_or(&tool["parameters"]);
        let fields = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys());
        let name = tool["name"].as_str().unwrap_or(kind(tool));
        tools.insert(name.to_owned(), fields.cloned().collect());
    }
}

fn history(body: &Value) -> &[Value] {
    match body.get("messages").unwrap_or(&body["input"]) {
        text @ Value::String(_) => std::slice::from_ref(text),
        items => list(items),
    }
}

fn user_text(item: &Value) -> Option<String> {
    match item {
        Value::String(text) => Some(text.clone()),
        _ => (item["role"] == "user").then(|| prose(&item["content"])),
    }
}

fn last_marker(text: &str) -> Option<&str> {
    let is_name = |name: &&str| {
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "._-".contains(c))
    };
    let names = text
        .split("[[script:")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once("]]")?.0));
    names.filter(is_name).last()
}

fn prose(content: &Value) -> String {
    let parts = list(content)
        .iter()
        .filter_map(|part| part["text"].as_str());
    content
        .as_str()
        .into_iter()
        .chain(parts)
        .collect::<Vec<_>>()
        .join("\n")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn kind(value: &Value) -> &str {
    value["type"].as_str().unwrap_or_default()
}
