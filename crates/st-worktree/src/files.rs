//! The files of a tree: listing them, reading them, and making another tree from them. Nothing here
//! touches a working tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::Context;
use crate::git::{self, Git};
use crate::reader::TreeEntry;
use crate::{Checkout, Result, TreeId, os};

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    mode: Box<str>,
    object: Box<str>,
}

impl From<TreeEntry> for Entry {
    fn from(TreeEntry { mode, id }: TreeEntry) -> Self {
        Self {
            mode: format!("{mode:06o}").into(),
            object: id.to_string().into(),
        }
    }
}

/// The files of a tree, with paths from its top. A submodule counts as a file.
#[derive(Clone, Debug)]
pub struct TreeFiles {
    git: Git,
    entries: BTreeMap<PathBuf, Entry>,
}

impl Checkout {
    /// Lists the files of `tree`.
    pub fn files(&self, tree: &TreeId) -> Result<TreeFiles> {
        let git = self.repository();
        if let Some(files) = git.reader().and_then(|it| it.files(tree.as_str())) {
            let entries = files.into_iter().map(|(path, it)| (path, it.into()));
            let entries = entries.collect();
            return Ok(TreeFiles { git, entries });
        }
        let options = ["-r", "-z", "--full-tree", tree.as_str()];
        let listing = git.call("ls-tree").args(options).bytes()?;
        let entry = |line: &[u8]| {
            // MODE TYPE OBJECT <tab> PATH
            let (details, path) = line.split_at(line.iter().position(|&it| it == b'\t')?);
            let mut details = std::str::from_utf8(details).ok()?.split(' ');
            let (mode, object) = (details.next()?.into(), details.nth(1)?.into());
            Some((os::path_from(&path[1..]), Entry { mode, object }))
        };
        let entries = git::fields(&listing).filter_map(entry).collect();
        Ok(TreeFiles { git, entries })
    }

    /// The lines, counted from 1, that `to` adds and that look like conflict markers to git. It heeds the
    /// attribute `conflict-marker-size`.
    pub fn conflict_markers(&self, from: &TreeId, to: &TreeId) -> Result<Vec<(PathBuf, usize)>> {
        let git = self.repository();
        if (git.reader()).is_some_and(|it| it.adds_no_markers(from.as_str(), to.as_str())) {
            return Ok(Vec::new());
        }
        let only_markers = "core.whitespace=-blank-at-eol,-blank-at-eof,-space-before-tab";
        let call = git.call_with("diff-tree", &[only_markers]);
        let call = call.args([
            "-r",
            "--find-renames",
            "--check",
            from.as_str(),
            to.as_str(),
        ]);
        let report = call.findings()?;
        let marker = |line: &str| {
            let (path, number) = line
                .strip_suffix(": leftover conflict marker")?
                .rsplit_once(':')?;
            Some((path.into(), number.parse().ok()?))
        };
        Ok(git::text(&report).lines().filter_map(marker).collect())
    }
}

impl TreeFiles {
    /// Every path, in order.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.entries.keys().map(PathBuf::as_path)
    }

    /// Whether there is a file at `path`.
    pub fn has_file(&self, path: &Path) -> bool {
        self.entries.contains_key(path)
    }

    /// Whether any file lies below `path`.
    pub fn has_folder(&self, path: &Path) -> bool {
        let mut later = self.entries.range(path.to_owned()..).map(|(it, _)| it);
        later
            .find(|it| *it != path)
            .is_some_and(|it| it.starts_with(path))
    }

    /// The paths that `other` has added, removed or changed.
    pub fn changed<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Path> {
        let added = other.paths().filter(|it| !self.has_file(it));
        self.paths()
            .filter(|it| !self.agrees_with(other, it))
            .chain(added)
    }

    /// Whether both have the same file at `path`, or neither has one.
    pub fn agrees_with(&self, other: &Self, path: &Path) -> bool {
        self.entries.get(path) == other.entries.get(path)
    }

    /// The contents of those of `paths` that are regular files of at most `limit` bytes.
    pub fn read(&self, paths: &[&Path], limit: u64) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
        let regular = |path: &&Path| {
            let (path, entry) = self.entries.get_key_value(*path)?;
            entry
                .mode
                .starts_with("100")
                .then_some((path, &*entry.object))
        };
        let mut wanted = Vec::from_iter(paths.iter().filter_map(regular));
        let read_here = self.git.reader().and_then(|reader| {
            let contents =
                (wanted.iter()).map(|&(path, id)| Some((path.clone(), reader.blob(id)?)));
            contents.collect::<Option<BTreeMap<_, _>>>()
        });
        if let Some(mut contents) = read_here {
            contents.retain(|_, content| content.len() as u64 <= limit);
            return Ok(contents);
        }
        let ask = |option, wanted: &[(&PathBuf, &str)]| match wanted {
            [] => Ok(Vec::new()),
            _ => {
                let ids = String::from_iter(wanted.iter().flat_map(|(_, id)| [id, "\n"]));
                self.git.call("cat-file").arg(option).input(ids).bytes()
            }
        };
        let sizes = git::text(&ask("--batch-check=%(objectsize)", &wanted)?);
        let mut sizes = Vec::from_iter(sizes.lines().map(|it| it.parse().unwrap_or(u64::MAX)));
        let mut fits = sizes.iter().map(|size| *size <= limit);
        wanted.retain(|_| fits.next() == Some(true));
        sizes.retain(|size| *size <= limit);

        // With an empty format, each content stands between two line ends.
        let (output, mut at) = (ask("--batch=", &wanted)?, 0);
        let content = |((path, _), size): ((&PathBuf, _), u64)| {
            let content = output.get(at + 1..at + 1 + size as usize)?;
            at += content.len() + 2;
            Some((path.clone(), content.to_vec()))
        };
        Ok(wanted.into_iter().zip(sizes).map_while(content).collect())
    }

    /// Makes `path` as it is in `other`, which may mean removing it.
    pub fn take_from(&mut self, other: &Self, path: &Path) {
        self.entries.remove(path);
        if let Some(entry) = other.entries.get(path) {
            if self.has_folder(path) || path.ancestors().any(|it| self.has_file(it)) {
                (self.entries).retain(|it, _| !it.starts_with(path) && !path.starts_with(it));
            }
            self.entries.insert(path.to_owned(), entry.clone());
        }
    }

    /// Gives the file at `path` another content. It does nothing if there is none.
    pub fn rewrite(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        if let Some(entry) = self.entries.get_mut(path) {
            let call = self.git.call("hash-object").args(["-w", "--stdin"]);
            entry.object = call.input(content).text()?.into();
        }
        Ok(())
    }

    /// Stores these files as a tree.
    pub fn write(&self) -> Result<TreeId> {
        let dir = tempfile::tempdir().context("create a temporary folder")?;
        let mut listing = Vec::new();
        for (path, Entry { mode, object }) in &self.entries {
            listing.extend_from_slice(format!("{mode} {object}\t").as_bytes());
            listing.extend_from_slice(&os::bytes_of(path));
            listing.push(0);
        }
        let call = |name| {
            self.git
                .call(name)
                .env("GIT_INDEX_FILE", dir.path().join("index"))
        };
        call("update-index")
            .args(["-z", "--index-info"])
            .input(listing)
            .run()?;
        call("write-tree").id()
    }
}
