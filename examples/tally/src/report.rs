/// One line for each word.
pub fn report(counts: &[(String, usize)]) -> String {
    counts
        .iter()
        .map(|(word, count)| format!("{word} {count}\n"))
        .collect()
}
