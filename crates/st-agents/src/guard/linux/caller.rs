//! A trapped thread's memory, and paths as that thread sees them. It may have mounts and process
//! ids of its own, as in Codex's sandbox, so everything goes through its folder in `/proc`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, IoSliceMut};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, open, openat2};
use nix::libc::{AT_FDCWD, PATH_MAX, RESOLVE_IN_ROOT};
use nix::sys::stat::Mode;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

/// As many links as the kernel follows.
const MAX_LINKS: usize = 40;
/// Memory is mapped in multiples of this, so a read that stays inside one cannot half fail.
const PAGE: usize = 4096;

pub(super) struct Caller {
    thread: Pid,
    folder: PathBuf,
}

impl Caller {
    pub(super) fn new(thread: u32) -> Self {
        Self {
            thread: Pid::from_raw(thread.cast_signed()),
            folder: format!("/proc/{thread}").into(),
        }
    }

    fn read(&self, base: usize, into: &mut [u8]) -> io::Result<()> {
        let from = [RemoteIoVec {
            base,
            len: into.len(),
        }];
        match process_vm_readv(self.thread, &mut [IoSliceMut::new(into)], &from) {
            // The default seccomp profile of containerd 1.6 forbids that call, but not this slower way.
            Err(nix::Error::EPERM) => {
                std::fs::File::open(self.folder.join("mem"))?.read_exact_at(into, base as u64)
            }
            read => Ok(read.map(drop)?),
        }
    }

    /// The C string at `address`, which is empty for a null pointer.
    pub(super) fn text(&self, address: u64) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        if address == 0 {
            return Ok(text);
        }
        loop {
            let (start, at) = (text.len(), (address as usize).wrapping_add(text.len()));
            if start >= PATH_MAX as usize {
                return Err(nix::Error::ENAMETOOLONG.into());
            }
            text.resize(start + 512.min(PAGE - at % PAGE), 0);
            self.read(at, &mut text[start..])?;
            if let Some(end) = text[start..].iter().position(|&byte| byte == 0) {
                text.truncate(start + end);
                return Ok(text);
            }
        }
    }

    /// The flags in an `open_how`, and whether it makes its folder the root.
    pub(super) fn open_how(&self, address: u64) -> io::Result<(i32, bool)> {
        let mut words = [[0; 8]; 3];
        self.read(address as usize, words.as_flattened_mut())?;
        let [flags, _mode, resolve] = words.map(u64::from_ne_bytes);
        Ok((flags as i32, resolve & RESOLVE_IN_ROOT != 0))
    }

    pub(super) fn sees(&self, path: &Path) -> bool {
        self.via_proc(path).symlink_metadata().is_ok()
    }

    /// The path through `/proc` to what the caller sees at `path`.
    fn via_proc(&self, path: &Path) -> PathBuf {
        let own = ["/proc/self", "/proc/thread-self"].map(|own| path.strip_prefix(own));
        match own.into_iter().flatten().next() {
            Some(rest) => self.folder.join(rest),
            None => self
                .folder
                .join("root")
                .join(path.strip_prefix("/").unwrap_or(path)),
        }
    }

    /// Whether the caller finds a folder at an absolute `path`, by no link.
    fn is_plain_folder(&self, path: &Path) -> bool {
        let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let no_links = ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_SYMLINKS;
        let root = open(&self.folder.join("root"), flags, Mode::empty());
        root.is_ok_and(|root| {
            openat2(root, path, OpenHow::new().flags(flags).resolve(no_links)).is_ok()
        })
    }

    /// The file that `path` names from the descriptor `start`; an empty one names that itself.
    /// There is none for a pipe, a file that has lost its name, or a loop of links.
    pub(super) fn resolve(
        &self,
        start: i32,
        path: &[u8],
        follow: bool,
    ) -> io::Result<Option<PathBuf>> {
        // A slash at the end asks for a folder, and so goes through a link.
        let follow = follow || path.is_empty() || path.ends_with(b"/");
        let path = Path::new(OsStr::from_bytes(path));
        let start = match start {
            AT_FDCWD => "/proc/self/cwd".to_owned(),
            fd => format!("/proc/self/fd/{fd}"),
        };
        let (mut rest, mut links) = (Vec::new(), 0);
        let mut here = PathBuf::from("/");
        push(&mut rest, &Path::new(&start).join(path));
        let mut may_skip_ahead = true;
        while let Some(name) = rest.pop() {
            if name == ".." {
                here.pop();
                continue;
            }
            here.push(name);
            // Most paths have no link before their last part, and one call can tell.
            if rest.len() > 2 && !here.starts_with("/proc") && std::mem::take(&mut may_skip_ahead) {
                let folder = here.join(PathBuf::from_iter(rest[1..].iter().rev()));
                if !rest.iter().any(|name| name == "..") && self.is_plain_folder(&folder) {
                    here = folder;
                    rest.truncate(1);
                    continue;
                }
            }
            if (rest.is_empty() && !follow) || is_no_link(&here) {
                continue;
            }
            let link = self.via_proc(&here);
            let target = match fs::read_link(&link) {
                Ok(target) => target,
                // We must not take a process that we cannot look into for one that writes elsewhere.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
                Err(_) => continue,
            };
            links += 1;
            if here.starts_with("/proc") && here.iter().count() > 3 {
                // The kernel's own links hold no further ones.
                let unnamed = || link.metadata().is_ok_and(|file| file.nlink() == 0);
                let deleted = target.as_os_str().as_bytes().ends_with(b" (deleted)") && unnamed();
                if target.is_relative() || deleted {
                    return Ok(None);
                }
                here = target;
            } else if links > MAX_LINKS {
                return Ok(None);
            } else {
                here.pop();
                if target.is_absolute() {
                    here = "/".into();
                }
                push(&mut rest, &target);
            }
        }
        Ok(Some(here))
    }
}

/// The folders above the caller's own descriptors, which [`Caller::via_proc`] maps without reading
/// links.
fn is_no_link(path: &Path) -> bool {
    let known = ["/proc", "/proc/self", "/proc/thread-self", "/proc/self/fd"];
    known.iter().any(|known| path.as_os_str() == *known)
}

/// Pushes the components of `path`, so that they are popped next and in order.
fn push(rest: &mut Vec<OsString>, path: &Path) {
    let parts = path.components().rev();
    let parts = parts.filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    rest.extend(parts.map(|part| part.as_os_str().to_owned()));
}
