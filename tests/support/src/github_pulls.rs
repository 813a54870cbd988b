//! As much of GitHub's REST API as pull requests need, for the repository `o/r`. Its paths, fields and statuses follow
//! GitHub's published description of the API, and its branches are those of a real bare repository.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::Scratch;
use crate::github::{page, with_entity_tag};
use crate::http::{Incoming, Response, Server};

/// An Enterprise Server on loopback, and a second server that holds its logs.
#[derive(Debug)]
pub struct GitHubPulls {
    api: Server,
    logs: Server,
    state: Arc<Mutex<Hosted>>,
}

/// What the server knows, and what it has been asked.
#[derive(Debug, Default)]
pub struct Hosted {
    /// The pull requests as the API gives them, but for their heads' commits. The first has the number 1.
    pub pulls: Vec<Value>,
    /// Each with the path of its list below the repository, such as `pulls/1/reviews`.
    pub listed: Vec<(String, Value)>,
    /// Each user's `permission`. Any other is a stranger.
    pub users: Vec<(&'static str, &'static str)>,
    /// The log of every job.
    pub log: String,
    /// The status, headers and message of the next responses to requests that begin with the given text, such as
    /// `POST pulls`.
    pub refusals: VecDeque<(&'static str, u16, Vec<String>, &'static str)>,
    /// The method, path and status of each request so far, as in `GET pulls/1 200`.
    pub answered: Vec<String>,
    /// The `Authorization` of each request to the server of logs.
    pub sent_elsewhere: Vec<Option<String>>,
    bare: PathBuf,
    logs_url: String,
}

impl GitHubPulls {
    /// The name of the server in the remote's address. It is never looked up.
    pub const HOST: &str = "hub.test";
    /// The token that it needs.
    pub const TOKEN: &str = "the-enterprise-token";

    /// Starts it, and pushes the project's `main`. The project's remote `origin` then leads there, by an `ssh` that
    /// stays on this machine.
    pub fn start(scratch: &mut Scratch) -> Self {
        let (home, bare) = (
            scratch.path().join("hub"),
            scratch.path().join("hub/o/r.git"),
        );
        scratch.write("hub/ssh", "cd \"${0%/*}\" && exec sh -c \"$2\"\n");
        scratch.set_env("GIT_SSH_COMMAND", format!("sh '{}/ssh'", home.display()));
        scratch.set_env("GIT_SSH_VARIANT", "simple");
        scratch.git(&["init", "--quiet", "--bare", &bare.to_string_lossy()]);
        scratch.git(&[
            "remote",
            "add",
            "origin",
            &format!("git@{}:o/r.git", Self::HOST),
        ]);
        scratch.git(&["push", "--quiet", "--set-upstream", "origin", "main"]);

        let state = Arc::new(Mutex::new(Hosted {
            bare,
            ..Hosted::default()
        }));
        let shared = Arc::clone(&state);
        let logs = Server::start(move |request| {
            let mut state = shared.lock().unwrap();
            state
                .sent_elsewhere
                .push(request.headers.get("authorization").cloned());
            Response {
                body: state.log.clone(),
                ..Response::json(200, &Value::Null)
            }
        });
        state.lock().unwrap().logs_url.clone_from(&logs.url);
        let shared = Arc::clone(&state);
        let api = Server::start(move |request| {
            let mut state = shared.lock().unwrap();
            let path = request
                .path
                .strip_prefix("/api/v3/repos/o/r")
                .unwrap_or("?");
            let asked = format!("{} {}", request.method, path.trim_start_matches('/'));
            let response = state.answer(&asked, &request);
            state.answered.push(format!("{asked} {}", response.status));
            response
        });
        Self { api, logs, state }
    }

    /// Its table for the user's config.
    pub fn settings(&self) -> String {
        format!(
            "[forges.\"{}\"]\nkind = 'github'\nurl = '{}'\n",
            Self::HOST,
            self.api.url
        )
    }

    /// The address of the second server.
    pub fn logs_url(&self) -> &str {
        &self.logs.url
    }

    /// The state, to read or change.
    pub fn state(&self) -> MutexGuard<'_, Hosted> {
        self.state.lock().unwrap()
    }
}

impl Hosted {
    /// Runs git in the bare repository, and gives what it printed if it succeeds.
    pub fn git(&self, args: &[&str]) -> Option<String> {
        let mut git = Command::new("git");
        git.env_clear()
            .env("PATH", std::env::var_os("PATH")?)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.args([
            "-c",
            "user.name=Forge",
            "-c",
            "user.email=forge@example.com",
            "--git-dir",
        ]);
        let output = git.arg(&self.bare).args(args).output().ok()?;
        (output.status.success()).then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// The commit that a pull request's branch is at.
    pub fn head(&self, number: usize) -> String {
        let branch = self.pulls[number - 1]["head"]["ref"]
            .as_str()
            .expect("a branch");
        self.git(&["rev-parse", branch]).unwrap_or_default()
    }

    /// Adds an item to a list.
    pub fn add(&mut self, path: &str, item: Value) {
        self.listed.push((path.to_owned(), item));
    }

    /// Merges a pull request into its base as one new commit.
    pub fn squash(&mut self, number: usize) {
        let (head, base) = (
            self.head(number),
            self.pulls[number - 1]["base"]["ref"].clone(),
        );
        let base = base.as_str().expect("a base");
        let tree = self
            .git(&["merge-tree", "--write-tree", base, &head])
            .expect("no conflict");
        let commit = self
            .git(&["commit-tree", &tree, "-p", base, "-m", "Squashed"])
            .expect("a commit");
        self.git(&["update-ref", &format!("refs/heads/{base}"), &commit])
            .expect("move the base");
        let pull = &mut self.pulls[number - 1];
        (pull["state"], pull["merged_at"]) = ("closed".into(), "2020-01-01T00:00:00Z".into());
        (pull["merge_commit_sha"], pull["head"]["sha"]) = (commit.into(), head.into());
    }

    fn shown(&self, number: usize) -> Value {
        let mut pull = self.pulls[number - 1].clone();
        if pull["merged_at"].is_null() {
            pull["head"]["sha"] = self.head(number).into();
        }
        pull
    }

    fn answer(&mut self, asked: &str, request: &Incoming) -> Response {
        let refuse = |status, message| Response::json(status, &json!({"message": message}));
        if let Some((_, status, headers, message)) =
            self.refusals.pop_front_if(|it| asked.starts_with(it.0))
        {
            return Response {
                headers,
                ..refuse(status, message)
            };
        } else if request.headers.get("authorization")
            != Some(&format!("Bearer {}", GitHubPulls::TOKEN))
        {
            return refuse(401, "Bad credentials");
        }
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let (method, path) = asked.split_once(' ').expect("a method and a path");
        let listed = Vec::from_iter(
            self.listed
                .iter()
                .filter(|it| it.0 == path)
                .map(|it| it.1.clone()),
        );
        let number = |text: &str| {
            text.parse()
                .ok()
                .filter(|it| (1..=self.pulls.len()).contains(it))
        };
        let response = match (method, &Vec::from_iter(path.split('/'))[..]) {
            ("GET", [""]) => Response::json(200, &json!({"id": 1, "full_name": "o/r"})),
            ("GET", ["pulls"]) => {
                let is_wanted = |it: &Value| {
                    let branch = it["head"]["ref"]
                        .as_str()
                        .unwrap_or_default()
                        .replace('/', "%2F");
                    it["state"] == "open" && request.query.contains(&format!("head=o%3A{branch}&"))
                };
                let all = (1..=self.pulls.len()).map(|it| self.shown(it));
                page(request, None, all.filter(is_wanted).collect())
            }
            ("POST", ["pulls"]) => return self.open(&body),
            ("GET", ["pulls", text]) if let Some(number) = number(text) => {
                Response::json(200, &self.shown(number))
            }
            ("PATCH", ["pulls", text]) if let Some(number) = number(text) => {
                let pull = &mut self.pulls[number - 1];
                for (key, value) in body.as_object().expect("an object") {
                    *(if key == "base" {
                        &mut pull["base"]["ref"]
                    } else {
                        &mut pull[key]
                    }) = value.clone();
                }
                return Response::json(200, &self.shown(number));
            }
            (
                "GET",
                ["pulls", _, "reviews" | "comments"]
                | ["issues", _, "comments"]
                | ["check-runs", _, "annotations"],
            ) => page(request, None, listed),
            ("GET", ["commits", _, "check-runs"]) => page(request, Some("check_runs"), listed),
            ("GET", ["commits", _, "check-suites"]) => page(request, Some("check_suites"), listed),
            ("GET", ["commits", _, "status"]) => page(request, Some("statuses"), listed),
            ("GET", ["collaborators", user, "permission"]) => {
                match self.users.iter().find(|it| it.0 == *user) {
                    Some((_, role)) => {
                        Response::json(200, &json!({"permission": role, "role_name": role}))
                    }
                    None => return refuse(404, "Not Found"),
                }
            }
            ("GET", ["actions", "jobs", _, "logs"]) => {
                let headers = vec![format!("Location: {}/signed", self.logs_url)];
                return Response {
                    headers,
                    ..refuse(302, "Found")
                };
            }
            _ => return refuse(404, "Not Found"),
        };
        with_entity_tag(request, response)
    }

    fn open(&mut self, body: &Value) -> Response {
        let exists = |key: &str| self.git(&["rev-parse", "--verify", body[key].as_str()?]);
        let is_open = |it: &Value| it["state"] == "open" && it["head"]["ref"] == body["head"];
        if exists("head").and(exists("base")).is_none() || self.pulls.iter().any(is_open) {
            let errors =
                json!([{"message": "A pull request already exists, or a branch does not."}]);
            return Response::json(
                422,
                &json!({"message": "Validation Failed", "errors": errors}),
            );
        }
        let number = self.pulls.len() + 1;
        self.pulls.push(json!({
            "number": number,
            "html_url": format!("https://{}/o/r/pull/{number}", GitHubPulls::HOST),
            "state": "open",
            "title": body["title"],
            "body": body["body"],
            "merged_at": null,
            // A trial merge, which no branch has.
            "merge_commit_sha": "1".repeat(40),
            "mergeable": null,
            "head": {"ref": body["head"], "repo": {"id": 1}},
            "base": {"ref": body["base"], "sha": "0".repeat(40), "repo": {"id": 1}},
        }));
        Response::json(201, &self.shown(number))
    }
}
