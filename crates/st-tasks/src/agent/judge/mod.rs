//! Which model a gate's `model` names: a table of the user's config, a provider's usual
//! variables, or an installed agent CLI.

mod agent_cli;
pub(crate) mod protocol;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use st_agents::Agent;
use st_gates::llm::{Api, Conversation, Error, Models, Role};

use self::agent_cli::AgentJudge;
use crate::config::{ModelApi, ModelSettings, ModelTable};
use crate::model::{Result, closest};

/// A vendor that needs no table.
struct Provider {
    name: &'static str,
    api: fn(String) -> Api,
    url: &'static str,
    url_variable: &'static str,
    key_variable: &'static str,
    agent: &'static str,
}

const ANTHROPIC: Provider = Provider {
    name: "anthropic",
    api: Api::anthropic,
    url: "https://api.anthropic.com",
    url_variable: "ANTHROPIC_BASE_URL",
    key_variable: "ANTHROPIC_API_KEY",
    agent: "claude",
};

const OPENAI: Provider = Provider {
    name: "openai",
    api: Api::openai,
    url: "https://api.openai.com/v1",
    url_variable: "OPENAI_BASE_URL",
    key_variable: "OPENAI_API_KEY",
    agent: "codex",
};

const RESPONSES: Provider = Provider {
    api: Api::openai_responses,
    ..OPENAI
};

#[derive(Debug)]
struct Configured {
    tables: BTreeMap<String, ModelTable>,
    scratch: PathBuf,
    program: PathBuf,
}

enum Route {
    Api(Api),
    Agent(Agent),
}

impl Models for Configured {
    fn open(&self, model: &str, role: &Role) -> Result<Box<dyn Conversation>, Error> {
        let (name, model) = self.split(model).map_err(Error::Unusable)?;
        match self.route(name).map_err(Error::Unusable)? {
            Route::Api(api) => api.open(model, role),
            Route::Agent(agent) => {
                let model = Some(model).filter(|model| *model != "default");
                let judge = AgentJudge::new(agent, model, role, &self.scratch, &self.program);
                Ok(Box::new(judge?))
            }
        }
    }

    fn secrets(&self) -> Vec<String> {
        let tables = self.tables.values();
        let named = tables.filter_map(|table| table.0.key_env.as_deref());
        let usual = [ANTHROPIC.key_variable, OPENAI.key_variable];
        named.chain(usual).filter_map(variable).collect()
    }
}

impl Configured {
    /// Who serves a model, and what they call it.
    fn split<'a>(&self, model: &'a str) -> Result<(&'a str, &'a str), String> {
        match (model.split_once('/'), model.as_bytes()) {
            (Some((name, model)), _) if !model.is_empty() => Ok((name, model)),
            (None, b"sonnet" | b"opus" | b"haiku") => Ok((ANTHROPIC.agent, model)),
            (None, [b'o', b'0'..=b'9', ..]) => Ok((OPENAI.name, model)),
            (None, _) if model.starts_with("gpt-") => Ok((OPENAI.name, model)),
            (None, _) if model.starts_with("claude-") => Ok((ANTHROPIC.name, model)),
            _ => Err(format!(
                "it is not clear who serves the model `{model}`; write NAME/MODEL, where NAME is \
                 one of {}, or a new [models.NAME] in your config.toml",
                self.names().collect::<Vec<_>>().join(", ")
            )),
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        let tables = self.tables.keys().map(String::as_str);
        let builtin = [ANTHROPIC.name, OPENAI.name].into_iter();
        let builtin = builtin.chain(Agent::CODING);
        tables.chain(builtin.filter(|name| !self.tables.contains_key(*name)))
    }

    fn route(&self, name: &str) -> Result<Route, String> {
        match (self.tables.get(name), name) {
            (Some(ModelTable(table)), _) => match (table.api, &table.agent) {
                (ModelApi::Anthropic, _) => ANTHROPIC.configured(name, table),
                (ModelApi::OpenAi, _) => OPENAI.configured(name, table),
                (ModelApi::OpenAiResponses, _) => RESPONSES.configured(name, table),
                (ModelApi::Agent, Some(agent)) => installed(agent),
                (ModelApi::Agent, None) if Agent::CODING.contains(&name) => installed(name),
                (ModelApi::Agent, None) => Agent::CODING
                    .into_iter()
                    .find_map(|agent| installed(agent).ok())
                    .ok_or_else(|| "none of claude, codex, opencode and pi is installed".into()),
            },
            (None, "anthropic") => ANTHROPIC.usual(),
            (None, "openai") => OPENAI.usual(),
            (None, _) if Agent::CODING.contains(&name) => installed(name),
            (None, _) => Err(match closest(name, self.names()) {
                Some(other) => format!("there is no [models.{name}]; did you mean `{other}`?"),
                None => format!("there is no [models.{name}]; add it to your config.toml"),
            }),
        }
    }
}

impl Provider {
    /// Uses the API if its key is set, and otherwise the CLI, which may have a subscription.
    fn usual(&self) -> Result<Route, String> {
        let url = variable(self.url_variable);
        if let Some(key) = variable(self.key_variable) {
            let url = url.unwrap_or_else(|| self.url.into());
            return Ok(Route::Api((self.api)(url).with_key(key)));
        }
        let keyless = url.map(|url| Route::Api((self.api)(url)));
        installed(self.agent).ok().or(keyless).ok_or_else(|| {
            let (key, agent) = (self.key_variable, self.agent);
            format!("set {key}, or install `{agent}` and log in to it")
        })
    }

    /// The provider's key goes to no server that a table names, unless the table says so.
    fn configured(&self, name: &str, table: &ModelSettings) -> Result<Route, String> {
        let url = table.base_url.clone().or(variable(self.url_variable));
        let api = (self.api)(url.unwrap_or_else(|| self.url.into()));
        let usual = table.base_url.is_none().then_some(self.key_variable);
        Ok(Route::Api(match table.key_env.as_deref().or(usual) {
            None => api,
            Some(key) => api.with_key(variable(key).ok_or_else(|| {
                format!("{key} is not set, and [models.{name}] takes its key from there")
            })?),
        }))
    }
}

fn installed(name: &str) -> Result<Route, String> {
    let agent = Agent::builtin(name).ok_or_else(|| format!("there is no agent `{name}`"))?;
    agent.locate().map_err(|error| error.to_string())?;
    Ok(Route::Agent(agent))
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The models of a user whose config has these tables. Agent CLIs run in folders under `scratch`.
pub(super) fn judge_models(
    tables: BTreeMap<String, ModelTable>,
    scratch: PathBuf,
    program: PathBuf,
) -> Arc<dyn Models> {
    Arc::new(Configured {
        tables,
        scratch,
        program,
    })
}
