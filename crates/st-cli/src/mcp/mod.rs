//! The engine as MCP tools: arguments in, the command line's JSON out. Nothing here answers a human
//! gate, waives a gate or forces a removal, since those are a person's to decide.

mod arguments;
mod results;
mod tools;

use rmcp::ServiceExt;
use rmcp::model::{CallToolResult, ContentBlock};
use rmcp::service::{RequestContext, RoleServer};
use serde_json::{Value, json};
use st_tasks::{Environment, Error, ErrorKind, Project};

use crate::exit::Failure;
use crate::ui;

/// Serves until the client closes the input. Workers carry on after that.
pub(crate) fn serve(environment: Environment) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        let server = Server { environment }.serve(rmcp::transport::stdio()).await;
        let server = server.map_err(|why| Failure::Mcp(why.to_string()))?;
        (server.waiting().await.map(drop)).map_err(|why| Failure::Mcp(why.to_string()))
    });
    // A wait that nobody is left to hear the end of must not keep the process.
    runtime.shutdown_background();
    served
}

type Context = RequestContext<RoleServer>;

#[derive(Clone, Debug)]
struct Server {
    environment: Environment,
}

impl Server {
    /// Runs one operation on a thread and a connection of its own, so that a wait blocks no other call.
    async fn call(
        &self,
        context: Context,
        operation: impl FnOnce(&Project) -> Result<Value, Error> + Send + 'static,
    ) -> CallToolResult {
        // Opening repairs what a killed command left, which may take as long as any operation.
        let environment = self.environment.clone();
        let project = match tokio::task::spawn_blocking(|| Project::open(environment)).await {
            Ok(Ok(project)) => project,
            Ok(Err(error)) => return refusal(&error),
            Err(panic) => return crash(&panic),
        };
        let interrupter = project.interrupter();
        let mut work = tokio::task::spawn_blocking(move || operation(&project));
        let ended = tokio::select! {
            ended = &mut work => ended,
            () = context.ct.cancelled() => {
                interrupter.interrupt();
                work.await
            }
        };
        match ended {
            Ok(Ok(data)) => CallToolResult::structured(data),
            Ok(Err(error)) if error.kind() == ErrorKind::TimedOut => {
                let advice = "The work carries on. Call this again to go on waiting.";
                CallToolResult::structured(json!({ "outcome": "still-running", "advice": advice }))
            }
            Ok(Err(error)) => refusal(&error),
            Err(panic) => crash(&panic),
        }
    }
}

fn crash(panic: &tokio::task::JoinError) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(panic.to_string())])
}

fn refusal(error: &Error) -> CallToolResult {
    let text = ui::plain(ui::explained(error));
    CallToolResult::error(vec![ContentBlock::text(text)])
}
