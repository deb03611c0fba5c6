//! Which units a person's command means, and whether it applies to them.

use std::collections::BTreeMap;

use crate::model::{AgentName, Cause, Change, CommitId, Reviewer, State};
use crate::run::spec::Roles;
use crate::schedule::{Request, UnitIx};
use crate::state::{self, Error, Loaded, Result};

pub type Requests = Vec<(UnitIx, Request)>;

/// What `fanout rerun` is asked to do.
#[derive(Clone, Debug, Default)]
pub struct Rerun {
    pub names: Vec<String>,
    pub only: RerunFilter,
    pub worker: Option<AgentName>,
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub enum RerunFilter {
    /// Those with no work on the target or on its way there, and any that is named by its own id.
    #[default]
    NotLanded,
    Rejected,
    /// Rejected with one of these keys.
    Causes(Vec<String>),
    /// Done under a contract that has changed since.
    Changed,
}

impl Rerun {
    pub fn requests(&self, loaded: &Loaded) -> Result<Requests> {
        let mut units = if self.names.is_empty() {
            (0..loaded.plan.units.len()).collect()
        } else {
            state::find_units(&loaded.plan, &self.names)?
        };
        units.retain(|&unit| self.takes(loaded, unit));
        match self.only {
            RerunFilter::Causes(_) if units.is_empty() => Err(Error::refused(
                "no rejected unit has that cause",
                "`fanout status` lists the causes",
            )),
            RerunFilter::NotLanded if units.is_empty() => Err(Error::refused(
                "those units have all landed, are about to, or are reverted",
                "to redo one all the same, give its own id",
            )),
            _ => {
                let roles = Roles {
                    workers: Vec::from_iter(self.worker.clone()),
                    reviewers: Vec::new(),
                };
                roles.preflight(&loaded.plan)?;
                let request = Request::Rerun {
                    worker: self.worker.clone(),
                    message: self.message.clone(),
                };
                Ok(units
                    .into_iter()
                    .map(|unit| (unit, request.clone()))
                    .collect())
            }
        }
    }

    fn takes(&self, loaded: &Loaded, unit: UnitIx) -> bool {
        let (unit, progress) = (&loaded.plan.units[unit], &loaded.progress[unit]);
        match &self.only {
            // A glob over a migration must not pay for all that has landed, or is about to, a second time.
            RerunFilter::NotLanded => {
                let has_no_work = progress.candidate.is_none() && !progress.state.is_done();
                (has_no_work && progress.state != State::Reverted)
                    || self.names.iter().any(|name| name == unit.id.as_str())
            }
            RerunFilter::Rejected => progress.state == State::Rejected,
            RerunFilter::Causes(keys) => {
                let is_stopped = progress.state == State::Rejected || progress.question().is_some();
                let failure = progress.failure.as_ref().filter(|_| is_stopped);
                failure
                    .is_some_and(|failure| keys.contains(&Cause::of_unit(&unit.id, failure).key()))
            }
            RerunFilter::Changed => progress.is_outdated(&unit.hash),
        }
    }
}

pub fn cancel(loaded: &Loaded, names: &[String]) -> Result<Requests> {
    for_each_name(loaded, names, |unit| match loaded.progress[unit].state {
        state if state.is_open() => Ok(Request::Cancel),
        state => Err(Error::refused(
            format!("{} is {state} already", loaded.plan.units[unit].id),
            "there is nothing to cancel",
        )),
    })
}

/// A person's `verdict` on each unit's waiting commit, which must begin with `seen`.
pub fn verdicts(
    loaded: &Loaded,
    names: &[String],
    seen: &str,
    verdict: impl Fn(CommitId) -> Request,
) -> Result<Requests> {
    for_each_name(loaded, names, |unit| {
        let commit = &waiting_change(loaded, unit)?.commit;
        if commit.as_str().starts_with(seen) {
            return Ok(verdict(commit.clone()));
        }
        let id = &loaded.plan.units[unit].id;
        Err(Error::refused(
            format!("{id} has been redone, and is now commit {}", commit.short()),
            "look at it again with `fanout review`",
        ))
    })
}

/// The change that waits for a person's verdict.
pub fn waiting_change(loaded: &Loaded, index: UnitIx) -> Result<&Change> {
    let unit = &loaded.plan.units[index];
    let progress = &loaded.progress[index];
    let waiting = progress.candidate.as_ref().filter(|candidate| {
        progress.state == State::Reviewing
            && candidate.next_reviewer(&unit.reviewer) == Some(&Reviewer::Human)
    });
    match waiting {
        None => Err(Error::refused(
            format!("{} is {}, and waits for no person", unit.id, progress.state),
            "`fanout review` lists those that do",
        )),
        Some(_) if progress.contract != unit.hash => Err(Error::refused(
            format!(
                "the contract of {} was edited after this work was checked",
                unit.id
            ),
            "`fanout run` checks it against the new text, and then asks again",
        )),
        Some(candidate) => Ok(&candidate.change),
    }
}

/// Each name must mean at least one unit that the request applies to. The others are left out.
pub(super) fn for_each_name<T>(
    loaded: &Loaded,
    names: &[String],
    request: impl Fn(UnitIx) -> Result<T>,
) -> Result<Vec<(UnitIx, T)>> {
    let mut requests = BTreeMap::new();
    for name in names {
        let mut applies = false;
        let mut refusal = None;
        for unit in state::find_units(&loaded.plan, std::slice::from_ref(name))? {
            match request(unit) {
                Ok(request) => {
                    applies = true;
                    requests.insert(unit, request);
                }
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        if let Some(error) = refusal.filter(|_| !applies) {
            return Err(error);
        }
    }
    Ok(requests.into_iter().collect())
}
