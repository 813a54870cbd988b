//! The second layer: what the write guard allows. Tools write through temporary files and git
//! rewrites whole trees, so this is more than matching a pattern.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use st_agents::guard::{self, Action, Attempt, Policy};

use super::bounds::{Bounds, HardLinks, Zone};
use super::refusals::{Recorder, Sighting};
use crate::error::{Doing, Error, Result};
use crate::home::Home;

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
    let mut warden = Warden::new(file.into())?;
    let Some((program, args)) = argv.split_first() else {
        guard::inherit(&mut warden)?;
        return Ok(0);
    };
    let mut program = Command::new(program);
    program.args(args);
    let mut heir = Command::new(std::env::current_exe().doing("find the st program")?);
    heir.arg(crate::GUARD_COMMAND).arg(file);
    let status = guard::run(program, &mut warden, heir)?;
    drop(warden);
    Ok(guard::pass_on(status))
}

struct Warden {
    file: PathBuf,
    version: Option<(u64, i64, i64)>,
    bounds: Bounds,
    /// The temporary files and folders that this worker has made at paths that it does not own.
    /// One that it has tried to take away is its own only for as long as it is the same file.
    strays: HashMap<PathBuf, Option<Identity>>,
    links: HardLinks,
    recorder: Recorder,
}

/// The error is the path that stands in the way.
type Decision = Result<(), PathBuf>;

impl Policy for Warden {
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
        self.recorder.note(Sighting::Refused(path));
        false
    }

    fn unguarded(&mut self, why: &str) {
        if !self.bounds.owns.is_empty() {
            self.recorder.note(Sighting::Unguarded(why.to_owned()));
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

impl Warden {
    fn new(file: PathBuf) -> Result<Self> {
        let (version, bounds) = (version(&file), Bounds::load(&file)?);
        Ok(Self {
            strays: bounds
                .strays
                .iter()
                .map(|path| (path.clone(), None))
                .collect(),
            links: HardLinks::default(),
            recorder: Recorder::new(&bounds),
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
        if self.bounds.territory.is_everything() && !self.bounds.own_worktree {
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
            Action::MakeFolder => self.make(path, true),
            Action::Write if found.is_none() => self.make(path, false),
            // The kernel has a better error for these.
            Action::Write if is_folder => Ok(()),
            _ if found.is_none() => Ok(()),
            Action::Remove => {
                self.take(path, is_folder)?;
                self.let_go(path);
                Ok(())
            }
            Action::MoveTo(to) => {
                self.carry(path, to, is_folder)?;
                self.let_go(path);
                Ok(())
            }
            Action::LinkAs(to) => {
                self.change(path, false)?;
                self.put(to, false)
            }
            _ => {
                self.change(path, is_folder)?;
                // Package managers link thousands of files into place, and then set their modes.
                if *action == Action::Alter && self.bounds.zone(path, is_folder) == Zone::Free {
                    return Ok(());
                }
                let other = self.bounds.foreign_name(path, &mut self.links);
                other
                    .filter(|other| !self.is_stray(other))
                    .map_or(Ok(()), Err)
            }
        }
    }

    fn is_stray(&self, path: &Path) -> bool {
        path.ancestors().any(|above| match self.strays.get(above) {
            Some(Some(known)) => identity(above).as_ref() == Some(known),
            found => found.is_some(),
        })
    }

    /// The call may yet fail, as the first that `mv` makes does.
    fn let_go(&mut self, path: &Path) {
        if let Some(known) = self.strays.get_mut(path) {
            *known = identity(path);
        }
    }

    /// Changing what is there.
    fn change(&mut self, path: &Path, is_folder: bool) -> Decision {
        match self.bounds.zone(path, is_folder) {
            Zone::Free | Zone::Owned => Ok(()),
            Zone::Foreign if self.is_stray(path) => Ok(()),
            // All that is in it is owned, as with `src/**`.
            Zone::Foreign
                if is_folder && self.bounds.territory.holds(&path.join("\u{1}/\u{1}")) =>
            {
                Ok(())
            }
            _ => Err(path.to_owned()),
        }
    }

    /// Taking it away. A folder's contents are judged by themselves.
    fn take(&mut self, path: &Path, is_folder: bool) -> Decision {
        match is_folder && self.is_on_the_way(path) {
            true => Ok(()),
            false => self.change(path, is_folder),
        }
    }

    fn is_on_the_way(&self, folder: &Path) -> bool {
        let inside = folder.starts_with(&self.bounds.root) && folder != self.bounds.root;
        inside && self.bounds.territory.reaches_into(folder)
    }

    /// Making something where there is nothing.
    fn make(&mut self, path: &Path, is_folder: bool) -> Decision {
        if self.take(path, is_folder).is_ok() || !path.parent().is_some_and(Path::exists) {
            return Ok(());
        }
        let foreign = self.bounds.zone(path, is_folder) == Zone::Foreign;
        let temporary = (!is_folder && is_for_editing_in_place(path))
            || (self.is_temporary(path, is_folder) && !self.is_claimed(path));
        if !foreign || !temporary {
            return Err(path.to_owned());
        }
        self.strays.insert(path.to_owned(), None);
        self.recorder.note(Sighting::Stray(path.to_owned()));
        Ok(())
    }

    /// Putting something there, whatever is there now.
    fn put(&mut self, path: &Path, is_folder: bool) -> Decision {
        match path.symlink_metadata() {
            Ok(old) => self.take(path, old.is_dir()),
            Err(_) => self.make(path, is_folder),
        }
    }

    /// Moving a folder moves each file in it.
    fn carry(&mut self, from: &Path, to: &Path, is_folder: bool) -> Decision {
        self.take(from, is_folder)?;
        self.put(to, is_folder)?;
        let guarded = self.bounds.guarded();
        let mut open = Vec::from_iter(is_folder.then(PathBuf::new));
        while let Some(inner) = open.pop() {
            let ends = [from, to].map(|end| end.join(&inner));
            if let Some(tree) = guarded.iter().find(|tree| tree.starts_with(&ends[0])) {
                return Err(tree.clone());
            } else if ends
                .iter()
                .all(|end| self.is_stray(end) || self.bounds.zone(end, true) == Zone::Free)
            {
                continue;
            }
            for entry in fs::read_dir(&ends[0])
                .map_err(|_| ends[0].clone())?
                .flatten()
            {
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                (ends.iter())
                    .try_for_each(|end| self.take(&end.join(entry.file_name()), is_folder))?;
                open.extend(is_folder.then(|| inner.join(entry.file_name())));
            }
        }
        Ok(())
    }

    /// Whether a new name looks like a stage on the way to something that the worker may write.
    fn is_temporary(&mut self, path: &Path, is_folder: bool) -> bool {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return false;
        };
        let name = name.to_string_lossy();
        if is_folder {
            // Cargo and pytest fill their folders under another name.
            let stem = &name[..name.floor_char_boundary(name.len().saturating_sub(6))];
            if name.starts_with("pytest-cache-files-")
                || (!stem.is_empty() && self.bounds.ignored.hold(&folder.join(stem), true))
            {
                return true;
            }
        }
        let territory = &self.bounds.territory;
        let lower = name.to_lowercase();
        let mut words = lower.split(|c: char| !c.is_alphanumeric());
        let says_so =
            words.any(|word| word.starts_with("tmp") || word.ends_with("tmp") || word == "temp");
        let bare = name.trim_start_matches(['.', '#']);
        let mut stems = bare
            .match_indices(['.', '~', '#', '-', '_'])
            .map(|(at, _)| &bare[..at]);
        let after_owned = stems.any(|stem| territory.holds(&folder.join(stem)));
        let odd_ending = match path.extension().map(|it| it.to_string_lossy()) {
            None => !is_folder,
            Some(it) => {
                TEMPORARY_ENDINGS.contains(&&*it)
                    || (it.len() > 4 && it.contains(|c: char| !c.is_lowercase()))
            }
        };
        after_owned || ((says_so || odd_ending) && territory.has_files_in(folder))
    }

    /// Whether a worker that is at work beside this one owns the path.
    fn is_claimed(&self, path: &Path) -> bool {
        let claims = fs::read_dir(Home::at(&self.bounds.home).claims());
        let mut others = (claims.into_iter().flatten().flatten())
            .filter_map(|claim| Bounds::load(&claim.path()).ok());
        others.any(|other| !other.owns.is_empty() && other.territory.holds(path))
    }
}

/// The names that `sed -i` and `perl -i` make up. Refusing the rename instead puts the file that was
/// meant on record.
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
