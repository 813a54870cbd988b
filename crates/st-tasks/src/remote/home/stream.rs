//! The streaming requests. They pass on a remote home's notes, each until it is acknowledged, and
//! sleep in between.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Instant;

use super::RemoteHome;
use super::pod::ChangeReporter;
use super::serve::Coordinator;
use crate::model::{Error, IoContext, Result};
use crate::remote::wire::{
    CALL, HEARTBEAT, LaunchStatus, Note, NoteReply, Phase, Response, read_line,
};
use crate::sys::{FileLock, Topic, after, watch_paths};

const KINDS: [&str; 4] = [CALL, "news", "refusal", "stray"];

pub(super) fn reply_field(seq: u64) -> String {
    format!("reply/{seq}")
}

impl RemoteHome {
    /// While this is held, a worker's `st` waits for its answer.
    pub(super) fn show_presence(&self) -> Result<FileLock> {
        FileLock::share(&self.home().lock_named("presence"))
    }

    fn pass_notes(
        &self,
        coordinator: &mut Coordinator<'_>,
        replies: &mpsc::Receiver<NoteReply>,
    ) -> Result<()> {
        let (store, mut notes) = (&self.services.store, Vec::new());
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
            coordinator.send(&Response::Note(Note { seq, kind, data }))?;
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

    /// After each change of the graph, of `files` or of who holds `lock`, it reads the state with
    /// `look`, passes on the notes so far, and gives the state to `respond`, which returns `true`
    /// to end the stream.
    pub(super) fn stream<T>(
        &self,
        coordinator: &mut Coordinator<'_>,
        lock: &Path,
        files: &[PathBuf],
        look: impl Fn() -> Result<T>,
        mut respond: impl FnMut(&mut Coordinator<'_>, T) -> Result<bool>,
    ) -> Result<()> {
        let listener = self.services.store.notifier.listen(Topic::Everything)?;
        let end_notice = self.is_in_pod()?.then(|| self.home().end_notice());
        let files = Vec::from_iter(files.iter().chain(&end_notice).cloned());
        let _files = (!files.is_empty())
            .then(|| watch_paths(&files, listener.waker()))
            .transpose()?;
        let (lock, freed) = (lock.to_owned(), listener.waker());
        std::thread::spawn(move || {
            FileLock::share(&lock)
                .map(drop)
                .map(|()| freed.notify_one())
        });
        let (sender, replies) = mpsc::channel();
        let (mut input, hung_up) = (
            std::mem::replace(&mut coordinator.input, Box::new(io::empty())),
            self.services.interrupt.clone(),
        );
        std::thread::spawn(move || {
            while read_line(&mut input)
                .is_ok_and(|reply| reply.is_some_and(|it| sender.send(it).is_ok()))
            {}
            hung_up.notify_one();
        });
        coordinator.send(&Response::Here)?;
        self.services.block_on(None, async {
            let mut heartbeat = Instant::now() + HEARTBEAT;
            loop {
                let seen = look()?;
                self.pass_notes(coordinator, &replies)?;
                if respond(coordinator, seen)? {
                    return Ok(());
                } else if end_notice.as_ref().is_some_and(|it| it.exists()) {
                    coordinator.send(&Response::Ending)?;
                    return Err(Error::Interrupted);
                }
                let left = heartbeat.saturating_duration_since(Instant::now());
                tokio::select! {
                    biased;
                    () = after(end_notice.as_ref().map(|_| left)) => {
                        coordinator.send(&Response::Here)?;
                        heartbeat = Instant::now() + HEARTBEAT;
                    }
                    () = listener.notified() => {}
                }
            }
        })
    }

    pub(super) fn attend(
        &self,
        launch: u32,
        mut offset: u64,
        coordinator: &mut Coordinator<'_>,
    ) -> Result<()> {
        let (log, mut last_sent) = (self.home().launch_log(launch), None);
        let mut changes = self.is_in_pod()?.then(ChangeReporter::new);
        let respond = |coordinator: &mut Coordinator<'_>, status: LaunchStatus| {
            // The status was read first, so if the launch is over, this is the whole log.
            let end = log.metadata().map_or(0, |log| log.len());
            if offset < end {
                coordinator.send(&Response::Output(end - offset))?;
                copy_part(&log, offset, end - offset, coordinator).at("send", &log)?;
                offset = end;
            }
            if let Some(changes) = &mut changes {
                changes.report(self, &status, coordinator)?;
            }
            let is_over = status.phase.is_over();
            if status.phase != Phase::Starting
                && last_sent.replace(status.clone()).as_ref() != Some(&status)
            {
                coordinator.send(&Response::LaunchStatus(Box::new(status)))?;
            }
            Ok(is_over)
        };
        let files = [self.home().launch_log(launch)];
        self.stream(
            coordinator,
            &self.monitor_lock(launch),
            &files,
            || self.status(launch),
            respond,
        )
    }
}

fn copy_part(
    file: &Path,
    offset: u64,
    bytes: u64,
    coordinator: &mut Coordinator<'_>,
) -> io::Result<()> {
    let mut file = File::open(file)?;
    file.seek(SeekFrom::Start(offset))?;
    // As many bytes as were announced, also of a file that was cut short.
    io::copy(
        &mut file.chain(io::repeat(b'\n')).take(bytes),
        coordinator.out,
    )?;
    coordinator.out.flush()
}
