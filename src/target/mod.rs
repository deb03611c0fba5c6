//! The target branch: which commit it starts from, merging the base into it, and what has landed on it.

pub(crate) mod base;
mod branch;
pub(crate) mod check;
pub(crate) mod decide;
pub(crate) mod delivery;
pub(crate) mod message;
mod obstacle;
pub(crate) mod outdated;
pub(crate) mod patch;
pub(crate) mod reopened;
mod reverts;
mod side;
pub(crate) mod slices;
pub(crate) mod squashed;
pub(crate) mod sync;
pub(crate) mod trailers;
pub(crate) mod unrecorded;

pub use base::resolve;
pub use branch::Target;
pub use obstacle::Obstacle;
