//! Output for a terminal.

pub(crate) mod baseline;
pub(crate) mod color;
pub(crate) mod figures;
pub(crate) mod graph;
pub(crate) mod line;
pub(crate) mod page;
pub(crate) mod plan;
pub(crate) mod plan_json;
pub(crate) mod show;
pub(crate) mod slices;
pub(crate) mod status;
pub(crate) mod summary;
