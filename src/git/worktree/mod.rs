//! Directories of checked-out files, and the pool that reuses them.

pub(crate) mod checkout;
pub mod files;
mod filters;
mod freshness;
pub(crate) mod ignored;
mod permissions;
pub(crate) mod pool;
pub(crate) mod reads;
mod scan;
pub(crate) mod scratch;
pub(crate) mod snapshot;
