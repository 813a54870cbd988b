//! Requests to GitHub: the token, pages, conditional requests, and which failures will pass.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT, ETAG, HeaderMap, IF_NONE_MATCH};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use crate::{Context, Ending, http};

const PATIENCE: Duration = Duration::from_secs(30);
/// GitHub lists at most 1,000 check suites and 1,000 statuses of one name for a commit.
const MOST_PAGES: usize = 500;
/// What GitHub asks for after a rate limit that names no time.
const COOL_OFF: Duration = Duration::from_secs(60);
/// Its limits are counted by the hour.
const LONGEST_LIMIT: Duration = Duration::from_secs(61 * 60);

pub(super) enum Trouble {
    /// It should be gone after a while, which the server may have named.
    Passing(String, Option<Duration>),
    Lasting(String),
}

#[derive(Clone)]
struct Page {
    body: Value,
    next: Option<Url>,
}

pub(super) struct Client {
    http: reqwest::Client,
    base: Url,
    token: Option<String>,
    /// Each page with its entity tag.
    seen: Mutex<HashMap<Url, (String, Page)>>,
}

impl Client {
    pub(super) fn new(url: &str, token: Option<String>) -> Result<Self, Trouble> {
        let base = parse_base(url)?;
        Ok(Self {
            http: http::client(&base).map_err(|why| Trouble::Lasting(http::explain(why)))?,
            base,
            token,
            seen: Mutex::default(),
        })
    }

    pub(super) async fn from_env(context: &Context) -> Result<Self, Trouble> {
        let filled = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let variable = |name: &str| {
            let own = context.env().get(std::ffi::OsStr::new(name)).cloned();
            filled(own.or_else(|| std::env::var_os(name))?.to_str()?)
        };
        let url = variable("GITHUB_API_URL").unwrap_or_else(|| "https://api.github.com".into());
        let mut token = variable("GH_TOKEN").or_else(|| variable("GITHUB_TOKEN"));
        if token.is_none() {
            // By host, so that the token of one server never goes to another.
            let base = parse_base(&url)?;
            let host = base.host_str().unwrap_or_default();
            let script = "gh auth token --hostname \"$ST_GITHUB_HOST\" 2>/dev/null";
            let mut command = context.command(script, PATIENCE);
            let host = host.strip_prefix("api.").unwrap_or(host);
            command.env.insert("ST_GITHUB_HOST".into(), host.into());
            let finished = context.runner().run(&command).await.ok();
            let finished = finished.filter(|finished| finished.ending == Ending::Exited(0));
            token = finished.and_then(|finished| filled(&finished.output));
        }
        Self::new(&url, token)
    }

    /// The body of each page of `path`.
    pub(super) async fn get(&self, path: &str) -> Result<Vec<Value>, Trouble> {
        let first = self.base.join(path);
        let mut next = Some(first.map_err(|why| Trouble::Lasting(why.to_string()))?);
        let mut pages = Vec::new();
        while let Some(url) = next {
            if url.origin() != self.base.origin() || pages.len() == MOST_PAGES {
                let why = "GitHub's pages lead to another server, or have no end";
                return Err(Trouble::Lasting(why.into()));
            }
            let page = self.page(url).await?;
            pages.push(page.body);
            next = page.next;
        }
        Ok(pages)
    }

    async fn page(&self, url: Url) -> Result<Page, Trouble> {
        let seen = || self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let known = seen().get(&url).cloned();
        let mut request = self.http.get(url.clone()).timeout(PATIENCE);
        request = request.header(ACCEPT, "application/vnd.github+json");
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some((tag, _)) = &known {
            request = request.header(IF_NONE_MATCH, tag);
        }
        let down = |why| Trouble::Passing(format!("GitHub cannot be reached: {why}"), None);
        let response = request.send().await.map_err(|why| match why.is_builder() {
            true => Trouble::Lasting("the token holds a control character".into()),
            false => down(http::explain(why)),
        })?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = http::body(response).await.map_err(down)?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        match known {
            Some((_, page)) if status == StatusCode::NOT_MODIFIED => return Ok(page),
            _ if !status.is_success() => return Err(self.refusal(status, &headers, &body)),
            _ => {}
        }
        let next = next_page(&headers).map(|next| url.join(next)).transpose();
        let next = next.map_err(|why| Trouble::Lasting(format!("GitHub's next page: {why}")))?;
        let page = Page { body, next };
        // A full last page can keep its tag when another page appears after it.
        let full = ["check_runs", "statuses"].map(|list| page.body[list].get(99).is_some());
        if let Some(tag) = header(&headers, ETAG.as_str()).filter(|_| !full.contains(&true)) {
            seen().insert(url, (tag.to_owned(), page.clone()));
        }
        Ok(page)
    }

    fn refusal(&self, status: StatusCode, headers: &HeaderMap, body: &Value) -> Trouble {
        let mut words = body["message"].as_str().unwrap_or_default().to_owned();
        if let Some(token) = &self.token {
            words = words.replace(token, "[secret]");
        }
        let limit = rate_limit(headers).or_else(|| {
            let named = status == StatusCode::TOO_MANY_REQUESTS || words.contains("rate limit");
            named.then_some(COOL_OFF)
        });
        match (status.as_u16(), limit) {
            (403 | 429, Some(wait)) => Trouble::Passing(
                "GitHub's rate limit is reached; the gate asks again when it ends".into(),
                Some(wait.min(LONGEST_LIMIT)),
            ),
            (408 | 500.., _) => Trouble::Passing(format!("GitHub answered {status}"), None),
            (401 | 403 | 404, _) if self.token.is_none() => Trouble::Lasting(format!(
                "GitHub answered {status}; for a private repository, set GH_TOKEN or run `gh auth login`"
            )),
            _ => Trouble::Lasting(format!("GitHub answered {status}: {words}")),
        }
    }
}

fn parse_base(url: &str) -> Result<Url, Trouble> {
    let base = Url::parse(&format!("{}/", url.trim_end_matches('/'))).ok();
    base.filter(|base| matches!(base.scheme(), "http" | "https"))
        .ok_or_else(|| Trouble::Lasting("the API's address is not an http or https URL".into()))
}

fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

fn next_page(headers: &HeaderMap) -> Option<&str> {
    let mut links = header(headers, "link")?.split('<');
    links.find_map(|link| {
        let (url, relation) = link.split_once('>')?;
        relation.contains("rel=\"next\"").then_some(url)
    })
}

/// How long the headers ask to wait.
fn rate_limit(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name| Some(Duration::from_secs(header(headers, name)?.parse().ok()?));
    seconds("retry-after").or_else(|| {
        header(headers, "x-ratelimit-remaining").filter(|left| *left == "0")?;
        // By the server's clock, since this one may be off.
        let date = header(headers, "date").and_then(|date| httpdate::parse_http_date(date).ok());
        let now = date.unwrap_or_else(SystemTime::now);
        let now = now.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        Some(seconds("x-ratelimit-reset")?.saturating_sub(now))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn the_next_page_is_found_among_any_links(url in "[a-z/?=&,;]{1,12}", others in proptest::collection::vec("<[a-z,;]{0,5}>; rel=\"(prev|last)\", ", 0..3)) {
            let (others, mut headers) = (others.concat(), HeaderMap::new());
            headers.insert("link", others.parse().unwrap());
            assert_eq!(next_page(&headers), None);
            headers.insert("link", format!("{others}<{url}>; rel=\"next\", {others}").parse().unwrap());
            assert_eq!(next_page(&headers), Some(&*url));
        }
    }
}
