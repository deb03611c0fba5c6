//! Joins the plan, git, the journal, the scheduler and the stages: a run, and the commands around one.

mod base;
mod cast;
mod checks;
mod control;
mod dirs;
mod doctor;
mod draft;
mod driver;
mod effects;
mod error;
mod inspect;
mod ledger;
mod load;
mod notify;
mod order_by;
mod reconcile;
mod selection;
mod session;
mod signals;
mod surroundings;
mod sync;
mod trailers;
mod workshop;

pub use control::ask;
pub use dirs::Dirs;
pub use doctor::{Diagnosis, Health, diagnose};
pub use draft::{DraftRequest, Drafted, draft};
pub use error::{Error, Result};
pub use inspect::{Archive, Follower, Inspection, LogReader, inspect};
pub use load::{Loaded, Located, init_repository, locate, open_repository};
pub use notify::notify;
pub use selection::{Selection, find_units};
pub use session::{Finished, Options, Requests, run};
pub use workshop::{TempWorkshop, layout};
