use std::collections::BTreeMap;

/// Each word with how often it occurs.
pub fn counts(words: Vec<String>) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    for word in words {
        *counts.entry(word).or_default() += 1;
    }
    counts.into_iter().collect()
}
