//! Which folders hold build output and dependencies, by the ignore files as they are now. It starts
//! no process, so that it can answer for each write of a build.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Checkout;
use crate::patterns::Patterns;

/// Nobody keeps work in these.
const CACHES: [&str; 5] = [
    "__pycache__",
    "node_modules",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
];
/// Without git, nothing says what is output, so these are taken for it as well.
const OUTPUT: [&str; 8] = [
    "target", "dist", ".venv", "venv", ".tox", ".next", ".gradle", ".cache",
];

/// Both lists, in gitignore syntax.
pub(crate) fn usual_output() -> String {
    CACHES
        .iter()
        .chain(&OUTPUT)
        .flat_map(|name| [name, "/\n"])
        .collect()
}

/// The ignored folders of a working tree, or of a folder without git.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct IgnoredFolders {
    top: PathBuf,
    /// The ignore files that apply from the top, strongest first. None without git.
    excludes: Vec<PathBuf>,
    #[serde(skip)]
    read: HashMap<PathBuf, (Option<SystemTime>, Patterns)>,
}

impl IgnoredFolders {
    /// For the folder `top`, which is a working tree of `repository` if there is one.
    pub fn new(top: &Path, repository: Option<&Checkout>) -> Self {
        Self {
            top: top.to_owned(),
            excludes: repository.map(Checkout::exclude_files).unwrap_or_default(),
            read: HashMap::new(),
        }
    }

    /// Whether an absolute path is an ignored folder, or lies in one. A file that is ignored by
    /// itself does not count, but one under a rule such as `build/*` does.
    pub fn hold(&mut self, path: &Path, is_folder: bool) -> bool {
        let Ok(inner) = path.strip_prefix(&self.top) else {
            return false;
        };
        let mut folders = Vec::from_iter(inner.ancestors().skip(usize::from(!is_folder)));
        folders.pop();
        folders.iter().rev().any(|folder| {
            self.is_output(folder)
                || self.ignores(folder, true)
                || (self.ignores(&folder.join("\u{1}"), false)
                    && inner.ancestors().any(|below| {
                        let is_folder = is_folder || below != inner;
                        below.parent() == Some(folder) && self.ignores(below, is_folder)
                    }))
                || (*folder == inner && self.ignores(&folder.join("\u{1}"), false))
        })
    }

    fn is_output(&self, folder: &Path) -> bool {
        let name = folder
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default();
        let of_cargo = || self.top.join(folder).with_file_name("Cargo.toml").exists();
        CACHES.contains(&name)
            || (self.excludes.is_empty() && OUTPUT.contains(&name))
            || (name == "target" && of_cargo())
    }

    /// The nearest ignore file that has a say decides.
    fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        let nested = path.ancestors().skip(1);
        let nested = nested.map(|above| (self.top.join(above).join(".gitignore"), above));
        let shared = self
            .excludes
            .iter()
            .map(|file| (file.clone(), Path::new("")));
        let files = Vec::from_iter(nested.chain(shared));
        let said = files.into_iter().find_map(|(file, above)| {
            self.patterns(file)?
                .decide(path.strip_prefix(above).ok()?, is_folder)
        });
        said == Some(true)
    }

    fn patterns(&mut self, file: PathBuf) -> Option<&Patterns> {
        let changed = file
            .metadata()
            .ok()
            .filter(|it| it.is_file())?
            .modified()
            .ok();
        if self.read.get(&file).is_none_or(|known| known.0 != changed) {
            let patterns = Patterns::parse(&fs::read(&file).ok()?);
            self.read.insert(file.clone(), (changed, patterns));
        }
        Some(&self.read[&file].1)
    }
}
