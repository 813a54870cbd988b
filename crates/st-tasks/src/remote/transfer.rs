//! Sending another machine what a worktree needs, and fetching what it has made: commits, submodules, LFS files
//! and the ignored files that are included. Only what the other side lacks is moved.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use st_worktree::{Checkout, CommitId};

use super::connection::{Connection, RemoteCall};
use super::wire::{
    CollectedWork, END_OF_ARCHIVE, Preparation, PreparedWorktree, Request, Response, collected_ref,
    refs_of,
};
use crate::model::{Error, Id, Result};
use crate::store::Store;
use crate::sys::{Digest, FileLock};

/// The name under `refs/st/` of what was last fetched, which spares the next fetch from sending it again.
pub(super) fn fetched_ref(remote_home: &str) -> String {
    format!("copies/{remote_home}")
}

/// If the other end has gone, the next read says why.
fn unless_hung_up(written: st_worktree::Result<()>) -> Result<()> {
    match written {
        Err(st_worktree::Error::Io { cause, .. })
            if cause.kind() == std::io::ErrorKind::BrokenPipe =>
        {
            Ok(())
        }
        written => Ok(written?),
    }
}

impl Connection {
    /// Brings all that `collected` needs into the user's repository.
    pub(super) fn fetch(
        &self,
        remote_home: &str,
        checkout: &Checkout,
        collected: &CollectedWork,
    ) -> Result<()> {
        let repository = &collected.repository;
        self.git(repository, None, |via| {
            checkout.fetch(via, &collected_ref(remote_home), &fetched_ref(remote_home))
        })?;
        let lacking = checkout.lacking(&collected.parts)?;
        (lacking.iter()).try_for_each(|part| {
            self.git(repository, Some(part.path()), |via| {
                checkout.fetch_part(via, part)
            })
        })
    }

    pub(super) fn prepare(
        &self,
        remote_home: &str,
        checkout: &Checkout,
        mut request: Preparation,
    ) -> Result<Option<PreparedWorktree>> {
        let (commits, repository) = (request.commits(), request.repository.clone());
        request.parts =
            checkout.mirror_parts(&commits, request.state.as_ref().map(|it| &it.0), None)?;
        request
            .pod
            .iter_mut()
            .for_each(|it| it.offers_history = checkout.has_whole_history());
        let offered = request.parts.clone();
        // One push at a time, or each worker of a fan would send the whole history. Each pod needs that anyway.
        let lock = || {
            (!self.machine.has_pods())
                .then(|| FileLock::take(&self.file(&repository)))
                .transpose()
        };
        let call = self.call(remote_home, &Request::Prepare(Box::new(request)))?;
        call.answer(|call: &mut RemoteCall, response| match response {
            Response::LacksCommits => {
                let _lock = lock()?;
                self.git(&repository, None, |via| {
                    checkout.send(via, &refs_of(remote_home), &commits)
                })?;
                call.send(&());
                Ok(())
            }
            Response::LacksHistory => {
                let input = call.input.as_mut().ok_or(Error::Removed)?;
                unless_hung_up(checkout.write_history(&commits, &mut BufWriter::new(input)))
            }
            Response::LacksParts(lacking) => {
                let _lock = lock()?;
                // A machine gets no more than it was offered.
                for part in offered.iter().filter_map(|it| it.within(&lacking)) {
                    self.git(&repository, Some(part.path()), |via| {
                        checkout.send_part(via, &part)
                    })?;
                }
                call.send(&());
                Ok(())
            }
            Response::LacksIncluded => {
                let mut out = BufWriter::new(call.input.take().ok_or(Error::Removed)?);
                unless_hung_up(checkout.pack_included(&mut out))?;
                let _ = out
                    .write_all(END_OF_ARCHIVE.as_bytes())
                    .and_then(|()| out.flush());
                Ok(())
            }
            response => call.unexpected(response),
        })
    }
}

/// A request for a plain worktree at `base`, to which the caller may add.
pub(super) fn preparation(
    store: &Store,
    checkout: &Checkout,
    label: Id,
    inner: PathBuf,
    base: CommitId,
) -> Result<Preparation> {
    let coordinator = coordinator_name(store)?;
    Ok(Preparation {
        repository: Digest::default()
            .text(&coordinator)
            .path(checkout.common_dir())
            .finish(),
        coordinator,
        mirror_settings: checkout.mirror_settings()?,
        label,
        inner,
        base,
        upstream: None,
        state: None,
        expected: None,
        port: None,
        warm: Vec::new(),
        parts: Vec::new(),
        pod: None,
    })
}

/// A name that tells this `ST_HOME` from any other that uses the same machine.
pub(super) fn coordinator_name(store: &Store) -> Result<String> {
    const SUBJECT: &str = "coordinator";
    store.write(|change| match change.find(SUBJECT)? {
        Some(subject) => Ok(subject.state),
        None => {
            let name = format!("{:08x}", fastrand::u32(..));
            change.create(SUBJECT, &name, &[])?;
            Ok(name)
        }
    })
}
