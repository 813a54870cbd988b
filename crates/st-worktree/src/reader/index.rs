//! An index in which nothing is special: version 2, with no conflict, no flag and no extension that git requires a
//! reader to know. So it is neither sparse nor split, and no file in it is overlooked or only announced.
//!
//! That much of the format is a few lines, where `gix-index` would bring a history walker along.

use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata};
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;
use gix_object::Kind;

use super::{HASH, Reader, TreeEntry, typed};
use crate::{TreeId, disk, os};

/// About 40,000 files.
const LARGEST: u64 = 4 << 20;
const ID_LENGTH: usize = 20;
/// An entry has ten numbers from `lstat`, an id, flags, and its path.
const ID_AT: usize = 40;
const PATH_AT: usize = ID_AT + ID_LENGTH + 2;

pub(crate) struct IndexFile {
    bytes: Vec<u8>,
    written: Metadata,
    entries: Vec<Entry>,
}

struct Entry {
    /// Where it starts among the bytes.
    at: usize,
    path: Range<usize>,
    file: TreeEntry,
}

fn number(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

impl Reader<'_> {
    pub(crate) fn index(&self, path: &Path) -> Option<IndexFile> {
        let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
        let written = file.metadata().ok().filter(|it| it.len() <= LARGEST)?;
        file.read_to_end(&mut bytes).ok()?;
        bytes.starts_with(b"DIRC\0\0\0\x02").then_some(())?;
        let (mut entries, mut at) = (Vec::new(), 12);
        for _ in 0..number(&bytes, 8)? {
            let (id, flags) = bytes.get(at + ID_AT..at + PATH_AT)?.split_at(ID_LENGTH);
            // The low twelve bits are the path's length, unless all are set. The others are flags and the stage.
            let length = usize::from(u16::from_be_bytes([flags[0], flags[1]]));
            let path = at + PATH_AT..at + PATH_AT + length;
            (length < 0xfff && *bytes.get(path.end)? == 0).then_some(())?;
            let file = TreeEntry::new(number(&bytes, at + 24)?, ObjectId::try_from(id).ok()?)?;
            entries.push(Entry { at, path, file });
            at += (PATH_AT + length + 1).next_multiple_of(8);
        }
        while at + ID_LENGTH != bytes.len() {
            // An extension may be passed over if its name starts with a capital.
            bytes.get(at)?.is_ascii_uppercase().then_some(())?;
            at = at.checked_add(8 + number(&bytes, at + 4)? as usize)?;
        }
        Some(IndexFile {
            bytes,
            written,
            entries,
        })
    }

    /// What `write-tree` would say, if it would have nothing to write: the tree is that of `HEAD`, or git has just
    /// written it.
    pub(crate) fn stored_tree(&self, index: &IndexFile) -> Option<TreeId> {
        let tree = index.hash(&index.entries, 0)?;
        let of_head = || self.peeled(self.head()??.as_str());
        (self.objects.is_recent(&tree) || of_head()? == tree).then(|| typed(tree))?
    }

    /// Whether the index holds just the files of a tree or a commit.
    pub(crate) fn index_holds(&self, index: &IndexFile, tree: &str) -> Option<bool> {
        Some(index.hash(&index.entries, 0)? == self.peeled(tree)?)
    }

    /// The paths in which the index differs from a tree or a commit.
    pub(crate) fn staged_against(&self, index: &IndexFile, tree: &str) -> Option<HashSet<PathBuf>> {
        let mut others = HashMap::<_, _>::from_iter(self.files(tree)?);
        let differing = (index.files()).filter(|(path, file)| others.remove(path) != Some(*file));
        let mut paths = HashSet::from_iter(differing.map(|(path, _)| path));
        paths.extend(others.into_keys());
        Some(paths)
    }
}

impl IndexFile {
    fn name(&self, entry: &Entry) -> &[u8] {
        &self.bytes[entry.path.clone()]
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (PathBuf, TreeEntry)> {
        (self.entries.iter()).map(|it| (os::path_from(self.name(it)), it.file))
    }

    pub(crate) fn submodules(&self) -> Vec<PathBuf> {
        let submodules = self.entries.iter().filter(|it| it.file.is_submodule());
        submodules.map(|it| os::path_from(self.name(it))).collect()
    }

    /// Whether git would take all the files below `root` that `matter` for unchanged, without reading one.
    pub(crate) fn are_untouched(&self, root: &Path, matter: impl Fn(&Path) -> bool) -> bool {
        let written = os::index_stat(&self.written).map(|[_, _, seconds, ..]| seconds);
        self.entries.iter().all(|entry| {
            let path = os::path_from(self.name(entry));
            let is_same = || {
                let now = os::index_stat(&root.join(&path).symlink_metadata().ok()?)?;
                let mut noted = (0..).map(|field| number(&self.bytes, entry.at + 4 * field));
                // An edit in the second in which the index was written may have left the times as they were.
                let is_older = now[2] < written?;
                // Git notes a size of 0 for a file that it has to read again.
                let has_size = now[9] != 0;
                Some(is_older && has_size && now.iter().all(|it| noted.next() == Some(Some(*it))))
            };
            !matter(&path)
                || (is_same() == Some(true)
                    && disk::parents(&path).all(|it| disk::is_folder(&root.join(it))))
        })
    }

    /// The id of the tree of `entries`, whose paths agree in their first `skip` bytes. An index is sorted as trees are.
    fn hash(&self, mut entries: &[Entry], skip: usize) -> Option<ObjectId> {
        let mut tree = Vec::new();
        while let Some(first) = entries.first() {
            let path = &self.name(first)[skip..];
            let (name, mode, id, count) = match path.iter().position(|&byte| byte == b'/') {
                None => (path, first.file.mode, first.file.id, 1),
                Some(end) => {
                    let is_inside = |it: &&Entry| self.name(it)[skip..].starts_with(&path[..=end]);
                    let count = entries.iter().take_while(is_inside).count();
                    let id = self.hash(&entries[..count], skip + end + 1)?;
                    (&path[..end], TreeEntry::FOLDER, id, count)
                }
            };
            for part in [format!("{mode:o} ").as_bytes(), name, b"\0", id.as_slice()] {
                tree.extend_from_slice(part);
            }
            entries = &entries[count..];
        }
        gix_object::compute_hash(HASH, Kind::Tree, &tree).ok()
    }
}
