//! The verdicts and evidence of the mechanical gate.

use std::time::Duration;

use serde_json::json;
use st_gates::{Context, Exec, Gate, Outcome, Verdict};

async fn check(command: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    Exec::new("gate", command)
        .check(&Context::new(folder.path()))
        .await
}

#[tokio::test]
async fn a_failure_holds_the_status_and_both_streams_in_order() {
    let command = "echo one; echo two >&2; echo three; exit 3";
    let outcome = check(command).await;
    let stored = serde_json::to_value(&outcome).unwrap();
    assert_eq!(
        stored,
        json!({"verdict": "fail", "reason": "exited with status 3", "evidence": {
            "command": command, "exit_status": 3, "signal": null, "timed_out": false,
            "duration_ms": outcome.evidence["duration_ms"].as_u64().unwrap(),
            "output": "one\ntwo\nthree\n",
        }})
    );
    assert_eq!(serde_json::from_value::<Outcome>(stored).unwrap(), outcome);
}

#[tokio::test]
async fn the_status_is_the_one_that_sh_gives() {
    for (command, status) in [
        ("true # a comment", 0),
        ("test /dev/stdin -ef /dev/null", 0),
        ("cat <<END\ntext\nEND", 0),
        ("false", 1),
        ("set -e; false; true", 1),
        ("exec >&- 2>&-; exit 4", 4),
        ("exec sh -c 'exit 5'", 5),
        ("if", 2),
        ("no-such-program", 127),
        ("exit 137", 137),
    ] {
        let outcome = check(command).await;
        assert_eq!(outcome.evidence["exit_status"], status, "{command}");
        assert_eq!(outcome.verdict == Verdict::Pass, status == 0, "{command}");
    }
}

#[tokio::test]
async fn a_signal_fails_the_gate() {
    let outcome = check("kill -KILL $$").await;
    assert_eq!(outcome.verdict, Verdict::Fail);
    assert_eq!(outcome.evidence["signal"], 9);
    assert!(outcome.evidence["exit_status"].is_null());
}

#[tokio::test]
async fn a_gate_that_cannot_run_fails_and_says_why() {
    let nowhere = Exec::new("gate", "true")
        .check(&Context::new("/no/such\nfolder"))
        .await;
    for (outcome, cause) in [
        (nowhere, "in /no/such folder: No such file"),
        (check(" \n").await, "the command is empty"),
        (check("true\0").await, "nul byte"),
    ] {
        assert_eq!(outcome.verdict, Verdict::Fail);
        assert!(outcome.reason.contains(cause), "{}", outcome.reason);
    }
}

#[tokio::test]
async fn the_gate_s_folder_and_variables_come_before_the_context_s() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("sub dir")).unwrap();
    let env = [
        ("A".into(), "context".into()),
        ("B".into(), "context".into()),
    ];
    let gate = Exec::new("gate", r#"echo "$A, $B, ${PWD##*/}""#)
        .env("B", "$(exit 1) 'gate'")
        .workspace("sub dir")
        .time_limit(Duration::MAX);
    let outcome = gate.check(&Context::new(folder.path()).with_env(env)).await;
    assert_eq!(
        outcome.evidence["output"],
        "context, $(exit 1) 'gate', sub dir\n"
    );
}

#[tokio::test]
async fn a_gigabyte_of_output_leaves_both_ends_and_takes_no_memory() {
    let outcome = check("echo first; head -c 1000000000 /dev/zero; echo last").await;
    let output = outcome.evidence["output"].as_str().unwrap();
    let left_out = 1_000_000_011 - 2 * 8192;
    assert_eq!(
        output.replace('\0', ""),
        format!("first\n\n[{left_out} bytes left out]\nlast\n")
    );

    if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap();
        let kilobytes: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
        assert!(kilobytes < 50_000, "{peak}");
    }
}

#[tokio::test]
async fn endless_output_does_not_hold_off_the_time_limit() {
    let gate = Exec::new("gate", "yes").time_limit(Duration::from_millis(200));
    assert_eq!(
        gate.check(&Context::new(".")).await.reason,
        "did not finish within 200ms"
    );
}

#[tokio::test]
async fn displayed_evidence_cannot_drive_a_terminal() {
    let outcome =
        check(r"printf '\033[31mred\033[0m\r\n\377\007\302\233\033]0;title\n1%%\r2%%\n'").await;
    let shown = outcome.evidence.to_string();
    assert!(
        shown.ends_with("exit_status: 0\noutput:\n  red\n  \u{fffd}\n  1%\n  2%"),
        "{shown:?}"
    );
}

#[test]
fn definitions_are_equal_exactly_if_the_gates_judge_alike() {
    let gate = || Exec::new("gate", "make");
    assert_eq!(
        gate()
            .env("A", "1")
            .env("B", "2")
            .workspace("./web/")
            .definition(),
        Exec::new("other", "make")
            .env("B", "2")
            .env("A", "1")
            .workspace("web")
            .definition(),
    );
    // Stored verdicts depend on this text.
    assert_eq!(
        gate().definition(),
        r#"{"env":[],"exec":"make","time-limit":120.0,"workspace":""}"#
    );

    let different = [
        gate(),
        Exec::new("gate", "make test"),
        gate().time_limit(Duration::from_secs(1)),
        gate().workspace("web"),
        gate().env("A", "1"),
        gate().env("A", "2"),
    ];
    let definitions: std::collections::HashSet<_> =
        different.iter().map(Gate::definition).collect();
    assert_eq!(definitions.len(), different.len());
}
