//! Operations around a run: verify, clean, doctor, draft, open and submit, inspect, eval.

mod baseline;
mod clean;
pub(crate) mod control;
mod doctor;
mod draft;
pub mod eval;
mod init;
mod inspect;
mod lessons;
mod open;
pub mod requests;
mod revert;
mod submit;
mod verify;

pub use baseline::baseline;
pub use clean::{Cleaned, clean};
pub use control::{ask, await_reverts};
pub use doctor::{Diagnosis, Health, diagnose};
pub use draft::{DraftRequest, Drafted, draft};
pub use init::{Starter, init};
pub use inspect::{Archive, Follower, Inspection, LogReader, inspect};
pub use lessons::add_lessons;
pub use open::{Contents, Opened, open};
pub use revert::revert;
pub use submit::{Submission, submission};
pub use verify::verify;
