//! Lets one unit's commands run first, so that the others find third-party code compiled.

use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::{Error, Result};
use crate::model::Cancel;

pub struct FirstBuild {
    /// Locked while the first build runs.
    is_pending: Mutex<bool>,
}

impl FirstBuild {
    pub fn new(is_needed: bool) -> Self {
        Self {
            is_pending: Mutex::new(is_needed),
        }
    }

    /// The first caller gets a guard, and all others wait until it is dropped.
    pub fn take_or_wait(&self, cancel: &Cancel) -> Result<Option<MutexGuard<'_, bool>>> {
        while !cancel.is_cancelled() {
            if let Some(mut is_pending) = self.is_pending.try_lock_for(Duration::from_millis(25)) {
                return Ok(std::mem::take(&mut *is_pending).then_some(is_pending));
            }
        }
        Err(Error::Cancelled)
    }
}
