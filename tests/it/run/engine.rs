//! The `[engine]` table in the default build. tests/cluster has the rest.

#![cfg(not(feature = "temporal"))]

use crate::world::{World, unit};

#[test]
fn a_build_without_temporal_says_how_to_get_it_and_starts_no_agent() {
    let world = World::new();
    world.plan("[engine]", &[unit("a")]);
    for command in ["run", "worker", "check", "doctor"] {
        world.fanout(command).exits(2).says("--features temporal");
    }
    assert_eq!(world.runs("a"), 0);
}
