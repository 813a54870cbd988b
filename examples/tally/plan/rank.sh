#!/bin/sh
set -eu

if [ "$ST_ATTEMPT" = 1 ]; then
    # Wrong: reversing the list also reverses the words that tie.
    order='ranked.sort_by_key(|(_, count)| *count);
    ranked.reverse();'
else
    # The feedback holds the gate's output, which names the test that broke.
    grep equal_counts_are_in_alphabetical_order "$ST_FEEDBACK_FILE"
    order='ranked.sort_by_key(|(_, count)| std::cmp::Reverse(*count));'
fi

cat > src/counts.rs <<RUST
use std::collections::BTreeMap;

/// Each word with how often it occurs, the most frequent first.
pub fn counts(words: Vec<String>) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    for word in words {
        *counts.entry(word).or_default() += 1;
    }
    let mut ranked: Vec<(String, usize)> = counts.into_iter().collect();
    $order
    ranked
}
RUST

cat > tests/rank.rs <<'RUST'
#[test]
fn the_most_frequent_word_comes_first() {
    let counts = tally::counts(tally::words("café thé Thé"));
    assert_eq!(counts, [("thé".to_owned(), 2), ("café".to_owned(), 1)]);
}
RUST

echo "The most frequent word comes first."
