//! Following a gate's command through the scripts and recipes that it runs, as they were at the start.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use st_gates::{Script, Step};

use super::conventions::{Likelihood, file_name, is_linter, is_test_path, likelihood};
use super::make::{MAKEFILES, Makefile};
use super::manifests::parse_package;

/// The most scripts and recipes that are followed.
const MOST_VISITS: usize = 200;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", ".", "source"];
const INTERPRETERS: [&str; 8] = [
    "python", "node", "tsx", "deno", "bun", "ruby", "perl", "php",
];

/// A project's files, with paths from its top.
pub(in crate::verify) trait Files {
    fn has(&self, path: &Path) -> bool;
    fn text(&self, path: &Path) -> Option<String>;
}

/// What a gate runs through.
#[derive(Clone, Debug, Default)]
pub(in crate::verify) struct Reach {
    /// Scripts that check the work, and settings that a runner is pointed to.
    pub scripts: BTreeSet<PathBuf>,
    pub(super) makefiles: BTreeSet<PathBuf>,
    /// The names of the scripts in a `package.json`.
    pub(super) package_scripts: BTreeSet<String>,
    /// Checks that the gate calls for and the project lacks, so the task is to write them.
    pub(super) unwritten: BTreeSet<PathBuf>,
    pub runs_tests: bool,
    pub(super) runs_linter: bool,
    /// It reads tests or fixtures, though perhaps with no runner that is known.
    pub(super) reads_tests: bool,
    /// Files and folders that it uses as tests, whatever they are called.
    tests: BTreeSet<PathBuf>,
    /// Every word of its commands.
    pub words: BTreeSet<String>,
    hides_failures: bool,
    forgives_failures: bool,
    visited: BTreeSet<String>,
}

impl Reach {
    /// For `command`, which starts in the folder `dir`.
    pub(in crate::verify) fn of(files: &dyn Files, command: &str, dir: &Path) -> Self {
        let mut walk = Walk {
            files,
            reach: Self::default(),
            folders: vec![dir.to_owned()],
            is_in_check: false,
        };
        walk.script(command);
        walk.reach
    }

    pub(super) fn uses_as_test(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.tests.contains(it))
    }

    /// Whether a failed test is meant to fail it.
    pub(in crate::verify) fn needs_passing_tests(&self) -> bool {
        self.runs_tests && !self.forgives_failures
    }

    /// Whether one of its scripts drops a runner's exit status, and none of them asks for that.
    pub(in crate::verify) fn hides_exit_status(&self) -> bool {
        self.hides_failures && !self.forgives_failures
    }
}

/// `word` as a path from the top, unless it leads out of the project.
pub(super) fn resolve(folder: &Path, word: &str) -> Option<PathBuf> {
    let mut path = folder.to_owned();
    for part in Path::new(word).components() {
        match part {
            Component::Normal(name) => path.push(name),
            Component::ParentDir => path.pop().then_some(())?,
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(path)
}

fn value_of<'s>(step: &'s Step, options: &[&str]) -> Option<&'s str> {
    step.words
        .iter()
        .enumerate()
        .find_map(|(at, word)| match word.split_once('=') {
            Some((option, value)) => options.contains(&option).then_some(value),
            None => step
                .words
                .get(at + 1)
                .filter(|_| options.contains(&&**word))
                .map(String::as_str),
        })
}

/// Also with a version, as `python3.12`.
fn is_interpreter(program: &str) -> bool {
    INTERPRETERS.contains(&program.trim_end_matches(|c: char| !c.is_alphabetic()))
}

/// The arguments that are no options.
fn operands(step: &Step) -> impl Iterator<Item = &str> {
    step.words[1..]
        .iter()
        .map(String::as_str)
        .filter(|it| !it.starts_with('-'))
}

#[derive(Clone)]
struct Walk<'f> {
    files: &'f dyn Files,
    reach: Reach,
    /// Where a relative path may start: the current folder, and then those of the scripts on the way.
    folders: Vec<PathBuf>,
    /// It is inside a script or a recipe whose name says that it checks, such as `npm test`.
    is_in_check: bool,
}

impl Walk<'_> {
    fn is_new(&mut self, what: String) -> bool {
        self.reach.visited.len() < MOST_VISITS && self.reach.visited.insert(what)
    }

    /// What `word` may stand for. Of `$ROOT/ci/run.sh` and of `tests/*.sh`, the part that is known counts.
    fn candidates(&self, word: &str) -> Vec<PathBuf> {
        let known = word
            .rsplit_once('$')
            .map_or(word, |(_, rest)| rest.split_once('/').unwrap_or_default().1);
        let known = known.split("::").next().unwrap_or(known);
        let paths = self.folders.iter().filter_map(|it| resolve(it, known));
        paths
            .filter(|it| !known.is_empty() && !it.as_os_str().is_empty())
            .collect()
    }

    fn existing(&self, word: &str) -> Option<PathBuf> {
        self.candidates(word)
            .into_iter()
            .find(|it| self.files.has(it))
    }

    /// Follows each command, and says whether the script examines something of the project's.
    fn script(&mut self, text: &str) -> bool {
        let (script, outer) = (Script::parse(text), self.folders.clone());
        let mut examines = false;
        let ran_tests = std::mem::take(&mut self.reach.runs_tests);
        for (at, step) in script.steps().iter().enumerate() {
            let (before, after) = (&script.steps()[..at], &script.steps()[at + 1..]);
            examines |= self.step(step, after.is_empty());
            examines |= self.note_looped_tests(step, after);
            self.note_expected_output(step, before);
        }
        if self.reach.runs_tests {
            self.reach.hides_failures |= script.hides_exit_status();
            self.reach.forgives_failures |= script.forgives_failure();
        }
        self.reach.runs_tests |= ran_tests;
        self.folders = outer;
        examines
    }

    fn step(&mut self, step: &Step, is_last: bool) -> bool {
        self.reach.words.extend(step.words.iter().cloned());
        let program = step.program();
        let lints = step
            .words
            .iter()
            .take(3)
            .any(|it| is_linter(file_name(it.as_ref())));
        let is_search = matches!(program, "grep" | "test" | "[" | "[[");
        let is_build_tool = matches!(program, "make" | "npm" | "pnpm" | "yarn" | "just");
        if lints || (step.runs_tests() && !is_build_tool) {
            self.reach.runs_linter |= lints;
            self.reach.runs_tests |= !lints;
            let settings = value_of(
                step,
                &[
                    "-c",
                    "--config",
                    "--config-file",
                    "--rcfile",
                    "--require",
                    "--import",
                ],
            );
            self.reach
                .scripts
                .extend(settings.and_then(|it| self.existing(it)));
        }
        if !lints && !is_search {
            self.note_tests(step);
        }
        let names_file = operands(step).any(|it| self.existing(it).is_some());
        match program {
            _ if lints || (step.runs_tests() && !is_build_tool) => true,
            "cd" => {
                let folder = operands(step).next().and_then(|it| self.existing(it));
                self.folders.splice(..0, folder);
                false
            }
            "grep" => {
                names_file
                    && (is_last
                        || step
                            .words
                            .iter()
                            .any(|it| it.starts_with('-') && it.contains('q')))
            }
            "diff" | "cmp" => names_file,
            _ if is_search => names_file && is_last,
            "make" | "gmake" | "npm" | "pnpm" | "yarn" | "npm-run-all" | "run-s" | "run-p" => {
                let (folders, was_in_check) = (self.folders.clone(), self.is_in_check);
                self.is_in_check |=
                    operands(step).any(|it| likelihood(it.as_ref()) == Likelihood::Certain);
                if program.ends_with("make") {
                    self.make(step)
                } else {
                    self.package(step)
                }
                (self.folders, self.is_in_check) = (folders, was_in_check);
                true
            }
            "just" | "rake" | "task" => {
                for name in ["justfile", "Justfile", "Rakefile", "Taskfile.yml"] {
                    self.reach.scripts.extend(self.candidates(name));
                    let text = self.existing(name).and_then(|it| self.files.text(&it));
                    if let Some(text) = text.filter(|_| self.is_new(name.to_owned())) {
                        self.script(&text);
                    }
                }
                true
            }
            _ if SHELLS.contains(&program) => match value_of(step, &["-c", "-ec", "-lc"]) {
                Some(text) => self.script(text),
                None => operands(step)
                    .next()
                    .is_some_and(|it| self.program(it, step, true)),
            },
            _ if is_interpreter(program) => {
                let module = value_of(step, &["-m"]).map(|it| it.replace('.', "/") + ".py");
                let file = module.as_deref().or(operands(step).find(|it| *it != "run"));
                file.is_some_and(|it| self.program(it, step, false))
            }
            _ => step.words[0].contains('/') && self.program(&step.words[0], step, false),
        }
    }

    /// Notes the folder in `for t in cases/*.sh; do sh $t; done`, and says whether this step is such a loop.
    fn note_looped_tests(&mut self, step: &Step, after: &[Step]) -> bool {
        let runs_variable = |it: &Step| {
            let is_interpreter = SHELLS.contains(&it.program()) || is_interpreter(it.program());
            it.words
                .get(usize::from(is_interpreter))
                .is_some_and(|it| it.starts_with('$') || it.starts_with("./$"))
        };
        if step.program() != "for" || !after.iter().take(3).any(runs_variable) {
            return false;
        }
        let folders = operands(step).filter_map(|it| Some(it.split_once("/*")?.0));
        let folders = folders.filter(|it| !matches!(*it, "src" | "lib" | "bin" | "app"));
        let folders = Vec::from_iter(folders.filter_map(|it| self.existing(it)));
        self.reach.reads_tests |= !folders.is_empty();
        self.reach.tests.extend(folders.iter().cloned());
        !folders.is_empty()
    }

    /// Notes the file in `./hello | diff - greeting`, where a program of the project's has run before.
    fn note_expected_output(&mut self, step: &Step, before: &[Step]) {
        let has_output = |it: &Step| {
            it.is_examined
                && it
                    .words
                    .iter()
                    .take(2)
                    .any(|it| self.existing(it).is_some() || it.starts_with("./"))
        };
        let is_filter = |it: &Step| {
            matches!(
                it.program(),
                "cat" | "grep" | "head" | "sed" | "sort" | "tail"
            )
        };
        let files = Vec::from_iter(operands(step).filter_map(|it| self.existing(it)));
        if matches!(step.program(), "diff" | "cmp")
            && files.len() == 1
            && before.iter().any(|it| has_output(it) && !is_filter(it))
        {
            self.reach.reads_tests = true;
            self.reach.tests.extend(files);
        }
    }

    /// Notes the tests and fixtures among a command's arguments.
    fn note_tests(&mut self, step: &Step) {
        let is_runner = step.runs_tests();
        for word in step
            .words
            .iter()
            .chain(&step.inputs)
            .filter(|it| it.contains(['/', '.']) || is_runner)
        {
            let tests = Vec::from_iter(
                self.candidates(word)
                    .into_iter()
                    .filter(|it| is_test_path(it)),
            );
            self.reach.reads_tests |= !tests.is_empty() && word.contains(['/', '.']);
            if word.contains(['/', '.']) && self.existing(word).is_none() {
                self.reach.unwritten.extend(tests);
            }
        }
        self.reach.reads_tests |= operands(step)
            .filter_map(|it| self.existing(it))
            .any(|it| is_test_path(&it));
    }

    /// Follows a file that `step` runs. It is a check if it judges other files, and otherwise it is the
    /// program that is being worked on.
    fn program(&mut self, word: &str, step: &Step, is_shell: bool) -> bool {
        let needed = if step.is_examined {
            Likelihood::Certain
        } else {
            Likelihood::Possible
        };
        let Some(path) = self.existing(word) else {
            let unwritten = self
                .candidates(word)
                .into_iter()
                .filter(|it| likelihood(it) >= needed);
            self.reach.unwritten.extend(Vec::from_iter(unwritten));
            return step.is_examined;
        };
        if !self.is_new(path.display().to_string()) {
            return step.is_examined || self.reach.scripts.contains(&path);
        }
        // A link or a binary can be told only by its name.
        let (mut inner, text) = (self.clone(), self.files.text(&path).unwrap_or_default());
        (inner.reach.runs_tests, inner.reach.runs_linter) = (false, false);
        inner
            .folders
            .extend(path.ancestors().skip(1).map(Path::to_owned));
        inner.is_in_check |= likelihood(&path) == Likelihood::Certain;
        let first_line = text.lines().next().unwrap_or_default();
        let examines = if is_shell
            || word.ends_with(".sh")
            || (first_line.starts_with("#!") && first_line.contains("sh"))
        {
            inner.script(&text)
        } else {
            inner.other_language(&text, step)
        };
        let is_helper = file_name(&path).starts_with("run")
            || ["scripts", "tools"].iter().any(|it| path.starts_with(it));
        let is_check = likelihood(&path) >= needed
            || (self.is_in_check && !step.is_examined && (is_helper || text.contains("assert")))
            || inner.reach.runs_tests
            || (!step.is_examined && (examines || inner.reach.runs_linter));
        if is_check {
            inner.reach.runs_tests |= self.reach.runs_tests;
            inner.reach.runs_linter |= self.reach.runs_linter;
            self.reach = inner.reach;
            self.reach.scripts.insert(path);
        }
        is_check || step.is_examined
    }

    /// For a script that is not in the shell's language, only the words in it can be followed.
    fn other_language(&mut self, text: &str, step: &Step) -> bool {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"._-/:".contains(c));
        let words = BTreeSet::from_iter(words);
        self.reach.reads_tests = true;
        self.reach.runs_tests |= ["unittest", "pytest", "node:test"]
            .iter()
            .any(|it| words.contains(it));
        for word in words
            .iter()
            .filter(|it| likelihood(it.as_ref()) == Likelihood::Certain)
        {
            let spellings = ["", ".py", ".js"].map(|ending| format!("{word}{ending}"));
            if let Some(file) = spellings.iter().find(|it| self.existing(it).is_some()) {
                self.program(file, step, false);
            }
        }
        text.lines().any(|line| line.starts_with("assert"))
    }

    fn make(&mut self, step: &Step) {
        let (folder, file) = (
            value_of(step, &["-C", "--directory"]),
            value_of(step, &["-f", "--file"]),
        );
        self.folders
            .splice(..0, folder.and_then(|it| self.existing(it)));
        let is_goal = |it: &&str| {
            !it.contains('=') && it.parse::<u32>().is_err() && ![folder, file].contains(&Some(it))
        };
        let goals = Vec::from_iter(operands(step).filter(is_goal));
        let names = file.map_or(MAKEFILES.to_vec(), |it| vec![it]);
        let mut paths = Vec::from_iter(names.iter().filter_map(|it| resolve(&self.folders[0], it)));
        let mut makefile = Makefile::default();
        paths
            .iter()
            .find_map(|it| self.files.text(it))
            .inspect(|text| makefile.add(text));
        for included in std::mem::take(&mut makefile.includes) {
            paths.extend(resolve(&self.folders[0], &included));
            paths
                .last()
                .and_then(|it| self.files.text(it))
                .inspect(|text| makefile.add(text));
        }
        let commands = makefile.commands(&goals);
        if commands.is_empty() || goals.iter().any(|it| !makefile.has(it)) {
            self.reach.unwritten.extend(paths);
        } else if self.is_new(format!("{paths:?} {goals:?}")) {
            self.reach.makefiles.extend(paths);
            for command in commands {
                self.script(&command);
            }
        }
    }

    fn package(&mut self, step: &Step) {
        let folder = value_of(
            step,
            &["--prefix", "--cwd", "-C", "--dir", "-w", "--workspace"],
        );
        self.folders
            .splice(..0, folder.and_then(|it| self.existing(it)));
        let mut places = self.folders[0]
            .ancestors()
            .map(|it| it.join("package.json"));
        let path = places
            .find(|it| self.files.has(it))
            .unwrap_or(self.folders[0].join("package.json"));
        let package = parse_package(&self.files.text(&path).unwrap_or_default());
        let is_name =
            |it: &&str| !matches!(*it, "run" | "run-script" | "exec") && Some(*it) != folder;
        let count = if step.program().contains("run") {
            usize::MAX
        } else {
            1
        };
        for name in operands(step).filter(is_name).take(count) {
            let name = if name == "t" { "test" } else { name };
            // `npm init` writes a script that only says so.
            let script = package["scripts"][name]
                .as_str()
                .filter(|it| !it.contains("no test specified"));
            if script.is_none() && package.get("workspaces").is_none() {
                let is_script = name == "test" || step.words.iter().any(|it| it == "run");
                self.reach.unwritten.extend(is_script.then(|| path.clone()));
                self.script(name);
                continue;
            }
            for name in ["pre", "", "post"].map(|it| format!("{it}{name}")) {
                let text = package["scripts"][&name].as_str().unwrap_or_default();
                if self.is_new(format!("{path:?} {name}")) {
                    self.script(text);
                }
                self.reach.package_scripts.insert(name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROJECT: [(&str, &str); 10] = [
        (
            "Makefile",
            "all:\n\tcc a.c\ntest:\n\t$(MAKE) inner\ninner:\n\tsh tools/all.sh",
        ),
        (
            "tools/all.sh",
            "cd \"$(dirname \"$0\")\"\n. ../lib.sh\n./one.sh",
        ),
        ("tools/one.sh", "[ \"$(sh hello.sh)\" = hello ]"),
        ("hello.sh", "[ -f a.c ] && echo hello"),
        ("lib.sh", "add() { echo 3; }"),
        ("a.c", ""),
        ("check.py", "import spell_check"),
        ("spell_check.py", "print('ok')"),
        (
            "package.json",
            r#"{"scripts": {"test": "npm run unit", "unit": "sh go.sh", "docs": "x"}}"#,
        ),
        ("go.sh", "jest | tee log"),
    ];

    impl Files for [(&str, &str); 10] {
        fn has(&self, path: &Path) -> bool {
            self.iter().any(|it| Path::new(it.0).starts_with(path))
        }

        fn text(&self, path: &Path) -> Option<String> {
            self.iter()
                .find(|it| path == it.0)
                .map(|it| it.1.to_owned())
        }
    }

    fn reach(command: &str) -> Reach {
        Reach::of(&PROJECT, command, "".as_ref())
    }

    #[test]
    fn scripts_that_judge_are_checks_and_the_program_that_they_run_is_none() {
        for (command, checks) in [
            ("make test", "tools/all.sh tools/one.sh"),
            ("make", ""),
            ("cd tools && sh one.sh", "tools/one.sh"),
            ("sh hello.sh | grep hello", ""),
            ("sh hello.sh", ""),
            ("grep -q x a.c", ""),
            ("python3 spell_check.py | grep ok", ""),
            ("python3 check.py", "check.py"),
            ("npm test", "go.sh"),
        ] {
            let found = Vec::from_iter(
                reach(command)
                    .scripts
                    .iter()
                    .map(|it| it.display().to_string()),
            );
            assert_eq!(found.join(" "), checks, "{command}");
        }
    }

    #[test]
    fn it_sees_through_package_scripts_and_knows_what_is_yet_to_be_written() {
        let npm = reach("npm test");
        assert!(
            npm.runs_tests
                && npm.hides_exit_status()
                && !reach("npm test || true").hides_exit_status()
        );
        assert!(npm.package_scripts.contains("unit") && !npm.package_scripts.contains("docs"));
        for (command, file) in [
            ("make lint", "Makefile"),
            ("sh verify.sh", "verify.sh"),
            ("pytest tests/test_a.py", "tests/test_a.py"),
        ] {
            assert!(
                reach(command).unwritten.contains(Path::new(file)),
                "{command}"
            );
        }
    }
}
