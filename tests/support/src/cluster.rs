//! A real Kubernetes cluster with no rights on this machine. `cluster.sh` starts its parts.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::isolation::rerun;
use crate::scratch::{stdout_of, target};
use crate::{Scratch, wait_until};

/// Set for a test that runs inside a cluster's network: the cluster's folder.
const FOLDER: &str = "TEST_CLUSTER";

/// The least role, as it is shipped. The user of a test has no other.
const ROLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../deploy/kubernetes/role.yaml"
);

/// Starts a cluster, and runs the calling test again in its network, where loopback is all there is. Only there
/// does it run `body`. As [`isolated`](crate::isolated), make it the test's one statement.
#[track_caller]
pub fn on_cluster(st: &Path, body: impl FnOnce(&Cluster)) {
    let inside = || {
        let dir = env::var_os(FOLDER).expect("the cluster's folder").into();
        body(&Cluster { dir, owned: None });
    };
    let mut cluster = None;
    rerun(inside, |program| {
        let cluster = cluster.insert(Cluster::start(st));
        let mut command = cluster.enter(program);
        command.env(FOLDER, &cluster.dir);
        command
    });
}

/// One node, and the namespace `agents`. Its pods share its network, and its limits are not enforced.
///
/// It has the images `test/agents:1`, with the programs of this machine and `st`; `test/agents:no-st`;
/// `test/tiny:1`, with only a shell; and `test/tiny:git`, with something called `git` too.
#[derive(Debug)]
pub struct Cluster {
    dir: PathBuf,
    owned: Option<(Child, TempDir)>,
}

fn tools() -> PathBuf {
    target().join("test-tools/kubernetes/env/bin")
}

fn is_root() -> bool {
    fs::metadata("/proc/self").is_ok_and(|it| it.uid() == 0)
}

impl Cluster {
    /// `st` lies under the workspace's `target`. Panics, and says why, where namespaces cannot be had.
    pub fn start(st: &Path) -> Self {
        assert!(
            tools().exists(),
            "Kubernetes is not installed; run cargo xtask test"
        );
        let folder = TempDir::with_prefix("st-cluster-").expect("make the cluster's folder");
        let dir = folder.path().to_owned();
        for open in [dir.clone(), dir.join("target"), dir.join("shared")] {
            fs::create_dir_all(&open).expect("fill the cluster's folder");
            fs::set_permissions(open, Permissions::from_mode(0o777))
                .expect("open a folder to the cluster");
        }
        fs::write(dir.join("cluster.sh"), include_str!("cluster.sh")).expect("write the script");
        stdout_of(
            Command::new("mkfifo")
                .arg("--mode=666")
                .arg(dir.join("control")),
        );

        let own = ["bin", "node_modules/.bin"].map(|it| target().join("test-tools").join(it));
        let system = ["/usr/local/bin", "/usr/bin"].map(PathBuf::from);
        let path = [st.with_file_name("")].into_iter().chain(own).chain(system);
        let log = File::create(dir.join("cluster.log")).expect("create the log");
        let child = Command::new("unshare")
            .args(is_root().then_some("--mount"))
            .args([
                Path::new("bash"),
                &dir.join("cluster.sh"),
                Path::new("enter"),
                &dir,
                &target(),
            ])
            .arg(env::join_paths(path).expect("join PATH"))
            .stdin(Stdio::piped())
            .stdout(log.try_clone().expect("share the log"))
            .stderr(log)
            .spawn()
            .expect(
                "A CLUSTER CANNOT BE TESTED HERE: it needs Linux and `unshare` from util-linux",
            );
        let mut cluster = Self {
            dir,
            owned: Some((child, folder)),
        };
        wait_until("the cluster's API server", || cluster.has_started());
        cluster.admin(&["create", "namespace", "agents"]);
        cluster.admin(&["apply", "--filename", ROLE]);
        cluster.admin(&["create", "rolebinding", "user", "--role=st", "--user=user"]);
        wait_until("the cluster's node", || {
            let objects = cluster.get("nodes,serviceaccounts");
            objects.len() == 2 && objects[0]["spec"]["taints"].is_null()
        });
        cluster
    }

    fn has_started(&mut self) -> bool {
        let child = &mut self.owned.as_mut().expect("a cluster of our own").0;
        assert!(
            child.try_wait().expect("look at the cluster").is_none(),
            "A CLUSTER CANNOT BE TESTED HERE. It needs user namespaces, and for a user who is not root, \
             `newuidmap` and a range in /etc/subuid. It said:\n{}",
            fs::read_to_string(self.dir.join("cluster.log")).unwrap_or_default()
        );
        self.dir.join("started").exists()
    }

    /// A command that runs in the cluster's network.
    pub fn enter(&self, program: impl AsRef<OsStr>) -> Command {
        let Some((child, _)) = &self.owned else {
            return Command::new(program);
        };
        let mut command = Command::new("nsenter");
        command.args(["--net", "--target", &child.id().to_string()]);
        if !is_root() {
            command.args(["--user", "--preserve-credentials"]);
        }
        command.arg(program);
        command
    }

    /// Gives `client` a `kubectl`, whose user has the shipped role in `agents` and no other.
    pub fn introduce(&self, client: &mut Scratch) {
        let config = fs::read(self.dir.join("user.kubeconfig")).expect("read the kubeconfig");
        client.write("home/.kube/config", config);
        client.prepend_path(tools());
    }

    /// A folder that pods have at the same path, and that anyone may write in.
    pub fn shared(&self) -> PathBuf {
        self.dir.join("shared")
    }

    /// What a pod needs to run here, as a template for `st`.
    pub fn template(&self) -> Value {
        let folders = [
            ("usr", "/usr".into(), "/usr".into()),
            (
                "alternatives",
                "/etc/alternatives".into(),
                "/etc/alternatives".into(),
            ),
            ("target", self.dir.join("target"), target()),
            ("shared", self.shared(), self.shared()),
        ];
        let folders: [(&str, PathBuf, PathBuf); 4] = folders;
        let volumes = folders
            .iter()
            .map(|(name, from, _)| json!({"name": name, "hostPath": {"path": from}}));
        let mounts = (folders.iter()).map(
            |(name, _, to)| json!({"name": name, "mountPath": to, "readOnly": *name != "shared"}),
        );
        json!({"spec": {
            "hostNetwork": true,
            "volumes": Value::from_iter(volumes),
            "containers": [{"name": "worker", "imagePullPolicy": "Never", "volumeMounts": Value::from_iter(mounts)}],
        }})
    }

    /// `kubectl` as the cluster's administrator.
    pub fn kubectl(&self, args: &[&str]) -> Command {
        let mut command = self.enter(tools().join("kubectl"));
        command
            .env("HOME", &self.dir)
            .env("KUBECONFIG", self.dir.join("admin.kubeconfig"));
        command.args(args).stdin(Stdio::null());
        command
    }

    /// What such a command prints. It must succeed.
    #[track_caller]
    pub fn admin(&self, args: &[&str]) -> String {
        stdout_of(&mut self.kubectl(args))
    }

    /// The objects of these kinds in `agents`.
    #[track_caller]
    pub fn get(&self, kinds: &str) -> Vec<Value> {
        let mut list: Value = serde_json::from_str(&self.admin(&["get", kinds, "--output=json"]))
            .expect("parse a list");
        serde_json::from_value(list["items"].take()).expect("a list has items")
    }

    /// Sends a signal, such as `KILL` or `STOP`, to the `api` or the `kubelet`. `start` starts one again.
    pub fn control(&self, verb: &str, part: &str) {
        fs::write(self.dir.join("control"), format!("{verb} {part}\n"))
            .expect("write to the cluster");
        wait_until("the cluster to obey", || {
            fs::remove_file(self.dir.join("obeyed")).is_ok()
        });
    }

    /// Kills the API server, and returns once it is gone.
    pub fn stop_api(&self) {
        self.control("KILL", "api");
        wait_until("the API server to go", || !self.is_ready());
    }

    /// Returns once it answers again.
    pub fn start_api(&self) {
        self.control("start", "api");
        wait_until("the API server", || self.is_ready());
    }

    fn is_ready(&self) -> bool {
        let answer = self.kubectl(&["get", "--raw", "/readyz"]).output();
        answer.is_ok_and(|it| it.status.success())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some((child, folder)) = &mut self.owned {
            // This closes its input first.
            let _ = child.wait();
            if thread::panicking() {
                folder.disable_cleanup(true);
                eprintln!("kept the cluster's logs in {}", self.dir.display());
            }
        }
    }
}
