//! From how a command ended, and the tests that it reported, to a verdict.

use humantime::format_duration;

use super::missing::missing_program;
use crate::{Command, Ending, Evidence, Finished, Outcome, Script, TestResults};

/// How many failing tests the evidence names, and how many of them the reason does.
const NAMES_IN_EVIDENCE: usize = 50;
const NAMES_IN_REASON: usize = 3;

/// A report's name as the gate has it, and what it holds or what is wrong with it.
pub(super) type ReadReport = (String, Result<TestResults, String>);

pub(super) fn decide(
    script: &Script,
    command: &Command,
    mut finished: Finished,
    report: Option<ReadReport>,
    evidence: Evidence,
) -> Outcome {
    let (mut tests, mut bad_report) = (finished.tests.take(), None);
    let trusts_tests = match report {
        Some((_, Ok(mut reported))) => {
            reported.is_cut_short = tests.is_some_and(|it| it.is_cut_short);
            tests = Some(reported);
            !script.forgives_failure()
        }
        Some((name, Err(why))) => {
            bad_report = Some(format!("its report {name} {why}"));
            false
        }
        None => script.hides_exit_status(),
    };
    let failed = tests.as_mut().filter(|it| it.failed > 0);
    let failing = failed.map(|tests| {
        tests.is_cut_short |= script.stops_after_tests();
        describe_failures(tests)
    });
    let piped =
        Script::piped_status(&finished.output).filter(|_| command.script.starts_with("exec 9>&1;"));
    let failure = match finished.ending {
        Ending::Exited(0) => match piped {
            Some(status) => Some(format!(
                "its tests exited with status {status}, which a pipe hid"
            )),
            None if trusts_tests && failing.is_some() => {
                Some("exited with status 0 although tests failed".to_owned())
            }
            None => bad_report,
        },
        Ending::Exited(status) => Some(format!("exited with status {status}")),
        Ending::Signaled(signal) => Some(format!("was killed by signal {signal}")),
        Ending::TimedOut => Some(format!(
            "did not finish within {}",
            format_duration(command.time_limit)
        )),
    };
    let missing =
        missing_program(&finished.output).filter(|_| failure.is_some() && failing.is_none());
    let mut evidence = with_tests(evidence, tests.as_ref());
    if let Some(program) = missing {
        evidence = evidence.with("missing_program", program);
    }
    let mut outcome = match (failure, failing) {
        (None, _) => Outcome::pass("exited with status 0"),
        (Some(why), None) => Outcome::fail(why),
        (Some(why), Some(failing)) => Outcome::fail(format!("{failing}; {why}")),
    };
    outcome.tests = tests;
    outcome.with_evidence(with_ending(evidence, finished))
}

/// Such as `5 tests failed (a, b, c, …)`.
fn describe_failures(tests: &TestResults) -> String {
    let mut names = Vec::from_iter(tests.failing().take(NAMES_IN_REASON));
    let noun = if tests.failed == 1 { "test" } else { "tests" };
    if names.is_empty() {
        return format!("{} {noun} failed", tests.failed);
    }
    names.extend((tests.failed > names.len() as u64).then_some("…"));
    format!("{} {noun} failed ({})", tests.failed, names.join(", "))
}

fn with_tests(evidence: Evidence, tests: Option<&TestResults>) -> Evidence {
    let Some(tests) = tests else {
        return evidence;
    };
    let failing = Vec::from_iter(tests.failing().take(NAMES_IN_EVIDENCE));
    evidence
        .with("tests", tests.to_string())
        .with("failing", (!failing.is_empty()).then_some(failing))
}

fn with_ending(evidence: Evidence, finished: Finished) -> Evidence {
    let (status, signal) = match finished.ending {
        Ending::Exited(status) => (Some(status), None),
        Ending::Signaled(signal) => (None, Some(signal)),
        Ending::TimedOut => (None, None),
    };
    let milliseconds = u64::try_from(finished.duration.as_millis()).unwrap_or(u64::MAX);
    evidence
        .with("exit_status", status)
        .with("signal", signal)
        .with("timed_out", finished.ending == Ending::TimedOut)
        .with("duration_ms", milliseconds)
        .with("output", finished.output)
}
