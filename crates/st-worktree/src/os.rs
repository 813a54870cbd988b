//! What differs between operating systems.

pub(crate) use imp::*;

#[cfg(unix)]
mod imp {
    use std::borrow::Cow;
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::{fs, io};

    pub(crate) fn path_from(bytes: &[u8]) -> PathBuf {
        OsStr::from_bytes(bytes).into()
    }

    pub(crate) fn bytes_of(path: &Path) -> Cow<'_, [u8]> {
        path.as_os_str().as_bytes().into()
    }

    pub(crate) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, link)
    }

    pub(crate) fn make_writable(dir: &Path) -> io::Result<()> {
        fs::set_permissions(dir, fs::Permissions::from_mode(0o700))
    }

    /// The permission bits of a file or folder. A link has none.
    pub(crate) fn mode(meta: &fs::Metadata) -> Option<u32> {
        (!meta.is_symlink()).then(|| meta.mode() & 0o7777)
    }

    pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, fs::Permissions::from_mode(mode))
    }

    /// The ten numbers that git's index notes of a file or a link, in its order and cut to its width.
    pub(crate) fn index_stat(meta: &fs::Metadata) -> Option<[u32; 10]> {
        let mode = match meta.file_type() {
            kind if kind.is_symlink() => 0o120000,
            kind if kind.is_file() && meta.mode() & 0o100 != 0 => 0o100755,
            kind if kind.is_file() => 0o100644,
            _ => return None,
        };
        Some([
            meta.ctime() as u32,
            meta.ctime_nsec() as u32,
            meta.mtime() as u32,
            meta.mtime_nsec() as u32,
            meta.dev() as u32,
            meta.ino() as u32,
            mode,
            meta.uid(),
            meta.gid(),
            meta.size() as u32,
        ])
    }

    pub(crate) fn links(meta: &fs::Metadata) -> u64 {
        meta.nlink()
    }

    /// Whether two spellings that differ in case name one file.
    pub(crate) fn same_file(a: &Path, b: &Path) -> bool {
        let id = |path: &Path| {
            path.symlink_metadata()
                .ok()
                .map(|meta| (meta.dev(), meta.ino()))
        };
        id(a).is_some() && id(a) == id(b)
    }

    /// Keeps the terminal's Ctrl-C from reaching the command.
    pub(crate) fn set_own_process_group(command: &mut Command) {
        command.process_group(0);
    }
}

#[cfg(windows)]
mod imp {
    use std::borrow::Cow;
    use std::os::windows::process::CommandExt;
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::{fs, io};

    pub(crate) fn path_from(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).into_owned().into()
    }

    pub(crate) fn bytes_of(path: &Path) -> Cow<'_, [u8]> {
        path.to_string_lossy()
            .replace('\\', "/")
            .into_bytes()
            .into()
    }

    pub(crate) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        std::os::windows::fs::symlink_file(target, link)
    }

    pub(crate) fn make_writable(dir: &Path) -> io::Result<()> {
        let mut permissions = dir.metadata()?.permissions();
        permissions.set_readonly(false);
        fs::set_permissions(dir, permissions)
    }

    pub(crate) fn mode(_: &fs::Metadata) -> Option<u32> {
        None
    }

    pub(crate) fn set_mode(_: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn index_stat(_: &fs::Metadata) -> Option<[u32; 10]> {
        None
    }

    pub(crate) fn links(_: &fs::Metadata) -> u64 {
        1
    }

    pub(crate) fn same_file(a: &Path, b: &Path) -> bool {
        matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
    }

    pub(crate) fn set_own_process_group(command: &mut Command) {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    }
}
