//! An agent CLI as a judge's model.
//!
//! The CLI is used only for its login. It runs once for each turn, in an empty folder and without
//! its own tools, and the gate runs the calls. So the judge has exactly the tools that it was
//! given, its tokens are known after every turn, and no instructions or hooks in the work reach it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use st_agents::{Agent, Cause, Event, Exit, Host, Launch, Running, Tokens};
use st_gates::async_trait;
use st_gates::llm::{Conversation, Error, Message, Reply, Role};
use tempfile::TempDir;
use tokio::sync::mpsc;

use super::protocol;
use crate::model::Result;
use crate::services::AGENT_COMMAND;

/// What Codex would offer the model by default. It passes over names that it does not know.
const CODEX_FEATURES: &str = "apps browser_use computer_use goals hooks image_generation \
    multi_agent plugins shell_tool sleep_tool tool_suggest unbounded_connection_retries \
    unified_exec view_image";

pub(super) struct AgentJudge {
    /// The launch for the next turn. Only its folder changes each time.
    launch: Launch,
    launches: u32,
    /// Used since the last reply, in turns that failed too.
    unreported: Tokens,
    folder: TempDir,
}

impl AgentJudge {
    pub(super) fn new(
        agent: Agent,
        model: Option<&str>,
        role: &Role,
        scratch: &Path,
        program: &Path,
    ) -> Result<Self, Error> {
        let unwritable = |error| Error::Unusable(format!("{}: {error}", scratch.display()));
        fs::create_dir_all(scratch).map_err(unwritable)?;
        let folder = TempDir::with_prefix_in("judge-", scratch).map_err(unwritable)?;
        let (cwd, prompt) = (folder.path().join("empty"), folder.path().join("prompt"));
        fs::create_dir(&cwd).map_err(unwritable)?;
        let mut launch = Launch::new(agent, cwd, prompt, PathBuf::new());
        launch.log = folder.path().join("output.log");
        launch.model = model.map(String::from);
        launch.helper = vec![program.into(), AGENT_COMMAND.into()];
        remove_tools(&mut launch, &protocol::instructions(role)).map_err(unwritable)?;
        Ok(Self {
            launch,
            launches: 0,
            unreported: Tokens::default(),
            folder,
        })
    }

    fn start(
        &mut self,
        message: &Message,
    ) -> Result<(Turn, mpsc::UnboundedReceiver<Event>), Error> {
        // A NUL would make the CLI read the prompt from a file, and it has no tool for that.
        let prompt = protocol::prompt(message).replace('\0', "\u{fffd}");
        fs::write(&self.launch.prompt_file, prompt)
            .map_err(|error| Error::Unusable(format!("cannot save the prompt: {error}")))?;
        self.launches += 1;
        let mut launch = self.launch.clone();
        launch.dir = self.folder.path().join(self.launches.to_string());
        let (sender, events) = mpsc::unbounded_channel();
        let running = launch.start(&Host::Headless, "judge", move |event| {
            drop(sender.send(event))
        });
        let running = running.map_err(|error| Error::Unusable(error.to_string()))?;
        Ok((Turn(Some(running)), events))
    }
}

/// Ends the CLI when the check is dropped or the tokens run out.
struct Turn(Option<Running>);

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(running) = self.0.take() {
            running.stop();
        }
    }
}

#[async_trait]
impl Conversation for AgentJudge {
    async fn send(&mut self, message: &Message, allowance: u64) -> Result<Reply, Error> {
        let (_turn, mut events) = self.start(message)?;
        let (mut said, mut session, earlier) = (String::new(), None, self.unreported);
        let (name, mut cost) = (self.launch.agent.name(), None);
        let exit = loop {
            match events.recv().await {
                Some(Event::Session(id)) => session = Some(id),
                Some(Event::Said(text)) => said = text,
                Some(Event::Usage(used)) => self.unreported = earlier + used,
                Some(Event::Cost(total)) => cost = Some(total),
                Some(Event::Interrupted(it)) if it.cause != Cause::Login => {
                    let retry_after = it
                        .until
                        .and_then(|at| at.duration_since(std::time::SystemTime::now()).ok());
                    let cause = format!("{name}: {}", it.message);
                    return Err(Error::Outage { cause, retry_after });
                }
                Some(Event::Exited(exit)) => break Some(exit),
                Some(_) => {}
                None => break Some(Exit::Vanished),
            }
            if self.unreported.total() > allowance {
                break None;
            }
        };
        match exit {
            None | Some(Exit::Success) => {}
            Some(Exit::Failed(cause)) => return Err(Error::Unusable(format!("{name}: {cause}"))),
            Some(Exit::Vanished) => return Err(Error::Unusable(format!("{name} vanished"))),
        }
        self.launch.resume = session.or(self.launch.resume.take());
        let used = std::mem::take(&mut self.unreported);
        let mut reply = match protocol::call(&said) {
            Some(call) => Reply::call(call.name, call.input),
            None => Reply::text(said),
        };
        (reply.cut_short, reply.cost) = (exit.is_none(), cost);
        Ok(reply.with_tokens(used.input.saturating_add(used.cached), used.output))
    }
}

/// Takes away a CLI's tools and customisations, and replaces its system prompt, whose thousands of
/// tokens would count in every turn.
fn remove_tools(launch: &mut Launch, instructions: &str) -> std::io::Result<()> {
    let mut args = Vec::new();
    let mut pass = |words: &str| args.extend(words.split(' ').map(String::from));
    match launch.agent.name() {
        "claude" => {
            pass("--tools= --strict-mcp-config --disable-slash-commands");
            pass(r#"--settings {"disableAllHooks":true}"#);
            args.push(format!("--system-prompt={instructions}"));
            launch.env.extend([
                // Or `@PATH` in the work would make it attach that file.
                ("CLAUDE_CODE_DISABLE_ATTACHMENTS".into(), "1".into()),
                ("CLAUDE_CODE_DISABLE_AUTO_MEMORY".into(), "1".into()),
                ("CLAUDE_CODE_DISABLE_CLAUDE_MDS".into(), "1".into()),
                // The gate tries again itself, and can then tell an outage from a slow judge.
                ("CLAUDE_CODE_MAX_RETRIES".into(), "0".into()),
            ]);
        }
        "codex" => {
            pass(r#"--sandbox read-only -c web_search="disabled" -c project_doc_max_bytes=0"#);
            pass("-c skills.include_instructions=false -c include_permissions_instructions=false");
            for feature in CODEX_FEATURES.split_whitespace() {
                pass(&format!("-c features.{feature}=false"));
            }
            fs::write(launch.cwd.join("judge.md"), instructions)?;
            pass(r#"-c model_instructions_file="judge.md""#);
        }
        "opencode" => {
            pass("--agent st-judge --title judge");
            let judge = json!({"prompt": instructions, "permission": {"*": "deny"}});
            let config = json!({"agent": {"st-judge": judge}, "snapshot": false});
            fs::write(launch.cwd.join("opencode.json"), config.to_string())?;
        }
        _ => {
            pass("--no-tools --no-skills --no-prompt-templates --no-context-files");
            args.extend(["--system-prompt".into(), instructions.into()]);
        }
    }
    launch.extra_args = args;
    Ok(())
}
