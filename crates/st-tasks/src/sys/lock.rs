//! File locks. The kernel frees one when its holder dies, while a process id misleads in a sandbox and
//! after a reboot.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Stdio;

use crate::model::{IoContext, Result};

/// A lock on a file, held until this is dropped.
#[derive(Debug)]
pub(crate) struct FileLock(Option<File>);

impl FileLock {
    pub(crate) fn open(path: &Path) -> Result<File> {
        OpenOptions::new()
            .append(true)
            .create(true)
            .open(path)
            .at("open", path)
    }

    pub(crate) fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(Some(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).at("lock", path),
        }
    }

    pub(crate) fn try_take_existing(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        file.try_lock().ok().map(|()| Self(Some(file)))
    }

    /// Blocks until it has the lock exclusively.
    pub(crate) fn take(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock().at("lock", path)?;
        Ok(Self(Some(file)))
    }

    /// Takes a shared lock. Blocks while another process holds it exclusively.
    pub(crate) fn share(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock_shared().at("lock", path)?;
        Ok(Self(Some(file)))
    }

    /// Whether a process holds the lock exclusively. It probes with a shared lock, so two callers
    /// do not take each other for a holder.
    pub(crate) fn is_held(path: &Path) -> Result<bool> {
        let file = Self::open(path)?;
        let is_held = file.try_lock_shared().is_err();
        drop(Self(Some(file)));
        Ok(is_held)
    }

    pub(crate) fn is_held_by_any(path: &Path) -> Result<bool> {
        Ok(Self::try_take(path)?.is_none())
    }

    /// The lock that a supervisor was handed as its standard input.
    pub(crate) fn inherited() -> Result<Self> {
        let input = std::io::stdin().as_fd().try_clone_to_owned();
        Ok(Self(Some(input.doing("take over the task's lock")?.into())))
    }

    /// Hands the lock to a child without a moment in which it is free.
    pub(crate) fn into_stdin(mut self) -> Stdio {
        self.0.take().map_or_else(Stdio::null, Stdio::from)
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started has a copy of the file.
        if let Some(file) = &self.0 {
            let _ = file.unlock();
        }
    }
}
