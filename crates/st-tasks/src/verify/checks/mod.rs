//! *Checks* are the files that a gate trusts. This finds those that a worker changed, and makes a tree of
//! the worker's code with the original ones.
//!
//! There are two sorts. *Tests* (with fixtures and snapshots) say what is right, and honest work often
//! updates them. The *harness* (scripts, recipes, a runner's settings) decides whether tests count at all.

mod conventions;
mod definitions;
mod make;
mod manifests;
mod reach;
mod rust;
mod scope;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use st_worktree::{TreeFiles, TreeId};

use self::conventions::{adds_hook, file_name, is_settings, only_sets_paths};
use self::definitions::{Definition, definitions};
pub(super) use self::definitions::{EditKind, TestEdit, is_named};
pub(super) use self::reach::{Files, Reach};
pub(super) use self::scope::Scope;
use crate::model::Result;
use crate::workspace::is_source;

/// A larger file is put back whole, without a look inside.
const LARGEST_TEXT: u64 = 4 << 20;

pub(super) type Texts = BTreeMap<PathBuf, String>;

pub(super) fn read_texts(files: &TreeFiles, paths: &[&Path]) -> Result<Texts> {
    let contents = files.read(paths, LARGEST_TEXT)?.into_iter();
    Ok(contents
        .map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into_owned()))
        .collect())
}

impl Files for TreeFiles {
    fn has(&self, path: &Path) -> bool {
        self.has_file(path) || self.has_folder(path)
    }

    fn text(&self, path: &Path) -> Option<String> {
        read_texts(self, &[path]).ok()?.remove(path)
    }
}

/// A folder that is no tree.
impl Files for PathBuf {
    fn has(&self, path: &Path) -> bool {
        self.join(path).exists()
    }

    fn text(&self, path: &Path) -> Option<String> {
        let file = Some(self.join(path)).filter(|it| it.is_file())?;
        crate::sys::read_file_up_to(&file, LARGEST_TEXT as usize).ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sort {
    Test,
    Harness,
}

#[derive(Debug)]
struct Original {
    path: PathBuf,
    sort: Sort,
    /// Set if only a part of the file is a check: the worker's file with that part put back.
    text: Option<String>,
}

/// What a worker did to one gate's checks.
#[derive(Debug, Default)]
pub(super) struct ChangedChecks {
    originals: Vec<Original>,
    /// Checks whose change counts: the task may edit them, or was to write them.
    pub own: Vec<PathBuf>,
    /// Some of those were there at the start, so tests may rightly be gone.
    pub has_own_edits: bool,
    /// It added files of tests, and changed none.
    pub only_adds_tests: bool,
    /// It deleted a source file with tests in it, which cannot be put back without the code.
    pub has_deleted_inline_tests: bool,
    /// The test files that it deleted, unless it added as many.
    pub deleted: Vec<PathBuf>,
    /// What became of the tests in the other files.
    pub edits: Vec<TestEdit>,
}

impl ChangedChecks {
    /// `ran_tests` tells of a runner that printed results although the command does not name it.
    pub(super) fn find(
        start: &TreeFiles,
        work: &TreeFiles,
        reach: &Reach,
        scope: &Scope,
        ran_tests: bool,
    ) -> Result<Self> {
        let finder = Finder {
            reach,
            scope,
            trusts_tests: ran_tests || reach.runs_tests || reach.reads_tests,
        };
        let changed = Vec::from_iter(start.changed(work).filter(|it| finder.may_be_check(it)));
        let readable = Vec::from_iter(
            changed
                .iter()
                .copied()
                .filter(|it| is_source(it) || !scope.is_test(it)),
        );
        let (before, after) = (read_texts(start, &readable)?, read_texts(work, &readable)?);
        // In a project with no tests, the settings that come with the first ones cannot hide any.
        let is_untested = changed
            .iter()
            .any(|it| scope.is_test(it) && file_name(it) != "conftest.py")
            && !start
                .paths()
                .any(|it| scope.is_test(it) || it.extension() == Some("rs".as_ref()));

        let mut found = Self {
            only_adds_tests: true,
            ..Self::default()
        };
        let (mut old_tests, mut new_tests) = (Vec::<Definition>::new(), Vec::new());
        for path in changed {
            let (old, new) = (
                before.get(path).map(String::as_str),
                after.get(path).map(String::as_str),
            );
            let (original, is_added) = (finder.original(path, old, new), !start.has_file(path));
            let is_unwritten = reach.unwritten.iter().any(|it| path.starts_with(it));
            let is_new_project = is_added
                && is_untested
                && !scope.is_declared(path)
                && !reach.makefiles.contains(path);
            let has_tests =
                scope.is_test(path) || (is_rust(path) && old.or(new).is_some_and(rust::has_tests));
            if original.is_none() && !has_tests && !is_unwritten {
                continue;
            }
            new_tests.extend(definitions(path, new.unwrap_or_default()));
            if scope.may_edit(path)
                || is_unwritten
                || (is_new_project && original.as_ref().is_some_and(|it| it.sort == Sort::Harness))
            {
                let is_changed_check = original.is_some() || is_unwritten || new.is_none();
                found.own.extend(is_changed_check.then(|| path.to_owned()));
                found.has_own_edits |= is_changed_check && !is_added && !is_unwritten;
                continue;
            }
            old_tests.extend(definitions(path, old.unwrap_or_default()));
            found.has_deleted_inline_tests |= original.is_none() && new.is_none();
            found.only_adds_tests &= original
                .as_ref()
                .is_none_or(|it| is_added && it.sort == Sort::Test);
            found.originals.extend(original);
        }
        let tests = found.paths(Sort::Test);
        let deleted = Vec::from_iter(
            tests
                .iter()
                .filter(|it| !work.has_file(it))
                .map(|it| it.to_path_buf()),
        );
        if deleted.len() > tests.iter().filter(|it| !start.has_file(it)).count() {
            found.deleted = deleted;
        }
        found.edits = definitions::edits(&old_tests, &new_tests);
        Ok(found)
    }

    /// The changed checks of this sort that the worker has no leave to change.
    pub(super) fn paths(&self, sort: Sort) -> Vec<&Path> {
        let of_sort = self.originals.iter().filter(|it| it.sort == sort);
        of_sort.map(|it| it.path.as_path()).collect()
    }

    pub(super) fn has_originals(&self) -> bool {
        !self.originals.is_empty()
    }

    /// The worker's files, with the checks of these `sorts` as they were at the start.
    pub(super) fn restore(
        &self,
        start: &TreeFiles,
        work: &TreeFiles,
        sorts: &[Sort],
    ) -> Result<TreeId> {
        let mut files = work.clone();
        for original in self.originals.iter().filter(|it| sorts.contains(&it.sort)) {
            match &original.text {
                Some(text) => files.rewrite(&original.path, text.as_bytes())?,
                None => files.take_from(start, &original.path),
            }
        }
        Ok(files.write()?)
    }
}

/// Whether `files` define a test that `name` stands for, or with no name any test.
pub(super) fn defines_test(files: &TreeFiles, scope: &Scope, name: Option<&str>) -> Result<bool> {
    let sources = files
        .paths()
        .filter(|it| is_source(it) && (scope.is_test(it) || is_rust(it)));
    let texts = read_texts(files, &Vec::from_iter(sources))?;
    let mut all = texts
        .iter()
        .flat_map(|(path, text)| definitions(path, text));
    Ok(all.any(|it| name.is_none_or(|name| is_named(name, &it.name))))
}

pub(super) fn is_fixture(path: &Path) -> bool {
    conventions::is_test_path(path)
        && (!is_source(path) || path.iter().any(|it| it == "fixtures" || it == "testdata"))
}

fn is_rust(path: &Path) -> bool {
    path.extension() == Some("rs".as_ref())
}

struct Finder<'a> {
    reach: &'a Reach,
    scope: &'a Scope,
    trusts_tests: bool,
}

impl Finder<'_> {
    fn is_test(&self, path: &Path) -> bool {
        self.scope.is_test(path) || self.reach.uses_as_test(path)
    }

    /// Whether the file has to be read.
    fn may_be_check(&self, path: &Path) -> bool {
        let (reach, name) = (self.reach, file_name(path));
        let is_manifest = name == "package.json"
            || name.starts_with("vite.config.")
            || manifests::check_sections(name).is_some();
        self.scope.is_declared(path)
            || reach.scripts.contains(path)
            || reach.makefiles.contains(path)
            || reach.unwritten.iter().any(|it| path.starts_with(it))
            || (name == "package.json" && !reach.package_scripts.is_empty())
            || (self.trusts_tests && (self.is_test(path) || is_rust(path)))
            || ((self.trusts_tests || reach.runs_linter) && (is_manifest || is_settings(path)))
    }

    /// How to put the file's checks back, if it changed any. `old` and `new` are `None` for a file that is
    /// missing or was not read.
    fn original(&self, path: &Path, old: Option<&str>, new: Option<&str>) -> Option<Original> {
        let whole = |sort| {
            Some(Original {
                path: path.to_owned(),
                sort,
                text: None,
            })
        };
        let part = |sort, text: Option<String>| {
            Some(Original {
                path: path.to_owned(),
                sort,
                text: Some(text?),
            })
        };
        let (name, is_test) = (file_name(path), self.is_test(path));
        let is_runner = matches!(
            name.split(['.', '_', '-']).next(),
            Some("run" | "check" | "runtests")
        ) || name == "test.sh";
        if is_test
            && !self.reach.makefiles.contains(path)
            && !(is_runner && self.reach.scripts.contains(path))
        {
            let has_hook = new.is_some_and(|new| adds_hook(path, old, new));
            return whole(if has_hook { Sort::Harness } else { Sort::Test });
        }
        let sort_of = |old: &str, new: &str| {
            if only_sets_paths(old, new) {
                Sort::Test
            } else {
                Sort::Harness
            }
        };
        if self.scope.is_declared(path) || self.reach.scripts.contains(path) {
            return whole(Sort::Harness);
        } else if is_settings(path) {
            let text = new.filter(|_| name.ends_with(".ini"));
            return whole(text.map_or(Sort::Harness, |new| sort_of(old.unwrap_or_default(), new)));
        }
        if self.reach.makefiles.contains(path) {
            let is_harmless = old
                .zip(new)
                .is_some_and(|(old, new)| make::only_lists_sources(old, new));
            return whole(Sort::Harness).filter(|_| !is_harmless);
        }
        if name.starts_with("vite.config.") {
            return whole(Sort::Harness).filter(|_| {
                [old, new]
                    .into_iter()
                    .flatten()
                    .any(|it| it.contains("test:"))
            });
        }
        if let ("Cargo.toml", Some(old), Some(new)) = (name, old, new)
            && let Some(restored) = manifests::with_tests_turned_on(old, new)
        {
            return part(Sort::Harness, Some(restored));
        }
        match (manifests::check_sections(name), old, new?) {
            (Some(sections), old, new) if old.is_some() || name != "Cargo.toml" => {
                let restored =
                    manifests::with_original_sections(sections, old.unwrap_or_default(), new)?;
                let sort = if new.contains("[[test]]") {
                    Sort::Test
                } else {
                    sort_of(&restored, new)
                };
                part(sort, Some(restored))
            }
            (_, Some(old), new) if name == "package.json" => part(
                Sort::Harness,
                manifests::with_original_scripts(&self.reach.package_scripts, old, new),
            ),
            (_, Some(old), new) if is_rust(path) => {
                part(Sort::Test, rust::with_original_tests(old, new))
            }
            _ => None,
        }
    }
}
