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
mod containment;
mod browser;
mod contracts;
mod demo;
mod hangs;
mod init;
mod merge;
mod morning;
mod resume;
mod sandbox;
mod stage_a;
mod stage_b;
mod verify;
mod live;
mod night;
mod reports;
mod show;
mod world;
