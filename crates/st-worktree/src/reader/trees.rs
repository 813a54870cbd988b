//! The files of a tree, and how two trees differ, in the order in which git lists them.

use std::cmp::Ordering;
use std::path::PathBuf;

use gix_hash::ObjectId;
use gix_object::tree::{EntryRef, name_order};
use gix_object::{CommitRef, Kind, TreeRefIter};

use super::{HASH, Reader, object_id};
use crate::os;

/// A file, a link or a submodule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TreeEntry {
    pub(crate) mode: u32,
    pub(crate) id: ObjectId,
}

impl TreeEntry {
    pub(super) const FOLDER: u32 = 0o40000;
    const FILE: u32 = 0o100644;
    const PROGRAM: u32 = 0o100755;
    const LINK: u32 = 0o120000;
    const SUBMODULE: u32 = 0o160000;

    /// `None` for a mode that only old or foreign tools write, and that git reads as another.
    pub(super) fn new(mode: u32, id: ObjectId) -> Option<Self> {
        [Self::FILE, Self::PROGRAM, Self::LINK, Self::SUBMODULE]
            .contains(&mode)
            .then_some(Self { mode, id })
    }

    pub(crate) fn is_submodule(self) -> bool {
        self.mode == Self::SUBMODULE
    }
}

/// A path at which two trees differ.
#[derive(Debug, PartialEq)]
pub(crate) struct Difference {
    pub(crate) path: PathBuf,
    pub(crate) before: Option<TreeEntry>,
    pub(crate) after: Option<TreeEntry>,
}

/// With an index this large, about 5,000 files, a tree is likely to have more folders than may be read.
const LARGEST_LISTED_INDEX: u64 = 512 << 10;

impl Reader<'_> {
    /// As `diff-tree -r`. Each side is a tree or a commit.
    pub(crate) fn differences(&self, from: &str, to: &str) -> Option<Vec<Difference>> {
        let (mut found, sides) = (Vec::new(), [self.peeled(from)?, self.peeled(to)?]);
        self.compare(b"", sides.map(Some), &mut found)?;
        Some(found)
    }

    /// As `ls-tree -r`, of a tree or a commit.
    pub(crate) fn files(&self, tree: &str) -> Option<Vec<(PathBuf, TreeEntry)>> {
        let index = self.git.git_dir.join("index").metadata();
        if index.is_ok_and(|it| it.len() > LARGEST_LISTED_INDEX) {
            return None;
        }
        let mut found = Vec::new();
        self.compare(b"", [None, Some(self.peeled(tree)?)], &mut found)?;
        let files = found.into_iter();
        files.map(|it| Some((it.path, it.after?))).collect()
    }

    /// Whether `to` is sure to add no line that git could take for a conflict marker, of whatever length.
    pub(crate) fn adds_no_markers(&self, from: &str, to: &str) -> bool {
        let is_marker = |line: &[u8]| {
            line.first().is_some_and(|first| {
                let next = line.iter().find(|it| *it != first);
                b"<=>|".contains(first) && next.is_none_or(|it| *it <= b' ')
            })
        };
        let is_clean = |file: TreeEntry| {
            let content = self.objects.read(&file.id, Kind::Blob);
            content.is_some_and(|it| !it.split(|&byte| byte == b'\n').any(is_marker))
        };
        self.differences(from, to)
            .is_some_and(|all| all.into_iter().filter_map(|it| it.after).all(is_clean))
    }

    pub(super) fn peeled(&self, tree_or_commit: &str) -> Option<ObjectId> {
        let id = object_id(tree_or_commit)?;
        match self.objects.read(&id, Kind::Commit) {
            Some(commit) => Some(CommitRef::from_bytes(&commit, HASH).ok()?.tree()),
            None => Some(id),
        }
    }

    fn compare(
        &self,
        folder: &[u8],
        trees: [Option<ObjectId>; 2],
        found: &mut Vec<Difference>,
    ) -> Option<()> {
        let read = |tree: Option<ObjectId>| {
            tree.map_or(Some(Vec::new()), |id| self.objects.read(&id, Kind::Tree))
        };
        let (old, new) = (read(trees[0])?, read(trees[1])?);
        let entries = |bytes| TreeRefIter::from_bytes(bytes, HASH).entries().ok();
        let (mut old, mut new) = (
            entries(&old)?.into_iter().peekable(),
            entries(&new)?.into_iter().peekable(),
        );
        loop {
            let order = match (old.peek(), new.peek()) {
                (None, None) => return Some(()),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (Some(a), Some(b)) => {
                    name_order(a.filename, a.mode.is_tree(), b.filename, b.mode.is_tree())
                }
            };
            let sides = [
                old.next_if(|_| order.is_le()),
                new.next_if(|_| order.is_ge()),
            ];
            if sides[0] == sides[1] {
                continue;
            }
            let either = sides[0].or(sides[1])?;
            let mut path = [folder, either.filename].concat();
            if either.mode.is_tree() {
                path.push(b'/');
                self.compare(&path, sides.map(|it| Some(it?.oid.into())), found)?;
                continue;
            }
            let file = |side: Option<EntryRef<'_>>| match side {
                Some(it) => TreeEntry::new(it.mode.value().into(), it.oid.into()).map(Some),
                None => Some(None),
            };
            found.push(Difference {
                path: os::path_from(&path),
                before: file(sides[0])?,
                after: file(sides[1])?,
            });
        }
    }
}
