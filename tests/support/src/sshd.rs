//! A real `sshd` on loopback, with throwaway keys and a line that a test can cut.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use crate::Scratch;
use crate::scratch::stdout_of;

/// As root, `sshd` needs an account and a folder that only its installer makes. It gets both in a mount
/// namespace, where root's home is the scratch one too.
const AS_ROOT: &str = r#"mount --bind "$0" /etc/passwd && mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd && exec "$@""#;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Line {
    #[default]
    Open,
    Cut,
    Silent,
    Closed,
}

#[derive(Debug, Default)]
struct State {
    line: Line,
    sockets: Vec<TcpStream>,
    logins: usize,
    bytes_in: u64,
}

/// A machine whose commands get the environment of a [`Scratch`]. Each connection has an `sshd -i`, as
/// under inetd, and all of them end on drop.
#[derive(Debug)]
pub struct Sshd {
    dir: PathBuf,
    port: u16,
    state: Arc<Mutex<State>>,
}

fn find(scratch: &Scratch, program: &str) -> PathBuf {
    let found = which::which_in(
        program,
        scratch.env().get("PATH".as_ref() as &std::ffi::OsStr),
        "/",
    );
    let found =
        found.unwrap_or_else(|_| panic!("{program} is not installed; run cargo xtask test"));
    found.canonicalize().expect("resolve a program")
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(path.to_str().expect("a UTF-8 path"))
        .expect("quote a path")
        .into()
}

impl Sshd {
    /// Starts listening. Commands get the scratch environment as it is now.
    pub fn start(scratch: &Scratch) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let sshd = Self {
            dir: scratch.path().join("sshd"),
            port: listener.local_addr().expect("find the port").port(),
            state: Arc::default(),
        };
        let (dir, home) = (sshd.dir.display(), scratch.home());
        let variables = scratch.env().iter().map(|(name, value)| {
            format!(" {:?}", format!("{}={}", name.display(), value.display()))
        });
        let config = scratch.write(
            "sshd/config",
            format!(
                "HostKey \"{dir}/host\"\nAuthorizedKeysFile \"{dir}/user.pub\"\nStrictModes no\nPermitUserRC no\n\
                 PasswordAuthentication no\nKbdInteractiveAuthentication no\nSetEnv{}\n",
                String::from_iter(variables)
            ),
        );
        let passwd = format!(
            "root:x:0:0::{}:/bin/sh\nsshd:x:65533:65533::/run/sshd:/bin/false\n",
            home.display()
        );
        let passwd = scratch.write("sshd/passwd", passwd);
        sshd.make_key(scratch, "host");
        sshd.make_key(scratch, "user");

        let is_root = config.metadata().expect("read the config").uid() == 0;
        let server = [
            find(scratch, "sshd"),
            "-i".into(),
            "-f".into(),
            config,
            "-E".into(),
            sshd.dir.join("log"),
        ];
        let wrapper = ["unshare", "--mount", "sh", "-c", AS_ROOT]
            .map(PathBuf::from)
            .into_iter()
            .chain([passwd]);
        let argv = Vec::from_iter(wrapper.filter(|_| is_root).chain(server));
        let state = sshd.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let line = lock(&state).line;
                match line {
                    Line::Closed => break,
                    Line::Cut => {}
                    Line::Silent => lock(&state).sockets.push(client),
                    Line::Open => serve(client, &argv, &state),
                }
            }
        });
        sshd
    }

    fn make_key(&self, scratch: &Scratch, name: &str) {
        let _ = fs::remove_file(self.dir.join(name));
        stdout_of(
            scratch
                .command("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                .arg(self.dir.join(name)),
        );
    }

    /// Makes this the host `name` in the ssh config of `client`, whose `ssh` then reads no other config.
    pub fn introduce(&self, name: &str, client: &mut Scratch) {
        let (own, config) = (client.path().join("ssh"), client.path().join("ssh/config"));
        if !own.exists() {
            let script = format!(
                "#!/bin/sh\nexec {} -F {} \"$@\"\n",
                quoted(&find(client, "ssh")),
                quoted(&config)
            );
            let script = client.write("ssh/bin/ssh", script);
            fs::set_permissions(script, fs::Permissions::from_mode(0o755))
                .expect("make ssh executable");
            client.prepend_path(own.join("bin"));
        }
        let key = fs::read_to_string(self.dir.join("host.pub")).expect("read the host key");
        let known = client.write(
            format!("ssh/known-{name}"),
            format!("[127.0.0.1]:{} {key}", self.port),
        );
        let block = format!(
            "Host {name}\nHostName 127.0.0.1\nPort {}\nIdentityFile \"{}/user\"\nIdentitiesOnly yes\nIdentityAgent none\n\
             UserKnownHostsFile \"{}\"\nGlobalKnownHostsFile /dev/null\nUpdateHostKeys no\n",
            self.port,
            self.dir.display(),
            known.display()
        );
        client.write(
            &config,
            fs::read_to_string(&config).unwrap_or_default() + &block,
        );
    }

    /// Gives the machine a host key that no client knows.
    pub fn change_host_key(&self, scratch: &Scratch) {
        self.make_key(scratch, "host");
        self.set(Line::Open);
    }

    fn set(&self, line: Line) {
        let mut state = lock(&self.state);
        state.line = line;
        for socket in state.sockets.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Drops every connection, and refuses new ones.
    pub fn cut(&self) {
        self.set(Line::Cut);
    }

    /// Lets no byte through, and tells neither end, as when a laptop falls asleep.
    pub fn fall_silent(&self) {
        lock(&self.state).line = Line::Silent;
    }

    /// Drops every connection, and takes new ones.
    pub fn mend(&self) {
        self.set(Line::Open);
    }

    /// How many connections it has served.
    pub fn logins(&self) -> usize {
        lock(&self.state).logins
    }

    /// How many bytes it has been sent.
    pub fn bytes_in(&self) -> u64 {
        lock(&self.state).bytes_in
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.set(Line::Closed);
        // Wakes the listener.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn serve(client: TcpStream, argv: &[PathBuf], state: &Arc<Mutex<State>>) {
    let inner = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
    let ours =
        TcpStream::connect(inner.local_addr().expect("find the port")).expect("connect to sshd");
    let (theirs, _) = inner.accept().expect("accept for sshd");
    let copy = |socket: &TcpStream| {
        socket.set_nodelay(true).expect("send at once");
        socket.try_clone().expect("share a socket")
    };
    let mut command = Command::new(&argv[0]);
    command
        .args(&argv[1..])
        .stdin(OwnedFd::from(copy(&theirs)))
        .stdout(OwnedFd::from(theirs));
    let mut child = command.spawn().expect("start sshd");
    thread::spawn(move || child.wait());
    lock(state).logins += 1;
    lock(state).sockets.extend([copy(&client), copy(&ours)]);
    for (mut from, mut to, is_in) in [(copy(&client), copy(&ours), true), (ours, client, false)] {
        let state = state.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                lock(&state).bytes_in += if is_in { count as u64 } else { 0 };
                if lock(&state).line != Line::Silent && to.write_all(&buffer[..count]).is_err() {
                    break;
                }
            }
            if lock(&state).line != Line::Silent {
                let _ = to.shutdown(Shutdown::Both);
            }
        });
    }
}
