//! Gives a stage exactly what a fresh clone would have: one commit, plus `copy` and `setup`.
//!
//! A [`Workspace`] borrows a [`slot::Slot`] from the [`pool::Pool`]. Before each use, whatever was written there is
//! undone. What `setup` makes is stored once, as a [`layer::Layer`], and is mounted beneath the slot or copied into it.

mod caches;
mod context;
mod first_build;
mod history;
mod layer;
mod logs;
mod notes;
mod passes;
mod pool;
mod reads;
mod setup;
mod shell;
mod slot;
mod stage;

pub use context::{Error, Result, Reuse, StageContext, StageSettings};
pub use logs::Logs;
pub use passes::{OutsideMemo, Pass};
pub use pool::Pool;
pub use reads::{CommitFiles, OutsideReads, Reads, TreeReads};
pub use shell::{CommandShell, Ran};
pub use slot::{Occupier, Slot};
pub use stage::{Executed, SetUp, Workspace, warm_up};
