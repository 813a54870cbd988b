//! Waking other processes without a daemon or a poll. Each listener sleeps on a named pipe of its
//! own, and whoever changes something writes a byte to the pipes of those who care.
//!
//! A writer rings *before* it commits, while it holds the pen, and a listener waits for the pen to be free.
//! So no kill can come between a change and its bell.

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

use crate::error::{Doing, Result};
use crate::home::Home;
use crate::lease::Lease;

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
pub(crate) struct Bells {
    dir: PathBuf,
    pen: PathBuf,
    /// A supervisor need not hear of what it has written itself.
    pub own: Option<SubjectId>,
}

impl Bells {
    pub(crate) fn new(home: &Home) -> Self {
        Self {
            dir: home.bells(),
            pen: home.pen(),
            own: None,
        }
    }

    pub(crate) fn ring(&self, topic: Topic) {
        let wanted = topic.prefix();
        self.ring_all(|prefix| prefix == wanted);
    }

    /// For a transaction that has changed these subjects.
    pub(crate) fn ring_for(&self, changed: Vec<SubjectId>) {
        let others = changed.into_iter().filter(|&key| Some(key) != self.own);
        let topics = others.map(Topic::Task).chain([Topic::Everything]);
        let wanted = HashSet::<String>::from_iter(topics.map(Topic::prefix));
        self.ring_all(|prefix| wanted.contains(prefix));
    }

    /// Never blocks or fails: a full pipe means that its listener is due to wake anyway.
    fn ring_all(&self, is_wanted: impl Fn(&str) -> bool) {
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

    /// Notifies `wake` of each ring, until the listener is dropped.
    pub(crate) fn listen(&self, topic: Topic, wake: Arc<Notify>) -> Result<Listener> {
        // Under its real name only once it is open, so that nobody takes it for abandoned.
        let unique = format!("{:x}", fastrand::u64(..));
        let unnamed = self.dir.join(format!("new.{unique}"));
        let path = self.dir.join(topic.prefix() + &unique);
        nix::unistd::mkfifo(&unnamed, Mode::S_IRUSR | Mode::S_IWUSR).at("make", &unnamed)?;
        let both = OpenOptions::new().read(true).write(true).open(&unnamed);
        let pipe = both.at("open", &unnamed)?;
        let mut reader = pipe.try_clone().at("open", &unnamed)?;
        fs::rename(&unnamed, &path).at("make", &path)?;
        let pen = Lease::open(&self.pen)?;
        thread::spawn(move || {
            let mut rings = [0; 512];
            while reader
                .read(&mut rings)
                .is_ok_and(|n| !rings[..n].contains(&HANG_UP))
            {
                let _ = pen.lock_shared().and_then(|()| pen.unlock());
                wake.notify_one();
            }
        });
        Ok(Listener { path, pipe })
    }
}

const HANG_UP: u8 = b'.';

#[derive(Debug)]
pub(crate) struct Listener {
    path: PathBuf,
    pipe: File,
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = self.pipe.write(&[HANG_UP]);
    }
}
