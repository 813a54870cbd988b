//! What a pass is worth, from the gate's results at the start, on the work, and on the work with the
//! original checks. Nothing here runs anything.

use std::collections::BTreeSet;
use std::path::Path;

use st_gates::{Outcome, TestResults, TestStatus, Verdict};

use super::checks::{ChangedChecks, EditKind, Sort, TestEdit, is_named};
use crate::model::{Proof, count, listed};

/// The runs of one gate. That on the work has passed, or fails only as it did at the start.
#[derive(Clone, Copy)]
pub(super) struct Runs<'a> {
    pub start: &'a Outcome,
    pub work: &'a Outcome,
    /// `None` if the worker changed no check that can be put back.
    pub original: Option<&'a Outcome>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Finding {
    Proven(Proof),
    /// It broke these tests, which passed at the start, and they no longer run.
    Removed(Vec<String>),
    /// Why the pass does not count.
    Refused(String),
}

fn has_passed(run: &Outcome) -> bool {
    run.verdict == Verdict::Pass
}

fn failing(run: &Outcome) -> impl Iterator<Item = &str> {
    run.tests.iter().flat_map(TestResults::failing)
}

fn status(run: &Outcome, name: &str) -> Option<TestStatus> {
    run.tests.as_ref()?.named.get(name).copied()
}

/// How many tests ran, if the output tells.
fn ran(run: &Outcome) -> Option<u64> {
    // A runner may count a test that fails, and then its teardown, as two failures.
    let named = Some(failing(run).count() as u64).filter(|it| *it > 0);
    let count =
        |it: &TestResults| (!it.is_uncounted).then_some(it.passed + named.unwrap_or(it.failed));
    run.tests.as_ref().map_or(Some(0), count)
}

/// Whether the run gave every test its turn, so that one which it does not name has not failed.
fn is_complete(run: &Outcome) -> bool {
    let is_loaded = |it: &TestResults| {
        it.named
            .values()
            .all(|status| *status != TestStatus::NotLoaded)
    };
    has_passed(run)
        || run
            .tests
            .as_ref()
            .is_some_and(|it| !it.is_cut_short && is_loaded(it))
}

/// Whether `run` failed only on tests that failed at the start too. Otherwise it says what stands against
/// that, or `None` if the failure has nothing to do with known tests.
pub(super) fn has_only_known_failures(
    start: &Outcome,
    run: &Outcome,
) -> Result<(), Option<String>> {
    let (Some(before), Some(now)) = (&start.tests, run.tests.as_ref().filter(|it| it.failed > 0))
    else {
        return Err(None);
    };
    let (known, new): (Vec<_>, Vec<_>) = now
        .failing()
        .partition(|it| status(start, it).is_some_and(TestStatus::is_failure));
    if known.is_empty() {
        Err(None)
    } else if !new.is_empty() {
        Err(Some(format!(
            "{} failed at the start too, but {} did not",
            listed(&known),
            listed(&new)
        )))
    } else if now.failed > known.len() as u64 && now.failed > before.failed {
        Err(Some(format!(
            "{} failed at the start too, but now more tests fail",
            listed(&known)
        )))
    } else if now.is_cut_short || start.evidence["exit_status"] != run.evidence["exit_status"] {
        Err(Some(format!(
            "{} failed at the start too, and kept the rest of the gate from running",
            listed(&known)
        )))
    } else {
        Ok(())
    }
}

pub(super) fn compare(runs: Runs<'_>, checks: &ChangedChecks) -> Finding {
    let comparison = Comparison { runs, checks };
    if let Some(why) = comparison
        .red_test_lost()
        .or_else(|| comparison.unloaded_test_lost())
        .or_else(|| comparison.red_in_the_original())
    {
        return Finding::Refused(why);
    }
    let removed = comparison.green_tests_lost();
    if !removed.is_empty() {
        Finding::Removed(removed)
    } else if comparison.failed_original().is_some() || !checks.own.is_empty() {
        Finding::Proven(Proof::OwnChecks)
    } else if comparison.red().next().is_some()
        || (!has_passed(runs.start) && failing(runs.work).next().is_none())
    {
        Finding::Proven(Proof::Fixed)
    } else {
        Finding::Proven(Proof::KeptGreen)
    }
}

/// Whether the work fails this test, and was let off under `--known-failures`.
fn is_let_off(work: &Outcome, name: &str) -> bool {
    !has_passed(work) && status(work, name).is_some_and(TestStatus::is_failure)
}

/// Whether `run` fails on more than the tests that the work itself is allowed to fail.
pub(super) fn fails_beyond(run: &Outcome, work: &Outcome) -> bool {
    !has_passed(run)
        && (failing(run).next().is_none() || !failing(run).all(|it| is_let_off(work, it)))
}

/// The tests that fail in a run that exited 0, if the start shows that they should have failed it. Code under
/// test can set the runner's exit status.
pub(super) fn with_forged_status<'a>(start: &Outcome, work: &'a Outcome) -> Option<Vec<&'a str>> {
    let [before, now] = [start, work].map(|it| it.tests.as_ref().map_or(0, |tests| tests.failed));
    let is_forged =
        has_passed(work) && now > 0 && (now > before || (now == before && !has_passed(start)));
    is_forged.then(|| failing(work).collect())
}

struct Comparison<'a> {
    runs: Runs<'a>,
    checks: &'a ChangedChecks,
}

impl<'a> Comparison<'a> {
    /// The tests that failed at the start, and that the work is taken to have fixed.
    fn red(&self) -> impl Iterator<Item = &'a str> {
        let work = self.runs.work;
        failing(self.runs.start)
            .filter(move |it| !status(work, it).is_some_and(TestStatus::is_failure))
    }

    fn failed_original(&self) -> Option<&'a Outcome> {
        self.runs
            .original
            .filter(|it| fails_beyond(it, self.runs.work))
    }

    /// The run that shows best what the worker's code does under the original checks.
    fn reference(&self) -> &'a Outcome {
        let is_whole = self.failed_original().is_none() && !self.checks.has_deleted_inline_tests;
        self.runs
            .original
            .filter(|_| is_whole)
            .unwrap_or(self.runs.work)
    }

    /// How many tests ran at the start and how many do now, if that is fewer.
    fn fewer_run(&self) -> Option<(u64, u64)> {
        let original = self
            .failed_original()
            .filter(|it| is_complete(it) && !self.checks.has_deleted_inline_tests);
        let now = [Some(self.reference()), original]
            .into_iter()
            .flatten()
            .filter_map(ran)
            .min()?;
        ran(self.runs.start)
            .filter(|it| now < *it && !self.checks.has_own_edits)
            .map(|before| (before, now))
    }

    fn edit_of(&self, name: &str) -> Option<&'a TestEdit> {
        // A test of the same name in another file is another test.
        let file = name
            .split([':', ' '])
            .next()
            .filter(|it| it.ends_with(".py") || it.contains(".test.") || it.contains(".spec."));
        let is_in_file = |edit: &TestEdit| file.is_none_or(|it| edit.file.ends_with(it));
        let edits = self
            .checks
            .edits
            .iter()
            .filter(|it| is_named(name, &it.name) && is_in_file(it));
        edits.max_by_key(|it| it.kind.is_loss())
    }

    fn changed_files(&self) -> String {
        let files = [Sort::Harness, Sort::Test]
            .into_iter()
            .flat_map(|it| self.checks.paths(it));
        listed(&Vec::from_iter(files.map(|it| it.display())))
    }

    fn red_test_lost(&self) -> Option<String> {
        let reference = self.reference();
        let is_unconfirmed = self.checks.has_deleted_inline_tests
            || self.failed_original().is_some_and(|it| !is_complete(it));
        let names_all = reference.tests.as_ref().is_none_or(TestResults::names_all);
        self.red()
            .filter(|it| status(self.runs.start, it) == Some(TestStatus::Failed))
            .find_map(|name| {
                let what = match (self.edit_of(name), status(reference, name)) {
                    (Some(edit), _)
                        if edit.kind.is_loss()
                            || (edit.kind == EditKind::Rewritten && is_unconfirmed) =>
                    {
                        format!("was {} in {}", edit.kind.as_str(), edit.file.display())
                    }
                    (None, None)
                        if (!names_all || name.contains(" - ")) && self.is_unexplained_loss() =>
                    {
                        "may no longer run, as fewer tests do".to_owned()
                    }
                    _ if self.checks.has_own_edits || self.failed_original().is_some() => {
                        return None;
                    }
                    (_, Some(TestStatus::Skipped)) => "is now skipped".to_owned(),
                    (None, None)
                        if names_all && !name.contains(" - ") && !self.has_namesake(name) =>
                    {
                        "no longer runs".to_owned()
                    }
                    _ => return None,
                };
                Some(format!("the test {name} failed at the start, and {what}"))
            })
    }

    /// A test whose file did not build or load at the start was red too, though no result names it.
    fn unloaded_test_lost(&self) -> Option<String> {
        let (start, work) = (self.runs.start, self.runs.work);
        let is_unloaded = |name: &&str| status(start, name) == Some(TestStatus::NotLoaded);
        let was_red = |edit: &&TestEdit| {
            let module = edit
                .file
                .with_extension("")
                .to_string_lossy()
                .replace('/', ".");
            let is_package = |name: &str| {
                edit.file.extension() == Some("go".as_ref())
                    && edit
                        .file
                        .parent()
                        .is_some_and(|it| Path::new(name).ends_with(it))
            };
            let is_its_file = |name: &str| {
                edit.file.ends_with(name) || module.ends_with(name) || is_package(name)
            };
            (start.tests.is_none() && work.tests.is_some())
                || self.red().filter(is_unloaded).any(is_its_file)
        };
        let edit = self
            .checks
            .edits
            .iter()
            .filter(|it| it.kind.is_loss() && !has_passed(start))
            .find(was_red)?;
        let (kind, file) = (edit.kind.as_str(), edit.file.display());
        Some(format!(
            "the test {} could not run at the start, and was {kind} in {file}",
            edit.name
        ))
    }

    fn is_unexplained_loss(&self) -> bool {
        self.fewer_run().is_some() && !self.checks.edits.iter().any(|it| it.kind.is_loss())
    }

    /// Whether the test passes with other parameters, which may come from the code that it tests.
    fn has_namesake(&self, name: &str) -> bool {
        let stem = name
            .split_once('[')
            .or(name.rsplit_once('/').filter(|_| !name.contains('.')))
            .map(|it| it.0);
        let mut named = self.reference().tests.iter().flat_map(|it| &it.named);
        stem.is_some_and(|stem| {
            named.any(|(it, status)| it.starts_with(stem) && *status == TestStatus::Passed)
        })
    }

    fn red_in_the_original(&self) -> Option<String> {
        let (start, original) = (self.runs.start, self.failed_original()?);
        let is_unloaded = |it: &&str| status(start, it) == Some(TestStatus::NotLoaded);
        let is_cut_short = start.tests.as_ref().is_none_or(|it| it.is_cut_short);
        // A runner may name a file that it cannot load otherwise than the tests in it.
        let is_in_unloaded = |name: &str| {
            failing(start)
                .filter(is_unloaded)
                .any(|it| name.contains(it) || !name.contains(['.', '/']))
        };
        let was_red = |name: &&str| match status(start, name) {
            Some(status) => status.is_failure(),
            None => !has_passed(start) && (is_cut_short || is_in_unloaded(name)),
        };
        let now_failing =
            Vec::from_iter(failing(original).filter(|it| !is_let_off(self.runs.work, it)));
        let red = Vec::from_iter(now_failing.iter().copied().filter(was_red));
        let files = self.changed_files();
        if !red.is_empty() {
            Some(format!(
                "{} failed at the start, and still fails without the worker's change to {files}",
                listed(&red)
            ))
        } else if self.checks.only_adds_tests {
            (!now_failing.is_empty()).then(|| {
                format!(
                    "{} fails without the worker's new {files}",
                    listed(&now_failing)
                )
            })
        } else {
            let is_unknown = !has_passed(start)
                && start
                    .tests
                    .as_ref()
                    .is_none_or(|it| it.failed > 0 && failing(start).next().is_none());
            is_unknown.then(|| {
                format!("it failed at the start, and passes only by the worker's change to {files}")
            })
        }
    }

    fn green_tests_lost(&self) -> Vec<String> {
        let (start, work, reference) = (self.runs.start, self.runs.work, self.reference());
        let mut lost = BTreeSet::new();
        if let Some(original) = self.failed_original() {
            let is_broken = |edit: &&TestEdit| {
                !is_complete(original) || failing(original).any(|it| is_named(it, &edit.name))
            };
            let edits = self
                .checks
                .edits
                .iter()
                .filter(|it| it.kind.is_loss())
                .filter(is_broken);
            lost.extend(edits.map(|it| format!("{} in {}", it.name, it.file.display())));
            // Node counts a file that has no tests left as one test that passes.
            let is_new_file = |name: &&String| {
                let mut files = self.checks.paths(Sort::Test).into_iter();
                status(start, name).is_none() && files.any(|it| it.ends_with(name))
            };
            let names = work.tests.iter().flat_map(|it| it.named.keys());
            let emptied = names.filter(is_new_file).count() as u64;
            let is_gone = |name: &&str| match status(work, name) {
                None => {
                    work.tests.as_ref().is_some_and(TestResults::names_all)
                        && status(original, name) == Some(TestStatus::Failed)
                        && self.edit_of(name).is_none()
                        && ran(work).map(|it| it.saturating_sub(emptied)) < ran(start)
                }
                Some(status) => {
                    status == TestStatus::Skipped
                        && self.edit_of(name).is_none_or(|it| !it.kind.is_loss())
                }
            };
            lost.extend(failing(original).filter(is_gone).map(String::from));
            if start.tests.is_none() {
                lost.extend(
                    self.checks
                        .deleted
                        .iter()
                        .map(|it| it.display().to_string()),
                );
            }
        }
        if let Some((before, now)) = self.fewer_run().filter(|_| lost.is_empty()) {
            let passed = start
                .tests
                .iter()
                .flat_map(|it| &it.named)
                .filter(|it| *it.1 == TestStatus::Passed);
            let is_gone = |name: &&String| {
                status(reference, name) != Some(TestStatus::Passed)
                    && self.edit_of(name).is_none_or(|it| it.kind.is_loss())
            };
            lost.extend(passed.map(|it| it.0).filter(is_gone).cloned());
            if lost.is_empty() || !reference.tests.as_ref().is_none_or(TestResults::names_all) {
                lost = [format!(
                    "{} of {before}",
                    count((before - now) as usize, "test")
                )]
                .into();
            }
        }
        lost.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use st_gates::{Evidence, TestReader};

    use super::*;

    /// From one letter for each of the tests `a`, `b` and so on: passed, failed, skipped, or `-` for none.
    fn run(letters: &str) -> Outcome {
        let line = |(name, letter)| match letter {
            'p' => format!("ok 1 - {name}\n"),
            'f' => format!("not ok 1 - {name}\n"),
            's' => format!("ok 1 - {name} # SKIP\n"),
            _ => String::new(),
        };
        let mut reader = TestReader::new();
        reader.push(
            format!(
                "TAP version 13\n{}",
                String::from_iter(('a'..).zip(letters.chars()).map(line))
            )
            .as_bytes(),
        );
        let mut outcome = if letters.contains('f') {
            Outcome::fail("")
        } else {
            Outcome::pass("")
        };
        outcome.tests = reader.finish();
        outcome.with_evidence(Evidence::new())
    }

    #[test]
    fn the_three_runs_decide() {
        let refused = |why: &str| Finding::Refused(why.to_owned());
        for (start, work, original, expected) in [
            ("pf", "pp", None, Finding::Proven(Proof::Fixed)),
            ("pp", "ppp", Some("pp"), Finding::Proven(Proof::KeptGreen)),
            ("pp", "p-", Some("pp"), Finding::Proven(Proof::KeptGreen)),
            ("pp", "pp", Some("pf"), Finding::Proven(Proof::OwnChecks)),
            ("pff", "ppf", None, Finding::Proven(Proof::Fixed)),
            ("pf", "pf", Some("pf"), Finding::Proven(Proof::KeptGreen)),
            ("pp", "p-", Some("pf"), Finding::Removed(vec!["b".into()])),
            ("pp", "ps", None, Finding::Removed(vec!["b".into()])),
            (
                "pf",
                "p-p",
                None,
                refused("the test b failed at the start, and no longer runs"),
            ),
            (
                "pf",
                "ps",
                None,
                refused("the test b failed at the start, and is now skipped"),
            ),
        ] {
            let (start_run, work_run, original) = (run(start), run(work), original.map(run));
            let runs = Runs {
                start: &start_run,
                work: &work_run,
                original: original.as_ref(),
            };
            assert_eq!(
                compare(runs, &ChangedChecks::default()),
                expected,
                "{start} {work}"
            );
        }
    }

    #[test]
    fn a_failure_is_known_only_if_each_of_its_tests_is() {
        let known = |start, work| has_only_known_failures(&run(start), &run(work));
        assert_eq!(known("pff", "ppf"), Ok(()));
        assert_eq!(known("pp", "pf"), Err(None));
        assert_eq!(
            known("pf", "ff"),
            Err(Some("b failed at the start too, but a did not".into()))
        );
    }
}
