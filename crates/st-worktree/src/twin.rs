//! A repository on another machine that stands in for the user's, and moving commits between the two.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Doing;
use crate::git::{Call, Git};
use crate::refs::branch_ref;
use crate::shadow::Pin;
use crate::{Checkout, CommitId, Error, Result, disk};

/// A twin takes a shallow history, and ignores only what the user's own repository does.
const CONFIG: &str = "[receive]\n\tshallowUpdate = true\n[core]\n\texcludesFile = /dev/null\n";

/// The settings that make a twin commit and ignore as the user's repository does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Habits {
    object_format: String,
    name: Option<String>,
    email: Option<String>,
    excludes: String,
    attributes: String,
}

impl Habits {
    fn config(&self) -> String {
        let line = |key, value: &Option<String>| {
            let value = value.as_ref()?.replace('\\', r"\\").replace('"', "\\\"");
            Some(format!("\t{key} = \"{}\"\n", value.replace('\n', " ")))
        };
        let identity = [line("name", &self.name), line("email", &self.email)];
        format!(
            "{CONFIG}[user]\n{}",
            String::from_iter(identity.into_iter().flatten())
        )
    }
}

impl Checkout {
    /// What a twin has to know of it.
    pub fn habits(&self) -> Result<Habits> {
        let git = self.repository();
        let setting = |key| git.call("config").arg(key).optional();
        let read = |file: &Path| {
            String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned() + "\n"
        };
        Ok(Habits {
            object_format: git.call("rev-parse").arg("--show-object-format").text()?,
            name: setting("user.name")?,
            email: setting("user.email")?,
            excludes: self
                .exclude_files()
                .iter()
                .rev()
                .map(|file| read(file))
                .collect(),
            attributes: read(&self.common_dir.join("info/attributes")),
        })
    }

    /// The twin in `dir`, which is made if need be. It has no files of its own, only worktrees.
    pub fn twin(dir: impl AsRef<Path>, habits: &Habits) -> Result<Self> {
        let dir = dir.as_ref();
        let _turn = Pin::exclusive(&dir.with_extension("lock"))?;
        let draft = dir.with_extension("new");
        if !dir.exists() {
            disk::remove(&draft)?;
            let git_dir = draft.join(".git");
            fs::create_dir_all(git_dir.join("info")).at("create", &draft)?;
            let git = Git::at(&draft, &git_dir);
            git.call("init")
                .args(["--quiet", "--template=", "--initial-branch=st-no-files"])
                .arg(format!("--object-format={}", habits.object_format))
                .run()?;
            git.call("config")
                .args(["include.path", "st-config"])
                .run()?;
            fs::rename(&draft, dir).at("create", dir)?;
        }
        for (name, text) in [
            ("st-config", &habits.config()),
            ("info/exclude", &habits.excludes),
            ("info/attributes", &habits.attributes),
        ] {
            let file = dir.join(".git").join(name);
            (fs::write(&draft, text).and_then(|()| fs::rename(&draft, &file)))
                .at("write", &file)?;
        }
        Self::discover(dir)?.ok_or_else(|| Error::Unlinked { path: dir.into() })
    }

    /// Whether the repository has this commit.
    pub fn has(&self, commit: &CommitId) -> Result<bool> {
        let found = self.repository().resolve(&format!("{commit}^{{commit}}"))?;
        Ok(found.is_some())
    }

    /// Points a branch at a commit, wherever it was. For a twin, whose branches only echo the user's.
    pub fn echo_branch(&self, branch: &str, commit: &CommitId) -> Result<()> {
        let call = self.repository();
        call.call("update-ref")
            .arg(branch_ref(branch))
            .arg(commit.as_str())
            .run()
    }

    /// Sends what a twin lacks of these commits, and keeps them there as `refs/st/<name>/<number>`.
    ///
    /// `via` is a program and its arguments. With `receive-pack` after them, it has to run that command of
    /// git's on the twin.
    pub fn send(&self, via: &[OsString], name: &str, commits: &[CommitId]) -> Result<()> {
        let refspec = |(number, commit)| format!("+{commit}:refs/st/{name}/{number}");
        let options = [
            "--quiet",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
        ];
        let git = self.repository();
        let call = transport(&git, "push", &options, via);
        call.args(commits.iter().enumerate().map(refspec)).run()
    }

    /// Fetches what this repository lacks of a twin's `refs/st/<theirs>`, as `refs/st/<ours>`. `via` is as
    /// for [`send`](Self::send), and gets `upload-pack`.
    pub fn fetch(&self, via: &[OsString], theirs: &str, ours: &str) -> Result<()> {
        let options = [
            "--quiet",
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--no-recurse-submodules",
        ];
        let git = self.repository();
        let call = transport(&git, "fetch", &options, via);
        call.arg(format!("+refs/st/{theirs}:refs/st/{ours}")).run()
    }
}

fn transport<'g>(git: &'g Git, name: &'static str, options: &[&str], via: &[OsString]) -> Call<'g> {
    let word = |word: &OsString| word.to_string_lossy().replace('%', "%%").replace(' ', "% ");
    let url = format!("ext::{} %s", Vec::from_iter(via.iter().map(word)).join(" "));
    let call = git
        .call(name)
        .env("GIT_ALLOW_PROTOCOL", "ext:file:git:http:https:ssh");
    call.args(options).arg(url)
}
