//! Which server the environment names, and which token belongs to it. The variables mean what they do to `gh`.

use std::time::Duration;

use reqwest::Url;

use super::client::{RequestError, parse_base};
use crate::secrets::{CLOUD_TOKENS, ENTERPRISE_TOKENS};
use crate::{Context, Ending};

const GH_TIME_LIMIT: Duration = Duration::from_secs(30);

/// The address of the API, and the token for it.
pub(super) async fn from_env(context: &Context) -> Result<(Url, Option<String>), RequestError> {
    let variable = |name: &str| {
        let own = context.env().get(std::ffi::OsStr::new(name)).cloned();
        filled(own.or_else(|| std::env::var_os(name))?.to_str()?)
    };
    let (api, token) = from_variables(variable)?;
    let token = match token {
        Some(token) => Some(token),
        None => stored_by_gh(context, &host(&api)).await,
    };
    Ok((api, token))
}

/// The variable in which to put a token for `api`.
pub(super) fn token_variable(api: &Url) -> &'static str {
    token_variables(&host(api))[0]
}

fn from_variables(
    variable: impl Fn(&str) -> Option<String>,
) -> Result<(Url, Option<String>), RequestError> {
    let named = variable("GH_HOST").map(|name| api_of(&name)).transpose()?;
    let given = variable("GITHUB_API_URL");
    let api = match (&given, &named) {
        (Some(url), _) => parse_base(url)?,
        (None, Some(api)) => api.clone(),
        (None, None) => api_of("github.com")?,
    };
    let server = host(&api);
    let mut names = token_variables(&server).to_vec();
    // These variables then hold the token of the server that `GH_HOST` names.
    let other = named.as_ref().map(host).filter(|it| *it != server);
    if other.is_some_and(|other| token_variables(&other) == names[..]) {
        names.clear();
    }
    // A workflow gets the address and the token of the server that runs it.
    if given.is_some() && variable("GITHUB_ACTIONS").is_some() {
        names.push("GITHUB_TOKEN");
    }
    let token = names.into_iter().find_map(variable);
    Ok((api, token))
}

async fn stored_by_gh(context: &Context, host: &str) -> Option<String> {
    // Given the variables, `gh` would hand back one that was passed over as another server's.
    let variables = [CLOUD_TOKENS, ENTERPRISE_TOKENS].concat().join(" ");
    let script =
        format!("unset {variables}; gh auth token --hostname \"$ST_GITHUB_HOST\" 2>/dev/null");
    let mut command = context.command(&script, GH_TIME_LIMIT);
    command.env.insert("ST_GITHUB_HOST".into(), host.into());
    let finished = context.runner().run(&command).await.ok()?;
    filled(&finished.output).filter(|_| finished.ending == Ending::Exited(0))
}

fn api_of(host: &str) -> Result<Url, RequestError> {
    let host = host.trim_start_matches("https://").trim_end_matches('/');
    let host = host.to_ascii_lowercase();
    parse_base(&if is_cloud(&host) {
        format!("https://api.{}", host.trim_start_matches("api."))
    } else {
        format!("https://{host}/api/v3")
    })
}

/// The server's name as `gh` knows it.
fn host(api: &Url) -> String {
    let host = api.host_str().unwrap_or_default();
    host.strip_prefix("api.").unwrap_or(host).to_owned()
}

fn is_cloud(host: &str) -> bool {
    matches!(host, "github.com" | "api.github.com") || host.ends_with(".ghe.com")
}

fn token_variables(host: &str) -> [&'static str; 2] {
    if is_cloud(host) {
        CLOUD_TOKENS
    } else {
        ENTERPRISE_TOKENS
    }
}

fn filled(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_only_to_its_own_server() {
        const CLOUD: &str = "https://api.github.com/";
        const OWN: &str = "https://git.example/api/v3/";
        let tokens = "GH_TOKEN=cloud GITHUB_TOKEN=job GH_ENTERPRISE_TOKEN=enterprise";
        let (at_own, at_cloud) = (
            format!("GITHUB_API_URL={OWN}"),
            format!("GITHUB_API_URL={CLOUD}"),
        );
        for (variables, api, token) in [
            (tokens.to_owned(), CLOUD, Some("cloud")),
            (format!("{tokens} GH_HOST=GitHub.com"), CLOUD, Some("cloud")),
            (
                format!("{tokens} GH_HOST=git.example"),
                OWN,
                Some("enterprise"),
            ),
            (
                format!("{tokens} GH_HOST=a.ghe.com"),
                "https://api.a.ghe.com/",
                Some("cloud"),
            ),
            (format!("{tokens} {at_own}"), OWN, Some("enterprise")),
            (
                format!("{tokens} {at_own} GH_HOST=other.example"),
                OWN,
                None,
            ),
            (
                format!("{tokens} {at_cloud} GH_HOST=git.example"),
                CLOUD,
                Some("cloud"),
            ),
            (
                format!("{tokens} {at_cloud} GH_HOST=a.ghe.com"),
                CLOUD,
                None,
            ),
            (
                format!("GH_TOKEN=cloud GITHUB_TOKEN=job {at_own}"),
                OWN,
                None,
            ),
            (
                format!("GH_TOKEN=cloud GITHUB_TOKEN=job GITHUB_ACTIONS=true {at_own}"),
                OWN,
                Some("job"),
            ),
            (
                "GITHUB_TOKEN=job GITHUB_ACTIONS=true GH_HOST=git.example".into(),
                OWN,
                None,
            ),
            ("GH_ENTERPRISE_TOKEN=enterprise".into(), CLOUD, None),
        ] {
            let variable = |name: &str| {
                let mut pairs = variables.split(' ').filter_map(|it| it.split_once('='));
                pairs.find(|it| it.0 == name).map(|it| it.1.to_owned())
            };
            let found = from_variables(variable).unwrap();
            assert_eq!(
                (found.0.as_str(), found.1.as_deref()),
                (api, token),
                "{variables}"
            );
        }
    }
}
