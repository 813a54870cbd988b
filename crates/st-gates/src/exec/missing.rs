//! Recognising the messages with which shells and launchers say that a program is not there.

pub(super) fn missing_program(output: &str) -> Option<&str> {
    output.lines().rev().find_map(|line| {
        let line = line.trim_end();
        let is_launcher = [
            "sh:",
            "/bin/sh:",
            "bash:",
            "/bin/bash:",
            "make",
            "env:",
            "/usr/bin/env:",
            "timeout:",
        ]
        .iter()
        .any(|it| line.starts_with(it))
            || line.contains(": line ");
        let subject = [": not found", ": command not found"]
            .iter()
            .find_map(|ending| line.strip_suffix(ending))
            .or(line
                .strip_suffix(": No such file or directory")
                .filter(|_| is_launcher));
        let name = match subject {
            Some(subject) => subject.rsplit_once(": ")?.1.rsplit(' ').next()?,
            None => match line.split_once(": No module named ") {
                // With quotes it is a failed import, and without them a failed `python -m`.
                Some((_, module)) => Some(module).filter(|it| !it.starts_with('\''))?,
                None => line.strip_prefix("error: no such command: ")?,
            },
        };
        Some(name.trim_matches(['\'', '`', '‘', '’']))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_that_could_not_start_counts() {
        for (output, program) in [
            ("sh: 1: pytest: not found", Some("pytest")),
            ("check.sh: line 2: jest: command not found\n", Some("jest")),
            (
                "sh: line 1: .venv/bin/python: No such file or directory",
                Some(".venv/bin/python"),
            ),
            (
                "make: pytest: No such file or directory\nmake: *** Error 127",
                Some("pytest"),
            ),
            (
                "/usr/bin/env: ‘node’: No such file or directory",
                Some("node"),
            ),
            ("/usr/bin/python3: No module named pytest", Some("pytest")),
            ("error: no such command: `nextest`", Some("nextest")),
            ("ModuleNotFoundError: No module named 'cart'", None),
            ("cat: out.txt: No such file or directory", None),
        ] {
            assert_eq!(missing_program(output), program, "{output}");
        }
    }
}
