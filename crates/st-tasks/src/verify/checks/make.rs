//! As much of a `Makefile` as it takes to tell what a goal runs.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::conventions::is_test_path;

/// Make reads the first of these that exists.
pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// A longer line is not expanded any further.
const LONGEST_LINE: usize = 64 * 1024;

#[derive(Default)]
pub(super) struct Makefile {
    variables: HashMap<String, String>,
    rules: Vec<Rule>,
    pub includes: Vec<String>,
}

struct Rule {
    targets: Vec<String>,
    needs: String,
    recipe: Vec<String>,
}

/// The targets of a line that opens a rule, and what follows the colon.
fn rule_head(line: &str) -> Option<(&str, &str)> {
    let (targets, rest) = line
        .split_once(':')
        .filter(|_| !line.starts_with(['\t', '#']))?;
    (!targets.contains('=') && !rest.trim_start_matches(':').starts_with('='))
        .then_some((targets, rest))
}

impl Makefile {
    pub(super) fn add(&mut self, text: &str) {
        for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            if let (Some(command), Some(rule)) = (line.strip_prefix('\t'), self.rules.last_mut()) {
                rule.recipe.push(command.to_owned());
            } else if let Some((targets, rest)) = rule_head(line) {
                let (needs, command) = rest.split_once(';').unwrap_or((rest, ""));
                self.rules.push(Rule {
                    targets: self
                        .expand(targets)
                        .split_whitespace()
                        .map(String::from)
                        .collect(),
                    needs: needs.to_owned(),
                    recipe: vec![command.to_owned()],
                });
            } else if let Some(files) = line.trim_start_matches(['-', 's']).strip_prefix("include ")
            {
                self.includes
                    .extend(files.split_whitespace().map(String::from));
            } else if let Some((name, value)) = line.split_once('=') {
                let known = self
                    .variables
                    .entry(name.trim_end_matches([' ', '\t', ':', '?', '+']).to_owned());
                known.or_default().extend([" ", value.trim()]);
            }
        }
    }

    fn expand(&self, text: &str) -> String {
        let mut text = text.replace("$(MAKE)", "make");
        for _ in 0..4 {
            for (name, value) in &self.variables {
                if text.contains('$') && text.len() + value.len() < LONGEST_LINE {
                    for spelling in [format!("$({name})"), format!("${{{name}}}")] {
                        text = text.replacen(&spelling, value.trim(), 8);
                    }
                }
            }
        }
        text.replace("$$", "$")
    }

    pub(super) fn has(&self, goal: &str) -> bool {
        self.rules
            .iter()
            .flat_map(|it| &it.targets)
            .any(|it| it == goal || it.contains(['%', '$']))
    }

    /// The commands that making `goals` may run. What a rule needs is given as a `cat` of it.
    pub(super) fn commands(&self, goals: &[&str]) -> Vec<String> {
        let first = self
            .rules
            .iter()
            .flat_map(|it| &it.targets)
            .find(|it| !it.starts_with('.'));
        let mut open = Vec::from_iter(goals.iter().map(|&it| it.to_owned()));
        open.extend(first.filter(|_| goals.is_empty()).cloned());
        let (mut seen, mut commands) = (BTreeSet::new(), Vec::new());
        while let Some(goal) = open.pop() {
            for (at, rule) in self.rules.iter().enumerate() {
                if rule.targets.contains(&goal) && seen.insert(at) {
                    let needs = self.expand(&rule.needs);
                    open.extend(needs.split_whitespace().map(String::from));
                    commands.push(format!("cat {needs}"));
                    commands.extend(rule.recipe.iter().map(|line| {
                        let line = line.trim_start_matches([' ', '@', '+']);
                        // A leading `-` tells make to go on after a failure.
                        let forgiven = line.strip_prefix('-').map(|it| format!("{it} || true"));
                        self.expand(forgiven.as_deref().unwrap_or(line))
                    }));
                }
            }
        }
        commands
    }
}

/// Whether a change only keeps the build up to date: it lists other source files or libraries, or adds
/// rules. Work that adds a source file cannot be built with the original `Makefile`.
pub(super) fn only_lists_sources(before: &str, after: &str) -> bool {
    let heads = before.lines().filter_map(rule_head);
    let known = BTreeSet::from_iter(heads.flat_map(|(targets, _)| targets.split_whitespace()));
    let is_listed = |word: &&str| {
        let ending = Path::new(word).extension().and_then(|it| it.to_str());
        let is_source = matches!(
            ending,
            Some("a" | "c" | "cc" | "cpp" | "h" | "hpp" | "o" | "s")
        );
        (is_source && !is_test_path(word.as_ref()))
            || ["-l", "-I", "-L", "\\"]
                .iter()
                .any(|it| word.starts_with(it))
    };
    let essence = |text: &'_ str| {
        let (mut words, mut is_skipped) = (Vec::new(), false);
        for line in text.lines().filter(|it| !it.trim_start().starts_with('#')) {
            if let Some((targets, _)) = rule_head(line) {
                // A target such as `.IGNORE` changes how every other is made.
                let is_new = |it: &str| !known.contains(it) && !it.starts_with('.');
                is_skipped = targets
                    .split_whitespace()
                    .all(|it| it == ".PHONY" || is_new(it) || is_listed(&it));
            } else if !line.starts_with(['\t', ' ']) && !line.is_empty() {
                is_skipped = false;
            }
            words.extend(
                line.split_whitespace()
                    .filter(|it| !is_skipped && !is_listed(it))
                    .map(String::from),
            );
        }
        words
    };
    essence(before) == essence(after)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "RUN = sh ci/run.sh\nOBJS = a.o\nall: app\napp: $(OBJS)\n\tcc -o app $(OBJS)\ntest: app\n\t@$(RUN) tests/a.c\n";

    #[test]
    fn a_goal_runs_its_own_recipe_and_those_of_what_it_needs() {
        let mut makefile = Makefile::default();
        makefile.add(TEXT);
        let runs = |goals, command: &str| makefile.commands(goals).contains(&command.to_owned());
        assert!(runs(&["test"], "sh ci/run.sh tests/a.c") && runs(&["test"], "cc -o app a.o"));
        assert!(runs(&[], "cc -o app a.o") && !runs(&[], "sh ci/run.sh tests/a.c"));
    }

    #[test]
    fn a_new_source_file_is_no_change_to_the_checks() {
        let is_harmless = |old, new| only_lists_sources(TEXT, &TEXT.replace(old, new));
        assert!(is_harmless(
            "a.o\n",
            "a.o \\\n  b.o\nb.o: b.c\n\tcc -c b.c\n"
        ));
        assert!(is_harmless("test:", ".PHONY: docs\ndocs:\n\tman\ntest:"));
        for (old, new) in [
            ("@$", "-$"),
            (" tests/a.c", ""),
            ("all:", ".IGNORE:\nall:"),
            ("sh ci", "true ci"),
        ] {
            assert!(!is_harmless(old, new), "{new}");
        }
    }
}
