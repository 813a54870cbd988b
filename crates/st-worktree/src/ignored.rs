//! What the ignore files say. [`IgnoredFolders::contains`] starts no process, so that it can answer for each
//! write of a build.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::patterns::Patterns;
use crate::{Checkout, Result, Worktree, git, os};

/// Folders that always count as ignored, since only tools write in them.
const CACHES: [&str; 5] = [
    "__pycache__",
    "node_modules",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
];
/// Usual names of build output. They count as ignored only in a folder without git.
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
    /// The ignore files outside the working tree, highest precedence first. Empty without git.
    excludes: Vec<PathBuf>,
    /// The ignore files that count as they were, whatever they say now.
    #[serde(default)]
    frozen: BTreeMap<String, String>,
    /// The tracked files in ignored folders, relative to `top`. Git does not ignore those.
    #[serde(default)]
    tracked: BTreeSet<PathBuf>,
    #[serde(skip)]
    read: HashMap<PathBuf, (Option<SystemTime>, Patterns)>,
}

impl IgnoredFolders {
    /// For the folder `top`, which is a working tree of `repository` if there is one.
    pub fn new(top: &Path, repository: Option<&Checkout>) -> Self {
        Self {
            top: top.to_owned(),
            excludes: repository.map(Checkout::exclude_files).unwrap_or_default(),
            frozen: BTreeMap::new(),
            tracked: BTreeSet::new(),
            read: HashMap::new(),
        }
    }

    /// Makes later edits count for nothing: in the ignore files outside the working tree, and in each `.gitignore`
    /// that `is_editable`. Those are looked for in the folders that `may_hold` one. A file that is frozen stays so.
    pub fn freeze(
        &mut self,
        is_editable: impl Fn(&Path) -> bool,
        may_hold: impl Fn(&Path) -> bool,
    ) {
        let (mut files, mut open) = (self.excludes.clone(), vec![self.top.clone()]);
        while let Some(folder) = open.pop() {
            files.extend(Some(folder.join(".gitignore")).filter(|it| is_editable(it)));
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let (path, is_folder) =
                    (entry.path(), entry.file_type().is_ok_and(|it| it.is_dir()));
                if is_folder
                    && !path.ends_with(".git")
                    && may_hold(&path)
                    && !self.contains(&path, true)
                {
                    open.push(path);
                }
            }
        }
        for file in files {
            let text =
                || String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
            self.frozen
                .entry(file.to_string_lossy().into())
                .or_insert_with(text);
        }
        self.read.clear();
    }

    /// Makes an exception of the files that git tracks now, beside those that it did at an earlier call.
    pub fn except_tracked(&mut self) -> Result<()> {
        let Some(checkout) = Checkout::open(&self.top)? else {
            return Ok(());
        };
        let git = checkout.git().with_users_settings();
        let usual = CACHES
            .iter()
            .chain(&["target"])
            .map(|it| format!("--exclude={it}/"));
        let call = git
            .call("ls-files")
            .args(["-z", "--cached", "--ignored", "--exclude-standard"]);
        // JSON can hold only text, so paths are compared as that.
        let paths = call.args(usual).paths()?.into_iter();
        self.tracked
            .extend(paths.map(|it| PathBuf::from(&*it.to_string_lossy())));
        Ok(())
    }

    /// Whether an absolute path is an ignored folder, or lies in one. A file that is ignored by
    /// itself does not count, but one under a rule such as `build/*` does. Nor does a file that is an
    /// [exception](Self::except_tracked), or a folder above one.
    pub fn contains(&mut self, path: &Path, is_folder: bool) -> bool {
        let Ok(inner) = path.strip_prefix(&self.top) else {
            return false;
        };
        let text = PathBuf::from(&*inner.to_string_lossy());
        let next = self.tracked.range::<PathBuf, _>(&text..).next();
        if next.is_some_and(|tracked| tracked.starts_with(&text)) {
            return false;
        }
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

    /// The nearest ignore file with a matching pattern decides.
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
        if let Some(text) = self.frozen.get(&*file.to_string_lossy()) {
            let parse = || (None, Patterns::parse(text.as_bytes()));
            return Some(&self.read.entry(file).or_insert_with(parse).1);
        }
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

impl Worktree {
    /// For each of `paths` that git ignores, the rule that says so, such as `.gitignore:3: *.gen.py`.
    pub fn ignore_rules(&self, paths: &[PathBuf]) -> Result<HashMap<PathBuf, String>> {
        let git = self.open()?.git();
        let call = git.call("check-ignore").arg("--verbose").input_paths(paths);
        let (_, output) = call.yes_or_no()?;
        let fields = Vec::from_iter(git::fields(&output));
        let rule = |[file, line, pattern, path]: &[&[u8]; 4]| {
            let [file, line, pattern] = [file, line, pattern].map(|it| git::text(it));
            let is_ignored = !pattern.starts_with('!');
            is_ignored.then(|| (os::path_from(path), format!("{file}:{line}: {pattern}")))
        };
        Ok(fields.as_chunks().0.iter().filter_map(rule).collect())
    }
}
