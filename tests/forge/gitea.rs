//! From opening to merging, on a real Gitea.

use serde_json::{Value, json};

use crate::fixable;
use crate::gitea_server::Gitea;
use crate::world::{World, eventually};

const OWNERS: (&str, &str) = (
    ".gitea/CODEOWNERS",
    "api/.* @bob\nweb/.*\\\\.txt @ann\ncli/.* @eve\n",
);

#[test]
#[ignore = "make test-forge"]
fn slices_are_opened_fixed_and_merged_and_the_next_follow() {
    let mut world = World::with(&[OWNERS]);
    let gitea = Gitea::start(&mut world);
    let first = fixable("api", "a")
        .outputs(&["api/"])
        .also("touch 'api/`@eve`.md'; env > $OUT/env");
    let units = [
        first,
        fixable("api", "b"),
        fixable("web", "w").after("a"),
        fixable("cli", "c"),
    ];
    world.land("base = 'main'\n[pr]\nmax_open = 2", &units);
    assert!(!world.read(world.out.join("env")).contains("GITEA_TOKEN"));
    assert_eq!(world.pr(""), "bob[a b]:open ann[w]<bob:open eve[c]:waiting");
    eventually("Gitea asks the same owner", || {
        gitea.get("pulls/1")["requested_reviewers"][0]["login"] == "bob"
    });
    let body = |number: u64| {
        gitea.get(&format!("pulls/{number}"))["body"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert!(
        body(2).contains("/pulls/1) first: w depends on it")
            && body(2).contains("`grep -q w web/w.txt`")
    );
    let markup = json!({"Mode": "comment", "Context": "ann/project", "Text": body(1)});
    let html = gitea.ask("ann", "POST", "/markup", markup).to_string();
    assert!(
        html.contains("@eve") && !html.contains("href=\\\"/eve") && !html.contains("mention"),
        "{html}"
    );

    gitea.ask(
        "ann",
        "PATCH",
        "pulls/2",
        json!({"body": format!("Mine\r\n{}", body(2))}),
    );
    world.sh(
        "rm .git/fanout/plans/plan/journal.db*; git branch -qD $(git branch --list 'fanout-pr/*')",
    );
    world
        .fanout("pr")
        .exits(0)
        .never_says("pushing")
        .never_says("updated");
    assert_eq!(gitea.pulls(), "1:open 2:open");

    gitea.comment("bob", 1, "api/b.txt", "Please add FIX-bob.");
    gitea.comment("eve", 1, "api/a.txt", "Please add FIX-eve.");
    world.fanout("pr --fix").exits(0).says("ignoring eve");
    assert_eq!(
        world.sh("git show origin/fanout-pr/plan/ann:api/b.txt"),
        "b\nFIX-bob"
    );
    world.fanout("pr --fix").exits(0).says("nothing new to fix");
    assert_eq!(["a", "b", "w"].map(|id| world.runs(id)), [1, 2, 1]);

    world.sh("git switch -q fanout-pr/plan/bob; echo a, reviewed > api/a.txt; git commit -qam Mine; git push -q origin HEAD; git switch -q main");
    gitea.merge(&world, 1, "squash");
    assert_eq!(world.pr(""), "bob[a b]:merged ann[w]:open eve[c]:open");
    assert_eq!(gitea.get("pulls/2")["base"]["ref"], "main");
    assert!(body(2).starts_with("Mine\n") && body(2).contains("This can merge now"));
    world.sh("git pull -q");
    world
        .fanout("verify --merged-only --rev main")
        .exits(0)
        .says("2 units");
    world.fanout("run --sync").exits(0);
    assert_eq!(world.on_target("api/a.txt"), "a, reviewed");

    gitea.merge(&world, 3, "rebase");
    gitea.merge(&world, 2, "merge");
    assert_eq!(world.pr(""), "bob[a b]:merged ann[w]:merged eve[c]:merged");
    world.assert_has_the_targets_tree("origin/main");
    world.fanout("status").says("/ann/project/pulls/3");
    world.fanout("report --markdown").says("`eve`: merged");
}

#[test]
#[ignore = "make test-forge"]
fn a_failed_job_s_log_goes_to_the_unit_that_it_names_for_so_many_rounds() {
    let workflow =
        "on: pull_request\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: make\n";
    let mut world = World::with(&[(".gitea/workflows/ci.yml", workflow)]);
    let gitea = Gitea::start(&mut world);
    world.land(
        "[pr]\nfix_rounds = 1",
        &[fixable("api", "a"), fixable("api", "b")],
    );
    let owners_token = world.sh("echo $GITEA_TOKEN");
    let writers_token = gitea.token("bob", "write:repository");
    world.set_env("GITEA_TOKEN", &writers_token);
    assert_eq!(world.pr("--draft"), "all[a b]:open");
    assert_eq!(gitea.get("pulls/1")["draft"], true);
    world.set_env("GITEA_TOKEN", owners_token);
    gitea.fail_a_job("api/b.txt:1: expected FIX-ci");
    world.fanout("pr --fix").exits(0);
    assert_eq!(
        world.sh("git show origin/fanout-pr/plan/all:api/b.txt"),
        "b\nFIX-ci"
    );

    world.set_env("GITEA_TOKEN", writers_token);
    gitea.settle(&world, 1);
    gitea.ask(
        "ann",
        "POST",
        "pulls/1/reviews",
        json!({"event": "REQUEST_CHANGES", "body": "Add FIX-more."}),
    );
    let outsider = json!({"event": "REQUEST_CHANGES", "body": "Add FIX-eve."});
    gitea.ask("eve", "POST", "pulls/1/reviews", outsider);
    world.fanout("pr --fix").exits(0).says("raise `fix_rounds`");
    assert_eq!(["a", "b"].map(|id| world.runs(id)), [1, 2]);
    world.fanout("pr --fix --fix-rounds 2").exits(0);
    assert_eq!(
        world.sh("git show origin/fanout-pr/plan/all:api/a.txt"),
        "a\nFIX-more"
    );
}

#[test]
#[ignore = "make test-forge"]
fn a_token_that_cannot_open_pull_requests_is_refused_and_a_crash_opens_none_twice() {
    let mut world = World::new();
    let gitea = Gitea::start(&mut world);
    world.land(
        "[pr]\nby = 'unit'",
        &[
            fixable("api", "a"),
            fixable("api", "b").after("a"),
            fixable("api", "c"),
        ],
    );
    let tokens = [
        ("wrong".to_owned(), "401"),
        (gitea.token("ann", "read:repository"), "write:repository"),
        (
            gitea.token("eve", "write:repository"),
            "you may not write to ann/project",
        ),
    ];
    for (token, error) in tokens {
        let said = world.sh(&format!(
            "GITEA_TOKEN={token} $FANOUT pr 2>&1 || echo exit $?"
        ));
        assert!(said.contains(error) && said.ends_with("exit 2"), "{said}");
    }
    assert_eq!(world.sh("git ls-remote origin 'fanout*/*'"), "");

    // Each run dies one step later than the last, with the journal gone, so that only the forge knows what is open.
    for point in 1.. {
        let script = format!(
            "rm -f .git/fanout/plans/plan/journal.db*; FANOUT_TEST_CRASH_AT={point} $FANOUT pr >/dev/null 2>&1 || echo $?"
        );
        match world.sh(&script).as_str() {
            "" => break,
            code => assert_eq!(code, "137"),
        }
    }
    assert_eq!(gitea.pulls(), "1:open 2:open 3:open");

    gitea.ask("bob", "PATCH", "pulls/3", json!({"state": "closed"}));
    gitea.merge(&world, 1, "squash");
    gitea.ask("bob", "DELETE", "branches/fanout-pr/plan/a", Value::Null);
    eventually("Gitea has seen the deletion", || {
        let pull = gitea.get("pulls/2");
        pull["state"] == "closed" || pull["base"]["ref"] == "main"
    });
    assert_eq!(world.pr(""), "a[a]:merged b[b]:open c[c]:closed");
    world.fanout("revert b").exits(0);
    world.fanout("pr").exits(0).says("has no unit left");
    assert!(!gitea.pulls().contains("open"));
}

#[test]
#[ignore = "make test-forge"]
fn a_slice_may_be_merged_into_the_one_under_it_and_a_closed_one_takes_no_new_unit() {
    let mut world = World::with(&[OWNERS]);
    let gitea = Gitea::start(&mut world);
    let mut units = vec![
        fixable("api", "a"),
        fixable("web", "w").after("a"),
        fixable("cli", "c"),
    ];
    world.land("", &units);
    assert_eq!(world.pr(""), "bob[a]:open ann[w]<bob:open eve[c]:open");
    gitea.merge(&world, 2, "squash");
    gitea.ask("bob", "PATCH", "pulls/3", json!({"state": "closed"}));
    units.push(fixable("cli", "d"));
    world.land("", &units);
    assert_eq!(
        world.pr(""),
        "ann[w]<bob:merged bob[a w]:open eve-2[d]:open eve[c]:closed"
    );
    gitea.merge(&world, 1, "squash");
    assert_eq!(
        world.pr(""),
        "ann[w]:merged bob[a w]:merged eve-2[d]:open eve[c]:closed"
    );
    assert_eq!(gitea.pulls(), "1:merged 2:merged 3:closed 4:open");
}
