//! The gate that reads a pull request's checks from GitHub's REST API.

mod client;
mod survey;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::kdl::Node;
use crate::{Context, Evidence, Gate, Outcome, Stage, Template, Variables, Verdict};
use client::{Client, Trouble};
use survey::{Pull, Survey};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The way to GitHub. Keep one for as long as you wait: it spaces the requests out, honours rate
/// limits, and asks conditionally, which GitHub does not count against them.
#[derive(Default)]
pub struct GitHub {
    given: Option<(String, Option<String>)>,
    client: OnceCell<Client>,
    waits: Mutex<HashMap<String, Wait>>,
}

/// A pull request that was pending at the last look.
struct Wait {
    outcome: Outcome,
    pause: Duration,
    until: Instant,
}

impl GitHub {
    /// The API at `GITHUB_API_URL`, else github.com's. The token is `GH_TOKEN`, else
    /// `GITHUB_TOKEN`, else that of `gh auth token`. All are looked up at first use.
    pub fn from_env() -> Self {
        Self::default()
    }

    /// The API at `url`, such as `https://github.example.com/api/v3`.
    pub fn new(url: impl Into<String>, token: Option<String>) -> Self {
        Self {
            given: Some((url.into(), token)),
            ..Self::default()
        }
    }

    fn waits(&self) -> MutexGuard<'_, HashMap<String, Wait>> {
        self.waits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn check(&self, pull: &Pull, context: &Context) -> Outcome {
        let key = pull.to_string();
        let pause = match self.waits().get(&key) {
            Some(wait) if wait.until > Instant::now() => {
                let left = wait.until - Instant::now();
                return wait.outcome.clone().with_retry_after(left);
            }
            Some(wait) => LONGEST_PAUSE.min(wait.pause * 3 / 2),
            None => FIRST_PAUSE,
        };
        let unseen = Evidence::new().with("pull_request", key.as_str());
        let (outcome, asked) = match self.look(pull, context).await {
            Ok(outcome) => (outcome, None),
            Err(Trouble::Passing(why, asked)) => {
                (Outcome::pending(why).with_evidence(unseen), asked)
            }
            Err(Trouble::Lasting(why)) => (
                Outcome::fail(format!("could not check: {why}")).with_evidence(unseen),
                None,
            ),
        };
        if outcome.verdict != Verdict::Pending {
            self.waits().remove(&key);
            return outcome;
        }
        let left = pause.max(asked.unwrap_or_default());
        let wait = Wait {
            outcome: outcome.clone(),
            pause,
            until: Instant::now() + left,
        };
        self.waits().insert(key, wait);
        outcome.with_retry_after(left)
    }

    async fn look(&self, pull: &Pull, context: &Context) -> Result<Outcome, Trouble> {
        let connect = || async {
            match &self.given {
                Some((url, token)) => Client::new(url, token.clone()),
                None => Client::from_env(context).await,
            }
        };
        let survey = Survey::take(self.client.get_or_try_init(connect).await?, pull).await?;
        let subject = format!("github/{pull}");
        let recorded = context.facts().record(&subject, survey.fields()).await;
        recorded.map_err(|why| Trouble::Lasting(format!("cannot record {subject}: {why}")))?;
        Ok(survey.outcome(pull))
    }
}

impl std::fmt::Debug for GitHub {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GitHub").finish_non_exhaustive()
    }
}

impl Context {
    /// Sets the way to GitHub. Without one, each check makes its own with [`GitHub::from_env`].
    #[must_use]
    pub fn with_github(self, github: Arc<GitHub>) -> Self {
        self.with_service(github)
    }
}

/// A gate that passes when every check run and commit status on a pull request's head has
/// succeeded, was skipped or is neutral.
///
/// It is pending while there are none, while some run, and while GitHub is down or limits the rate.
/// It fails on a red one. The evidence has the `pull_request`, its `head` and its `checks`, and the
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

    pub(crate) fn read(node: Node<'_>) -> Option<Self> {
        let entry = node.argument("\"OWNER/REPO#N\"")?;
        let pull = entry.filled_template()?;
        if pull.names().next().is_none() && Pull::parse(&pull.to_string()).is_none() {
            entry.problem("this is no pull request", "write \"OWNER/REPO#N\"");
        }
        let name = format!("checks-pass {pull}");
        Some(Self { name, pull })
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
        let Some(pull) = Pull::parse(&written) else {
            return Outcome::fail(format!("could not check: {written:?} is not OWNER/REPO#N"));
        };
        match context.service::<Arc<GitHub>>() {
            Some(github) => github.check(&pull, context).await,
            None => GitHub::from_env().check(&pull, context).await,
        }
    }
}
