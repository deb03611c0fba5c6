//! The real binary, on real repositories, in a sealed environment.

#![allow(
    clippy::disallowed_methods,
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout
)]

mod agents;
mod agents_doctor;
mod agents_plan;
mod browser;
mod closing;
mod containment;
mod contracts;
mod demo;
mod engine;
mod examples;
mod formats;
mod hangs;
mod init;
mod live;
mod merge;
mod migration;
mod morning;
mod night;
mod reference;
mod reports;
mod repositories;
mod resume;
mod sandbox;
mod second_plan;
mod setup;
mod sharing;
mod show;
mod squash;
mod stage_a;
mod stage_b;
mod verify;
mod worktrees;
mod world;
