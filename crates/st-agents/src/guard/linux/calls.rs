//! The system calls that change files, and what each one's arguments mean.

use std::io;

use nix::libc::{self, AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW};

use super::caller::Caller;
use super::filter::Trapped;
use crate::guard::{Action, Attempt};

pub(super) const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// Which arguments name a file.
#[derive(Clone, Copy)]
pub(super) enum Name {
    Path(usize),
    /// A folder's descriptor, and a path in the next argument.
    At(usize),
    Descriptor,
}

/// Whether a link at the end of the path is followed.
#[derive(Clone, Copy)]
pub(super) enum Follow {
    Yes,
    No,
    /// Unless this argument has `AT_SYMLINK_NOFOLLOW`.
    Unless(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// With its flags in this argument.
    Open(Name, usize),
    OpenHow,
    Write(Name, Follow),
    Alter(Name, Follow),
    MakeFolder(Name),
    Remove(Name),
    /// With its flags in this argument, if it has any.
    Link(Name, Name, Option<usize>),
    Move(Name, Name, Option<usize>),
}

use Follow::{No, Unless, Yes};
use Name::{At, Descriptor, Path};
use Shape::{Alter, Link, MakeFolder, Move, Open, OpenHow, Remove, Write};

/// Calls on every architecture. The bare numbers, which are the same everywhere, are `fchmodat2`,
/// `setxattrat`, `removexattrat` and `file_setattr`.
const CALLS: &[(i64, Shape)] = &[
    (libc::SYS_openat, Open(At(0), 2)),
    (libc::SYS_openat2, OpenHow),
    (libc::SYS_truncate, Write(Path(0), Yes)),
    (libc::SYS_mknodat, Write(At(0), No)),
    (libc::SYS_symlinkat, Write(At(1), No)),
    (libc::SYS_mkdirat, MakeFolder(At(0))),
    (libc::SYS_unlinkat, Remove(At(0))),
    (libc::SYS_linkat, Link(At(0), At(2), Some(4))),
    (libc::SYS_renameat2, Move(At(0), At(2), Some(4))),
    (libc::SYS_fchmod, Alter(Descriptor, Yes)),
    (libc::SYS_fchmodat, Alter(At(0), Yes)),
    (452, Alter(At(0), Unless(3))),
    (libc::SYS_fchown, Alter(Descriptor, Yes)),
    (libc::SYS_fchownat, Alter(At(0), Unless(4))),
    (libc::SYS_utimensat, Alter(At(0), Unless(3))),
    (libc::SYS_setxattr, Alter(Path(0), Yes)),
    (libc::SYS_lsetxattr, Alter(Path(0), No)),
    (libc::SYS_fsetxattr, Alter(Descriptor, Yes)),
    (463, Alter(At(0), Unless(2))),
    (libc::SYS_removexattr, Alter(Path(0), Yes)),
    (libc::SYS_lremovexattr, Alter(Path(0), No)),
    (libc::SYS_fremovexattr, Alter(Descriptor, Yes)),
    (466, Alter(At(0), Unless(2))),
    (469, Alter(At(0), Unless(4))),
];

/// `renameat`.
#[cfg(target_arch = "aarch64")]
const OLDER: &[(i64, Shape)] = &[(38, Move(At(0), At(2), None))];

#[cfg(target_arch = "x86_64")]
const OLDER: &[(i64, Shape)] = &[
    (libc::SYS_open, Open(Path(0), 1)),
    (libc::SYS_creat, Write(Path(0), Yes)),
    (libc::SYS_mknod, Write(Path(0), No)),
    (libc::SYS_symlink, Write(Path(1), No)),
    (libc::SYS_mkdir, MakeFolder(Path(0))),
    (libc::SYS_unlink, Remove(Path(0))),
    (libc::SYS_rmdir, Remove(Path(0))),
    (libc::SYS_link, Link(Path(0), Path(1), None)),
    (libc::SYS_rename, Move(Path(0), Path(1), None)),
    (libc::SYS_renameat, Move(At(0), At(2), None)),
    (libc::SYS_chmod, Alter(Path(0), Yes)),
    (libc::SYS_chown, Alter(Path(0), Yes)),
    (libc::SYS_lchown, Alter(Path(0), No)),
    (libc::SYS_utime, Alter(Path(0), Yes)),
    (libc::SYS_utimes, Alter(Path(0), Yes)),
    (libc::SYS_futimesat, Alter(At(0), Yes)),
];

pub(super) fn all() -> impl Iterator<Item = (i64, Shape)> {
    CALLS.iter().chain(OLDER).copied()
}

/// What a call would do. It is nothing for one that changes no named file, or is bound to fail.
pub(super) fn decode(call: &Trapped) -> io::Result<Vec<Attempt>> {
    let Some((_, shape)) = all().find(|(number, _)| *number == call.call) else {
        return Ok(Vec::new());
    };
    let (caller, word) = (Caller::new(call.thread), |at: usize| {
        call.arguments[at] as i32
    });
    let has = |at: Option<usize>, flag: i32| at.is_some_and(|at| word(at) & flag != 0);
    let find = |name, follow| {
        let (folder, address) = match name {
            Path(at) => (AT_FDCWD, call.arguments[at]),
            At(at) => (word(at), call.arguments[at + 1]),
            Descriptor => (word(0), 0),
        };
        let follow = match follow {
            Yes => true,
            No => false,
            Unless(at) => !has(Some(at), AT_SYMLINK_NOFOLLOW),
        };
        caller.resolve(folder, &caller.text(address)?, follow)
    };
    let open = |name, flags: i32| {
        // A file with no name is judged when it is linked in.
        if flags & WRITING == 0 || flags & libc::O_TMPFILE == libc::O_TMPFILE {
            return Ok(None);
        }
        let new = libc::O_CREAT | libc::O_EXCL;
        if flags & new == new {
            find(name, No).map(|path| path.filter(|path| !caller.sees(path)))
        } else {
            find(
                name,
                if flags & libc::O_NOFOLLOW == 0 {
                    Yes
                } else {
                    No
                },
            )
        }
    };
    let mut all = Vec::new();
    let mut add = |action, path: Option<_>| {
        let thread = call.thread;
        all.extend(path.map(|path| Attempt {
            action,
            path,
            thread,
        }));
    };
    match shape {
        Open(name, flags) => add(Action::Write, open(name, word(flags))?),
        OpenHow => {
            let (flags, rooted) = caller.open_how(call.arguments[2])?;
            let path = if rooted && flags & WRITING != 0 {
                // The folder is the root for this call, so even an absolute path starts there.
                caller.resolve(
                    word(0),
                    &[b"./", &*caller.text(call.arguments[1])?].concat(),
                    true,
                )?
            } else {
                open(At(0), flags)?
            };
            add(Action::Write, path);
        }
        Write(name, follow) => add(Action::Write, find(name, follow)?),
        Alter(name, follow) => add(Action::Alter, find(name, follow)?),
        MakeFolder(name) => add(
            Action::MakeFolder,
            find(name, No)?.filter(|it| !caller.sees(it)),
        ),
        Remove(name) => add(Action::Remove, find(name, No)?),
        Link(from, to, flags) => {
            let from = find(
                from,
                if has(flags, AT_SYMLINK_FOLLOW) {
                    Yes
                } else {
                    No
                },
            )?;
            match (from, find(to, No)?) {
                (Some(from), Some(to)) => add(Action::LinkAs(to), Some(from)),
                (None, to) => add(Action::Write, to),
                (_, None) => {}
            }
        }
        Move(from, to, flags) => {
            if let (Some(from), Some(to)) = (find(from, No)?, find(to, No)?) {
                if has(flags, libc::RENAME_EXCHANGE as i32) {
                    add(Action::MoveTo(from.clone()), Some(to.clone()));
                }
                add(Action::MoveTo(to), Some(from));
            }
        }
    }
    Ok(all)
}
