//! `fanout revert`, and a plain `git revert`.

use crate::world::{FANOUT, Output, World, unit};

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

#[test]
fn a_git_revert_of_a_rerun_leaves_the_unit_merged_and_one_of_its_work_does_not() {
    let world = merged("");
    let first = world.unit("c")["commit"].as_str().unwrap().to_owned();
    world.write(world.out.join("worker.c.sh"), "echo more >> c.txt");
    world.fanout("rerun c").exits(0);
    world.sh("git switch -q fanout/plan; git revert --no-edit HEAD");
    assert_eq!(world.unit("c")["commit"], first);

    // This leaves an empty commit as the unit's newest.
    world.write(
        "plan.toml",
        world.read("plan.toml").replace("Do c", "Really do c"),
    );
    world.sh(&format!(
        "$FANOUT run --adopt; git revert --no-edit {first}"
    ));
    assert_everyone_agrees(&world, "a:merged b:merged c:reverted");
}

#[test]
fn a_revert_or_an_answer_happens_whole_or_not_at_all_wherever_the_process_dies() {
    let world = World::new();
    let asks = unit("c").work("grep -q yes-do $PROMPT && echo c > c.txt || echo 'BLOCKED: May I?'");
    world.plan("", &[unit("a"), unit("b").after("a"), asks]);
    world.fanout("run").exits(1);
    world.sh("cp -a .git ../saved.git");
    let outcomes = |args: &[&str]| {
        let mut outcomes = Vec::new();
        for point in 1.. {
            world.sh("rm -rf .git; cp -a ../saved.git .git");
            let mut request = world.command(FANOUT);
            request
                .args(args)
                .env("FANOUT_TEST_CRASH_AT", point.to_string());
            let has_crashed = Output::from(request.output().unwrap()).code == 137;
            world.fanout("run");
            let commits =
                world.sh("git fsck --no-dangling; git rev-list --count main..fanout/plan");
            outcomes.push(format!(
                "{}; {commits} commits: {}",
                world.states(),
                files(&world)
            ));
            if !has_crashed {
                break;
            }
        }
        outcomes.dedup();
        outcomes
    };
    let before = "a:merged b:merged c:rejected; 2 commits: a.txt b.txt";
    assert_eq!(
        outcomes(&["revert", "a", "--dependants"]),
        [before, "a:reverted b:reverted c:rejected; 4 commits: "]
    );
    assert_eq!(
        outcomes(&["rerun", "c", "-m", "yes-do"]),
        [
            before,
            "a:merged b:merged c:merged; 3 commits: a.txt b.txt c.txt"
        ]
    );
}
