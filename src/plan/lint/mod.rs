//! Warnings about contracts that probably do not say what their author means.

pub(crate) mod command;
pub(crate) mod phrase;
