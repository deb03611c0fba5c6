//! Slices reach the base by a merge, a rebase or a squash, and every command knows it.

use super::{OWNERS, squash};
use crate::plan::migration::{convert, sources};
use crate::world::{TARGET, World, unit, unit_in};

/// `two` changes the line after the one that `one` changes, and is stacked on it.
fn stacked() -> World {
    let world = World::with(&[("f", "1\n2\n"), ("g", "old\n")]);
    let one = unit("one")
        .outputs(&["f", "g"])
        .work("sed -i 1s/1/one/ f; echo new words here > g");
    let two = unit("two").outputs(&["f"]).work("sed -i 2s/2/two/ f");
    world.land(
        "[pr]\nby = 'unit'",
        &[
            one.accept(&["grep -q one f"]),
            two.accept(&["grep -q two f"]),
        ],
    );
    assert_eq!(world.pr("--no-push"), "one[one]:local two[two]<one:local");
    world
}

#[test]
fn sync_finds_no_false_conflict_however_a_slice_was_merged() {
    let fix = "git switch -q fanout-pr/plan/one; echo other text > g; git commit -qam Fix; git switch -q main";
    let squash = "git merge -q --squash fanout-pr/plan/one";
    let ways = [
        (
            "git merge -q --no-ff --no-edit fanout-pr/plan/one".to_owned(),
            "new words here",
        ),
        (
            format!(
                "{fix}; git commit -q --allow-empty -m later; git cherry-pick main..fanout-pr/plan/one"
            ),
            "other text",
        ),
        (
            format!("{fix}; {squash}; git commit -q --no-edit"),
            "other text",
        ),
        (format!("{fix}; {squash}; git commit -qm One"), "other text"),
        (
            format!(
                "{squash}; echo new words there > g; git commit -qam One; git branch -qD fanout-pr/plan/one"
            ),
            "new words there",
        ),
    ];
    for (merge, expected) in ways {
        let world = stacked();
        world.sh(&merge);
        assert_eq!(
            world.status()["pull_requests"][0]["state"],
            "merged",
            "{merge}"
        );
        world.fanout("run --sync").exits(0);
        assert_eq!(
            [world.on_target("f"), world.on_target("g")],
            ["one\ntwo", expected]
        );
        assert_eq!(
            world.pr("--no-push"),
            "one[one]:merged two[two]:local",
            "{merge}"
        );

        super::squash(&world, "two");
        world.fanout("run --sync").exits(0);
        world.assert_has_the_targets_tree("main");
        assert_eq!(["one", "two"].map(|id| world.runs(id)), [1, 1], "{merge}");
        world.fanout("pr --no-push").says("All of them have merged");
    }
}

#[test]
fn someone_else_s_change_to_the_same_lines_is_not_taken_for_the_slice() {
    let world = stacked();
    world.sh("sed -i 1s/1/uno/ f; echo unrelated > g; git commit -qam Theirs");
    assert_eq!(world.status()["pull_requests"][0]["state"], "local");
    world.fanout("pr --no-push").exits(2).says("conflict");
}

#[test]
fn work_that_reached_a_branch_after_it_merged_gets_a_slice_of_its_own() {
    let world = World::with(&[OWNERS]);
    let units = [
        unit_in("api", "a"),
        unit_in("api", "b"),
        unit_in("api", "late"),
    ];
    world.land("", &units[..2]);
    world.pr("--no-push");
    let merged = world.tip_of("org-api");
    world.land("", &units);
    world.pr("--no-push");
    world.sh(&format!(
        "git merge -q --squash {merged}; git commit -qm Squashed"
    ));
    world.fanout("run --sync").exits(0);
    assert_eq!(world.on_target("api/late.txt"), "late");
    let slices = world.slices("--no-push");
    squash(&world, slices.last().unwrap()["name"].as_str().unwrap());
    world.assert_has_the_targets_tree("main");
}

#[test]
fn a_unit_that_is_on_both_branches_is_reverted_once() {
    let world = World::new();
    world.land("[pr]\nby = 'unit'", &[unit("a"), unit("b")]);
    world.pr("--no-push");
    world.sh(
        "git merge -q --no-ff --no-edit fanout-pr/plan/a; $FANOUT run --sync; $FANOUT revert a",
    );
    assert_eq!(world.pr("--no-push"), "a[a]:merged b[b]:local a-2[a]:local");
    world.sh("git merge -q --no-edit fanout-pr/plan/a-2 fanout-pr/plan/b");
    world.assert_has_the_targets_tree("main");
    world.fanout("verify").exits(0);
}

#[test]
fn a_new_target_needs_no_adoption_of_squashed_slices() {
    let world = stacked();
    world.sh(
        "git merge -q --squash fanout-pr/plan/one; echo new words there > g; git commit -qam One",
    );
    world.sh(&format!("git branch -qD {TARGET}"));
    world.fanout("run").exits(0);
    assert_eq!(["one", "two"].map(|id| world.runs(id)), [1, 2]);
}

#[test]
fn verify_sees_a_broken_unit_whose_slice_was_squashed() {
    let mut world = sources(&["a", "b", "c"]);
    world.plan(
        "[pr]\nby = 'unit'",
        &[convert(), unit("plain"), unit("later")],
    );
    world.sh("$FANOUT check --lock; git add -f plan.toml*; git commit -qm plan; $FANOUT run; $FANOUT pr --no-push");
    squash(&world, "convert-src-a-js");
    squash(&world, "plain");
    world
        .fanout("verify --merged-only")
        .exits(0)
        .says("2 units");
    world.sh("echo broken > plain.txt; echo mine > later.txt; git add -A; git commit -qm Breaks");
    world
        .fanout("verify --merged-only")
        .exits(1)
        .says("plain")
        .never_says("later");

    world.sh("git clone -q --single-branch file://$PWD ../clone");
    world.repo = world.root.join("clone");
    world
        .fanout("verify --merged-only")
        .exits(1)
        .says("plain")
        .never_says("later");
    world.sh("echo plain > plain.txt; git commit -qam Fixes");
    world
        .fanout("verify --merged-only")
        .exits(0)
        .says("2 units");
}
