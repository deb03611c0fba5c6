//! Paths, directories and globs as plans write them.

pub(crate) mod glob;
pub(crate) mod pattern;
pub(crate) mod scope;
