use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// What agents used, for one run or summed over many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Input that the provider's cache did not serve, cache writes included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// The sum of the known costs.
    pub cost_usd: f64,
    /// Agent runs whose cost is unknown, and so missing from `cost_usd`.
    pub unpriced_runs: u32,
}

/// What runs that did not report their usage are taken to have used. It counts only towards the limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Assumed {
    pub dollars: Estimate,
    pub tokens: Estimate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Estimate {
    pub amount: f64,
    pub runs: usize,
}

/// All that earlier runs have used of the limits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub reported: Usage,
    pub assumed: Assumed,
}

impl Usage {
    /// One agent run of which nothing is known.
    pub const UNKNOWN: Self = Self {
        input_tokens: 0,
        cached_tokens: 0,
        output_tokens: 0,
        cost_usd: 0.0,
        unpriced_runs: 1,
    };

    pub fn tokens(&self) -> u64 {
        self.input_tokens
            .saturating_add(self.cached_tokens)
            .saturating_add(self.output_tokens)
    }

    /// What `factor` times as much work would use. If some of this cost is unknown, so is some of that.
    pub fn scaled(&self, factor: f64) -> Self {
        let scaled = |tokens: u64| (tokens as f64 * factor) as u64;
        Self {
            input_tokens: scaled(self.input_tokens),
            cached_tokens: scaled(self.cached_tokens),
            output_tokens: scaled(self.output_tokens),
            cost_usd: self.cost_usd * factor,
            unpriced_runs: self.unpriced_runs,
        }
    }

    pub fn cost_complete(&self) -> bool {
        self.unpriced_runs == 0
    }

    /// The part of all input that came from the provider's cache.
    pub fn cached_share(&self) -> Option<f64> {
        let input = self.input_tokens.saturating_add(self.cached_tokens);
        (input > 0).then(|| self.cached_tokens as f64 / input as f64)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd += other.cost_usd;
        self.unpriced_runs = self.unpriced_runs.saturating_add(other.unpriced_runs);
    }
}
