//! A post's worktree: making it, telling what it holds, and taking it away.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use st_worktree::{Checkout, Parcel, Worktree};

use super::serve::{Caller, checked};
use super::{Post, Premises};
use crate::config::Config;
use crate::error::{Doing, Error, Result};
use crate::home::make_private;
use crate::lease::Lease;
use crate::ports;
use crate::remote::wire::{self, Furnished, Furnishing, Holding, Word, holding_ref, refs_of};

/// Whether an archive is followed by the line that is sent after it.
fn ends_whole(archive: &fs::File) -> bool {
    let mut end = [0; wire::END_OF_ARCHIVE.len()];
    let length = archive.metadata().map_or(0, |it| it.len());
    let read = archive.read_exact_at(
        &mut end,
        length.saturating_sub(wire::END_OF_ARCHIVE.len() as u64),
    );
    read.is_ok() && end == *wire::END_OF_ARCHIVE.as_bytes()
}

impl Post {
    fn turn(&self) -> Result<Lease> {
        Lease::take(&self.home().lock_named("worktree"))
    }

    fn spares(&self, premises: &Premises) -> Result<st_worktree::Spares> {
        let mut spares = st_worktree::Spares::new(self.home().spares());
        spares.warm.clone_from(&premises.warm);
        spares.most = Config::user(&self.project.environment.config_file)?
            .spares
            .unwrap_or(spares.most);
        Ok(spares)
    }

    pub(super) fn furnish(
        &self,
        twin: &Path,
        order: Furnishing,
        caller: &mut Caller<'_>,
    ) -> Result<Option<Furnished>> {
        let checkout = Checkout::twin(twin, &order.habits)?;
        let mut commits = order.commits();
        commits.dedup();
        let has = commits.iter().map(|commit| checkout.has(commit));
        if has
            .collect::<st_worktree::Result<Vec<_>>>()?
            .contains(&false)
        {
            caller.say(&Word::LacksCommits)?;
            wire::read::<()>(&mut caller.input)
                .doing("wait for the commits")?
                .ok_or(Error::Interrupted)?;
        }
        if let Some((branch, tip)) = &order.upstream {
            // It is a convenience, and a worker may have made a branch that is in its way.
            let _ = checkout.echo_branch(branch, tip);
        }
        // The archive is taken in whole first, so that no lock is held while the connection may hang.
        let known = self.get::<Premises>("premises")?;
        let mut included =
            tempfile::tempfile_in(self.home().root()).at("write in", self.home().root())?;
        if !known.is_some_and(|it| it.is_made && it.worktree.exists()) {
            caller.say(&Word::LacksIncluded)?;
            std::io::copy(&mut caller.input, &mut included)
                .and_then(|_| std::io::Seek::rewind(&mut included))
                .doing("take in the ignored files")?;
            // The input also ends when the connection drops.
            if !ends_whole(&included) {
                return Err(Error::Interrupted);
            }
        }

        let _turn = self.turn()?;
        let mut premises = match self.get::<Premises>("premises")? {
            Some(premises) if premises.is_made && premises.worktree.exists() => premises,
            earlier => self.make(&checkout, &order, earlier, &mut included)?,
        };
        if let Some((parcel, _)) = &order.parcel {
            let is_as_expected = match &order.expected {
                Some(expected) => premises.worktree.parcel()? == *expected,
                None => self.latest()?.is_none(),
            };
            if !is_as_expected {
                return Ok(None);
            }
            premises.worktree.unpack(parcel)?;
        }
        make_private(&premises.dir())?;
        if !self.is_busy()? {
            premises.port =
                (self.project.store).read(|view| ports::free_block(view, order.port))?;
            self.set("premises", &premises)?;
        }
        Ok(Some(Furnished {
            dir: premises.dir(),
            port: premises.port,
        }))
    }

    fn make(
        &self,
        checkout: &Checkout,
        order: &Furnishing,
        earlier: Option<Premises>,
        included: &mut fs::File,
    ) -> Result<Premises> {
        if let Some(earlier) = earlier {
            self.dismantle(&earlier)?;
        }
        let mut premises = Premises {
            worktree: self.plan(checkout, order)?,
            repository: order.repository.clone(),
            inner: order.inner.clone(),
            base: order.base.clone(),
            from_branch: order.upstream.clone().map(|(branch, _)| branch),
            port: 0,
            warm: order.warm.clone(),
            is_made: false,
        };
        self.set("premises", &premises)?;
        (premises.worktree).create_with(&order.base, Some(&self.spares(&premises)?), &drop)?;
        premises.worktree.unpack_included(included)?;
        premises.is_made = true;
        self.project.store.write(|change| {
            change.set_field(self.key, "launch", &None::<u32>)?;
            Ok(change.set_field(self.key, "premises", &premises)?)
        })?;
        Ok(premises)
    }

    /// The path stays the same for a worker that is restored, since agents file their sessions by it. An
    /// earlier post of that name may still wait to be removed.
    fn plan(&self, checkout: &Checkout, order: &Furnishing) -> Result<Worktree> {
        let dir = self.home().worktrees().join(checked(&order.coordinator)?);
        let at = |name: String| checkout.worktree(dir.join(&name), &format!("st/{name}"));
        Ok(
            at(order.label.to_string())
                .or_else(|_| at(format!("{}-{}", order.label, self.name)))?,
        )
    }

    pub(super) fn collect(&self, known: Option<&Parcel>, strict: bool) -> Result<Option<Holding>> {
        let _turn = self.turn()?;
        let premises = self.get::<Premises>("premises")?;
        let Some(premises) = premises.filter(|it| it.is_made && it.worktree.path().exists()) else {
            return Ok(None);
        };
        let (is_busy, worktree) = (self.is_busy()?, &premises.worktree);
        if strict {
            worktree.snapshot()?;
        }
        let (parcel, checkout) = (worktree.parcel()?, worktree.checkout());
        if known != Some(&parcel) {
            checkout.keep(&holding_ref(&self.name), &checkout.seal(&parcel)?)?;
        }
        Ok(Some(Holding {
            parcel,
            repository: premises.repository,
            is_busy,
        }))
    }

    /// The coordinator has whatever is worth keeping.
    fn dismantle(&self, premises: &Premises) -> Result<()> {
        let (worktree, name) = (&premises.worktree, refs_of(&self.name));
        if !worktree.checkout().root().exists() {
            return Ok(());
        }
        // So that the next worker's history need not be sent again.
        worktree.checkout().keep("latest", &premises.base)?;
        worktree.remove_with(&name, false, Some(&self.spares(premises)?))?;
        let end = SystemTime::now() + Duration::from_secs(1);
        Ok(worktree
            .checkout()
            .expire(&name, SystemTime::UNIX_EPOCH, end)?)
    }

    pub(super) fn remove(&self) -> Result<()> {
        self.stop(u32::MAX)?;
        let _turn = self.turn()?;
        if let Some(task) = self.project.store.read(|view| self.replica(view))? {
            self.project.end_readers(&task)?;
        }
        if let Some(premises) = self.get::<Premises>("premises")? {
            self.dismantle(&premises)?;
            // The twin may have been deleted by hand.
            let _ = premises.worktree.checkout().forget(&refs_of(&self.name));
        }
        fs::remove_dir_all(self.home().root()).at("remove", self.home().root())
    }
}
