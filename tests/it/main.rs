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
mod contracts;
mod demo;
mod hangs;
mod init;
mod sandbox;
mod world;
