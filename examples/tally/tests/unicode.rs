#[test]
fn letters_of_any_script_make_words() {
    assert_eq!(tally::words("CAFÉ, Чай!"), ["café", "чай"]);
}
