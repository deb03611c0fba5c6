//! Reading and writing shell commands.

pub(crate) mod bash;
mod negation;
pub(crate) mod scan;
