//! The tool `read`, which stays inside the workspace.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::{PAGE, page};

/// A page of the file or folder at `path`. `workspace` has no links in it.
pub(super) fn read(workspace: &Path, path: &str, offset: u64) -> Result<String, String> {
    let bytes = bytes(workspace, path, offset).map_err(|error| format!("{path}: {error}"))?;
    Ok(page(&bytes, offset))
}

fn bytes(workspace: &Path, path: &str, offset: u64) -> io::Result<Vec<u8>> {
    let path = workspace.join(path).canonicalize()?;
    if !path.starts_with(workspace) {
        return Err(io::Error::other("it is outside the work"));
    }
    if path.is_dir() {
        let mut names = Vec::new();
        for entry in path.read_dir()? {
            let entry = entry?;
            let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
            names.push(format!("{}{slash}\n", entry.file_name().display()));
        }
        names.sort();
        let skip = usize::try_from(offset).unwrap_or(usize::MAX);
        return Ok(names.concat().bytes().skip(skip).collect());
    }
    // Opening a named pipe would wait for ever.
    if !path.is_file() {
        return Err(io::Error::other("it is neither a file nor a folder"));
    }
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    file.take(PAGE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
