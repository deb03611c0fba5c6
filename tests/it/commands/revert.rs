//! `fanout revert`, and a plain `git revert`.

use crate::world::{World, unit};

fn merged(settings: &str) -> World {
    let world = World::new();
    world.plan(settings, &[unit("a"), unit("b").after("a"), unit("c")]);
    world.fanout("run").exits(0);
    world
}

fn files(world: &World) -> String {
    world.sh("git ls-tree --name-only fanout/plan | grep txt | xargs")
}

/// Here, and in a clone that has no journal.
#[track_caller]
fn assert_everyone_agrees(world: &World, states: &str) {
    assert_eq!(world.states(), states);
    world.sh("rm -rf ../clone; git clone -q -b fanout/plan . ../clone; cp plan.toml ../clone");
    assert_eq!(
        world.fanout("-C ../clone status --json").json()["units"]
            .as_array()
            .unwrap()
            .iter()
            .map(|unit| format!("{}:{}", unit["id"], unit["state"]).replace('"', ""))
            .collect::<Vec<_>>()
            .join(" "),
        states
    );
    let runs = world.read(world.out.join("runs"));
    for command in ["run", "verify", "-C ../clone run", "-C ../clone verify"] {
        world.fanout(command).exits(0);
    }
    assert_eq!(world.read(world.out.join("runs")), runs);
}

#[test]
fn a_reverted_unit_stays_off_until_it_is_rerun() {
    let world = merged("");
    world.fanout("revert c -m 'Not wanted'").exits(0);
    assert_eq!(files(&world), "a.txt b.txt");
    assert!(
        world
            .sh("git log -1 --format=%B fanout/plan")
            .contains("Reason: Not wanted")
    );
    assert_everyone_agrees(&world, "a:merged b:merged c:reverted");
    world
        .fanout("report --markdown")
        .says("**2 of 3 units**")
        .says("`c`: taken off the target: Not wanted");
    world.fanout("revert c").exits(2).says("fanout rerun c");

    world.fanout("rerun c").exits(0);
    assert!(
        world
            .prompt("worker", "c", 1)
            .contains("Reverted an earlier version: Not wanted")
    );
    assert_everyone_agrees(&world, "a:merged b:merged c:merged");
}

#[test]
fn dependants_go_only_when_asked_and_so_does_every_commit_of_a_rerun() {
    let world = merged("");
    world.write(world.out.join("worker.a.sh"), "echo more >> a.txt");
    world.fanout("rerun a").exits(0);
    world
        .fanout("revert a")
        .exits(2)
        .says("1 merged unit: b")
        .says("--dependants");
    world.fanout("revert a --dependants").exits(0);
    assert_eq!(files(&world), "c.txt");
    assert_everyone_agrees(&world, "a:reverted b:reverted c:merged");
    world
        .fanout("rerun b")
        .exits(1)
        .says("needs a, which is reverted");
}

#[test]
fn a_revert_that_breaks_the_target_or_conflicts_changes_nothing() {
    let world = merged("checks = 'test ! -e guard || test -e c.txt'");
    let tip = world.sh(
        "git switch -q fanout/plan; touch guard; echo mine >> b.txt; git add -A; git commit -qm mine
         git switch -q main; git rev-parse fanout/plan",
    );
    world
        .fanout("revert c")
        .exits(1)
        .says("it was not reverted: without it, `test");
    world
        .fanout("revert b")
        .exits(1)
        .says("merge conflict in b.txt");
    assert_eq!(world.sh("git rev-parse fanout/plan"), tip);
    assert_everyone_agrees(&world, "a:merged b:merged c:merged");
}

#[test]
fn the_unit_that_makes_the_target_fail_can_be_reverted() {
    let world = merged("");
    world.write(
        "plan.toml",
        format!("checks = 'test ! -e c.txt'\n{}", world.read("plan.toml")),
    );
    world.fanout("run").exits(2);
    world.fanout("revert c").exits(0);
    assert_everyone_agrees(&world, "a:merged b:merged c:reverted");
}

#[test]
fn a_plain_git_revert_counts_and_so_does_reverting_that() {
    for options in ["", "--reference"] {
        let world = merged("");
        let commit = world.unit("c")["commit"].as_str().unwrap().to_owned();
        world.sh(&format!(
            "git switch -q fanout/plan; git revert --no-edit {options} {commit}"
        ));
        assert_everyone_agrees(&world, "a:merged b:merged c:reverted");
        world.sh("git revert --no-edit HEAD");
        assert_everyone_agrees(&world, "a:merged b:merged c:merged");
    }
}

#[test]
fn reverting_the_merge_of_the_target_reverts_its_units() {
    let world = merged("");
    world.sh("git merge -q --no-ff --no-edit fanout/plan; git revert --no-edit -m 1 HEAD");
    assert_eq!(world.states(), "a:reverted b:reverted c:reverted");
}

#[test]
fn squashed_work_is_reverted_by_hand_as_the_message_says() {
    let world = merged("");
    world.sh(
        "git merge -q --squash fanout/plan; git commit -q --no-edit; git branch -f fanout/plan",
    );
    let refusal = world.fanout("revert c").exits(2).stderr;
    let (_, command) = refusal.trim().split_once("and then: ").unwrap();
    world.sh(&format!(
        "git switch -q fanout/plan; git rm -q c.txt; {command} -m 'Drop c'"
    ));
    assert_everyone_agrees(&world, "a:merged b:merged c:reverted");
}
