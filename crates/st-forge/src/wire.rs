//! The requests and answers that GitHub and Gitea have in common.

use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::client::Client;
use crate::{Check, CheckState, Comment, Edit, Error, Proposal, PullRequest, Result, State};

#[derive(Deserialize)]
pub(crate) struct Pull {
    number: u64,
    html_url: String,
    state: String,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
    mergeable: Option<bool>,
    head: Branch,
    base: Branch,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(rename = "ref")]
    name: String,
    sha: String,
    /// `None` for a fork that was deleted.
    repo: Option<Numbered>,
}

#[derive(Deserialize, PartialEq)]
pub(crate) struct Numbered {
    pub(crate) id: u64,
}

impl Pull {
    /// A fork may have a branch of the same name.
    pub(crate) fn is_from(&self, branch: &str) -> bool {
        self.head.name == branch && self.head.repo == self.base.repo
    }
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        let state = match (&pull.merged_at, &*pull.state) {
            (Some(_), _) => State::Merged,
            (None, "open") => State::Open,
            (None, _) => State::Closed,
        };
        Self {
            number: pull.number,
            url: pull.html_url,
            state,
            head: pull.head.sha,
            base: pull.base.name,
            // Before a merge, GitHub has a trial merge here.
            merge_commit: pull.merge_commit_sha.filter(|_| state == State::Merged),
            may_conflict: pull.mergeable == Some(false),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct User {
    pub(crate) login: String,
}

/// A comment of any sort, or a review.
#[derive(Deserialize)]
pub(crate) struct Remark {
    pub(crate) id: u64,
    /// `None` for an account that was deleted.
    user: Option<User>,
    body: Option<String>,
    path: Option<String>,
}

impl Remark {
    /// Each `sort` has numbers of its own. `None` if it says nothing.
    pub(crate) fn into_comment(self, sort: &str, line: Option<u64>) -> Option<Comment> {
        Some(Comment {
            id: format!("{sort}-{}", self.id),
            author: self.user?.login,
            text: self.body.filter(|it| !it.trim().is_empty())?,
            path: self.path,
            line: line.filter(|it| *it > 0),
        })
    }
}

/// A commit status.
#[derive(Deserialize)]
pub(crate) struct Status {
    context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        Self {
            name: status.context,
            state: match &*status.state {
                "success" => CheckState::Passed,
                // Gitea does not merge on a warning either.
                "failure" | "error" | "warning" => CheckState::Failed,
                "skipped" => CheckState::Skipped,
                _ => CheckState::Pending,
            },
            summary: status.description.unwrap_or_default(),
            url: status.target_url.filter(|it| !it.is_empty()),
            run: None,
        }
    }
}

impl Client {
    pub(crate) async fn require_access(&self) -> Result<()> {
        self.get::<Numbered>("").await.map(drop)
    }

    pub(crate) async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        Ok(self.get::<Pull>(&format!("pulls/{number}")).await?.into())
    }

    pub(crate) async fn open(&self, proposal: &Proposal) -> Result<PullRequest> {
        let body = json!({
            "head": proposal.branch,
            "base": proposal.base,
            "title": proposal.title,
            "body": proposal.body,
        });
        Ok(self
            .write::<Pull>(Method::POST, "pulls", &body)
            .await?
            .into())
    }

    pub(crate) async fn edit(&self, number: u64, edit: &Edit) -> Result<()> {
        let fields = [
            ("state", edit.reopen.then_some("open")),
            ("base", edit.base.as_deref()),
            ("title", edit.title.as_deref()),
            ("body", edit.body.as_deref()),
        ];
        let given = (fields.into_iter()).filter_map(|(key, it)| Some((key.into(), it?.into())));
        let (path, body) = (
            format!("pulls/{number}"),
            Value::from(Map::from_iter(given)),
        );
        (self.write::<IgnoredAny>(Method::PATCH, &path, &body).await).map(drop)
    }

    /// Whether the user's role is one that may push. The server answers 404 for a stranger.
    pub(crate) async fn has_write_role(&self, user: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Role {
            permission: String,
        }
        // An app's name, as in `linter[bot]`, is not a user's.
        if !crate::repository::is_name(user) {
            return Ok(false);
        }
        let role = self.get(&format!("collaborators/{user}/permission")).await;
        match role {
            Ok(Role { permission }) => Ok(matches!(&*permission, "write" | "admin" | "owner")),
            Err(error) if error.has_status(&[404]) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

/// For what only adds to an answer, and which a token may not be allowed to read.
pub(crate) fn if_readable<T: Default>(answer: Result<T>) -> Result<T> {
    match answer {
        Err(Error::Refused { .. } | Error::Unreadable { .. }) => Ok(T::default()),
        answer => answer,
    }
}

/// The parts of a check's output that have something in them, as paragraphs.
pub(crate) fn paragraphs<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let filled = parts.into_iter().map(str::trim).filter(|it| !it.is_empty());
    Vec::from_iter(filled).join("\n\n")
}
