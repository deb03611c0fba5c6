//! Diagnostics for contracts that may mean something other than their structure says.
//!
//! Only this module interprets words, and it only reports: nothing here changes how a contract is read.

pub(crate) mod command;
pub(crate) mod criteria;
pub(crate) mod paths;
pub(crate) mod scripts;
pub(crate) mod search;
pub(crate) mod supersedes;
pub(crate) mod words;
