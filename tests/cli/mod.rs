//! The command line as such: bad input, the shell, the manual's examples and MCP.

mod bad_input;
mod documented_commands;
mod mcp;
mod terminal;
mod tracing;
