//! The copies of the user's refs in a private git, and keeping them up to date.
//!
//! The user's current branch is a link to their own file where there is one, so that a worker sees a new commit at
//! once. Git replaces such a link rather than writing through it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use tracing::debug;

use super::{PrivateGit, UP};
use crate::error::Context;
use crate::git::Git;
use crate::reader::Target;
use crate::refs::branch_ref;
use crate::{CommitId, Result, Worktree, disk, os};

/// The user's refs as they were last copied. It is written last, and so marks a private git as whole.
pub(super) const SEEN: &str = "st-seen";
/// The [fingerprint](PrivateGit::fingerprint) at the last sync.
const SYNCED: &str = "st-synced";
/// Where a commit goes that the worker had put on its copy of the user's current branch.
pub(super) const REPLACED: &str = "refs/st-replaced/";
/// Refs that are `st`'s own, or belong to one working tree.
const NOT_COPIED: [&str; 6] = [
    "refs/bisect/",
    "refs/prefetch/",
    "refs/rewritten/",
    "refs/st/",
    "refs/stash",
    "refs/worktree/",
];

/// The refs of a repository that are copied.
#[derive(Default)]
pub(super) struct Refs {
    pub(super) ids: BTreeMap<String, String>,
    symbolic: BTreeMap<String, String>,
    /// The branch that is checked out.
    current: Option<String>,
}

impl Refs {
    pub(super) fn of(git: &Git) -> Result<Self> {
        if let Some(refs) = Self::read(git) {
            return Ok(refs);
        }
        let format = "--format=%(objectname) %(refname) %(symref) %(HEAD)";
        Ok(Self::parse(&git.call("for-each-ref").arg(format).text()?))
    }

    fn read(git: &Git) -> Option<Self> {
        let (reader, mut refs) = (git.reader()?, Self::default());
        for (name, target) in reader.refs(&NOT_COPIED)? {
            match target {
                Target::Object(id) => refs.ids.insert(name, id),
                Target::Ref(other) => refs.symbolic.insert(name, other),
            };
        }
        if let Target::Ref(name) = reader.head_target()? {
            let name = refs.symbolic.get(&name).unwrap_or(&name);
            refs.current = refs.ids.contains_key(name).then(|| name.clone());
        }
        Some(refs)
    }

    fn parse(listing: &str) -> Self {
        let mut refs = Self::default();
        for line in listing.lines() {
            let mut fields = line.split(' ');
            let [id, name, target, mark] = [(); 4].map(|()| fields.next().unwrap_or_default());
            if name.is_empty() || NOT_COPIED.iter().any(|it| name.starts_with(it)) {
                continue;
            } else if mark == "*" {
                refs.current = Some(name.into());
            }
            match target {
                "" => refs.ids.insert(name.into(), id.into()),
                _ => refs.symbolic.insert(name.into(), target.into()),
            };
        }
        refs
    }

    /// What [`parse`](Self::parse) reads.
    fn listing(&self) -> String {
        let mark = |name| {
            if self.current.as_ref() == Some(name) {
                "*"
            } else {
                ""
            }
        };
        let ids = (self.ids.iter()).map(|(name, id)| format!("{id} {name}  {}\n", mark(name)));
        let symbolic = (self.symbolic.iter()).map(|(name, target)| format!("- {name} {target}\n"));
        ids.chain(symbolic).collect()
    }
}

impl PrivateGit {
    pub(super) fn seen(&self) -> Refs {
        Refs::parse(&fs::read_to_string(self.dir.join(SEEN)).unwrap_or_default())
    }

    pub(super) fn copy_refs(&self, user: &Git, own: Option<(&str, &CommitId)>) -> Result<()> {
        let own_name = own.map(|(branch, _)| branch_ref(branch));
        let before = self.users_files(user);
        let users = Refs::of(user)?;
        let write = |name: &str, text: &str| disk::replace(&self.dir.join(name), text.as_bytes());
        if self.is_reftable() {
            // Git wants these two in place, and ignores them.
            write("HEAD", "ref: refs/heads/.invalid\n")?;
            write("refs/heads", "")?;
            write("reftable/tables.list", "")?;
            let all = users
                .ids
                .iter()
                .map(|(name, id)| format!("update {name} {id}\n"));
            self.update_refs(&Vec::from_iter(all));
        } else {
            // One file is faster to write than thousands.
            let all = users.ids.iter().map(|(name, id)| format!("{id} {name}\n"));
            write("packed-refs", &String::from_iter(all))?;
            // This stays if the user is on no branch.
            write("HEAD", "ref: refs/heads/st-no-branch\n")?;
            fs::create_dir_all(self.dir.join("refs/heads")).at("write in", &self.dir)?;
        }
        if let Some((branch, start)) = own {
            self.start_branch(branch, start)?;
            if !self.is_reftable() {
                write(&branch_ref(branch), &format!("{start}\n"))?;
            }
        }
        self.finish_copy(&users, &Refs::default(), own_name.as_deref())?;
        let after = self.fingerprint(&before, own_name.as_deref());
        write(SYNCED, &after)
    }

    /// Copies what the user has changed since the last time, unless the worker has made that branch its own.
    pub(super) fn follow_refs(&self, worktree: &Worktree) -> Result<()> {
        let (user, own) = (
            worktree.checkout().repository(),
            branch_ref(worktree.branch()),
        );
        let fingerprint = self.fingerprint(&self.users_files(&user), Some(&own));
        if fs::read_to_string(self.dir.join(SYNCED)).is_ok_and(|last| last == fingerprint) {
            return Ok(());
        }
        let (mut users, mut seen) = (Refs::of(&user)?, self.seen());
        let mut unlinked = BTreeSet::new();
        for name in seen.ids.keys().filter(|name| self.is_link(name)) {
            // The user has packed or deleted it.
            if !self.dir.join(name).exists() {
                disk::remove(&self.dir.join(name))?;
                unlinked.insert(name.clone());
            }
        }
        let inside = worktree.entry().map_or(self.git(), |it| it.explicit_git());
        let workers = Refs::of(&inside)?;
        let (mut deletions, mut updates, mut left) = (Vec::new(), Vec::new(), Vec::new());
        for name in BTreeSet::from_iter(users.ids.keys().chain(seen.ids.keys())) {
            let [new, old, has] = [&users, &seen, &workers].map(|refs| refs.ids.get(name));
            if *name == own || new == has || self.is_link(name) {
                continue;
            }
            let is_changed = has != old && !unlinked.contains(name);
            let is_current = users.current.as_ref() == Some(name);
            if workers.current.as_ref() == Some(name) && has.is_some() {
                left.push((name.clone(), old.cloned()));
                continue;
            } else if is_changed && !is_current && (new == old || name.starts_with("refs/heads/")) {
                continue;
            }
            if let Some(has) = has.filter(|_| is_changed && is_current) {
                updates.push(format!("update {REPLACED}{has} {has}\n"));
            }
            match new {
                Some(new) => updates.push(format!("update {name} {new}\n")),
                None => deletions.push(format!("delete {name}\n")),
            }
        }
        self.update_refs(&[deletions, updates].concat());
        // A branch that the worker is on is copied once it has left it.
        for (name, old) in left {
            users.current.take_if(|current| *current == name);
            match old {
                Some(old) => users.ids.insert(name, old),
                None => users.ids.remove(&name),
            };
        }
        seen.symbolic
            .retain(|name, _| workers.symbolic.contains_key(name));
        self.finish_copy(&users, &seen, Some(&own))?;
        self.keep_own_work(&user, &own)?;
        disk::replace(&self.dir.join(SYNCED), fingerprint.as_bytes())
    }

    /// Copies the symbolic refs, links the current branch, and notes what has been seen.
    fn finish_copy(&self, users: &Refs, seen: &Refs, own: Option<&str>) -> Result<()> {
        let symbolic = users.symbolic.iter().map(|(name, it)| (name.as_str(), it));
        let symbolic = symbolic.filter(|(name, it)| seen.symbolic.get(*name) != Some(it));
        let current = users.current.as_ref().filter(|it| Some(it.as_str()) != own);
        // With that as its `HEAD`, git refuses a worker the user's branch, as it does in any worktree.
        let head = current.filter(|_| users.current != seen.current);
        for (name, target) in symbolic.chain(head.map(|branch| ("HEAD", branch))) {
            // A ref of the worker's may be in the way.
            let _ = if self.is_reftable() {
                self.git().call("symbolic-ref").args([name, target]).run()
            } else {
                disk::replace(&self.dir.join(name), format!("ref: {target}\n").as_bytes())
            };
        }
        if let Some(name) = current.filter(|it| !self.is_link(it) && self.shared.join(it).is_file())
        {
            let _ = self.link(name);
        }
        disk::replace(&self.dir.join(SEEN), users.listing().as_bytes())
    }

    fn link(&self, name: &str) -> Result<()> {
        let (link, draft) = (self.dir.join(name), self.dir.join("st-link"));
        let target = format!("{}{UP}/{name}", "../".repeat(name.matches('/').count()));
        disk::make_parent(&link)?;
        disk::remove(&draft)?;
        (os::symlink(Path::new(&target), &draft).and_then(|()| fs::rename(&draft, &link)))
            .at("create", &link)
    }

    pub(super) fn is_link(&self, name: &str) -> bool {
        name.starts_with("refs/heads/") && self.dir.join(name).is_symlink()
    }

    /// Applies what it can of these commands for `update-ref`: the worker's `a` rules out the user's `a/b`.
    pub(super) fn update_refs(&self, commands: &[String]) {
        let git = self.git();
        let call = git.call("update-ref").args(["--no-deref", "--stdin"]);
        match commands {
            [] => {}
            _ if call.input(commands.concat()).run().is_ok() => {}
            [command] => debug!(command, "could not copy a ref"),
            _ => (commands.chunks(commands.len().div_ceil(2)))
                .for_each(|half| self.update_refs(half)),
        }
    }

    fn users_files(&self, user: &Git) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = ref_files(&self.shared);
        for name in ["HEAD", "reftable/tables.list"] {
            let file = user.git_dir.join(name);
            files.insert(
                Path::new("own").join(name),
                fs::read(file).unwrap_or_default(),
            );
        }
        files
    }

    /// Changes whenever a ref does on either side, other than the `own` branch and those that are links.
    fn fingerprint(&self, users: &BTreeMap<PathBuf, Vec<u8>>, own: Option<&str>) -> String {
        let workers = ref_files(&self.dir);
        let counts = |name: &Path| {
            let copy = self.dir.join(name);
            let is_link = workers.contains_key(name) && copy.is_symlink();
            Some(name) != own.map(Path::new) && !is_link
        };
        let files = users
            .iter()
            .chain(&workers)
            .filter(|(name, _)| counts(name));
        let files = Vec::from_iter(files.map(|(name, text)| (os::bytes_of(name), text)));
        disk::key(&Vec::from_iter(
            files.iter().flat_map(|(name, text)| [&**name, text]),
        ))
    }

    pub(super) fn triggers(&self, worktree: &Worktree) -> Vec<PathBuf> {
        let checkout = worktree.checkout().git_dir();
        let mut files = vec![self.shared.join("config"), checkout.join("FETCH_HEAD")];
        if self.is_reftable() {
            let stacks = [checkout, &self.shared, &self.dir];
            files.extend(stacks.map(|dir| dir.join("reftable/tables.list")));
            return files;
        }
        files.extend([checkout.join("HEAD"), self.shared.join("packed-refs")]);
        files.extend([&branch_ref(worktree.branch()), "refs/stash"].map(|it| self.dir.join(it)));
        if let Some(current) = self.seen().current {
            files.push(self.dir.join(&current));
            // Also behind a link, which is left dangling when git has packed the ref and then deletes its file.
            files.push(self.shared.join(current));
        }
        files
    }
}

/// The files in which a repository stores the refs that matter here, each with what shows a change of it.
fn ref_files(repository: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let packed = repository.join("packed-refs").metadata().ok();
    let packed = format!("{:?}", packed.map(|it| (it.modified().ok(), it.len())));
    let mut files = BTreeMap::from([("packed-refs".into(), packed.into())]);
    let mut open = vec![PathBuf::from("refs"), "reftable/tables.list".into()];
    while let Some(path) = open.pop() {
        if let Ok(text) = disk::read_short(&repository.join(&path)) {
            files.insert(path, text);
        } else if repository.join(&path).is_symlink() && !repository.join(&path).exists() {
            files.insert(Path::new("dangling").join(path), Vec::new());
        } else if path != Path::new("refs/st") {
            open.extend(disk::children(repository, &path).unwrap_or_default());
        }
    }
    files
}
