//! Runs a test with no network but loopback, so that no agent CLI can reach its vendor.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

/// Set in the child: the file it writes once the body has returned.
const RECEIPT: &str = "ISOLATED_TEST_RECEIPT";

/// Runs the calling test again in a loopback-only network namespace, and `body` only there. What it
/// mounts stays its own.
///
/// Make it the test's one statement: code around it runs in both processes, and a server
/// started outside cannot be reached from inside. Panics if no namespace can be had.
#[track_caller]
pub fn isolated(body: impl FnOnce()) {
    let inside = || {
        os::raise_loopback();
        body();
    };
    rerun(inside, |program| {
        let mut command = Command::new("unshare");
        command.args(unshare_flags()).arg(program);
        command
    });
}

/// Runs the calling test again by the command that `wrap` makes for its program, and `body` only there.
#[track_caller]
pub(crate) fn rerun(body: impl FnOnce(), wrap: impl FnOnce(PathBuf) -> Command) {
    if let Some(receipt) = env::var_os(RECEIPT) {
        body();
        fs::write(receipt, "").expect("write the receipt");
        return;
    }

    let thread = thread::current();
    let test = thread
        .name()
        .expect("`isolated` is called on the test's own thread");
    let folder = tempfile::tempdir().expect("make a temporary folder");
    let (receipt, log) = (folder.path().join("receipt"), folder.path().join("log"));
    // A file, because a process that outlives a failed test would keep a pipe open.
    let output = fs::File::create(&log).expect("create the log");
    let status = wrap(env::current_exe().expect("find the test binary"))
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .env(RECEIPT, &receipt)
        .stdin(Stdio::null())
        .stdout(output.try_clone().expect("share the log"))
        .stderr(output)
        .status()
        .expect("run the test again");
    print!(
        "{}",
        String::from_utf8_lossy(&fs::read(log).expect("read the log"))
    );
    assert!(
        status.success(),
        "{test} failed in its network namespace ({status})"
    );
    assert!(
        receipt.exists(),
        "no test named {test} ran its body in the network namespace"
    );
}

fn unshare_flags() -> &'static [&'static str] {
    let mut refusal = String::new();
    for flags in [
        &["--net", "--mount"][..],
        &["--net", "--mount", "--map-root-user"],
    ] {
        match Command::new("unshare").args(flags).arg("true").output() {
            Ok(output) if output.status.success() => return flags,
            Ok(output) => refusal = String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => refusal = error.to_string(),
        }
    }
    panic!(
        "this test needs a network namespace: Linux, `unshare` from util-linux, and either \
         root or unprivileged user namespaces ({})",
        refusal.trim()
    );
}

#[cfg(target_os = "linux")]
mod os {
    use std::net::UdpSocket;
    use std::os::fd::AsRawFd;

    /// A new namespace's loopback is down, and `ip` may not be installed.
    #[allow(unsafe_code)]
    pub(super) fn raise_loopback() {
        let socket = UdpSocket::bind("0.0.0.0:0").expect("open a socket");
        // SAFETY: `ifreq` is plain data for which all zeroes are valid.
        let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as _;
        // SAFETY: the socket is open, and this call reads exactly one `ifreq`.
        let result = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) };
        assert_eq!(
            result,
            0,
            "raise loopback: {}",
            std::io::Error::last_os_error()
        );
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub(super) fn raise_loopback() {
        panic!("network namespaces need Linux");
    }
}
