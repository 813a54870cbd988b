//! The client side of the Agent Client Protocol, for one prompt. It runs in the helper, so that the agent is
//! started, guarded and ended like any other, and it prints a line of JSON for each thing that happens.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    ContentBlock, InitializeRequest, LoadSessionRequest, NewSessionRequest, PermissionOptionKind,
    PromptRequest, RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    ResumeSessionRequest, SelectedPermissionOutcome, SessionId, SessionNotification,
    SetSessionConfigOptionRequest, TextContent,
};
use agent_client_protocol::{
    AcpAgent, AcpAgentConfig, Agent, Client, Error as AcpError, on_receive_notification,
    on_receive_request,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::Context;
use crate::folder::Folder;
use crate::{Error, Result};

/// The file that holds the [`Job`].
pub(crate) const JOB: &str = "acp.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub model: Option<String>,
    pub resume: Option<String>,
    pub edit_hook: Vec<OsString>,
}

/// Gives the agent the prompt on stdin, and returns the exit code.
pub(crate) fn bridge(folder: &Folder) -> Result<u8> {
    let job: Job = folder
        .load(JOB)?
        .ok_or_else(|| Error::Invalid("the launch was called off".into()))?;
    let prompt = io::read_to_string(io::stdin()).context("read", "the prompt")?;
    let agent = AcpAgent::new(AcpAgentConfig::new(&job.program).args(&job.args));
    let client = Client
        .v1()
        .on_receive_notification(
            async |notification: SessionNotification, _| {
                emit(&json!({"type": "update", "update": notification.update}));
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async |request: RequestPermissionRequest, responder, _| {
                responder.respond(RequestPermissionResponse::new(job.decide(&request)))
            },
            on_receive_request!(),
        );
    let conversation = client.connect_with(agent, async |agent: ConnectionTo<Agent>| {
        job.converse(&agent, prompt).await
    });
    let Err(error) = futures_lite::future::block_on(conversation) else {
        return Ok(0);
    };
    let details = error
        .data
        .as_ref()
        .map(|data| format!(" {data}"))
        .unwrap_or_default();
    emit(
        &json!({"type": "error", "code": error.code, "message": format!("{}{details}", error.message)}),
    );
    Ok(1)
}

fn emit(event: &Value) {
    // If the reader has gone, this process is about to be ended.
    let _ = writeln!(io::stdout().lock(), "{event}");
}

impl Job {
    async fn converse(&self, agent: &ConnectionTo<Agent>, prompt: String) -> Result<(), AcpError> {
        let greeting = agent.send_request(InitializeRequest::new(ProtocolVersion::V1));
        let can = greeting.block_task().await?.agent_capabilities;
        let (session, opened) = match self.resume.clone().map(SessionId::new) {
            Some(id) if can.load_session => {
                let request = LoadSessionRequest::new(id.clone(), &self.cwd);
                (id, json!(agent.send_request(request).block_task().await?))
            }
            Some(id) => {
                let request = ResumeSessionRequest::new(id.clone(), &self.cwd);
                (id, json!(agent.send_request(request).block_task().await?))
            }
            None => {
                let opened = agent
                    .send_request(NewSessionRequest::new(&self.cwd))
                    .block_task()
                    .await?;
                (opened.session_id.clone(), json!(opened))
            }
        };
        let mut options = opened["configOptions"].as_array().into_iter().flatten();
        let choice = options
            .find(|it| it["category"] == "model")
            .unwrap_or(&Value::Null);
        if let Some(model) = &self.model {
            let unable =
                "this agent offers no choice of model; name the model in its `acp` command";
            let id = choice["id"]
                .as_str()
                .ok_or_else(|| AcpError::invalid_params().data(unable))?;
            let request =
                SetSessionConfigOptionRequest::new(session.clone(), id.to_owned(), model.as_str());
            agent.send_request(request).block_task().await?;
        }
        // With no session on record, a later launch is given the whole task again.
        let can_resume = can.load_session || can.session_capabilities.resume.is_some();
        emit(&json!({
            "type": "prompted",
            "session": can_resume.then_some(&session),
            "is_new": self.resume.is_none(),
            "model": self.model.as_deref().or(choice["currentValue"].as_str()),
        }));
        let request =
            PromptRequest::new(session, vec![ContentBlock::Text(TextContent::new(prompt))]);
        emit(
            &json!({"type": "answered", "response": agent.send_request(request).block_task().await?}),
        );
        Ok(())
    }

    /// Allows all but an edit that the hook refuses. Each answer holds once, so that the next edit is asked about too.
    fn decide(&self, request: &RequestPermissionRequest) -> RequestPermissionOutcome {
        let mut paths = edited_paths(&json!(request.tool_call));
        paths.retain(|path| !self.may_edit(path));
        let wanted = if paths.is_empty() {
            &[
                PermissionOptionKind::AllowOnce,
                PermissionOptionKind::AllowAlways,
            ][..]
        } else {
            emit(&json!({"type": "denied", "paths": paths}));
            &[PermissionOptionKind::RejectOnce]
        };
        let option = wanted
            .iter()
            .find_map(|kind| request.options.iter().find(|it| it.kind == *kind));
        option.map_or(RequestPermissionOutcome::Cancelled, |it| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(it.option_id.clone()))
        })
    }

    fn may_edit(&self, path: &str) -> bool {
        let Some((program, args)) = self.edit_hook.split_first() else {
            return true;
        };
        let call =
            json!({"tool_name": "Write", "tool_input": {"file_path": path}, "cwd": self.cwd});
        let ask = || {
            let mut hook = Command::new(Path::new(program))
                .args(args)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .spawn()?;
            let written = hook.stdin.take().map(|mut input| write!(input, "{call}"));
            hook.wait()
                .and_then(|status| written.transpose().map(|_| status))
        };
        ask().is_ok_and(|status| status.success())
    }
}

/// The files that a tool call would change, as far as it says.
fn edited_paths(call: &Value) -> Vec<String> {
    let list = |key: &str| call[key].as_array().cloned().unwrap_or_default();
    let mut places = list("content");
    places.retain(|it| it["type"] == "diff");
    if matches!(call["kind"].as_str(), Some("edit" | "delete" | "move")) {
        places.extend(list("locations"));
    }
    let mut paths = Vec::from_iter(
        places
            .iter()
            .filter_map(|it| Some(it["path"].as_str()?.to_owned())),
    );
    paths.sort();
    paths.dedup();
    paths
}
