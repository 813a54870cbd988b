//! Checks the gates of a KDL file against the current folder, and asks at the terminal when a gate
//! wants a person: `cargo run -p st-gates --example check -- FILE`.

use std::process::ExitCode;
use std::sync::Arc;
use std::{env, fs, io};

use st_gates::kdl::Registry;
use st_gates::{Answer, Context, People, Question, Verdict, async_trait, check_all};

#[derive(Debug)]
struct Terminal;

#[async_trait]
impl People for Terminal {
    async fn ask(&self, question: &Question) -> io::Result<Option<Answer>> {
        eprint!("{}, {} [y/N] ", question.reviewer, question.text);
        let line = io::stdin().lines().next().transpose()?;
        Ok(line.map(|line| Answer::new(line.trim() == "y", &question.reviewer, None)))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<ExitCode> {
    let file = env::args().nth(1).ok_or(io::Error::other("name a file"))?;
    let gates = match Registry::new().parse(&file, &fs::read_to_string(&file)?, &[]) {
        Ok(declared) => Vec::from_iter(declared.into_iter().map(|it| it.gate)),
        Err(problems) => {
            eprintln!("{problems}");
            return Ok(ExitCode::from(2));
        }
    };
    let report = check_all(&gates, &Context::new(".").with_people(Arc::new(Terminal))).await;
    for (name, outcome) in report.outcomes() {
        println!("{:7} {name}: {}", outcome.verdict, outcome.reason);
    }
    Ok(u8::from(report.verdict() != Verdict::Pass).into())
}
