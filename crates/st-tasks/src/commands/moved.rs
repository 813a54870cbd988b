//! A project that has been moved or renamed takes its runs, worktrees and facts along.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;
use st_graph::{Change, View};
use st_worktree::Checkout;

use super::caller::{Caller, Place};
use crate::model::{IoContext, Result};
use crate::services::Services;
use crate::store::{Run, facts, runs};
use crate::sys::{Home, folder_identity};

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

/// Old and new beginnings of paths. The first that fits counts.
struct Moves(Vec<(PathBuf, PathBuf)>);

impl Moves {
    fn apply(&self, value: &mut Value) {
        for item in value.as_array_mut().into_iter().flatten() {
            self.apply(item);
        }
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

/// If the caller's project was moved here, rewrites its stored paths to the new place.
pub(crate) fn follow_move(services: &Services, caller: &mut Caller) -> Result<()> {
    if services.is_in_worker() {
        return Ok(());
    }
    let Some((old, new)) = services
        .store
        .read(|view| find_moved_project(services, caller, view))?
    else {
        return Ok(());
    };
    let runs = services.store.read(|view| runs::runs_of(view, &old))?;
    let mut moves = Moves(vec![(old.clone(), new.key.clone())]);
    let checkout = match Checkout::discover(&new.root)? {
        Some(checkout) => checkout,
        None => move_shadow(&services.home, &old, &new.root, &mut moves)?,
    };
    if let (Some(old), Some(new), true) = (old.parent(), new.key.parent(), old.ends_with(".git")) {
        moves.0.push((old.into(), new.into()));
    }
    if checkout.common_dir().exists() {
        checkout.relink()?;
    }
    services.store.write(|change| {
        let Some(project) = change.find(&runs::project_subject(&old))? else {
            return Ok(());
        };
        // An earlier project at the new path, whose runs have all been removed.
        if let Some(empty) = change.find(&runs::project_subject(&new.key))? {
            change.remove(empty.id)?;
        }
        change.rename(project.id, &runs::project_subject(&new.key))?;
        change.set_field(project.id, "identity", &folder_identity(&new.key))?;
        let [before, after] = [&old, &new.key].map(|it| facts::prefix_of(it));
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
    caller.place = new;
    Ok(())
}

/// The key of a project that is no longer in its place, and the place around the caller where it is now.
fn find_moved_project(
    services: &Services,
    caller: &Caller,
    view: &View<'_>,
) -> Result<Option<(PathBuf, Place)>> {
    if runs::is_project(view, &caller.place.key)? {
        return Ok(None);
    }
    let is_git = caller.place.key != caller.place.root;
    let above = caller.place.root.ancestors().skip(1).filter(|_| !is_git);
    let above = above.map(|dir| Place {
        key: dir.into(),
        root: dir.into(),
    });
    let places = Vec::from_iter([caller.place.clone()].into_iter().chain(above));
    for project in view.list("project/")? {
        let old = PathBuf::from(&project.name["project/".len()..]);
        if old.try_exists().unwrap_or(true) {
            continue;
        }
        let known: Option<(u64, SystemTime)> = view.field(project.id, "identity")?.flatten();
        let same = places
            .iter()
            .find(|it| known.is_some() && folder_identity(&it.key) == known);
        let linked =
            (is_git && has_worktree_of(services, caller, view, &old)).then_some(&caller.place);
        if let Some(place) = same.or(linked) {
            return Ok(Some((old, place.clone())));
        }
    }
    Ok(None)
}

/// A repository that came from another disk is known by the worktrees that it still lists.
fn has_worktree_of(services: &Services, caller: &Caller, view: &View<'_>, old: &Path) -> bool {
    let checkout = Checkout::discover(&caller.place.root).ok().flatten();
    let run_of = |tree: &PathBuf| {
        let name = tree
            .strip_prefix(services.home.worktrees())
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

/// A shadow's path derives from that of its folder, so it has to move too.
fn move_shadow(home: &Home, old: &Path, root: &Path, moves: &mut Moves) -> Result<Checkout> {
    let shadow = Checkout::shadow(root, home.root())?;
    for (from, to) in shadow.shadow_moves_from(old) {
        if from.exists() {
            fs::rename(&from, &to).at("move", &from)?;
        }
        moves.0.insert(0, (from, to));
    }
    Ok(shadow)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_move_rewrites_only_the_paths_inside_the_project() {
        let record = |at: &str| json!({ "root": at, "trees": [{ "dir": format!("{at}/src") }], "top": "/older", "summary": "/old" });
        let mut value = record("/old");
        Moves(vec![("/old".into(), "/new".into())]).apply(&mut value);
        assert_eq!(value, record("/new"));
    }
}
