//! Git does not trust the time of a file that was written in the same second as the index, and reads it again at
//! every look. For a large file that has just been checked out, that costs more than all else.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::Result;
use crate::git::Git;

const LARGE: u64 = 1 << 20;

/// Some file systems count time in steps of two seconds.
const OLD_ENOUGH: Duration = Duration::from_secs(2);

/// With an index this large, about 5,000 files, looking at each costs more than it is likely to save.
const LARGEST_INDEX: u64 = 512 << 10;

/// Makes the large files of a new worktree look a moment older, so that git reads them once and no more.
pub(crate) fn settle_large_files(git: &Git, root: &Path, git_dir: &Path) -> Result<()> {
    if !git_dir
        .join("index")
        .metadata()
        .is_ok_and(|it| it.len() <= LARGEST_INDEX)
    {
        return Ok(());
    }
    let earlier = SystemTime::now() - OLD_ENOUGH;
    let paths = match git.reader().and_then(|it| it.index(&git_dir.join("index"))) {
        Some(index) => index.files().map(|(path, _)| path).collect(),
        None => git.call("ls-files").arg("-z").paths()?,
    };
    let paths = paths.into_iter().map(|path| root.join(path));
    let is_new_and_large = |path: &std::path::PathBuf| {
        path.symlink_metadata().is_ok_and(|it| {
            it.is_file() && it.len() >= LARGE && it.modified().is_ok_and(|at| at > earlier)
        })
    };
    let dated = paths.filter(is_new_and_large).filter(|path| {
        File::open(path)
            .and_then(|it| it.set_modified(earlier))
            .is_ok()
    });
    if dated.count() > 0 {
        git.call("update-index").args(["-q", "--refresh"]).run()?;
    }
    Ok(())
}
