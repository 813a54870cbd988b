//! A model server that plays scripts, so that real agent CLIs run with no key or network.

mod fault;
mod reply;
mod request;
mod turn;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::http::{Incoming, Response, Server};
use fault::Effect;
pub use fault::Fault;
use reply::Reply;
pub use request::Request;
pub use turn::{Hold, Turn, Usage};
use wire::Api;

/// A loopback server for Anthropic Messages, OpenAI Responses and Chat Completions.
///
/// The last `[[script:NAME]]` in a user message picks the script (`default` if there is
/// none), and the number of model replies after that message picks the turn. A request thus
/// says by itself where it stands: agents can share a script, and retries use nothing up.
/// Past its end, a script says `(end of script)`.
#[derive(Debug)]
pub struct Model {
    server: Server,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    scripts: Mutex<HashMap<String, Vec<Turn>>>,
    requests: Mutex<Vec<Request>>,
    /// Released when the model is dropped.
    silence: Hold,
}

impl Model {
    /// Listens on a free port until dropped.
    pub fn start() -> Self {
        let shared = Arc::new(Shared::default());
        let player = Arc::clone(&shared);
        let server = Server::start(move |incoming| player.answer(incoming));
        Self { server, shared }
    }

    /// `http://127.0.0.1:PORT`, without `/v1`.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Adds or replaces a script, and returns the marker that picks it.
    pub fn script(&self, name: &str, turns: impl IntoIterator<Item = Turn>) -> String {
        let turns = turns.into_iter().collect();
        self.shared
            .scripts
            .lock()
            .unwrap()
            .insert(name.to_owned(), turns);
        format!("[[script:{name}]]")
    }

    /// Every request for a turn so far, oldest first. Requests for a title are left out.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// The [`requests`](Self::requests) that picked this script.
    pub fn requests_for(&self, script: &str) -> Vec<Request> {
        let requests = self.shared.requests.lock().unwrap();
        requests
            .iter()
            .filter(|request| request.script == script)
            .cloned()
            .collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.silence.release();
        let scripts = self.shared.scripts.lock().unwrap();
        scripts
            .values()
            .flatten()
            .filter_map(|turn| turn.hold.as_ref())
            .for_each(Hold::release);
    }
}

impl Shared {
    fn answer(
        &self,
        Incoming {
            path,
            headers,
            body,
            ..
        }: Incoming,
    ) -> Response {
        if path.ends_with("/count_tokens") {
            return Response::json(200, &json!({"input_tokens": body.len() / 4}));
        }
        let Some(api) = Api::at(&path) else {
            return Response::error(404, &format!("nothing at {path}"));
        };
        let request = match serde_json::from_slice(&body) {
            Ok(body) => Request::new(path, headers, body),
            Err(error) => return Response::error(400, &format!("the body is not JSON: {error}")),
        };
        let turn = self.turn_for(&request);
        let is_cut_off = turn.as_ref().is_some_and(|it| it.is_cut_off);
        let (reply, usage) = match turn {
            Some(turn) => {
                match turn.fault.as_ref().and_then(Fault::meet) {
                    Some(Effect::Answer(response)) => return response,
                    Some(Effect::Hang) => self.silence.pass(),
                    None => {}
                }
                turn.hold.iter().for_each(Hold::pass);
                (Reply::to(&turn.action, &request.tools()), turn.usage)
            }
            None => (
                Reply::fault(format!("no script named {}", request.script)),
                Usage::default(),
            ),
        };
        api.respond(&request.body, reply, usage, is_cut_off)
    }

    fn turn_for(&self, request: &Request) -> Option<Turn> {
        if request.asks_for_title() {
            return Some(Turn::say(r#"{"title": "Scripted"}"#));
        }
        if request.asks_for_summary() {
            return Some(Turn::say("A summary."));
        }
        self.requests.lock().unwrap().push(request.clone());
        let scripts = self.scripts.lock().unwrap();
        let turn = scripts.get(&request.script)?.get(request.turn).cloned();
        Some(turn.unwrap_or_else(|| Turn::say("(end of script)")))
    }
}
