//! Finding the files of a folder that belong in its snapshot, without reading any of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::error::Context;
use crate::patterns::Patterns;
use crate::progress::{OnProgress, Progress};
use crate::{Error, Result, ignored, os};

const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 2_000_000_000;
/// Counting goes on for this long past the limit, so that the refusal has the real numbers.
const COUNTING_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Inventory {
    /// Files and links. A link has no mode.
    pub files: Vec<(PathBuf, Option<u32>)>,
    /// The paths left out, without what is inside them. A folder's name ends in a slash.
    pub left_out: Vec<PathBuf>,
    bytes: u64,
}

/// An ignore file, and those above it.
struct Rules {
    folder: PathBuf,
    patterns: Patterns,
    outer: Option<Rc<Rules>>,
}

impl Rules {
    fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let inner = path.strip_prefix(&self.folder).unwrap_or(path);
        let outer = || {
            self.outer
                .as_ref()
                .is_some_and(|it| it.ignore(path, is_folder))
        };
        self.patterns.decide(inner, is_folder).unwrap_or_else(outer)
    }
}

impl Inventory {
    pub(super) fn take(
        root: &Path,
        home: &Path,
        any_size: bool,
        progress: OnProgress<'_>,
    ) -> Result<Self> {
        let usual = Rules {
            folder: PathBuf::new(),
            patterns: Patterns::parse(ignored::usual_output().as_bytes()),
            outer: None,
        };
        let (mut found, mut over_since) = (Self::default(), None);
        let mut open = vec![(PathBuf::new(), Rc::new(usual))];
        while let Some((folder, mut rules)) = open.pop() {
            let full = root.join(&folder);
            let entries = match fs::read_dir(&full) {
                Err(_) if full != root => {
                    found.left_out.push(folder.join(""));
                    continue;
                }
                entries => entries.at("list", root)?,
            };
            let list = Some(full.join(".gitignore"))
                .filter(|it| it.symlink_metadata().is_ok_and(|it| it.is_file()));
            if let Some(list) = list {
                rules = Rc::new(Rules {
                    folder: folder.clone(),
                    patterns: Patterns::parse(&fs::read(&list).at("read", &list)?),
                    outer: Some(rules),
                });
            }
            for entry in entries {
                let entry = entry.at("list", &full)?;
                // Something else may be deleting files as we look.
                let Ok(meta) = entry.metadata() else { continue };
                let (path, is_folder) = (folder.join(entry.file_name()), meta.is_dir());
                if entry.file_name().eq_ignore_ascii_case(".git")
                    || rules.ignore(&path, is_folder)
                    || (is_folder && entry.path() == home)
                    || !(is_folder || meta.is_file() || meta.is_symlink())
                {
                    found
                        .left_out
                        .push(if is_folder { path.join("") } else { path });
                } else if is_folder {
                    open.push((path, rules.clone()));
                } else {
                    found.bytes += meta.len();
                    found.files.push((path, os::mode(&meta)));
                    progress(Progress::new(
                        "looking through the folder",
                        found.files.len(),
                        None,
                    ));
                }
                if !any_size
                    && found.is_over()
                    && over_since.get_or_insert_with(Instant::now).elapsed() > COUNTING_TIME
                {
                    return Err(found.refusal(root, false));
                }
            }
        }
        if !any_size && found.is_over() {
            return Err(found.refusal(root, true));
        }
        found
            .files
            .sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        found.left_out.sort();
        Ok(found)
    }

    fn is_over(&self) -> bool {
        self.files.len() > MAX_FILES || self.bytes > MAX_BYTES
    }

    fn refusal(&self, root: &Path, counted_all: bool) -> Error {
        Error::TooLarge {
            path: root.into(),
            files: self.files.len(),
            bytes: self.bytes,
            counted_all,
        }
    }
}
