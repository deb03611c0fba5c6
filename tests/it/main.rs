//! The real binary, on real repositories, in a sealed environment.

#![allow(
    clippy::disallowed_methods,
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout
)]

mod agent;
mod checks;
mod commands;
mod git;
mod plan;
mod publish;
mod report;
mod run;
mod sandbox;
mod stages;
mod target;
mod world;
