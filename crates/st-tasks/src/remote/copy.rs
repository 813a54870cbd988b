//! Keeping a remote worker's worktree and its copy here alike. Each side's changes since they last
//! agreed are taken over. Where both changed, the worker's count, and the others go to the trash.

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use st_worktree::{Checkout, CommitId, Parcel};

use super::errands::Salvage;
use super::link::{Link, Talk};
use super::wire::{
    END_OF_ARCHIVE, Furnished, Furnishing, Holding, Request, Word, holding_ref, refs_of,
};
use super::{Remote, digest};
use crate::error::{Error, Result};
use crate::home::{load_json, save_json};
use crate::lease::Lease;
use crate::name::Id;
use crate::news;
use crate::project::Project;
use crate::task::{Presence, Task, Tree};

/// How often the worktree may change between a look at it and the next request.
const RACES: usize = 5;

/// How the two stood when they were last alike. Filters and ignore rules can make them differ even then.
#[derive(Debug, Serialize, Deserialize)]
struct Agreed {
    post: String,
    ours: Parcel,
    theirs: Parcel,
    /// The launch after whose end the worktree was collected.
    complete: Option<u32>,
    is_set_up: bool,
}

/// What the copy is to hold, and whether that drops something of `ours`.
fn reconcile(agreed: &Agreed, ours: &Parcel, theirs: &Parcel) -> (Parcel, bool) {
    fn choose<T: PartialEq + Clone>(
        [was, is]: [&T; 2],
        [theirs_was, theirs]: [&T; 2],
        lost: &mut bool,
    ) -> T {
        *lost |= theirs != theirs_was && is != was && is != theirs;
        if theirs == theirs_was { is } else { theirs }.clone()
    }
    let (mut next, mut lost, (was, before)) =
        (theirs.clone(), false, (&agreed.ours, &agreed.theirs));
    next.head = choose(
        [&was.head, &ours.head],
        [&before.head, &theirs.head],
        &mut lost,
    );
    next.index = choose(
        [&was.index, &ours.index],
        [&before.index, &theirs.index],
        &mut lost,
    );
    next.files = choose(
        [&was.files, &ours.files],
        [&before.files, &theirs.files],
        &mut lost,
    );
    (next, lost)
}

/// The name under `refs/st/` of what was last fetched, which spares the next fetch from sending it again.
pub(super) fn fetched_ref(post: &str) -> String {
    format!("copies/{post}")
}

/// The sole right to move work between a post and its copy.
struct Exchange<'a> {
    project: &'a Project,
    task: &'a Task,
    remote: &'a Remote,
    tree: &'a Tree,
    agreed: Option<Agreed>,
    _turn: Lease,
}

impl Exchange<'_> {
    fn save(&self) -> Result<()> {
        save_json(
            &self.project.home.logs(&self.task.id).agreed(),
            &self.agreed,
        )
    }

    /// Brings the worker's changes here, and says whether its post is still there.
    fn collect(&mut self, strict: bool) -> Result<bool> {
        let Some(agreed) = &mut self.agreed else {
            return Ok(false);
        };
        let (link, post) = (self.project.link(&self.remote.machine)?, &self.remote.post);
        // Before the look, so that a launch that begins after it does not count as collected.
        let now = self.project.store.task(self.task.key)?;
        let known = Some(agreed.theirs.clone());
        let Some(held) = link.ask::<Option<Holding>>(post, &Request::Collect { known, strict })?
        else {
            return Ok(false);
        };
        let (worktree, name) = (&self.tree.worktree, self.task.id.to_string());
        if held.parcel != agreed.theirs {
            let checkout = worktree.checkout();
            link.git(&held.repository, |via| {
                checkout.fetch(via, &holding_ref(post), &fetched_ref(post))
            })?;
            let ours = worktree.parcel()?;
            let (next, drops_ours) = reconcile(agreed, &ours, &held.parcel);
            if drops_ours {
                checkout.put_in_trash(&name, &ours, SystemTime::now())?;
                let told = format!(
                    "was changed both here and on {}; what was here is under refs/st/trash/{name}/",
                    link.machine.name
                );
                self.project
                    .store
                    .write(|change| news::tell(change, &now, told))?;
            }
            worktree.unpack(&next)?;
            agreed.ours = match next == held.parcel {
                true => worktree.parcel()?,
                false => held.parcel.clone(),
            };
            agreed.theirs = held.parcel;
        }
        let has_run = !held.is_busy && now.stage() != crate::machine::Stage::Working;
        agreed.complete = now.life().map(|life| life.launch).filter(|_| has_run);
        self.save().map(|()| true)
    }

    /// Makes the post if need be, and with `files` gives it the copy's changes. It says whether the
    /// worktree there was as it had been collected.
    fn furnish(&mut self, files: bool) -> Result<bool> {
        let (task, tree, checkout) = (self.task, self.tree, self.tree.worktree.checkout());
        let is_new = tree.presence == Presence::Planned && self.agreed.is_none();
        let ours = match &self.agreed {
            _ if is_new => Parcel::new(tree.base.clone(), checkout.tree_of(&tree.base)?),
            Some(agreed) if !files => agreed.ours.clone(),
            _ => tree.worktree.parcel()?,
        };
        let differs = !is_new
            && self
                .agreed
                .as_ref()
                .is_none_or(|agreed| agreed.ours != ours);
        let worker = task.worker()?;
        let inner = worker
            .dir
            .strip_prefix(tree.worktree.path())
            .unwrap_or("".as_ref());
        let mut order =
            self.project
                .furnishing(checkout, task.id.clone(), inner.into(), tree.base.clone())?;
        let branch = tree
            .from_branch
            .as_deref()
            .or(checkout.is_shadow().then_some("main"));
        if let Some(branch) = branch {
            order.upstream = checkout.tip(branch)?.map(|tip| (branch.to_owned(), tip));
        }
        if differs {
            order.parcel = Some((ours.clone(), checkout.seal(&ours)?));
        }
        order.expected = self.agreed.as_ref().map(|agreed| agreed.theirs.clone());
        (order.port, order.warm) = (Some(worker.port), task.spec.warm.clone());
        let link = self.project.link(&self.remote.machine)?;
        let Some(furnished) = link.furnish(&self.remote.post, checkout, order)? else {
            return Ok(false);
        };
        if differs || is_new {
            let before = self.agreed.take();
            self.agreed = Some(Agreed {
                post: self.remote.post.clone(),
                theirs: ours.clone(),
                ours,
                complete: before.as_ref().and_then(|it| it.complete),
                is_set_up: before.is_some_and(|it| it.is_set_up),
            });
            self.save()?;
        }
        self.project.store.update(task.key, |task, _| {
            let worker = task.worker_mut()?;
            worker.port = furnished.port;
            worker
                .remote
                .iter_mut()
                .for_each(|it| it.dir = Some(furnished.dir.clone()));
            Ok(true)
        })
    }

    fn is_complete(&self) -> bool {
        let launch = self.task.life().map(|life| life.launch);
        self.agreed
            .as_ref()
            .is_some_and(|agreed| agreed.complete == launch)
    }

    fn align(&mut self, strict: bool) -> Result<()> {
        for _ in 0..RACES {
            if !self.collect(strict)? {
                if strict && self.agreed.is_some() && !self.is_complete() {
                    let link = self.project.link(&self.remote.machine)?;
                    return Err(
                        link.failed("the worktree was deleted before its work was collected")
                    );
                }
                self.agreed = None;
            }
            if self.furnish(true)? {
                return Ok(());
            }
        }
        Err(self
            .project
            .link(&self.remote.machine)?
            .failed("the worktree keeps changing"))
    }
}

impl Link {
    pub(super) fn furnish(
        &self,
        post: &str,
        checkout: &Checkout,
        order: Furnishing,
    ) -> Result<Option<Furnished>> {
        let (commits, repository) = (order.commits(), order.repository.clone());
        let talk = self.talk(post, &Request::Furnish(Box::new(order)))?;
        talk.answer(|talk: &mut Talk, word| match word {
            Word::LacksCommits => {
                // Or each worker of a fan would send the whole history.
                let _turn = Lease::take(&self.file(&repository))?;
                self.git(&repository, |via| {
                    checkout.send(via, &refs_of(post), &commits)
                })?;
                talk.say(&());
                Ok(())
            }
            Word::LacksIncluded => {
                let mut out = BufWriter::new(talk.input.take().ok_or(Error::Removed)?);
                match checkout.pack_included(&mut out) {
                    // The next read says why.
                    Err(st_worktree::Error::Io { cause, .. })
                        if cause.kind() == std::io::ErrorKind::BrokenPipe => {}
                    packed => packed?,
                }
                let _ = out
                    .write_all(END_OF_ARCHIVE.as_bytes())
                    .and_then(|()| out.flush());
                Ok(())
            }
            word => talk.unexpected(word),
        })
    }
}

impl Project {
    fn exchange<'a>(&'a self, task: &'a Task) -> Result<Option<Exchange<'a>>> {
        let tree = task.worker.as_ref().and_then(|worker| worker.tree.as_ref());
        let (Some(remote), Some(tree)) = (
            task.remote(),
            tree.filter(|it| it.presence != Presence::Cleaned),
        ) else {
            return Ok(None);
        };
        let turn = Lease::take(&self.home.copy_lock(task.key))?;
        let agreed = load_json::<Option<Agreed>>(&self.home.logs(&task.id).agreed())?.flatten();
        Ok(Some(Exchange {
            project: self,
            agreed: agreed.filter(|agreed| agreed.post == remote.post),
            task,
            remote,
            tree,
            _turn: turn,
        }))
    }

    /// An order for a worktree at `base`, and no more.
    pub(super) fn furnishing(
        &self,
        checkout: &Checkout,
        label: Id,
        inner: PathBuf,
        base: CommitId,
    ) -> Result<Furnishing> {
        let coordinator = self.coordinator()?;
        Ok(Furnishing {
            repository: digest((&coordinator, checkout.common_dir())),
            coordinator,
            habits: checkout.habits()?,
            label,
            inner,
            base,
            upstream: None,
            parcel: None,
            expected: None,
            port: None,
            warm: Vec::new(),
        })
    }

    /// A name that tells this `ST_HOME` from any other that uses the same machine.
    pub(super) fn coordinator(&self) -> Result<String> {
        const SUBJECT: &str = "coordinator";
        self.store.write(|change| match change.find(SUBJECT)? {
            Some(subject) => Ok(subject.state),
            None => {
                let name = format!("{:08x}", fastrand::u32(..));
                change.create(SUBJECT, &name, &[])?;
                Ok(name)
            }
        })
    }

    /// Brings the copy of a remote worker up to date, if its machine is within reach. The user is told if not.
    pub(crate) fn refresh(&self, task: &Task) -> Result<()> {
        let Some(remote) = task.remote().filter(|_| task.tree().is_some()) else {
            return Ok(());
        };
        let collect = || {
            self.exchange(task)?
                .map_or(Ok(true), |mut it| it.collect(false))
        };
        match self.is_worth_trying(task, remote)?.then(collect) {
            Some(Err(error)) if !error.is_out_of_reach() => return Err(error),
            Some(Ok(_)) => return Ok(()),
            _ => {}
        }
        let (name, machine) = (task.id.name(), &remote.machine.name);
        self.show_progress(&format!(
            "warning: {machine} is out of reach, so this is {name} as it was last collected"
        ));
        Ok(())
    }

    /// Refuses while a remote worker may have work that its copy lacks. It tries the machine in any case.
    pub(crate) fn require_collected(&self, task: &Task) -> Result<()> {
        let Some(mut exchange) = self.exchange(task)? else {
            return Ok(());
        };
        match exchange.collect(false) {
            Err(error) if error.is_out_of_reach() && exchange.is_complete() => Ok(()),
            collected => collected.map(drop),
        }
    }

    /// Whether the copy holds all that the worker's last launch did. So it is for any local worker.
    pub(crate) fn is_collected(&self, task: &Task) -> Result<bool> {
        Ok(self.exchange(task)?.is_none_or(|it| it.is_complete()))
    }

    /// For a remote worker whose copy is about to be removed.
    pub(crate) fn salvage(&self, task: &Task) -> Result<Option<Salvage>> {
        Ok(self.exchange(task)?.map(|it| Salvage {
            checkout: it.tree.worktree.checkout().clone(),
            name: task.id.to_string(),
            known: it
                .agreed
                .filter(|_| it.tree.worktree.exists())
                .map(|agreed| agreed.theirs),
        }))
    }

    /// Has the post know where the user's branch stands. With `files`, it gets the copy's changes too.
    pub(super) fn furnish(&self, task: &Task, files: bool) -> Result<()> {
        match self.exchange(task)? {
            Some(mut exchange) if files || exchange.agreed.is_none() => exchange.align(false),
            Some(mut exchange) => exchange.furnish(false).map(drop),
            None => Ok(()),
        }
    }

    /// Collects a remote worker's changes, however long its machine takes to answer.
    pub(crate) async fn collect(&self, task: &Task) -> Result<()> {
        let collect = async || {
            self.exchange(task)?
                .map_or(Ok(true), |mut it| it.collect(false))
        };
        self.persist(task.remote().map(|_| task.key), collect)
            .await
            .map(drop)
    }

    /// Makes a remote worker's two worktrees alike, with the one there set up. If it is `strict`, the
    /// work has to be fit for gates.
    pub(crate) async fn align(&self, task: &Task, strict: bool) -> Result<()> {
        let Some(remote) = task.remote() else {
            return Ok(());
        };
        let align = async || {
            let mut exchange = self
                .exchange(task)?
                .ok_or_else(|| Error::Cleaned(task.id.clone()))?;
            exchange.align(strict)?;
            Ok(exchange
                .agreed
                .filter(|it| !it.is_set_up)
                .map(|it| it.ours.files))
        };
        let fresh = self.persist(Some(task.key), align).await?;
        let Some(before) = fresh.filter(|_| task.spec.setup.is_some()) else {
            return Ok(());
        };
        self.set_up_post(task, remote).await?;
        self.collect(task).await?;
        self.note_litter(task, &before)?;
        if let Some(mut exchange) = self.exchange(task)? {
            exchange
                .agreed
                .iter_mut()
                .for_each(|agreed| agreed.is_set_up = true);
            exchange.save()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From one digit each for the head, the index and the files.
    fn parcel(digits: &str) -> Parcel {
        let id = |at: usize| digits[at..=at].repeat(40);
        let mut parcel = Parcel::new(id(0).parse().unwrap(), id(2).parse().unwrap());
        parcel.index = id(1).parse().unwrap();
        parcel
    }

    #[test]
    fn each_sides_changes_count_and_only_a_clash_drops_ours() {
        let agreed = Agreed {
            post: String::new(),
            ours: parcel("000"),
            theirs: parcel("000"),
            complete: None,
            is_set_up: true,
        };
        for (ours, theirs, next, drops) in [
            ("000", "111", "111", false),
            ("110", "002", "112", false),
            ("001", "220", "221", false),
            ("001", "001", "001", false),
            ("001", "002", "002", true),
            ("100", "200", "200", true),
        ] {
            let reconciled = reconcile(&agreed, &parcel(ours), &parcel(theirs));
            assert_eq!(reconciled, (parcel(next), drops), "{ours} and {theirs}");
        }
    }
}
