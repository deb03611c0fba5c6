//! Recognizes secrets, and masks them.

pub(crate) mod known;
pub(crate) mod recognize;
