//! The coordinator's record of its orders. Each has a local ref from before it is sent until the journal holds what
//! came of it, so a run that starts after a crash finds those that are still under way.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::git::{self, Repo};
use crate::model::{CommitId, PlanName, UnitId};
use crate::stages::Assignment;

pub struct Orders {
    repo: Arc<Repo>,
    /// Each ref goes on `UNIT.TRY`.
    prefix: String,
    /// Those that have not been answered, by the unit's slug.
    open: Mutex<HashMap<String, Entry>>,
}

/// A ref, and the order that it points at.
pub type Entry = (String, CommitId);

impl Orders {
    /// `settled` has, for each unit, the try up to which no order matters any more.
    pub fn load(
        repo: Arc<Repo>,
        plan: &PlanName,
        settled: &HashMap<UnitId, u32>,
    ) -> git::Result<Self> {
        let orders = Self {
            repo,
            prefix: format!("refs/fanout/{plan}/ordered/"),
            open: Mutex::default(),
        };
        let open = orders
            .all(settled)?
            .into_iter()
            .filter(|(.., is_settled)| !is_settled);
        orders
            .open
            .lock()
            .extend(open.map(|(slug, entry, _)| (slug, entry)));
        Ok(orders)
    }

    pub fn open_for(&self, unit: &UnitId) -> Option<CommitId> {
        self.open
            .lock()
            .get(&unit.slug())
            .map(|(_, order)| order.clone())
    }

    pub fn add(&self, task: &Assignment, order: &CommitId) -> git::Result<()> {
        let name = format!("{}{}.{}", self.prefix, task.unit.slug(), task.r#try);
        self.repo.set_ref(&name, order)?;
        self.open
            .lock()
            .insert(task.unit.slug(), (name, order.clone()));
        Ok(())
    }

    /// The ref stays, in case the answer never reaches the journal.
    pub fn answered(&self, unit: &UnitId) {
        self.open.lock().remove(&unit.slug());
    }

    /// For an order that will have no answer, or none of use.
    pub fn give_up(&self, unit: &UnitId) -> git::Result<()> {
        let entry = self.open.lock().remove(&unit.slug());
        self.forget(entry.as_slice())
    }

    /// The settled orders, each with whether a host may still be at work on it.
    pub fn settled(&self, settled: &HashMap<UnitId, u32>) -> git::Result<Vec<(Entry, bool)>> {
        let all = self
            .all(settled)?
            .into_iter()
            .filter(|(.., is_settled)| *is_settled);
        let open = self.open.lock();
        Ok(all
            .map(|(slug, entry, _)| (entry.clone(), open.get(&slug) == Some(&entry)))
            .collect())
    }

    pub fn forget(&self, entries: &[Entry]) -> git::Result<()> {
        self.open.lock().retain(|_, entry| !entries.contains(entry));
        if entries.is_empty() {
            Ok(())
        } else {
            self.repo.delete_refs(entries)
        }
    }

    fn all(&self, settled: &HashMap<UnitId, u32>) -> git::Result<Vec<(String, Entry, bool)>> {
        let settled: HashMap<_, _> = settled
            .iter()
            .map(|(unit, r#try)| (unit.slug(), *r#try))
            .collect();
        let judge = |entry: Entry| {
            let (slug, r#try) = entry.0.strip_prefix(&self.prefix)?.rsplit_once('.')?;
            // A unit that has left the plan has no use for any.
            let is_settled =
                r#try.parse::<u32>().ok()? <= settled.get(slug).copied().unwrap_or(u32::MAX);
            Some((slug.to_owned(), entry, is_settled))
        };
        Ok(self
            .repo
            .list_refs(&[&self.prefix])?
            .into_iter()
            .filter_map(judge)
            .collect())
    }
}
