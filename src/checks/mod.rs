//! Decides whether sequences of commands hold at a commit.
//!
//! A sequence *holds* if its commands pass, in order, in a fresh clone of the commit with `copy` and `setup` applied
//! and nothing else running. Stage A, the gate, `verify` and `check --baseline` all ask [`run_checks`]. Its shortcuts
//! save time and never change the answer.

mod flaky;
mod results;
mod runner;
mod sequence;

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use results::{Outcome, Results};
pub use runner::run_checks;
pub use sequence::rewrite;

use crate::model::{Chain, CommitId, Shell};

/// A sequence of commands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub chain: Chain,
    /// For each command.
    pub timeout: Duration,
}

impl Check {
    /// The part that agents and other hosts may know of.
    pub fn without_held_out(&self) -> Self {
        let mut visible = self.clone();
        visible.chain.commands.retain(|it| !it.is_held_out());
        visible
    }
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// How many sequences may run at once.
    pub lanes: usize,
    /// How often in a row a command must fail before it has failed. One known to be flaky gets more.
    pub runs_to_fail: usize,
    pub stop: Stop,
    /// The commit without the changes that are being judged, if there are any.
    pub base: Option<&'a CommitId>,
    /// Commands that these changes have failed before. One pass could be luck, so each must pass several times.
    pub suspected: &'a [Shell],
    /// This is a step in the search for the change that broke a batch, so a hang gets less time.
    pub is_search: bool,
    /// The plan's `checks` count as passed only where they passed outside Stage A, so that each batch runs them.
    pub is_stage_a: bool,
    /// One log for everything, in place of one for each failure.
    pub log: Option<&'a Path>,
    /// Is told of each command as it starts.
    pub on_start: &'a (dyn Fn(&Shell) + Sync),
}

/// What a failure stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Everything,
    ItsSequence,
    Nothing,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            lanes: 1,
            runs_to_fail: 1,
            stop: Stop::ItsSequence,
            base: None,
            suspected: &[],
            is_search: false,
            is_stage_a: false,
            log: None,
            on_start: &|_| (),
        }
    }
}
