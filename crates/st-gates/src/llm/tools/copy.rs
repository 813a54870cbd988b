//! The throwaway copy of the work in which the judge's commands run.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Command, Ending, Runner};

/// Copies the current folder to `$copy/work`, and links its place there as `$copy/here`.
///
/// A repository gets one of its own that borrows the objects, has no remote, and has every change
/// staged, so that `git diff` shows new files. The original does the staging, since only it has
/// the filters and ignore rules, but into the copy's index and objects.
pub(super) const SCRIPT: &str = r#"set -e
copy=$ST_JUDGE_COPY
mkdir "$copy/work" "$copy/tmp"
if [ "$(git rev-parse --is-inside-work-tree 2>/dev/null)" != true ] ||
    { [ -n "$(git rev-parse --show-prefix)" ] && git check-ignore --quiet "$PWD"; }; then
  [ -z "$ST_JUDGE_HAS_SHELL" ] || cp -RPp . "$copy/work"
  ln -s work "$copy/here"
  exit
fi
prefix=$(git rev-parse --show-prefix)
cd "./$(git rev-parse --show-cdup)"
own=$copy/work/.git
git -c clone.defaultRemoteName=origin clone --quiet --mirror --shared --template= . "$own"
(cd "$(git rev-parse --git-path objects)" && pwd -P) >"$own/objects/info/alternates"
index=$(git rev-parse --git-path index)
[ ! -f "$index" ] || cp -p "$index" "$own/index"
(
  export GIT_INDEX_FILE="$own/index" GIT_OBJECT_DIRECTORY="$own/objects"
  git -c core.splitIndex=false -c core.fsmonitor= -c core.hooksPath=/dev/null add --all
  git -c core.splitIndex=false -c core.fsmonitor= -c core.hooksPath=/dev/null update-index --no-split-index
)
git config --file "$own/config" --remove-section remote.origin
git config --file "$own/config" core.bare false
git config --file "$own/config" core.fsmonitor ""
git config --file "$own/config" core.splitIndex false
GIT_LFS_SKIP_SMUDGE=1 git -C "$copy/work" checkout-index --all --index
mkdir -p "$copy/work/$prefix"
ln -s "work/$prefix" "$copy/here"
"#;

/// A temporary copy of the work, which is removed when dropped.
pub(super) struct WorkCopy {
    root: TempDir,
    /// The folder of the copy that corresponds to the workspace, which may be below the repository's top.
    here: PathBuf,
}

impl WorkCopy {
    /// Makes one with `command`, which runs [`SCRIPT`] in the workspace. A folder without git is
    /// of use only to a shell, and is not copied otherwise.
    pub(super) async fn make(
        runner: &dyn Runner,
        mut command: Command,
        has_shell: bool,
    ) -> Result<Self, String> {
        let failed = |cause: &dyn std::fmt::Display| format!("cannot copy the work: {cause}");
        let root = tempfile::Builder::new()
            .prefix("st-judge-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()
            .map_err(|error| failed(&error))?;
        let has_shell = if has_shell { "1" } else { "" };
        command.env.extend([
            ("ST_JUDGE_COPY".into(), root.path().into()),
            ("ST_JUDGE_HAS_SHELL".into(), has_shell.into()),
        ]);
        let finished = runner.run(&command).await.map_err(|error| failed(&error))?;
        if finished.ending != Ending::Exited(0) {
            return Err(failed(&finished.output.trim()));
        }
        // A fake runner in a test makes no link.
        let link = root.path().join("here");
        let here = fs::canonicalize(&link).unwrap_or(link);
        Ok(Self { root, here })
    }

    pub(super) fn root(&self) -> &Path {
        self.root.path()
    }

    /// Moves a command from the workspace into the copy.
    pub(super) fn enter(&self, command: &mut Command) {
        let tmp = self.root().join("tmp");
        command.dir = self.here.clone();
        let places = [
            ("ST_WORKSPACE", self.here.as_path()),
            ("PWD", &self.here),
            ("OLDPWD", &self.here),
            ("TMPDIR", &tmp),
            ("XDG_CACHE_HOME", &tmp.join("cache")),
            ("CARGO_TARGET_DIR", &tmp.join("target")),
            ("GIT_CEILING_DIRECTORIES", self.root()),
        ];
        command
            .env
            .extend(places.map(|(name, path)| (name.into(), path.into())));
    }
}
