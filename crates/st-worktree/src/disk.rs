//! Files and folders, handled without ever following a symbolic link.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use crate::error::Context;
use crate::{Result, os};

/// Whether anything has this name, even a dangling link.
pub(crate) fn present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether this is a folder, and not a link to one.
pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|meta| meta.is_dir())
}

/// The folders above a relative path, innermost first.
pub(crate) fn parents(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors()
        .skip(1)
        .filter(|parent| !parent.as_os_str().is_empty())
}

/// The entries of `root/dir`, relative to `root`.
pub(crate) fn children(root: &Path, dir: &Path) -> Result<Vec<PathBuf>> {
    let full = root.join(dir);
    fs::read_dir(&full)
        .and_then(|entries| {
            entries
                .map(|entry| Ok(dir.join(entry?.file_name())))
                .collect()
        })
        .at("list", &full)
}

/// Spells a path as git will record it, though it need not exist. The last name stays as it is.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).at("resolve", path)?;
    for parent in path.ancestors().skip(1) {
        if let (Ok(real), Ok(rest)) = (parent.canonicalize(), path.strip_prefix(parent)) {
            return Ok(real.join(rest));
        }
    }
    Ok(path)
}

pub(crate) fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| {
        fs::create_dir_all(parent).at("create", parent)
    })
}

/// As [`fs::read`], in fewer system calls if it is short. There is such a file for each branch and each worktree.
pub(crate) fn read_short(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, vec![0; 256]);
    let (room, length) = (bytes.len(), file.read(&mut bytes)?);
    bytes.truncate(length);
    if length == room || !bytes.ends_with(b"\n") {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Writes a file so that no reader sees half of it, and makes the folders above it.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    make_parent(path)?;
    // Git passes over a file with this ending among its refs.
    let mut draft = tempfile::Builder::new();
    (draft.suffix(".lock"))
        .make_in(path.parent().unwrap_or(path), |draft| {
            File::create_new(draft)?.write_all(bytes)
        })
        .and_then(|draft| Ok(draft.persist(path)?))
        .at("write", path)
}

/// Copies a file with its mode, or a link as a link.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_symlink() {
        fs::read_link(from).and_then(|target| os::symlink(&target, to))
    } else {
        fs::copy(from, to).map(drop)
    }
    .at("copy", from)
}

/// Removes a file, a link or a whole folder, if there is one.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = if is_folder(path) {
        // Some build tools leave their caches read-only.
        fs::remove_dir_all(path)
            .or_else(|_| make_tree_writable(path).and_then(|()| fs::remove_dir_all(path)))
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        other => other.at("remove", path),
    }
}

fn make_tree_writable(dir: &Path) -> io::Result<()> {
    os::make_writable(dir)?;
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_tree_writable(&entry.path())?;
        }
    }
    Ok(())
}

/// Opens a file that exists only to be locked. It is never deleted, since that would let two
/// processes each lock a file of this name.
pub(crate) fn lock_file(path: &Path) -> Result<File> {
    File::open(path).or_else(|_| {
        make_parent(path)?;
        File::options()
            .create(true)
            .append(true)
            .open(path)
            .at("create", path)
    })
}

/// A short file name for any paths and names (FNV-1a), the same in every version.
pub(crate) fn key(parts: &[&[u8]]) -> String {
    let hash = parts
        .join(&0)
        .iter()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
    format!("{hash:016x}")
}
