//! `fanout pr` without a forge. `tests/forge` has the rest.

mod merging;
mod pushing;
mod slicing;

use crate::world::World;

const OWNERS: (&str, &str) = (
    ".github/CODEOWNERS",
    "/api/ @org/api\n/web/ @web\n/cli/ @cli\n",
);

/// Merges a slice into `main` with none of its messages.
fn squash(world: &World, slice: &str) {
    world.sh(&format!(
        "git merge -q --squash fanout-pr/plan/{slice}; git commit -qm 'A slice (#1)'"
    ));
}
