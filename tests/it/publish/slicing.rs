//! Which units go together, and what each slice is built on.

use super::OWNERS;
use crate::world::{TARGET, World, outline, unit, unit_in};

/// Merges the slices in the order given, and asserts that `command` holds on each and after each.
#[track_caller]
fn merge_all(world: &World, args: &str, command: &str) -> String {
    let slices = world.slices(&format!("--no-push {args}"));
    world.sh("git switch -qC trial main");
    for slice in &slices {
        let [branch, base] = ["branch", "base"].map(|key| slice[key].as_str().unwrap());
        world.sh(&format!(
            "git merge-base --is-ancestor {base} {branch}; git merge -q --no-edit {branch}"
        ));
        for revision in [branch, "HEAD"] {
            assert!(
                world.holds(revision, &[], &[command.to_owned()]),
                "{branch}"
            );
        }
    }
    world.assert_has_the_targets_tree("HEAD");
    world.sh("git switch -q main");
    outline(&slices)
}

#[test]
fn units_go_by_owner_folder_contract_or_alone() {
    let world = World::with(&[OWNERS]);
    let both = unit("both")
        .outputs(&["both.txt", "api/x", "web/x"])
        .also("touch api/x web/x");
    world.land(
        "",
        &[
            unit_in("api", "a"),
            unit_in("web", "w"),
            unit_in("api/v2", "b"),
            both,
        ],
    );
    assert_eq!(
        merge_all(&world, "", "true"),
        "org-api[a b]:local web[w]:local org-api-web[both]:local"
    );
    assert_eq!(
        world.slices("--no-push")[2]["owners"].to_string(),
        r#"["@org/api","@web"]"#
    );
    assert_eq!(
        merge_all(&world, "--by dir", "true"),
        "api[a]:local web[w]:local api-v2[b]:local root[both]:local"
    );
    assert_eq!(
        world.pr("--no-push --by unit"),
        "a[a]:local w[w]:local b[b]:local both[both]:local"
    );
    assert_eq!(
        merge_all(&world, "--by all --max-files 2", "true"),
        "all[a w]:local all-2[b]:local all-3[both]:local"
    );
    assert_eq!(world.sh("git branch --list 'fanout-pr/*' | wc -l"), "3");
    world.pr("--no-push --max-files 1");
    world
        .fanout("pr --no-push --max-files 1")
        .never_says("checking");
}

#[test]
fn an_edge_a_conflict_or_a_failure_alone_stacks_slices_and_says_why() {
    let world = World::with(&[("list", "start\n")]);
    let appends = |id: &str| {
        unit(id)
            .outputs(&["list"])
            .work(&format!("echo {id} >> list"))
            .accept(&["true"])
    };
    let check = "test ! -e caller.txt -o -e callee.txt";
    let units = [
        unit("first"),
        unit("then").after("first"),
        appends("one"),
        appends("two"),
        unit("callee"),
        unit("caller"),
    ];
    world.land(&format!("checks = ['{check}']"), &units);
    assert_eq!(
        merge_all(&world, "--by unit", check),
        "first[first]:local then[then]<first:local one[one]:local two[two]<one:local \
         callee[callee]:local caller[caller]<callee:local"
    );
    world
        .fanout("pr --no-push --by unit")
        .says("after first: then depends on it")
        .says("after one: their changes to list conflict")
        .says(&format!("after callee: `{check}` fails without it"))
        .never_says("checking");
}

#[test]
fn slices_that_fail_without_each_other_are_joined() {
    let world = World::with(&[OWNERS]);
    let check = "test ! -e web/w.txt -o -e api/a.txt && test ! -e api/b.txt -o -e web/w.txt";
    let units = [
        unit_in("api", "a"),
        unit_in("web", "w"),
        unit_in("api", "b"),
        unit_in("cli", "c"),
    ];
    world.land(&format!("checks = ['{check}']"), &units);
    assert_eq!(
        merge_all(&world, "", check),
        "org-api[a b w]:local cli[c]:local"
    );
    world
        .fanout("pr --no-push")
        .says("joins slices that need each other");
}

#[test]
fn slices_that_pass_alone_and_fail_together_cannot_merge_that_way() {
    let world = World::with(&[OWNERS]);
    let check = "test ! -e api/b.txt -o ! -e web/w.txt -o -e cli/c.txt";
    let units = [
        unit_in("api", "a"),
        unit_in("web", "w"),
        unit_in("cli", "c"),
        unit_in("api", "b"),
    ];
    world.land(&format!("checks = ['{check}']"), &units);
    assert_eq!(
        merge_all(&world, "", check),
        "org-api[a b]:local cli[c]:local web[w]<cli:local"
    );
}

#[test]
fn a_unit_keeps_its_slice_and_a_branch_that_is_right_stays() {
    let world = World::with(&[OWNERS]);
    let mut units = vec![
        unit_in("api", "a").also("echo $RANDOM$RANDOM >> api/a.txt"),
        unit_in("web", "w"),
    ];
    world.land("", &units);
    world.pr("--no-push");
    let before = ["org-api", "web"].map(|slice| world.tip_of(slice));

    units.push(unit_in("api", "b"));
    world.land("", &units);
    world.fanout("rerun a").exits(0);
    world.sh("rm .git/fanout/plans/plan/journal.db*");
    assert_eq!(world.pr("--no-push"), "org-api[a b]:local web[w]:local");
    assert_eq!(
        world.sh("git rev-parse fanout-pr/plan/org-api~2"),
        before[0]
    );

    world.sh("echo '* @new' >> .github/CODEOWNERS; git commit -qam owners");
    assert_eq!(world.pr("--no-push"), "org-api[a b]:local web[w]:local");
    assert_eq!(world.tip_of("web"), before[1]);
}

#[test]
fn reverts_commits_by_hand_and_resolved_conflicts_all_arrive() {
    let world = World::with(&[("f", "old\n")]);
    let edit = unit("edit")
        .outputs(&["f"])
        .work("echo edit > f")
        .accept(&["grep -q edit f"]);
    world.land("", &[unit("gone"), edit, unit("other")]);
    world.pr("--no-push --by unit");
    world.fanout("revert gone").exits(0);
    world.sh(&format!(
        "echo main > f; git commit -qam theirs; git switch -q {TARGET}; echo x > hand; git add hand; git commit -qm Mine; git switch -q main"
    ));
    world
        .fanout("pr --no-push")
        .exits(2)
        .says("conflict")
        .says("run --sync");
    world.sh(&format!(
        "git switch -q {TARGET}; ! git merge -q main; echo main edit > f; git commit -qam merge; git switch -q main"
    ));
    assert_eq!(
        world.pr("--no-push --by unit"),
        "other[other]:local other-commits[]:local edit[edit]:local"
    );
    world.sh(
        "git merge -q --no-edit $(git for-each-ref --format='%(refname)' refs/heads/fanout-pr)",
    );
    world.assert_has_the_targets_tree("main");
}

#[test]
fn nothing_is_made_of_work_that_fails_on_the_base_as_it_is_now() {
    let world = World::new();
    world.land(
        "checks = ['test ! -e a.txt -o ! -e clash', 'test ! -e red']",
        &[unit("a"), unit("b")],
    );
    world.sh("touch clash; git add clash; git commit -qm clash");
    world
        .fanout("pr --no-push --by unit")
        .exits(2)
        .says("fails once it is merged with main");
    world.sh("git mv clash red; git commit -qm red");
    world
        .fanout("pr --no-push")
        .exits(2)
        .says("main fails before any slice");
    world
        .fanout("pr --no-push --by owner")
        .exits(2)
        .says("no CODEOWNERS");
    assert_eq!(
        world.sh("git for-each-ref refs/heads/fanout-pr refs/fanout/plan/in-use"),
        ""
    );
}
