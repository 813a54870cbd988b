//! The uses of git and gh that only read, as shell lines in which every word is quoted.

use std::path::{Component, Path};

pub(super) const GIT: [&str; 12] = [
    "blame",
    "cat-file",
    "diff",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "show",
    "status",
];

/// Options that write a file, start a program or read outside the work.
const GIT_REFUSED: [&str; 9] = [
    "--contents",
    "--ext-diff",
    "--filters",
    "--help",
    "--ignore-revs-file",
    "--no-index",
    "--open-files-in-pager",
    "--output",
    "--textconv",
];

/// Each group of gh's subcommands, with those of them that only read.
const GH: [(&str, &[&str]); 7] = [
    ("issue", &["list", "status", "view"]),
    ("pr", &["checks", "diff", "list", "status", "view"]),
    ("release", &["list", "view"]),
    ("repo", &["view"]),
    ("run", &["list", "view"]),
    ("search", &["code", "commits", "issues", "prs", "repos"]),
    ("workflow", &["list", "view"]),
];

pub(super) fn git(line: &str) -> Result<String, String> {
    let words = words("git", line)?;
    let subcommand = words.first().map_or("", String::as_str);
    if !GIT.contains(&subcommand) {
        return Err(format!("begin with one of {}", GIT.join(", ")));
    }
    let refused = |word: &&String| {
        let option = word.split('=').next().unwrap_or_default();
        match (subcommand, option) {
            (_, "--" | "--text") => false,
            // git takes any unique beginning of an option for the whole.
            _ if option.starts_with("--") => GIT_REFUSED.iter().any(|o| o.starts_with(option)),
            ("grep", _) => word.starts_with('-') && word.contains(['O', 'f']),
            ("blame", _) => word.starts_with('-') && word.contains('S'),
            // With a path outside the repository, diff compares any two files.
            ("diff", _) => Path::new(word)
                .components()
                .any(|part| matches!(part, Component::RootDir | Component::ParentDir)),
            _ => false,
        }
    };
    match words.iter().find(refused) {
        Some(word) => Err(format!("`{word}` is not allowed")),
        None => quoted(
            "git --no-pager -c color.ui=never -c core.quotePath=off",
            &words,
        ),
    }
}

pub(super) fn gh(line: &str) -> Result<String, String> {
    let words = words("gh", line)?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let reads = match words[..] {
        // With a field or an input it would post.
        ["api", path] | ["api", path, "--paginate"] | ["api", "--paginate", path] => {
            !path.starts_with('-') && !path.contains("graphql")
        }
        [group, verb, ..] => GH
            .iter()
            .any(|(name, verbs)| *name == group && verbs.contains(&verb)),
        _ => false,
    };
    if !reads {
        let groups = GH.map(|(group, verbs)| format!("{group} {}", verbs.join("|")));
        return Err(format!("use one of: api PATH, {}", groups.join(", ")));
    }
    // These open a browser, can print the environment, or take gh's token to another host.
    let refused = |word: &&&str| {
        let (option, value) = word.split_once('=').unwrap_or((word, word));
        let host = value.split('/').next().unwrap_or_default();
        (word.starts_with('-') && !word.starts_with("--"))
            || ["--web", "--jq", "--template", "--hostname"].contains(&option)
            || value.contains("://")
            || (value.contains('@') && value.contains(':'))
            || (value.matches('/').count() == 2 && !["", "repos", "orgs", "users"].contains(&host))
    };
    match words.iter().find(refused) {
        Some(word) => Err(format!(
            "`{word}` is not allowed; use long options, numbers and OWNER/REPO"
        )),
        None => quoted("GH_PROMPT_DISABLED=1 GH_PAGER=cat NO_COLOR=1 gh", &words),
    }
}

fn words(program: &str, line: &str) -> Result<Vec<String>, String> {
    let mut words = shlex::split(line).ok_or("a quote is not closed")?;
    if words.first().is_some_and(|first| first == program) {
        words.remove(0);
    }
    Ok(words)
}

fn quoted(program: &str, words: &[impl AsRef<str>]) -> Result<String, String> {
    let words = shlex::try_join(words.iter().map(AsRef::as_ref));
    Ok(format!("{program} {}", words.map_err(|e| e.to_string())?))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_line_that_is_let_through_is_one_reading_command(line in r"(git )?(log|diff|push|pr view|api) [-a;|&$`'\x22 \n/.]{0,14}") {
            for (script, skipped) in [(git(&line), 6), (gh(&line), 4)] {
                let Ok(script) = script else { continue };
                let script = format!("set -- {script}; shift {skipped}; printf '%s\\0' \"$@\"");
                let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
                let seen = String::from_utf8(output.stdout).unwrap();
                assert_eq!(Vec::from_iter(seen.split_terminator('\0')), words("git", &line).unwrap());
                assert!(!seen.starts_with("push"));
            }
        }
    }
}
