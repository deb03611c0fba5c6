//! The merge queue and the gate: the target is never red, and nothing of anyone's is overwritten.

use crate::world::{TARGET, Unit, World, eventually, unit};

const LIBRARY: &[(&str, &str)] = &[
    ("lib.sh", "old_name() { :; }\n"),
    ("app_a.sh", ". ./lib.sh; old_name\n"),
    ("app_b.sh", ". ./lib.sh\n"),
    ("check.sh", "sh -e app_a.sh && sh -e app_b.sh\n"),
];

fn rename() -> Unit {
    let work = "for f in lib.sh app_*.sh; do sed -i.bak s/old_name/new_name/ $f; rm $f.bak; done";
    unit("rename")
        .outputs(&["lib.sh", "app_a.sh"])
        .accept(&["grep -q new_name lib.sh"])
        .work(work)
}

fn caller() -> Unit {
    let work = r#"sed 's/().*//' lib.sh >> app_b.sh; touch $OUT/caller-wrote"#;
    unit("caller")
        .outputs(&["app_b.sh"])
        .accept(&["grep -q _name app_b.sh"])
        .work(work)
}

/// Runs `check` on every commit that the target has ever been at.
#[track_caller]
fn assert_never_red(world: &World, check: &str) {
    world.sh(&format!(
        "for commit in $(git reflog --format=%H {TARGET} --); do
            dir=$(mktemp -d $OUT/tree.XXXX); git archive $commit | tar x -C $dir; (cd $dir; {check})
        done"
    ));
}

/// Settings under which the gate waits, once `first` has been through it, until the test releases `open`.
const HELD_GATE: &str = "checks = ['test ! -e first.txt || { touch $OUT/at-gate; until [ -e $OUT/open ]; do sleep 0.02; done; }'";

#[test]
fn a_new_caller_of_a_renamed_function_is_redone() {
    for batch in ["", "[merge]\nbatch = 1"] {
        let world = World::with(LIBRARY);
        let units = [
            rename().review("await caller-wrote"),
            caller().review("await renamed"),
        ];
        world.plan(&format!("checks = 'sh check.sh'\n{batch}"), &units);
        let run = world.start("run");
        world.wait_for_state("rename", "merged");
        world.release("renamed");
        run.wait().exits(0);
        assert_eq!((world.runs("rename"), world.runs("caller")), (1, 2));
        assert!(world.prompt("worker", "caller", 1).contains("it broke"));
        assert_never_red(&world, "sh check.sh");
    }
}

#[test]
fn the_later_of_the_two_is_redone_when_they_share_a_batch() {
    let world = World::with(LIBRARY);
    let units = [
        unit("first"),
        rename().review("await at-gate"),
        caller().review("await renamed"),
        unit("last").review("await open"),
    ];
    world.plan(&format!("{HELD_GATE}, 'sh check.sh']"), &units);
    let run = world.start("run");
    world.wait_for_state("rename", "queued");
    world.release("renamed");
    world.wait_for_state("caller", "queued");
    world.release("open");
    run.wait().exits(0);
    assert_eq!((world.runs("rename"), world.runs("caller")), (1, 2));
    assert_never_red(&world, "sh check.sh");
}

#[test]
fn a_rename_that_comes_second_is_told_that_the_mend_lies_outside_its_outputs() {
    let world = World::with(LIBRARY);
    let rename = rename()
        .work("sed -i.bak s/old_name/new_name/ lib.sh app_a.sh; rm *.bak; touch $OUT/rename-wrote")
        .review("await called");
    world.plan(
        "checks = 'sh check.sh'\nattempts = 1",
        &[rename, caller().review("await rename-wrote")],
    );
    let run = world.start("run");
    world.wait_for_state("caller", "merged");
    world.release("called");
    run.wait().exits(1).says("outside its Outputs, in app_b.sh");
    assert_never_red(&world, "sh check.sh");
}

#[test]
fn a_command_that_failed_a_unit_at_the_gate_joins_its_stage_a() {
    let world = World::new();
    let guard = unit("a").accept(&[
        "test -e a.txt",
        "! grep -rq forbidden-word --include=*.txt .",
    ]);
    world.plan(
        "attempts = 2",
        &[
            guard,
            unit("b").also("echo forbidden-word >> b.txt").after("a"),
        ],
    );
    let failures = world.fanout("run --json").exits(1).events("attempt_failed");
    let kinds: Vec<_> = failures
        .iter()
        .map(|event| event["failure"]["kind"].as_str().unwrap())
        .collect();
    assert_eq!(kinds, ["gate", "acceptance"]);
    assert!(
        world.unit("b")["reason"]
            .as_str()
            .unwrap()
            .contains("forbidden-word")
    );
}

#[test]
fn each_unit_is_one_commit_with_only_its_own_paths_and_its_trailers() {
    let world = World::new();
    let together = |id| unit(id).also(&format!("touch $OUT/{id}; await a; await b; await c"));
    world.plan(
        "[merge]\norder = 'plan'",
        &[
            together("a").review("await c-reviewed"),
            together("b"),
            together("c").review("touch $OUT/c-reviewed"),
        ],
    );
    world.fanout("run").exits(0);
    assert_eq!(
        world.sh("git log --reverse --format=%s --name-only main..fanout/plan"),
        "Do a\n\na.txt\nDo b\n\nb.txt\nDo c\n\nc.txt"
    );
    let trailers = world.sh("git log -1 --format='%an %(trailers)' fanout/plan");
    let base = world.sh("git rev-parse main");
    assert!(
        trailers.starts_with("Test Fanout-Plan: plan\nFanout-Unit: c\nFanout-Contract: ")
            && trailers.ends_with(&format!("Fanout-Base: {base}"))
    );
    assert_eq!(
        world.unit("c")["commit"],
        world.sh("git rev-parse fanout/plan")
    );
    assert_eq!(
        world.sh("git status --porcelain; git branch --show-current; git worktree list | wc -l"),
        "main\n1"
    );
}

#[test]
fn changes_to_different_parts_of_a_shared_file_merge() {
    let world = World::with(&[("lock", "1\n2\n3\n4\n5\n6\n7\n8\n")]);
    let edits = |id, line| {
        unit(id).also(&format!(
            "sed -i.bak s/{line}/{id}/ lock; rm lock.bak; touch $OUT/{id}; await a; await b"
        ))
    };
    world.plan("shared = 'lock'", &[edits("a", 1), edits("b", 8)]);
    world.fanout("run").exits(0);
    assert_eq!(
        (
            world.on_target("lock").replace('\n', ""),
            world.runs("a") + world.runs("b")
        ),
        ("a234567b".to_owned(), 2)
    );
}

#[test]
fn a_rejected_unit_blocks_only_its_dependants() {
    let world = World::with(&[("both", "")]);
    let takes_turns = |id| {
        unit(id)
            .outputs(&[&format!("{id}.txt"), "both"])
            .also(&format!("echo {id} >> both"))
    };
    world.plan(
        "attempts = 1",
        &[
            takes_turns("a").review("exit 1"),
            unit("b").after("a"),
            unit("c").inputs(&["b.txt"]),
            takes_turns("d"),
            unit("e"),
        ],
    );
    world.fanout("run").exits(1).says("fanout rerun");
    assert_eq!(
        world.states(),
        "a:rejected b:blocked c:blocked d:merged e:merged"
    );
    assert_eq!(
        (world.on_target("both"), world.runs("b")),
        ("d".to_owned(), 0)
    );
}

#[test]
fn one_slow_unit_holds_up_nobody() {
    let world = World::new();
    world.plan(
        "jobs = 2",
        &[
            unit("slow").also("await go"),
            unit("a"),
            unit("b").after("a"),
        ],
    );
    let run = world.start("run");
    world.wait_for_state("b", "merged");
    world.release("go");
    run.wait().exits(0);
    assert_eq!(world.landed(), ["a", "b", "slow"]);
}

#[test]
fn a_dependant_starts_on_queued_work_but_never_on_a_stranger_s() {
    let world = World::new();
    let sees = "test -e first.txt; test ! -e stranger.txt; touch $OUT/open";
    let units = [
        unit("first").review("await stranger"),
        unit("stranger").review("touch $OUT/stranger; await at-gate"),
        unit("next").after("first").also(sees),
    ];
    world.plan(&format!("attempts = 1\n{HELD_GATE}]"), &units);
    world.fanout("run").exits(0);
}

#[test]
fn a_commit_by_someone_else_during_the_run_stays_and_is_gated() {
    let world = World::new();
    world.plan(
        &format!("{HELD_GATE}, 'test ! -e theirs || cat first.txt > $OUT/gated-together']"),
        &[unit("first")],
    );
    let run = world.start("run");
    world.wait_for("at-gate");
    let theirs = world.sh(
        "touch theirs; git add theirs; git commit -qm theirs; git branch -f fanout/plan; git rev-parse HEAD",
    );
    world.release("open");
    run.wait().exits(0);
    assert_eq!(world.sh("git rev-parse fanout/plan^"), theirs);
    assert_eq!(world.read(world.out.join("gated-together")), "first\n");
}

#[test]
fn a_target_that_someone_breaks_blames_no_unit() {
    let world = World::new();
    world.plan(
        "checks = 'test ! -e broken'",
        &[unit("a").also("touch $OUT/started; await go")],
    );
    let run = world.start("run");
    world.wait_for("started");
    world.sh("touch broken; git add broken; git commit -qm oops; git branch -f fanout/plan");
    world.release("go");
    run.wait().exits(3).says("the target fails by itself");
    world.sh("git revert --no-edit HEAD");
    world.fanout("run").exits(0);
    assert_eq!(world.runs("a"), 1);
}

#[test]
fn a_target_that_is_rewound_during_the_run_pauses_it() {
    let world = World::new();
    world.plan("", &[unit("a"), unit("b").also("await go")]);
    let run = world.start("run");
    world.wait_for_state("a", "merged");
    world.sh("git branch -f fanout/plan main");
    world.release("go");
    run.wait().exits(3).says("rewound");
    world.fanout("run").exits(0);
    assert_eq!(world.landed().len(), 2);
}

#[test]
fn a_checked_out_target_moves_its_files_and_overwrites_nothing() {
    for (path, ignore) in [("README.md", ""), (".env", ".env\n"), ("untracked", "")] {
        let world = World::with(&[(".gitignore", ignore), ("mine", "")]);
        world.plan(
            "target = 'main'",
            &[unit("a")
                .outputs(&["a.txt", path])
                .also(&format!("echo theirs > {path}"))],
        );
        world.write(path, "precious\n");
        world.write("mine", "an unrelated edit\n");
        world.fanout("run").exits(3).says(path);
        assert_eq!(
            (world.read(path), world.sh("git rev-list --count main")),
            ("precious\n".to_owned(), "1".to_owned())
        );

        world.sh(&format!("rm {path}; git checkout -q -- README.md"));
        world.fanout("run").exits(0);
        assert_eq!(
            (world.read(path), world.runs("a")),
            ("theirs\n".to_owned(), 1)
        );
        assert_eq!(world.sh("git status --porcelain"), "M mine");
    }
}

#[test]
fn a_branch_in_the_way_of_the_target_is_one_clear_error() {
    for branch in ["fanout", "fanout/plan/old"] {
        let world = World::new();
        world.sh(&format!("git branch {branch}"));
        world.plan("", &[unit("a")]);
        world
            .fanout("run")
            .exits(2)
            .says(&format!("while there is a branch named {branch}"));
        assert_eq!(world.runs("a"), 0);
    }
}

#[test]
fn checks_and_setup_are_tried_on_the_base_before_any_agent_is_paid() {
    for key in ["checks", "setup"] {
        let world = World::new();
        world.plan(
            &format!("{key} = 'echo no-$((1 + 1))-database; exit 1'"),
            &[unit("a")],
        );
        world
            .fanout("run")
            .exits(2)
            .says(&format!("`{key}` fails on the base"))
            .says("no-2-database");
        assert_eq!(
            (world.runs("a"), world.sh("git branch --list 'fanout/*'")),
            (0, String::new())
        );
    }
}

#[test]
fn a_flaky_command_costs_no_unit_an_attempt_and_is_reported() {
    let world = World::new();
    let flaky = "checks = 'echo >> $OUT/count; test $(($(wc -l < $OUT/count) % 3)) != 0'\n[merge]\nbatch = 1";
    let ids = ["a", "b", "c", "d"];
    world.plan(flaky, &ids.map(unit));
    world.fanout("run").exits(0).says("flaky");
    assert!(ids.iter().all(|id| world.runs(id) == 1));
}

#[test]
fn one_culprit_among_64_is_found_in_eight_runs_of_the_command() {
    let world = World::new();
    let mut units: Vec<_> = (0..64).map(|index| unit(&format!("u{index}"))).collect();
    units[41] = unit("u41").also("echo poison >> u41.txt");
    // Plan order holds the whole batch back until its first unit is approved.
    units[0] = unit("u0").review("await go");
    let check = "git rev-parse HEAD >> $OUT/gated; test -z \"$(grep -l poison *.txt)\"";
    world.plan(
        &format!("attempts = 1\nchecks = '{check}'\n[merge]\norder = 'plan'"),
        &units,
    );
    let run = world.start("run");
    eventually("63 are queued", || {
        world.states().matches("queued").count() == 63
    });
    world.release("go");
    run.wait().exits(1);
    assert_eq!(
        (world.landed().len(), world.unit("u41")["state"].as_str()),
        (63, Some("rejected"))
    );
    // Flake probes repeat a commit. The base is probed too, and so is the culprit's own commit, in case it only clashed.
    let commits: usize = world.sh("sort -u $OUT/gated | wc -l").parse().unwrap();
    assert!(commits <= 8 + 2, "{commits}");
}

#[test]
fn a_superseded_contract_s_commands_retire_when_its_successor_lands() {
    let world = World::new();
    let remove = unit("remove")
        .outputs(&["shim.txt"])
        .work("rm shim.txt")
        .accept(&["test ! -e shim.txt"]);
    world.plan(
        "attempts = 1",
        &[unit("shim"), remove.clone().key("supersedes = 'shim'")],
    );
    world.fanout("run").exits(0);
    world.fanout("verify").exits(0).says("superseded");

    let world = World::new();
    world.plan("attempts = 1", &[unit("shim"), remove]);
    world.fanout("run").exits(1).says("a command of shim");
}

#[test]
fn speculation_starts_a_dependant_in_review_and_replays_it_for_free() {
    let world = World::new();
    let first = unit("a")
        .also("echo $FANOUT_ATTEMPT >> a.txt")
        .review("await b-reviewed; test $FANOUT_ATTEMPT = 2");
    world.plan(
        "",
        &[
            first,
            unit("b")
                .after("a")
                .review("touch $OUT/b-reviewed; cat a.txt > $OUT/b-saw"),
        ],
    );
    world.fanout("run --speculate").exits(0);
    assert_eq!(
        (
            world.runs("a"),
            world.runs("b"),
            world.unit("b")["attempts"].as_u64()
        ),
        (2, 1, Some(1))
    );
    assert_eq!(
        world.read(world.out.join("b-saw")),
        "a\n2\n",
        "b was not reviewed on top of what landed"
    );
    assert_eq!(world.landed(), ["a", "b"]);
}

#[test]
fn a_speculative_change_that_no_longer_holds_is_redone_for_free() {
    let world = World::new();
    let first = unit("a")
        .also("echo $FANOUT_ATTEMPT >> a.txt")
        .review("await b-reviewed; test $FANOUT_ATTEMPT = 2");
    let copies = unit("b")
        .after("a")
        .key("attempts = 1")
        .work("cp a.txt b.txt")
        .accept(&["cmp a.txt b.txt"]);
    world.plan("", &[first, copies.review("touch $OUT/b-reviewed")]);
    world.fanout("run --speculate").exits(0);
    assert_eq!(
        (world.on_target("b.txt"), world.runs("b")),
        ("a\n2".to_owned(), 2)
    );
}

#[test]
fn a_command_that_a_flaky_one_kept_from_running_is_still_run() {
    let world = World::new();
    let settings = "attempts = 1\nchecks = ['test ! -e c.txt || test -e $OUT/flaked || { touch $OUT/flaked; false; }', 'true shared']";
    let guard = unit("b").accept(&["true shared", "test ! -e c.txt"]);
    world.plan(settings, &[guard, unit("c").after("b")]);
    world.fanout("run --only b").exits(0);
    world
        .fanout("run")
        .exits(1)
        .says("`test ! -e c.txt` exited 1");
}

#[test]
fn a_command_that_contracts_share_gets_the_longest_of_their_timeouts() {
    let world = World::new();
    let slow_with_b = ["test ! -e b.txt || sleep 4"];
    world.plan(
        "attempts = 1",
        &[
            unit("a").accept(&slow_with_b).key("timeout = '3s'"),
            unit("b").after("a").accept(&slow_with_b),
        ],
    );
    world.fanout("run").exits(0);
}

#[test]
fn attempts_that_failed_on_a_dependency_which_is_sent_back_are_given_back() {
    let world = World::new();
    let first = unit("a")
        .also("echo $FANOUT_ATTEMPT >> a.txt")
        .review("await go; test $FANOUT_ATTEMPT = 2");
    world.plan(
        "attempts = 2",
        &[first, unit("b").after("a").accept(&["grep -q 2 a.txt"])],
    );
    let run = world.start("run --speculate");
    world.wait_for_state("b", "rejected");
    world.release("go");
    run.wait().exits(0);
    assert_eq!(world.unit("b")["attempts"], 1);
}

#[test]
fn a_target_that_someone_breaks_does_not_use_up_a_unit_s_attempts() {
    let world = World::new();
    let fails_once = unit("a")
        .also("test -e $OUT/started || { touch $OUT/started; await go; exit 1; }")
        .accept(&["test ! -e broken"]);
    world.plan("checks = 'test ! -e broken'", &[fails_once]);
    let run = world.start("run");
    world.wait_for("started");
    world.sh("touch broken; git add broken; git commit -qm oops; git branch -f fanout/plan");
    world.release("go");
    run.wait().exits(3).says("the target fails by itself");
    assert_eq!(world.states(), "a:pending");
}

#[test]
fn a_target_that_the_user_is_rebasing_does_not_move() {
    let world = World::new();
    world.plan("", &[unit("a"), unit("b")]);
    world.fanout("run --only a").exits(0);
    world.sh("git switch -q fanout/plan; git rebase -q --exec false main || true");
    world.fanout("run").exits(3).says("rebasing");
    world.sh("git rebase --continue");
    world.fanout("run").exits(0);
    assert_eq!((world.landed().len(), world.runs("b")), (2, 1));
}

#[test]
fn a_target_that_is_checked_out_needs_no_merging() {
    let world = World::new();
    world.plan("target = 'main'", &[unit("a")]);
    let summary = world.fanout("run").exits(0).never_says("git merge").stdout;
    assert!(
        world
            .sh(&summary[summary.find("git log").unwrap()..])
            .contains("+a")
    );
}

#[test]
fn a_run_into_main_does_not_take_the_user_s_feature_branch_along() {
    let world = World::new();
    world.sh("git switch -qc feature; touch unfinished; git add -A; git commit -qm wip");
    world.plan("target = 'main'", &[unit("a")]);
    world.fanout("run").exits(0);
    assert_eq!(
        world.sh("git ls-tree --name-only main | xargs"),
        "README.md a.txt"
    );
}
