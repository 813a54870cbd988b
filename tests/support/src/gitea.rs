//! A real Gitea in a scratch folder, with one repository whose `main` takes only pull requests.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::scratch::stdout_of;
use crate::{Scratch, wait_for, wait_until};

const REPOSITORY: &str = "/repos/team/shop";

/// A server with the private repository `team/shop`. Of its users, `dev` and `reviewer` may write to that, `reader`
/// may only read it, and `admin` owns it. It ends on drop.
#[derive(Debug)]
pub struct Gitea {
    process: Child,
    address: SocketAddr,
    /// Gitea listens on a socket in here, behind a port that this process holds. A port that it had to bind itself
    /// could be taken by another test first.
    sockets: TempDir,
    stopped: Arc<AtomicBool>,
    admin_token: String,
    /// The token of `dev`, who is no admin.
    pub token: String,
}

impl Gitea {
    /// Starts it, and pushes the project's `main`. The project's remote `origin` then leads there, as `dev`.
    pub fn start(scratch: &Scratch) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let address = listener.local_addr().expect("read the port");
        // The path of a socket has to be short.
        let sockets = tempfile::tempdir().expect("make a temporary folder");
        let (socket, dir) = (sockets.path().join("http"), scratch.path().join("gitea"));
        let settings = scratch.write("gitea/app.ini", settings(&dir, &socket, address));
        let gitea = |args: &str| {
            let mut command = scratch.command("gitea");
            command
                .env("HOME", &dir)
                .env("USER", "git")
                .env_remove("ST_HOME");
            command
                .current_dir(&dir)
                .arg("--config")
                .arg(&settings)
                .args(args.split(' '));
            command
        };
        stdout_of(&mut gitea("migrate"));
        let new_user = |name: &str, more: &str| {
            let said = stdout_of(&mut gitea(&format!(
                "admin user create --username {name} --email {name}@example.com --password scratch-password \
                 --must-change-password=false --access-token{more}"
            )));
            let token = said.lines().find(|it| it.starts_with("Access token"));
            token
                .and_then(|it| it.rsplit(' ').next())
                .expect("a token")
                .to_owned()
        };
        let (admin_token, token) = (new_user("admin", " --admin"), new_user("dev", ""));
        let log = File::create(dir.join("web.log")).expect("create the log");
        let mut web = gitea("web");
        web.stdout(log.try_clone().expect("share the log"))
            .stderr(log);
        let stopped = Arc::new(AtomicBool::new(false));
        forward(listener, socket.clone(), stopped.clone());
        let mut server = Self {
            process: web.spawn().expect("start gitea"),
            address,
            sockets,
            stopped,
            admin_token,
            token,
        };
        wait_until("Gitea to listen", || {
            let ended = server.process.try_wait().expect("look at gitea");
            assert_eq!(
                ended,
                None,
                "{}",
                fs::read_to_string(dir.join("web.log")).unwrap_or_default()
            );
            UnixStream::connect(&socket).is_ok()
        });
        server.make_repository(scratch);
        server
    }

    fn make_repository(&self, scratch: &Scratch) {
        let admin = |method, path: &str, body| self.call("admin", method, path, &body);
        admin("POST", "/orgs", json!({"username": "team"}));
        admin(
            "POST",
            "/orgs/team/repos",
            json!({"name": "shop", "private": true}),
        );
        for name in ["reviewer", "reader"] {
            let email = format!("{name}@example.com");
            let user = json!({"username": name, "email": email, "password": "scratch-password", "must_change_password": false});
            admin("POST", "/admin/users", user);
        }
        for (permission, members) in [("write", &["dev", "reviewer"][..]), ("read", &["reader"])] {
            let units = json!({"repo.code": permission, "repo.issues": permission, "repo.pulls": permission});
            let team =
                json!({"name": permission, "includes_all_repositories": true, "units_map": units});
            let id = &admin("POST", "/orgs/team/teams", team)["id"];
            for name in members {
                admin("PUT", &format!("/teams/{id}/members/{name}"), Value::Null);
            }
        }
        let helper = format!(
            "!f() {{ echo username=dev; echo password={}; }}; f",
            self.token
        );
        scratch.git(&["config", "--global", "credential.helper", &helper]);
        scratch.git(&[
            "remote",
            "add",
            "origin",
            &format!("http://{}/team/shop.git", self.address),
        ]);
        scratch.git(&["push", "--quiet", "--set-upstream", "origin", "main"]);
        wait_until("the first push to count", || {
            admin("GET", REPOSITORY, Value::Null)["empty"] == false
        });
        self.ask(
            "admin",
            "POST",
            "branch_protections",
            &json!({"rule_name": "main", "enable_push": false}),
        );
    }

    /// Its name in `[forges]`.
    pub fn host(&self) -> String {
        self.address.to_string()
    }

    /// Makes a request about the repository as `user`, which must succeed.
    #[track_caller]
    pub fn ask(&self, user: &str, method: &str, path: &str, body: &Value) -> Value {
        self.call(user, method, &format!("{REPOSITORY}/{path}"), body)
    }

    /// Every pull request, oldest first.
    pub fn pulls(&self) -> Vec<Value> {
        let page = |number| {
            let page = self.ask(
                "admin",
                "GET",
                &format!("pulls?state=all&page={number}"),
                &Value::Null,
            );
            page.as_array().cloned().filter(|it| !it.is_empty())
        };
        let mut pulls = Vec::from_iter((1..).map_while(page).flatten());
        pulls.sort_by_key(|it| it["number"].as_u64());
        pulls
    }

    /// A pull request as it is now.
    pub fn pull(&self, number: u64) -> Value {
        self.ask("admin", "GET", &format!("pulls/{number}"), &Value::Null)
    }

    /// The commit that a pull request's branch is at.
    pub fn head(&self, number: u64) -> String {
        let pull = self.pull(number);
        pull["head"]["sha"].as_str().expect("a head").to_owned()
    }

    /// Sets the state of the check `name` on a commit, as CI does.
    pub fn set_check(&self, commit: &str, name: &str, state: &str, description: &str) {
        let status = json!({"context": name, "state": state, "description": description});
        self.ask("admin", "POST", &format!("statuses/{commit}"), &status);
    }

    /// Comments on a pull request as a whole.
    pub fn comment(&self, user: &str, number: u64, text: &str) {
        self.ask(
            user,
            "POST",
            &format!("issues/{number}/comments"),
            &json!({"body": text}),
        );
    }

    /// Reviews a pull request with one comment on a line.
    pub fn comment_on(&self, user: &str, number: u64, (path, line): (&str, u64), text: &str) {
        self.until_settled(number);
        let comment = json!({"path": path, "new_position": line, "body": text});
        let review = json!({"event": "COMMENT", "comments": [comment]});
        self.ask(user, "POST", &format!("pulls/{number}/reviews"), &review);
    }

    /// Merges a pull request in a `style` such as `merge` or `squash`, as soon as Gitea lets it.
    #[track_caller]
    pub fn merge(&self, number: u64, style: &str) {
        self.until_settled(number);
        let path = format!("{REPOSITORY}/pulls/{number}/merge");
        wait_until(&format!("#{number} to be merged"), || {
            let (status, answer) = self.request("reviewer", "POST", &path, &json!({"Do": style}));
            // It refuses while it still looks for conflicts.
            assert!(matches!(status, 200 | 405 | 409), "{status}: {answer}");
            status == 200
        });
    }

    /// Gitea takes in a push in the background.
    fn until_settled(&self, number: u64) {
        wait_for("Gitea to take in a push", || {
            let path = format!("git/refs/pull/{number}/head");
            let refs = self.ask("admin", "GET", &path, &Value::Null);
            let sha = refs[0]["object"]["sha"]
                .as_str()
                .or(refs["object"]["sha"].as_str())?
                .to_owned();
            (sha == self.head(number)).then_some(())
        });
    }

    #[track_caller]
    fn call(&self, user: &str, method: &str, path: &str, body: &Value) -> Value {
        let (status, answer) = self.request(user, method, path, body);
        assert!(status < 300, "{method} {path} gave {status}: {answer}");
        serde_json::from_str(&answer).unwrap_or_default()
    }

    fn request(&self, user: &str, method: &str, path: &str, body: &Value) -> (u16, String) {
        let mut stream =
            UnixStream::connect(self.sockets.path().join("http")).expect("reach gitea");
        let (body, mut answer) = (body.to_string(), String::new());
        let request = format!(
            "{method} /api/v1{path} HTTP/1.0\r\nHost: {}\r\nAuthorization: token {}\r\nSudo: {user}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.address,
            self.admin_token,
            body.len()
        );
        stream.write_all(request.as_bytes()).expect("ask gitea");
        stream.read_to_string(&mut answer).expect("hear gitea");
        let status = answer.split(' ').nth(1).and_then(|it| it.parse().ok());
        let (_, body) = answer.split_once("\r\n\r\n").expect("a response");
        (status.expect("a status"), body.to_owned())
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

fn forward(listener: TcpListener, socket: PathBuf, stopped: Arc<AtomicBool>) {
    let connect = move |mut outer: TcpStream| {
        let mut inner = UnixStream::connect(&socket)?;
        let (mut from, mut to) = (outer.try_clone()?, inner.try_clone()?);
        thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
        thread::spawn(move || {
            (
                io::copy(&mut inner, &mut outer),
                outer.shutdown(Shutdown::Write),
            )
        });
        io::Result::Ok(())
    };
    thread::spawn(move || {
        let streams = listener.incoming().flatten();
        for stream in streams.take_while(|_| !stopped.load(Ordering::SeqCst)) {
            // The client sees a closed connection, as from any server that is down.
            let _ = connect(stream);
        }
    });
}

/// It reaches no other server. Its pages are small, so that a few items make a list of several.
fn settings(dir: &Path, socket: &Path, address: SocketAddr) -> String {
    let (dir, socket) = (dir.display(), socket.display());
    format!(
        "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {dir}
[server]
PROTOCOL = http+unix
HTTP_ADDR = {socket}
ROOT_URL = http://{address}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 5
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
"
    )
}
