#!/bin/sh
set -eu

cat > src/main.rs <<'RUST'
use std::process::ExitCode;
use std::{env, io};

fn main() -> io::Result<ExitCode> {
    let args: Vec<String> = env::args().skip(1).collect();
    let top = match args.as_slice() {
        [] => Some(usize::MAX),
        [option, number] if option == "--top" => number.parse().ok(),
        _ => None,
    };
    let Some(top) = top else {
        eprintln!("usage: tally [--top N] < FILE");
        return Ok(ExitCode::from(2));
    };
    let mut counts = tally::counts(tally::words(&io::read_to_string(io::stdin())?));
    counts.truncate(top);
    print!("{}", tally::report(&counts));
    Ok(ExitCode::SUCCESS)
}
RUST

cat > tests/top.rs <<'RUST'
use std::io::{self, Write};
use std::process::{Command, Output};

fn tally(args: [&str; 2], text: &str) -> Output {
    let (reader, mut writer) = io::pipe().unwrap();
    writer.write_all(text.as_bytes()).unwrap();
    drop(writer);
    let mut command = Command::new(env!("CARGO_BIN_EXE_tally"));
    command.args(args).stdin(reader).output().unwrap()
}

#[test]
fn only_the_most_frequent_words_are_charted() {
    let output = tally(["--top", "1"], "café thé Thé");
    assert_eq!(output.stdout, "thé #################### 2\n".as_bytes());
}

#[test]
fn a_bad_number_is_a_usage_error() {
    assert_eq!(tally(["--top", "many"], "").status.code(), Some(2));
}
RUST

echo "--top N charts the N most frequent words."
