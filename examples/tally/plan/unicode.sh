#!/bin/sh
set -eu

cat > src/words.rs <<'RUST'
/// The words of `text`, in any script, in lower case.
pub fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
RUST

cat > tests/unicode.rs <<'RUST'
#[test]
fn letters_of_any_script_make_words() {
    assert_eq!(tally::words("CAFÉ, Чай!"), ["café", "чай"]);
}
RUST

echo "Words may be in any script."
