//! Recognizes failures that point at the contract, which another attempt could not fix.

use super::spec::UnitSpec;
use crate::model::{CommandFailure, Failure, Progress, Reason};
use crate::shell;

pub(super) struct ContractFault {
    /// What to tell the user if the unit is rejected.
    pub reason: Reason,
    /// Whether to reject it now, whatever attempts it has left.
    pub ends_unit: bool,
}

/// `progress` has `failure` counted, but still holds the failure before it.
pub(super) fn find(
    unit: &UnitSpec,
    progress: &Progress,
    failure: &Failure,
) -> Option<ContractFault> {
    let failed = failed_command(failure)?;
    let before = progress.failure.as_ref().and_then(failed_command);
    let is_repeat = progress.spent > 1 && before.is_some_and(|it| it.command == failed.command);
    let has_other_workers = unit.workers.len() > progress.spent as usize;

    if failed.code == Some(127)
        && let Some(missing) = shell::missing_program(failed.command.as_str(), &failed.output)
    {
        return Some(ContractFault {
            ends_unit: !missing.could_be_created || is_repeat && !has_other_workers,
            reason: Reason::MissingProgram {
                program: missing.name,
            },
        });
    }

    broken_contract(unit, progress, failed, is_repeat && !has_other_workers)
        .or_else(|| outside_outputs(progress, failure))
}

fn broken_contract(
    unit: &UnitSpec,
    progress: &Progress,
    failed: &CommandFailure,
    is_hopeless: bool,
) -> Option<ContractFault> {
    // These are the other contracts that the unit has broken at the gate.
    let chains = progress.extra_commands.iter();
    let mut others = chains.filter(|chain| {
        chain
            .commands
            .last()
            .is_some_and(|it| !unit.acceptance.contains(it))
    });
    let broken_again = others.clone().find(|chain| {
        chain.commands.contains(&failed.command) && !unit.acceptance.contains(&failed.command)
    });
    let chain = broken_again.or_else(|| others.next_back())?;
    Some(ContractFault {
        reason: Reason::BreaksContract {
            of: chain.owner.clone()?,
        },
        ends_unit: broken_again.is_some() && is_hopeless,
    })
}

/// Keeps what the gate found out, when the same command then fails in Stage A.
fn outside_outputs(progress: &Progress, failure: &Failure) -> Option<ContractFault> {
    match (progress.failure.as_ref()?, failure) {
        (
            Failure::Gate {
                failed: before,
                outside_outputs,
                ..
            },
            Failure::Acceptance { failed },
        ) if before.command == failed.command && !outside_outputs.is_empty() => {
            Some(ContractFault {
                reason: Reason::OutsideOutputs {
                    paths: outside_outputs.clone(),
                },
                ends_unit: false,
            })
        }
        _ => None,
    }
}

fn failed_command(failure: &Failure) -> Option<&CommandFailure> {
    match failure {
        Failure::Acceptance { failed } | Failure::Gate { failed, .. } => Some(failed),
        _ => None,
    }
}
