//! Workers in a real cluster of one node, which shares this machine's cores.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use st_test_support::{Cluster, Scratch, wait_until};

use super::Measurement;
use super::harness::{Harness, Process, measure};
use super::machines::commit_files;

const ROUNDS: usize = 11;
const IDLE: usize = 30;

/// Longer than the interval at which a pod looks for changes.
const IDLE_TIME: Duration = Duration::from_secs(70);

struct Bench {
    cluster: Cluster,
    here: Scratch,
}

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    harness.tools()?.need_cluster()?;
    let (cluster, mut here) = (Cluster::start(&harness.st), Scratch::plain());
    here.prepend_path(harness.st.parent().context("st lies in a folder")?);
    cluster.introduce(&mut here);
    // Counts each run of `kubectl`, for both sides.
    let real = which::which_in("kubectl", here.env().get(std::ffi::OsStr::new("PATH")), "/")?;
    let counter = format!(
        "#!/bin/sh\necho >>{:?}\nexec {real:?} \"$@\"\n",
        here.path().join("calls")
    );
    fs::set_permissions(
        here.write("bin/kubectl", counter),
        fs::Permissions::from_mode(0o755),
    )?;
    here.prepend_path(here.path().join("bin"));
    here.write("home/.config/st/pod.yaml", cluster.template().to_string());
    let machine = |name, tag| {
        format!(
            "[machines.{name}.kubernetes]\nimage = 'test/agents:{tag}'\ntemplate = 'pod.yaml'\n"
        )
    };
    here.write(
        "home/.config/st/config.toml",
        machine("ci", "1") + &machine("bare", "no-st"),
    );
    here.write("project/README.md", "One file.\n");
    for step in ["init -q", "add -A", "commit -qm One"] {
        here.git(&Vec::from_iter(step.split(' ')));
    }
    let bench = Bench { cluster, here };
    let small = bench.starts("small", "one file")?;
    commit_files(&bench.here);
    let large = bench.starts("large", "1,000 files")?;
    Ok([small, large, bench.second_turn()?, bench.idle()?]
        .into_iter()
        .flatten()
        .collect())
}

impl Bench {
    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = self.cluster.enter(words.next().unwrap_or_default());
        command
            .args(words)
            .env_clear()
            .envs(self.here.env())
            .current_dir(self.here.project());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }

    fn start_worker(&self, name: &str, options: &str, script: &str) -> Result<Duration> {
        let line = format!("st worker start --agent sh --name {name} {options} --task");
        Ok(measure(self.command(&line).arg(self.here.write("task.sh", script)))?.time)
    }

    fn clear(&self) -> Result<()> {
        measure(&mut self.command("st run cancel"))?;
        self.cluster.admin(&["delete", "jobs", "--all"]);
        wait_until("the pods to go", || self.cluster.get("pods").is_empty());
        Ok(())
    }

    /// Makes a Job, watches until its pod runs, and runs one command in it.
    fn bare_job(&self, name: &str) -> Result<Duration> {
        let mut pod = self.cluster.template();
        pod["spec"]["restartPolicy"] = "Never".into();
        pod["spec"]["terminationGracePeriodSeconds"] = 0.into();
        pod["spec"]["containers"][0]["image"] = "test/agents:1".into();
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": pod}});
        let (file, began) = (self.here.write("job.json", job.to_string()), Instant::now());
        measure(self.command("kubectl create --filename").arg(file))?;
        let mut watch = self.command(&format!(
            "kubectl get pods --watch --selector job-name={name}"
        ));
        let mut watch = watch.stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(watch.stdout.take().context("a pipe")?).lines();
        let running = lines
            .find(|it| it.as_ref().is_ok_and(|it| it.contains("Running")))
            .context("no pod ran")??;
        watch.kill().and_then(|()| watch.wait())?;
        let pod = running.split(' ').next().unwrap_or_default();
        measure(&mut self.command(&format!("kubectl exec {pod} -- true")))?;
        Ok(began.elapsed())
    }

    fn starts(&self, prefix: &str, size: &str) -> Result<Vec<Measurement>> {
        let mut times = [Vec::new(), Vec::new(), Vec::new()];
        for round in 0..ROUNDS {
            for (kind, times) in times.iter_mut().enumerate() {
                // The node looks at its containers once a second, so each round meets that at another moment.
                std::thread::sleep(Duration::from_secs(1).mul_f64(round as f64 / ROUNDS as f64));
                let name = format!("{prefix}{round}-{kind}");
                times.push(match ["ci", "bare"].get(kind) {
                    Some(machine) => {
                        self.start_worker(&name, &format!("--machine {machine}"), "exec sleep 600")?
                    }
                    None => self.bare_job(&name)?,
                });
                self.clear()?;
            }
        }
        let [linked, copied, bare] = times.map(|mut times| {
            times.sort();
            times[ROUNDS / 2]
        });
        let ratio = |what: &str, time: Duration| {
            Measurement::at_most(what, time.div_duration_f64(bare), 1.5, "×")
                .with_note(format_args!("{time:.2?} to {bare:.2?}"))
        };
        Ok(vec![
            ratio(
                &format!(
                    "A worker in a pod, with a project of {size}, to a bare Job with one `kubectl exec`"
                ),
                linked,
            ),
            ratio("The same, where `st` has to be copied in", copied),
        ])
    }

    fn second_turn(&self) -> Result<Vec<Measurement>> {
        let shared = self.cluster.shared();
        let script = format!(
            "git cat-file --batch-all-objects --batch-check | wc -l >>{0}/objects; until [ -e {0}/go ]; do sleep 0.1; done; false",
            shared.display()
        );
        self.start_worker("twice", "--machine ci --attempts 2", &script)?;
        let counts = || -> Vec<f64> {
            let text = fs::read_to_string(shared.join("objects")).unwrap_or_default();
            text.lines()
                .filter_map(|it| it.trim().parse().ok())
                .collect()
        };
        wait_until("its first turn", || counts().len() == 1);
        self.here.write("project/new", "new");
        self.here.git(&["add", "new"]);
        self.here.git(&["commit", "--quiet", "--message=New"]);
        fs::write(shared.join("go"), "")?;
        wait_until("its second turn", || counts().len() == 2);
        self.clear()?;
        let what = "Objects that its pod gets for a second turn, after a commit of one file";
        Ok(vec![Measurement::at_most(
            what,
            counts()[1] - counts()[0],
            3.0,
            "",
        )])
    }

    fn api_server_goroutines(&self) -> Result<f64> {
        let metrics = self.cluster.admin(&["get", "--raw", "/metrics"]);
        let count = metrics
            .lines()
            .find_map(|it| it.strip_prefix("go_goroutines "));
        Ok(count.context("the API server's goroutines")?.parse()?)
    }

    fn idle(&self) -> Result<Vec<Measurement>> {
        let (calls, api_before) = (
            || fs::read(self.here.path().join("calls")).map(|it| it.len()),
            self.api_server_goroutines()?,
        );
        for n in 0..IDLE {
            self.start_worker(&format!("i{n}"), "--machine ci", "exec sleep 900")?;
        }
        let before = calls()?;
        std::thread::sleep(IDLE_TIME);
        let (calls, processes) = (calls()? - before, self.own_processes()?);
        ensure!(
            processes.len() == 2 * IDLE,
            "each worker has a supervisor and one kubectl"
        );
        let mean = |of: fn(&Process) -> Result<f64>| {
            anyhow::Ok(processes.iter().map(of).sum::<Result<f64>>()? / IDLE as f64)
        };
        let (share, own) = (mean(Process::share_mb)?, mean(Process::own_mb)?);
        let api = (self.api_server_goroutines()? - api_before) / IDLE as f64;

        let pod =
            self.cluster
                .admin(&["get", "pods", "--output=jsonpath={.items[0].metadata.name}"]);
        let used = wait4::Wait4::wait4(
            &mut self
                .command(&format!("kubectl exec {pod} -- true"))
                .spawn()?,
        )?
        .rusage;
        self.clear()?;
        Ok(vec![
            Measurement::at_most(
                "Memory here for each of 30 idle workers in pods, `kubectl` included",
                share,
                30.0,
                " MB",
            )
            .with_note(format_args!(
                "{own:.1} MB its own; {api:.0} goroutines in the API server"
            )),
            Measurement::at_most("Runs of `kubectl` for them in 70 s", calls as f64, 0.0, "")
                .with_note(format_args!(
                    "one `exec` takes {:.0?} of processor time",
                    used.utime + used.stime
                )),
        ])
    }

    /// Those that run with the scratch home.
    fn own_processes(&self) -> Result<Vec<Process>> {
        let mark = format!("HOME={}\0", self.here.home().display());
        let is_ours = |entry: &fs::DirEntry| {
            let environment = fs::read(entry.path().join("environ"));
            environment.is_ok_and(|it| String::from_utf8_lossy(&it).contains(&mark))
        };
        let entries = fs::read_dir("/proc")?.flatten().filter(is_ours);
        Ok(entries
            .map(|it| Process::new(&it.file_name().to_string_lossy()))
            .collect())
    }
}
