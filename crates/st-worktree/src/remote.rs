//! One of the user's remotes: what its branches hold, fetching them, and pushing under a lease. Git uses the user's
//! own credentials, and never asks for any.

use std::collections::BTreeMap;

use crate::git::Call;
use crate::mirror::ONLY_FETCH;
use crate::refs::branch_ref;
use crate::{Checkout, CommitId, Error, Result};

/// Spares the next fetch from sending the same commits again. The user's own `refs/remotes/` are left as they last
/// saw them, since their leases rest on that.
const FETCHED: &str = "refs/st/fetched";

/// A remote in the repository's settings.
#[derive(Clone, Debug)]
pub struct Remote {
    checkout: Checkout,
    name: String,
}

impl Checkout {
    /// The remote that `branch` follows, or else `origin`, or else the only one.
    pub fn remote_of(&self, branch: &str) -> Result<Option<Remote>> {
        let git = self.repository();
        let listing = git.call("remote").text()?;
        let names = Vec::from_iter(listing.lines().filter(|name| !name.starts_with('-')));
        let followed = git.call("config").arg(format!("branch.{branch}.remote"));
        let followed = followed.optional()?;
        let only = names.first().copied().filter(|_| names.len() == 1);
        let mut wanted = [followed.as_deref(), Some("origin"), only]
            .into_iter()
            .flatten();
        Ok(wanted.find(|it| names.contains(it)).map(|name| Remote {
            checkout: self.clone(),
            name: name.to_owned(),
        }))
    }
}

impl Remote {
    /// Its name, such as `origin`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The address that it is fetched from. It may hold a password.
    pub fn address(&self) -> Result<String> {
        let git = self.checkout.repository();
        git.call("remote").args(["get-url", &self.name]).text()
    }

    /// The addresses that a push goes to.
    pub fn push_addresses(&self) -> Result<Vec<String>> {
        let (git, args) = (self.checkout.repository(), ["get-url", "--push", "--all"]);
        let listing = git.call("remote").args(args).arg(&self.name).text()?;
        Ok(listing.lines().map(String::from).collect())
    }

    /// Asks it for the commits of the branches that match one of `patterns`, such as `main` or `st/*`.
    pub fn tips(&self, patterns: &[&str]) -> Result<BTreeMap<String, CommitId>> {
        let git = self.checkout.repository();
        let call = unattended(git.call("ls-remote")).args(["--heads", &self.name]);
        let listing = call.args(patterns.iter().map(|it| branch_ref(it))).text()?;
        let tips = listing
            .lines()
            .filter_map(|it| it.split_once("\trefs/heads/"));
        tips.map(|(commit, branch)| Ok((branch.to_owned(), commit.parse()?)))
            .collect()
    }

    /// Gets the commits of a branch, unless the repository has `wanted` already. No branch here moves.
    pub fn fetch(&self, branch: &str, wanted: &CommitId) -> Result<()> {
        if self.checkout.has(wanted)? {
            return Ok(());
        }
        let git = self.checkout.repository();
        let call = unattended(git.call("fetch")).args(ONLY_FETCH);
        let refspec = format!("+{}:{FETCHED}", branch_ref(branch));
        call.args(["--refmap=", &self.name, &refspec]).run()
    }

    /// Points its `branch` at `commit`, if that is still at `expected`; `None` means that there is no such branch.
    /// The user's `pre-push` hook applies. Fails with [`Error::Moved`] if the branch is elsewhere.
    pub fn push(&self, commit: &CommitId, branch: &str, expected: Option<&CommitId>) -> Result<()> {
        let (git, name) = (self.checkout.repository(), branch_ref(branch));
        let lease = expected.map_or("", CommitId::as_str);
        let options = [
            "--porcelain",
            "--no-follow-tags",
            "--no-force-if-includes",
            "--recurse-submodules=check",
            &format!("--force-with-lease={name}:{lease}"),
            &self.name,
            &format!("{commit}:{name}"),
        ];
        let call = unattended(git.call_as_user("push")).untranslated();
        match call.args(options).failure_output()? {
            None => Ok(()),
            Some(output) if output.contains("[rejected] (stale info)") => Err(Error::Moved),
            Some(stderr) => Err(Error::Git {
                command: "push",
                stderr,
            }),
        }
    }
}

/// Nobody may be there to answer a prompt, and a transfer that has stalled must end.
fn unattended(call: Call<'_>) -> Call<'_> {
    call.env("GIT_TERMINAL_PROMPT", "0")
        .env("GCM_INTERACTIVE", "never")
        .env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
        .env("GIT_HTTP_LOW_SPEED_TIME", "300")
}
