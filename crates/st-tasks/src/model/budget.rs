//! A limit on tokens or dollars, as users write it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::spending::Spent;
use super::text::cut;

/// Money is counted in millionths of a US dollar.
pub(crate) const DOLLAR: f64 = 1e6;

const LARGEST: f64 = 1e15;

/// How much may be spent: tokens like `500k` or `2M`, US dollars like `5usd`, or `none`.
///
/// ```
/// use st_tasks::Budget;
///
/// assert_eq!("2000k".parse::<Budget>()?.to_string(), "2M");
/// assert_eq!("$0.50".parse::<Budget>()?.to_string(), "0.5usd");
/// # Ok::<(), st_tasks::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "String")]
pub struct Budget(Amount);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Amount {
    Unlimited,
    Tokens(u64),
    Dollars(u64),
}

impl Budget {
    pub(crate) fn is_unlimited(self) -> bool {
        self.0 == Amount::Unlimited
    }

    /// What is left of it, if it is in dollars.
    pub(crate) fn dollars_left(self, spent: &Spent) -> Option<u64> {
        match self.0 {
            Amount::Dollars(limit) => Some(limit.saturating_sub(spent.cost)),
            Amount::Tokens(_) | Amount::Unlimited => None,
        }
    }

    /// If it is used up: how much was spent, in words, and a round budget that leaves about as much again.
    pub(crate) fn used_up_by(self, spent: &Spent) -> Option<(String, Self)> {
        let raise = |used: u64| {
            let unit = 10_u64.pow(used.max(1).ilog10());
            used.saturating_mul(2).div_ceil(unit).saturating_mul(unit)
        };
        match (self.0, spent.tokens.total()) {
            (Amount::Tokens(limit), used) if used >= limit => {
                Some((format!("{used} tokens"), Self(Amount::Tokens(raise(used)))))
            }
            (Amount::Dollars(limit), _) if spent.cost >= limit => Some((
                Self(Amount::Dollars(spent.cost)).to_string(),
                Self(Amount::Dollars(raise(spent.cost))),
            )),
            _ => None,
        }
    }
}

impl FromStr for Budget {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let text = given.trim().to_lowercase().replace('_', "");
        if text == "none" {
            return Ok(Self(Amount::Unlimited));
        }
        let dollars = text.strip_suffix("usd").or(text.strip_prefix('$'));
        let units = [("k", 1e3), ("m", 1e6), ("b", 1e9)];
        let scaled = units
            .into_iter()
            .find_map(|(unit, size)| Some((text.strip_suffix(unit)?, size)));
        let (number, size) = dollars
            .map(|it| (it, DOLLAR))
            .or(scaled)
            .unwrap_or((&text, 1.0));
        // A bare `2.50` is more likely to mean dollars than half a token.
        let number = number
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|it| size > 1.0 || it.fract() == 0.0);
        match number
            .map(|it| (it * size).round())
            .filter(|it| (1.0..=LARGEST).contains(it))
        {
            Some(amount) if dollars.is_some() => Ok(Self(Amount::Dollars(amount as u64))),
            Some(amount) => Ok(Self(Amount::Tokens(amount as u64))),
            None => Err(Error::unusable(
                &format!("the budget {:?}", cut(given, 40)),
                "write tokens like 500k or 2M, dollars like 5usd, or none",
            )),
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Amount::Unlimited => f.write_str("none"),
            Amount::Dollars(amount) => write!(f, "{}usd", amount as f64 / DOLLAR),
            Amount::Tokens(count) if count % 1_000_000 == 0 => write!(f, "{}M", count / 1_000_000),
            Amount::Tokens(count) if count % 1_000 == 0 => write!(f, "{}k", count / 1_000),
            Amount::Tokens(count) => write!(f, "{count}"),
        }
    }
}

/// A budget in a file, where a number of tokens needs no quotes.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a budget like \"2M\" or \"5usd\"")]
enum Written {
    Tokens(u64),
    Text(String),
}

impl TryFrom<Written> for Budget {
    type Error = Error;

    fn try_from(written: Written) -> Result<Self> {
        match written {
            Written::Tokens(count) => count.to_string().parse(),
            Written::Text(text) => text.parse(),
        }
    }
}

impl From<Budget> for String {
    fn from(budget: Budget) -> Self {
        budget.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_is_read_or_refused() {
        for (given, shown) in [
            ("1.5M", "1500k"),
            ("2_000", "2k"),
            (" 5 USD", "5usd"),
            ("999", "999"),
            ("None", "none"),
        ] {
            assert_eq!(given.parse::<Budget>().unwrap().to_string(), shown);
        }
        for given in [
            "",
            "0",
            "-1k",
            "2.50",
            "5eur",
            "usd",
            "NaNusd",
            "infk",
            "1e30",
            "0.0000001usd",
        ] {
            assert!(given.parse::<Budget>().is_err(), "{given}");
        }
    }
}
