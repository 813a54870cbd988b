//! A scratch repository, in an environment that is unhelpful on purpose.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Once;

use st_worktree::{Checkout, CommitId, Worktree};
use tempfile::TempDir;

/// Asserts that a result is the given error, and evaluates to the expression after `=>`.
macro_rules! refused {
    ($result:expr, $error:pat $(=> $value:expr)?) => {
        match $result {
            Err($error) => { $($value)? }
            other => panic!("expected {}, got {other:?}", stringify!($error)),
        }
    };
}
pub(crate) use refused;

/// Settings that must change nothing. Every test runs with them.
const AWKWARD: &str = "
[color]\nui = always
[diff]\nexternal = false\nnoprefix = true\nrenames = false\nignoreSubmodules = all
[status]\nshowUntrackedFiles = no\nbranch = true\nshowStash = true
[merge]\nautoStash = true\nff = only
[commit]\ncleanup = strip
[log]\nshowSignature = true
[user]\nname = Test\nemail = test@example.com\nuseConfigOnly = true
";

#[allow(unsafe_code)]
fn isolate() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let inherited = std::env::vars_os().map(|(name, _)| name);
        let inherited: Vec<_> = inherited
            .filter(|name| name.to_string_lossy().starts_with("GIT_"))
            .collect();
        // SAFETY: the tests reach the environment only through `std`, which locks it.
        unsafe {
            inherited.iter().for_each(|name| std::env::remove_var(name));
            std::env::set_var("GIT_CONFIG_NOSYSTEM", "1");
            for name in [
                "HOME",
                "XDG_CONFIG_HOME",
                "GIT_DIR",
                "GIT_WORK_TREE",
                "GIT_INDEX_FILE",
            ] {
                std::env::set_var(name, "/nonexistent");
            }
        }
    });
}

pub(crate) struct Project {
    _dir: TempDir,
    pub(crate) top: PathBuf,
    pub(crate) root: PathBuf,
    pub(crate) checkout: Checkout,
}

impl Project {
    pub(crate) fn empty() -> Self {
        isolate();
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        let root = top.join("my project");
        git(&top, "init -q -b main repository");
        fs::rename(top.join("repository"), &root).unwrap();
        let config = fs::read_to_string(root.join(".git/config")).unwrap();
        write(&root, ".git/config", &(config + AWKWARD));
        let checkout = Checkout::discover(&root).unwrap().unwrap();
        Self {
            _dir: dir,
            top,
            root,
            checkout,
        }
    }

    pub(crate) fn new() -> Self {
        let project = Self::empty();
        let files = [
            ("a", "a\n"),
            ("b", "b\n"),
            ("c", "c\n"),
            ("src/lib", "lib\n"),
            (".gitignore", "*.local\nbuild/\n"),
        ];
        commit(&project.root, &files);
        project
    }

    pub(crate) fn head(&self) -> CommitId {
        self.checkout.head().unwrap()
    }

    pub(crate) fn describe(&self, name: &str) -> Worktree {
        self.checkout
            .worktree(self.top.join("trees").join(name), &format!("st/run/{name}"))
            .unwrap()
    }

    pub(crate) fn worktree(&self, name: &str) -> Worktree {
        let worktree = self.describe(name);
        worktree.create(&self.head()).unwrap();
        worktree
    }

    /// A worker's commit of these files.
    pub(crate) fn work(&self, name: &str, files: &[(&str, &str)]) -> CommitId {
        commit(self.worktree(name).path(), files)
    }

    pub(crate) fn hook(&self, name: &str, script: &str) {
        let path = self.root.join(".git/hooks").join(name);
        write(&self.root, &path, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub(crate) fn assert_no_worktrees(&self) {
        assert_eq!(git(&self.root, "for-each-ref refs/heads/st"), "");
        for dir in [
            self.top.join("trees"),
            self.root.join(".git/worktrees"),
            self.root.join(".git/st/branches"),
            self.root.join(".git/st/private"),
        ] {
            let left: Vec<_> = fs::read_dir(dir).into_iter().flatten().collect();
            assert!(left.is_empty(), "{left:?}");
        }
    }
}

pub(crate) fn try_git(dir: &Path, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Output {
    let mut command = Command::new("git");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    for setting in [
        "user.name=Test",
        "user.email=test@example.com",
        "protocol.file.allow=always",
        "color.ui=never",
    ] {
        command.args(["-c", setting]);
    }
    command.args(args).current_dir(dir).output().unwrap()
}

#[track_caller]
pub(crate) fn git(dir: &Path, args: &str) -> String {
    let output = try_git(dir, args.split(' '));
    assert!(
        output.status.success(),
        "git {args}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout)
        .trim_end()
        .to_owned()
}

pub(crate) fn status(dir: &Path) -> String {
    git(
        dir,
        "--no-optional-locks status --porcelain -uall --no-renames",
    )
}

pub(crate) fn write(dir: &Path, name: impl AsRef<Path>, text: &str) {
    let path = dir.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[track_caller]
pub(crate) fn read(dir: &Path, name: impl AsRef<Path>) -> String {
    fs::read_to_string(dir.join(name)).unwrap()
}

pub(crate) fn commit(dir: &Path, files: &[(&str, &str)]) -> CommitId {
    for (name, text) in files {
        write(dir, name, text);
        git(dir, &format!("add -f {name}"));
    }
    git(
        dir,
        &format!(
            "commit -q --no-gpg-sign -m {}",
            files.first().map_or("change", |file| file.0)
        ),
    );
    git(dir, "rev-parse HEAD").parse().unwrap()
}

pub(crate) fn paths(names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(PathBuf::from).collect()
}
