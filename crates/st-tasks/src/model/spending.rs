//! What agents and judges have used, and what that costs. Prices are applied when the figures are read, so one
//! that the user adds later covers what came before.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use st_agents::{Host, Tokens};

use super::task::Task;
use super::worker::Activity;

/// What one model has used, in one or more launches or for a judge. Part of the format on disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Use {
    /// None for a judge.
    pub agent: Option<String>,
    pub model: Option<String>,
    pub tokens: Tokens,
    /// As the CLI reported it.
    pub cost: Option<u64>,
    /// The CLI keeps to a budget in dollars by itself, and reports its cost with its answer.
    pub is_cost_due: bool,
    /// The agent reports no tokens.
    pub is_uncounted: bool,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Price {
    input: Rate,
    output: Rate,
    /// By default, that of other input.
    cached: Option<Rate>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Rate(f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        let is_price = rate.is_finite() && rate >= 0.0;
        is_price
            .then_some(Self(rate))
            .ok_or("a price is dollars for a million tokens, from 0 up")
    }
}

/// By the name of a model, or of an agent for all its models.
pub(crate) type Prices = BTreeMap<String, Price>;

impl Use {
    fn priced(&self, prices: &Prices) -> Option<u64> {
        let model = self.model.as_deref();
        let names = [
            model,
            model.and_then(|it| it.rsplit('/').next()),
            self.agent.as_deref(),
        ];
        let price = names
            .into_iter()
            .flatten()
            .find_map(|name| prices.get(name))?;
        let Tokens {
            input,
            output,
            cached,
        } = self.tokens;
        let parts = [
            (input, price.input),
            (output, price.output),
            (cached, price.cached.unwrap_or(price.input)),
        ];
        Some(
            parts
                .iter()
                .map(|(count, rate)| *count as f64 * rate.0)
                .sum::<f64>()
                .round() as u64,
        )
    }
}

/// A sum of uses, with what it leaves out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spent {
    pub tokens: Tokens,
    /// The judges' part of that.
    pub judge_tokens: u64,
    /// In millionths of a dollar.
    pub cost: u64,
    pub lacks_tokens: bool,
    pub lacks_cost: bool,
    /// A model whose cost nobody will tell.
    pub unpriced: Option<String>,
}

impl Spent {
    fn of(used: &Use, prices: &Prices) -> Self {
        let total = used.tokens.total();
        let cost = used
            .cost
            .or_else(|| used.priced(prices))
            .or((total == 0).then_some(0));
        let name = used.model.as_ref().or(used.agent.as_ref());
        Self {
            tokens: used.tokens,
            judge_tokens: if used.agent.is_none() { total } else { 0 },
            cost: cost.unwrap_or_default(),
            lacks_tokens: used.is_uncounted,
            lacks_cost: cost.is_none() || (used.is_uncounted && used.cost.is_none()),
            unpriced: name
                .filter(|_| cost.is_none() && !used.is_cost_due)
                .cloned(),
        }
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.judge_tokens = self.judge_tokens.saturating_add(other.judge_tokens);
        self.cost = self.cost.saturating_add(other.cost);
        self.lacks_tokens |= other.lacks_tokens;
        self.lacks_cost |= other.lacks_cost;
        self.unpriced = self.unpriced.take().or(other.unpriced);
    }
}

impl Activity {
    /// Keeps one entry for each model, however often it is launched.
    pub(crate) fn add_use(&mut self, new: Use) {
        let kind = |it: &Use| Use {
            tokens: Tokens::default(),
            cost: it.cost.map(|_| 0),
            ..it.clone()
        };
        match self.uses.iter_mut().find(|it| kind(it) == kind(&new)) {
            Some(known) => {
                known.tokens += new.tokens;
                known.cost = known.cost.zip(new.cost).map(|(a, b)| a.saturating_add(b));
            }
            None => self.uses.push(new),
        }
    }

    /// Takes on what a task that is to be removed has used, so that budgets still count it.
    pub(crate) fn inherit_uses(&mut self, other: &Self) {
        for used in other.uses.iter().cloned().chain(other.current_use()) {
            self.add_use(used);
        }
        self.earlier_tokens += other.tokens();
    }

    fn current_use(&self) -> Option<Use> {
        Some(Use {
            tokens: self.launch_tokens,
            ..self.launch_use.clone()?
        })
    }
}

impl Task {
    /// The model that its agent is asked to use. An agent that has taken over from another keeps its own default.
    pub(crate) fn model(&self) -> Option<String> {
        let of_seat = || self.own_seat()?.model.clone();
        self.spec
            .model
            .clone()
            .or_else(of_seat)
            .filter(|_| self.has_first_agent())
    }

    pub(crate) fn effort(&self) -> Option<String> {
        self.own_seat()?
            .effort
            .clone()
            .filter(|_| self.has_first_agent())
    }

    /// A fan's worker has only the one that it was dealt, and does not occupy it.
    fn own_seat(&self) -> Option<&super::Seat> {
        let mut seats = self.spec.seats().iter();
        seats.find(|it| self.spec.member.is_some() || Some(&*it.subject) == self.seat())
    }

    fn has_first_agent(&self) -> bool {
        let agent = self.worker.as_ref().and_then(|it| it.agent.as_ref());
        agent.is_some_and(|it| !it.is_fallback)
    }

    /// Closes the count of the latest launch, and opens one for the next.
    pub(crate) fn count_new_launch(&mut self) -> super::Result<()> {
        let model = self.model();
        let worker = self.worker_mut()?;
        let agent = &worker.agent()?.agent;
        let next = (!agent.runs_script()).then(|| Use {
            agent: Some(agent.name().to_owned()),
            model,
            is_cost_due: agent.limits_own_cost() && worker.host == Host::Headless,
            is_uncounted: !agent.has_sessions() || agent.speaks_acp(),
            ..Use::default()
        });
        let activity = &mut worker.activity;
        if let Some(ended) = activity.current_use() {
            activity.add_use(ended);
        }
        (activity.earlier_tokens, activity.launch_tokens) = (activity.tokens(), Tokens::default());
        activity.launch_use = next;
        Ok(())
    }

    /// What its agents and judges have used. A fan's workers are tasks of their own.
    pub(crate) fn spent(&self, prices: &Prices) -> Spent {
        let (mut spent, Some(worker)) = (Spent::default(), &self.worker) else {
            return Spent::default();
        };
        let (activity, current) = (&worker.activity, worker.activity.current_use());
        let mut counted = Tokens::default();
        for used in activity.uses.iter().chain(&current) {
            spent += Spent::of(used, prices);
            counted += used
                .agent
                .as_ref()
                .map_or_else(Tokens::default, |_| used.tokens);
        }
        // The first release kept only the total, and an adopted agent reports nothing.
        let (all, agent) = (activity.tokens(), worker.agent.as_ref().map(|it| &it.agent));
        let is_unrecorded = worker.adopted.is_some()
            || (activity.launch > 0
                && current.is_none()
                && agent.is_some_and(|it| !it.runs_script()));
        if all.total() > counted.total() || is_unrecorded {
            let rest = Use {
                agent: agent.map(|it| it.name().to_owned()),
                model: self.model(),
                tokens: Tokens {
                    input: all.input.saturating_sub(counted.input),
                    output: all.output.saturating_sub(counted.output),
                    cached: all.cached.saturating_sub(counted.cached),
                },
                is_uncounted: all.total() == 0,
                ..Use::default()
            };
            spent += Spent::of(&rest, prices);
        }
        // A model that has answered has used something, whatever its server says.
        if all.total() == 0
            && self.attempt.said.is_some()
            && self.attempt.ended.is_some()
            && worker.has_sessions()
        {
            (spent.lacks_tokens, spent.lacks_cost) = (true, true);
        }
        spent
    }
}
