//! Takes requests from other terminals, and edits to the plan.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Driver, Pending};
use crate::model::text::{one_line, some_of};
use crate::model::{Event, Progress, UnitId};
use crate::plan::Plan;
use crate::run::plan_edits::{self, Edit, Merged};
use crate::run::spec::{self, Roles};
use crate::schedule::{Input, Request, Spec, UnitIx};
use crate::state::links::{Links, marked};
use crate::state::{Error, Loaded, Result, Selection, in_force};

/// A row of the journal's requests.
pub(super) type Asked = (i64, UnitId, Request);

impl Driver<'_, '_> {
    /// No input may be waiting, since an edit renumbers the units. `is_last` says that the run ends unless this
    /// finds something new, so it waits for the plan to be read.
    pub(super) fn take_requests_and_edits(&mut self, is_last: bool) -> Result<()> {
        if self.scheduler.spec().is_eval {
            return Ok(());
        }
        self.take_edit(is_last)?;
        if self.watcher.is_reading() || !self.inputs.is_empty() {
            return Ok(());
        }
        let asked = self.writer.journal.requests::<Request>()?;
        // These go by the contract as it now reads, and may add to the units that the run works on.
        let needs_plan = asked.iter().any(|(.., request)| restarts(request));
        if !asked.is_empty() && !needs_plan {
            self.hand_on(asked, Vec::new());
        } else if needs_plan || is_last || self.watcher.is_due() {
            self.awaiting_plan = asked;
            self.watcher.start_reading(needs_plan);
            self.take_edit(is_last)?;
        }
        Ok(())
    }

    fn take_edit(&mut self, wait: bool) -> Result<()> {
        let Some(edit) = self.watcher.finish_reading(wait) else {
            return Ok(());
        };
        let asked = std::mem::take(&mut self.awaiting_plan);
        let taken = match edit {
            Edit::None => return Ok(()),
            Edit::Valid(loaded) => self.take_plan(*loaded, &asked),
            Edit::Broken(error) => Err(error),
        };
        let events = match taken {
            Ok(events) => events,
            Err(error @ Error::Journal(_)) => return Err(error),
            Err(error) => {
                let plan = self.loaded.plan.clone();
                let progress: Vec<_> = self.scheduler.all_progress().cloned().collect();
                let spec = self.spec(&plan, &progress, &asked)?;
                self.scheduler.replan(spec, progress);
                vec![edit_refused(&error)]
            }
        };
        self.hand_on(asked, events);
        Ok(())
    }

    fn hand_on(&mut self, asked: Vec<Asked>, events: Vec<Event>) {
        let handled_request = asked.last().map(|(seq, ..)| *seq);
        let requests = asked
            .into_iter()
            .filter_map(|(_, id, request)| Some((self.loaded.plan.find(id.as_str())?, request)));
        self.inputs.push_back(Pending {
            events,
            handled_request,
            ..Input::Requests(requests.collect()).into()
        });
    }

    /// Changes nothing unless it succeeds. Returns what the user should be told.
    fn take_plan(&mut self, edited: Loaded, asked: &[Asked]) -> Result<Vec<Event>> {
        let old = self.loaded.plan.clone();
        let Loaded {
            plan,
            mut progress,
            header,
            ..
        } = edited;
        let is_same_start = header.bases.starts_with(&self.writer.header.bases);
        let Some(plan) = Arc::into_inner(plan).filter(|_| is_same_start) else {
            return Err(Error::refused(
                "none of its contracts is left",
                "start another run",
            ));
        };
        let rerun: HashSet<_> = asked
            .iter()
            .filter(|(.., request)| restarts(request))
            .map(|(_, id, _)| id)
            .collect();
        let Merged { plan, frozen } = plan_edits::merge(&old, plan, self.scheduler, &rerun)?;
        let plan = Arc::new(plan);
        for (unit, progress) in plan.units.iter().zip(&mut progress) {
            if let Some(before) = old.find(unit.id.as_str()) {
                progress.clone_from(self.scheduler.progress(before));
            }
        }
        let spec = self.spec(&plan, &progress, asked)?;
        Roles::of(&spec, progress.iter()).preflight(&plan)?;

        let mut events = Vec::from_iter(difference(&old, &plan));
        if !frozen.is_empty() && frozen != self.frozen {
            let text = format!(
                "work has started under the old text of {}; `fanout rerun` gives a unit the new one",
                some_of(&frozen, 3)
            );
            events.push(Event::Note { text });
        }
        self.frozen = frozen;
        self.writer.header.bases = header.bases;
        self.writer.header.matched_since = header.matched_since;
        self.writer.header.contracts = header.contracts;
        self.leave_behind(&old, &plan)?;
        self.scheduler.replan(spec, progress);

        let tasks = &mut self.tasks;
        let renumbered = tasks
            .excused
            .units
            .iter()
            .filter_map(|&unit| plan.find(old.units[unit].id.as_str()));
        tasks.excused.units = renumbered.collect();
        tasks.header = self.writer.header.clone();
        tasks.links = Links::of(&plan);
        tasks.plan = plan;
        self.loaded.plan = tasks.plan.clone();
        Ok(events)
    }

    /// Records the units that `new` drops, and remembers the commands of merged units that it rewrites.
    fn leave_behind(&mut self, old: &Plan, new: &Plan) -> Result<()> {
        let mut dropped = Vec::new();
        for (index, unit) in old.units.iter().enumerate() {
            let progress = self.scheduler.progress(index);
            let merged_as = progress.done_as.as_ref().unwrap_or(&progress.contract);
            match new.find(unit.id.as_str()) {
                None => dropped.push((&unit.id, progress)),
                Some(now) if progress.was_done() && new.units[now].hash != unit.hash => {
                    let known = self.tasks.merged_as.get(&unit.id);
                    if known.is_none_or(|(text, _)| text != merged_as) {
                        let commands = (merged_as.clone(), in_force::acceptance(old, index));
                        self.tasks.merged_as.insert(unit.id.clone(), commands);
                    }
                }
                Some(_) => {}
            }
        }
        self.writer.write(Vec::new(), |writes| {
            dropped
                .iter()
                .try_for_each(|(id, progress)| writes.unit(id, None, progress))
        })
    }

    /// The run goes on with the units that it had, and takes on those that are asked for or that its selection covers.
    fn spec(&self, plan: &Arc<Plan>, progress: &[Progress], asked: &[Asked]) -> Result<Spec> {
        let requested: Vec<UnitIx> = asked
            .iter()
            .filter(|(.., request)| restarts(request))
            .filter_map(|(_, id, _)| plan.find(id.as_str()))
            .collect();
        let mut chosen =
            marked(&Selection::Requested { and_blocked: true }.wanted(plan, progress, &requested)?);
        let had = self
            .scheduler
            .spec()
            .units
            .iter()
            .filter(|unit| unit.wanted);
        chosen.extend(had.filter_map(|unit| plan.find(unit.id.as_str())));
        if !matches!(
            self.selection,
            Selection::Some {
                sample: Some(_),
                ..
            }
        ) {
            chosen.extend(marked(
                &self
                    .selection
                    .wanted(plan, progress, &[])
                    .unwrap_or_default(),
            ));
        }
        let wanted = Selection::Requested { and_blocked: false }.wanted(plan, progress, &chosen)?;
        let mut spec = spec::spec(
            &self.loaded.repo,
            plan,
            progress,
            &wanted,
            self.scheduler.spec().jobs,
        );
        spec::weigh(&mut spec, plan, &self.writer.journal)?;
        Ok(spec)
    }
}

fn restarts(request: &Request) -> bool {
    matches!(
        request,
        Request::Rerun { .. } | Request::Fix { .. } | Request::Submit { .. }
    )
}

fn edit_refused(error: &Error) -> Event {
    let first = match error {
        Error::Plan(_) => "`fanout check` says what is wrong".to_owned(),
        Error::Refused { message, hint } => format!("{message}; {hint}"),
        other => other.to_string(),
    };
    let text = format!(
        "the plan's edit is not valid, so the run goes on without it: {}",
        one_line(&first, 400)
    );
    Event::Note { text }
}

fn difference(old: &Plan, new: &Plan) -> Option<Event> {
    let only_in = |one: &Plan, other: &Plan| -> Vec<UnitId> {
        let ids = one.units.iter().map(|unit| &unit.id);
        ids.filter(|id| other.find(id.as_str()).is_none())
            .cloned()
            .collect()
    };
    let (added, removed) = (only_in(new, old), only_in(old, new));
    let edited: Vec<_> = new
        .units
        .iter()
        .filter(|unit| {
            old.find(unit.id.as_str())
                .is_some_and(|at| old.units[at].hash != unit.hash)
        })
        .map(|unit| unit.id.clone())
        .collect();
    let is_news = !(added.is_empty() && removed.is_empty() && edited.is_empty());
    is_news.then_some(Event::PlanChanged {
        added,
        removed,
        edited,
    })
}
