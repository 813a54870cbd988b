//! What a worker's merge brought, which its worktree no longer tells.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use st_worktree::{Change, Checkout, CommitId, DiffFormat};

use crate::model::{IoContext, Result, Task};
use crate::sys::{Home, load_json, make_private, save_json};

/// The work that a task has had merged.
pub(crate) struct MergedWork<'a> {
    pub checkout: &'a Checkout,
    pub base: &'a CommitId,
    pub head: &'a CommitId,
    /// The folder with its saved copy. A shadow is deleted with its last worktree, and the commits go with it.
    copy: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct SavedFile {
    path: String,
    renamed_from: Option<String>,
    added: Option<u64>,
    removed: Option<u64>,
}

const FILES: &str = "files.json";

fn file_name(format: DiffFormat) -> &'static str {
    if format == DiffFormat::Stat {
        "stat"
    } else {
        "patch"
    }
}

impl<'a> MergedWork<'a> {
    /// `None` if nothing of the task has been merged, or its worktree holds newer work.
    pub(crate) fn of(home: &Home, task: &'a Task) -> Result<Option<Self>> {
        let Some(merged) = Self::in_repository(task) else {
            return Ok(None);
        };
        let Some(tree) = task.tree() else {
            let copy =
                Some(home.logs(&task.id).dir().join("merged")).filter(|it| it.join(FILES).exists());
            return Ok(Some(Self { copy, ..merged }));
        };
        let is_all = !tree.worktree.exists()
            || tree
                .work()
                .is_ok_and(|it| it.head == *merged.head && it.uncommitted.is_empty());
        Ok(is_all.then_some(merged))
    }

    pub(crate) fn in_repository(task: &'a Task) -> Option<Self> {
        let tree = task.worker.as_ref()?.tree.as_ref()?;
        let head = tree.merged.as_ref()?;
        let start = tree
            .result
            .as_ref()
            .and_then(|it| it.start.as_ref())
            .filter(|it| *it != head);
        // The result's start is older if the worker took in the user's commits after it had passed.
        let recorded = tree.delivery.merges.iter().rfind(|it| it.head == *head);
        Some(Self {
            checkout: tree.worktree.checkout(),
            base: recorded.map(|it| &it.start).or(start).unwrap_or(&tree.base),
            head,
            copy: None,
        })
    }

    /// Keeps the change of a task in a shadow, whose worktree is about to be removed.
    pub(crate) fn save_copy(home: &Home, task: &'a Task) -> Result<()> {
        let Some(merged) = Self::in_repository(task).filter(|it| it.checkout.is_shadow()) else {
            return Ok(());
        };
        let dir = home.logs(&task.id).dir().join("merged");
        make_private(&dir)?;
        for format in [DiffFormat::Patch, DiffFormat::Stat] {
            let path = dir.join(file_name(format));
            merged.write(format, &mut File::create(&path).at("write", &path)?)?;
        }
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let files = merged.files()?.into_iter().map(|it| SavedFile {
            path: text(it.path),
            renamed_from: it.renamed_from.map(text),
            added: it.added,
            removed: it.removed,
        });
        save_json(&dir.join(FILES), &Vec::from_iter(files))
    }

    pub(crate) fn is_in_repository(&self) -> bool {
        self.copy.is_none()
    }

    pub(crate) fn write(&self, format: DiffFormat, out: &mut dyn Write) -> Result<()> {
        let Some(path) = self.copy.as_ref().map(|it| it.join(file_name(format))) else {
            return Ok(self.checkout.diff(
                self.base,
                &self.checkout.tree_of(self.head)?,
                format,
                out,
            )?);
        };
        io::copy(&mut File::open(&path).at("read", &path)?, out)
            .map(drop)
            .doing("write the diff")
    }

    pub(crate) fn files(&self) -> Result<Vec<Change>> {
        let Some(copy) = &self.copy else {
            return Ok(self
                .checkout
                .changes(self.base, &self.checkout.tree_of(self.head)?)?);
        };
        let saved: Vec<SavedFile> = load_json(&copy.join(FILES))?.unwrap_or_default();
        Ok(Vec::from_iter(saved.into_iter().map(|it| Change {
            path: it.path.into(),
            renamed_from: it.renamed_from.map(Into::into),
            added: it.added,
            removed: it.removed,
        })))
    }
}
