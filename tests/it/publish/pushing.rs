//! Branches on a remote, which people push to as well.

use super::OWNERS;
use crate::world::{Unit, World, unit_in};

/// `web` is stacked on `org-api`. `../origin` is the remote, and `../theirs` a colleague's clone.
fn published() -> World {
    let world = landed();
    assert_eq!(
        world.pr("--no-open"),
        "org-api[a]:pushed web[w]<org-api:pushed"
    );
    world.sh("git clone -q ../origin ../theirs");
    world
}

fn landed() -> World {
    let world = World::with(&[OWNERS]);
    world.sh("git clone -q --bare . ../origin; git remote add origin ../origin");
    world.land("checks = ['test ! -e red']", &units());
    world
}

fn units() -> Vec<Unit> {
    vec![unit_in("api", "a"), unit_in("web", "w").after("a")]
}

/// Has the colleague commit what `script` does to a slice, and returns the commit.
fn colleague_pushes(world: &World, slice: &str, script: &str, options: &str) -> String {
    world.sh(&format!(
        "cd ../theirs; git fetch -q; git switch -q --detach origin/fanout-pr/plan/{slice}; {script}; git add -A
         git commit -q {options}; git push -qf origin HEAD:fanout-pr/plan/{slice}; git rev-parse HEAD"
    ))
}

#[test]
fn a_person_s_commit_is_never_overwritten() {
    let world = published();
    let amended = colleague_pushes(
        &world,
        "org-api",
        "echo mine >> api/a.txt",
        "--amend --no-edit",
    );
    let added = colleague_pushes(&world, "web", "echo mine >> web/w.txt", "-m Mine");
    let mut units = units();
    units.push(unit_in("api", "b"));
    world.land("", &units);
    assert_eq!(
        world.pr("--no-open"),
        "org-api[a b]:pushed web[w]<org-api:pushed"
    );
    world.sh(&format!(
        "cd ../origin; git merge-base --is-ancestor {amended} fanout-pr/plan/org-api; git cat-file -e fanout-pr/plan/org-api:api/b.txt"
    ));

    world.sh("cd ../theirs; git fetch -q; git switch -q main; git merge -q --squash origin/fanout-pr/plan/org-api; git commit -qm A; git push -q");
    assert_eq!(world.pr("--no-open"), "org-api[a b]:merged web[w]:pushed");
    let changed = world.sh(&format!(
        "cd ../origin; git merge-base --is-ancestor {added} fanout-pr/plan/web; git diff --name-only main...fanout-pr/plan/web"
    ));
    assert_eq!(changed, "web/w.txt");
    world.fanout("pr --no-open").exits(0).never_says("pushing");
}

#[test]
fn a_branch_that_a_person_has_broken_is_reported_and_left_alone() {
    let world = published();
    let broken = colleague_pushes(&world, "org-api", "touch red", "-m Mine");
    world
        .fanout("pr --no-open")
        .exits(1)
        .says("not updated: `test ! -e red` exited 1");
    assert_eq!(
        world.sh("git -C ../origin rev-parse fanout-pr/plan/org-api"),
        broken
    );
}

#[test]
fn a_push_that_comes_in_between_wins() {
    let world = published();
    let mut units = units();
    units.push(unit_in("api", "b"));
    world.land("", &units);
    // git starts this once it has fetched, and before it hears where the branches are.
    world.write(
        ".git/hooks/race",
        "cd ../origin; unset GIT_DIR GIT_WORK_TREE; b=refs/heads/fanout-pr/plan/web
         git update-ref $b $(git commit-tree -p $b -m Mine $b^{tree}); cd - >/dev/null; exec git receive-pack \"$@\"",
    );
    world.sh("git config remote.origin.receivepack 'bash .git/hooks/race'");
    world.fanout("pr --no-open").exits(2).says("stale info");
    world.sh("git config --unset remote.origin.receivepack");
    world.pr("--no-open");
    world.sh("cd ../origin; git log --format=%s fanout-pr/plan/web | grep -x Mine; git cat-file -e fanout-pr/plan/web:api/b.txt");
}

#[test]
fn what_is_missing_is_said_before_anything_is_pushed() {
    let world = landed();
    world
        .fanout("pr --remote nope")
        .exits(2)
        .says("no remote `nope`");
    world
        .fanout("pr")
        .exits(2)
        .says("on no forge")
        .says("--no-open");
    world.sh("git config url.../origin.insteadOf http://127.0.0.1:1/o/r; git config remote.origin.url http://127.0.0.1:1/o/r");
    world
        .fanout("pr --forge gitea")
        .exits(2)
        .says("GITEA_TOKEN");
    world.sh("git commit -q --allow-empty -m private; $FANOUT run --sync");
    world
        .fanout("pr --no-open")
        .exits(2)
        .says("1 commit of main that origin lacks");
    assert_eq!(world.sh("git -C ../origin branch --list 'fanout*'"), "");
}

#[test]
fn a_crash_at_any_point_loses_nothing() {
    let world = landed();
    world.pr("--no-push");
    world.fanout("revert w").exits(0);
    world.sh("cp -a . ../repo.before; cp -a ../origin ../origin.before");
    for point in 1.. {
        let crashed = world.sh(&format!(
            "FANOUT_TEST_CRASH_AT={point} $FANOUT pr --no-open >/dev/null 2>&1 || echo $?"
        ));
        assert_eq!(world.pr("--no-open"), "org-api[a]:pushed", "at {point}");
        let pushed =
            world.sh("git -C ../origin for-each-ref --format='%(objectname)' refs/heads/fanout-pr");
        assert_eq!(
            pushed,
            world.sh("git for-each-ref --format='%(objectname)' refs/heads/fanout-pr")
        );
        if crashed.is_empty() {
            return assert!(point > 8);
        }
        assert_eq!(crashed, "137");
        world.sh(
            "rm -rf .git ../origin; cp -a ../repo.before/.git .; cp -a ../origin.before ../origin",
        );
    }
}
