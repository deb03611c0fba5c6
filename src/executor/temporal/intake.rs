//! Turns a delivery into this machine's own facts. Of a host's commit, only the files are taken.

use super::hosts::Hosts;
use super::messages::{Checked, Delivery, Order, logs_of};
use super::queue::Receipt;
use crate::executor::{Error, Result, Returned};
use crate::git::Merged;
use crate::model::{Chain, CommandFailure, CommitId, Failure, ProviderFault, Stage, Usage};
use crate::stages::{self, WorkEnding, WorkRequest, Worked};
use crate::workspace::Workspace;

/// A host's word on Stage A's commands. It spares running them here before review; the gate still does.
pub struct Delivered {
    pub host: String,
    pub commit: CommitId,
    pub chains: Vec<Chain>,
    pub failure: Option<Failure>,
}

impl Hosts {
    /// `request` and `base` are this run's. The order may be an earlier run's.
    pub(super) fn take_in(
        &self,
        workspace: &mut Workspace,
        request: &WorkRequest,
        base: &CommitId,
        order: &Order,
        receipt: &Receipt,
    ) -> Result<Returned> {
        let (context, task, host) = (
            workspace.context.clone(),
            &request.task,
            receipt.last.host(),
        );
        let Delivery {
            worked,
            checked,
            flaky,
            child_time,
        } = self.post.letter(&receipt.delivery)?;
        if !is_possible(&worked, order) {
            let message = format!(
                "{host} returned a result for {} that no worker can have",
                task.unit
            );
            return Err(Error::refused(
                message,
                "check that host, and stop its `fanout worker`",
            ));
        }
        for (name, path) in logs_of(&context.logs, task) {
            self.post.unpack(&receipt.delivery, name, &path)?;
        }
        workspace.child_time += child_time;
        let was_ordered = |command: &_| {
            order
                .checks
                .iter()
                .any(|check| check.chain.commands.contains(command))
        };
        workspace
            .flaky
            .extend(flaky.into_iter().filter(|command| was_ordered(command)));

        let keep = |base, tree| {
            stages::keep(
                &context.repo,
                &context.settings.plan,
                &task.unit,
                task.r#try,
                base,
                tree,
            )
        };
        let mut change = worked
            .change
            .map(|change| keep(order.base(), context.repo.tree_of(&change.commit)?))
            .transpose()?;
        // Work to another contract is only something for the next worker to go on from.
        let mut ending = if order.asks_for(request) {
            name_host(worked.ending, &host)
        } else {
            WorkEnding::Cancelled
        };
        let base_still_holds = order
            .built_on
            .iter()
            .all(|change| request.stack.contains(change))
            && context
                .repo
                .contains(&request.target, &order.request.target)?;
        match (&ending, &change) {
            (WorkEnding::Finished, Some(made)) if !base_still_holds => match context
                .repo
                .replay_sharing(made, base, &|path| {
                    request.self_check.scope.rules().is_shared(path)
                })? {
                Merged::Clean(tree) => change = Some(keep(base, tree)?),
                Merged::Conflict(paths) => ending = WorkEnding::Failed(Failure::Conflict { paths }),
            },
            (WorkEnding::Finished, Some(made)) if !matches!(checked, Checked::NotRun) => {
                // The path that the host gave must not be followed here.
                let log = Some(context.logs.stage(&task.unit, task.r#try, Stage::Check))
                    .filter(|log| log.exists());
                let failure = match checked {
                    Checked::Failed(failed) => Some(Failure::Acceptance {
                        failed: CommandFailure { log, ..failed },
                    }),
                    _ => None,
                };
                let chains = order
                    .checks
                    .iter()
                    .map(|check| check.chain.clone())
                    .collect();
                let verdict = Delivered {
                    host: host.clone(),
                    commit: made.commit.clone(),
                    chains,
                    failure,
                };
                self.verdicts.lock().insert(task.unit.clone(), verdict);
            }
            _ => {}
        }

        // Agents on hosts that were lost have spent something too.
        let lost = Usage {
            unpriced_runs: receipt.last.runs.saturating_sub(1),
            ..Usage::default()
        };
        let usage = worked.usage.map(|mut usage| {
            usage += lost;
            usage
        });
        Ok(Returned {
            worked: Worked {
                ending,
                change,
                usage,
                skills: worked.skills,
            },
            host: Some(host),
        })
    }
}

/// Whether `stages::work` can end so. Some other endings would cost no attempt, and so could repeat for ever.
fn is_possible(
    Worked {
        ending,
        change,
        usage,
        ..
    }: &Worked,
    order: &Order,
) -> bool {
    usage.is_none_or(|usage| usage.cost_usd >= 0.0)
        && match ending {
            WorkEnding::Finished => change.is_some(),
            WorkEnding::Failed(failure) => {
                matches!(
                    failure,
                    Failure::Worker { .. } | Failure::GaveUp { .. } | Failure::Scope { .. }
                ) || (order.request.must_change && matches!(failure, Failure::NoChange { .. }))
            }
            WorkEnding::NoBase => !order.request.stack.is_empty(),
            WorkEnding::Provider(_) | WorkEnding::Cancelled => true,
        }
}

/// Each host has its own log-in, so the user must learn which one is at fault.
fn name_host(mut ending: WorkEnding, host: &str) -> WorkEnding {
    if let WorkEnding::Provider(
        ProviderFault::Dead { message } | ProviderFault::Limited { message, .. },
    ) = &mut ending
    {
        *message = format!("on {host}: {message}");
    }
    ending
}
