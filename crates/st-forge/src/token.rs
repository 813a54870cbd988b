//! Which token belongs to a server. GitHub's variables mean what they do to `gh`. Gitea has none by default, since a
//! name such as `GITEA_TOKEN` does not say whose token it holds.

use std::fmt;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::repository::is_github_cloud;
use crate::{Error, Kind, Repository, Result};

const CLOUD_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const ENTERPRISE_VARIABLES: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
/// Long enough to unlock a password manager.
const COMMAND_TIME_LIMIT: Duration = Duration::from_secs(120);

/// A secret. Its `Debug` does not show it.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// `None` unless `text` is one word, but for space around it.
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim();
        (!text.is_empty() && text.chars().all(|c| c.is_ascii_graphic())).then(|| Self(text.into()))
    }

    /// The secret itself, for another client of the same server.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token([secret])")
    }
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|it| !it.trim().is_empty())
}

pub(crate) fn gh_host(variable: Variables<'_>) -> Option<String> {
    variable("GH_HOST").as_deref().map(bare_host)
}

fn bare_host(url: &str) -> String {
    let host = url.trim().trim_start_matches("https://");
    host.trim_end_matches('/').to_ascii_lowercase()
}

pub(crate) async fn find(repository: &Repository) -> Result<Token> {
    let from_variable = |name: &str| Token::new(&variable(name)?);
    let settings = &repository.settings;
    let found = if let Some(name) = &settings.token_env {
        from_variable(name).ok_or_else(|| format!("{name} holds none"))
    } else if let Some(script) = &settings.token_command {
        let printed = printed_by(Command::new("sh").args(["-c", script])).await;
        printed.map_err(|why| format!("its `token-command` {why}"))
    } else if repository.kind == Kind::GitHub {
        let server = repository.front_page.authority();
        let names = github_variables(server, &variable);
        match names.iter().copied().find_map(from_variable) {
            Some(token) => Ok(token),
            None => stored_by_gh(server).await.map_err(|_| {
                let set = names.first().map(|name| format!("set {name}, or "));
                let set = set.unwrap_or_default();
                format!("{set}run `gh auth login --hostname {server}`")
            }),
        }
    } else {
        Err("its settings have no `token-env` or `token-command`".to_owned())
    };
    found.map_err(|why| Error::NoToken {
        host: repository.host.clone(),
        why,
    })
}

/// The variables that may hold the token of this GitHub server.
fn github_variables(server: &str, variable: Variables<'_>) -> Vec<&'static str> {
    let is_cloud = is_github_cloud(server);
    let mut names = Vec::from(if is_cloud {
        CLOUD_VARIABLES
    } else {
        ENTERPRISE_VARIABLES
    });
    // They then hold the token of the server that `GH_HOST` names.
    if gh_host(variable).is_some_and(|named| named != server && is_github_cloud(&named) == is_cloud)
    {
        names.clear();
    }
    // A workflow gets the token of the server that runs it.
    if let Some(own) = variable("GITHUB_ACTIONS").and(variable("GITHUB_SERVER_URL")) {
        names.retain(|name| *name != "GITHUB_TOKEN");
        names.extend((bare_host(&own) == server).then_some("GITHUB_TOKEN"));
    }
    names
}

async fn stored_by_gh(server: &str) -> Result<Token, String> {
    let mut gh = Command::new("gh");
    // Given the variables, `gh` would hand back one that was passed over as another server's.
    for name in CLOUD_VARIABLES.into_iter().chain(ENTERPRISE_VARIABLES) {
        gh.env_remove(name);
    }
    printed_by(gh.args(["auth", "token", "--hostname", server])).await
}

/// The first line of a command's output. An error tells nothing of that output, which may be a secret.
async fn printed_by(command: &mut Command) -> Result<Token, String> {
    let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(COMMAND_TIME_LIMIT, running).await;
    let output = output.map_err(|_| "ran out of time".to_owned())?;
    let output = output.map_err(|why| format!("did not start: {why}"))?;
    if !output.status.success() {
        return Err(format!("failed with {}", output.status));
    }
    let text = String::from_utf8_lossy(&output.stdout);
    (text.lines().next().and_then(Token::new)).ok_or_else(|| "printed none".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_counts_only_for_its_own_server() {
        let (cloud, enterprise) = (CLOUD_VARIABLES.join(" "), ENTERPRISE_VARIABLES.join(" "));
        let job = "GITHUB_ACTIONS=true GITHUB_SERVER_URL=https://hub.example";
        for (server, variables, names) in [
            ("github.com", "", &*cloud),
            ("github.com", "GH_HOST=hub.example", &cloud),
            ("github.com", "GH_HOST=a.ghe.com", ""),
            ("a.ghe.com", "GH_HOST=A.ghe.com", &cloud),
            ("hub.example", "", &enterprise),
            ("hub.example", "GH_HOST=other.example", ""),
            ("hub.example", job, &format!("{enterprise} GITHUB_TOKEN")),
            ("github.com", job, "GH_TOKEN"),
        ] {
            let variable = |name: &str| {
                let mut pairs = variables.split(' ').filter_map(|it| it.split_once('='));
                pairs.find(|it| it.0 == name).map(|it| it.1.to_owned())
            };
            let found = github_variables(server, &variable).join(" ");
            assert_eq!(found, names, "{server} with {variables}");
        }
    }

    #[test]
    fn a_token_is_one_word_and_is_not_shown() {
        assert!(Token::new("a\r\nHost: b").is_none() && Token::new(" ").is_none());
        assert!(!format!("{:?}", Token::new(" abc\n").unwrap()).contains("abc"));
    }
}
