//! The `st.toml` that `st init` writes, from the files at the top of a project.

use std::path::Path;

use toml::{Table, Value};

use crate::model::quoted;
use crate::sys::read_file;

/// The usual names of the packages that only tests need, from the most telling.
const TEST_GROUPS: [&str; 5] = ["test", "tests", "testing", "dev", "develop"];

const REQUIREMENTS: [&str; 10] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements-test.txt",
    "requirements_test.txt",
    "test-requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
];

/// How one kind of project is set up and tested.
#[derive(Debug, PartialEq)]
pub(crate) struct Starter {
    pub kind: &'static str,
    gate: String,
    setup: Option<String>,
    warm: &'static [&'static str],
}

impl Starter {
    /// A Makefile comes last, since it often only wraps one of the others.
    pub(crate) fn detect(top: &Path) -> Option<Self> {
        let folder = Folder(top);
        [Self::cargo, Self::go, Self::node, Self::python, Self::make]
            .iter()
            .find_map(|it| it(&folder))
    }

    fn new(
        kind: &'static str,
        gate: &str,
        setup: Option<String>,
        warm: &'static [&'static str],
    ) -> Self {
        Self {
            kind,
            gate: gate.to_owned(),
            setup,
            warm,
        }
    }

    fn cargo(top: &Folder<'_>) -> Option<Self> {
        let is_workspace = top.toml("Cargo.toml")?.contains_key("workspace");
        let gate = if is_workspace {
            "cargo test --workspace"
        } else {
            "cargo test"
        };
        Some(Self::new(
            "Cargo",
            gate,
            Some("cargo fetch".into()),
            &["target"],
        ))
    }

    fn go(top: &Folder<'_>) -> Option<Self> {
        top.has("go.mod")
            .then(|| Self::new("Go", "go test ./...", Some("go mod download".into()), &[]))
    }

    fn node(top: &Folder<'_>) -> Option<Self> {
        let package: serde_json::Value = serde_json::from_str(&top.text("package.json")?).ok()?;
        // `npm init` writes a script that only says this.
        package["scripts"]["test"]
            .as_str()
            .filter(|it| !it.contains("no test specified"))?;
        let manager = package["packageManager"].as_str().unwrap_or_default();
        let (kind, setup) = if top.has("pnpm-lock.yaml") {
            ("pnpm", "pnpm install --frozen-lockfile")
        } else if manager.starts_with("pnpm") || top.has("pnpm-workspace.yaml") {
            ("pnpm", "pnpm install --no-lockfile")
        } else if top.has("yarn.lock") && which::which("yarn").is_ok() {
            ("yarn", "yarn install --frozen-lockfile")
        } else if top.has("package-lock.json") || top.has("npm-shrinkwrap.json") {
            // Unlike `npm ci`, it keeps what a warm worktree has. `--no-save` leaves the lock file alone.
            ("npm", "npm install --no-save --no-audit --no-fund")
        } else {
            ("npm", "npm install --no-package-lock --no-audit --no-fund")
        };
        Some(Self::new(
            kind,
            &format!("{kind} test"),
            Some(setup.into()),
            &["node_modules"],
        ))
    }

    fn python(top: &Folder<'_>) -> Option<Self> {
        let project = top.toml("pyproject.toml").unwrap_or_default();
        let at = |path: &[&str]| {
            path[1..]
                .iter()
                .try_fold(project.get(path[0])?, |it, key| it.get(key))
        };
        let is_package = top.has("setup.py")
            || [&["project"][..], &["build-system"]]
                .iter()
                .any(|it| at(it).is_some());
        let files = Vec::from_iter(REQUIREMENTS.into_iter().filter(|it| top.has(it)));
        if !is_package
            && files.is_empty()
            && !["pyproject.toml", "pytest.ini", "tox.ini", "conftest.py"]
                .iter()
                .any(|it| top.has(it))
        {
            return None;
        }
        let extra = TEST_GROUPS
            .into_iter()
            .find(|it| at(&["project", "optional-dependencies", it]).is_some());
        let group = TEST_GROUPS
            .into_iter()
            .find_map(|it| Some((it, at(&["dependency-groups", it])?.as_array()?)));
        if let Some(lock) = top.text("uv.lock").filter(|_| which::which("uv").is_ok()) {
            let parts = extra
                .map(|it| format!(" --extra {it}"))
                .into_iter()
                .chain(group.map(|it| format!(" --group {}", it.0)));
            let with = if lock.contains("name = \"pytest\"") {
                ""
            } else {
                " --with pytest"
            };
            let setup = format!("uv sync --frozen{}", String::from_iter(parts));
            return Some(Self::new(
                "Python (uv)",
                &format!("uv run --no-sync{with} python -m pytest"),
                Some(setup),
                &[".venv"],
            ));
        }
        let mut wanted = vec!["pytest".to_owned()];
        wanted.extend(is_package.then(|| {
            format!(
                "-e {}",
                quoted(&extra.map_or(".".to_owned(), |it| format!(".[{it}]")))
            )
        }));
        wanted.extend(files.iter().map(|it| format!("-r {it}")));
        let grouped = group
            .into_iter()
            .flat_map(|it| it.1)
            .filter_map(Value::as_str);
        wanted.extend(grouped.filter(|it| *it != "pytest").map(quoted));
        // By way of `python -m`, since the scripts of a warm .venv name the worktree that it came from.
        let setup = format!(
            "python3 -m venv .venv && .venv/bin/python -m pip install -q {}",
            wanted.join(" ")
        );
        Some(Self::new(
            "Python (venv)",
            ".venv/bin/python -m pytest",
            Some(setup),
            &[".venv"],
        ))
    }

    fn make(top: &Folder<'_>) -> Option<Self> {
        let text = ["GNUmakefile", "makefile", "Makefile"]
            .iter()
            .find_map(|it| top.text(it))?;
        let rules = text
            .lines()
            .filter(|it| !it.starts_with(['\t', '#']))
            .filter_map(|it| it.split_once(':'));
        let targets = Vec::from_iter(
            rules
                .filter(|it| !it.1.starts_with('='))
                .flat_map(|it| it.0.split_whitespace()),
        );
        let target = ["test", "check", "tests"]
            .into_iter()
            .find(|it| targets.contains(it))?;
        Some(Self::new("Make", &format!("make {target}"), None, &[]))
    }

    pub(crate) fn to_toml(&self) -> String {
        // A string in JSON is one in TOML.
        let text = |it: &str| serde_json::Value::from(it).to_string();
        let mut worktree = String::from_iter(self.setup.iter().map(|it| {
            format!(
                "# It runs in each new worktree, before the agent.\nsetup = {}\n",
                text(it)
            )
        }));
        if !self.warm.is_empty() {
            let folders = Vec::from_iter(self.warm.iter().map(|it| text(it))).join(", ");
            worktree +=
                &format!("# These carry over from one worktree to the next.\nwarm = [{folders}]\n");
        }
        if !worktree.is_empty() {
            worktree = format!("[worktree]\n{worktree}\n");
        }
        format!(
            "# Every task has to pass these.\ngates = [{}]\n\n\
             # For tasks that do not say otherwise. Most work options can stand here.\n\
             [defaults]\nworktree = true\nattempts = 3\n\n{worktree}\
             [merge]\nstyle = \"squash\" # one commit for each task\nclean = true     # a worktree goes once it is merged\n",
            text(&self.gate)
        )
    }
}

struct Folder<'a>(&'a Path);

impl Folder<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).is_file()
    }

    fn text(&self, name: &str) -> Option<String> {
        read_file(&self.0.join(name)).ok()
    }

    /// One that cannot be parsed still tells the kind of project, whose own tool then says what is wrong.
    fn toml(&self, name: &str) -> Option<Table> {
        Some(toml::from_str(&self.text(name)?).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected(files: &[(&str, &str)]) -> Option<(String, String)> {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(top.path().join(name), text).unwrap();
        }
        let starter = Starter::detect(top.path())?;
        std::fs::write(top.path().join("st.toml"), starter.to_toml()).unwrap();
        let config = crate::config::Config::load(top.path(), &top.path().join("none")).unwrap();
        Some((config.gates.concat(), config.setup.unwrap_or_default()))
    }

    #[test]
    fn each_kind_of_project_gets_its_commands() {
        let package = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
        let extras = "[project]\nname = 'a'\n[project.optional-dependencies]\ntests = []\n[dependency-groups]\ndev = ['mock>=5']";
        let cases: [(&[_], _, _); 7] = [
            (
                &[("Cargo.toml", "[workspace]"), ("Makefile", "test:")],
                "cargo test --workspace",
                "cargo fetch",
            ),
            (&[("go.mod", "")], "go test ./...", "go mod download"),
            (
                &[package],
                "npm test",
                "npm install --no-package-lock --no-audit --no-fund",
            ),
            (
                &[package, ("pnpm-lock.yaml", "")],
                "pnpm test",
                "pnpm install --frozen-lockfile",
            ),
            (
                &[
                    ("package.json", "{}"),
                    ("Makefile", "X:=1\r\nall check: a\r\n"),
                ],
                "make check",
                "",
            ),
            (
                &[("pyproject.toml", extras)],
                ".venv/bin/python -m pytest",
                "pytest -e '.[tests]' 'mock>=5'",
            ),
            (
                &[("requirements.txt", "")],
                ".venv/bin/python -m pytest",
                "pytest -r requirements.txt",
            ),
        ];
        for (files, gate, setup) in cases {
            let found = detected(files).unwrap();
            assert!(found.0 == gate && found.1.ends_with(setup), "{found:?}");
        }
        assert_eq!(detected(&[("Makefile", "all:\n\ttest: x")]), None);
    }
}
