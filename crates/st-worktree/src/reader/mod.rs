//! Answering questions about a repository from its files, which costs a fraction of starting `git`.
//!
//! Each answer is an `Option`, and `None` always means "ask git": the repository has a feature that would change
//! the answer, an object is elsewhere or damaged, or the question is so large that git is faster. Nothing here
//! writes, and nothing that can change is remembered from one question to the next.

mod ancestry;
mod index;
mod objects;
mod refs;
#[cfg(all(test, unix))]
mod tests;
mod trees;

use std::fs;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

pub(crate) use self::index::IndexFile;
use self::objects::Objects;
pub(crate) use self::refs::Target;
pub(crate) use self::trees::TreeEntry;
use crate::disk;
use crate::git::Git;

const HASH: gix_hash::Kind = gix_hash::Kind::Sha1;

/// Settings that change how a repository is stored. Git reads them from its own config file alone.
const OTHER_FORMATS: [&str; 2] = ["objectformat", "refstorage"];

/// Reads an ordinary repository for the length of one question.
pub(crate) struct Reader<'a> {
    git: &'a Git,
    /// The folder with `refs` and `packed-refs`.
    refs_dir: PathBuf,
    objects: Objects,
}

impl Git {
    /// A reader, unless git might see the repository in another way than its files say, or refuse it.
    pub(crate) fn reader(&self) -> Option<Reader<'_>> {
        let refs_dir = self.common_dir()?;
        let shared = self.settings_from().unwrap_or(&refs_dir);
        let config = fs::read(shared.join("config")).ok()?;
        let config = String::from_utf8_lossy(&config).to_ascii_lowercase();
        let is_ordinary = self.is_ours()
            && !OTHER_FORMATS.iter().any(|it| config.contains(it))
            && !disk::present(&shared.join("shallow"))
            && !disk::present(&shared.join("info/grafts"));
        let reader = Reader {
            git: self,
            objects: Objects::at(shared.join("objects")),
            refs_dir: refs_dir.clone(),
        };
        // With the user's settings, git is told to pass over replacements.
        (is_ordinary && (self.settings_from().is_some() || !reader.has_replacements()?))
            .then_some(reader)
    }

    /// Whether the working tree is there and has no other owner, so that `safe.directory` has no say.
    fn is_ours(&self) -> bool {
        let is_owned = |path: &Path| {
            gix_sec::identity::is_path_owned_by_current_user(path).unwrap_or_default()
        };
        is_owned(&self.root)
            && is_owned(&self.git_dir)
            && (self.is_explicit() || is_owned(&self.root.join(".git")))
    }
}

fn object_id(hex: &str) -> Option<ObjectId> {
    let id = ObjectId::from_hex(hex.as_bytes()).ok()?;
    // Another crate in the same program may have turned other hashes on.
    (id.kind() == HASH).then_some(id)
}

/// As a [`CommitId`](crate::CommitId) or a [`TreeId`](crate::TreeId).
fn typed<T: TryFrom<String>>(id: ObjectId) -> Option<T> {
    id.to_string().try_into().ok()
}
