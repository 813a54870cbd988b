//! `st attention reject`.

use super::AnswerArgs;
use crate::commands::prelude::*;

/// Reject the work that a human gate asks about
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  st attention reject shop/sign-off:3fa9c1d2 --as person/finance --reason 'The totals are wrong.'"
)]
pub(crate) struct Args {
    #[command(flatten)]
    answer: AnswerArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    args.answer.give(false, project, ui)
}
