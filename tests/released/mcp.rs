//! The released MCP tools: their arguments, and the keys of their results.

use serde_json::{Value, json};

use super::pins::Pins;
use crate::world::{Running, World};

fn ask(server: &mut Running, method: &str, params: Value) -> Value {
    server.say(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
    serde_json::from_str::<Value>(&server.line()).unwrap()["result"].take()
}

#[test]
fn every_tool_has_its_arguments_and_result_keys() {
    let (world, mut pins) = (World::new(), Pins::default());
    let server = &mut world.keep_running("mcp");
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    ask(server, "initialize", hello);
    server.say(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));

    for tool in ask(server, "tools/list", json!({}))["tools"]
        .as_array()
        .unwrap()
    {
        let name = tool["name"].as_str().unwrap();
        pins.add("tools", name);
        let arguments = tool["inputSchema"]["properties"].as_object();
        for (argument, schema) in arguments.into_iter().flatten() {
            let types = schema["type"].as_array().cloned();
            let types = types.unwrap_or_else(|| vec![schema["type"].clone()]);
            for ty in types
                .iter()
                .filter_map(Value::as_str)
                .filter(|&it| it != "null")
            {
                pins.add(&format!("{name} takes"), format!("{argument}:{ty}"));
            }
        }
    }

    // Each call gives few arguments, so that one that has become required shows.
    let mut call = |tool: &str, arguments: Value| {
        let result = ask(
            server,
            "tools/call",
            json!({"name": tool, "arguments": arguments}),
        );
        assert_eq!(result["isError"], false, "{tool}: {result}");
        pins.add_json(&format!("{tool} gives"), &result["structuredContent"]);
    };
    // A worker that is held keeps the report of its start from depending on the machine's speed.
    let [first, second, third] = ["first", "second", "third"].map(|name| world.latch(name));
    let text = format!("{}; echo a >a", first.hold());
    call(
        "task_create",
        json!({"name": "a", "text": text, "worktree": true, "gates": ["true"]}),
    );
    call("task_create", json!({"name": "b", "text": "true"}));
    call("task_cancel", json!({"name": "b"}));
    call("task_retry", json!({"name": "b"}));
    call("task_wait", json!({}));
    call("task_start", json!({"name": "a"}));
    call("worker_wait", json!({"ids": ["a"], "wait_seconds": 0}));
    first.open();
    call("task_run", json!({}));
    call("worker_send", json!({"id": "a", "text": second.hold()}));
    second.open();
    call("worker_wait", json!({"ids": ["a"]}));
    call("task_show", json!({"name": "a"}));
    call("worker_read", json!({"id": "a"}));
    call("worker_diff", json!({"id": "a"}));
    call("worker_merge", json!({"id": "a", "commit": true}));
    call("worker_clean", json!({"id": "a"}));
    let text = format!("{}; echo f >f", third.hold());
    call(
        "worker_start",
        json!({"name": "f", "text": text, "fan": 2, "gates": ["true"]}),
    );
    third.open();
    call("worker_wait", json!({"ids": ["f"]}));
    call("status", json!({}));
    call("worker_fan", json!({"id": "f"}));
    call("worker_pick", json!({"id": "f-1", "commit": true}));

    pins.assert_covers_file("mcp.txt");
}
