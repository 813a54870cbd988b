//! Files of which only a part is a check. The rest, such as a new dependency, belongs to the work.

use std::collections::BTreeSet;

use serde_json::Value;

const PACKAGE_KEYS: [&str; 7] = [
    "ava",
    "c8",
    "eslintConfig",
    "jest",
    "mocha",
    "nyc",
    "prettier",
];

/// The starts of the headers of the sections that are checks, by the file's name.
pub(super) fn check_sections(file: &str) -> Option<&'static [&'static str]> {
    Some(match file {
        "pyproject.toml" => &[
            "[tool.pytest",
            "[tool.coverage",
            "[tool.tox",
            "[tool.ruff",
            "[tool.mypy",
            "[[tool.mypy",
            "[tool.black",
            "[tool.pylint",
            "[tool.pyright",
        ],
        "setup.cfg" => &["[tool:pytest", "[coverage:", "[flake8", "[mypy"],
        "Cargo.toml" => &["[[test]]", "[lints", "[workspace.lints"],
        _ => return None,
    })
}

/// `after` with the `sections` of `before`, or `None` if it has those already.
pub(super) fn with_original_sections(
    sections: &[&str],
    before: &str,
    after: &str,
) -> Option<String> {
    fn split<'t>(sections: &[&str], text: &'t str) -> (Vec<&'t str>, Vec<&'t str>) {
        let mut is_check = false;
        text.lines().partition(|line| {
            if line.starts_with('[') {
                is_check = sections.iter().any(|it| line.starts_with(it));
            }
            is_check
        })
    }
    let ((original, _), (own, rest)) = (split(sections, before), split(sections, after));
    let is_same = original
        .iter()
        .filter(|it| !it.is_empty())
        .eq(own.iter().filter(|it| !it.is_empty()));
    (!is_same).then(|| [rest, original].concat().join("\n") + "\n")
}

/// The `Cargo.toml` in `after` without its new lines that turn tests off, or `None` if it has none.
pub(super) fn with_tests_turned_on(before: &str, after: &str) -> Option<String> {
    let turns_off = |line: &&str| {
        let (key, value) = line.split_once('=').unwrap_or_default();
        matches!(key.trim(), "autotests" | "doctest" | "test") && value.trim().starts_with("false")
    };
    let is_new = after.lines().filter(turns_off).count() > before.lines().filter(turns_off).count();
    is_new.then(|| {
        after
            .lines()
            .filter(|it| !turns_off(it))
            .flat_map(|it| [it, "\n"])
            .collect()
    })
}

pub(super) fn parse_package(text: &str) -> Value {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}

/// The `package.json` in `after` with the `scripts` and the runners' settings of `before`, or `None` if it
/// has those already.
pub(super) fn with_original_scripts(
    scripts: &BTreeSet<String>,
    before: &str,
    after: &str,
) -> Option<String> {
    fn restore(original: &Value, own: &mut Value, key: &str) {
        match (original.get(key), own.as_object_mut()) {
            (Some(value), Some(own)) => drop(own.insert(key.to_owned(), value.clone())),
            (None, Some(own)) => drop(own.remove(key)),
            (_, None) => {}
        }
    }
    let (original, own) = (parse_package(before), parse_package(after));
    let mut restored = own.clone();
    if original.get("scripts").is_some() {
        restored
            .as_object_mut()?
            .entry("scripts")
            .or_insert(Value::Object(Default::default()));
    }
    if let Some(own) = restored.get_mut("scripts") {
        scripts
            .iter()
            .for_each(|name| restore(&original["scripts"], own, name));
    }
    PACKAGE_KEYS
        .iter()
        .for_each(|key| restore(&original, &mut restored, key));
    (restored != own).then(|| format!("{restored:#}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_dependency_stays_and_the_runners_settings_go_back() {
        let sections = check_sections("pyproject.toml").unwrap();
        let before = "[tool.pytest]\nstrict = true\n\n[project]\ndependencies = []\n";
        let honest = before.replace("[]", "['six']");
        assert_eq!(with_original_sections(sections, before, &honest), None);
        let restored =
            with_original_sections(sections, before, &honest.replace("true", "false")).unwrap();
        assert!(
            restored.contains("six") && restored.contains("true") && !restored.contains("false")
        );
    }

    #[test]
    fn only_the_scripts_that_the_gate_runs_go_back() {
        let scripts = ["test", "pretest"].map(String::from).into();
        let restore =
            |after| with_original_scripts(&scripts, r#"{"scripts": {"test": "jest"}}"#, after);
        assert_eq!(
            restore(r#"{"version": "2", "scripts": {"test": "jest", "docs": "x"}}"#),
            None
        );
        let restored = restore(
            r#"{"version": "2", "jest": {}, "scripts": {"test": "true", "pretest": "rm a"}}"#,
        );
        let expected = serde_json::json!({"version": "2", "scripts": {"test": "jest"}});
        assert_eq!(parse_package(&restored.unwrap()), expected);
    }
}
