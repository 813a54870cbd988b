//! Moving the files of Git LFS between a repository and its mirror, with no LFS server.
//!
//! On the way, each is a line with its id and its size, and then its bytes. An empty line ends a list.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::Context;
use crate::{Checkout, CommitId, Result};

pub(super) const UPLOAD: &str = "upload-lfs";
pub(super) const RECEIVE: &str = "receive-lfs";

/// The receiver's word that it has stored everything. A connection that drops may end with a status of success.
const STORED: &str = "stored\n";

/// The SHA-256 of a file's content, in hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct ObjectId(String);

impl TryFrom<String> for ObjectId {
    type Error = io::Error;

    fn try_from(text: String) -> io::Result<Self> {
        if text.len() == 64 && text.bytes().all(|it| it.is_ascii_hexdigit()) {
            Ok(Self(text))
        } else {
            Err(io::Error::other("that is not the id of an LFS object"))
        }
    }
}

/// A repository's folder of LFS objects.
pub(super) struct Store(PathBuf);

impl Store {
    pub(super) fn of(checkout: &Checkout) -> Result<Self> {
        let git = checkout.repository();
        let storage = git.call("config").arg("lfs.storage").optional()?;
        let storage = checkout
            .common_dir()
            .join(storage.as_deref().unwrap_or("lfs"));
        Ok(Self(storage.join("objects")))
    }

    pub(super) fn is_used(&self) -> bool {
        fs::read_dir(&self.0).is_ok_and(|mut entries| entries.next().is_some())
    }

    fn file(&self, ObjectId(id): &ObjectId) -> PathBuf {
        self.0.join(&id[..2]).join(&id[2..4]).join(id)
    }

    pub(super) fn has(&self, id: &ObjectId) -> bool {
        self.file(id).is_file()
    }

    /// Those of its objects that these commits or trees point to, and with `since` the commits that lead there.
    pub(super) fn needed_by(
        &self,
        checkout: &Checkout,
        revisions: &[&str],
        since: Option<&CommitId>,
    ) -> Result<Vec<ObjectId>> {
        if !self.is_used() {
            return Ok(Vec::new());
        }
        let git = checkout.repository();
        // A pointer is smaller than this, by LFS's specification.
        let small_files = [
            "--objects",
            "--no-object-names",
            "--filter=blob:limit=1024",
            "--filter=object:type=blob",
            "--filter-provided-objects",
        ];
        let range = since.map_or_else(|| "--no-walk".to_owned(), |it| format!("^{it}"));
        let call = git.call("rev-list").args(small_files).arg(range);
        let small = call.args(revisions).arg("--").bytes()?;
        let texts = git.call("cat-file").arg("--batch").input(small).bytes()?;
        let ids = texts.split(|byte| *byte == b'\n').filter_map(|line| {
            let id = line.strip_prefix(b"oid sha256:")?.trim_ascii_end();
            ObjectId::try_from(String::from_utf8(id.to_vec()).ok()?).ok()
        });
        Ok(Vec::from_iter(BTreeSet::from_iter(
            ids.filter(|it| self.has(it)),
        )))
    }

    pub(super) fn send(&self, via: &[OsString], ids: &[ObjectId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let sent = exchange(via, RECEIVE, |input, output| {
            self.write_objects(ids, input)?;
            match next_line(output)? {
                Some(line) if line == STORED.trim_end() => Ok(()),
                _ => Err(io::ErrorKind::UnexpectedEof.into()),
            }
        });
        sent.at("send the LFS objects of", &self.0)
    }

    pub(super) fn fetch(&self, via: &[OsString], ids: &[ObjectId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let fetched = exchange(via, UPLOAD, |input, output| {
            let list = String::from_iter(ids.iter().map(|it| format!("{}\n", it.0)));
            writeln!(input, "{list}")?;
            self.read_objects(output)
        });
        fetched.at("fetch LFS objects into", &self.0)
    }

    pub(super) fn serve_receive(&self, input: &mut dyn BufRead, out: &mut dyn Write) -> Result<()> {
        let stored = self.read_objects(input);
        let answered = stored.and_then(|()| out.write_all(STORED.as_bytes()));
        answered
            .and_then(|()| out.flush())
            .at("store LFS objects in", &self.0)
    }

    pub(super) fn serve_upload(&self, input: &mut dyn BufRead, out: &mut dyn Write) -> Result<()> {
        let lines = std::iter::from_fn(|| next_line(input).transpose());
        let ids: io::Result<Vec<_>> = lines.map(|line| ObjectId::try_from(line?)).collect();
        let sent = ids.and_then(|ids| self.write_objects(&ids, out));
        sent.at("send the LFS objects of", &self.0)
    }

    fn write_objects(&self, ids: &[ObjectId], out: &mut dyn Write) -> io::Result<()> {
        for id in ids {
            let mut file = File::open(self.file(id))?;
            writeln!(out, "{} {}", id.0, file.metadata()?.len())?;
            io::copy(&mut file, out)?;
        }
        writeln!(out).and_then(|()| out.flush())
    }

    /// An object gets its name only once its content has proved to be the right one.
    fn read_objects(&self, input: &mut dyn BufRead) -> io::Result<()> {
        while let Some(line) = next_line(input)? {
            let (id, size) = line.split_once(' ').unwrap_or((&line, ""));
            let id = ObjectId::try_from(id.to_owned())?;
            let file = self.file(&id);
            let folder = file.parent().unwrap_or(&self.0);
            fs::create_dir_all(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            io::copy(
                &mut input.take(size.parse().map_err(io::Error::other)?),
                &mut draft,
            )?;
            let mut hash = Sha256::new();
            io::copy(&mut draft.reopen()?, &mut hash)?;
            if format!("{:x}", hash.finalize()) != id.0 {
                return Err(io::Error::other(format!(
                    "{} is damaged or cut short",
                    id.0
                )));
            }
            draft.persist(&file)?;
        }
        Ok(())
    }
}

/// `None` for the empty line that ends a list. The end of the input is an error.
fn next_line(input: &mut dyn BufRead) -> io::Result<Option<String>> {
    let mut line = String::new();
    input.take(200).read_line(&mut line)?;
    let line = line
        .strip_suffix('\n')
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((!line.is_empty()).then(|| line.to_owned()))
}

/// Runs `via` with `service` after it, and lets `talk` use its streams.
fn exchange(
    via: &[OsString],
    service: &str,
    talk: impl FnOnce(&mut ChildStdin, &mut BufReader<ChildStdout>) -> io::Result<()>,
) -> io::Result<()> {
    let (program, args) = via.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut errors = tempfile::NamedTempFile::new()?;
    let mut command = Command::new(program);
    command.args(args).arg(service).stderr(errors.reopen()?);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let streams = child.stdin.take().zip(child.stdout.take());
    let (mut input, output) = streams.ok_or(io::ErrorKind::BrokenPipe)?;
    let talked = talk(&mut input, &mut BufReader::new(output));
    drop(input);
    child.wait()?;
    talked.map_err(|cause| {
        let said = io::read_to_string(&mut errors).unwrap_or_default();
        io::Error::other(format!("{cause} {said}").trim_end().to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_that_is_cut_short_or_changed_is_not_stored() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store(dir.path().into());
        let id = ObjectId(format!("{:x}", Sha256::digest("whole")));
        let read = |rest: &str| store.read_objects(&mut format!("{} 5\n{rest}", id.0).as_bytes());
        for rest in ["who", "WHOLE\n"] {
            assert!(read(rest).is_err() && !store.has(&id), "{rest}");
        }
        read("whole\n").unwrap();
        assert_eq!(fs::read_to_string(store.file(&id)).unwrap(), "whole");
        assert!(ObjectId::try_from("../".repeat(21) + "a").is_err());
    }
}
