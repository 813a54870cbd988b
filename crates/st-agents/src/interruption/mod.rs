//! What keeps an agent from its work and is no outcome of that work, and how a model's error is told to be one.

mod reset_time;

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Why an agent is not getting on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// The account has used what it may for now.
    UsageLimit,
    /// The model's service is overloaded, or cannot be reached.
    Outage,
    /// The login has expired, or the account cannot pay. Only a person can mend that.
    Login,
    /// It has had no output and no busy child for [`Launch::stall`](crate::Launch::stall).
    Stall,
}

/// Something that keeps an agent from its work, which it can take up again later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interruption {
    /// What kind of thing it is.
    pub cause: Cause,
    /// The CLI's words for it.
    pub message: String,
    /// When it will be over, if the CLI says so.
    pub until: Option<SystemTime>,
}

/// A conversation that has outgrown its model stays too long, however long one waits.
const TOO_LONG: &[&str] = &[
    "context window",
    "context length",
    "context_length",
    "prompt is too long",
];

const CANNOT_PAY: &[&str] = &[
    "insufficient_quota",
    "credit balance",
    "billing_error",
    "quota exceeded. check your plan",
    "insufficient credits",
    "insufficient balance",
];

const LOGGED_OUT: &[&str] = &[
    "/login",
    "not logged in",
    "log in again",
    "login again",
    "sign in again",
    "invalid api key",
    "incorrect api key",
    "invalid x-api-key",
    "no api key",
    "api key is missing",
    "authentication_",
    "authentication failed",
    "authentication required",
    "failed to authenticate",
    "unauthorized",
    "token has expired",
    "token is expired",
    "token expired",
    "refresh token",
    "token refresh failed",
];

const LIMITED: &[&str] = &[
    "usage limit",
    "usage_limit",
    "rate limit",
    "rate_limit",
    "rate-limit",
    "too many requests",
    "hit your",
    "resource_exhausted",
    "quota",
];

const DOWN: &[&str] = &[
    "overloaded",
    "high demand",
    "at capacity",
    "service unavailable",
    "temporarily unavailable",
    "internal server error",
    "server_error",
    "bad gateway",
    "gateway timeout",
    "connection error",
    "connection refused",
    "connection reset",
    "connection closed",
    "connection failed",
    "unable to connect",
    "cannot connect",
    "stream disconnected",
    "error sending request",
    "network error",
    "fetch failed",
    "socket hang up",
    "request timed out",
    "econnrefused",
    "econnreset",
    "enotfound",
    "etimedout",
    "eai_again",
];

impl Interruption {
    /// One with no known end.
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            cause,
            message: message.into(),
            until: None,
        }
    }

    /// Reads a model's error, with its HTTP status if that is known. `None` means that it is a plain failure.
    ///
    /// ```
    /// use st_agents::{Cause, Interruption};
    ///
    /// let cause = |error| Interruption::from_error(error, None).map(|it| it.cause);
    /// assert_eq!(cause("503 Overloaded"), Some(Cause::Outage));
    /// assert_eq!(cause("400 The model does not exist"), None);
    /// ```
    pub fn from_error(message: &str, status: Option<u16>) -> Option<Self> {
        let text = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let cause = match status.or_else(|| status_in(&text)) {
            _ if says(CANNOT_PAY) => Cause::Login,
            Some(401 | 402) => Cause::Login,
            Some(429) => Cause::UsageLimit,
            _ if says(TOO_LONG) => return None,
            Some(408 | 500..) => Cause::Outage,
            _ if says(LOGGED_OUT) => Cause::Login,
            _ if says(LIMITED) && !text.contains("disk quota") => Cause::UsageLimit,
            Some(400..) => return None,
            _ if says(DOWN) => Cause::Outage,
            _ => return None,
        };
        Some(Self::timed(cause, message))
    }

    /// One that ends when `message` says that it does.
    pub(crate) fn timed(cause: Cause, message: &str) -> Self {
        let until = reset_time::find(message, &jiff::ZonedDateTime::now())
            .filter(|_| cause != Cause::Login);
        Self {
            until,
            ..Self::new(cause, message)
        }
    }
}

/// Only where the CLIs put a status, since any number may stand in a message.
fn status_in(text: &str) -> Option<u16> {
    let marks = [
        "status ",
        "status: ",
        "api error: ",
        "rejected (",
        "answered ",
    ];
    let after = marks
        .into_iter()
        .filter_map(|mark| Some(text.split_once(mark)?.1));
    std::iter::once(text).chain(after).find_map(|rest| {
        let digits = rest.split(|c: char| !c.is_alphanumeric()).next()?;
        digits.parse().ok().filter(|code| (400..600).contains(code))
    })
}

#[cfg(test)]
mod tests {
    use super::Cause::{Login, Outage, UsageLimit};
    use super::*;

    #[test]
    fn the_words_of_each_cli_are_told_apart() {
        for (message, cause) in [
            (
                "You’ve hit your usage limit. Upgrade to Pro, or try again at 11:51 PM.",
                Some(UsageLimit),
            ),
            (
                "You've hit your 5-hour limit · resets 11:52pm (UTC)",
                Some(UsageLimit),
            ),
            (
                "exceeded retry limit, last status: 429 Too Many Requests",
                Some(UsageLimit),
            ),
            (
                "API Error: Request rejected (429) · Slow down",
                Some(UsageLimit),
            ),
            (
                "unexpected status 503 Service Unavailable: Busy, url: http://h/v1",
                Some(Outage),
            ),
            (
                "We're currently experiencing high demand, which may cause temporary errors.",
                Some(Outage),
            ),
            ("API Error: 529 {\"type\":\"error\"}", Some(Outage)),
            ("Connection error.", Some(Outage)),
            ("unexpected status 401 Unauthorized: Nope", Some(Login)),
            ("Not logged in · Please run /login", Some(Login)),
            (
                "Your access token could not be refreshed. Please log out and sign in again.",
                Some(Login),
            ),
            ("429 {\"code\":\"insufficient_quota\"}", Some(Login)),
            ("400 Your credit balance is too low", Some(Login)),
            ("400 The tool `wait` is overloaded with arguments", None),
            (
                "400 This model's maximum context length is 500 tokens",
                None,
            ),
            ("Codex ran out of room in the model's context window.", None),
            (
                "Incomplete response returned, reason: max_output_tokens",
                None,
            ),
            ("The file has 503 lines", None),
            ("write failed: Disk quota exceeded", None),
        ] {
            let found = Interruption::from_error(message, None);
            assert_eq!(found.map(|it| it.cause), cause, "{message}");
        }
    }
}
