#!/bin/sh
set -eu

cat > src/report.rs <<'RUST'
const LONGEST_BAR: usize = 20;

/// A bar chart with one line for each word.
pub fn report(counts: &[(String, usize)]) -> String {
    let lengths = counts.iter().map(|(word, _)| word.chars().count());
    let width = lengths.max().unwrap_or(0);
    let most = counts.iter().map(|(_, count)| *count).fold(1, usize::max);
    let mut chart = String::new();
    for (word, count) in counts {
        let bar = "#".repeat((count * LONGEST_BAR).div_ceil(most));
        chart += &format!("{word:width$} {bar} {count}\n");
    }
    chart
}
RUST

cat > tests/chart.rs <<'RUST'
#[test]
fn bars_line_up_and_are_to_scale() {
    let chart = tally::report(&tally::counts(tally::words("café café thé")));
    assert_eq!(chart, "café #################### 2\nthé  ########## 1\n");
}
RUST

echo "The report is a bar chart."
