//! Where pull requests go: a branch of a remote, and the forge that has it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use st_forge::{Forge, Repository};
use st_worktree::{Checkout, CommitId, Remote};

use crate::config::repository_at;
use crate::model::{Error, Name, PullError, Result, count, git_in, quoted};
use crate::services::Services;

pub(super) struct Destination {
    pub checkout: Checkout,
    /// The branch that the work is for, which has the same name here and there.
    pub base: String,
    pub remote: Remote,
    pub repository: Repository,
    pub forge: Box<dyn Forge>,
    /// What the names of the run's branches begin with.
    pub prefix: String,
    /// The remote's branches, asked for once in a pass, and only if they are needed.
    tips: RefCell<Option<BTreeMap<String, CommitId>>>,
    writers: RefCell<HashMap<String, Option<bool>>>,
}

impl Destination {
    /// Asks no server yet.
    pub(super) async fn open(
        services: &Services,
        run: &Name,
        checkout: &Checkout,
        base: Option<&str>,
    ) -> Result<Self> {
        if checkout.is_shadow() {
            return Err(without_git());
        }
        let Some(base) = base else {
            let why = "a pull request needs a branch to go into, and this work starts from a detached HEAD";
            return Err(PullError::bad_input(why).hint("switch to a branch before the work starts"));
        };
        let (remote, repository) = repository_at(checkout, base, &services.config_file)?;
        Ok(Self {
            checkout: checkout.clone(),
            base: base.to_owned(),
            forge: repository.connect(&repository.token().await?)?,
            remote,
            repository,
            prefix: format!("st/{run}"),
            tips: RefCell::default(),
            writers: RefCell::default(),
        })
    }

    pub(super) fn serves(&self, checkout: &Checkout, base: Option<&str>) -> bool {
        self.checkout.common_dir() == checkout.common_dir() && base == Some(&self.base)
    }

    /// The base branch as the user knows the remote's, such as `origin/main`.
    pub(super) fn label(&self) -> String {
        format!("{}/{}", self.remote.name(), self.base)
    }

    /// Has the next question go to the servers again.
    pub(super) fn forget(&self) {
        self.tips.take();
        self.writers.take();
    }

    /// Where the base, or a branch of this run's, is on the remote.
    pub(super) fn tip(&self, branch: &str) -> Result<Option<CommitId>> {
        let mut tips = self.tips.borrow_mut();
        if tips.is_none() {
            let asked = self
                .remote
                .tips(&[&self.base, &format!("{}*", self.prefix)]);
            *tips = Some(asked.map_err(|error| self.out_of_reach(error))?);
        }
        Ok(tips.as_ref().and_then(|it| it.get(branch).cloned()))
    }

    pub(super) fn note_push(&self, branch: &str, commit: &CommitId) {
        if let Some(tips) = &mut *self.tips.borrow_mut() {
            tips.insert(branch.to_owned(), commit.clone());
        }
    }

    /// As [`Self::tip`], with the commit at hand.
    pub(super) fn fetch(&self, branch: &str) -> Result<Option<CommitId>> {
        let tip = self.tip(branch)?;
        let fetched = tip.iter().try_for_each(|it| self.remote.fetch(branch, it));
        fetched.map_err(|error| self.out_of_reach(error))?;
        Ok(tip)
    }

    pub(super) fn base_tip(&self) -> Result<CommitId> {
        self.fetch(&self.base)?.ok_or_else(|| {
            let why = format!(
                "{} has no branch {} to take a pull request",
                self.remote.name(),
                self.base
            );
            PullError::new(why).hint(self.push_command())
        })
    }

    /// The user's commits on the base that the remote lacks.
    pub(super) fn unpushed(&self) -> Result<Vec<CommitId>> {
        let theirs = self.base_tip()?;
        Ok(match self.checkout.tip(&self.base)? {
            Some(ours) => self.checkout.commits_beyond(&ours, &[&theirs])?,
            None => Vec::new(),
        })
    }

    /// Refuses a `--base` with commits that the remote's branch lacks. They can be neither published nor left out.
    pub(super) fn require_start(&self, start: &CommitId) -> Result<()> {
        let commits = self.checkout.commits_beyond(start, &[&self.base_tip()?])?;
        if commits.is_empty() {
            return Ok(());
        }
        let why = format!(
            "the run starts from {}, which has {} that {} lacks, and a pull request would publish that",
            start.short(),
            count(commits.len(), "commit"),
            self.label()
        );
        Err(PullError::new(why).hint(
            "give `st run new` an --into branch that the remote has, and that holds the --base",
        ))
    }

    /// Whether to publish the user's own commits is for them to say. A protected branch takes no push, so the hint
    /// also has a way to set them aside.
    pub(super) fn refuse_unpushed(&self, commits: usize) -> Error {
        let why = format!(
            "{} has {} that {} lacks, and a pull request would publish that",
            self.base,
            count(commits, "commit"),
            self.label()
        );
        let hint = match self.set_aside_command() {
            Ok(Some(set_aside)) => {
                format!("{}; or to set it aside: {set_aside}", self.push_command())
            }
            _ => self.push_command(),
        };
        PullError::new(why).hint(hint)
    }

    fn set_aside_command(&self) -> Result<Option<String>> {
        let Some(ours) = self.checkout.tip(&self.base)? else {
            return Ok(None);
        };
        let (root, base) = (self.checkout.root(), quoted(&self.base));
        let shared = self.checkout.fork_point(&ours, &self.base_tip()?)?;
        let checked_out = Checkout::discover(root)?
            .map(|it| it.branch())
            .transpose()?
            .flatten();
        let back = if checked_out.as_ref() == Some(&self.base) {
            format!("reset --keep {shared}")
        } else {
            format!("branch --force {base} {shared}")
        };
        let keep = git_in(root, &format!("branch unpushed-{} {base}", ours.short()));
        Ok(Some(format!("{keep} && {}", git_in(root, &back))))
    }

    fn push_command(&self) -> String {
        let (remote, base) = (quoted(self.remote.name()), quoted(&self.base));
        git_in(self.checkout.root(), &format!("push {remote} {base}"))
    }

    /// `None` if the forge does not tell this token.
    pub(super) async fn can_write(&self, user: &str) -> Result<Option<bool>> {
        if let Some(&known) = self.writers.borrow().get(user) {
            return Ok(known);
        }
        let can_write = match self.forge.can_write(user).await {
            Err(error) if error.has_status(&[403]) => None,
            answer => Some(answer?),
        };
        self.writers.borrow_mut().insert(user.to_owned(), can_write);
        Ok(can_write)
    }

    /// Git does not tell a network that is down from a key that is refused.
    fn out_of_reach(&self, error: st_worktree::Error) -> Error {
        let why = format!("git cannot reach {}: {error}", self.remote.name());
        let probe = format!("ls-remote {} HEAD", quoted(self.remote.name()));
        let probe = git_in(self.checkout.root(), &probe);
        PullError::outage(why, None).hint(format!("this has to work without a prompt: {probe}"))
    }
}

pub(super) fn without_git() -> Error {
    PullError::bad_input("a folder without git can have no pull requests")
        .hint("--merge needs no git")
}
