//! From text to patterns and back.

use std::path::Path;

use proptest::prelude::*;
use st_owns::{Error, Matcher, Patterns, join, literal};

fn parse(text: &str) -> Result<Vec<String>, Error> {
    text.parse().map(Patterns::into_vec)
}

#[test]
fn braces_with_a_comma_are_alternatives() {
    for (text, expected) in [
        ("*.{ts,tsx}", &["*.ts", "*.tsx"][..]),
        ("a, *.{ ts, tsx } ,b", &["a", "*.ts", "*.tsx", "b"]),
        ("{a,b}/{c,d}", &["a/c", "a/d", "b/c", "b/d"]),
        ("{src/{a,b},lib}/**", &["src/a/**", "src/b/**", "lib/**"]),
        ("a.js{,.map}", &["a.js", "a.js.map"]),
        ("my {old,new} notes", &["my old notes", "my new notes"]),
        ("{{語,b}}", &["{語}", "{b}"]),
        ("{{id},b}", &["{id}", "b"]),
    ] {
        assert_eq!(parse(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn other_braces_are_literal() {
    for (text, expected) in [
        ("{id}/**,{}", &["{id}/**", "{}"][..]),
        ("a{b,c", &["a{b", "c"]),
        ("a,b}", &["a", "b}"]),
        ("}a,b{", &["}a", "b{"]),
        ("{a,{b,c}", &["{a", "b", "c"]),
    ] {
        assert_eq!(parse(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn a_bad_list_is_refused_with_its_cause() {
    for (text, error) in [
        (String::new(), Error::Empty),
        ("a,,b".into(), Error::Empty),
        ("a, ".into(), Error::Empty),
        ("{a,}".into(), Error::Empty),
        ("a\nb".into(), Error::ControlCharacter),
        ("a,".repeat(1000) + "a", Error::TooMany),
        ("a ,, ".repeat(1000) + "a", Error::TooMany),
        ("{0,1,2,3,4,5,6,7,8,9}".repeat(3) + ",a", Error::TooMany),
        ("{a,b}".repeat(500), Error::TooMany),
        ("{a,".repeat(100_000) + &"}".repeat(100_000), Error::TooMany),
        ("a".repeat(1025), Error::TooLong),
        ("a".repeat(1023) + "{b,cd}", Error::TooLong),
        ("{".repeat(100_000), Error::TooLong),
        ("?".repeat(33), Error::TooLong),
    ] {
        assert_eq!(parse(&text), Err(error), "{text:.40}");
    }
}

#[test]
fn the_limits_apply_to_the_expanded_patterns() {
    let count = |text: String| parse(&text).unwrap().len();
    assert_eq!(count("a,".repeat(999) + "a"), 1000);
    assert_eq!(count("{0,1,2,3,4,5,6,7,8,9}".repeat(3)), 1000);
    assert_eq!(count("{a,".repeat(999) + "a" + &"}".repeat(999)), 1000);
    assert_eq!(count(format!("{{ {0} , {0} }}", "a".repeat(1024))), 2);
    assert_eq!(count(format!("{{{0},{0}}}", "?".repeat(32))), 2);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn what_parses_is_plain_and_survives_joining(text in "[aab*/., \n{}]{0,14}") {
        if let Ok(patterns) = parse(&text) {
            prop_assert!(!patterns.is_empty(), "an empty list would match everything");
            prop_assert!(patterns.iter().all(|it| !it.is_empty() && !it.contains([',', '\n'])));
            prop_assert_eq!(parse(&join(&patterns)), Ok(patterns));
        }
    }

    #[test]
    fn any_file_names_can_be_granted(names in prop::collection::vec("[a*?, \n\u{a0}{}\\\\]{1,5}", 1..5)) {
        let patterns = Vec::from_iter(names.iter().map(|name| literal(name)));
        prop_assert_eq!(&parse(&join(&patterns)).unwrap(), &patterns);
        let dir = Path::new("/project");
        for (name, pattern) in names.iter().zip(patterns) {
            let matcher = Matcher::new(dir, &[pattern]);
            let longer = format!("{name}a");
            prop_assert!(matcher.matches(&dir.join(name)) && !matcher.matches(&dir.join(longer)));
        }
    }
}
