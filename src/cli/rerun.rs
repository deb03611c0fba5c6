use std::process::ExitCode;

use super::Context;
use super::context::PlanOption;
use super::run::{How, follow};
use crate::model::{AgentName, Cause, State};
use crate::run::{self, Options};
use crate::schedule::{Request, UnitIx};
use crate::state::{self, Error, Loaded, Result, Selection};

/// Give units fresh attempts under their contracts as they now read, then run what they blocked
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true), after_help = "\
Examples:
  fanout rerun upload-client                One unit, with the last attempt's evidence
  fanout rerun --rejected --worker codex    Everything rejected, by another agent
  fanout rerun --cause 3fa1c2               One group of failures, as `fanout status` names it")]
pub struct Args {
    /// Ids of units or contracts, or globs. A merged unit is redone only if its own id is given
    #[arg(value_name = "UNIT", group = "which")]
    units: Vec<String>,
    /// Every rejected unit; with UNIT, only the rejected among those
    #[arg(long, group = "which")]
    rejected: bool,
    /// The rejected units of one group in `fanout status`
    #[arg(long, value_name = "KEY", group = "which")]
    cause: Vec<String>,
    /// The merged units whose contracts have changed since
    #[arg(long, group = "which", conflicts_with_all = ["rejected", "cause"])]
    changed: bool,
    /// Use this agent in place of the plan's workers
    #[arg(long, value_name = "AGENT")]
    worker: Option<String>,
    #[command(flatten)]
    plan: PlanOption,
    #[command(flatten)]
    how: How,
}

pub fn run(mut args: Args, context: &Context) -> Result<ExitCode> {
    let (located, how) = (
        context.last_plan(args.plan.plan.as_deref())?,
        std::mem::take(&mut args.how),
    );
    let requests: run::Requests = Box::new(move |loaded| {
        let worker = args.worker.as_deref().map(AgentName::new);
        Ok(args
            .chosen(loaded)?
            .into_iter()
            .map(|unit| {
                (
                    unit,
                    Request::Rerun {
                        worker: worker.clone(),
                    },
                )
            })
            .collect())
    });
    let options = Options {
        selection: Selection::Requested { and_blocked: true },
        requests: Some(requests),
        ..Options::default()
    };
    follow(located, options, how, context)
}

impl Args {
    fn chosen(&self, Loaded { plan, progress, .. }: &Loaded) -> Result<Vec<UnitIx>> {
        let mut units = if self.units.is_empty() {
            (0..plan.units.len()).collect()
        } else {
            state::find_units(plan, &self.units)?
        };
        if self.changed {
            units.retain(|&unit| progress[unit].is_outdated(&plan.units[unit].hash));
            return Ok(units);
        }
        let only_rejected = self.rejected || !self.cause.is_empty();
        units.retain(|&unit| {
            let (id, progress) = (plan.units[unit].id.as_str(), &progress[unit]);
            let has_cause = |key: &String| {
                progress
                    .failure
                    .as_ref()
                    .is_some_and(|failure| Cause::of(failure).key() == *key)
            };
            match only_rejected {
                true => {
                    progress.state == State::Rejected
                        && (self.cause.is_empty() || self.cause.iter().any(has_cause))
                }
                // A glob over a migration must not pay for all that has landed, or is about to, a second time.
                false => {
                    progress.candidate.is_none() && !progress.state.is_done()
                        || self.units.iter().any(|name| name == id)
                }
            }
        });
        match units.is_empty() && !(self.rejected && self.cause.is_empty()) {
            true if only_rejected => Err(Error::refused(
                "no rejected unit has that cause",
                "`fanout status` lists the causes",
            )),
            true => Err(Error::refused(
                "those units have all landed or are about to",
                "to redo one all the same, give its own id",
            )),
            false => Ok(units),
        }
    }
}
