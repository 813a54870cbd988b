//! Cutting a script at its operators, and each piece into words.

use std::ops::Range;

use super::{Joint, Step};

/// Words that come before a command and are no part of it.
const KEYWORDS: [&str; 9] = ["{", "}", "then", "else", "do", "fi", "done", "esac", "time"];
const CONDITIONS: [&str; 5] = ["!", "if", "elif", "while", "until"];

/// Programs that run the rest of their arguments, alone or after `run` or `exec`.
const WRAPPERS: [&str; 9] = [
    "env", "exec", "timeout", "nice", "nohup", "stdbuf", "npx", "bunx", "xvfb-run",
];
const RUNNERS: [&str; 6] = ["uv", "poetry", "pipenv", "pdm", "hatch", "bundle"];

pub(super) fn split(text: &str) -> Vec<Step> {
    let (bytes, mut steps) = (text.as_bytes(), Vec::<Step>::new());
    let (mut start, mut at, mut quote) = (0, 0, None);
    // For each open bracket: whether it captures output, and the quote that it interrupted.
    let mut brackets = Vec::<(bool, Option<u8>)>::new();
    // After `$(…)`, the words up to the next operator belong to the command around it.
    let (mut is_rest, mut opens_block) = (false, false);
    while at <= bytes.len() {
        let (before, byte, after) = (
            at.checked_sub(1).map(|it| bytes[it]),
            bytes.get(at).copied(),
            bytes.get(at + 1).copied(),
        );
        let is_captured = brackets.last().is_some_and(|it| it.0);
        let mut end = at + 1;
        let joint = match (quote, byte, after) {
            (_, None, _) => Some(Joint::None),
            (Some(open), Some(byte), _) if open == byte => quote.take().and(None),
            (Some(b'\''), ..) => None,
            (_, Some(b'\\'), Some(_)) => {
                end += 1;
                None
            }
            (_, Some(b'('), _) if quote.is_none() || before == Some(b'$') => {
                let captures = is_captured || matches!(before, Some(b'$' | b'<'));
                brackets.push((captures, quote.take()));
                Some(Joint::None)
            }
            (Some(_), ..) => None,
            (_, Some(byte @ (b'\'' | b'"')), _) => quote.replace(byte).and(None),
            (_, Some(b')'), _) => {
                quote = brackets.pop().and_then(|it| it.1);
                Some(Joint::None)
            }
            (_, Some(b'#'), _) if before.is_none_or(|it| it.is_ascii_whitespace()) => {
                end = text[at..].find('\n').map_or(text.len(), |it| at + it + 1);
                Some(Joint::Then)
            }
            (_, Some(b'|'), Some(b'|')) | (_, Some(b'&'), Some(b'&')) => {
                end += 1;
                Some(if byte == Some(b'|') {
                    Joint::Or
                } else {
                    Joint::And
                })
            }
            (_, Some(b'|'), _) => Some(Joint::Pipe),
            (_, Some(b'&'), _)
                if matches!(before, Some(b'>' | b'<' | b'|')) || after == Some(b'>') =>
            {
                None
            }
            (_, Some(b';' | b'\n' | b'&'), _) => Some(Joint::Then),
            _ => None,
        };
        if let Some(next) = joint {
            let mut step = read_step(text, start..at, next);
            step.is_examined |= is_captured;
            step.opens_block |= opens_block;
            opens_block = byte == Some(b'(') || (step.opens_block && step.words.is_empty());
            match steps.last_mut() {
                Some(last) if is_rest || step.words.is_empty() => {
                    if last.next == Joint::None
                        || matches!(next, Joint::Pipe | Joint::And | Joint::Or)
                    {
                        last.next = next;
                    }
                }
                _ if step.words.is_empty() => {}
                _ => steps.push(step),
            }
            (start, is_rest) = (end, byte == Some(b')') && is_captured);
        }
        at = end;
    }
    steps
}

fn read_step(text: &str, span: Range<usize>, next: Joint) -> Step {
    let own = text[span.clone()].replace("\\\n", " ");
    let unbalanced =
        || Vec::from_iter(own.split_whitespace().map(|it| it.replace(['"', '\''], "")));
    let mut step = Step {
        words: Vec::new(),
        is_examined: false,
        inputs: Vec::new(),
        span,
        is_condition: false,
        opens_block: false,
        next,
    };
    let mut words = shlex::split(&own)
        .unwrap_or_else(unbalanced)
        .into_iter()
        .peekable();
    let mut is_wrapped = false;
    while let Some(word) = words.next() {
        let operator = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&');
        if operator.starts_with(['<', '>']) {
            let attached = Some(operator.trim_start_matches(['<', '>', '&']).to_owned());
            let file = attached
                .filter(|it| !it.is_empty())
                .or_else(|| words.next());
            step.is_examined |= word.starts_with('>')
                && file.as_deref() != Some("/dev/null")
                && !word.contains('&');
            step.inputs
                .extend(file.filter(|_| operator.starts_with('<')));
        } else if !step.words.is_empty() {
            step.words.push(word);
        } else if CONDITIONS.contains(&&*word) {
            step.is_condition = true;
        } else if WRAPPERS.contains(&&*word)
            || (RUNNERS.contains(&&*word)
                && words.next_if(|it| it == "run" || it == "exec").is_some())
        {
            is_wrapped = true;
        } else {
            let is_variable = word
                .split_once('=')
                .is_some_and(|it| crate::variables::is_shell_name(it.0));
            let is_option =
                is_wrapped && word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
            step.opens_block |= word == "{";
            if !is_variable && !is_option && !KEYWORDS.contains(&&*word) {
                step.words.push(word);
            }
        }
    }
    step
}

#[cfg(test)]
mod tests {
    use crate::Script;

    fn steps(text: &str) -> String {
        let script = Script::parse(text);
        let step = |it: &crate::Step| {
            format!(
                "{}{}",
                it.words.join(" "),
                if it.is_examined { "?" } else { "" }
            )
        };
        Vec::from_iter(script.steps().iter().map(step)).join(" / ")
    }

    #[test]
    fn commands_are_found_wherever_they_stand() {
        for (text, expected) in [
            (
                "A=1 timeout 60 env B=2 make 'a b' 2>&1 | tee log",
                "make a b / tee log",
            ),
            (
                "./hello | tee log | grep -q 'a|b;c'",
                "./hello? / tee log? / grep -q a|b;c",
            ),
            (
                "test \"$(sh add.sh 1 2)\" = 3 && ./next",
                "test $ / sh add.sh 1 2? / ./next",
            ),
            ("# ./no\nif ! ./a; then\n  ./b >out # why\nfi", "./a / ./b?"),
            (
                "(cd api && npx --no jest) || exit 1",
                "cd api / jest / exit 1",
            ),
        ] {
            assert_eq!(steps(text), expected, "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn any_text_can_be_read(text in r#"(pytest|cargo test|tee|[ é"'\\|&;()$#<>!{\n]){0,16}"#) {
            let script = Script::parse(&text);
            assert!(script.with_piped_status().len() >= text.len());
            assert!(script.without_fail_fast().len() >= text.len());
            assert!(!(script.hides_exit_status() && script.forgives_failure()));
        }
    }
}
