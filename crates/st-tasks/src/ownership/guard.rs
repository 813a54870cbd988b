//! The second layer: what the write guard allows. Tools write through temporary files and git
//! rewrites whole trees, so this is more than matching a pattern.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Instant, SystemTime};

use st_agents::guard as write_guard;
use st_agents::guard::{Action, Attempt, Policy};

use super::bounds::{Bounds, Zone};
use super::hard_links::HardLinks;
use super::recorder::{GuardEvent, Recorder};
use crate::model::{Error, IoContext, Result};
use crate::services::GUARD_COMMAND;
use crate::sys::Home;

/// Git's commands that bring a working tree in line with commits. What they leave changed is for
/// the audit to judge.
const CHECKOUTS: &str = "checkout checkout--worker checkout-index cherry-pick clean merge merge-octopus \
    merge-recursive pull read-tree rebase reset restore revert sparse-checkout stash submodule--helper switch bisect";

/// Codex's sandbox makes these as empty folders for each command, and removes them again.
const MOUNT_POINTS: [&str; 4] = [".agents", ".aws", ".codex", ".git"];

const TEMPORARY_ENDINGS: [&str; 10] = [
    "bak", "new", "old", "orig", "out", "part", "rej", "swo", "swp", "swx",
];

/// Runs an agent under the write guard, for a process that was started with
/// [`crate::GUARD_COMMAND`]. Pass it the further arguments, and exit with the code that it gives.
pub fn guard(args: &[OsString]) -> Result<u8> {
    let (file, argv) = args.split_first().ok_or(Error::NotAWorker)?;
    let mut policy = GuardPolicy::new(file.into())?;
    let Some((program, args)) = argv.split_first() else {
        write_guard::take_over(&mut policy)?;
        return Ok(0);
    };
    let mut program = Command::new(program);
    program.args(args);
    let mut successor = Command::new(std::env::current_exe().doing("find the st program")?);
    successor.arg(GUARD_COMMAND).arg(file);
    let status = write_guard::run(program, &mut policy, successor)?;
    drop(policy);
    Ok(write_guard::forward_status(status))
}

struct GuardPolicy {
    file: PathBuf,
    version: Option<(u64, i64, i64)>,
    bounds: Bounds,
    /// The temporary files and folders that this worker has made at paths that it does not own.
    /// Once it has tried to remove or move one, the file's identity is kept, so that another
    /// worker's later file at that path is not taken for its own.
    temporary_files: HashMap<PathBuf, Option<Identity>>,
    links: HardLinks,
    recorder: Recorder,
    told: Told,
}

/// The refusals that have been explained in the last second. A tool may try one path many times, and an `rm -r` is
/// refused once for each file.
#[derive(Default)]
struct Told {
    since: Option<Instant>,
    paths: HashSet<PathBuf>,
}

impl Told {
    const MOST: usize = 10;

    fn is_news(&mut self, path: &Path) -> bool {
        if self
            .since
            .is_none_or(|since| since.elapsed().as_secs() >= 1)
        {
            (self.since, self.paths) = (Some(Instant::now()), HashSet::new());
        }
        self.paths.len() < Self::MOST && self.paths.insert(path.to_owned())
    }
}

/// The error is the path that stands in the way.
type Decision = Result<(), PathBuf>;

impl Policy for GuardPolicy {
    fn allows(&mut self, attempt: &Attempt) -> bool {
        self.refresh();
        let bounds = &mut self.bounds;
        if bounds.own_worktree
            && bounds.zone(&attempt.path, false) == Zone::Foreign
            && is_checkout(attempt)
        {
            return true;
        }
        let Err(path) = self.decide(&attempt.action, &attempt.path) else {
            return true;
        };
        // "Permission denied" alone sends an agent looking for a way around it.
        if self.told.is_news(&path) {
            attempt.tell(&self.bounds.explain(&path));
        }
        self.recorder.note(GuardEvent::Refused(path));
        false
    }

    fn unguarded(&mut self, why: &str) {
        if !self.bounds.owns.is_empty() {
            self.recorder.note(GuardEvent::Unguarded(why.to_owned()));
            self.recorder.flush();
        }
    }
}

type Identity = (u64, Option<SystemTime>);

fn identity(path: &Path) -> Option<Identity> {
    let file = path.symlink_metadata().ok()?;
    Some((file.ino(), file.created().ok()))
}

fn version(file: &Path) -> Option<(u64, i64, i64)> {
    let file = file.metadata().ok()?;
    Some((file.ino(), file.ctime(), file.ctime_nsec()))
}

impl GuardPolicy {
    fn new(file: PathBuf) -> Result<Self> {
        let (version, bounds) = (version(&file), Bounds::load(&file)?);
        Ok(Self {
            temporary_files: bounds
                .temporary_files
                .iter()
                .map(|path| (path.clone(), None))
                .collect(),
            links: HardLinks::default(),
            recorder: Recorder::new(&bounds),
            told: Told::default(),
            file,
            version,
            bounds,
        })
    }

    /// If the file is gone, the bounds stay as they were.
    fn refresh(&mut self) {
        let now = version(&self.file);
        if now != self.version
            && let Ok(bounds) = Bounds::load(&self.file)
        {
            (self.version, self.bounds, self.links) = (now, bounds, HardLinks::default());
        }
    }

    fn decide(&mut self, action: &Action, path: &Path) -> Decision {
        if self.bounds.owned.is_everything() && !self.bounds.own_worktree {
            return Ok(());
        }
        let found = path.symlink_metadata().ok();
        let is_folder = found.as_ref().is_some_and(|it| it.is_dir());
        match action {
            Action::MakeFolder | Action::Remove
                if MOUNT_POINTS
                    .iter()
                    .any(|name| path == self.bounds.dir.join(name))
                    && (is_folder || found.is_none()) =>
            {
                Ok(())
            }
            Action::MakeFolder => self.check_create(path, true),
            Action::Write if found.is_none() => self.check_create(path, false),
            // The kernel has a better error for these.
            Action::Write if is_folder => Ok(()),
            _ if found.is_none() => Ok(()),
            Action::Remove => {
                self.check_remove(path, is_folder)?;
                self.pin_identity(path);
                Ok(())
            }
            Action::MoveTo(to) => {
                self.check_move(path, to, is_folder)?;
                self.links.note_name(path, to);
                self.pin_identity(path);
                Ok(())
            }
            Action::LinkAs(to) => {
                self.check_change(path, false)?;
                self.check_replace(to, false)?;
                self.links.note_name(path, to);
                Ok(())
            }
            _ => {
                self.check_change(path, is_folder)?;
                // Package managers link thousands of files into place, and then set their modes.
                if *action == Action::Alter && self.bounds.zone(path, is_folder) == Zone::Free {
                    return Ok(());
                }
                let other = self.links.forbidden(&mut self.bounds, path);
                other
                    .filter(|other| !self.is_own_temporary(other))
                    .map_or(Ok(()), Err)
            }
        }
    }

    fn is_own_temporary(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|above| match self.temporary_files.get(above) {
                Some(Some(known)) => identity(above).as_ref() == Some(known),
                found => found.is_some(),
            })
    }

    /// Remembers which file a temporary path holds, instead of forgetting the path. The removal or
    /// move may still fail, as the first call that `mv` makes does.
    fn pin_identity(&mut self, path: &Path) {
        if let Some(known) = self.temporary_files.get_mut(path) {
            *known = identity(path);
        }
    }

    /// Whether the existing file or folder may be changed.
    fn check_change(&mut self, path: &Path, is_folder: bool) -> Decision {
        match self.bounds.zone(path, is_folder) {
            Zone::Free | Zone::Owned => Ok(()),
            Zone::Foreign if self.is_own_temporary(path) => Ok(()),
            // All that is in it is owned, as with `src/**`.
            Zone::Foreign if is_folder && self.bounds.owned.matches(&path.join("\u{1}/\u{1}")) => {
                Ok(())
            }
            _ => Err(path.to_owned()),
        }
    }

    /// Whether it may be removed. A folder's contents are checked separately.
    fn check_remove(&mut self, path: &Path, is_folder: bool) -> Decision {
        if is_folder && self.leads_to_owned(path) {
            Ok(())
        } else {
            self.check_change(path, is_folder)
        }
    }

    fn leads_to_owned(&self, folder: &Path) -> bool {
        let inside = folder.starts_with(&self.bounds.root) && folder != self.bounds.root;
        inside && self.bounds.owned.reaches_into(folder)
    }

    /// Whether it may be created. A temporary file is allowed outside what is owned, and recorded.
    fn check_create(&mut self, path: &Path, is_folder: bool) -> Decision {
        if self.check_remove(path, is_folder).is_ok() || !path.parent().is_some_and(Path::exists) {
            return Ok(());
        }
        let foreign = self.bounds.zone(path, is_folder) == Zone::Foreign;
        let temporary = (!is_folder && is_for_editing_in_place(path))
            || (self.is_temporary(path, is_folder) && !self.is_claimed(path));
        if !foreign || !temporary {
            return Err(path.to_owned());
        }
        self.temporary_files.insert(path.to_owned(), None);
        self.recorder.note(GuardEvent::Temporary(path.to_owned()));
        Ok(())
    }

    /// Whether something may be put at `path`, in place of whatever is there.
    fn check_replace(&mut self, path: &Path, is_folder: bool) -> Decision {
        match path.symlink_metadata() {
            Ok(old) => self.check_remove(path, old.is_dir()),
            Err(_) => self.check_create(path, is_folder),
        }
    }

    /// Whether it may be moved. For a folder, each file in it is checked too.
    fn check_move(&mut self, from: &Path, to: &Path, is_folder: bool) -> Decision {
        self.check_remove(from, is_folder)?;
        self.check_replace(to, is_folder)?;
        let guarded = self.bounds.guarded();
        let mut open = Vec::from_iter(is_folder.then(PathBuf::new));
        while let Some(inner) = open.pop() {
            let ends = [from, to].map(|end| end.join(&inner));
            if let Some(tree) = guarded.iter().find(|tree| tree.starts_with(&ends[0])) {
                return Err(tree.clone());
            } else if ends
                .iter()
                .all(|end| self.is_own_temporary(end) || self.bounds.zone(end, true) == Zone::Free)
            {
                continue;
            }
            for entry in fs::read_dir(&ends[0])
                .map_err(|_| ends[0].clone())?
                .flatten()
            {
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                (ends.iter()).try_for_each(|end| {
                    self.check_remove(&end.join(entry.file_name()), is_folder)
                })?;
                open.extend(is_folder.then(|| inner.join(entry.file_name())));
            }
        }
        Ok(())
    }

    /// Whether a new name looks like a temporary file for something that the worker may write.
    fn is_temporary(&mut self, path: &Path, is_folder: bool) -> bool {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return false;
        };
        let name = name.to_string_lossy();
        if is_folder {
            // Cargo and pytest fill their folders under another name.
            let stem = &name[..name.floor_char_boundary(name.len().saturating_sub(6))];
            if name.starts_with("pytest-cache-files-")
                || (!stem.is_empty() && self.bounds.ignored.contains(&folder.join(stem), true))
            {
                return true;
            }
        }
        let owned = &self.bounds.owned;
        let lower = name.to_lowercase();
        let mut words = lower.split(|c: char| !c.is_alphanumeric());
        let has_temp_word =
            words.any(|word| word.starts_with("tmp") || word.ends_with("tmp") || word == "temp");
        let bare = name.trim_start_matches(['.', '#']);
        let mut stems = bare
            .match_indices(['.', '~', '#', '-', '_'])
            .map(|(at, _)| &bare[..at]);
        let is_named_after_owned = stems.any(|stem| owned.matches(&folder.join(stem)));
        let odd_ending = match path.extension().map(|it| it.to_string_lossy()) {
            None => !is_folder,
            Some(it) => {
                TEMPORARY_ENDINGS.contains(&&*it)
                    || (it.len() > 4 && it.contains(|c: char| !c.is_lowercase()))
            }
        };
        is_named_after_owned || ((has_temp_word || odd_ending) && owned.has_files_in(folder))
    }

    /// Whether a worker that is at work beside this one owns the path.
    fn is_claimed(&self, path: &Path) -> bool {
        let claims = fs::read_dir(Home::at(&self.bounds.home).claims());
        let mut others = (claims.into_iter().flatten().flatten())
            .filter_map(|claim| Bounds::load(&claim.path()).ok());
        others.any(|other| !other.owns.is_empty() && other.owned.matches(path))
    }
}

/// Whether this is a temporary name of `sed -i` or `perl -i`. Those are allowed and the rename is
/// refused instead, so that the refusal names the file that was to be edited.
fn is_for_editing_in_place(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let random = name.strip_prefix("sed").or(name.strip_prefix("XX"));
    random.is_some_and(|it| {
        it.len() == 6 && it.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn is_checkout(attempt: &Attempt) -> bool {
    let Some((program, args)) = attempt.command() else {
        return false;
    };
    let mut args = args.iter().map(|arg| arg.to_string_lossy());
    let mut command = None;
    while let (Some(arg), None) = (args.next(), &command) {
        match &*arg {
            "-c" | "-C" | "--git-dir" | "--work-tree" => drop(args.next()),
            option if option.starts_with('-') => {}
            _ => command = Some(arg),
        }
    }
    let is_listed = |command: &str| CHECKOUTS.split_whitespace().any(|it| it == command);
    program.ends_with("git") && command.is_some_and(|command| is_listed(&command))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::model::Spec;
    use crate::store::testing::{START, TestRun, spec};

    /// The guard of a worker that owns `mine.rs` in a shared folder, which also holds `theirs.rs`.
    fn guarded(run: &TestRun) -> (TempDir, PathBuf, GuardPolicy) {
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path().canonicalize().unwrap();
        for name in ["mine.rs", "theirs.rs"] {
            fs::write(dir.join(name), "").unwrap();
        }
        let owns = vec!["mine.rs".into()];
        let task = run.add(
            "a",
            &[],
            Spec {
                dir: dir.clone(),
                owns,
                ..spec()
            },
        );
        run.play("a", &START);
        Bounds::publish(&run.store, task.key).unwrap();
        let policy = GuardPolicy::new(run.store.home().logs(&task.id).bounds()).unwrap();
        (scratch, dir, policy)
    }

    #[test]
    fn a_file_that_is_not_owned_cannot_be_changed_under_any_name() {
        let run = TestRun::new();
        let (_scratch, dir, mut policy) = guarded(&run);
        let [mine, theirs, new] = ["mine.rs", "theirs.rs", "new.rs"].map(|name| dir.join(name));
        assert_eq!(policy.decide(&Action::Write, &mine), Ok(()));
        assert_eq!(policy.decide(&Action::Write, &new), Err(new));
        for action in [Action::Write, Action::Remove, Action::MoveTo(mine.clone())] {
            assert_eq!(policy.decide(&action, &theirs), Err(theirs.clone()));
        }
        fs::remove_file(&mine).unwrap();
        fs::hard_link(&theirs, &mine).unwrap();
        assert_eq!(policy.decide(&Action::Write, &mine), Err(theirs));
    }

    #[test]
    fn a_temporary_file_may_replace_only_what_is_owned() {
        let run = TestRun::new();
        let (_scratch, dir, mut policy) = guarded(&run);
        let [mine, theirs, draft] =
            ["mine.rs", "theirs.rs", "mine.rs.tmp"].map(|name| dir.join(name));
        assert_eq!(policy.decide(&Action::Write, &draft), Ok(()));
        fs::write(&draft, "").unwrap();
        assert_eq!(
            policy.decide(&Action::MoveTo(theirs.clone()), &draft),
            Err(theirs)
        );
        assert_eq!(policy.decide(&Action::MoveTo(mine), &draft), Ok(()));
    }
}
