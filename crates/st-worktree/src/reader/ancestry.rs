//! How commits relate, found as git does: by walking down from both sides, newest first, until only common
//! history is left. The walk is as long as the sides are apart, however long the history below them is. Wrong
//! dates make it longer, and never change an answer that is given here.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use gix_hash::ObjectId;
use gix_object::bstr::ByteSlice;
use gix_object::{CommitRef, Kind};

use super::{HASH, Reader, object_id, typed};
use crate::{CommitId, TreeId};

const OURS: u8 = 1;
const THEIRS: u8 = 2;
/// A strict ancestor of a commit that both sides have.
const BELOW_COMMON: u8 = 4;

/// About half a megabyte.
const MOST_REMEMBERED: usize = 4_096;

/// A row of merges asks about the same commits again and again. What an id stands for never changes, in any
/// repository, and one that has a commit has its ancestors.
static REMEMBERED: Mutex<BTreeMap<ObjectId, Node>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
struct Node {
    parents: Arc<[ObjectId]>,
    seconds: i64,
}

struct Visited {
    node: Node,
    marks: u8,
    has_word: bool,
}

struct Walk<'a> {
    reader: &'a Reader<'a>,
    /// What to look for in the commits' messages, in lower case.
    word: Option<String>,
    visited: HashMap<ObjectId, Visited>,
    /// Of two commits with one date, the one that was found first comes first.
    queue: BinaryHeap<(i64, Reverse<usize>, ObjectId)>,
    queued: usize,
}

impl<'a> Walk<'a> {
    fn new(reader: &'a Reader<'a>) -> Self {
        Self {
            reader,
            word: None,
            visited: HashMap::new(),
            queue: BinaryHeap::new(),
            queued: 0,
        }
    }

    fn marks(&self, id: &ObjectId) -> u8 {
        self.visited.get(id).map_or(0, |it| it.marks)
    }

    fn start_at(&mut self, commit: &str, side: u8) -> Option<ObjectId> {
        let id = object_id(commit).filter(|id| self.reader.objects.has(id))?;
        self.mark(id, side).map(|()| id)
    }

    /// The commit, and whether its message has the word.
    fn load(&self, id: ObjectId) -> Option<(Node, bool)> {
        let remembered = || REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(node) = remembered().get(&id).filter(|_| self.word.is_none()) {
            return Some((node.clone(), false));
        }
        let bytes = self.reader.objects.read(&id, Kind::Commit)?;
        let commit = CommitRef::from_bytes(&bytes, HASH).ok()?;
        // Git would convert a message in another encoding first.
        let has_word = self.word.as_ref().is_some_and(|word| {
            commit.encoding.is_some() || commit.message.to_ascii_lowercase().contains_str(word)
        });
        let node = Node {
            parents: commit.parents().collect(),
            seconds: commit.committer().ok()?.seconds(),
        };
        let mut remembered = remembered();
        if remembered.len() >= MOST_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(id, node.clone());
        Some((node, has_word))
    }

    fn mark(&mut self, id: ObjectId, marks: u8) -> Option<()> {
        if !self.visited.contains_key(&id) {
            let ((node, has_word), marks) = (self.load(id)?, 0);
            self.visited.insert(
                id,
                Visited {
                    node,
                    marks,
                    has_word,
                },
            );
        }
        let commit = self.visited.get_mut(&id)?;
        if commit.marks & marks != marks {
            commit.marks |= marks;
            self.queued += 1;
            self.queue
                .push((commit.node.seconds, Reverse(self.queued), id));
        }
        Some(())
    }

    /// Passes marks on to parents, for as long as some commit that has yet to do so is `open`.
    fn run(&mut self, open: impl Fn(&Self, u8) -> bool) -> Option<()> {
        // Looking at the last such commit first spares a search of the queue at each step.
        let mut waiting = None;
        loop {
            let is_open = |id: &ObjectId| open(self, self.marks(id));
            let queued = self.queue.iter().rev().map(|(_, _, id)| *id);
            let Some(found) = waiting.into_iter().chain(queued).find(is_open) else {
                return Some(());
            };
            let (_, _, id) = self.queue.pop()?;
            waiting = Some(found).filter(|it| *it != id);
            let commit = self.visited.get(&id)?;
            let marks = match commit.marks {
                marks if marks == OURS | THEIRS => marks | BELOW_COMMON,
                marks => marks,
            };
            for parent in commit.node.parents.clone().iter() {
                self.mark(*parent, marks)?;
            }
        }
    }

    fn marked(
        &self,
        is_wanted: impl Fn(u8) -> bool,
    ) -> impl Iterator<Item = (&ObjectId, &Visited)> {
        (self.visited.iter()).filter(move |(_, it)| is_wanted(it.marks))
    }
}

impl Reader<'_> {
    pub(crate) fn tree_of(&self, commit: &CommitId) -> Option<TreeId> {
        let bytes = (self.objects).read(&object_id(commit.as_str())?, Kind::Commit)?;
        let tree = CommitRef::from_bytes(&bytes, HASH).ok()?.tree();
        self.objects.has(&tree).then(|| typed(tree))?
    }

    /// As `cat-file commit`.
    pub(crate) fn commit_text(&self, commit: &CommitId) -> Option<String> {
        let bytes = (self.objects).read(&object_id(commit.as_str())?, Kind::Commit)?;
        Some(crate::git::text(&bytes))
    }

    pub(crate) fn contains(&self, descendant: &CommitId, ancestor: &CommitId) -> Option<bool> {
        self.any_contains(&[descendant], ancestor)
    }

    pub(crate) fn any_contains(
        &self,
        descendants: &[&CommitId],
        ancestor: &CommitId,
    ) -> Option<bool> {
        let mut walk = Walk::new(self);
        for descendant in descendants {
            walk.start_at(descendant.as_str(), OURS)?;
        }
        let ancestor = walk.start_at(ancestor.as_str(), THEIRS)?;
        // The way down to the ancestor cannot lead through its own history.
        let is_found = |walk: &Walk<'_>| walk.marks(&ancestor) & OURS != 0;
        walk.run(|walk, marks| marks == OURS && !is_found(walk))?;
        Some(is_found(&walk))
    }

    /// The merge base, if there is at most one. Which of several count, and in what order, is git's to say.
    pub(crate) fn merge_base(&self, ours: &CommitId, theirs: &str) -> Option<Option<CommitId>> {
        let mut walk = Walk::new(self);
        walk.start_at(ours.as_str(), OURS)?;
        walk.start_at(theirs, THEIRS)?;
        walk.run(|_, marks| marks & BELOW_COMMON == 0)?;
        match Vec::from_iter(walk.marked(|marks| marks == OURS | THEIRS))[..] {
            [] => Some(None),
            [(id, _)] => typed(*id).map(Some),
            _ => None,
        }
    }

    /// Whether `tip` is sure to hold all of `earlier`, and to have no commit since `start` with `word` in its
    /// message, in either case.
    pub(crate) fn has_only_grown(
        &self,
        tip: &CommitId,
        start: &CommitId,
        earlier: &[&CommitId],
        word: &str,
    ) -> bool {
        let check = || {
            let mut walk = Walk::new(self);
            walk.word = Some(word.to_ascii_lowercase());
            walk.start_at(tip.as_str(), OURS)?;
            walk.start_at(start.as_str(), THEIRS)?;
            walk.run(|_, marks| marks == OURS)?;
            let is_plain = (walk.marked(|marks| marks == OURS)).all(|(_, it)| !it.has_word);
            let mut holds = is_plain;
            for id in HashSet::<_>::from_iter(earlier) {
                let is_seen = walk.marks(&object_id(id.as_str())?) & OURS != 0;
                holds = holds && (is_seen || self.contains(tip, id)?);
            }
            Some(holds)
        };
        check() == Some(true)
    }
}
