//! The work is on the base, and its commits are not. No worker is paid for it again.

use crate::migration::{convert, sources};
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
    for (merge, clone, cause) in [
        (SQUASH, None, "squash merge"),
        (SQUASH, Some(""), "squash merge"),
        ("git merge -q fanout/plan; git commit -q --allow-empty -m later", Some("--depth 1"), "--unshallow"),
    ] {
        let mut world = under_way();
        world.sh(merge);
        clone.into_iter().for_each(|options| move_to_clone(&mut world, options));
        for command in ["run", "run --sync", "rerun src/b.js"] {
            world.fanout(command).exits(2).says(cause).says("convert:src/a.js, plain").says("run --adopt");
        }
        world.fanout("run --adopt").exits(0).says("recorded 2 units");
        assert_eq!(["convert:src/a.js", "convert:src/b.js", "plain"].map(|id| world.runs(id)), [1; 3]);

        world.sh("rm -r .git/fanout; $FANOUT check --lock");
        assert_eq!(world.states(), "convert:src/a.js:merged convert:src/b.js:merged plain:merged");
        world.fanout("verify").exits(0).says("3 units");
    }
}

#[test]
fn a_clone_that_has_only_the_earlier_commits_stops_too() {
    let mut world = under_way();
    world.sh(&format!("git merge -q fanout/plan; $FANOUT run; {SQUASH}"));
    move_to_clone(&mut world, "");
    world.fanout("run").exits(2).says("1 unit pass").says("convert:src/b.js");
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
    let remove = unit("remove").after("shim").key("supersedes = 'shim'").outputs(&["shim.txt", "remove.txt"]);
    world.plan("", &[unit("shim"), remove.also("rm shim.txt")]);
    world.sh(&format!("$FANOUT run; {SQUASH}"));
    world.fanout("run --adopt").exits(0);
    assert_eq!((world.states(), world.runs("shim")), ("shim:merged remove:merged".to_owned(), 1));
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
    let refactors = |id| unit(id).accept(&["true"]);
    for (other, commit) in [(unit("b"), "git add -f plan.toml"), (refactors("b"), "true")] {
        let mut world = World::new();
        world.plan("", &[refactors("a"), other]);
        world.sh(&format!("{commit}; git commit -q --allow-empty -m second"));
        move_to_clone(&mut world, "--depth 1");
        world.sh("cp ../repo/plan.toml .");
        world.fanout("run").exits(0);
    }
}
