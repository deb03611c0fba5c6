//! Keeps runs within `limits.cost_usd` and `limits.tokens`.
//!
//! What a run has used is known here only when it ends, and not always if it is killed. So each run in flight holds
//! what its kind has used on average, and one that never tells is taken to have been the most expensive.

use std::collections::BTreeMap;

use super::Spec;
use crate::model::text::count;
use crate::model::{AgentName, Assumed, Estimate, Spent, Stage, Usage};

/// Runs of one agent in one stage use about the same.
pub(super) type Kind = (AgentName, Stage);

pub(super) struct Budget {
    dollars: Meter,
    tokens: Meter,
    in_flight: BTreeMap<Kind, u32>,
    /// Of the runs that told both.
    priced_dollars: f64,
    priced_tokens: f64,
}

#[derive(Default)]
struct Meter {
    limit: Option<f64>,
    spent: f64,
    /// What the runs that did not tell are taken to have used beyond `spent`.
    assumed: Estimate,
    /// What a run is taken to use until one of its kind has told.
    guess: f64,
    known: BTreeMap<Kind, Known>,
}

#[derive(Default)]
struct Known {
    runs: u32,
    sum: f64,
    most: f64,
}

impl Budget {
    pub fn new(spec: &Spec, Spent { reported, assumed }: Spent) -> Self {
        let meter = |limit, spent, assumed, guess| Meter {
            limit,
            spent,
            assumed,
            guess,
            ..Meter::default()
        };
        let token_limit = spec.token_limit.map(|limit| limit as f64);
        Self {
            dollars: meter(spec.cost_limit, reported.cost_usd, assumed.dollars, 5.0),
            tokens: meter(token_limit, reported.tokens() as f64, assumed.tokens, 2e6),
            in_flight: BTreeMap::new(),
            priced_dollars: 0.0,
            priced_tokens: 0.0,
        }
    }

    /// Whether another run fits beside those in flight, and beside the reviews of `unreviewed` units. With nothing
    /// beside it, it fits as long as anything is left.
    pub fn has_room_for(&self, kind: &Kind, unreviewed: usize) -> bool {
        [&self.dollars, &self.tokens].iter().all(|meter| {
            let reviews = meter
                .known
                .keys()
                .filter(|(_, stage)| *stage == Stage::Review);
            let review: f64 = reviews.map(|kind| meter.expected(kind)).sum();
            let needed = match self.is_idle() && unreviewed == 0 {
                true => 0.0,
                false => self.held(meter) + meter.expected(kind) + review * unreviewed as f64,
            };
            meter.left().is_none_or(|left| left > needed)
        })
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.values().all(|runs| *runs == 0)
    }

    /// What the next run may spend.
    pub fn budget_usd(&self) -> Option<f64> {
        self.dollars
            .left()
            .map(|left| left - self.held(&self.dollars))
    }

    pub fn started(&mut self, kind: Kind) {
        *self.in_flight.entry(kind).or_default() += 1;
    }

    pub fn ended(&mut self, kind: Kind, usage: Usage) {
        self.in_flight
            .entry(kind.clone())
            .and_modify(|runs| *runs = runs.saturating_sub(1));
        let dollars = usage.cost_usd;
        let tokens = usage.tokens() as f64;
        if usage.cost_complete() {
            self.priced_dollars += dollars;
            self.priced_tokens += tokens;
            // A run that the provider refused says nothing of the next.
            if tokens > 0.0 || dollars > 0.0 {
                self.dollars.learn(kind.clone(), dollars);
            }
        } else {
            self.dollars.assume(
                &kind,
                dollars,
                tokens * self.priced_dollars / self.priced_tokens.max(1.0),
            );
        }
        if tokens > 0.0 {
            self.tokens.learn(kind, tokens);
        } else if !usage.cost_complete() {
            self.tokens.assume(&kind, 0.0, 0.0);
        }
    }

    pub fn assumed(&self) -> Assumed {
        Assumed {
            dollars: self.dollars.assumed,
            tokens: self.tokens.assumed,
        }
    }

    /// Says which limit is reached, if one is.
    pub fn exhausted(&self) -> Option<String> {
        let dollars = self
            .dollars
            .exhausted("cost_usd", |amount| format!("${amount:.2}"));
        dollars.or_else(|| {
            self.tokens
                .exhausted("tokens", |amount| format!("{amount:.0} tokens"))
        })
    }

    fn held(&self, meter: &Meter) -> f64 {
        self.in_flight
            .iter()
            .map(|(kind, runs)| f64::from(*runs) * meter.expected(kind))
            .sum()
    }
}

impl Meter {
    fn left(&self) -> Option<f64> {
        self.limit
            .map(|limit| limit - self.spent - self.assumed.amount)
    }

    fn expected(&self, kind: &Kind) -> f64 {
        self.known
            .get(kind)
            .map_or(self.guess, |known| known.sum / f64::from(known.runs))
    }

    fn learn(&mut self, kind: Kind, used: f64) {
        let known = self.known.entry(kind).or_default();
        known.runs += 1;
        known.sum += used;
        known.most = known.most.max(used);
        self.spent += used;
    }

    /// A run has told of `used`, which is not all, and other signs point to `likely`.
    fn assume(&mut self, kind: &Kind, used: f64, likely: f64) {
        let largest = self.known.get(kind).map_or(self.guess, |known| known.most);
        self.spent += used;
        // With no limit, an agent need not have prices, and a guess for each of its runs would stop the first run with one.
        if self.limit.is_some() {
            self.assumed.amount += (largest.max(likely) - used).max(0.0);
            self.assumed.runs = self.assumed.runs.saturating_add(1);
        }
    }

    fn exhausted(&self, key: &str, words: impl Fn(f64) -> String) -> Option<String> {
        let limit = self.limit.filter(|_| self.left() <= Some(0.0))?;
        let reached = format!("limits.{key} is {limit}, with {} spent", words(self.spent));
        if self.spent >= limit {
            return Some(format!("{reached}; raise it to go on"));
        }
        let more = words(self.assumed.amount);
        let runs = count(self.assumed.runs, "run");
        Some(format!(
            "{reached} and about {more} more by {runs} that did not report it. \
             Raise it to go on, and `timeout` too if they ran out of time"
        ))
    }
}
