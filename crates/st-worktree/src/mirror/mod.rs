//! Mirrors: a copy of the user's repository on another machine, and moving commits between the two.

mod history;
mod lfs;
mod parts;

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, Write};
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

pub use self::parts::MirrorPart;
use crate::error::Context;
use crate::git::{Call, Git};
use crate::refs::branch_ref;
use crate::shadow::Pin;
use crate::{Checkout, CommitId, Error, Result, disk};

/// In a mirror's git folder: the part of its config that comes from the user.
pub(crate) const SETTINGS_FILE: &str = "st-config";

/// A mirror takes a shallow history, and ignores only what the user's own repository does.
const CONFIG: &str = "[receive]\n\tshallowUpdate = true\n[core]\n\texcludesFile = /dev/null\n";

/// A mirror has no server to download from, so a file that the user has as a pointer stays one.
const LFS_CONFIG: &str = "[filter \"lfs\"]\n\tclean = git-lfs clean -- %f\n\tsmudge = git-lfs smudge -- %f\n\
    \tprocess = git-lfs filter-process\n\trequired = true\n[lfs]\n\tskipDownloadErrors = true\n";

/// The options that keep `git fetch` from doing anything else.
pub(crate) const ONLY_FETCH: [&str; 6] = [
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--no-recurse-submodules",
];

/// The settings that make a mirror commit and ignore as the user's repository does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MirrorSettings {
    object_format: String,
    name: Option<String>,
    email: Option<String>,
    excludes: String,
    attributes: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    uses_lfs: bool,
}

impl MirrorSettings {
    fn config(&self) -> String {
        let line = |key, value: &Option<String>| {
            let value = value.as_ref()?.replace('\\', r"\\").replace('"', "\\\"");
            Some(format!("\t{key} = \"{}\"\n", value.replace('\n', " ")))
        };
        let identity = [line("name", &self.name), line("email", &self.email)];
        let lfs = if self.uses_lfs { LFS_CONFIG } else { "" };
        format!(
            "{CONFIG}{lfs}[user]\n{}",
            String::from_iter(identity.into_iter().flatten())
        )
    }
}

impl Checkout {
    /// The settings that a mirror of this repository needs.
    pub fn mirror_settings(&self) -> Result<MirrorSettings> {
        let git = self.repository();
        let setting = |key| git.call("config").arg(key).optional();
        let read = |file: &Path| {
            String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned() + "\n"
        };
        Ok(MirrorSettings {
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
            uses_lfs: lfs::Store::of(self)?.is_used(),
        })
    }

    /// The mirror in `dir`, which is made if need be. It has no files of its own, only worktrees.
    pub fn mirror(dir: impl AsRef<Path>, settings: &MirrorSettings) -> Result<Self> {
        let dir = dir.as_ref();
        let _lock = Pin::exclusive(&dir.with_extension("lock"))?;
        let draft = dir.with_extension("new");
        if !dir.exists() {
            disk::remove(&draft)?;
            let git_dir = draft.join(".git");
            fs::create_dir_all(git_dir.join("info")).at("create", &draft)?;
            let git = Git::at(&draft, &git_dir);
            git.call("init")
                .args(["--quiet", "--template=", "--initial-branch=st-no-files"])
                .arg(format!("--object-format={}", settings.object_format))
                .run()?;
            git.call("config")
                .args(["include.path", SETTINGS_FILE])
                .run()?;
            fs::rename(&draft, dir).at("create", dir)?;
        }
        for (name, text) in [
            (SETTINGS_FILE, &settings.config()),
            ("info/exclude", &settings.excludes),
            ("info/attributes", &settings.attributes),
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

    /// Points a branch at a commit, wherever it was. This is for a mirror, whose branches are
    /// only copies of the user's.
    pub fn mirror_branch(&self, branch: &str, commit: &CommitId) -> Result<()> {
        let call = self.repository();
        call.call("update-ref")
            .arg(branch_ref(branch))
            .arg(commit.as_str())
            .run()
    }

    /// Sends what a mirror lacks of these commits, and keeps them there as `refs/st/<name>/<number>`.
    ///
    /// `via` is a program and its arguments. With `receive-pack` after them, it has to run that command of
    /// git's on the mirror.
    pub fn send(&self, via: &[OsString], name: &str, commits: &[CommitId]) -> Result<()> {
        let refspec = |(number, commit)| format!("+{commit}:refs/st/{name}/{number}");
        self.push(via, commits.iter().enumerate().map(refspec))
    }

    fn push(&self, via: &[OsString], refspecs: impl Iterator<Item = String>) -> Result<()> {
        let options = [
            "--quiet",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
        ];
        let git = self.repository();
        transport(&git, "push", &options, via).args(refspecs).run()
    }

    /// Fetches what this repository lacks of a mirror's `refs/st/<theirs>`, as `refs/st/<ours>`. `via` is as
    /// for [`send`](Self::send), and gets `upload-pack`.
    pub fn fetch(&self, via: &[OsString], theirs: &str, ours: &str) -> Result<()> {
        let git = self.repository();
        let call = transport(&git, "fetch", &ONLY_FETCH, via);
        call.arg(format!("+refs/st/{theirs}:refs/st/{ours}")).run()
    }

    /// The far end of a `via`, for the mirror in `dir`: `service` is the word that was added to it. It says
    /// whether that succeeded. Git's own services use the standard streams of this process.
    pub fn serve_mirror(
        dir: impl AsRef<Path>,
        service: &str,
        input: &mut dyn BufRead,
        out: &mut dyn Write,
    ) -> Result<bool> {
        let dir = dir.as_ref();
        let store = || {
            let mirror = Self::open(dir)?.ok_or_else(|| Error::Unlinked { path: dir.into() })?;
            lfs::Store::of(&mirror)
        };
        match service {
            "upload-pack" | "receive-pack" => {
                let status = Command::new("git").arg(service).arg(dir).status();
                Ok(status.at("run git in", dir)?.success())
            }
            lfs::UPLOAD => store()?.serve_upload(input, out).map(|()| true),
            lfs::RECEIVE => store()?.serve_receive(input, out).map(|()| true),
            _ => Ok(false),
        }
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
