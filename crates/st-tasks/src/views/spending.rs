//! Tokens and cost, with what is unknown kept apart from what is zero.

use serde::Serialize;
use st_agents::Tokens;

use crate::model::{DOLLAR, Spent};

/// What agents and judges have used.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Spending {
    /// The tokens that are known. `None` if some were used, and none are.
    pub tokens: Option<Tokens>,
    /// How many of those were the judges'.
    pub judge_tokens: u64,
    /// Whether no more were used than that.
    pub tokens_complete: bool,
    /// The cost that is known, in US dollars. `None` if there was some, and none is.
    pub cost_usd: Option<f64>,
    /// Whether it cost no more than that.
    pub cost_complete: bool,
}

impl Spending {
    pub(super) fn of(spent: &Spent) -> Self {
        Self {
            tokens: Some(spent.tokens).filter(|it| it.total() > 0 || !spent.lacks_tokens),
            judge_tokens: spent.judge_tokens,
            tokens_complete: !spent.lacks_tokens,
            cost_usd: Some(spent.cost as f64 / DOLLAR)
                .filter(|_| spent.cost > 0 || !spent.lacks_cost),
            cost_complete: !spent.lacks_cost,
        }
    }
}
