//! `fanout pr` with a real Gitea, and with the real `gh` and `glab` against a mock. Run by `make test-forge`.

#![allow(
    clippy::disallowed_methods,
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout
)]

mod gitea;
mod gitea_server;
mod hosted;
mod mock;
mod openapi;
#[allow(unused_imports, reason = "the harness is shared with tests/it")]
#[path = "../it/world/mod.rs"]
mod world;

use std::path::PathBuf;

use world::{Unit, unit_in};

/// What `make test-forge` has installed.
fn installed(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("FANOUT_TEST_FORGE").expect("run `make test-forge`")).join(path)
}

/// A unit whose worker, when it is given feedback, adds each `FIX-WORD` of its prompt to its file.
fn fixable(dir: &str, id: &str) -> Unit {
    unit_in(dir, id).also(&format!(
        "grep -o 'FIX-[a-z]*' \"$PROMPT\" | sort -u >> {dir}/{id}.txt || true"
    ))
}
