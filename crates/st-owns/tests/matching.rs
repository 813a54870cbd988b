//! Matching and overlap, with `globset` as the reference.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use proptest::prelude::*;
use st_owns::{Matcher, Patterns};

fn matcher(dir: impl AsRef<Path>, text: &str) -> Matcher {
    Matcher::new(dir.as_ref(), text.parse::<Patterns>().unwrap().as_slice())
}

/// The same pattern for `globset`, which expands the braces by itself.
fn reference(pattern: &str) -> GlobSet {
    let mut globs = vec![format!("/p/{pattern}")];
    if !pattern.contains(['*', '?']) {
        globs.push(format!("/p/{pattern}/**"));
    }
    let mut set = GlobSet::builder();
    for glob in &globs {
        let mut glob = GlobBuilder::new(glob);
        glob.literal_separator(true).empty_alternates(true);
        set.add(glob.build().unwrap());
    }
    set.build().unwrap()
}

/// Patterns in the syntax that both share: `**` is a whole component, and braces hold no wildcards.
fn pattern() -> impl Strategy<Value = String> {
    let name = r"\*?([ab?]\*?){1,2}|[ab]{1,2}|\*|\*\*|\*?\{a,b{1,2}\}|a\{,b,\{a,b/a\}\}";
    prop::collection::vec(name, 1..4).prop_map(|names| names.join("/"))
}

/// Every path below `/p` of up to three names, each of one or two letters.
fn paths() -> Vec<String> {
    let (mut all, mut level) = (Vec::new(), vec![String::from("/p")]);
    for _ in 0..3 {
        let below = |dir| ["a", "b", "aa", "ab", "ba", "bb"].map(|name| format!("{dir}/{name}"));
        level = level.into_iter().flat_map(below).collect();
        all.extend(level.clone());
    }
    all
}

proptest! {
    #[test]
    fn it_matches_what_globset_matches(pattern in pattern()) {
        let (ours, theirs) = (matcher("/p", &pattern), reference(&pattern));
        for path in paths() {
            prop_assert_eq!(ours.matches(path.as_ref()), theirs.is_match(&path), "{}", path);
        }
    }

    #[test]
    fn no_overlap_is_missed(a in pattern(), b in pattern()) {
        let (ours, theirs) = ([&a, &b].map(|it| matcher("/p", it)), [&a, &b].map(|it| reference(it)));
        let overlap = ours[0].overlaps(&ours[1]);
        prop_assert_eq!(overlap, ours[1].overlaps(&ours[0]));
        let shared = paths().into_iter().find(|path| theirs.iter().all(|it| it.is_match(path)));
        prop_assert!(overlap || shared.is_none(), "both match {:?}", shared);
    }

    #[test]
    fn it_reaches_into_every_folder_above_a_match(pattern in pattern()) {
        let (ours, theirs) = (matcher("/p", &pattern), reference(&pattern));
        for path in paths().iter().filter(|path| theirs.is_match(path)).take(20) {
            for folder in Path::new(path).ancestors().skip(1).filter(|it| it.starts_with("/p")) {
                prop_assert!(ours.reaches_into(folder), "{:?}", folder);
            }
        }
    }
}

#[test]
fn patterns_with_no_common_path_do_not_overlap() {
    for (a, b) in [
        ("*.{ts,tsx}", "*.css"),
        ("src/auth", "src/authz"),
        ("src/*", "src/*/*"),
    ] {
        assert!(!matcher("/p", a).overlaps(&matcher("/p", b)), "{a} {b}");
    }
    assert!(!matcher("/p", "**").overlaps(&matcher("/q", "**")));
    assert!(matcher("/p", "../q/a").overlaps(&matcher("/q", "**")));
}

#[test]
fn no_patterns_mean_everything() {
    let everything = Matcher::new("/p".as_ref(), &[]);
    assert!(everything.is_everything() && everything.matches("/q/a".as_ref()));
    assert!(everything.overlaps(&matcher("/q", "a")) && matcher("/q", "a").overlaps(&everything));
}

#[test]
fn stored_braces_stay_literal() {
    let stored = Matcher::new("/p".as_ref(), &["*.{ts".into(), "tsx}".into()]);
    assert!(stored.matches("/p/a.{ts".as_ref()) && !stored.matches("/p/a.ts".as_ref()));
}

#[test]
fn owning_a_folder_is_not_owning_files_beside_it() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    std::fs::create_dir(dir.join("docs")).unwrap();
    assert!(!matcher(dir, "docs,src/*.rs").has_files_in(dir));
    assert!(matcher(dir, "docs,src/*.rs").has_files_in(&dir.join("src")));
    assert!(matcher(dir, "notes.md").has_files_in(dir));
    assert!(!matcher(dir, "src/*.rs").reaches_into(&dir.join("src/deeper")));
}
