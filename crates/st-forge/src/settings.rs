//! What a user says about a server that is not well known.

use reqwest::Url;
use serde::Deserialize;

/// The API that a server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// github.com, or GitHub Enterprise.
    GitHub,
    /// Gitea, or its fork Forgejo.
    #[serde(alias = "forgejo")]
    Gitea,
}

/// One server's settings, as read from a table with the keys `kind`, `url`, `token-env` and `token-command`. They say
/// where its token is, and never hold one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Table")]
pub struct Settings {
    pub(crate) kind: Option<Kind>,
    /// Its front page, where the remote's address does not tell.
    pub(crate) url: Option<Url>,
    pub(crate) token_env: Option<String>,
    pub(crate) token_command: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Table {
    kind: Option<Kind>,
    url: Option<String>,
    token_env: Option<String>,
    token_command: Option<String>,
}

impl TryFrom<Table> for Settings {
    type Error = &'static str;

    fn try_from(table: Table) -> Result<Self, Self::Error> {
        let is_page = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().or(url.fragment()).is_none()
        };
        // Lower case would let most tokens through, and messages show this name.
        let is_variable = |name: &str| {
            let allowed = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
            !name.is_empty() && name.chars().all(allowed)
        };
        let url = table.url.map(|url| {
            let url = Url::parse(&url).ok().filter(is_page);
            url.ok_or("`url` is the forge's front page, like \"https://git.example.com\"")
        });
        match (&table.token_env, &table.token_command) {
            (Some(_), Some(_)) => Err("give `token-env` or `token-command`, not both"),
            (Some(name), _) if !is_variable(name) => {
                Err("`token-env` is the name, in capitals, of the variable that holds the token")
            }
            (_, Some(command)) if command.trim().is_empty() => Err("`token-command` is empty"),
            _ => Ok(Self {
                kind: table.kind,
                url: url.transpose()?,
                token_env: table.token_env,
                token_command: table.token_command,
            }),
        }
    }
}
