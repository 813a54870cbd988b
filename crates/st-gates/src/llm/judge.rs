//! The LLM gate as it is declared, in Rust or in KDL.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;

use super::review::{Ending, Review};
use super::tools::Toolbox;
use super::{Models, Tool, prompt};
use crate::kdl::Node;
use crate::secrets::Secrets;
use crate::{Context, Gate, Outcome, Stage, Template, Variables, trace};

/// What a judge is told about the work. Add it with [`Context::with_service`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Brief {
    /// What the work was for.
    pub task: String,
    /// The commit that the change is counted from.
    pub base: Option<String>,
}

impl Brief {
    /// The brief of the work done for `task` since the commit `base`.
    pub fn new(task: impl Into<String>, base: Option<String>) -> Self {
        let task = task.into();
        Self { task, base }
    }
}

/// A gate that passes if a model gives the verdict "pass" within its tokens and its time.
///
/// | Evidence | |
/// |---|---|
/// | `model` | The model, as the gate names it. |
/// | `ending` | `verdict`, `unreadable`, `over-budget`, `timed-out`, `outage` or `error`. |
/// | `verdict`, `reason` | The judge's own, or `null` with any other ending. |
/// | `tokens`, `token_budget` | All that was read and written in every turn, and the limit. |
/// | `output_tokens`, `cost_usd` | The written part, and the cost if the model's side reports one. |
/// | `tokens_estimated` | Whether some were estimated from bytes, as the model gave no count. |
/// | `turns` | How many replies it gave. |
/// | `transcript` | The first and last 32 KiB of the conversation, with no keys. |
#[derive(Clone, Debug)]
pub struct Judge {
    name: String,
    model: Template,
    prompt: Template,
    token_budget: u64,
    time_limit: Duration,
    /// Sorted, each once.
    tools: Vec<Tool>,
    host: Option<Template>,
    workspace: Template,
}

impl Judge {
    /// A judge with no tools, of the context's workspace.
    pub fn new(
        name: impl Into<String>,
        model: &str,
        prompt: &str,
        token_budget: u64,
        time_limit: Duration,
    ) -> Self {
        Self {
            name: name.into(),
            model: Template::literal(model),
            prompt: Template::literal(prompt),
            token_budget,
            time_limit,
            tools: Vec::new(),
            host: None,
            workspace: Template::literal(""),
        }
    }

    /// Gives it these tools too.
    #[must_use]
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self.tools.sort();
        self.tools.dedup();
        self
    }

    /// Judges this folder. A relative path starts at the context's workspace.
    #[must_use]
    pub fn workspace(self, path: &str) -> Self {
        let workspace = Template::literal(path);
        Self { workspace, ..self }
    }

    pub(crate) fn read(name: &str, gate: Node<'_>) -> Option<Self> {
        let text = |name, example| {
            let node = gate.required_child(name, example)?;
            node.argument("text in quotes")?.filled_template()
        };
        let model = text("model", "\"claude-sonnet-5\"");
        let tools = gate.required_child("tools", "\"read\" \"git\"");
        let tools = tools.and_then(read_tools);
        let budget = gate.required_child("token-budget", "40000");
        let token_budget = budget.and_then(read_budget);
        let time_limit = gate.required_child("time-limit", "\"5m\"");
        let time_limit = time_limit.and_then(Node::duration);
        let prompt = text("prompt", "\"Is every new function tested?\"");
        let host = gate.host();
        let workspace = gate.workspace().unwrap_or_else(|| Template::literal(""));
        let judge = Self {
            name: name.to_owned(),
            model: model?,
            prompt: prompt?,
            token_budget: token_budget?,
            time_limit: time_limit?,
            tools: Vec::new(),
            host,
            workspace,
        };
        Some(judge.tools(tools?))
    }

    async fn run_review(
        &self,
        context: &Context,
        secrets: &Secrets,
        review: &mut Review<'_>,
    ) -> Result<Ending, Box<dyn std::error::Error + Send + Sync>> {
        context.require_host_of(self)?;
        let variables = context.variables();
        // The judge's commands run in a copy, and must not be sent to the original.
        let inside = variables.clone().with("ST_WORKSPACE", ".");
        let check = self.prompt.expand(&inside)?;
        if check.trim().is_empty() {
            return Err("the prompt is empty".into());
        }
        let workspace = context.workspace().join(self.workspace.expand(variables)?);
        let mut tools = Toolbox::new(&self.tools, context, secrets, workspace, self.time_limit)?;
        let role = prompt::role(&self.tools);
        let models = context.service::<Arc<dyn Models>>();
        let models = models.ok_or("there are no models; see `Context::with_models`")?;
        let mut conversation = models.open(&self.model.expand(variables)?, &role)?;
        let first_message =
            prompt::first_message(&check, context.service(), &self.tools, self.token_budget);
        Ok(review
            .run(&mut *conversation, &role, &mut tools, &first_message)
            .await)
    }
}

fn read_tools(node: Node<'_>) -> Option<Vec<Tool>> {
    let names = Tool::ALL.map(Tool::name);
    let first = node.argument(&format!("one or more of {}", names.join(", ")))?;
    let tools = [first].into_iter().chain(node.arguments()).map(|entry| {
        let name = entry.one_of(&names)?;
        Tool::ALL.into_iter().find(|tool| tool.name() == name)
    });
    // Every one is read before any is given up on, so that all mistakes come at once.
    Vec::from_iter(tools).into_iter().collect()
}

fn read_budget(node: Node<'_>) -> Option<u64> {
    let entry = node.argument("a number of tokens")?;
    let tokens = entry.number()?;
    if tokens == 0 {
        entry.problem("no judge can pass on 0 tokens", "try 40000");
    }
    Some(tokens)
}

#[async_trait]
impl Gate for Judge {
    fn name(&self) -> &str {
        &self.name
    }

    fn stage(&self) -> Stage {
        Stage::Model
    }

    fn definition(&self) -> String {
        let mut definition = json!({
            "model": self.model.to_string(),
            "prompt": self.prompt.to_string(),
            "time-limit": self.time_limit.as_secs_f64(),
            "token-budget": self.token_budget,
            "tools": Vec::from_iter(self.tools.iter().map(|tool| tool.name())),
            "workspace": self.workspace.to_string(),
        });
        if let Some(host) = &self.host {
            definition["host"] = host.to_string().into();
        }
        // Stored results are found by this text, which `preserve_order` must not change.
        definition.sort_all_objects();
        definition.to_string()
    }

    fn describe(&self, variables: &Variables) -> String {
        let check = self.prompt.show(variables);
        let words = Vec::from_iter(check.split_whitespace());
        format!("a model accepts the work when asked: {}", words.join(" "))
    }

    fn host(&self, variables: &Variables) -> Option<String> {
        self.host.as_ref().map(|host| host.show(variables))
    }

    async fn check(&self, context: &Context) -> Outcome {
        let models = context.service::<Arc<dyn Models>>();
        let keys = models.map(|models| models.secrets()).unwrap_or_default();
        let secrets = Secrets::find(keys, context.env());
        let mut review = Review::new(&secrets, self.token_budget, self.time_limit);
        let ending = self.run_review(context, &secrets, &mut review).await;
        let ending = ending.unwrap_or_else(|error| Ending::Error(error.to_string()));
        let outcome = review.outcome(&self.model.show(context.variables()), ending);
        trace::checked(self, context, outcome)
    }
}
