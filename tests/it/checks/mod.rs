//! Every verdict is the one that a fresh clone gives.

mod flaky;
mod held_out;
mod import_graphs;
mod isolation;
mod network;
mod random;
mod reuse;
mod setup;
mod sharing;
mod toolchains;
