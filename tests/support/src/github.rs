//! As much of GitHub's REST API as `checks-pass` reads, for the one pull request `o/r#7`.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::http::{Incoming, Response, Server};

/// A loopback server with pages, entity tags and tokens as GitHub documents them. Like an
/// Enterprise server, it has the API under `/api/v3`.
#[derive(Debug)]
pub struct GitHub {
    server: Server,
    pull: Arc<Mutex<PullRequest>>,
}

/// What the server knows, and what it has been asked.
#[derive(Debug, Default)]
pub struct PullRequest {
    /// The head. Each request for the pull request drops the first, unless it is the only one.
    pub heads: VecDeque<&'static str>,
    /// The commit and the conclusion of each check run; `queued` for one that has none.
    pub runs: Vec<(&'static str, &'static str)>,
    /// The commit and the state of each commit status.
    pub statuses: Vec<(&'static str, &'static str)>,
    /// More check runs on every commit, as the API gives them.
    pub whole_runs: Vec<Value>,
    /// The check suites on every commit.
    pub suites: Vec<Value>,
    /// The token may not read them.
    pub hides_suites: bool,
    /// The runs of Actions workflows on every commit, if the token may read them.
    pub workflows: Option<Vec<Value>>,
    /// The token that the repository needs.
    pub token: Option<&'static str>,
    /// The status and headers of the next responses, whatever is asked.
    pub refusals: VecDeque<(u16, Vec<String>)>,
    /// The status of each response so far.
    pub answered: Vec<u16>,
}

impl GitHub {
    /// Listens until dropped. The head is `aaa`, and has no checks.
    pub fn start() -> Self {
        let heads = ["aaa"].into();
        let pull = Arc::new(Mutex::new(PullRequest {
            heads,
            ..PullRequest::default()
        }));
        let shared = Arc::clone(&pull);
        let server = Server::start(move |incoming| {
            let mut pull = shared.lock().unwrap();
            let response = pull.answer(&incoming);
            pull.answered.push(response.status);
            response
        });
        Self { server, pull }
    }

    /// The value for `GITHUB_API_URL`.
    pub fn url(&self) -> String {
        format!("{}/api/v3", self.server.url)
    }

    /// The state, to read or change.
    pub fn pull(&self) -> MutexGuard<'_, PullRequest> {
        self.pull.lock().unwrap()
    }
}

impl PullRequest {
    fn answer(&mut self, request: &Incoming) -> Response {
        let refuse = |status, message| Response::json(status, &json!({"message": message}));
        let given = request.headers.get("authorization");
        if let Some((status, headers)) = self.refusals.pop_front() {
            return Response {
                headers,
                ..refuse(status, "Try again later")
            };
        } else if !request.headers.contains_key("user-agent") {
            return refuse(403, "Request forbidden by administrative rules");
        }
        match (self.token, given) {
            (Some(_), None) => return refuse(404, "Not Found"),
            (Some(token), Some(given)) if *given != format!("Bearer {token}") => {
                return refuse(401, "Bad credentials");
            }
            _ => {}
        }
        let path = request
            .path
            .strip_prefix("/api/v3/repos/o/r/")
            .unwrap_or_default();
        let response = match Vec::from_iter(path.split('/'))[..] {
            ["pulls", "7"] => {
                let head = self.heads[0];
                self.heads.drain(..usize::from(self.heads.len() > 1));
                Response::json(200, &json!({"number": 7, "head": {"sha": head}}))
            }
            ["commits", sha, "check-runs"] => {
                let run = |(n, end)| match end {
                    "queued" => {
                        json!({"name": n, "head_sha": sha, "status": end, "conclusion": null})
                    }
                    _ => {
                        json!({"name": n, "head_sha": sha, "status": "completed", "conclusion": end})
                    }
                };
                let runs = on(&self.runs, sha, "run").map(run);
                page(
                    request,
                    Some("check_runs"),
                    runs.chain(self.whole_runs.clone()).collect(),
                )
            }
            ["commits", _, "check-suites"] if self.hides_suites => return refuse(404, "Not Found"),
            ["commits", _, "check-suites"] => {
                page(request, Some("check_suites"), self.suites.clone())
            }
            ["actions", "runs"] => match &self.workflows {
                Some(runs) => page(request, Some("workflow_runs"), runs.clone()),
                None => return refuse(403, "Resource not accessible by personal access token"),
            },
            ["commits", sha, "status"] => {
                let status = |(name, state)| json!({"context": name, "state": state});
                page(
                    request,
                    Some("statuses"),
                    on(&self.statuses, sha, "status").map(status).collect(),
                )
            }
            _ => return refuse(404, "Not Found"),
        };
        with_entity_tag(request, response)
    }
}

/// The name and state of each of `all` that is on the commit `sha`.
fn on<'a>(
    all: &'a [(&str, &'a str)],
    sha: &'a str,
    kind: &'a str,
) -> impl Iterator<Item = (String, &'a str)> {
    let ours = all.iter().filter(move |(commit, _)| *commit == sha);
    ours.enumerate()
        .map(move |(n, (_, state))| (format!("{kind}-{n}"), *state))
}

/// Answers 304 if the client has this very body.
pub(crate) fn with_entity_tag(request: &Incoming, mut response: Response) -> Response {
    let mut hasher = DefaultHasher::new();
    response.body.hash(&mut hasher);
    let tag = format!("\"{:x}\"", hasher.finish());
    if request.headers.get("if-none-match") == Some(&tag) {
        (response.status, response.body) = (304, String::new());
    }
    response.headers.push(format!("ETag: {tag}"));
    response
}

/// One page of `items`, by themselves or as the field `list`.
pub(crate) fn page(request: &Incoming, list: Option<&str>, items: Vec<Value>) -> Response {
    let query: HashMap<_, _> = request
        .query
        .split('&')
        .filter_map(|it| it.split_once('='))
        .collect();
    let number = |name, default| {
        query
            .get(name)
            .map_or(default, |it| it.parse::<usize>().unwrap())
    };
    let (size, page) = (number("per_page", 30).min(100), number("page", 1));
    let shown = Vec::from_iter(items.iter().skip((page - 1) * size).take(size));
    let body = list.map_or(
        json!(shown),
        |list| json!({"total_count": items.len(), list: shown}),
    );
    let mut response = Response::json(200, &body);
    if page * size < items.len() {
        let (host, path) = (&request.headers["host"], &request.path);
        let url = |page| format!("<http://{host}{path}?per_page={size}&page={page}>");
        let (first, next) = (url(1), url(page + 1));
        response.headers.push(format!(
            "Link: {first}; rel=\"first\", {next}; rel=\"next\""
        ));
    }
    response
}
