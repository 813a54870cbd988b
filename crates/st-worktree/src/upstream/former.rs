//! Finding the commits that the user's branch used to hold, and telling them from a worker's own.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use super::Origin;
use super::replay::TRAILER;
use crate::git::Git;
use crate::reader::Reader;
use crate::refs::branch_ref;
use crate::{CommitId, Result, Worktree};

/// How the reflog of a `HEAD` begins for a commit that was made there.
const MADE_HERE: [&str; 5] = ["am", "cherry-pick", "commit", "revert", "st: adopt"];

/// What the user's branch no longer holds.
#[derive(Default)]
pub(super) struct Former {
    /// The newest of the commits below which nothing is the worker's.
    pub(super) tips: Vec<CommitId>,
    /// The others that the worker has, oldest first.
    pub(super) interleaved: Vec<CommitId>,
    pub(super) is_in_work: bool,
}

struct Commit {
    id: CommitId,
    parents: Vec<CommitId>,
    /// The address and the time, which survive an amend and a rebase.
    author: String,
    subject: String,
    replayed_from: Vec<CommitId>,
}

/// Commits, parents first.
struct History {
    commits: Vec<Commit>,
    index: HashMap<CommitId, usize>,
}

impl Former {
    pub(super) fn find(
        worktree: &Worktree,
        origin: &Origin,
        tip: &CommitId,
        work: Option<&CommitId>,
    ) -> Result<Self> {
        let git = worktree.checkout().repository();
        let moves = moves_of_branch(&git, origin);
        let earlier = moves.iter().map(|(id, _)| id).chain([&origin.start]);
        let earlier = Vec::from_iter(earlier.filter(|id| *id != tip));
        let has_only_grown =
            |reader: Reader<'_>| reader.has_only_grown(tip, &origin.start, &earlier, TRAILER);
        if earlier.is_empty() || git.reader().is_some_and(has_only_grown) {
            return Ok(Self::default());
        }
        let now = History::of(&git, &[tip], &origin.start)?;
        let replayed = Vec::from_iter(now.commits.iter().flat_map(|it| &it.replayed_from));
        let inside = worktree.entry().map(|entry| entry.explicit_git());
        let work = match (work, &inside) {
            (None, Some(inside)) => inside.resolve("HEAD")?,
            _ => work.cloned(),
        };
        let all = earlier.iter().copied().chain(&work).chain(&origin.base);
        // What another worker's replay brought may hold this one's commits.
        let gone = History::of(&git, &Vec::from_iter(all.chain(replayed.clone())), tip)?;
        let is_rewritten = earlier.iter().any(|id| gone.index.contains_key(id));
        if !is_rewritten && replayed.is_empty() {
            return Ok(Self::default());
        }

        // Each move of the branch brought either commits of the user's, or work of this worker's.
        let mut was_on_branch = gone.reach([&origin.start], &HashSet::new());
        let mut users = was_on_branch.clone();
        let mut own = gone.reach(&origin.base, &users);
        let made = inside.as_ref().map(made_in).unwrap_or_default();
        own.extend(made.iter().chain(&origin.merged));
        for (id, why) in &moves {
            let brought = gone.reach([id], &was_on_branch);
            let names_it = why.split([' ', ':']).any(|it| it == worktree.branch());
            if !names_it && brought.is_disjoint(&own) {
                users.extend(&brought);
            }
            was_on_branch.extend(brought);
        }

        let in_work = gone.reach(&work, &HashSet::new());
        let mut settled = gone.reach(replayed, &HashSet::new());
        let in_base = gone.reach(&origin.base, &HashSet::new());
        settled.retain(|id| {
            [&in_work, &in_base, &was_on_branch]
                .iter()
                .any(|it| it.contains(id))
        });
        let of_users = by_author(gone.commits.iter().filter(|it| users.contains(&it.id)));
        let of_now = by_author(&now.commits);
        let mut interleaved = Vec::new();
        for commit in &gone.commits {
            let id = &commit.id;
            let is_users = if settled.contains(id) {
                continue;
            } else if users.contains(id) || !in_work.contains(id) {
                users.contains(id)
            } else if was_on_branch.contains(id) {
                // The user has merged it. If they have only reworded or moved it since, it is theirs.
                commit.parents.len() > 1 || commit.has_twin(&git, &of_now, Likeness::Reworked)?
            } else {
                // A plain `git rebase` copies what the user has dropped.
                commit.has_twin(&git, &of_users, Likeness::Same)?
            };
            let is_below = |it: &CommitId| settled.contains(it) || !gone.index.contains_key(it);
            if is_users && commit.parents.iter().all(is_below) {
                settled.insert(id);
            } else if is_users && in_work.contains(id) && commit.parents.len() == 1 {
                interleaved.push(id.clone());
            }
        }
        let settled = Vec::from_iter(gone.commits.iter().filter(|it| settled.contains(&it.id)));
        let covered = HashSet::<_>::from_iter(settled.iter().flat_map(|it| &it.parents));
        let ids = settled.iter().map(|it| &it.id);
        Ok(Self {
            is_in_work: !interleaved.is_empty() || ids.clone().any(|id| in_work.contains(id)),
            tips: ids.filter(|id| !covered.contains(id)).cloned().collect(),
            interleaved,
        })
    }
}

/// Where the user's branch has been since the worker started, and why it went there. Oldest first.
fn moves_of_branch(git: &Git, origin: &Origin) -> Vec<(CommitId, String)> {
    let since = origin.since.duration_since(SystemTime::UNIX_EPOCH);
    let since = since.unwrap_or_default().as_secs();
    let recent = (origin.branch.iter()).flat_map(|it| git.reflog_since(&branch_ref(it), since));
    let mut moves = Vec::from_iter(recent.map(|entry| (entry.commit, entry.why)));
    moves.reverse();
    moves
}

fn made_in(worktree: &Git) -> Vec<CommitId> {
    let is_made = |why: &str| {
        MADE_HERE.iter().any(|start| why.starts_with(start))
            || why.contains("(pick)")
            || why.contains(": Merge made by")
    };
    let entries = worktree.reflog("HEAD").into_iter();
    Vec::from_iter(entries.filter(|it| is_made(&it.why)).map(|it| it.commit))
}

impl History {
    /// What `tips` hold and `except` does not.
    fn of(git: &Git, tips: &[&CommitId], except: &CommitId) -> Result<Self> {
        let format = format!(
            "--format=%H%x00%P%x00%ae %at%x00%(trailers:key={TRAILER},valueonly,unfold,separator=%x20)%x00%s"
        );
        let revisions = String::from_iter(tips.iter().map(|id| format!("{id}\n")));
        let listing = git
            .call("rev-list")
            .args(["--topo-order", "--reverse", "--no-commit-header", &format])
            .args(["--ignore-missing", "--stdin"])
            .input(format!("{revisions}^{except}\n"))
            .text()?;
        let ids = |text: &str| Vec::from_iter(text.split(' ').filter_map(|id| id.parse().ok()));
        let parse = |line: &str| {
            let mut fields = line.split('\0');
            Some(Commit {
                id: fields.next()?.parse().ok()?,
                parents: ids(fields.next()?),
                author: fields.next()?.into(),
                replayed_from: ids(fields.next()?),
                subject: fields.next()?.into(),
            })
        };
        let commits = Vec::from_iter(listing.lines().filter_map(parse));
        let index = commits.iter().enumerate();
        let index = index.map(|(at, it)| (it.id.clone(), at)).collect();
        Ok(Self { commits, index })
    }

    /// The commits that `tips` lead to, without passing one of `known`.
    fn reach<'a, 't>(
        &'a self,
        tips: impl IntoIterator<Item = &'t CommitId>,
        known: &HashSet<&CommitId>,
    ) -> HashSet<&'a CommitId> {
        let mut found = HashSet::new();
        let mut open = Vec::from_iter(tips.into_iter().filter_map(|id| self.index.get(id)));
        while let Some(commit) = open.pop().map(|at| &self.commits[*at]) {
            if !known.contains(&commit.id) && found.insert(&commit.id) {
                open.extend(commit.parents.iter().filter_map(|id| self.index.get(id)));
            }
        }
        found
    }
}

type ByAuthor<'a> = HashMap<&'a str, Vec<&'a Commit>>;

fn by_author<'a>(commits: impl IntoIterator<Item = &'a Commit>) -> ByAuthor<'a> {
    let mut groups = ByAuthor::new();
    for commit in commits {
        groups.entry(&commit.author).or_default().push(commit);
    }
    groups
}

#[derive(PartialEq)]
enum Likeness {
    /// The same lines change.
    Same,
    /// That, or the subject is the same and so is one of the files.
    Reworked,
}

impl Commit {
    /// Workers share the user's name and may commit in the same second, so the author alone proves nothing.
    fn has_twin(&self, git: &Git, among: &ByAuthor<'_>, likeness: Likeness) -> Result<bool> {
        let Some(others) = among.get(&*self.author).filter(|_| self.parents.len() == 1) else {
            return Ok(false);
        };
        let own = self.changed_lines(git)?;
        for other in others {
            let lines = other.changed_lines(git)?;
            let is_shared = |line: &Vec<u8>| line.starts_with(b"diff ") && own.contains(line);
            let is_reworked = || other.subject == self.subject && lines.iter().any(is_shared);
            if lines == own || (likeness == Likeness::Reworked && is_reworked()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Its patch, without what depends on the files around the change.
    fn changed_lines(&self, git: &Git) -> Result<Vec<Vec<u8>>> {
        let options = [
            "--unified=0",
            "--binary",
            "--no-commit-id",
            self.id.as_str(),
        ];
        let patch = git.diff_tree().args(options).bytes()?;
        let lines = patch.split(|&byte| byte == b'\n');
        let lines = lines.filter(|line| !line.starts_with(b"@@") && !line.starts_with(b"index "));
        Ok(lines.map(<[u8]>::to_vec).collect())
    }
}
