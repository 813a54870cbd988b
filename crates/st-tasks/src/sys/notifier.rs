//! Waking other processes without a daemon or a poll. Each listener sleeps on a named pipe of its
//! own, and whoever changes something writes a byte to the pipes of those who care.
//!
//! A writer notifies *before* it commits, while it holds the write lock, and a listener waits for that
//! lock to be free. So no kill can come between a change and its notification.

use std::collections::HashSet;
use std::fs::{self, File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use nix::libc::{ENXIO, O_NONBLOCK};
use nix::sys::stat::Mode;
use st_graph::SubjectId;
use tokio::sync::Notify;

use super::home::Home;
use super::lock::FileLock;
use crate::model::{IoContext, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Topic {
    Everything,
    /// A command has something for this task's supervisor.
    Task(SubjectId),
}

impl Topic {
    fn prefix(self) -> String {
        match self {
            Self::Everything => "all.".to_owned(),
            Self::Task(key) => format!("{key}."),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Notifier {
    dir: PathBuf,
    write_lock: PathBuf,
    /// A supervisor need not hear of what it has written itself.
    pub own: Option<SubjectId>,
}

impl Notifier {
    pub(crate) fn new(home: &Home) -> Self {
        Self {
            dir: home.pipes(),
            write_lock: home.write_lock(),
            own: None,
        }
    }

    pub(crate) fn notify(&self, topic: Topic) {
        let wanted = topic.prefix();
        self.notify_matching(|prefix| prefix == wanted);
    }

    /// Wakes the supervisors of these subjects, and all who listen to everything.
    pub(crate) fn notify_for(&self, changed: Vec<SubjectId>) {
        let others = changed.into_iter().filter(|&key| Some(key) != self.own);
        let topics = others.map(Topic::Task).chain([Topic::Everything]);
        let wanted = HashSet::<String>::from_iter(topics.map(Topic::prefix));
        self.notify_matching(|prefix| wanted.contains(prefix));
    }

    /// Never blocks or fails: a full pipe means that its listener is due to wake anyway.
    fn notify_matching(&self, is_wanted: impl Fn(&str) -> bool) {
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if !name
                .to_str()
                .and_then(|it| it.split_inclusive('.').next())
                .is_some_and(&is_wanted)
            {
                continue;
            }
            match OpenOptions::new()
                .write(true)
                .custom_flags(O_NONBLOCK)
                .open(entry.path())
            {
                Ok(mut pipe) => drop(pipe.write(b"!")),
                // Its listener was killed.
                Err(error) if error.raw_os_error() == Some(ENXIO) => {
                    drop(fs::remove_file(entry.path()));
                }
                Err(_) => {}
            }
        }
    }

    /// Starts listening. Notifications count from now on, so look at the state afterwards.
    pub(crate) fn listen(&self, topic: Topic) -> Result<Listener> {
        // The pipe gets its real name only once it is open, because a writer removes pipes that
        // have no reader.
        let unique = format!("{:x}", fastrand::u64(..));
        let unnamed = self.dir.join(format!("new.{unique}"));
        let path = self.dir.join(topic.prefix() + &unique);
        nix::unistd::mkfifo(&unnamed, Mode::S_IRUSR | Mode::S_IWUSR).at("make", &unnamed)?;
        let both = OpenOptions::new().read(true).write(true).open(&unnamed);
        let pipe = both.at("open", &unnamed)?;
        let mut reader = pipe.try_clone().at("open", &unnamed)?;
        fs::rename(&unnamed, &path).at("make", &path)?;
        let write_lock = FileLock::open(&self.write_lock)?;
        // A writer that is about to commit may have notified before this pipe was there.
        if write_lock.try_lock_shared().is_ok() {
            write_lock.unlock().at("unlock", &self.write_lock)?;
        } else {
            (&pipe).write_all(b"!").at("write", &path)?;
        }
        let wake = Arc::new(Notify::new());
        let waker = wake.clone();
        thread::spawn(move || {
            let mut bytes = [0; 512];
            while reader
                .read(&mut bytes)
                .is_ok_and(|n| !bytes[..n].contains(&HANG_UP))
            {
                let _ = write_lock.lock_shared().and_then(|()| write_lock.unlock());
                waker.notify_one();
            }
        });
        Ok(Listener { path, pipe, wake })
    }
}

/// The byte that tells a listener's thread to end.
const HANG_UP: u8 = b'.';

#[derive(Debug)]
pub(crate) struct Listener {
    path: PathBuf,
    pipe: File,
    wake: Arc<Notify>,
}

impl Listener {
    /// Completes at the next notification, or at once if one has come since the last call.
    pub(crate) async fn notified(&self) {
        self.wake.notified().await;
    }

    /// For others that are to wake this listener's owner, such as a file watcher.
    pub(crate) fn waker(&self) -> Arc<Notify> {
        self.wake.clone()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = self.pipe.write(&[HANG_UP]);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn a_listener_that_comes_between_a_notification_and_its_commit_is_woken() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::open(scratch.path()).unwrap();
        let (notifier, writer) = (
            Notifier::new(&home),
            FileLock::take(&home.write_lock()).unwrap(),
        );
        notifier.notify(Topic::Everything);
        let listener = notifier.listen(Topic::Everything).unwrap();
        drop(writer);
        let woken = tokio::time::timeout(Duration::from_secs(60), listener.notified());
        woken.await.unwrap();
    }
}
