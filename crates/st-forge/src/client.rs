//! Requests to one server: its token, pages, conditional requests, and which failures pass by themselves.

use std::collections::HashMap;
use std::error::Error as _;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use reqwest::header::{ETAG, HeaderMap, IF_NONE_MATCH, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::debug;

use crate::{Error, Result, Token};

const REQUEST_TIME_LIMIT: Duration = Duration::from_secs(60);
const BODY_LIMIT: usize = 32 << 20;
/// How much of the end of a log is kept.
const LOG_TAIL: usize = 1 << 20;
const MOST_PAGES: usize = 500;
/// The most that GitHub gives. Gitea gives what its settings allow.
const PAGE_SIZE: usize = 100;
/// What GitHub asks for after a rate limit that names no time.
const USUAL_RATE_LIMIT: Duration = Duration::from_secs(60);
/// GitHub counts its limits by the hour.
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(61 * 60);

/// How a list is cut into pages. They are asked for by number, so no link is ever followed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Paging {
    /// GitHub's: a page that is not full is the last.
    UntilShort,
    /// Gitea's, whose size of page is a setting, and whose headers and totals differ from list to list.
    UntilEmpty,
}

pub(crate) struct Client {
    http: reqwest::Client,
    host: String,
    api: String,
    repository: String,
    token: Token,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// Each answer with its entity tag.
    answers: HashMap<Url, (String, Value)>,
    /// By the wall clock, since a limit also runs out while this computer sleeps.
    limited_until: Option<SystemTime>,
}

impl Client {
    pub(crate) fn new(host: &str, api: &str, repository: &str, token: &Token) -> Result<Self> {
        let unusable = |why: String| Error::Unreadable {
            host: host.to_owned(),
            why,
        };
        let url = Url::parse(api).map_err(|why| unusable(why.to_string()))?;
        Ok(Self {
            http: http_client(&url).map_err(|why| unusable(explain(why)))?,
            host: host.to_owned(),
            api: api.to_owned(),
            repository: repository.to_owned(),
            token: token.clone(),
            memory: Mutex::default(),
        })
    }

    /// `path` is below the repository, or below the API if it begins with a slash.
    fn url(&self, path: &str, query: &[(&str, &str)]) -> Result<Url> {
        let (api, repository) = (&self.api, &self.repository);
        let url = if path.starts_with('/') {
            format!("{api}{path}")
        } else {
            format!("{api}/repos/{repository}/{path}")
        };
        let mut url = Url::parse(url.trim_end_matches('/')).map_err(|why| self.unreadable(why))?;
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(url)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.parse(self.fetch(self.url(path, &[])?).await?)
    }

    /// Every item of a list, which is the whole answer or else its `field`.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        paging: Paging,
        path: &str,
        query: &[(&str, &str)],
        field: Option<&str>,
    ) -> Result<Vec<T>> {
        let size_key = match paging {
            Paging::UntilShort => "per_page",
            Paging::UntilEmpty => "limit",
        };
        let (mut items, mut before) = (Vec::new(), Vec::new());
        for number in 1..=MOST_PAGES {
            let (size, number) = (PAGE_SIZE.to_string(), number.to_string());
            let query = [query, &[(size_key, &*size), ("page", &*number)]].concat();
            let mut answer = self.fetch(self.url(path, &query)?).await?;
            let page = match field {
                Some(field) => answer.get_mut(field).map(Value::take),
                None => Some(answer),
            };
            let page = page.ok_or_else(|| self.unreadable("a list is missing"))?;
            let page = self.parse::<Option<Vec<Value>>>(page)?.unwrap_or_default();
            // Some of Gitea's lists have no pages, and come whole each time.
            let is_repeat = page == before;
            if !is_repeat {
                items.extend(page.iter().cloned());
            }
            let is_short = paging == Paging::UntilShort && page.len() < PAGE_SIZE;
            if is_repeat || is_short || page.is_empty() {
                return self.parse(items.into());
            }
            before = page;
        }
        Err(self.unreadable("its pages have no end"))
    }

    pub(crate) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<T> {
        let request = self.http.request(method, self.url(path, &[])?).json(body);
        let response = self.send(request).await?;
        self.parse(self.json_of(response).await?)
    }

    /// The end of a text. GitHub keeps logs on another server, which is asked without the token.
    pub(crate) async fn log(&self, path: &str) -> Result<String> {
        let mut response = self.send(self.http.get(self.url(path, &[])?)).await?;
        let location = header(response.headers(), LOCATION.as_str());
        if let Some(elsewhere) = location.and_then(|it| response.url().join(it).ok()) {
            let http = http_client(&elsewhere).map_err(|why| self.down(why))?;
            let sent = http.get(elsewhere).send().await;
            response = sent.map_err(|why| self.down(why))?;
        }
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        let mut tail = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|why| self.down(why))? {
            tail.extend_from_slice(&chunk);
            if tail.len() > 2 * LOG_TAIL {
                tail.drain(..tail.len() - LOG_TAIL);
            }
        }
        Ok(self.redacted(&String::from_utf8_lossy(&tail)))
    }

    async fn fetch(&self, url: Url) -> Result<Value> {
        let known = self.memory().answers.get(&url).cloned();
        let mut request = self.http.get(url.clone());
        if let Some((tag, _)) = &known {
            request = request.header(IF_NONE_MATCH, tag);
        }
        let response = self.send(request).await?;
        if let (Some((_, answer)), StatusCode::NOT_MODIFIED) = (known, response.status()) {
            return Ok(answer);
        }
        let tag = header(response.headers(), ETAG.as_str()).map(String::from);
        let answer = self.json_of(response).await?;
        if let Some(tag) = tag {
            self.memory().answers.insert(url, (tag, answer.clone()));
        }
        Ok(answer)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let until = self.memory().limited_until;
        if let Some(left) = until.and_then(|it| it.duration_since(SystemTime::now()).ok()) {
            return Err(self.limited(left));
        }
        let sent = request.bearer_auth(self.token.expose()).send().await;
        let response = sent.map_err(|why| self.down(why))?;
        debug!(path = response.url().path(), status = %response.status(), "the forge has answered");
        Ok(response)
    }

    async fn json_of(&self, response: Response) -> Result<Value> {
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        serde_json::from_slice(&self.body_of(response).await?).map_err(|why| self.unreadable(why))
    }

    async fn body_of(&self, mut response: Response) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|why| self.down(why))? {
            if body.len() + chunk.len() > BODY_LIMIT {
                return Err(self.unreadable(format!("it is over {} MiB", BODY_LIMIT >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn refusal(&self, response: Response) -> Error {
        let (status, asked_wait) = (response.status(), asked_wait(response.headers()));
        let body = self.body_of(response).await.unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let words = ([&body].into_iter().chain(details)).filter_map(|it| it["message"].as_str());
        let message = self.redacted(&Vec::from_iter(words).join(": "));
        // GitHub's secondary limits may come with no header.
        let is_named = status == StatusCode::TOO_MANY_REQUESTS || message.contains("rate limit");
        let wait = asked_wait.or(is_named.then_some(USUAL_RATE_LIMIT));
        let wait = wait.map(|it| it.min(LONGEST_RATE_LIMIT));
        match (status.as_u16(), wait) {
            (403 | 429 | 503, Some(wait)) => {
                self.memory().limited_until = Some(SystemTime::now() + wait);
                self.limited(wait)
            }
            (408 | 500.., _) => Error::Unavailable {
                why: format!("{} answered {status}", self.host),
                retry_after: None,
            },
            (300..400, _) => self.unreadable("it leads to another server"),
            (code, _) => Error::Refused {
                host: self.host.clone(),
                status: code,
                message: Some(message)
                    .filter(|it| !it.is_empty())
                    .unwrap_or_else(|| status.canonical_reason().unwrap_or("no").to_owned()),
            },
        }
    }

    fn parse<T: DeserializeOwned>(&self, answer: Value) -> Result<T> {
        serde_json::from_value(answer).map_err(|why| self.unreadable(why))
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn redacted(&self, text: &str) -> String {
        text.replace(self.token.expose(), "[secret]")
    }

    fn unreadable(&self, why: impl ToString) -> Error {
        Error::Unreadable {
            host: self.host.clone(),
            why: self.redacted(&why.to_string()),
        }
    }

    fn down(&self, error: reqwest::Error) -> Error {
        Error::Unavailable {
            why: format!("{} cannot be reached: {}", self.host, explain(error)),
            retry_after: None,
        }
    }

    fn limited(&self, wait: Duration) -> Error {
        Error::Unavailable {
            why: format!("{} limits the rate of requests", self.host),
            retry_after: Some(wait),
        }
    }
}

/// A client that follows no redirect away from the server at `url`.
fn http_client(url: &Url) -> reqwest::Result<reqwest::Client> {
    // This fails only if the program has chosen a provider already, which then serves.
    #[allow(
        deprecated,
        reason = "aws-lc would add post-quantum key exchange, and minutes of C"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let origin = url.origin();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("st-forge/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        .timeout(REQUEST_TIME_LIMIT)
        .redirect(Policy::custom(move |attempt| {
            if attempt.url().origin() == origin && attempt.previous().len() <= 5 {
                attempt.follow()
            } else {
                attempt.stop()
            }
        }));
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // The system's certificates take long to read, and it may have none.
        builder = builder.tls_certs_only([]);
    }
    builder.build()
}

/// An error with its root cause, and without the URL, which may be signed.
fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    match std::iter::successors(error.source(), |&cause| cause.source()).last() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}

fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

/// How long the headers ask to wait. Times count by the server's clock, since this one may be off.
fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name| Some(Duration::from_secs(header(headers, name)?.parse().ok()?));
    let date = |name| httpdate::parse_http_date(header(headers, name)?).ok();
    let now = date("date").unwrap_or_else(SystemTime::now);
    let until_date = || Some(date("retry-after")?.duration_since(now).unwrap_or_default());
    seconds("retry-after").or_else(until_date).or_else(|| {
        header(headers, "x-ratelimit-remaining").filter(|left| *left == "0")?;
        let now = now.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        Some(seconds("x-ratelimit-reset")?.saturating_sub(now))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_by_the_servers_clock() {
        for (given, seconds) in [
            (&[("retry-after", "7")][..], Some(7)),
            (
                &[("retry-after", "Thu, 01 Jan 1970 00:01:00 GMT")],
                Some(50),
            ),
            (
                &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "30")],
                Some(20),
            ),
            (
                &[("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "30")],
                None,
            ),
        ] {
            let mut headers = HeaderMap::new();
            for (name, value) in [given, &[("date", "Thu, 01 Jan 1970 00:00:10 GMT")]].concat() {
                headers.insert(name, value.parse().unwrap());
            }
            assert_eq!(asked_wait(&headers), seconds.map(Duration::from_secs));
        }
    }
}
