//! The long requests. They pass on a post's notes, each until it is acknowledged, and sleep in between.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use tokio::sync::Notify;

use super::Post;
use super::serve::Caller;
use crate::bell::Topic;
use crate::error::{Doing, Error, Result};
use crate::lease::Lease;
use crate::remote::wire::{self, CALL, Note, Phase, Reply, Standing, Word};
use crate::watch::watch_paths;

const KINDS: [&str; 4] = [CALL, "news", "refusal", "stray"];

pub(super) fn reply_field(seq: u64) -> String {
    format!("reply/{seq}")
}

impl Post {
    /// While this is held, a worker's `st` waits for its answer.
    pub(super) fn show_presence(&self) -> Result<Lease> {
        Lease::share(&self.home().lock_named("presence"))
    }

    fn pass_notes(&self, caller: &mut Caller<'_>, replies: &mpsc::Receiver<Reply>) -> Result<()> {
        let (store, mut notes) = (&self.project.store, Vec::new());
        let acknowledged = self.get("acknowledged")?.unwrap_or_default();
        store.read(|view| {
            KINDS.iter().try_for_each(|kind| {
                view.log_after(acknowledged, kind)
                    .map(|it| notes.extend(it))
            })?;
            Ok(())
        })?;
        notes.sort_by_key(|note| note.seq);
        for st_graph::Entry {
            seq, kind, data, ..
        } in notes
        {
            caller.say(&Word::Note(Note { seq, kind, data }))?;
            let reply = replies.recv().map_err(|_| Error::Interrupted)?;
            store.write(|change| {
                let known = change.field::<u64>(self.key, "acknowledged")?;
                change.set_field(self.key, "acknowledged", &known.max(Some(seq)))?;
                Ok(reply.map_or(Ok(()), |it| {
                    change.set_field(self.key, &reply_field(seq), &it)
                })?)
            })?;
        }
        Ok(())
    }

    /// After each change of the graph, of `files` or of who holds `lock`, it takes a `look`, passes on the
    /// notes from before that, and has `tell` say whether that was the last.
    pub(super) fn stream<T>(
        &self,
        caller: &mut Caller<'_>,
        lock: &Path,
        files: &[PathBuf],
        look: impl Fn() -> Result<T>,
        mut tell: impl FnMut(&mut Caller<'_>, T) -> Result<bool>,
    ) -> Result<()> {
        let wake = Arc::new(Notify::new());
        let _listener = self
            .project
            .store
            .bells
            .listen(Topic::Everything, wake.clone())?;
        let _files = (!files.is_empty())
            .then(|| watch_paths(files, wake.clone()))
            .transpose()?;
        let (lock, freed) = (lock.to_owned(), wake.clone());
        std::thread::spawn(move || Lease::share(&lock).map(drop).map(|()| freed.notify_one()));
        let (sender, replies) = mpsc::channel();
        let (mut input, hung_up) = (
            std::mem::replace(&mut caller.input, Box::new(io::empty())),
            self.project.interrupter(),
        );
        std::thread::spawn(move || {
            while wire::read(&mut input)
                .is_ok_and(|reply| reply.is_some_and(|it| sender.send(it).is_ok()))
            {}
            hung_up.interrupt();
        });
        caller.say(&Word::Here)?;
        self.project.block_on(None, async {
            loop {
                let seen = look()?;
                self.pass_notes(caller, &replies)?;
                if tell(caller, seen)? {
                    return Ok(());
                }
                wake.notified().await;
            }
        })
    }

    pub(super) fn attend(
        &self,
        launch: u32,
        mut offset: u64,
        caller: &mut Caller<'_>,
    ) -> Result<()> {
        let (log, mut told) = (self.home().launch_log(launch), None);
        let tell = |caller: &mut Caller<'_>, standing: Standing| {
            // Nothing is written after the end, so all that there is then is the whole log.
            let end = log.metadata().map_or(0, |log| log.len());
            if offset < end {
                caller.say(&Word::Output(end - offset))?;
                copy_part(&log, offset, end - offset, caller).at("send", &log)?;
                offset = end;
            }
            let is_over = standing.phase.is_over();
            if standing.phase != Phase::Starting
                && told.replace(standing.clone()).as_ref() != Some(&standing)
            {
                caller.say(&Word::Standing(standing))?;
            }
            Ok(is_over)
        };
        let files = [self.home().launch_log(launch)];
        self.stream(
            caller,
            &self.keeper_lock(launch),
            &files,
            || self.standing(launch),
            tell,
        )
    }
}

fn copy_part(file: &Path, offset: u64, bytes: u64, caller: &mut Caller<'_>) -> io::Result<()> {
    let mut file = File::open(file)?;
    file.seek(SeekFrom::Start(offset))?;
    // As many bytes as were announced, also of a file that was cut short.
    io::copy(&mut file.chain(io::repeat(b'\n')).take(bytes), caller.out)?;
    caller.out.flush()
}
