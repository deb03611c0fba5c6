//! fanout runs coding agents in parallel and merges only what is proven.
//!
//! The library exists for the binary and its tests; it is not a stable API.
//! `docs/architecture.md` is the map.

pub mod agent;
pub mod cli;
mod crash;
mod disk;
pub mod engine;
pub mod git;
pub mod journal;
pub mod model;
pub mod plan;
pub mod process;
pub mod report;
pub mod run;
pub mod schedule;
pub mod stages;
