//! The one trait, and what goes in and out of it.

use async_trait::async_trait;

use crate::Result;

/// One repository on a server. Keep it for as long as you poll: it asks conditionally, which GitHub does not count
/// against its rate limit, and stays silent while a limit lasts.
#[async_trait]
pub trait Forge: Send + Sync {
    /// Fails unless the server takes the token, and shows it the repository.
    async fn require_access(&self) -> Result<()>;

    /// The open pull request from this `branch` of the repository itself.
    async fn find_open(&self, branch: &str) -> Result<Option<PullRequest>>;

    /// A pull request as it is now.
    async fn pull_request(&self, number: u64) -> Result<PullRequest>;

    /// Opens a pull request. Its branch must have been pushed.
    async fn open(&self, proposal: &Proposal) -> Result<PullRequest>;

    /// Changes a pull request.
    async fn edit(&self, number: u64, edit: &Edit) -> Result<()>;

    /// What people have written on it, on its lines and in its reviews, whoever they are. Drafts, dismissed reviews
    /// and the words of an approval are left out.
    async fn comments(&self, number: u64) -> Result<Vec<Comment>>;

    /// Whether a user may push to the repository. It is refused with 403 if the token's rights do not let it tell.
    async fn can_write(&self, user: &str) -> Result<bool>;

    /// The latest result of each check of a commit.
    async fn checks(&self, commit: &str) -> Result<Vec<Check>>;

    /// What a check of that commit has to say: its summary and, where the forge ran it, the end of its log.
    async fn output(&self, commit: &str, check: &Check) -> Result<String>;
}

/// What a new pull request is to be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proposal {
    /// The branch with the work.
    pub branch: String,
    /// The branch that it is to be merged into.
    pub base: String,
    /// One line.
    pub title: String,
    /// Markdown.
    pub body: String,
}

impl Proposal {
    /// A proposal to merge `branch` into `base`.
    pub fn new(branch: &str, base: &str, title: &str, body: &str) -> Self {
        Self {
            branch: branch.to_owned(),
            base: base.to_owned(),
            title: title.to_owned(),
            body: body.to_owned(),
        }
    }
}

/// A change to a pull request. What is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edit {
    /// The branch that it is to be merged into.
    pub base: Option<String>,
    /// One line.
    pub title: Option<String>,
    /// Markdown.
    pub body: Option<String>,
    /// Open it again, if it is closed.
    pub reopen: bool,
}

/// A pull request at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PullRequest {
    /// Its number in the repository.
    pub number: u64,
    /// Its page.
    pub url: String,
    /// Where it stands.
    pub state: State,
    /// The commit that it proposes. It may lag a moment behind a push.
    pub head: String,
    /// The branch that it is to be merged into, or was.
    pub base: String,
    /// Once it is merged, the commit with which the base had its work.
    pub merge_commit: Option<String>,
    /// The forge does not think that it can be merged. Gitea says so while it still checks, too.
    pub may_conflict: bool,
}

/// Where a pull request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It waits to be merged.
    Open,
    /// It was merged, in whatever style.
    Merged,
    /// It was closed without a merge.
    Closed,
}

/// What someone wrote on a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comment {
    /// Unique in the pull request. It stays the same when the text is edited.
    pub id: String,
    /// Their login.
    pub author: String,
    /// Their words.
    pub text: String,
    /// The file that it is about, from the top of the repository.
    pub path: Option<String>,
    /// The line in that file.
    pub line: Option<u64>,
}

/// One result of CI.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// What the forge shows it as.
    pub name: String,
    /// How it went.
    pub state: CheckState,
    /// Its own account, which may be empty.
    pub summary: String,
    /// Its page.
    pub url: Option<String>,
    /// Its number, if it is one of GitHub's check runs.
    pub(crate) run: Option<u64>,
}

/// How a check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CheckState {
    /// It is queued, runs, or waits for a person.
    Pending,
    /// It found nothing wrong.
    Passed,
    /// It found a fault, or ran out of time.
    Failed,
    /// It had nothing to do.
    Skipped,
    /// It was stopped, which says nothing about the work.
    Cancelled,
}
