//! The `[models]` of the user's config.

use serde::{Deserialize, Serialize};
use st_agents::Agent;

use crate::model::Result;

/// One `[models.NAME]`. It holds the name of a key's variable, never a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ModelSettings", into = "ModelSettings")]
pub(crate) struct ModelTable(pub ModelSettings);

impl TryFrom<ModelSettings> for ModelTable {
    type Error = &'static str;

    fn try_from(table: ModelSettings) -> Result<Self, Self::Error> {
        let is_variable = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let is_url = |url: &str| url.starts_with("http://") || url.starts_with("https://");
        let is_agent = |name: &str| Agent::CODING.contains(&name);
        let served = table.base_url.is_some() || table.key_env.is_some();
        Err(match table.api {
            ModelApi::Agent if served => "api = \"agent\" takes no `base-url` or `key-env`",
            ModelApi::Agent if !table.agent.as_deref().is_none_or(is_agent) => {
                "`agent` must be claude, codex, opencode or pi"
            }
            ModelApi::Anthropic | ModelApi::OpenAi | ModelApi::OpenAiResponses
                if table.agent.is_some() =>
            {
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ModelSettings {
    pub api: ModelApi,
    pub base_url: Option<String>,
    pub key_env: Option<String>,
    pub agent: Option<String>,
}

impl From<ModelTable> for ModelSettings {
    fn from(table: ModelTable) -> Self {
        table.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ModelApi {
    Anthropic,
    OpenAi,
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    Agent,
}
