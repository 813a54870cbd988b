//! GitHub's REST API, on github.com and on an Enterprise Server.

use async_trait::async_trait;
use serde::Deserialize;

use crate::client::{Client, Paging::UntilShort};
use crate::wire::{Pull, Remark, Status, if_readable, paragraphs};
use crate::{Check, CheckState, Comment, Edit, Error, Forge, Proposal, PullRequest, Result};

pub(crate) struct GitHub {
    client: Client,
    owner: String,
}

#[derive(Deserialize)]
struct Review {
    #[serde(flatten)]
    remark: Remark,
    state: String,
}

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    remark: Remark,
    pull_request_review_id: Option<u64>,
    /// `None` once the line has changed.
    line: Option<u64>,
    original_line: Option<u64>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    output: Output,
}

#[derive(Default, Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Annotation {
    path: String,
    start_line: u64,
    message: Option<String>,
}

impl From<CheckRun> for Check {
    fn from(run: CheckRun) -> Self {
        let parts = [&run.output.title, &run.output.summary, &run.output.text];
        Self {
            name: run.name,
            state: match run.conclusion.as_deref() {
                None | Some("action_required") => CheckState::Pending,
                Some("success" | "neutral") => CheckState::Passed,
                Some("skipped") => CheckState::Skipped,
                Some("cancelled" | "stale") => CheckState::Cancelled,
                Some(_) => CheckState::Failed,
            },
            summary: paragraphs(parts.into_iter().filter_map(Option::as_deref)),
            url: run.html_url,
            run: Some(run.id),
        }
    }
}

impl GitHub {
    pub(crate) fn new(client: Client, owner: &str) -> Self {
        let owner = owner.to_owned();
        Self { client, owner }
    }
}

#[async_trait]
impl Forge for GitHub {
    async fn require_access(&self) -> Result<()> {
        self.client.require_access().await
    }

    async fn find_open(&self, branch: &str) -> Result<Option<PullRequest>> {
        let head = format!("{}:{branch}", self.owner);
        let query = [("state", "open"), ("head", &*head)];
        let open: Vec<Pull> = self.client.list(UntilShort, "pulls", &query, None).await?;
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
        let (client, pull) = (&self.client, format!("pulls/{number}"));
        let path = format!("issues/{number}/comments");
        let general: Vec<Remark> = client.list(UntilShort, &path, &[], None).await?;
        // Reviews are read first, so that one which is submitted meanwhile is left whole for the next time.
        let path = format!("{pull}/reviews");
        let mut reviews: Vec<Review> = client.list(UntilShort, &path, &[], None).await?;
        reviews.retain(|it| !matches!(&*it.state, "PENDING" | "DISMISSED"));
        let path = format!("{pull}/comments");
        let mut on_lines: Vec<LineComment> = client.list(UntilShort, &path, &[], None).await?;
        let counts = |id| reviews.iter().any(|it| it.remark.id == id);
        on_lines.retain(|it| it.pull_request_review_id.is_none_or(counts));

        reviews.retain(|it| it.state != "APPROVED");
        let general = (general.into_iter()).map(|it| it.into_comment("comment", None));
        let reviews = (reviews.into_iter()).map(|it| it.remark.into_comment("review", None));
        let on_lines = (on_lines.into_iter())
            .map(|it| it.remark.into_comment("line", it.line.or(it.original_line)));
        Ok(general.chain(reviews).chain(on_lines).flatten().collect())
    }

    async fn can_write(&self, user: &str) -> Result<bool> {
        self.client.has_write_role(user).await
    }

    async fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        let (client, path) = (&self.client, format!("commits/{commit}/check-runs"));
        let query = [("filter", "latest")];
        let runs: Vec<CheckRun> =
            (client.list(UntilShort, &path, &query, Some("check_runs"))).await?;
        let path = format!("commits/{commit}/status");
        let statuses: Vec<Status> = client
            .list(UntilShort, &path, &[], Some("statuses"))
            .await?;
        let statuses = statuses.into_iter().map(Check::from);
        Ok(runs.into_iter().map(Check::from).chain(statuses).collect())
    }

    async fn output(&self, _commit: &str, check: &Check) -> Result<String> {
        let Some(run) = check.run else {
            return Ok(check.summary.clone());
        };
        let path = format!("check-runs/{run}/annotations");
        let notes: Vec<Annotation> =
            if_readable(self.client.list(UntilShort, &path, &[], None).await)?;
        let notes =
            String::from_iter(notes.into_iter().filter_map(|it| {
                Some(format!("{}:{}: {}\n", it.path, it.start_line, it.message?))
            }));
        // A job of Actions has the number of its check run. Other apps have no log here.
        let log = match self.client.log(&format!("actions/jobs/{run}/logs")).await {
            Err(
                limit @ Error::Unavailable {
                    retry_after: Some(_),
                    ..
                },
            ) => return Err(limit),
            // A firewall may well let only the API through.
            log => log.unwrap_or_default(),
        };
        Ok(paragraphs([
            &*check.summary,
            &notes,
            up_to_last_error(&log),
        ]))
    }
}

/// What comes after that is the runner's tidying up.
fn up_to_last_error(log: &str) -> &str {
    let end = (log.rfind("##[error]")).and_then(|at| Some(at + log[at..].find('\n')?));
    &log[..end.unwrap_or(log.len())]
}
