//! Finds the unit that broke a batch, with only the commands that failed.

use super::queue::Gate;
use super::turns::Subject;
use super::{Halt, Scheduler};
use crate::model::{BrokenChain, Chain, Event, Failure, GatePurpose};

/// Lengths are of prefixes of the batch: 0 is the target alone.
pub(super) struct Bisection {
    /// None once they have proved too few to show the failure: then each probe runs everything.
    chains: Option<Vec<Chain>>,
    good: usize,
    bad: usize,
    /// What fails at `bad`.
    broken: Vec<BrokenChain>,
    probe: Probe,
}

#[derive(Clone, Copy)]
enum Probe {
    /// Rules out a target that is red by itself.
    Target,
    Middle(usize),
    /// Rules out a flaky command, before the unit at `bad` is blamed.
    Suspect,
    /// Rules out a failure that needs the steps of other contracts, before a command is called flaky.
    Everything,
}

const MOST_INCONCLUSIVE: u32 = 3;

impl Bisection {
    /// A length between `good` and `bad` that halves the units which changed something that the failing command read.
    fn next_length(&self) -> usize {
        let suspects = self
            .broken
            .first()
            .and_then(|broken| broken.suspects.as_ref());
        let mut suspects = suspects.cloned().unwrap_or_default();
        suspects.retain(|position| (self.good..self.bad).contains(position));
        match suspects[..] {
            [] => self.good + (self.bad - self.good) / 2,
            [only] if only == self.good => only + 1,
            _ => suspects[suspects.len() / 2],
        }
    }
}

impl Scheduler {
    pub(super) fn begin_bisection(&mut self, broken: Vec<BrokenChain>) {
        let chains = Some(broken.iter().map(|broken| broken.chain.clone()).collect());
        self.probe(Bisection {
            chains,
            good: 0,
            bad: self.queue.batch.len(),
            broken,
            probe: Probe::Target,
        });
    }

    /// Takes the answer to the last probe: what failed, if anything.
    pub(super) fn bisect(&mut self, mut bisection: Bisection, broken: Vec<BrokenChain>) {
        match (bisection.probe, broken.first()) {
            (Probe::Target, None) if bisection.bad == 0 => {
                return self.call_flaky(&bisection.broken);
            }
            (Probe::Target, None) => {}
            (Probe::Target, Some(BrokenChain { failed, .. })) => {
                let reason = format!(
                    "the target fails by itself at {}: {failed}",
                    self.target.short()
                );
                return self.halt(Halt::Freeze, reason);
            }
            (Probe::Middle(length), None) => bisection.good = length,
            (Probe::Middle(length), Some(_)) => {
                (bisection.bad, bisection.broken) = (length, broken)
            }
            (Probe::Suspect, None) if bisection.chains.is_some() => {
                let bad = self.queue.batch.len();
                return self.probe(Bisection {
                    chains: None,
                    good: 0,
                    bad,
                    probe: Probe::Everything,
                    ..bisection
                });
            }
            (Probe::Suspect | Probe::Everything, None) => {
                return self.call_flaky(&bisection.broken);
            }
            (Probe::Everything, Some(_)) => {
                return self.probe(Bisection {
                    broken,
                    probe: Probe::Target,
                    ..bisection
                });
            }
            (Probe::Suspect, Some(_)) => return self.blame(bisection.bad - 1, broken),
        }
        bisection.probe = match bisection.bad - bisection.good {
            0 | 1 => Probe::Suspect,
            _ => Probe::Middle(bisection.next_length()),
        };
        self.probe(bisection);
    }

    fn probe(&mut self, bisection: Bisection) {
        let (length, doubt_failures) = match bisection.probe {
            Probe::Target => (0, true),
            Probe::Middle(length) => (length, false),
            Probe::Suspect | Probe::Everything => (bisection.bad, true),
        };
        self.order_gate(
            GatePurpose::Bisect,
            length,
            bisection.chains.clone(),
            doubt_failures,
        );
        self.queue.gate = Gate::Bisecting(bisection);
    }

    fn call_flaky(&mut self, broken: &[BrokenChain]) {
        self.step
            .events
            .extend(broken.iter().map(|broken| Event::Flaky {
                command: broken.failed.command.clone(),
            }));
        self.queue.inconclusive_bisections += 1;
        if let Some(broken) = broken
            .first()
            .filter(|_| self.queue.inconclusive_bisections >= MOST_INCONCLUSIVE)
        {
            self.halt(
                Halt::Freeze,
                format!(
                    "{} at the gate again and again, with no unit to blame",
                    broken.failed
                ),
            );
        }
    }

    fn blame(&mut self, position: usize, broken: Vec<BrokenChain>) {
        let (Some(&unit), Some(first)) = (self.queue.batch.get(position), broken.first().cloned())
        else {
            return;
        };
        self.queue.cleared = (position > 0).then_some(position);
        // If nothing has come before it since its worker started, a free redo would only end the same way.
        let was_overtaken =
            position > 0 || self.units[unit].started_on.as_ref() != Some(&self.target);
        let is_clash = first.is_clash && was_overtaken;
        if is_clash {
            self.units[unit].progress.clashed = true;
            self.turns.lost(Subject::Gate);
        }
        let extra = &mut self.units[unit].progress.extra_commands;
        for BrokenChain { chain, .. } in broken {
            if chain.owner.as_ref() != Some(&self.spec.units[unit].id) && !extra.contains(&chain) {
                extra.push(chain);
            }
        }
        let BrokenChain {
            chain,
            failed,
            outside_outputs,
            ..
        } = first;
        self.send_back(
            position,
            Failure::Gate {
                failed,
                owner: chain.owner,
                outside_outputs,
            },
            !is_clash,
        );
    }
}
