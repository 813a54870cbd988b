//! Asking forges about pull requests and checks for the gates that wait on them. It spaces the requests out, and
//! tells the waiter when to look again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};
use st_forge::{CheckState, Forge, Kind, Repository, State};
use st_worktree::Checkout;

use super::{UserSettings, repository_at};
use crate::model::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// What is known about an observed pull request.
pub(crate) const PULL_FIELDS: [&str; 6] = ["state", "merged", "head", "base", "url", "checks"];

/// The repository and the number in `OWNER/REPO#N`.
pub(crate) fn parse_pull(locator: &str) -> Option<(&str, u64)> {
    let (repository, number) = locator.split_once('#')?;
    let is_whole = repository
        .split_once('/')
        .is_some_and(|it| !it.0.is_empty() && !it.1.is_empty());
    Some((repository, number.parse().ok().filter(|_| is_whole)?))
}

#[derive(Debug)]
pub(crate) struct Observer {
    user_file: PathBuf,
    state: Mutex<Answers>,
}

#[derive(Debug, Default)]
struct Answers {
    by_question: HashMap<(PathBuf, String), Answer>,
    next_look: Option<Instant>,
}

#[derive(Clone, Debug)]
struct Answer {
    /// An outage is an object with only `error`.
    value: Value,
    pause: Duration,
    until: Instant,
}

impl Observer {
    pub(crate) fn new(user_file: &Path) -> Self {
        Self {
            user_file: user_file.to_owned(),
            state: Mutex::default(),
        }
    }

    fn with_state<T>(&self, use_it: impl FnOnce(&mut Answers) -> T) -> T {
        use_it(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// How soon something that has been looked at since the last call may give another answer.
    pub(crate) fn next_look(&self) -> Option<Duration> {
        let at = self.with_state(|it| it.next_look.take());
        at.map(|it| it.saturating_duration_since(Instant::now()))
    }

    pub(super) fn look_again_at(&self, at: Instant) {
        self.with_state(|it| it.next_look = it.next_look.into_iter().chain([at]).min());
    }
}

/// What the gates of one task observe with.
#[derive(Clone, Debug)]
pub(crate) struct Observing {
    pub observer: Arc<Observer>,
    /// A folder of the project, whose remote says which forge is meant.
    pub project: PathBuf,
    /// When its mission began, for the mission's own gates.
    pub started: Option<SystemTime>,
}

impl Observing {
    /// The [`PULL_FIELDS`] of `OWNER/REPO#N`.
    pub(crate) async fn pull_request(&self, locator: &str) -> Result<Value> {
        let unusable = || {
            Error::unusable(
                &format!("the pull request {locator:?}"),
                "write OWNER/REPO#N",
            )
        };
        let (repository, number) = parse_pull(locator).ok_or_else(unusable)?;
        let fetch = async {
            let forge = self.connect(repository).await?;
            let pull = forge.pull_request(number).await?;
            let state = match pull.state {
                State::Open => "open",
                State::Merged => "merged",
                _ => "closed",
            };
            let checks = checks_of(&*forge, &pull.head).await?;
            Ok(json!({
                "state": state, "merged": pull.state == State::Merged, "head": pull.head, "base": pull.base,
                "url": pull.url, "checks": checks,
            }))
        };
        self.poll(locator.to_owned(), fetch).await
    }

    /// An object with the `checks` of a commit, or of the tip of a branch.
    pub(super) async fn checks(&self, repository: &str, commit: &str) -> Result<Value> {
        let fetch = async {
            Ok(json!({ "checks": checks_of(&*self.connect(repository).await?, commit).await? }))
        };
        self.poll(format!("{repository}@{commit}"), fetch).await
    }

    /// The latest answer until its pause is over. The pause grows for as long as the answer stays the same.
    async fn poll(
        &self,
        question: String,
        fetch: impl Future<Output = Result<Value>>,
    ) -> Result<Value> {
        let key = (self.project.clone(), question);
        let answer = match self
            .observer
            .with_state(|it| it.by_question.get(&key).cloned())
        {
            Some(known) if known.until > Instant::now() => known,
            known => {
                let (value, wait) = match fetch.await {
                    Ok(value) => (value, Duration::ZERO),
                    Err(error) => {
                        let wait = error
                            .forge_outage()
                            .ok_or_else(|| Error::unusable(&key.1, &error))?;
                        (json!({ "error": error.to_string() }), wait)
                    }
                };
                let same = known.filter(|it| it.value == value);
                let pause = same.map_or(FIRST_PAUSE, |it| LONGEST_PAUSE.min(it.pause * 3 / 2));
                let answer = Answer {
                    value,
                    pause,
                    until: Instant::now() + pause.max(wait),
                };
                self.observer
                    .with_state(|it| it.by_question.insert(key, answer.clone()));
                answer
            }
        };
        self.observer.look_again_at(answer.until);
        Ok(answer.value)
    }

    /// On the project's own server if that is GitHub or has this very repository, and else on GitHub.
    async fn connect(&self, full_name: &str) -> Result<Box<dyn Forge>> {
        let user_file = &self.observer.user_file;
        let own = Checkout::discover(&self.project)?.and_then(|checkout| {
            let branch = checkout.branch().ok()?.unwrap_or_default();
            Some(repository_at(&checkout, &branch, user_file).ok()?.1)
        });
        let repository = match own.filter(|it| {
            it.kind() == Kind::GitHub || it.full_name().eq_ignore_ascii_case(full_name)
        }) {
            Some(own) => own.beside(full_name)?,
            None => Repository::on_github(full_name, &UserSettings::load(user_file)?.forges)?,
        };
        Ok(repository.connect(&repository.token().await?)?)
    }
}

/// In GitHub's words, whatever the forge.
async fn checks_of(forge: &dyn Forge, commit: &str) -> Result<Value> {
    let describe = |check: st_forge::Check| {
        let conclusion = match check.state {
            CheckState::Passed => Some("success"),
            CheckState::Failed => Some("failure"),
            CheckState::Skipped => Some("skipped"),
            CheckState::Cancelled => Some("cancelled"),
            _ => None,
        };
        let status = if conclusion.is_some() {
            "completed"
        } else {
            "in_progress"
        };
        json!({ "name": check.name, "status": status, "conclusion": conclusion })
    };
    Ok(forge
        .checks(commit)
        .await?
        .into_iter()
        .map(describe)
        .collect())
}
