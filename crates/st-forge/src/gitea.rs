//! The API of Gitea, which Forgejo shares.

use std::collections::HashMap;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::client::{Client, Paging::UntilEmpty};
use crate::wire::{Numbered, Pull, Remark, Status, User, if_readable, paragraphs};
use crate::{Check, Comment, Edit, Forge, Proposal, PullRequest, Result};

pub(crate) struct Gitea {
    client: Client,
}

#[derive(Deserialize)]
struct Review {
    #[serde(flatten)]
    remark: Remark,
    state: String,
    dismissed: bool,
    comments_count: u64,
}

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    remark: Remark,
    /// The line in the new file, or 0.
    position: u64,
    /// The line in the old one.
    original_position: u64,
    resolver: Option<User>,
}

#[derive(Deserialize)]
struct Team {
    id: u64,
    permission: String,
    units_map: Option<HashMap<String, String>>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    html_url: String,
}

impl Team {
    fn can_push(&self) -> bool {
        let code = self.units_map.as_ref().and_then(|it| it.get("repo.code"));
        matches!(&*self.permission, "admin" | "owner") || code.is_some_and(|it| it == "write")
    }
}

impl Gitea {
    pub(crate) fn new(client: Client) -> Self {
        Self { client }
    }

    async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.client.list(UntilEmpty, path, &[], None).await
    }

    /// Only an admin may ask for another user's role. But whoever can be assigned to an issue either writes, or is in
    /// a team that only reads. `None` if that is left open, since a team shows its members only to them.
    async fn can_write_by_lists(&self, user: &str) -> Result<Option<bool>> {
        let is_in = |users: Vec<User>| users.iter().any(|it| it.login.eq_ignore_ascii_case(user));
        if !is_in(self.client.get("assignees").await?) {
            return Ok(Some(false));
        }
        let teams: Vec<Team> = match self.client.get("teams").await {
            // The repository is a person's.
            Err(error) if error.has_status(&[405]) => return Ok(Some(true)),
            teams => teams?,
        };
        let mut may_only_read = false;
        for team in teams {
            let is_member = match self.list(&format!("/teams/{}/members", team.id)).await {
                Err(error) if error.has_status(&[403, 404]) => None,
                members => Some(is_in(members?)),
            };
            match (team.can_push(), is_member) {
                (true, Some(true)) => return Ok(Some(true)),
                (false, Some(true) | None) => may_only_read = true,
                _ => {}
            }
        }
        Ok((!may_only_read).then_some(true))
    }

    /// The log of the job of Gitea's own Actions that has this `page`.
    async fn log(&self, commit: &str, page: &str) -> Result<String> {
        let (client, query) = (&self.client, [("head_sha", commit)]);
        let runs =
            client.list::<Numbered>(UntilEmpty, "actions/runs", &query, Some("workflow_runs"));
        for run in runs.await? {
            let path = format!("actions/runs/{}/jobs", run.id);
            let jobs: Vec<Job> = client.list(UntilEmpty, &path, &[], Some("jobs")).await?;
            // A status has the address without the server.
            if let Some(job) = jobs.iter().find(|it| it.html_url.ends_with(page)) {
                return client.log(&format!("actions/jobs/{}/logs", job.id)).await;
            }
        }
        Ok(String::new())
    }
}

#[async_trait]
impl Forge for Gitea {
    async fn require_access(&self) -> Result<()> {
        self.client.require_access().await
    }

    async fn find_open(&self, branch: &str) -> Result<Option<PullRequest>> {
        let query = [("state", "open")];
        let open: Vec<Pull> = self.client.list(UntilEmpty, "pulls", &query, None).await?;
        Ok(open
            .into_iter()
            .find(|it| it.is_from(branch))
            .map(Into::into))
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.client.pull_request(number).await
    }

    async fn open(&self, proposal: &Proposal) -> Result<PullRequest> {
        self.client.open(proposal).await
    }

    async fn edit(&self, number: u64, edit: &Edit) -> Result<()> {
        self.client.edit(number, edit).await
    }

    async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let general: Vec<Remark> = self.list(&format!("issues/{number}/comments")).await?;
        let general = general.into_iter();
        let mut comments =
            Vec::from_iter(general.filter_map(|it| it.into_comment("comment", None)));
        for review in self
            .list::<Review>(&format!("pulls/{number}/reviews"))
            .await?
        {
            if review.dismissed || review.state == "PENDING" {
                continue;
            }
            let path = format!("pulls/{number}/reviews/{}/comments", review.remark.id);
            if review.state != "APPROVED" {
                comments.extend(review.remark.into_comment("review", None));
            }
            if review.comments_count > 0 {
                let on_lines: Vec<LineComment> = self.client.get(&path).await?;
                let open = on_lines.into_iter().filter(|it| it.resolver.is_none());
                comments.extend(open.filter_map(|it| {
                    let line = it.position.max(it.original_position);
                    it.remark.into_comment("line", Some(line))
                }));
            }
        }
        Ok(comments)
    }

    async fn can_write(&self, user: &str) -> Result<bool> {
        match self.client.has_write_role(user).await {
            Err(refusal) if refusal.has_status(&[403]) => {
                self.can_write_by_lists(user).await?.ok_or(refusal)
            }
            answer => answer,
        }
    }

    async fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        let path = format!("commits/{commit}/status");
        let statuses = (self.client).list::<Status>(UntilEmpty, &path, &[], Some("statuses"));
        Ok(statuses.await?.into_iter().map(Check::from).collect())
    }

    async fn output(&self, commit: &str, check: &Check) -> Result<String> {
        let log = match &check.url {
            Some(page) if page.contains("/actions/runs/") => {
                if_readable(self.log(commit, page).await)?
            }
            _ => String::new(),
        };
        Ok(paragraphs([&*check.summary, &log]))
    }
}
