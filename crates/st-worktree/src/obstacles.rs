//! Finding the user's uncommitted changes that a merge would overwrite. Git's own check is not
//! enough: it stops at the first file, takes the index lock, and silently overwrites ignored files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::git::{self, Git};
use crate::index::PrivateIndex;
use crate::reader::TreeEntry;
use crate::{CommitId, Error, Result, TreeId, disk, os};

/// One path that a merge changes.
#[derive(Debug)]
pub(crate) struct Edit {
    pub(crate) path: PathBuf,
    pub(crate) before: Option<Node>,
    pub(crate) after: Option<Node>,
    /// Whether it is executable afterwards, if it is a regular file then.
    pub(crate) executable: Option<bool>,
    /// Its mode and object before, as `update-index --index-info` takes them.
    old_entry: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Node {
    File,
    Submodule,
}

impl Edit {
    /// The modes and the id are as in git's raw diffs, where zeros stand for nothing.
    fn new(path: PathBuf, old_mode: &str, old_id: &str, new_mode: &str) -> Self {
        let node = |mode| match mode {
            "000000" => None,
            "160000" => Some(Node::Submodule),
            _ => Some(Node::File),
        };
        Self {
            path,
            before: node(old_mode),
            after: node(new_mode),
            executable: new_mode.strip_prefix("100").map(|it| it.starts_with('7')),
            old_entry: format!("{old_mode} {old_id}"),
        }
    }
}

pub(crate) fn edits(git: &Git, from: &CommitId, to: &TreeId) -> Result<Vec<Edit>> {
    if let Some(all) = (git.reader()).and_then(|it| it.differences(from.as_str(), to.as_str())) {
        let mode = |side: Option<TreeEntry>| format!("{:06o}", side.map_or(0, |it| it.mode));
        let no_id = "0".repeat(to.as_str().len());
        let edits = all.into_iter().map(|it| {
            let old_id = it.before.map_or(no_id.clone(), |it| it.id.to_string());
            Edit::new(it.path, &mode(it.before), &old_id, &mode(it.after))
        });
        return Ok(edits.collect());
    }
    let listing = git
        .diff_tree()
        .args(["-z", "--raw", from.as_str(), to.as_str()])
        .bytes()?;
    let mut fields = git::fields(&listing);
    let mut edits = Vec::new();
    // ":MODE MODE OBJECT OBJECT STATUS", then the path.
    while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
        let details = git::text(header);
        let mut details = details.trim_start_matches(':').split(' ');
        let [old_mode, new_mode, old_id] = [(); 3].map(|()| details.next().unwrap_or_default());
        edits.push(Edit::new(os::path_from(path), old_mode, old_id, new_mode));
    }
    Ok(edits)
}

/// The tree that becomes `tree` by just these edits.
pub(crate) fn before(git: &Git, tree: &TreeId, edits: &[&Edit]) -> Result<TreeId> {
    let index = PrivateIndex::copy(git)?;
    index
        .call("read-tree")
        .args(["--reset", tree.as_str()])
        .run()?;
    let mut entries = Vec::new();
    for edit in edits {
        entries.extend(
            [
                edit.old_entry.as_bytes(),
                b"\t",
                &os::bytes_of(&edit.path),
                b"\0",
            ]
            .concat(),
        );
    }
    index
        .call("update-index")
        .args(["-z", "--index-info"])
        .input(entries)
        .run()?;
    index.call("write-tree").id()
}

/// Refuses if anything is in the way, and otherwise gives the edits that are still to be made.
///
/// A path already staged just as the merge would leave it needs none.
pub(crate) fn require_clear<'e>(
    git: &Git,
    tree: &TreeId,
    edits: &'e [Edit],
) -> Result<Vec<&'e Edit>> {
    let index = PrivateIndex::copy(git)?;
    index.require_merged()?;
    let differing = index.differing_from(tree)?;
    let pending: Vec<_> = edits
        .iter()
        .filter(|edit| differing.contains(&edit.path))
        .collect();

    let touched: HashMap<&Path, &Edit> = pending
        .iter()
        .map(|edit| (edit.path.as_path(), *edit))
        .collect();
    let arriving = || pending.iter().filter(|edit| edit.after.is_some());
    let folders: HashSet<&Path> = arriving()
        .flat_map(|edit| disk::parents(&edit.path))
        .collect();
    let arrives = |path: &Path| touched.get(path).is_some_and(|edit| edit.after.is_some());

    let is_displaced = |path: &Path| folders.contains(path) || disk::parents(path).any(arrives);

    let changes = if index.is_clean_at(|path| touched.contains_key(path) || is_displaced(path)) {
        Vec::new()
    } else {
        index.status(["--untracked-files=no", "--ignore-submodules=dirty"])?
    };
    let mut files = BTreeSet::new();
    for ([staged, _], path) in changes {
        let clashes = match touched.get(path.as_path()) {
            // Git moves a submodule's pointer and leaves its files alone.
            Some(edit) => staged != b' ' || edit.before != Some(Node::Submodule),
            None => staged != b'D' && is_displaced(&path),
        };
        if clashes {
            files.insert(path);
        }
    }

    // Untracked and ignored files are looked for only where the merge will write.
    let leaving = pending
        .iter()
        .filter(|edit| edit.before == Some(Node::File));
    let leaving: HashMap<_, _> = leaving
        .map(|edit| (edit.path.to_string_lossy().to_lowercase(), &edit.path))
        .collect();
    let is_tracked = |path: &Path| {
        touched
            .get(path)
            .is_some_and(|edit| edit.before == Some(Node::File))
            || leaving
                .get(&path.to_string_lossy().to_lowercase())
                .is_some_and(|old| os::same_file(&git.root.join(old), &git.root.join(path)))
    };
    let is_file = |path: &Path| {
        git.root
            .join(path)
            .symlink_metadata()
            .is_ok_and(|meta| !meta.is_dir())
    };
    let blocked: HashSet<&Path> = folders
        .iter()
        .copied()
        .filter(|folder| is_file(folder))
        .collect();
    let is_hidden = |path: &Path| disk::parents(path).any(|parent| blocked.contains(parent));
    files.extend(
        blocked
            .iter()
            .filter(|path| !is_hidden(path) && !is_tracked(path))
            .map(PathBuf::from),
    );
    for edit in arriving().filter(|edit| !is_hidden(&edit.path)) {
        let mut occupants = vec![edit.path.clone()];
        while let Some(path) = occupants.pop() {
            if is_file(&path) {
                if !is_tracked(&path) {
                    files.insert(path);
                }
            } else if edit.after == Some(Node::File) && disk::is_folder(&git.root.join(&path)) {
                occupants.extend(disk::children(&git.root, &path)?);
            }
        }
    }
    if files.is_empty() {
        Ok(pending)
    } else {
        Err(Error::InTheWay {
            files: files.into_iter().collect(),
        })
    }
}
