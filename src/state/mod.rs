//! What every command on a plan starts from: the plan, the state of its units, the journal, and a context for stages.

mod ask;
pub(crate) mod context;
pub(crate) mod dirs;
mod error;
pub(crate) mod in_force;
pub(crate) mod journal_writer;
pub(crate) mod links;
mod load;
mod locate;
mod matching;
pub(crate) mod reconcile;
pub(crate) mod selection;
pub(crate) mod signals;
mod standalone;
mod starter;

pub use context::TempContext;
pub use dirs::Dirs;
pub use error::{Error, Result};
pub(crate) use load::unmigrated;
pub use load::{Loaded, Located};
pub use locate::{OPEN_BRANCHES, init_repository, locate, open_repository, opened_plan};
pub use selection::{Selection, find_unit, find_units};
pub use standalone::{is_contract_file, locate_contracts};
pub use starter::starter_plan;
