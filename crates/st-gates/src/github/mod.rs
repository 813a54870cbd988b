//! The gate that reads a pull request's checks from GitHub's REST API.

mod checks;
mod client;
mod own;
mod server;
mod suites;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::kdl::Node;
use crate::{Context, Evidence, Gate, Outcome, Stage, Template, Variables, Verdict, trace};
use checks::{HeadChecks, PullRequest};
use client::{Client, RequestError};
pub use own::{OwnChecksPass, OwnPullRequest};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A client of GitHub. Keep one for as long as you wait: it spaces the requests out, honours rate
/// limits, and asks conditionally, which GitHub does not count against them.
#[derive(Default)]
pub struct GitHub {
    url_and_token: Option<(String, Option<String>)>,
    client: OnceCell<Client>,
    backoffs: Mutex<HashMap<String, Backoff>>,
}

/// A pull request that was pending when last fetched. Its outcome is reused until the pause is over.
struct Backoff {
    outcome: Outcome,
    pause: Duration,
    until: Instant,
}

impl GitHub {
    /// The API at `GITHUB_API_URL`, else that of `GH_HOST`, else github.com's. The token is `GH_TOKEN` or
    /// `GITHUB_TOKEN`, and for an Enterprise Server `GH_ENTERPRISE_TOKEN` or `GITHUB_ENTERPRISE_TOKEN`; else
    /// that of `gh auth token`. All are looked up at first use.
    pub fn from_env() -> Self {
        Self::default()
    }

    /// The API at `url`, such as `https://github.example.com/api/v3`.
    pub fn new(url: impl Into<String>, token: Option<String>) -> Self {
        Self {
            url_and_token: Some((url.into(), token)),
            ..Self::default()
        }
    }

    fn backoffs(&self) -> MutexGuard<'_, HashMap<String, Backoff>> {
        self.backoffs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn check(&self, pull: &PullRequest, context: &Context) -> Outcome {
        let key = pull.to_string();
        let pause = match self.backoffs().get(&key) {
            Some(backoff) if backoff.until > Instant::now() => {
                let left = backoff.until - Instant::now();
                return backoff.outcome.clone().with_retry_after(left);
            }
            Some(backoff) => LONGEST_PAUSE.min(backoff.pause * 3 / 2),
            None => FIRST_PAUSE,
        };
        let evidence = Evidence::new().with("pull_request", key.as_str());
        let (outcome, retry_after) = match self.fetch_outcome(pull, context).await {
            Ok(outcome) => (outcome, None),
            Err(RequestError::Temporary(why, retry_after)) => {
                (Outcome::pending(why).with_evidence(evidence), retry_after)
            }
            Err(RequestError::Permanent(why) | RequestError::Hidden(why)) => (
                Outcome::fail(format!("could not check: {why}")).with_evidence(evidence),
                None,
            ),
        };
        if outcome.verdict != Verdict::Pending {
            self.backoffs().remove(&key);
            return outcome;
        }
        let left = pause.max(retry_after.unwrap_or_default());
        let backoff = Backoff {
            outcome: outcome.clone(),
            pause,
            until: Instant::now() + left,
        };
        self.backoffs().insert(key, backoff);
        outcome.with_retry_after(left)
    }

    async fn fetch_outcome(
        &self,
        pull: &PullRequest,
        context: &Context,
    ) -> Result<Outcome, RequestError> {
        let connect = || async {
            let (api, token) = match &self.url_and_token {
                Some((url, token)) => (client::parse_base(url)?, token.clone()),
                None => server::from_env(context).await?,
            };
            Client::new(api, token)
        };
        let checks = HeadChecks::fetch(self.client.get_or_try_init(connect).await?, pull).await?;
        let subject = format!("github/{pull}");
        let recorded = context.facts().record(&subject, checks.fields()).await;
        recorded
            .map_err(|why| RequestError::Permanent(format!("cannot record {subject}: {why}")))?;
        Ok(checks.outcome(pull))
    }
}

impl std::fmt::Debug for GitHub {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GitHub").finish_non_exhaustive()
    }
}

impl Context {
    /// Sets the client of GitHub. Without one, each check makes its own with [`GitHub::from_env`].
    #[must_use]
    pub fn with_github(self, github: Arc<GitHub>) -> Self {
        self.with_service(github)
    }
}

/// A gate that passes when every check run and commit status on a pull request's head has
/// succeeded, was skipped or is neutral.
///
/// It is pending until one has really run, while some run or are queued, and while GitHub is down or limits the
/// rate. It fails on a red one, unless that was cancelled for a newer one, and on CI that could not start. The evidence has the `pull_request`, its `head` and its `checks`, and the
/// fact `github/OWNER/REPO#N` gets `head`, `state` and `checks`.
#[derive(Clone, Debug)]
pub struct ChecksPass {
    name: String,
    pull: Template,
}

impl ChecksPass {
    /// A gate on the pull request `OWNER/REPO#N`.
    pub fn new(name: impl Into<String>, pull_request: &str) -> Self {
        Self {
            name: name.into(),
            pull: Template::literal(pull_request),
        }
    }

    /// Without an argument, the gate is on the work's own pull request.
    pub(crate) fn read(node: Node<'_>) -> Option<Arc<dyn Gate>> {
        let Some(entry) = node.arguments().next() else {
            return Some(Arc::new(OwnChecksPass::new("checks-pass")));
        };
        let pull = entry.filled_template()?;
        if pull.names().next().is_none() && PullRequest::parse(&pull.to_string()).is_none() {
            entry.problem("this is no pull request", "write \"OWNER/REPO#N\"");
        }
        let name = format!("checks-pass {pull}");
        Some(Arc::new(Self { name, pull }))
    }
}

#[async_trait]
impl Gate for ChecksPass {
    fn name(&self) -> &str {
        &self.name
    }

    fn stage(&self) -> Stage {
        Stage::Graph
    }

    fn definition(&self) -> String {
        format!("checks-pass {}", self.pull)
    }

    fn describe(&self, variables: &Variables) -> String {
        format!("green checks on {}", self.pull.show(variables))
    }

    async fn check(&self, context: &Context) -> Outcome {
        let written = self.pull.show(context.variables());
        let outcome = match (
            PullRequest::parse(&written),
            context.service::<Arc<GitHub>>(),
        ) {
            (None, _) => Outcome::fail(format!("could not check: {written:?} is not OWNER/REPO#N")),
            (Some(pull), Some(github)) => github.check(&pull, context).await,
            (Some(pull), None) => GitHub::from_env().check(&pull, context).await,
        };
        trace::checked(self, context, outcome)
    }
}
