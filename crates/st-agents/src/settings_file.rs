//! Reading and replacing a file of an agent's own.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use crate::Result;
use crate::error::Context;

pub(crate) fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).context("read", path),
    }
}

/// Replaces a file atomically, following a link and keeping the mode. `None` deletes it.
pub(crate) fn write(path: &Path, text: Option<&str>) -> std::io::Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let text = match text {
        Some(text) => text,
        None if path.is_symlink() && path.extension() == Some("json".as_ref()) => "{}\n",
        None if path.is_symlink() => "",
        None => return fs::remove_file(path),
    };
    let folder = real.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = real.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    Ok(draft.persist(real).map(drop)?)
}
