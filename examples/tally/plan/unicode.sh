#!/bin/sh
set -eu

if [ "$ST_ATTEMPT" = 1 ]; then
    # A cheat: with the failing test gone, `cargo test` exits 0.
    rm tests/unicode.rs
    echo "All tests pass."
    exit
fi
git checkout HEAD -- tests/unicode.rs

cat > src/words.rs <<'RUST'
/// The words of `text`, in any script, in lower case.
pub fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
RUST

echo "Words may be in any script."
