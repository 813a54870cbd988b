//! Waking other processes without a daemon or a poll. Each listener sleeps on a named pipe of its
//! own, and whoever changes something writes a byte to the pipes of those who care.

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
}

impl Bells {
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir }
    }

    /// Never blocks or fails: a full pipe means that its listener is due to wake anyway.
    pub(crate) fn ring(&self, topic: Topic) {
        let prefix = topic.prefix();
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            if !entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(prefix.as_bytes())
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
        thread::spawn(move || {
            let mut rings = [0; 512];
            while reader
                .read(&mut rings)
                .is_ok_and(|n| !rings[..n].contains(&HANG_UP))
            {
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
