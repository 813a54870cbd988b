//! Speaking to `st mcp`, as an agent does.

use serde_json::{Value, json};

use super::{Running, World};

/// A running `st mcp` that has been initialised. It ends on drop.
pub(crate) struct McpClient(pub Running);

impl McpClient {
    pub(crate) fn start(world: &World) -> Self {
        let mut client = Self(world.keep_running("mcp"));
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(
            client.ask("initialize", hello)["result"]["serverInfo"]["name"],
            "st"
        );
        client
            .0
            .say(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    pub(crate) fn ask(&mut self, method: &str, params: Value) -> Value {
        self.0
            .say(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        serde_json::from_str(&self.0.line()).unwrap()
    }

    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let answer = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(answer["result"]["isError"], false, "{answer}");
        answer["result"]["structuredContent"].clone()
    }

    #[track_caller]
    pub(crate) fn refused(&mut self, tool: &str, arguments: Value, why: &str) {
        let answer = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        let failed = answer["result"]["isError"] == true || answer["error"].is_object();
        assert!(failed && answer.to_string().contains(why), "{answer}");
    }
}
