//! The work is on the base, and its commits are not. No worker is paid for it again.

use crate::plan::migration::{convert, sources};
use crate::world::{World, unit};

const SQUASH: &str =
    "git merge -q --squash fanout/plan; git commit -qm 'Migrate (#1)'; git branch -qD fanout/plan";

/// All but `convert:src/b.js` is merged, and the plan and its lock are committed.
fn under_way() -> World {
    let world = sources(&["a", "b"]);
    world.plan("", &[convert(), unit("plain")]);
    world.sh("$FANOUT check --lock; git add -f plan.toml*; git commit -qm plan; $FANOUT run --only src/a.js --only plain");
    world
}

fn move_to_clone(world: &mut World, options: &str) {
    world.sh(&format!("git clone -q {options} file://$PWD ../clone"));
    world.repo = world.root.join("clone");
}

#[test]
fn the_run_stops_until_the_units_are_adopted() {
    let world = under_way();
    world.sh(&format!(
        "{SQUASH}; sed -i '1i // later' README.md; git commit -qam later"
    ));
    for command in ["run", "run --sync", "rerun src/b.js"] {
        world
            .fanout(command)
            .exits(2)
            .says("squash merge")
            .says("convert:src/a.js, plain")
            .says("run --adopt");
    }
    world
        .fanout("run --adopt")
        .exits(0)
        .says("recorded 2 units");
    assert_eq!(
        ["convert:src/a.js", "convert:src/b.js", "plain"].map(|id| world.runs(id)),
        [1; 3]
    );

    world.sh("rm -r .git/fanout; $FANOUT check --lock");
    assert_eq!(
        world.states(),
        "convert:src/a.js:merged convert:src/b.js:merged plain:merged"
    );
    world.fanout("verify").exits(0).says("3 units");
}

#[test]
fn a_clone_knows_from_the_lock_that_items_are_done() {
    let real_merge = "git merge -q fanout/plan; git commit -q --allow-empty -m later";
    for (merge, clone, cause) in [
        (SQUASH, "", "squash merge"),
        (real_merge, "--depth 1", "--unshallow"),
    ] {
        let mut world = under_way();
        world.sh(merge);
        move_to_clone(&mut world, clone);
        world
            .fanout("run")
            .exits(2)
            .says(cause)
            .says("1 unit is on")
            .says("convert:src/a.js");
        world.fanout("run --adopt --only convert").exits(0);
        assert_eq!(world.runs("convert:src/a.js"), 1);
    }
}

#[test]
fn only_a_unit_s_own_change_is_taken_for_its_work() {
    let world = World::with(&[("f", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")]);
    let edits = |id, line| {
        unit(id)
            .outputs(&["f"])
            .work(&format!("sed -i '{line}s/$/{id}/' f"))
            .accept(&["true"])
    };
    world.plan("", &[edits("a", 1), edits("b", 9)]);
    let runs = || ["a", "b"].map(|id| world.runs(id));
    world.sh("$FANOUT run; git branch -f fanout/plan fanout/plan~; $FANOUT run");
    assert_eq!(runs(), [1, 2]);
    world.sh("git branch -qD fanout/plan; sed -i 5s/$/mine/ f; git commit -qam mine; $FANOUT run");
    assert_eq!(runs(), [2, 3]);
    world.sh(&format!(
        "{SQUASH}; sed -i 5s/$/more/ f; git commit -qam more"
    ));
    world
        .fanout("run --adopt")
        .exits(0)
        .says("recorded 2 units");
    assert_eq!(runs(), [2, 3]);
}

#[test]
fn rerun_has_them_done_all_the_same() {
    let world = World::new();
    world.plan("", &[unit("a").also("echo $RANDOM $RANDOM >> a.txt")]);
    world.sh(&format!("$FANOUT run; {SQUASH}"));
    world.fanout("run").exits(2).says("`fanout rerun a`");
    world.fanout("rerun a").exits(0);
    assert_eq!(world.runs("a"), 2);
}

#[test]
fn a_superseded_unit_is_adopted_with_its_successor() {
    let world = World::new();
    let remove = unit("remove")
        .after("shim")
        .key("supersedes = 'shim'")
        .outputs(&["shim.txt", "remove.txt"]);
    world.plan("", &[unit("shim"), remove.also("rm shim.txt")]);
    world.sh(&format!("$FANOUT run; {SQUASH}"));
    world.fanout("run --adopt").exits(0);
    assert_eq!(
        (world.states(), world.runs("shim")),
        ("shim:merged remove:merged".to_owned(), 1)
    );
}

#[test]
fn commands_that_passed_all_along_are_no_sign_of_work() {
    let world = World::with(&[("a.txt", "a\n")]);
    world.plan("", &[unit("a").work("echo more >> a.txt")]);
    world.sh("git add -f plan.toml; git commit -qm plan; echo mine >> a.txt; git commit -qam mine");
    world.fanout("run").exits(0);
    world.sh("git branch -qD fanout/plan");
    world.fanout("run").exits(0);
    // Only the journal can tell.
    world.sh(SQUASH);
    world.fanout("run").exits(2).says("--adopt");
    assert_eq!(world.runs("a"), 2);
}

#[test]
fn a_first_run_in_a_shallow_clone_is_not_taken_for_a_finished_one() {
    let mut world = World::new();
    world.plan("", &[unit("a").accept(&["true"])]);
    world.sh("git add -f plan.toml; git commit -qm plan");
    move_to_clone(&mut world, "--depth 1");
    world.fanout("run").exits(0).says("this clone is shallow");
}
