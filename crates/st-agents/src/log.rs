//! The readable log of a launch. It is only appended to, so it can be followed, and it is bounded,
//! so a runaway agent cannot fill the disk.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::Result;
use crate::error::Context;
use crate::folder::private;
use crate::lines::Tail;

const HEAD: usize = 32 * 1024 * 1024;
const TAIL: usize = 256 * 1024;

/// Writes the head of the output as it comes, and its tail when dropped.
pub(crate) struct Log {
    file: File,
    room: usize,
    overflow: u64,
    tail: Tail,
}

impl Log {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent).context("create", parent)?;
        }
        let file = private().append(true).open(path).context("open", path)?;
        Ok(Self {
            file,
            room: HEAD,
            overflow: 0,
            tail: Tail::new(TAIL),
        })
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.room));
        self.room -= head.len();
        self.append(head);
        if self.overflow == 0 && !rest.is_empty() {
            self.append(b"\n[the log is full; the last part follows when the agent ends]\n");
        }
        self.overflow += rest.len() as u64;
        self.tail.push(rest);
    }

    pub(crate) fn line(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.write(format!("{}\n", text.trim_end()).as_bytes());
        }
    }

    fn append(&self, bytes: &[u8]) {
        // A full disk must not stop the reading of the agent's output, which would block it.
        let _ = (&self.file).write_all(bytes);
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let left_out = self.overflow - self.tail.bytes().len() as u64;
        if left_out > 0 {
            self.append(format!("[{left_out} bytes left out]\n").as_bytes());
        }
        self.append(self.tail.bytes());
    }
}
