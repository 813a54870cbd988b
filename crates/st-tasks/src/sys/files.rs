//! Reading and writing files. This is the one place where a user's bytes become text.

use std::fs::{self, DirBuilder, File};
use std::io::Read;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{Error, IoContext, Result, Text, too_long};

impl Text {
    /// Reads UTF-8, or UTF-16 with a byte-order mark, and stops as soon as it is too long.
    pub fn read(source: impl Read, what: &str) -> Result<Self> {
        Self::new(decode(source, what, Self::MAX_BYTES)?, what)
    }

    /// Reads a file, as [`Text::read`] does.
    pub fn from_file(path: &Path) -> Result<Self> {
        Self::new(read_file(path)?, &path.to_string_lossy())
    }
}

pub(crate) fn read_file(path: &Path) -> Result<String> {
    read_file_up_to(path, Text::MAX_BYTES)
}

pub(crate) fn read_file_up_to(path: &Path, limit: usize) -> Result<String> {
    let what = path.to_string_lossy();
    let file = File::open(path).map_err(|cause| Error::unusable(&what, cause))?;
    decode(file, &what, limit)
}

pub(crate) fn decode(source: impl Read, what: &str, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    let read = source.take(limit as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|cause| Error::unusable(what, cause))? > limit {
        return Err(too_long(what, limit));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Error::unusable(what, "it is not UTF-8 text")),
    }
}

pub(crate) fn make_private(dir: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .at("make", dir)
}

/// Replaces a file in one step.
pub(crate) fn save_json(file: &Path, value: &impl Serialize) -> Result<()> {
    make_private(file.parent().unwrap_or(file))?;
    let draft = file.with_extension("new");
    let write = |out| {
        let mut out = std::io::BufWriter::new(out);
        serde_json::to_writer(&mut out, value)?;
        std::io::Write::flush(&mut out)
    };
    fs::File::create(&draft)
        .and_then(write)
        .and_then(|()| fs::rename(&draft, file))
        .at("write", file)
}

pub(crate) fn load_json<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let json = match fs::read(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        read => read.at("read", file)?,
    };
    let damaged = |_| Error::Damaged(file.display().to_string());
    serde_json::from_slice(&json).map(Some).map_err(damaged)
}

pub(crate) fn folders_overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

/// `path` relative to the folder `from`.
pub(crate) fn relative(path: &Path, from: &Path) -> PathBuf {
    let way = pathdiff::diff_paths(path, from).unwrap_or_else(|| path.to_owned());
    if way.as_os_str().is_empty() {
        Component::CurDir.as_os_str().into()
    } else {
        way
    }
}

/// A folder's inode and creation time. They survive a rename, and differ for a new folder at the
/// same path.
pub(crate) fn folder_identity(folder: &Path) -> Option<(u64, SystemTime)> {
    let folder = folder.metadata().ok()?;
    Some((folder.ino(), folder.created().ok()?))
}

/// The real path of a folder that exists.
pub(crate) fn existing_folder(dir: &Path) -> Result<PathBuf> {
    existing_folder_from(Path::new(""), dir)
}

/// As [`existing_folder`], for a path that may be relative to `base`.
pub(crate) fn existing_folder_from(base: &Path, dir: &Path) -> Result<PathBuf> {
    let unusable = |why: &dyn std::fmt::Display| {
        Error::unusable(&format!("the folder {}", dir.display()), why)
    };
    match base.join(dir).canonicalize() {
        Ok(dir) if !dir.is_dir() => Err(unusable(&"it is a file")),
        Ok(dir) if dir.to_str().is_none() => Err(unusable(&"its path is not UTF-8")),
        Ok(dir) => Ok(dir),
        Err(cause) => Err(unusable(&cause)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::quoted;

    #[test]
    fn a_byte_order_mark_goes_and_line_ends_stay() {
        let utf16: Vec<u8> = "\u{feff}é\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in ["\u{feff}é\r\n".as_bytes(), &utf16] {
            assert_eq!(Text::read(bytes, "it").unwrap().as_str(), "é\r\n");
        }
    }

    #[test]
    fn endless_input_is_refused_at_the_limit() {
        let error = Text::read(std::io::repeat(b'a'), "the task").unwrap_err();
        assert_eq!(
            error.to_string(),
            "cannot use the task: it is over the limit of 4 MiB"
        );
    }

    #[test]
    fn blank_and_binary_input_is_refused() {
        for bytes in [&b""[..], b"\xef\xbb\xbf \r\n", b"caf\xe9", b"a\0b"] {
            assert!(Text::read(bytes, "it").is_err(), "{bytes:?}");
        }
    }

    proptest::proptest! {
        #[test]
        fn text_survives_each_encoding_and_the_shell(text in "[^\0\u{feff}]{0,20}x") {
            let utf16 = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes));
            for bytes in [text.as_bytes(), &utf16] {
                assert_eq!(Text::read(bytes, "it").unwrap().as_str(), text);
            }
            assert_eq!(shlex::split(&quoted(&text)), Some(vec![text]));
        }
    }
}
