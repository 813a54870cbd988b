//! From the address of a git remote to a server, its API and a repository on it.

use std::collections::BTreeMap;
use std::fmt;

use gix_url::Scheme;
use reqwest::Url;

use crate::client::Client;
use crate::gitea::Gitea;
use crate::github::GitHub;
use crate::token::{self, Token};
use crate::{Error, Forge, Kind, Result, Settings};

/// A repository on a forge. It displays as the address of its page.
#[derive(Clone, Debug)]
pub struct Repository {
    pub(crate) kind: Kind,
    /// The name that the server's settings have, or would.
    pub(crate) host: String,
    pub(crate) front_page: Url,
    pub(crate) settings: Settings,
    owner: String,
    name: String,
}

impl Repository {
    /// The repository at a remote's `address`: a URL, or `user@host:path`.
    ///
    /// `servers` are named by host, or by `host:port` where one host has several. Without an entry there, it knows
    /// github.com, `*.ghe.com`, the host in `GH_HOST`, codeberg.org and gitea.com.
    pub fn locate(address: &str, servers: &BTreeMap<String, Settings>) -> Result<Self> {
        Self::locate_with(address, servers, token::gh_host(&token::variable))
    }

    fn locate_with(
        address: &str,
        servers: &BTreeMap<String, Settings>,
        gh_host: Option<String>,
    ) -> Result<Self> {
        let remote = gix_url::parse(address).map_err(|_| Error::NotHosted)?;
        let host = remote.host().filter(|_| remote.scheme != Scheme::File);
        let host = host.ok_or(Error::NotHosted)?.to_ascii_lowercase();
        let host = match host.as_str() {
            "ssh.github.com" | "www.github.com" => "github.com".to_owned(),
            bare if bare.contains(':') && !bare.starts_with('[') => format!("[{bare}]"),
            _ => host,
        };
        let path = remote.path.to_string();
        let parts = Vec::from_iter(path.split('/').filter(|it| !it.is_empty()));
        let [folders @ .., owner, name] = &parts[..] else {
            return Err(Error::NotHosted);
        };
        let name = name.strip_suffix(".git").unwrap_or(name);
        if !is_name(owner) || !is_name(name) {
            return Err(Error::NotHosted);
        }

        let with_port = (remote.port).map_or(host.clone(), |port| format!("{host}:{port}"));
        let entry = [&with_port, &host].into_iter().find_map(|wanted| {
            let mut all = servers.iter();
            all.find(|(name, _)| name.eq_ignore_ascii_case(wanted))
        });
        let settings = entry.map(|it| it.1.clone()).unwrap_or_default();
        // The port and the folders of an ssh address say nothing about the web server.
        let (page, own_name) = match remote.scheme {
            Scheme::Http => (
                format!("http://{with_port}/{}", folders.join("/")),
                with_port,
            ),
            Scheme::Https => (
                format!("https://{with_port}/{}", folders.join("/")),
                with_port,
            ),
            _ => (format!("https://{host}"), host),
        };
        let front_page = settings.url.clone().or_else(|| Url::parse(&page).ok());
        let front_page = front_page.ok_or(Error::NotHosted)?;
        let host = entry.map_or(own_name, |it| it.0.clone());
        let Some(kind) = (settings.kind).or_else(|| usual_kind(&front_page, gh_host)) else {
            return Err(Error::UnknownHost { host });
        };
        Ok(Self {
            kind,
            host,
            front_page,
            settings,
            owner: (*owner).to_owned(),
            name: name.to_owned(),
        })
    }

    /// The repository `OWNER/NAME` on the server in `GH_HOST`, or else on github.com.
    pub fn on_github(full_name: &str, servers: &BTreeMap<String, Settings>) -> Result<Self> {
        let host = token::gh_host(&token::variable).unwrap_or_else(|| "github.com".to_owned());
        Self::locate(&format!("https://{host}/owner/name"), servers)?.beside(full_name)
    }

    /// The repository `OWNER/NAME` on the same server.
    pub fn beside(&self, full_name: &str) -> Result<Self> {
        match full_name.split_once('/') {
            Some((owner, name)) if is_name(owner) && is_name(name) => Ok(Self {
                owner: owner.to_owned(),
                name: name.to_owned(),
                ..self.clone()
            }),
            _ => Err(Error::NotHosted),
        }
    }

    /// The API that its server speaks.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// `OWNER/NAME`.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    /// The address of its server's API.
    pub fn api_url(&self) -> String {
        let (page, host) = (self.page(), self.front_page.host_str().unwrap_or_default());
        match self.kind {
            Kind::GitHub if is_github_cloud(host) => format!("https://api.{host}"),
            Kind::GitHub => format!("{page}/api/v3"),
            Kind::Gitea => format!("{page}/api/v1"),
        }
    }

    /// The token that belongs to its server: from the settings, or for GitHub from where `gh` has it.
    pub async fn token(&self) -> Result<Token> {
        token::find(self).await
    }

    /// A client that sends `token` to this server, and to no other. Nothing is asked yet.
    pub fn connect(&self, token: &Token) -> Result<Box<dyn Forge>> {
        let client = Client::new(&self.host, &self.api_url(), &self.full_name(), token)?;
        Ok(match self.kind {
            Kind::GitHub => Box::new(GitHub::new(client, &self.owner)),
            Kind::Gitea => Box::new(Gitea::new(client)),
        })
    }

    fn page(&self) -> &str {
        self.front_page.as_str().trim_end_matches('/')
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.page(), self.full_name())
    }
}

pub(crate) fn is_github_cloud(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
}

/// Whether it is safe as one part of a URL's path.
pub(crate) fn is_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !matches!(name, "" | "." | "..") && name.chars().all(allowed)
}

fn usual_kind(front_page: &Url, gh_host: Option<String>) -> Option<Kind> {
    match front_page.host_str()? {
        "codeberg.org" | "gitea.com" => Some(Kind::Gitea),
        host if is_github_cloud(host) => Some(Kind::GitHub),
        _ => (gh_host? == front_page.authority()).then_some(Kind::GitHub),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn locate(address: &str, gh_host: Option<&str>) -> Result<Repository> {
        let servers = serde_json::from_value(json!({
            "Tea.example": {"kind": "forgejo"},
            "tea.example:8443": {"kind": "github"},
            "work": {"url": "https://github.com"},
            "inner.example": {"kind": "gitea", "url": "http://web.example:3000/git/"},
        }));
        Repository::locate_with(address, &servers.unwrap(), gh_host.map(String::from))
    }

    #[test]
    fn each_form_of_address_leads_to_its_api() {
        const CLOUD: &str = "https://api.github.com";
        for (address, api) in [
            ("https://github.com/o/r", CLOUD),
            ("http://me:secret@GitHub.com/o/r.git/", CLOUD),
            ("git@github.com:o/r.git", CLOUD),
            ("ssh://git@ssh.github.com:443/o/r.git", CLOUD),
            ("work:o/r", CLOUD),
            ("acme@acme.ghe.com:o/r.git", "https://api.acme.ghe.com"),
            ("git@hub.example:o/r.git", "https://hub.example/api/v3"),
            ("git@codeberg.org:o/r.git", "https://codeberg.org/api/v1"),
            (
                "ssh://git@tea.example:2222/o/r",
                "https://tea.example/api/v1",
            ),
            (
                "http://tea.example:81/a/b/o/r",
                "http://tea.example:81/a/b/api/v1",
            ),
            (
                "https://tea.example:8443/o/r",
                "https://tea.example:8443/api/v3",
            ),
            (
                "git@inner.example:/srv/o/r",
                "http://web.example:3000/git/api/v1",
            ),
        ] {
            let found = locate(address, Some("hub.example")).unwrap();
            assert_eq!((&*found.api_url(), &*found.full_name()), (api, "o/r"));
            assert!(!format!("{found} {found:?}").contains("secret"));
        }
    }

    #[test]
    fn a_folder_or_a_strange_server_is_refused() {
        for address in [
            "",
            "/srv/o/r.git",
            "../o/r",
            "file:///o/r",
            "https://github.com/r",
            "git@github.com:o/..",
            "git@github.com:o/r?x",
        ] {
            let refused = locate(address, None);
            assert!(matches!(refused, Err(Error::NotHosted)), "{address}");
        }
        for (address, name) in [
            ("https://github.com.example/o/r", "github.com.example"),
            ("http://[::1]:3000/o/r", "[::1]:3000"),
            ("ssh://git@hub.example:22/o/r", "hub.example"),
        ] {
            let refused = locate(address, None);
            assert!(matches!(refused, Err(Error::UnknownHost { host }) if host == name));
        }
    }
}
