//! A command is flaky only if it also fails without the change.

use crate::world::{World, unit};

/// Fails on every second run.
const ALTERNATES: &str = "echo >> $OUT/count; test $(($(wc -l < $OUT/count) % 2)) = 0";

#[test]
fn a_unit_that_makes_a_sound_test_unreliable_does_not_land() {
    let world = World::with(&[("test.sh", "true\n")]);
    let breaks = unit("a")
        .outputs(&["test.sh"])
        .work(&format!("echo '{ALTERNATES}' > test.sh"));
    world.plan("", &[breaks.accept(&["bash test.sh"])]);
    world.ends("a:rejected");
    world
        .fanout("show a")
        .says("did not do that without the change");
}

#[test]
fn a_test_that_was_always_unreliable_blames_nobody() {
    let world = World::with(&[("test.sh", ALTERNATES)]);
    let units = ["a", "b", "c"].map(|id| unit(id).accept(&["bash test.sh"]));
    world.plan("attempts = 1\njobs = 1\ncheck_jobs = 1", &units);
    world.fanout("run").exits(0).says("flaky");
}

#[test]
fn a_retry_does_not_pass_on_what_the_first_run_left() {
    let world = World::with(&[(".gitignore", "warm\n")]);
    let second_time =
        "test -e warm -o -e $XDG_CACHE_HOME || { touch warm; mkdir $XDG_CACHE_HOME; exit 1; }";
    world.plan("attempts = 1", &[unit("a").accept(&[second_time])]);
    world.ends("a:rejected");
}
