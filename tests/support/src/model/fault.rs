//! What a model's service does in place of a turn, for a while.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::http::Response;

/// Keeps a [`Turn`](super::Turn) from being played until it is over.
#[derive(Clone, Debug)]
pub struct Fault(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    kind: Kind,
    hits: usize,
    is_over: bool,
}

#[derive(Debug)]
enum Kind {
    /// It resets this long after it is first met.
    UsageLimit(Duration, Option<SystemTime>),
    Status(u16, String),
    /// Only the first request gets this status and body.
    Once(u16, serde_json::Value),
    /// This many requests get no answer.
    Silence(usize),
}

/// What to do with one request.
pub(super) enum Effect {
    Answer(Response),
    Hang,
}

impl Fault {
    fn new(kind: Kind) -> Self {
        Self(Arc::new(Mutex::new(State {
            kind,
            hits: 0,
            is_over: false,
        })))
    }

    /// A subscription's limit, as both vendors announce it, which resets `after` it is first met.
    pub fn usage_limit(after: Duration) -> Self {
        Self::new(Kind::UsageLimit(after, None))
    }

    /// An HTTP error, until [`end`](Self::end).
    pub fn status(status: u16, message: &str) -> Self {
        Self::new(Kind::Status(status, message.to_owned()))
    }

    /// The first request is too long for the model.
    pub fn overflow() -> Self {
        let error = json!({"code": "context_length_exceeded", "message": "Your input exceeds the context window."});
        Self::new(Kind::Once(400, json!({"error": error})))
    }

    /// An HTTP error for the first request.
    pub fn once(status: u16, message: &str) -> Self {
        Self::new(Kind::Once(status, json!({"error": {"message": message}})))
    }

    /// The first `requests` are never answered.
    pub fn silence(requests: usize) -> Self {
        Self::new(Kind::Silence(requests))
    }

    /// How many requests have met it.
    pub fn hits(&self) -> usize {
        self.0.lock().unwrap().hits
    }

    /// Lets the turn be played from now on.
    pub fn end(&self) {
        self.0.lock().unwrap().is_over = true;
    }

    pub(super) fn meet(&self) -> Option<Effect> {
        let State {
            kind,
            hits,
            is_over,
        } = &mut *self.0.lock().unwrap();
        let effect = match kind {
            _ if *is_over => return None,
            Kind::Once(..) if *hits > 0 => return None,
            Kind::Silence(most) if *hits >= *most => return None,
            Kind::Silence(_) => Effect::Hang,
            Kind::Once(status, body) => Effect::Answer(Response::json(*status, body)),
            Kind::Status(status, message) => Effect::Answer(Response::error(*status, message)),
            Kind::UsageLimit(after, reset) => Effect::Answer(usage_limit(
                *reset.get_or_insert(SystemTime::now() + *after),
            )?),
        };
        *hits += 1;
        Some(effect)
    }
}

fn usage_limit(reset: SystemTime) -> Option<Response> {
    let left = reset.duration_since(SystemTime::now()).ok()?.as_secs() + 1;
    let at = reset.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs() + 1;
    let error = json!({"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": at, "plan_type": "plus"});
    let mut response = Response::json(429, &json!({"type": "error", "error": error}));
    response.headers = vec![
        "anthropic-ratelimit-unified-status: rejected".to_owned(),
        "anthropic-ratelimit-unified-representative-claim: five_hour".to_owned(),
        format!("anthropic-ratelimit-unified-reset: {at}"),
        format!("retry-after: {left}"),
    ];
    Some(response)
}
