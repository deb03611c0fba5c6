//! The facts that every output is made from.

pub(crate) mod advice;
pub(crate) mod board;
pub(crate) mod history;
pub(crate) mod plan_history;
pub mod rungs;
pub(crate) mod totals;
