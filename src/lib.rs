//! fanout runs coding agents in parallel and merges only what is proven.
//!
//! The library exists for the binary and its tests; it is not a stable API.
//! `docs/architecture.md` is the map.

pub mod agent;
pub mod checks;
pub mod cli;
pub mod commands;
mod crash;
mod disk;
pub mod executor;
pub mod git;
pub mod journal;
pub mod model;
pub mod plan;
pub mod process;
pub mod publish;
pub mod report;
pub mod run;
pub mod sandbox;
pub mod schedule;
pub mod secrets;
pub mod shell;
pub mod stages;
pub mod state;
pub mod target;
pub mod toolchains;
pub mod workspace;
