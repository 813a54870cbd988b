use tally::{counts, report, words};

#[test]
fn case_and_punctuation_do_not_matter() {
    assert_eq!(counts(words("Go, go... GO!")), [("go".to_owned(), 3)]);
}

#[test]
fn equal_counts_are_in_alphabetical_order() {
    let counts = counts(words("pear apple fig"));
    let order: Vec<_> = counts.iter().map(|(word, _)| word).collect();
    assert_eq!(order, ["apple", "fig", "pear"]);
}

#[test]
fn the_report_has_a_line_for_each_word() {
    assert_eq!(
        report(&counts(words("to be or not to be"))).lines().count(),
        4
    );
    assert_eq!(report(&[]), "");
}
