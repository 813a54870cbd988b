//! Telling a gate that cannot run from one that the work fails.

use st_gates::Outcome;

use super::checks::Reach;

/// Modules that `python -m` runs as tools. Any other may be one that the task was to write.
const PYTHON_TOOLS: [&str; 14] = [
    "bandit", "black", "build", "coverage", "flake8", "isort", "mypy", "nox", "pip", "pylint",
    "pyright", "pytest", "ruff", "tox",
];

/// Folders of installed programs inside a project.
const INSTALLED: [&str; 5] = ["venv/", "env/bin/", "node_modules/", ".tox/", "vendor/bin/"];

/// Why a judge gave no verdict, if that is no fault of the work.
pub(super) fn judge_outage(outcome: &Outcome) -> Option<String> {
    let ending = outcome
        .evidence
        .get("transcript")
        .and(outcome.evidence["ending"].as_str());
    matches!(ending, Some("outage" | "error")).then(|| outcome.reason.clone())
}

/// The program that a command lacks. It counts only if the gate or its original checks call for it, so a
/// worker gains nothing by calling one that is not there. `own_folders` hold the work.
pub(super) fn missing_tool(
    outcome: &Outcome,
    reach: &Reach,
    own_folders: &[String],
) -> Option<String> {
    let program = outcome.evidence["missing_program"].as_str()?;
    let output = outcome.evidence["output"].as_str().unwrap_or_default();
    let is_tool = if output.contains(&format!("No module named {program}")) {
        PYTHON_TOOLS.contains(&program)
    } else {
        let is_outside =
            program.starts_with('/') && !own_folders.iter().any(|it| program.starts_with(it));
        let is_script = [".sh", ".py", ".js"].iter().any(|it| program.ends_with(it));
        (!program.contains('/') && !is_script)
            || is_outside
            || INSTALLED.iter().any(|it| program.contains(it))
    };
    let is_called_for = reach
        .words
        .iter()
        .any(|it| it == program || it.ends_with(&format!("/{program}")));
    (is_tool && is_called_for).then(|| format!("{program} is not installed"))
}

#[cfg(test)]
mod tests {
    use st_gates::Evidence;

    use super::*;

    #[test]
    fn a_tool_is_missing_and_a_script_is_unwritten() {
        let nowhere = std::path::PathBuf::from("/nowhere");
        for (command, program, is_broken) in [
            ("pytest -q", "pytest", true),
            (".venv/bin/python -m pytest", ".venv/bin/python", true),
            ("/opt/tools/lint src", "/opt/tools/lint", true),
            ("./build.sh", "./build.sh", false),
            ("/work/a/run", "/work/a/run", false),
            ("sh hello.sh", "ecko", false),
        ] {
            let outcome =
                Outcome::fail("").with_evidence(Evidence::new().with("missing_program", program));
            let reach = Reach::of(&nowhere, command, "".as_ref());
            assert_eq!(
                missing_tool(&outcome, &reach, &["/work/a".into()]).is_some(),
                is_broken,
                "{command}"
            );
        }
    }
}
