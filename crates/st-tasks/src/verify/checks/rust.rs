//! The tests inside a Rust source file.

use std::ops::Range;

/// `text` with its comments and literals blanked out, so that brackets can be counted.
pub(super) fn code_only(text: &str) -> Vec<u8> {
    let (mut code, mut at) = (text.as_bytes().to_vec(), 0);
    while let Some(first) = text[at..].chars().next() {
        match literal_length(&text[at..]) {
            Some(length) => {
                code[at..at + length].fill(b' ');
                at += length;
            }
            None => at += first.len_utf8(),
        }
    }
    code
}

/// The length of the comment or the literal that `rest` starts with.
fn literal_length(rest: &str) -> Option<usize> {
    let until = |from: usize, end: &str| {
        rest[from..]
            .find(end)
            .map_or(rest.len(), |it| from + it + end.len())
    };
    if rest.starts_with("//") {
        Some(rest.find('\n').unwrap_or(rest.len()))
    } else if rest.starts_with("/*") {
        Some(until(2, "*/"))
    } else if let Some(inner) = rest.strip_prefix('"') {
        let mut is_escaped = false;
        let end = inner.find(|c| {
            let is_end = c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            is_end
        });
        Some(end.map_or(rest.len(), |it| it + 2))
    } else if let Some(inner) = rest.strip_prefix('\'') {
        let mut chars = inner.chars();
        match (chars.next()?, chars.next()?) {
            ('\\', escaped) => Some(until(2 + escaped.len_utf8(), "'")),
            (only, '\'') => Some(only.len_utf8() + 2),
            // A lifetime.
            _ => None,
        }
    } else {
        let after_hashes = rest.strip_prefix('r')?.trim_start_matches('#');
        let open = rest.len() - after_hashes.len();
        after_hashes
            .starts_with('"')
            .then(|| until(open + 1, &format!("\"{}", &rest[1..open])))
    }
}

/// Where the item that starts at `from` ends: at its `;` or its closing brace.
pub(super) fn item_end(code: &[u8], from: usize) -> usize {
    let mut depth = 0_usize;
    let length = code[from..].iter().position(|byte| {
        match byte {
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && matches!(byte, b'}' | b';')
    });
    length.map_or(code.len(), |it| from + it + 1)
}

/// The attributes before an item, from the first `#`, without spaces.
pub(super) fn attributes(item: &[u8]) -> Vec<String> {
    let packed = String::from_iter(String::from_utf8_lossy(item).split_whitespace());
    let (mut rest, mut all) = (packed.as_str(), Vec::new());
    while let Some((attribute, after)) = rest.strip_prefix("#[").and_then(|it| it.split_once(']')) {
        all.push(attribute.to_owned());
        rest = after;
    }
    all
}

pub(super) fn marks_a_test(attribute: &str) -> bool {
    let name = attribute.split('(').next().unwrap_or_default();
    matches!(
        name.rsplit("::").next(),
        Some("test" | "rstest" | "test_case")
    )
}

/// The items at the top of the file that exist only for tests.
fn test_items(text: &str) -> Vec<Range<usize>> {
    let (code, mut at, mut items) = (code_only(text), 0, Vec::new());
    while let Some(blank) = code[at..].iter().position(|it| !it.is_ascii_whitespace()) {
        let start = at + blank;
        if code[start..].starts_with(b"#![") {
            at = code[start..]
                .iter()
                .position(|it| *it == b']')
                .map_or(code.len(), |it| start + it + 1);
            continue;
        }
        at = item_end(&code, start);
        let is_for_tests =
            |it: &String| marks_a_test(it) || it == "cfg(test)" || it.starts_with("cfg(all(test");
        if attributes(&code[start..at]).iter().any(is_for_tests) {
            items.push(start..at);
        }
    }
    items
}

pub(super) fn has_tests(text: &str) -> bool {
    !test_items(text).is_empty()
}

/// The code of `after` with the tests of `before`, or `None` if it has those already.
pub(super) fn with_original_tests(before: &str, after: &str) -> Option<String> {
    let original = Vec::from_iter(test_items(before).into_iter().map(|it| &before[it]));
    let own = test_items(after);
    if original
        .iter()
        .copied()
        .eq(own.iter().map(|it| &after[it.clone()]))
    {
        return None;
    }
    // Each takes the place of one of the worker's, so that the file stays formatted as a rule.
    let (mut text, mut at, mut original) = (String::new(), 0, original.into_iter());
    for item in own {
        text += &after[at..item.start];
        text += original.next().unwrap_or_default();
        at = item.end;
    }
    text += &after[at..];
    let rest = String::from_iter(original.map(|item| format!("\n{item}\n")));
    Some(format!("{}\n{rest}", text.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TESTS: &str = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { assert_eq!(f('}'), r#\"\"}\"#); } // }\n}\n";

    #[test]
    fn only_the_tests_are_put_back() {
        let (before, fixed) = ("fn f<'a>() { 1 }\n", "fn f<'a>() { \"\\\"{\" }\n");
        let whole = format!("{fixed}\n{TESTS}");
        let restore = |after: &str| with_original_tests(&format!("{before}\n{TESTS}"), after);
        assert_eq!(restore(&whole), None);
        assert_eq!(restore(fixed).as_ref(), Some(&whole));
        assert_eq!(
            restore(&whole.replace("#[test]", "#[test] #[ignore]")).as_ref(),
            Some(&whole)
        );
        assert!(
            restore(&format!("{fixed}/*\n{TESTS}*/"))
                .unwrap()
                .ends_with(TESTS)
        );
    }

    proptest::proptest! {
        #[test]
        fn any_text_can_be_split(text in r##"(#\[test\]|#!\[|r#"|/\*|//|[{}';"\\é\n])*"##) {
            assert_eq!(with_original_tests(&text, &text), None);
        }
    }
}
