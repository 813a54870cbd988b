//! What a worktree holds beside its commit: dependencies, build output, and files that git is told to
//! ignore. A fresh clone has none of them.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use st_worktree::{TreeFiles, Worktree};
use walkdir::WalkDir;

use crate::model::{IoContext, Result};
use crate::services::Borrow;

const DEPENDENCIES: [&str; 13] = [
    "node_modules",
    ".venv",
    "venv",
    ".tox",
    ".nox",
    ".eggs",
    "__pypackages__",
    "vendor",
    "bower_components",
    "Pods",
    ".bundle",
    ".yarn",
    ".pnpm-store",
];
const CACHES: [&str; 11] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".cache",
    ".gradle",
    ".turbo",
    ".nyc_output",
    "htmlcov",
    "coverage",
];
const OUTPUT: [&str; 9] = [
    "target",
    "build",
    "_build",
    "dist",
    "out",
    "bin",
    "obj",
    ".next",
    ".svelte-kit",
];

const SOURCE_ENDINGS: [&str; 27] = [
    "bash", "c", "cc", "cjs", "cpp", "cs", "ex", "go", "h", "hpp", "java", "js", "jsx", "kt",
    "lua", "mjs", "php", "pl", "py", "rb", "rs", "scala", "sh", "swift", "ts", "tsx", "vue",
];

/// A larger ignored file is not put in the trash, and neither are those past the first thousand.
const LARGEST_SAVED: u64 = 8 << 20;
const MOST_SAVED: usize = 1_000;

fn ending(path: &Path) -> &str {
    path.extension()
        .and_then(|it| it.to_str())
        .unwrap_or_default()
}

fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|it| it.to_str())
        .unwrap_or_default()
}

fn stem(path: &Path) -> &str {
    name(path).split(['.', '$']).next().unwrap_or_default()
}

pub(crate) fn is_source(path: &Path) -> bool {
    SOURCE_ENDINGS.contains(&ending(path))
}

/// Whether tools write the file as a matter of course, and no gate's verdict rests on it.
pub(crate) fn is_by_product(path: &Path) -> bool {
    let name = name(path);
    matches!(
        ending(path),
        "log" | "lock" | "pyc" | "swp" | "tsbuildinfo" | "gcda" | "profraw"
    ) || [
        ".coverage",
        ".DS_Store",
        ".eslintcache",
        "package-lock.",
        "pnpm-lock.",
        "go.sum",
    ]
    .iter()
    .any(|it| name.starts_with(it))
        || name.ends_with('~')
}

/// A folder that only a tool writes in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ToolFolder {
    Dependencies,
    Cargo,
    Cache,
}

impl ToolFolder {
    /// `folder` is absolute.
    pub(crate) fn of(folder: &Path) -> Option<Self> {
        let name = name(folder);
        if DEPENDENCIES.contains(&name)
            || name.ends_with(".egg-info")
            || folder.join("pyvenv.cfg").exists()
        {
            Some(Self::Dependencies)
        } else if name == "target" && folder.join("CACHEDIR.TAG").exists() {
            Some(Self::Cargo)
        } else {
            (CACHES.contains(&name) || name == ".git").then_some(Self::Cache)
        }
    }
}

/// The paths are from the top of the worktree.
#[derive(Debug, Default)]
pub(crate) struct Extras {
    dependencies: Vec<PathBuf>,
    cargo: Vec<PathBuf>,
    /// The files that a build made.
    output: Vec<PathBuf>,
    /// Object files whose source is not in the commit.
    pub orphans: Vec<PathBuf>,
    /// Other ignored files that the worker wrote.
    pub hidden: Vec<PathBuf>,
    /// Folders that it made, and that hold no file of the commit.
    pub folders: Vec<PathBuf>,
}

impl Extras {
    /// Looks through `root`, whose commit has `files`. What is older than the file `since` was given to the
    /// worker, by the setup or by `.worktreeinclude`, and a fresh checkout gets it too.
    pub(crate) fn find(
        root: &Path,
        files: &TreeFiles,
        warm: &[String],
        since: Option<&Path>,
    ) -> Self {
        let changed = |meta: fs::Metadata| (meta.ctime(), meta.ctime_nsec());
        let since = since.and_then(|it| it.metadata().ok()).map(changed);
        let by_stem = LazyCell::new(|| {
            let mut all = HashMap::<&str, Vec<&Path>>::new();
            files
                .paths()
                .for_each(|it| all.entry(stem(it)).or_default().push(it));
            all
        });
        let is_warm = |folder: &Path| {
            warm.iter()
                .any(|it| folder.ends_with(it.trim_start_matches("./")))
        };
        let is_output = |folder: &Path| {
            OUTPUT.contains(&name(folder))
                || name(folder).starts_with("cmake-build")
                || is_warm(folder)
        };

        let (mut found, mut walk) = (
            Self::default(),
            WalkDir::new(root)
                .min_depth(1)
                .sort_by_file_name()
                .into_iter(),
        );
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let (path, is_folder) = (
                entry.path().strip_prefix(root).unwrap_or(entry.path()),
                entry.file_type().is_dir(),
            );
            if is_folder && files.has_folder(path) {
                continue;
            }
            let is_known = files.has_file(path) || name(path) == ".git";
            let tool = (!is_known && entry.path().is_dir())
                .then(|| ToolFolder::of(entry.path()))
                .flatten();
            if is_known || tool.is_some() {
                let is_submodule = is_folder && files.has_file(path);
                found.dependencies.extend(
                    (is_submodule || tool == Some(ToolFolder::Dependencies))
                        .then(|| path.to_owned()),
                );
                found
                    .cargo
                    .extend((tool == Some(ToolFolder::Cargo)).then(|| path.to_owned()));
                is_folder.then(|| walk.skip_current_dir());
                continue;
            }
            let is_new = entry
                .metadata()
                .map_or(true, |it| Some(changed(it)) >= since);
            let is_in_output = path
                .ancestors()
                .skip(usize::from(!is_folder))
                .any(is_output);
            let is_object = matches!(ending(path), "o" | "obj" | "class");
            let is_built = if is_source(path) {
                let namesakes = by_stem.get(stem(path)).map_or(&[][..], Vec::as_slice);
                is_in_output && (path.ancestors().any(is_warm) || is_derived(root, path, namesakes))
            } else {
                is_in_output
                    || is_object
                    || matches!(ending(path), "a" | "so" | "d")
                    || is_program(entry.path())
            };
            if is_folder {
                let is_empty =
                    || fs::read_dir(entry.path()).is_ok_and(|mut it| it.next().is_none());
                let is_top = path
                    .parent()
                    .is_some_and(|it| it.as_os_str().is_empty() || files.has_folder(it));
                found.folders.extend(
                    (is_new && is_top && (!is_in_output || is_empty())).then(|| path.to_owned()),
                );
            } else if is_built {
                found.orphans.extend(
                    (is_object && !by_stem.contains_key(stem(path))).then(|| path.to_owned()),
                );
                found.output.push(path.to_owned());
            } else if is_new && (!is_by_product(path) || ending(path) == "lock") {
                found.hidden.push(path.to_owned());
            }
        }
        let filled = found
            .hidden
            .iter()
            .chain(&found.output)
            .flat_map(|it| it.ancestors());
        let filled = HashSet::<&Path>::from_iter(filled);
        found.folders.retain(|it| !filled.contains(it.as_path()));
        found
    }

    /// The topmost folders or files of build output, in which a deleted source may live on.
    pub(crate) fn output_places(&self) -> Vec<PathBuf> {
        let tops = self
            .output
            .iter()
            .chain(&self.cargo)
            .filter_map(|it| it.iter().next());
        let mut places = Vec::from_iter(tops.map(PathBuf::from));
        places.dedup();
        places
    }

    /// Gives the fresh checkout at `to` what it lacks of these, which lie in `from`.
    pub(crate) fn lend(&self, from: &Path, to: &Path, borrow: Borrow) -> Result<()> {
        // A submodule that the setup has not filled is an empty folder.
        let is_lacking = |it: &Path| {
            it.symlink_metadata().is_err()
                || fs::read_dir(it).is_ok_and(|mut it| it.next().is_none())
        };
        let is_wanted = |path: &&PathBuf| borrow != Borrow::Nothing && is_lacking(&to.join(path));
        for folder in self.dependencies.iter().filter(is_wanted) {
            // Links cost next to nothing, and a package manager replaces files rather than write in them.
            replicate(
                &from.join(folder),
                &to.join(folder),
                |it| it != ".git",
                |a, b| fs::hard_link(a, b),
            )?;
        }
        for folder in self.cargo.iter().filter(is_wanted) {
            // Cargo builds the project's own crates anew, as their sources are newer. The finished programs
            // stay behind, since a gate may run one without building it.
            let is_cached = |inner: &Path| match Vec::from_iter(inner.iter())[..] {
                [_, kind, ..] if borrow != Borrow::Output => {
                    kind == "deps" || kind == "build" || kind == ".fingerprint"
                }
                [_, kind, ..] => kind != "incremental",
                _ => true,
            };
            replicate(
                &from.join(folder),
                &to.join(folder),
                is_cached,
                copy_with_time,
            )?;
        }
        let mut output = self
            .output
            .iter()
            .filter(|_| borrow == Borrow::Output)
            .filter(is_wanted);
        output.try_for_each(|file| {
            replicate(&from.join(file), &to.join(file), |_| true, copy_with_time)
        })
    }
}

/// Whether a build made this source file, by copying or translating one of its `namesakes` or by bundling.
/// Any other in a build's folder was put there by hand.
fn is_derived(root: &Path, path: &Path, namesakes: &[&Path]) -> bool {
    let size = |it: &Path| root.join(it).metadata().ok().map(|it| it.len());
    let is_script = matches!(ending(path), "js" | "cjs" | "mjs" | "ts");
    let is_origin = |it: &&Path| match ending(it) {
        same if same == ending(path) => size(it) == size(path),
        _ => is_script || matches!(ending(path), "c" | "h"),
    };
    namesakes.iter().any(is_origin)
        || (is_script && path.iter().any(|it| it == "dist" || it == ".next"))
}

fn is_program(file: &Path) -> bool {
    let mut start = [0; 4];
    let is_executable = file
        .metadata()
        .is_ok_and(|it| it.is_file() && it.mode() & 0o100 != 0);
    is_executable
        && fs::File::open(file)
            .and_then(|mut it| std::io::Read::read_exact(&mut it, &mut start))
            .is_ok()
        && !start.starts_with(b"#!")
        && !start
            .iter()
            .all(|it| it.is_ascii_graphic() || it.is_ascii_whitespace())
}

/// With its old time, a build tool sees that the copy is older than the sources that were just checked out.
fn copy_with_time(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::copy(from, to)?;
    fs::File::open(to)?.set_modified(from.metadata()?.modified()?)
}

fn replicate(
    from: &Path,
    to: &Path,
    is_wanted: impl Fn(&Path) -> bool,
    copy: impl Fn(&Path, &Path) -> std::io::Result<()>,
) -> Result<()> {
    let inner = |entry: &walkdir::DirEntry| {
        entry
            .path()
            .strip_prefix(from)
            .unwrap_or("".as_ref())
            .to_owned()
    };
    to.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .at("make", to)?;
    let entries = WalkDir::new(from).follow_root_links(false).into_iter();
    for entry in entries.filter_entry(|it| is_wanted(&inner(it))).flatten() {
        let target = PathBuf::from_iter(to.join(inner(&entry)).components());
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir_all(&target),
            kind if kind.is_symlink() => {
                fs::read_link(entry.path()).and_then(|it| symlink(it, &target))
            }
            kind if kind.is_file() => copy(entry.path(), &target),
            _ => Ok(()),
        }
        .at("copy", entry.path())?;
    }
    Ok(())
}

/// The ignored files that the worker wrote, which the trash has to keep. `since` is as for [`Extras::find`].
pub(crate) fn hidden_files(worktree: &Worktree, warm: &[String], since: &Path) -> Vec<PathBuf> {
    // Whatever is wrong with the worktree, the removal reports it.
    let Ok(files) = worktree
        .state()
        .and_then(|it| worktree.checkout().files(&it.files))
    else {
        return Vec::new();
    };
    let is_small = |path: &PathBuf| {
        let meta = worktree.path().join(path).symlink_metadata();
        meta.is_ok_and(|it| (it.is_file() || it.is_symlink()) && it.len() <= LARGEST_SAVED)
    };
    let hidden = Extras::find(worktree.path(), &files, warm, Some(since)).hidden;
    hidden
        .into_iter()
        .filter(is_small)
        .take(MOST_SAVED)
        .collect()
}
