//! Speed and memory of a release build. Times are ratios to a peer, another program that runs
//! alternately with `st`, so that they mean the same on another machine.

mod chain;
mod checks;
mod growth;
mod harness;
mod kubernetes;
mod machines;
mod merging;
mod missions;
mod ownership;
mod page;
mod plans;
mod scale;
mod supervisor;
mod tasks;
mod worktrees;

use std::fmt::Display;

use anyhow::Result;

use self::harness::Harness;
use xtask::Shell;

type Bench = fn(&Harness) -> Result<Vec<Measurement>>;

const BENCHES: &[(&str, Bench)] = &[
    ("tasks", tasks::run),
    ("scale", scale::run),
    ("chain", chain::run),
    ("checks", checks::run),
    ("queue", merging::queue),
    ("processes", merging::processes),
    ("wide", merging::mission),
    ("supervisor", supervisor::run),
    ("idle", supervisor::many),
    ("missions", missions::run),
    ("plans", plans::run),
    ("growth", growth::run),
    ("ownership", ownership::run),
    ("worktrees", worktrees::in_a_repository),
    ("shadow", worktrees::in_a_folder),
    ("page", page::run),
    ("machines", machines::run),
    ("kubernetes", kubernetes::run),
];

/// One measurement, beside its target.
struct Measurement {
    what: String,
    measured: String,
    target: String,
    holds: bool,
}

impl Measurement {
    fn at_most(what: impl Display, value: f64, limit: f64, unit: &str) -> Self {
        Self {
            what: what.to_string(),
            measured: format!("{value:.2}{unit}"),
            target: format!("at most {limit}{unit}"),
            holds: value <= limit,
        }
    }

    fn at_least(what: impl Display, value: f64, limit: f64, unit: &str) -> Self {
        Self {
            target: format!("at least {limit}{unit}"),
            holds: value >= limit,
            ..Self::at_most(what, value, limit, unit)
        }
    }

    fn with_note(mut self, note: impl Display) -> Self {
        self.measured = format!("{} ({note})", self.measured);
        self
    }
}

/// Prints a Markdown table, as in `docs/performance.md`.
fn main() -> Result<()> {
    let (root, filter) = (&xtask::root()?, Vec::from_iter(std::env::args().skip(1)));
    let st = match std::env::var_os("ST_BENCH_PROGRAM") {
        Some(program) => program.into(),
        None => {
            Shell::new(root).run("cargo", ["build", "--release", "--package", "st-cli"])?;
            std::env::current_exe()?.with_file_name("../../release/st")
        }
    };
    let st = st.canonicalize()?;
    println!("| Work | Measured | Target | Holds |\n|---|---|---|---|");
    for (name, bench) in BENCHES {
        if filter.is_empty() || filter.iter().any(|wanted| name.contains(wanted.as_str())) {
            for Measurement {
                what,
                measured,
                target,
                holds,
            } in bench(&Harness::new(root, &st)?)?
            {
                println!(
                    "| {what} | {measured} | {target} | {} |",
                    if holds { "yes" } else { "NO" }
                );
            }
        }
    }
    Ok(())
}
