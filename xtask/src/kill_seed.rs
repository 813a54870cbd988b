//! The seed that chooses where the kill tests kill `st`. It changes with each commit, so that CI reaches
//! every fail point in time, and it is the same for every run on one commit.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{env, fs, io};

use anyhow::{Context, Result};

/// The tests read the seed from this, as up to 8 hexadecimal digits.
pub(crate) const VARIABLE: &str = "ST_KILL_SEED";

/// Takes the user's seed if there is one, and says how to use the same again.
pub(crate) fn choose(root: &Path) -> Result<String> {
    let seed = env::var(VARIABLE).or_else(|_| of_source(root))?;
    eprintln!("to repeat this run's kill points, set {VARIABLE}={seed}");
    Ok(seed)
}

/// The start of the commit's id. An exported tree has none, so its code is hashed.
fn of_source(root: &Path) -> Result<String> {
    // Naming the repository keeps git from taking one that lies around an exported tree.
    let head = duct::cmd!("git", "--git-dir=.git", "rev-parse", "--verify", "HEAD");
    if let Ok(id) = head.dir(root).stderr_null().read() {
        return Ok(id.chars().take(8).collect());
    }
    let mut hasher = DefaultHasher::new();
    hash_files(&root.join("crates"), &mut hasher).context("cannot read crates/")?;
    Ok(format!("{:08x}", hasher.finish() as u32))
}

fn hash_files(dir: &Path, hasher: &mut impl Hasher) -> io::Result<()> {
    let mut entries = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let kind = entry.file_type()?;
        if kind.is_dir() {
            hash_files(&entry.path(), hasher)?;
        } else if kind.is_file() {
            hasher.write(&fs::read(entry.path())?);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use st_test_support::Scratch;

    use super::*;

    #[test]
    fn a_clone_takes_its_commit_and_an_export_inside_it_follows_its_own_code() {
        let scratch = Scratch::new();
        scratch.git(&["init", "--quiet"]);
        scratch.git(&["commit", "--quiet", "--allow-empty", "-m", "Start"]);
        let commit = scratch.git(&["rev-parse", "--short=8", "HEAD"]);
        assert_eq!(of_source(&scratch.project()).unwrap(), commit);

        let export = |code| {
            scratch.write("project/export/crates/a/src/lib.rs", code);
            of_source(&scratch.project().join("export")).unwrap()
        };
        assert_ne!(export("one"), export("two"));
        assert_eq!(export("one"), export("one"));
    }
}
