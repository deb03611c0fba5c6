//! A migration has ended with a contract that no old file is left, and the base gains some.

use crate::plan::migration::{convert, sources};
use crate::world::{FANOUT, Output, World, unit};

const NO_JS: &str = "test -z \"$(find src -name '*.js')\"";

/// The worker fails on an item for as long as `$OUT/hard` names it.
fn with_new_files(names: &str) -> World {
    let world = sources(&["a"]);
    let convert = convert()
        .also("if grep -qs $FANOUT_ITEM $OUT/hard; then exit 1; fi; echo $FANOUT_ITEM >> list");
    let close = unit("close")
        .after("convert")
        .accept(&[NO_JS])
        .also("rm -f src/*.keep.js");
    let close = close.outputs(&["close.txt", "src/*.keep.js"]);
    world.plan(
        "attempts = 1\nshared = 'list'\n[merge]\nbatch = 1",
        &[convert.key("containing = '//'"), close],
    );
    world.fanout("run").exits(0);
    world.sh(&format!(
        "for name in {names}; do echo // > src/$name.js; done; git add -A; git commit -qm more"
    ));
    world
}

/// Everything is merged, and the closing contract has held wherever fanout has put the target since it landed.
#[track_caller]
fn assert_closed(world: &World) {
    assert!(
        world.status()["units"]
            .as_array()
            .unwrap()
            .iter()
            .all(|unit| unit["state"] == "merged")
    );
    world.sh(
        "git merge-base --is-ancestor main fanout/plan; test -z \"$(git branch --list 'fanout-sync/*')\"",
    );
    let red = "for commit in $(git log -g --grep-reflog=^fanout --format=%H fanout/plan); do
        files=$(git ls-tree -r --name-only $commit); if [[ $files == *close.txt*.js* ]]; then echo $commit; fi; done";
    assert_eq!(world.sh(red), "");
    world.fanout("verify").exits(0);
}

#[test]
fn the_new_units_land_together_with_the_base() {
    for before in [
        "true",
        "git switch -q fanout/plan; git merge -q --no-edit main; git switch -q main",
        "git merge -q --no-edit fanout/plan",
    ] {
        let world = with_new_files("d e");
        world.sh(before);
        world
            .fanout("run --sync")
            .exits(0)
            .says("4 units for fanout/plan: 4 merged");
        assert_closed(&world);
        assert_eq!(world.runs("close"), 1);
    }
}

#[test]
fn the_target_waits_for_a_new_unit_that_is_rejected() {
    let world = with_new_files("d e");
    let before = world.sh("git rev-parse fanout/plan");
    world.write(world.out.join("hard"), "src/e.js");
    world
        .fanout("run --sync")
        .exits(1)
        .says("fanout/plan moves there once");
    world.fanout("run").exits(1);
    assert_eq!(world.sh("git rev-parse fanout/plan"), before);
    assert_eq!(
        world.states(),
        "convert:src/a.js:merged convert:src/d.js:merged convert:src/e.js:rejected close:merged"
    );
    world.sh("rm $OUT/hard");
    world.fanout("rerun src/e.js").exits(0);
    assert_closed(&world);
}

#[test]
fn a_contract_that_the_new_units_do_not_fix_is_redone() {
    let world = with_new_files("d");
    world.sh("touch src/x.keep.js; git add -A; git commit -qm 'no match'");
    world.fanout("run --sync").exits(0).says("reopened close");
    assert_closed(&world);
}

#[test]
fn a_side_branch_that_was_merged_by_hand_is_removed() {
    let world = with_new_files("d e");
    world.fanout("run --sync --only src/d.js").exits(0);
    world
        .sh("git branch -f fanout/plan fanout-sync/plan; git switch -q fanout/plan; git mv src/e.js src/e.ts
        echo >> list; git commit -qam mine; git switch -q main");
    world.fanout("submit src/e.js").exits(0);
    assert_closed(&world);
}

#[test]
fn a_commit_to_the_waiting_target_is_kept() {
    let world = with_new_files("d e");
    world.fanout("run --sync --only src/d.js").exits(0);
    world.sh("git switch -q fanout/plan; touch mine; git add -A; git commit -qm mine; git switch -q main");
    world
        .fanout("run")
        .exits(3)
        .says("merge it into fanout-sync/plan");
    world.sh(
        "git switch -q fanout-sync/plan; git merge -q --no-edit fanout/plan; git switch -q main",
    );
    world.fanout("run").exits(0);
    assert_closed(&world);
    assert_eq!(world.on_target("mine"), "");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "release builds have no crash points")]
fn a_crash_at_any_point_loses_nothing() {
    // One crash after another, each a little later in what is left.
    let world = with_new_files("d");
    let crashes = |point: &usize| {
        let run = world
            .command(FANOUT)
            .args(["run", "--sync"])
            .env("FANOUT_TEST_CRASH_AT", point.to_string())
            .output();
        let run = Output::from(run.unwrap());
        assert!([0, 137].contains(&run.code), "{}", run.all());
        run.code == 137
    };
    assert!((1..).take_while(crashes).count() > 5);
    assert_closed(&world);
    assert_eq!(world.landed().len(), 3);
}

#[test]
fn the_side_branch_does_not_bring_back_what_the_user_took_from_the_target() {
    for undo in [
        "git branch -qD fanout/plan",
        "git branch -f fanout/plan main~",
    ] {
        let world = with_new_files("d e");
        world.fanout("run --sync --only src/d.js").exits(0);
        assert_eq!(world.status()["target"], "fanout/plan");
        world.sh(undo);
        world
            .fanout("run")
            .exits(2)
            .says("git branch -D fanout-sync/plan");
        world.sh("git branch -qD fanout-sync/plan; $FANOUT run --sync");
        assert_eq!(world.runs("close"), 2);
    }
}

#[test]
fn a_late_commit_to_the_side_branch_is_kept() {
    let world = with_new_files("d");
    let at_the_last_trial = "test ! -e src/d.ts || mkdir $OUT/gated || { touch $OUT/last; until [ -e $OUT/go ]; do sleep 0.02; done; }";
    world.write(
        "plan.toml",
        format!(
            "checks = '{at_the_last_trial}'\n{}",
            world.read("plan.toml")
        ),
    );
    let run = world.start("run --sync");
    world.wait_for("last");
    let mine = world.sh("git commit-tree -p fanout-sync/plan -m mine fanout-sync/plan^{tree}");
    world.sh(&format!("git branch -f fanout-sync/plan {mine}"));
    world.release("go");
    run.wait().exits(0);
    assert_eq!(world.sh("git rev-parse fanout/plan"), mine);
}

#[test]
fn a_new_contract_does_not_drop_the_items_that_a_sync_took_in() {
    let world = sources(&["a"]);
    world.plan("", &[convert()]);
    world.sh("$FANOUT run; git merge -q fanout/plan; echo // > src/d.js; git add -A; git commit -qm more");
    world.fanout("run --sync --only src/a.js").exits(0);
    world.plan("", &[convert(), unit("extra")]);
    assert_eq!(
        world.states(),
        "convert:src/a.js:merged convert:src/d.js:pending extra:pending"
    );
}
