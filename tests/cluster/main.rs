//! Runs on several hosts, against a real Temporal server. `make test-cluster` installs one and starts these tests.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::disallowed_methods,
    clippy::print_stdout
)]

mod cluster;
mod failures;
mod runs;
mod throughput;
mod trust;
#[allow(unused_imports, reason = "the harness is shared with tests/it")]
#[path = "../it/world/mod.rs"]
mod world;
