//! The seccomp filter, and the listener on which the calls that it traps arrive. Reads pass in the
//! kernel, but for `openat2`, whose flags lie where a filter cannot look.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use nix::libc::{self, sock_filter};

use super::calls::{self, Shape, WRITING};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
/// Calls from this number up belong to the x32 interface.
const FIRST_X32_CALL: u32 = 0x4000_0000;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const TRAP: u32 = libc::SECCOMP_RET_USER_NOTIF;
const NOT_IMPLEMENTED: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
const FAKE_SUCCESS: u32 = libc::SECCOMP_RET_ERRNO;

fn program() -> Vec<sock_filter> {
    let op = |code: u32, k, jt, jf| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let load = |offset| op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let (number, architecture, argument) = (load(0), load(4), |n: usize| load(16 + 8 * n as u32));
    let give = |answer| op(libc::BPF_RET, answer, 0, 0);
    // Goes on if the test holds, and else skips that many instructions.
    let when = |test, k, skipped| op(libc::BPF_JMP | test, k, 0, skipped);
    let is = |k, skipped| when(libc::BPF_JEQ, k, skipped);

    // Calls of another architecture and io_uring's would go around the numbers below.
    let mut program = vec![
        architecture,
        op(libc::BPF_JMP | libc::BPF_JEQ, ARCHITECTURE, 1, 0),
        give(NOT_IMPLEMENTED),
    ];
    program.extend([
        number,
        when(libc::BPF_JGE, FIRST_X32_CALL, 1),
        give(NOT_IMPLEMENTED),
    ]);
    program.extend([
        is(libc::SYS_io_uring_setup as u32, 1),
        give(NOT_IMPLEMENTED),
    ]);
    for (call, shape) in calls::all() {
        match shape {
            Shape::Open(_, flags) => {
                let writes = when(libc::BPF_JSET, WRITING as u32, 1);
                program.extend([
                    is(call as u32, 4),
                    argument(flags),
                    writes,
                    give(TRAP),
                    give(ALLOW),
                ]);
            }
            _ => program.extend([is(call as u32, 1), give(TRAP)]),
        }
    }
    // Only root could read the paths of a process that has made itself undumpable, as Codex does.
    let undumpable = [
        argument(0),
        is(libc::PR_SET_DUMPABLE as u32, 1),
        give(FAKE_SUCCESS),
    ];
    program.push(is(libc::SYS_prctl as u32, 3));
    program.extend(undumpable);
    program.push(give(ALLOW));
    program
}

pub(super) struct Listener(OwnedFd);

/// A call that waits for its answer.
pub(super) struct Trapped {
    id: u64,
    pub thread: u32,
    pub call: i64,
    pub arguments: [u64; 6],
}

impl Listener {
    /// Puts the calling thread, and all that it starts from now on, under the filter.
    pub(super) fn install() -> io::Result<Self> {
        let mut program = program();
        let program = libc::sock_fprog {
            len: program.len() as u16,
            filter: program.as_mut_ptr(),
        };
        let install = |more: libc::c_ulong| {
            let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
                | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
                | more;
            // SAFETY: the kernel copies the program, which lives until this function returns.
            let fd = unsafe {
                libc::syscall(
                    libc::SYS_seccomp,
                    libc::SECCOMP_SET_MODE_FILTER,
                    flags,
                    &program,
                )
            };
            nix::Error::result(fd)
        };
        // Before Linux 5.19, a signal can interrupt a call that is being decided.
        let install = || match install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
            Err(nix::Error::EINVAL) => install(0),
            result => result,
        };
        let fd = match install() {
            // All but root must give up setuid programs first.
            Err(nix::Error::EACCES) => nix::sys::prctl::set_no_new_privs().and_then(|()| install()),
            result => result,
        }?;
        // SAFETY: the call returned a new descriptor that nothing else owns.
        let listener = Self(unsafe { OwnedFd::from_raw_fd(fd as i32) });
        // SAFETY: this request takes its flags by value. From Linux 6.6 it has the two sides take
        // turns on one CPU; before, it fails harmlessly.
        unsafe { libc::ioctl(listener.0.as_raw_fd(), 0x4008_2104, 1_u64) };
        Ok(listener)
    }

    /// The next call. There is none if its caller was killed meanwhile.
    pub(super) fn receive(&self) -> Option<Trapped> {
        // SAFETY: it is plain data, and the kernel wants it zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes exactly one `seccomp_notif`.
        let result = unsafe {
            libc::ioctl(
                self.0.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_RECV,
                &mut call,
            )
        };
        (result == 0).then_some(Trapped {
            id: call.id,
            thread: call.pid,
            call: call.data.nr.into(),
            arguments: call.data.args,
        })
    }

    /// Lets the call go ahead, or fails it with an error number.
    pub(super) fn answer(&self, call: &Trapped, verdict: Result<(), i32>) -> io::Result<()> {
        let mut answer = libc::seccomp_notif_resp {
            id: call.id,
            val: 0,
            error: -verdict.err().unwrap_or(0),
            flags: verdict.map_or(0, |()| libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        };
        // SAFETY: this request reads exactly one `seccomp_notif_resp`.
        let result = unsafe {
            libc::ioctl(
                self.0.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &mut answer,
            )
        };
        Ok(nix::Error::result(result).map(drop)?)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<OwnedFd> for Listener {
    fn from(fd: OwnedFd) -> Self {
        Self(fd)
    }
}
