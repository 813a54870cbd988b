//! Nothing that a command started outlives it, and nothing else is touched.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, process};

use st_gates::{Context, Exec, Gate, LocalRunner, Outcome, Verdict};

/// Starts five children that are hard to kill or to find, and waits until each has put its
/// pid in `pids`. All of them keep the output pipe open.
const BROOD: &str = r#"
stay='echo $$ >> pids; exec sleep 600'
: > pids
sh -c "trap '' TERM HUP; $stay" &
setsid sh -c "$stay" &
(setsid sh -c "$stay" &)
(env -i sh -c "$stay" &)
(setsid env -i sh -c "$stay" &)
until [ "$(wc -l < pids)" -eq 5 ]; do sleep 0.01; done
echo started
: > ready
"#;

/// The recorded processes that still run.
fn survivors(folder: &Path) -> usize {
    let pids = fs::read_to_string(folder.join("pids")).unwrap();
    let stats = pids
        .lines()
        .filter_map(|pid| fs::read_to_string(format!("/proc/{pid}/stat")).ok());
    stats
        .filter(|stat| !stat.contains(") Z ") && !stat.contains(") X "))
        .count()
}

async fn ready(folder: &Path) {
    let appears = async {
        while !folder.join("ready").exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), appears)
        .await
        .unwrap();
}

async fn brood_then(last: &str, context: Context) -> Outcome {
    Exec::new("gate", format!("{BROOD}{last}"))
        .check(&context)
        .await
}

#[tokio::test]
async fn the_time_limit_gives_a_failure_the_output_so_far_and_no_survivor() {
    let folder = tempfile::tempdir().unwrap();
    let gate =
        Exec::new("gate", format!("{BROOD}trap '' TERM; wait")).time_limit(Duration::from_secs(1));
    let context = Context::new(folder.path());
    let check = gate.check(&context);
    // Blocks the runtime, so that on a slow machine the limit cannot strike before the start.
    let start = async {
        (0..24_000).any(|_| {
            std::thread::sleep(Duration::from_millis(5));
            folder.path().join("ready").exists()
        })
    };
    let (outcome, started) = tokio::join!(biased; check, start);

    assert!(started);
    assert_eq!(
        (outcome.verdict, &*outcome.reason),
        (Verdict::Fail, "did not finish within 1s")
    );
    assert_eq!(outcome.evidence["timed_out"], true);
    assert_eq!(outcome.evidence["output"], "started\n");
    assert_eq!(survivors(folder.path()), 0);
}

#[tokio::test]
async fn children_neither_outlive_a_command_that_exits_nor_hold_it_up() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = brood_then("", Context::new(folder.path())).await;
    assert_eq!(outcome.verdict, Verdict::Pass);
    assert_eq!(survivors(folder.path()), 0);
}

#[tokio::test]
async fn a_child_that_keeps_forking_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let spawner = "(for _ in $(seq 300); do setsid sleep 600 & echo $! >> pids; done) &
        until [ $(wc -l < pids) -gt 20 ]; do :; done";
    assert_eq!(
        brood_then(spawner, Context::new(folder.path()))
            .await
            .verdict,
        Verdict::Pass
    );
    assert_eq!(survivors(folder.path()), 0);
}

#[tokio::test]
async fn an_orphan_that_exits_is_reaped_while_the_command_runs() {
    let gate = Exec::new(
        "gate",
        r#"sh -c 'pid=$(true & echo $!); while [ -e /proc/$pid ]; do :; done'"#,
    );
    assert_eq!(gate.check(&Context::new(".")).await.verdict, Verdict::Pass);
}

#[tokio::test]
async fn dropping_a_check_kills_its_processes_and_not_its_neighbour_s() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let runner = Arc::new(LocalRunner::marked(&folders[0].path().to_string_lossy()));
    let checks = folders.each_ref().map(|folder| {
        tokio::spawn(brood_then(
            "wait",
            Context::new(folder.path()).with_runner(runner.clone()),
        ))
    });
    for folder in &folders {
        ready(folder.path()).await;
    }
    for (check, expected) in checks.into_iter().zip([[0, 5], [0, 0]]) {
        check.abort();
        assert!(check.await.unwrap_err().is_cancelled());
        assert_eq!(
            folders.each_ref().map(|folder| survivors(folder.path())),
            expected
        );
    }
}

#[tokio::test]
async fn a_sweep_ends_what_a_killed_embedder_left() {
    if let Ok(folder) = env::var("EMBEDDER_FOLDER") {
        let runner = Arc::new(LocalRunner::marked(&folder));
        brood_then("wait", Context::new(folder).with_runner(runner)).await;
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mark = folder.path().to_str().unwrap();
    let mut embedder = process::Command::new(env::current_exe().unwrap())
        .args(["--exact", "a_sweep_ends_what_a_killed_embedder_left"])
        .env("EMBEDDER_FOLDER", mark)
        .stdout(process::Stdio::null())
        .spawn()
        .unwrap();
    ready(folder.path()).await;
    embedder.kill().unwrap();
    embedder.wait().unwrap();

    assert_eq!(LocalRunner::sweep(&mark[..mark.len() - 1]), 0);
    assert_eq!(survivors(folder.path()), 5);
    assert_eq!(LocalRunner::sweep(mark), 6, "the five and their shell");
    assert_eq!(survivors(folder.path()), 0);
    assert_eq!(LocalRunner::sweep(mark), 0);
}
