//! Models behind an HTTP API: the requests and their failures. What the JSON looks like is left
//! to one dialect for each API.

mod anthropic;
mod openai;
mod responses;

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Client, StatusCode, Url};
use serde_json::Value;

use super::{Conversation, Error, Message, Models, Reply, Role};
use crate::http;

/// A reply may take all that is left of the budget. If a model refuses that, these lower limits are tried in turn.
const REPLY_LIMITS: [u64; 6] = [128_000, 64_000, 32_000, 16_000, 8_192, 4_096];

/// The models of one server. A gate's `model` is passed to it as it is.
///
/// Nothing is loaded or connected until a gate is checked.
#[derive(Clone)]
pub struct Api {
    dialect: &'static dyn Dialect,
    base_url: String,
    key: Option<String>,
}

impl Api {
    /// A server of the Anthropic Messages API, such as `https://api.anthropic.com`.
    pub fn anthropic(base_url: impl Into<String>) -> Self {
        Self::new(&anthropic::Messages, base_url.into())
    }

    /// A server of OpenAI's Chat Completions API, such as `http://127.0.0.1:8080/v1`. If it answers that a model
    /// needs the Responses API, that is used.
    pub fn openai(base_url: impl Into<String>) -> Self {
        Self::new(&openai::Chat, base_url.into())
    }

    /// A server of OpenAI's Responses API, such as `https://api.openai.com/v1`.
    pub fn openai_responses(base_url: impl Into<String>) -> Self {
        Self::new(&responses::Responses, base_url.into())
    }

    fn new(dialect: &'static dyn Dialect, base_url: String) -> Self {
        Self {
            dialect,
            base_url,
            key: None,
        }
    }

    /// Sends this key with every request.
    #[must_use]
    pub fn with_key(self, key: impl AsRef<str>) -> Self {
        let key = Some(key.as_ref().trim().to_owned());
        Self { key, ..self }
    }

    fn url(&self) -> Result<Url, Error> {
        let url = Url::parse(&self.base_url).ok();
        let mut url = url
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| Error::Unusable("the base URL is not an http or https URL".into()))?;
        url.set_path(&self.dialect.path(url.path().trim_end_matches('/')));
        Ok(url)
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = self.url().map(|url| url.origin().ascii_serialization());
        f.debug_tuple("Api").field(&server).finish()
    }
}

impl Models for Api {
    fn open(&self, model: &str, role: &Role) -> Result<Box<dyn Conversation>, Error> {
        let url = self.url()?;
        let mut headers = HeaderMap::new();
        for (name, value) in self.dialect.headers(self.key.as_deref()) {
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| Error::Unusable("the key holds a control character".into()))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(Box::new(Exchange {
            client: http::client(&url).map_err(|error| Error::Unusable(http::explain(error)))?,
            api: self.clone(),
            url,
            longest_reply: REPLY_LIMITS[0],
            headers,
            model: model.to_owned(),
            role: role.clone(),
            history: Vec::new(),
        }))
    }

    fn secrets(&self) -> Vec<String> {
        self.key.iter().cloned().collect()
    }
}

trait Dialect: Sync {
    fn path(&self, base: &str) -> String;

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)>;

    /// The entries of the history that carry `message`, which answers the model's entry `last`.
    fn entries(&self, message: &Message, last: &Value) -> Vec<Value>;

    fn request(&self, model: &str, role: &Role, history: &[Value], max_tokens: u64) -> Value;

    /// The reply in a response, and its entry for the history.
    fn reply(&self, response: &Value) -> Option<(Reply, Value)>;
}

struct Exchange {
    client: Client,
    api: Api,
    longest_reply: u64,
    url: Url,
    headers: HeaderMap,
    model: String,
    role: Role,
    history: Vec<Value>,
}

#[async_trait]
impl Conversation for Exchange {
    async fn send(&mut self, message: &Message, allowance: u64) -> Result<Reply, Error> {
        loop {
            let max_tokens = allowance.clamp(1, self.longest_reply);
            match self.post(message, max_tokens).await {
                Err(refusal) if self.adapt(&refusal.to_string(), max_tokens)? => {}
                reply => return reply,
            }
        }
    }
}

impl Exchange {
    /// Changes the request in the way that a refusal calls for, and says whether there was one.
    fn adapt(&mut self, refusal: &str, max_tokens: u64) -> Result<bool, Error> {
        // The part before names our own path.
        let words = refusal
            .split_once(" answered ")
            .map_or("", |(_, it)| it)
            .to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|it| words.contains(it));
        let needs_responses = says(&["/responses", "responses api", "not a chat model"])
            || (words.starts_with("404") && openai::is_from_openai(&self.model));
        if needs_responses
            && self.history.is_empty()
            && self.url.path().ends_with("/chat/completions")
        {
            self.api.dialect = &responses::Responses;
            self.url = self.api.url()?;
            return Ok(true);
        }
        let is_too_long = says(&[
            "max_tokens",
            "max_completion_tokens",
            "max_output_tokens",
            "maxoutputtokens",
            "maximum context length",
            // OpenAI counts the limit against the tokens that an account may use in a minute.
            "request too large",
        ]);
        let lower = REPLY_LIMITS
            .into_iter()
            .find(|it| is_too_long && *it < max_tokens);
        self.longest_reply = lower.unwrap_or(self.longest_reply);
        Ok(lower.is_some())
    }

    async fn post(&mut self, message: &Message, max_tokens: u64) -> Result<Reply, Error> {
        let (dialect, mut history) = (self.api.dialect, self.history.clone());
        let last = self.history.last().unwrap_or(&Value::Null);
        history.extend(dialect.entries(message, last));
        let request = dialect.request(&self.model, &self.role, &history, max_tokens);

        let server = self.url.origin().ascii_serialization();
        let post = self.client.post(self.url.clone());
        let sent = post.headers(self.headers.clone()).json(&request).send();
        let down = |cause| Error::outage(format!("{server}: {cause}"));
        let response = sent.await.map_err(http::explain).map_err(down)?;
        let status = response.status();
        let retry_after = response.headers().get(RETRY_AFTER);
        let retry_after = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
        let body = http::body(response).await.map_err(down)?;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();

        if let Some((reply, entry)) = dialect.reply(&json).filter(|_| status.is_success()) {
            history.push(entry);
            self.history = history;
            return Ok(reply);
        }
        let words = json["error"]["message"].as_str().or(json["error"].as_str());
        let words = words.map_or_else(|| String::from_utf8_lossy(&body), Into::into);
        let cause = format!("{server}{} answered {status}: {words}", self.url.path());
        Err(if is_temporary(status, &json["error"]) {
            let retry_after = retry_after.map(Duration::from_secs);
            Error::Outage { cause, retry_after }
        } else {
            Error::Unusable(cause)
        })
    }
}

/// Whether the same request may succeed later.
fn is_temporary(status: StatusCode, error: &Value) -> bool {
    // Gateways that have already sent 200 put the upstream's status into the body.
    let inner = error["code"].as_u64().filter(|_| status.is_success());
    match inner.unwrap_or(status.as_u16().into()) {
        429 => error["type"] != "insufficient_quota",
        code => matches!(code, 408 | 500..),
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The words of a message's content, which is a string or a list of blocks.
fn prose(content: &Value) -> String {
    let blocks = items(content).iter();
    let blocks = blocks.filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect()
}

fn count(usage: &Value, names: &[&str]) -> u64 {
    let counts = names.iter().filter_map(|name| usage[name].as_u64());
    counts.fold(0, u64::saturating_add)
}
