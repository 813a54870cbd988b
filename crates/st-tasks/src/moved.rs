//! A project that has been moved or renamed takes its runs, worktrees and facts along.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;
use st_graph::{Change, View};
use st_worktree::Checkout;

use crate::error::{Doing, Result};
use crate::project::{Place, Project};
use crate::runs::{self, Run};

/// The keys under which the stored types have a path of the project's.
const PATHS: [&str; 7] = [
    "common_dir",
    "dir",
    "git_dir",
    "parked",
    "project",
    "root",
    "top",
];

/// What a folder keeps when it is renamed, and no later one has.
pub(crate) fn identity(folder: &Path) -> Option<(u64, SystemTime)> {
    let folder = folder.metadata().ok()?;
    Some((folder.ino(), folder.created().ok()?))
}

/// Old and new beginnings of paths. The first that fits counts.
struct Moves(Vec<(PathBuf, PathBuf)>);

impl Moves {
    fn apply(&self, value: &mut Value) {
        for (key, value) in value.as_object_mut().into_iter().flatten() {
            let path = value
                .as_str()
                .filter(|_| PATHS.contains(&key.as_str()))
                .map(Path::new);
            let moved =
                |(old, new): &(PathBuf, PathBuf)| Some(new.join(path?.strip_prefix(old).ok()?));
            match self.0.iter().find_map(moved) {
                Some(path) => {
                    *value = PathBuf::from_iter(path.components())
                        .to_string_lossy()
                        .into()
                }
                None => self.apply(value),
            }
        }
    }

    fn rewrite(&self, change: &Change<'_>, prefix: &str) -> Result<()> {
        for subject in change.list(prefix)? {
            for field in ["run", "spec", "worker", "item", "errand"] {
                if let Some(mut value) = change.field::<Value>(subject.id, field)? {
                    self.apply(&mut value);
                    change.set_field(subject.id, field, &value)?;
                }
            }
        }
        Ok(())
    }
}

impl Project {
    /// Has the project around the caller take over from the one that it used to be, if there is one.
    pub(crate) fn follow_move(&mut self) -> Result<()> {
        if self.caller.is_some() {
            return Ok(());
        }
        let Some((old, new)) = self.store.read(|view| self.earlier_self(view))? else {
            return Ok(());
        };
        let runs = self.store.read(|view| runs::runs_of(view, &old))?;
        let mut moves = Moves(vec![(old.clone(), new.key.clone())]);
        let checkout = match Checkout::discover(&new.root)? {
            Some(checkout) => checkout,
            None => self.move_shadow(&old, &new.root, &mut moves)?,
        };
        if let (Some(old), Some(new), true) =
            (old.parent(), new.key.parent(), old.ends_with(".git"))
        {
            moves.0.push((old.into(), new.into()));
        }
        if checkout.common_dir().exists() {
            checkout.relink()?;
        }
        self.store.write(|change| {
            let Some(project) = change.find(&runs::project_subject(&old))? else {
                return Ok(());
            };
            // One whose runs have all been removed.
            if let Some(empty) = change.find(&runs::project_subject(&new.key))? {
                change.remove(empty.id)?;
            }
            change.rename(project.id, &runs::project_subject(&new.key))?;
            change.set_field(project.id, "identity", &identity(&new.key))?;
            let [before, after] = [&old, &new.key].map(|it| crate::facts::prefix_of(it));
            for fact in change.list(&before)? {
                let name = fact.name.replacen(&before, &after, 1);
                change
                    .find(&name)?
                    .map_or(Ok(()), |stale| change.remove(stale.id))?;
                change.rename(fact.id, &name)?;
            }
            let tasks = runs
                .iter()
                .flat_map(|run| ["task", "worker"].map(|kind| format!("{kind}/{}/", run.name)));
            let rest = ["run/", "trash/", "errand/"].map(String::from);
            tasks
                .chain(rest)
                .try_for_each(|prefix| moves.rewrite(change, &prefix))
        })?;
        self.place = new;
        Ok(())
    }

    /// The key of a project that is no longer in its place, and the place around the caller where it is now.
    fn earlier_self(&self, view: &View<'_>) -> Result<Option<(PathBuf, Place)>> {
        if runs::is_project(view, &self.place.key)? {
            return Ok(None);
        }
        let is_git = self.place.key != self.place.root;
        let above = self.place.root.ancestors().skip(1).filter(|_| !is_git);
        let above = above.map(|dir| Place {
            key: dir.into(),
            root: dir.into(),
        });
        let places = Vec::from_iter([self.place.clone()].into_iter().chain(above));
        for project in view.list("project/")? {
            let old = PathBuf::from(&project.name["project/".len()..]);
            if old.try_exists().unwrap_or(true) {
                continue;
            }
            let known: Option<(u64, SystemTime)> = view.field(project.id, "identity")?.flatten();
            let same = places
                .iter()
                .find(|it| known.is_some() && identity(&it.key) == known);
            let linked = (is_git && self.has_worktree_of(view, &old)).then_some(&self.place);
            if let Some(place) = same.or(linked) {
                return Ok(Some((old, place.clone())));
            }
        }
        Ok(None)
    }

    /// A repository that came from another disk is known by the worktrees that it still lists.
    fn has_worktree_of(&self, view: &View<'_>, old: &Path) -> bool {
        let checkout = Checkout::discover(&self.place.root).ok().flatten();
        let run_of = |tree: &PathBuf| {
            let name = tree
                .strip_prefix(self.home.worktrees())
                .ok()?
                .iter()
                .next()?;
            Run::named(view, &name.to_str()?.parse().ok()?).ok()
        };
        let trees = checkout.map(|it| it.working_trees()).unwrap_or_default();
        trees
            .iter()
            .filter_map(run_of)
            .any(|run| run.record.project == old)
    }

    /// A shadow is named after its folder.
    fn move_shadow(&self, old: &Path, root: &Path, moves: &mut Moves) -> Result<Checkout> {
        let shadow = Checkout::shadow(root, self.home.root())?;
        for (from, to) in shadow.places_if_at(old) {
            if from.exists() {
                fs::rename(&from, &to).at("move", &from)?;
            }
            moves.0.insert(0, (from, to));
        }
        Ok(shadow)
    }
}
