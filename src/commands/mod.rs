//! Operations around a run: verify, clean, doctor, draft, open and submit, inspect.

mod baseline;
mod clean;
pub(crate) mod control;
mod doctor;
mod draft;
mod inspect;
pub(crate) mod manual;
pub mod requests;
mod revert;
mod verify;

pub use baseline::baseline;
pub use clean::{Cleaned, clean};
pub use control::{ask, await_reverts};
pub use doctor::{Diagnosis, Health, diagnose};
pub use draft::{DraftRequest, Drafted, draft};
pub use inspect::{Archive, Follower, Inspection, LogReader, inspect};
pub use manual::{Opened, Submission, open, submission};
pub use revert::revert;
pub use verify::verify;
