//! Reading what a worker printed: its log, and the screen of its window.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};

use crate::error::{Doing, Result};
use crate::home::make_private;
use crate::project::Project;
use crate::task::Task;
use crate::watch::{Watch, watch_paths};
use crate::workers::live_pane;

impl Project {
    fn screen(&self, task: &Task) -> Option<String> {
        match task.remote() {
            Some(remote) => self.screen_afar(task, remote),
            None => live_pane(task)?.capture().ok(),
        }
    }

    /// The last whole lines of a worker's output that fit in `bytes`, and the screen of its window.
    pub fn output_tail(&self, worker: &str, bytes: u64) -> Result<String> {
        let task = self.resolve_worker(worker)?;
        let (path, mut tail) = (self.home.logs(&task.id).output(), Vec::new());
        if path.exists() {
            let mut log = File::open(&path).at("open", &path)?;
            let start = log
                .metadata()
                .at("read", &path)?
                .len()
                .saturating_sub(bytes);
            let read = log.seek(SeekFrom::Start(start));
            read.and_then(|_| log.take(bytes).read_to_end(&mut tail))
                .at("read", &path)?;
            let broken = tail
                .iter()
                .position(|&byte| byte == b'\n')
                .filter(|_| start > 0);
            tail.drain(..broken.map_or(0, |end| end + 1));
        }
        let screen = self.screen(&task);
        Ok(String::from_utf8_lossy(&tail).into_owned() + screen.unwrap_or_default().trim_end())
    }

    /// Writes a worker's output. With `follow`, it goes on until the worker has ended; a window's
    /// new lines then come whenever its state changes.
    pub fn read_output(&self, worker: &str, follow: bool, out: &mut dyn Write) -> Result<()> {
        let task = self.resolve_worker(worker)?;
        let logs = self.home.logs(&task.id);
        let path = logs.output();
        if !path.exists() {
            make_private(logs.dir())?;
            OpenOptions::new()
                .append(true)
                .create(true)
                .open(&path)
                .at("make", &path)?;
        }
        let mut log = File::open(&path).at("open", &path)?;
        let mut shown = String::new();
        let mut copy = || {
            let task = self.store.task(task.key)?;
            io::copy(&mut log, out).doing("write the output")?;
            // The window may close at any moment, and its last screen is then in the log.
            if let Some(screen) = self.screen(&task) {
                let same = screen
                    .lines()
                    .zip(shown.lines())
                    .take_while(|(a, b)| a == b)
                    .count();
                let mut new = screen.trim_end().lines().skip(same);
                new.try_for_each(|line| writeln!(out, "{line}"))
                    .doing("write the output")?;
                shown = screen;
            }
            out.flush().doing("write the output")?;
            Ok(task.state().is_active())
        };
        if !follow {
            return copy().map(drop);
        }
        self.block_on(None, async {
            let mut watch = Watch::new(self)?;
            let _files = watch_paths(std::slice::from_ref(&path), watch.waker())?;
            while copy()? {
                watch.changed([task.key]).await?;
            }
            Ok(())
        })
    }
}
