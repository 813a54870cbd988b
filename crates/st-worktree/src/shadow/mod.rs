//! Folders without git. Such a folder gets a repository of its own elsewhere, its *shadow*, whose
//! branch `main` is the folder as it was last seen. Only a merge writes into the folder.

mod inventory;
mod modes;
mod snapshot;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use self::modes::{Modes, is_usual};
use crate::error::Context;
use crate::git::Git;
use crate::{Checkout, Error, Result, disk, os};

pub(crate) const BRANCH: &str = "refs/heads/main";

/// Whatever the user's own settings say, bytes go in and come out as they are.
const CONFIG: &str = "[core]
\tbare = false
\tautocrlf = false
\tfileMode = true
\tsymlinks = true
\tignoreCase = false
\tsparseCheckout = false
\tfsmonitor = false
\texcludesFile = /dev/null
\thooksPath = /dev/null
\tcompression = 1
\tbigFileThreshold = 32m
\tpackedGitWindowSize = 8m
\tpackedGitLimit = 32m
[commit]
\tgpgSign = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
[user]
\tname = st
\temail = st@localhost
";
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shadow {
    /// The folder that holds the shadows. If it lies inside the user's folder, snapshots skip it.
    home: PathBuf,
    /// Where the repository lies while only the trash needs it.
    parked: PathBuf,
}

/// Keeps [`Checkout::remove_unused_shadow`] from removing a shadow, until this value is dropped.
#[derive(Debug)]
#[must_use]
pub struct Pin(Option<File>);

impl Drop for Pin {
    fn drop(&mut self) {
        // Closing is not enough while another thread's child, about to exec, shares the file.
        let _ = self.0.as_ref().map(File::unlock);
    }
}

impl Pin {
    pub(crate) fn exclusive(path: &Path) -> Result<Self> {
        let file = disk::lock_file(path)?;
        file.lock().at("lock", path)?;
        Ok(Self(Some(file)))
    }
}

impl Checkout {
    /// Describes the shadow of a folder without git, under `shadow/` and `trash/` in `home`. Nothing
    /// is made before [`refresh`](Self::refresh).
    pub fn shadow(folder: impl AsRef<Path>, home: impl AsRef<Path>) -> Result<Self> {
        let real = |path: &Path| path.canonicalize().at("open", path);
        let (root, home) = (real(folder.as_ref())?, real(home.as_ref())?);
        let is_repository =
            |dir: &&Path| dir.join("HEAD").is_file() && gix_discover::is_git(dir).is_ok();
        if let Some(path) = root.ancestors().find(is_repository) {
            return Err(Error::Bare { path: path.into() });
        }
        let key = disk::key(&[&os::bytes_of(&root)]);
        Ok(Self {
            root,
            git_dir: home.join("shadow").join(&key),
            common_dir: home.join("shadow").join(&key),
            shadow: Some(Shadow {
                parked: home.join("trash").join(key),
                home,
            }),
            fixed_branch: None,
        })
    }

    /// For a shadow whose folder used to be at `old`: the old and the new path of each
    /// folder in which its repository may lie.
    pub fn shadow_moves_from(&self, old: &Path) -> Vec<(PathBuf, PathBuf)> {
        let key = disk::key(&[&os::bytes_of(old)]);
        let places = self
            .shadow
            .iter()
            .flat_map(|it| [&self.common_dir, &it.parked]);
        places
            .map(|now| (now.with_file_name(&key), now.clone()))
            .collect()
    }

    /// Whether this is a folder without git.
    pub fn is_shadow(&self) -> bool {
        self.shadow.is_some()
    }

    /// Keeps a shadow from being removed. Call it before [`refresh`](Self::refresh), and hold the
    /// result until the `is_needed` of [`remove_unused_shadow`](Self::remove_unused_shadow) would
    /// say yes.
    pub fn pin(&self) -> Result<Pin> {
        let Some(shadow) = &self.shadow else {
            return Ok(Pin(None));
        };
        let path = shadow.parked.with_extension("use");
        let file = disk::lock_file(&path)?;
        file.lock_shared().at("lock", &path)?;
        Ok(Pin(Some(file)))
    }

    /// Deletes a shadow that has no worktree, unless `is_needed` says otherwise once no [`Pin`] is
    /// left. One with items in its trash goes to `trash/`, and comes back when it is used again.
    pub fn remove_unused_shadow(&self, is_needed: impl FnOnce() -> bool) -> Result<()> {
        let has_worktrees = || {
            let mut entries = fs::read_dir(self.common_dir.join("worktrees"))
                .into_iter()
                .flatten();
            entries.next().is_some()
        };
        let Some(shadow) = self.shadow.as_ref().filter(|_| !has_worktrees()) else {
            return Ok(());
        };
        let _exclusive = Pin::exclusive(&shadow.parked.with_extension("use"))?;
        if has_worktrees() || is_needed() {
            return Ok(());
        }
        if self.common_dir.exists() {
            self.git().wait_for_writers();
            fs::rename(&self.common_dir, &shadow.parked).at("move", &self.common_dir)?;
        }
        disk::remove(&shadow.parked.with_extension("new"))?;
        let removing = shadow.parked.with_extension("old");
        disk::remove(&removing)?;
        let git = Git::explicit(&shadow.parked, &shadow.parked);
        if shadow.parked.exists()
            && git.refs("refs/st/trash/")?.is_empty()
            && git
                .refs("refs/heads/")?
                .iter()
                .all(|(name, _)| name == BRANCH)
        {
            fs::rename(&shadow.parked, &removing).at("remove", &shadow.parked)?;
        }
        disk::remove(&removing)
    }

    /// Joins a shadow's loose objects and small packs, of which each snapshot adds some. It drops nothing, and
    /// leaves large packs as they are. For a git checkout it does nothing.
    pub fn pack_shadow(&self) -> Result<()> {
        let _pin = self.pin()?;
        let Some(shadow) = self
            .shadow
            .as_ref()
            .filter(|_| self.repository_dir().exists())
        else {
            return Ok(());
        };
        // Nor may it come back from `trash/` meanwhile.
        let _lock = Pin::exclusive(&shadow.parked.with_extension("turn"))?;
        let options = ["-d", "-q", "-n", "--geometric=2", "--no-write-bitmap-index"];
        let git = self.repository();
        // Or git would look for deltas between large files, with all of them in memory.
        let call = git.call_with("repack", &["core.bigFileThreshold=16m"]);
        call.args(options).run()
    }

    /// Locks a shadow's index and branch, and creates its repository or moves it back from
    /// `trash/`.
    pub(crate) fn lock_shadow(&self) -> Result<Pin> {
        let Some(shadow) = &self.shadow else {
            return Ok(Pin(None));
        };
        let lock = Pin::exclusive(&shadow.parked.with_extension("turn"))?;
        if !self.common_dir.exists() {
            if !shadow.parked.exists() {
                init(&shadow.parked)?;
            }
            disk::make_parent(&self.common_dir)?;
            fs::rename(&shadow.parked, &self.common_dir).at("move", &shadow.parked)?;
        }
        Ok(lock)
    }

    /// Where the repository is now.
    pub(crate) fn repository_dir(&self) -> &Path {
        match &self.shadow {
            Some(shadow) if !self.common_dir.exists() => &shadow.parked,
            _ => &self.common_dir,
        }
    }
}

fn init(path: &Path) -> Result<()> {
    let draft = path.with_extension("new");
    disk::remove(&draft)?;
    fs::create_dir_all(draft.join("info")).at("create", &draft)?;
    let options = ["--quiet", "--template=", "--initial-branch=main"];
    Git::explicit(&draft, &draft)
        .call("init")
        .args(options)
        .run()?;
    // Our settings follow those of `git init`, less the line that names a working tree.
    let own = fs::read_to_string(draft.join("config")).at("read", &draft)?;
    let own = own
        .lines()
        .filter(|line| !line.trim_start().starts_with("worktree"));
    let config = String::from_iter(own.flat_map(|line| [line, "\n"]).chain([CONFIG]));
    for (file, text) in [
        ("config", config),
        ("info/attributes", ATTRIBUTES.to_owned()),
        ("info/exclude", crate::ignored::usual_output()),
    ] {
        fs::write(draft.join(file), text).at("write in", &draft)?;
    }
    fs::rename(&draft, path).at("create", path)
}
