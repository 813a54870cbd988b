//! Which model a gate's `model` names: a table of the user's config, a provider's usual
//! variables, or an installed agent CLI.

mod agent;
mod protocol;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use st_agents::Agent;
use st_gates::llm::{Api, Conversation, Error, Models, Role};

use crate::name::closest;

/// One `[models.NAME]`. It holds the name of a key's variable, never a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub(crate) struct ModelTable(Written);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Written {
    api: Kind,
    base_url: Option<String>,
    key_env: Option<String>,
    agent: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Anthropic,
    OpenAi,
    Agent,
}

impl TryFrom<Written> for ModelTable {
    type Error = &'static str;

    fn try_from(table: Written) -> Result<Self, Self::Error> {
        let is_variable = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let is_url = |url: &str| url.starts_with("http://") || url.starts_with("https://");
        let is_agent = |name: &str| Agent::CODING.contains(&name);
        let served = table.base_url.is_some() || table.key_env.is_some();
        Err(match table.api {
            Kind::Agent if served => "api = \"agent\" takes no `base-url` or `key-env`",
            Kind::Agent if !table.agent.as_deref().is_none_or(is_agent) => {
                "`agent` must be claude, codex, opencode or pi"
            }
            Kind::Anthropic | Kind::OpenAi if table.agent.is_some() => {
                "`agent` needs api = \"agent\""
            }
            _ if !table.base_url.as_deref().is_none_or(is_url) => {
                "`base-url` must begin with http:// or https://"
            }
            _ if !table.key_env.as_deref().is_none_or(is_variable) => {
                "`key-env` is the name of the variable that holds the key, not the key"
            }
            _ => return Ok(Self(table)),
        })
    }
}

impl From<ModelTable> for Written {
    fn from(table: ModelTable) -> Self {
        table.0
    }
}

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

/// The models of a user whose config has these tables. Agent CLIs run in folders under `scratch`.
pub(crate) fn models(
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
                let judge = agent::Judge::new(agent, model, role, &self.scratch, &self.program);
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
                (Kind::Anthropic, _) => ANTHROPIC.configured(name, table),
                (Kind::OpenAi, _) => OPENAI.configured(name, table),
                (Kind::Agent, Some(agent)) => installed(agent),
                (Kind::Agent, None) if Agent::CODING.contains(&name) => installed(name),
                (Kind::Agent, None) => Agent::CODING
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
    /// With a key the API, or else the CLI, which may have a subscription.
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
    fn configured(&self, name: &str, table: &Written) -> Result<Route, String> {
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
