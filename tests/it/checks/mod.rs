//! Every verdict is the one that a fresh clone gives.

mod flaky;
mod isolation;
mod network;
mod random;
mod reuse;
mod setup;
mod sharing;
mod toolchains;
