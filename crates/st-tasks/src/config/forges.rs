//! Which repository on which forge a branch belongs to, by its remote and the `[forges]` of the user's config.

use std::path::Path;

use st_forge::Repository;
use st_worktree::{Checkout, Remote};

use super::UserSettings;
use crate::model::{PullError, Result};

pub(crate) fn repository_at(
    checkout: &Checkout,
    branch: &str,
    user_file: &Path,
) -> Result<(Remote, Repository)> {
    let Some(remote) = checkout.remote_of(branch)? else {
        let why = format!("{branch} follows no remote, and none is named origin");
        return Err(PullError::bad_input(why).hint("git remote add origin URL"));
    };
    let (name, forges) = (remote.name(), UserSettings::load(user_file)?.forges);
    let locate = |address: &str| match Repository::locate(address, &forges) {
        Err(why @ st_forge::Error::NotHosted) => {
            let why = format!("the remote {name} can have no pull requests: {why}");
            Err(PullError::bad_input(why).hint("--merge needs no forge"))
        }
        found => Ok(found?),
    };
    let repository = locate(&remote.address()?)?;
    for address in remote.push_addresses()? {
        // Its host may be another name for the same server, such as one for ssh.
        let path = address.trim_end_matches('/').trim_end_matches(".git");
        if !(path.to_lowercase()).ends_with(&repository.full_name().to_lowercase()) {
            let why = format!(
                "the remote {name} is fetched from {repository} and pushes elsewhere, and pull requests from forks are not supported"
            );
            return Err(PullError::bad_input(why).into());
        }
    }
    Ok((remote, repository))
}
