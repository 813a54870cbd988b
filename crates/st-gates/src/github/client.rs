//! Requests to GitHub: the token, pages, conditional requests, and which failures are temporary.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT, ETAG, HeaderMap, IF_NONE_MATCH};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use super::server;
use crate::http;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// GitHub lists at most 1,000 check suites and 1,000 statuses of one name for a commit.
const MAX_PAGES: usize = 500;
/// What GitHub asks for after a rate limit that names no time.
const DEFAULT_RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);
/// GitHub counts its limits by the hour, so no wait needs to be longer.
const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(61 * 60);

#[derive(Debug)]
pub(super) enum RequestError {
    /// Worth trying again, after the time that the server named, if it did.
    Temporary(String, Option<Duration>),
    /// Trying again would not help.
    Permanent(String),
    /// There is no such thing, or none that this token may see.
    Hidden(String),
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
    cache: Mutex<HashMap<Url, (String, Page)>>,
}

impl Client {
    pub(super) fn new(base: Url, token: Option<String>) -> Result<Self, RequestError> {
        Ok(Self {
            http: http::client(&base).map_err(|why| RequestError::Permanent(http::explain(why)))?,
            base,
            token,
            cache: Mutex::default(),
        })
    }

    /// The body of each page of `path`.
    pub(super) async fn get(&self, path: &str) -> Result<Vec<Value>, RequestError> {
        let first = self.base.join(path);
        let mut next = Some(first.map_err(|why| RequestError::Permanent(why.to_string()))?);
        let mut pages = Vec::new();
        while let Some(url) = next {
            if url.origin() != self.base.origin() || pages.len() == MAX_PAGES {
                let why = "GitHub's pages lead to another server, or have no end";
                return Err(RequestError::Permanent(why.into()));
            }
            let page = self.page(url).await?;
            pages.push(page.body);
            next = page.next;
        }
        Ok(pages)
    }

    /// Like [`get`](Self::get), with no pages for what the token may not see.
    pub(super) async fn get_if_visible(&self, path: &str) -> Result<Vec<Value>, RequestError> {
        match self.get(path).await {
            Err(RequestError::Hidden(_)) => Ok(Vec::new()),
            pages => pages,
        }
    }

    async fn page(&self, url: Url) -> Result<Page, RequestError> {
        let cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let known = cache().get(&url).cloned();
        let mut request = self.http.get(url.clone()).timeout(REQUEST_TIMEOUT);
        request = request.header(ACCEPT, "application/vnd.github+json");
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some((tag, _)) = &known {
            request = request.header(IF_NONE_MATCH, tag);
        }
        let down = |why| RequestError::Temporary(format!("GitHub cannot be reached: {why}"), None);
        let response = request.send().await.map_err(|why| {
            if why.is_builder() {
                RequestError::Permanent("the token holds a control character".into())
            } else {
                down(http::explain(why))
            }
        })?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = http::body(response).await.map_err(down)?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        match known {
            Some((_, page)) if status == StatusCode::NOT_MODIFIED => return Ok(page),
            _ if !status.is_success() => return Err(self.error_for(status, &headers, &body)),
            _ => {}
        }
        let next = next_page(&headers).map(|next| url.join(next)).transpose();
        let next =
            next.map_err(|why| RequestError::Permanent(format!("GitHub's next page: {why}")))?;
        let page = Page { body, next };
        // A full last page can keep its tag when another page appears after it.
        let full = ["check_runs", "check_suites", "statuses", "workflow_runs"]
            .map(|list| page.body[list].get(99).is_some());
        if let Some(tag) = header(&headers, ETAG.as_str()).filter(|_| !full.contains(&true)) {
            cache().insert(url, (tag.to_owned(), page.clone()));
        }
        Ok(page)
    }

    fn error_for(&self, status: StatusCode, headers: &HeaderMap, body: &Value) -> RequestError {
        let mut words = body["message"].as_str().unwrap_or_default().to_owned();
        if let Some(token) = &self.token {
            words = words.replace(token, "[secret]");
        }
        let limit = rate_limit(headers).or_else(|| {
            let named = status == StatusCode::TOO_MANY_REQUESTS || words.contains("rate limit");
            named.then_some(DEFAULT_RATE_LIMIT_WAIT)
        });
        match (status.as_u16(), limit) {
            (403 | 429, Some(wait)) => RequestError::Temporary(
                "GitHub's rate limit is reached; the gate asks again when it ends".into(),
                Some(wait.min(MAX_RATE_LIMIT_WAIT)),
            ),
            (408 | 500.., _) => RequestError::Temporary(format!("GitHub answered {status}"), None),
            (401 | 403 | 404, _) if self.token.is_none() => RequestError::Hidden(format!(
                "GitHub answered {status}; for a private repository, set {} or run `gh auth login`",
                server::token_variable(&self.base)
            )),
            (403 | 404, _) => RequestError::Hidden(format!("GitHub answered {status}: {words}")),
            _ => RequestError::Permanent(format!("GitHub answered {status}: {words}")),
        }
    }
}

pub(super) fn parse_base(url: &str) -> Result<Url, RequestError> {
    let base = Url::parse(&format!("{}/", url.trim_end_matches('/'))).ok();
    base.filter(|base| matches!(base.scheme(), "http" | "https"))
        .ok_or_else(|| {
            RequestError::Permanent("the API's address is not an http or https URL".into())
        })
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
