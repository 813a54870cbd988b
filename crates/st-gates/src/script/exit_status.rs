//! Whether a test runner's exit status becomes the script's, and if not, whether the author meant that.

use super::{Joint, Script, Step};

/// What [`Script::with_piped_status`] makes a script print, before the status.
const PIPED_STATUS: &str = "the tests before the pipe exited with status ";

/// Commands that run no tests, so their place in a script says nothing of how it treats a failed one.
const UTILITIES: [&str; 26] = [
    "[", "[[", ":", "cd", "command", "cp", "diff", "echo", "exit", "export", "false", "find",
    "git", "grep", "kill", "ls", "mkdir", "mv", "printf", "rm", "set", "sleep", "test", "touch",
    "true", "which",
];

impl Step {
    fn may_run_tests(&self) -> bool {
        !UTILITIES.contains(&self.program()) && !self.only_shows()
    }

    fn fails(&self) -> bool {
        self.program() == "false"
            || (self.program() == "exit" && self.words.get(1).is_none_or(|it| it != "0"))
    }
}

impl Script {
    /// Whether it may exit 0 after tests have failed without asking for that, as `pytest | tee log` and
    /// `pytest; echo done` do.
    pub fn hides_exit_status(&self) -> bool {
        let stops_at_errors = self.steps.iter().any(|step| {
            let is_errexit = |it: &String| it.starts_with('-') && it.contains('e');
            step.program() == "set" && step.words.iter().any(is_errexit)
        });
        let is_hidden = |at: usize| {
            let mut before_last = self.steps[at..self.steps.len() - 1].iter();
            self.steps[at].next == Joint::Pipe
                || (!stops_at_errors && before_last.any(|it| it.next == Joint::Then))
        };
        !self.forgives_failure() && self.candidates().any(is_hidden)
    }

    /// Whether it says that its tests may fail, as `! pytest` and `pytest || true` do.
    pub fn forgives_failure(&self) -> bool {
        self.candidates().any(|at| self.forgives(at))
    }

    /// The steps that run the tests, or else all that may.
    fn candidates(&self) -> impl Iterator<Item = usize> {
        let is_known = self.steps.iter().any(Step::runs_tests);
        let is_candidate = move |it: &Step| {
            if is_known {
                it.runs_tests()
            } else {
                it.may_run_tests()
            }
        };
        (0..self.steps.len()).filter(move |&at| is_candidate(&self.steps[at]))
    }

    fn forgives(&self, at: usize) -> bool {
        let steps = &self.steps[at..];
        let pipeline = steps.iter().take_while(|it| it.next == Joint::Pipe).count() + 1;
        let list = steps
            .iter()
            .take_while(|it| matches!(it.next, Joint::Pipe | Joint::And))
            .count();
        let looks_for_failure = steps.iter().take(pipeline).skip(1).any(|it| {
            let words = it.words.join(" ").to_lowercase();
            !it.only_shows()
                && ["fail", "error", "not ok"]
                    .iter()
                    .any(|word| words.contains(word))
        });
        let is_expected = match (
            steps.get(list).map(|it| it.next),
            steps.get(list + 1..).unwrap_or_default(),
        ) {
            (Some(Joint::Or), [first, rest @ ..]) => {
                !(first.fails() || (first.opens_block && rest.iter().take(3).any(Step::fails)))
            }
            (Some(Joint::Then), [next, rest @ ..]) => {
                let own = &self.text[steps[list].span.end..next.span.end];
                let always_passes =
                    matches!(next.program(), "true" | ":") || next.words == ["exit", "0"];
                (own.contains("$?") && pipeline == 1 && next.program() != "echo")
                    || (always_passes && rest.is_empty())
            }
            _ => false,
        };
        steps[0].is_condition || looks_for_failure || is_expected
    }

    /// Whether a failure of its tests keeps a later command from running.
    pub(crate) fn stops_after_tests(&self) -> bool {
        let is_stopped = |at: usize| {
            let does_work =
                |it: &Step| !matches!(it.program(), "echo" | "printf" | "true" | "rm" | "cd");
            self.steps[at].next == Joint::And && self.steps[at + 1..].iter().any(does_work)
        };
        self.steps.iter().any(Step::runs_tests) && self.candidates().any(is_stopped)
    }

    /// The script, changed so that a test runner before a pipe reports a failure past that pipe. Not every
    /// `sh` has `pipefail`, which would also change what other pipes mean.
    pub(crate) fn with_piped_status(&self) -> String {
        let mut text = self.text.clone();
        for (at, step) in self.steps.iter().enumerate().rev() {
            let own = &self.text[step.span.clone()];
            let first = own.split_whitespace().next().unwrap_or_default();
            let is_whole = !step.opens_block
                && !matches!(first, "then" | "else" | "do" | "time")
                && self.text[step.span.end..].starts_with('|');
            // `head` closes the pipe, which fails a runner whose tests pass.
            let is_cut_off = self.steps[at..].iter().any(|it| it.program() == "head");
            if step.runs_tests()
                && step.next == Joint::Pipe
                && is_whole
                && !(step.is_examined || is_cut_off || self.forgives(at))
            {
                let reporting = format!(" {{ {own} 9>&- || echo \"{PIPED_STATUS}$?\" >&9; }} ");
                text.replace_range(step.span.clone(), &reporting);
            }
        }
        if text == self.text {
            text
        } else {
            format!("exec 9>&1; {text}")
        }
    }

    /// The status that a script from [`Self::with_piped_status`] printed.
    pub(crate) fn piped_status(output: &str) -> Option<i32> {
        output
            .rsplit_once(PIPED_STATUS)?
            .1
            .lines()
            .next()?
            .parse()
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_hidden_only_if_nobody_asked_for_that() {
        let hidden = [
            "pytest | tee log",
            "pytest 2>&1 | grep -v warning | tail -5",
            "pytest | grep passed",
            "pytest; echo done",
            "pytest > log\ncat log",
            "cd api || exit 1; pytest | tee log",
            "! grep -q TODO a.py && ./check.sh | tee log",
            "rm -f log || true; pytest | tee log",
            "pytest | tee log || { echo failed; exit 1; }",
        ];
        let meant = [
            "! pytest",
            "! pytest | tee log",
            "pytest || true",
            "pytest | tee log || true",
            "pytest && echo ok || echo known",
            "pytest; test $? -eq 1",
            "pytest; true",
            "pytest | grep '1 failed'",
            "if pytest; then exit 1; fi",
        ];
        let plain = [
            "pytest",
            "pytest;",
            "make && pytest\n",
            "set -e; pytest; ls",
            "pytest || exit 1",
        ];
        for (scripts, expected) in [
            (&hidden[..], (true, false)),
            (&meant, (false, true)),
            (&plain, (false, false)),
        ] {
            for text in scripts {
                let script = Script::parse(text);
                assert_eq!(
                    (script.hides_exit_status(), script.forgives_failure()),
                    expected,
                    "{text}"
                );
            }
        }
    }
}
