//! `st attention approve`.

use super::AnswerArgs;
use crate::commands::prelude::*;

/// Approve the work that a human gate asks about
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  st attention approve shop/sign-off:3fa9c1d2 --as person/finance"
)]
pub(crate) struct Args {
    #[command(flatten)]
    answer: AnswerArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    args.answer.give(true, project, ui)
}
