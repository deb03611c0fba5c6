//! The hosts, as the coordinator sees them: a way to have a unit worked on elsewhere.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::follow::Watch;
use super::intake::Delivered;
use super::messages::{BASE_REF, EVIDENCE, Order, Transport, fingerprint, log_in};
use super::orders::Orders;
use super::queue::Queue;
use crate::agent::prompt::Context;
use crate::checks::Check;
use crate::executor::{CheckedOnHost, Executor, Result, Returned};
use crate::git::Repo;
use crate::model::{
    AgentKind, AgentSpec, Cancel, Change, CommandLine, CommitId, PlanName, RepoPath, UnitId, Usage,
};
use crate::plan::Engine;
use crate::stages::{
    self, Assignment, StageContext, StageSettings, WorkEnding, WorkRequest, Worked,
};
use crate::workspace::Workspace;

pub struct Hosts {
    plan: PlanName,
    engine: Engine,
    queue: OnceLock<Queue>,
    pub(super) post: Transport,
    pub(super) orders: Orders,
    pub(super) watch: Mutex<Watch>,
    pub(super) verdicts: Mutex<HashMap<UnitId, Delivered>>,
    /// Orders whose refs on the remote can go.
    closed: Mutex<Vec<CommitId>>,
}

/// The remote lists all of its refs for every push, so they must not pile up.
const SWEEP_AFTER: usize = 32;

/// Uses no network. `settled` has, for each of the plan's units, the try up to which no order matters any more.
pub fn open_hosts(
    repo: Arc<Repo>,
    plan: &PlanName,
    engine: &Engine,
    settled: &HashMap<UnitId, u32>,
) -> Result<Arc<dyn Executor>> {
    Ok(Arc::new(Hosts {
        plan: plan.clone(),
        engine: engine.clone(),
        queue: OnceLock::new(),
        orders: Orders::load(repo.clone(), plan, settled)?,
        post: Transport::new(repo, &engine.remote, plan),
        watch: Mutex::default(),
        verdicts: Mutex::default(),
        closed: Mutex::default(),
    }))
}

impl Executor for Hosts {
    fn is_local(&self) -> bool {
        false
    }

    fn has_order(&self, unit: &UnitId) -> bool {
        self.orders.open_for(unit).is_some()
    }

    fn connect(&self, target: &CommitId) -> Result<()> {
        self.queue()?;
        self.post.send(target, BASE_REF)
    }

    /// Has a host run the worker, and then `checks`. If the unit has an open order, takes that up instead.
    fn work(
        &self,
        workspace: &mut Workspace,
        request: &WorkRequest,
        checks: &[Check],
        on_activity: &(dyn Fn(&str) + Sync),
    ) -> Result<Returned> {
        let Some(base) = workspace.context.stack(&request.target, &request.stack)? else {
            return Ok(Returned {
                worked: stages::NO_BASE,
                host: None,
            });
        };
        let unit = &request.task.unit;
        let earlier = self.earlier_order(unit)?;
        let is_earlier = earlier.is_some();
        let (id, order) = earlier.map_or_else(
            || self.write_order(&workspace.context, request, &base, checks),
            Ok,
        )?;
        let is_outdated = !order.asks_for(request);
        let at_once = Cancel::default();
        at_once.cancel();
        let receipt = match self.follow(
            &id,
            &order,
            if is_outdated {
                &at_once
            } else {
                &workspace.cancel
            },
            on_activity,
        ) {
            // What ended an earlier run's order may be long past, so the unit starts again.
            Err(_) if is_outdated || (is_earlier && !self.has_order(unit)) => {
                self.give_up(unit, &id)?;
                let worked = Worked {
                    ending: WorkEnding::Cancelled,
                    change: None,
                    usage: Some(Usage::UNKNOWN),
                    skills: Vec::new(),
                };
                return Ok(Returned { worked, host: None });
            }
            receipt => receipt?,
        };
        let returned = self.take_in(workspace, request, &base, &order, &receipt);
        match &returned {
            Ok(_) => self.orders.answered(unit),
            Err(_) => self.orders.give_up(unit)?,
        }
        let due = self.close(id);
        // What a failed sweep leaves is in nobody's way, and `discard_orders` tries again.
        if !due.is_empty() && self.post.send(&request.target, BASE_REF).is_ok() {
            let _ = self.post.sweep(&due);
        }
        returned
    }

    fn take_stage_a(
        &self,
        unit: &UnitId,
        commit: &CommitId,
        checks: &[Check],
    ) -> Option<CheckedOnHost> {
        let verdict = self.verdicts.lock().remove(unit)?;
        let same_checks = verdict
            .chains
            .iter()
            .eq(checks.iter().map(|check| &check.chain));
        (verdict.commit == *commit && same_checks).then_some(CheckedOnHost {
            host: verdict.host,
            failure: verdict.failure,
        })
    }

    fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.watch.lock().notes)
    }

    fn discard_orders(&self, settled: &HashMap<UnitId, u32>) -> Result<()> {
        let mut closed = std::mem::take(&mut *self.closed.lock());
        let mut entries = Vec::new();
        for (entry, is_under_way) in self.orders.settled(settled)? {
            if is_under_way {
                self.queue()?.cancel(&entry.1);
            }
            closed.push(entry.1.clone());
            entries.push(entry);
        }
        if !closed.is_empty() {
            self.post.sweep(&closed)?;
        }
        Ok(self.orders.forget(&entries)?)
    }
}

impl Hosts {
    pub(super) fn queue(&self) -> Result<&Queue> {
        match self.queue.get() {
            Some(queue) => Ok(queue),
            None => Queue::connect(&self.engine, &self.plan)
                .map(|queue| self.queue.get_or_init(|| queue)),
        }
    }

    pub(super) fn give_up(&self, unit: &UnitId, order: &CommitId) -> Result<()> {
        self.closed.lock().push(order.clone());
        Ok(self.orders.give_up(unit)?)
    }

    /// Returns the orders to sweep away, once there are enough.
    fn close(&self, order: CommitId) -> Vec<CommitId> {
        let mut closed = self.closed.lock();
        closed.push(order);
        if closed.len() < SWEEP_AFTER {
            Vec::new()
        } else {
            std::mem::take(&mut closed)
        }
    }

    fn earlier_order(&self, unit: &UnitId) -> Result<Option<(CommitId, Order)>> {
        let Some(id) = self.orders.open_for(unit) else {
            return Ok(None);
        };
        if let Ok(order) = self.post.letter(&id) {
            return Ok(Some((id, order)));
        }
        // Another version of fanout wrote it.
        self.queue()?.cancel(&id);
        self.give_up(unit, &id).map(|()| None)
    }

    fn write_order(
        &self,
        context: &StageContext,
        request: &WorkRequest,
        base: &CommitId,
        checks: &[Check],
    ) -> Result<(CommitId, Order)> {
        let (
            repo,
            StageSettings {
                context: documents,
                copy,
                ..
            },
        ) = (&context.repo, &context.settings);
        let stacked = Change {
            base: request.target.clone(),
            commit: base.clone(),
        };
        let masked = |Context(files): &Context| {
            let mask =
                |(path, text): &(RepoPath, String)| (path.clone(), context.sandbox.mask(text));
            Context(files.iter().map(mask).collect())
        };
        let mut order = Order {
            request: WorkRequest {
                task: Assignment {
                    context: masked(&request.task.context),
                    ..request.task.clone()
                },
                agent: AgentSpec {
                    definition: request.agent.definition.clone(),
                    ..AgentSpec::new(
                        request.agent.name.clone(),
                        AgentKind::Command(CommandLine::Argv(Vec::new())),
                    )
                },
                stack: Vec::from_iter((!stacked.is_empty()).then_some(stacked)),
                previous: request
                    .previous
                    .clone()
                    .filter(|change| repo.has_commit(&change.commit)),
                ..request.clone()
            },
            agent: fingerprint(&request.agent),
            built_on: request.stack.clone(),
            checks: checks.to_vec(),
            settings: StageSettings {
                context: masked(documents),
                copy: copy
                    .iter()
                    .filter(|path| repo.root().join(path.as_path()).exists())
                    .cloned()
                    .collect(),
                ..context.settings.clone()
            },
            flaky: context.history.flaky(),
        };
        let evidence = log_in(&mut order.request.failure)
            .and_then(Option::take)
            .map(|log| (EVIDENCE, log));
        let previous = order
            .request
            .previous
            .iter()
            .chain(&order.request.landed)
            .flat_map(|change| [&change.base, &change.commit]);
        let enclosed: Vec<_> = previous.chain([base]).collect();
        let id = self.post.pack(
            &order,
            evidence.as_slice(),
            &enclosed,
            &format!("Order for {}", request.task.unit),
        )?;
        self.orders.add(&request.task, &id)?;
        Ok((id, order))
    }
}
