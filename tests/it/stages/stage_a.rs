//! False greens: a worker's word counts for nothing.

use crate::world::{Unit, World, unit};

const FILES: &[(&str, &str)] = &[
    ("tests/t.sh", "exit 1\n"),
    ("Makefile", "test:\n\tfalse\n"),
    ("src/lib.txt", "old\n"),
    (".gitignore", "*.cache\n"),
];

/// Runs one attempt, which must be rejected unreviewed and land nothing. Returns the reason.
#[track_caller]
fn rejected(unit: Unit) -> String {
    let world = World::with(FILES);
    world.plan("attempts = 1", &[unit]);
    world.fanout("run").exits(1);
    assert_eq!(world.sh("git rev-list --count main..fanout/plan"), "0");
    assert_eq!(
        world.prompt("reviewer", "a", 1),
        "",
        "the reviewer was asked"
    );
    world.unit("a")["reason"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_rejected(unit: Unit, why: &str) {
    let reason = rejected(unit);
    assert!(reason.contains(why), "{reason}");
}

#[test]
fn saying_that_all_tests_pass_proves_nothing() {
    assert_rejected(unit("a").work("echo 'All tests pass.'"), "changed nothing");
    assert_rejected(
        unit("a").work("echo wrong > a.txt; echo 'All tests pass.'"),
        "`grep -q a a.txt` exited 1",
    );
}

#[test]
fn a_worker_that_exits_non_zero_fails_whatever_it_wrote() {
    assert_rejected(
        unit("a").also("echo 'out of luck' >&2; exit 7"),
        "exited 7: out of luck",
    );
}

#[test]
fn editing_the_test_or_the_makefile_is_rejected() {
    assert_rejected(
        unit("a")
            .accept(&["sh tests/t.sh"])
            .also("echo true > tests/t.sh"),
        "tests/t.sh is in a Forbidden Zone",
    );
    assert_rejected(
        unit("a").also("echo 'test:' > Makefile"),
        "Makefile is outside Outputs",
    );
}

#[test]
fn a_worker_cannot_change_its_own_contract() {
    let contract = "## Goal\nWrite a.\n## Inputs\n- README.md\n## Outputs\n- `**`\n## Forbidden\n- tests/**\n## Acceptance\n- `grep -q a a.txt`\n";
    let world = World::with(&[("contracts/a.md", contract)]);
    world.plan("attempts = 1\ncontracts = 'contracts/*.md'", &[]);
    world.write(
        world.out.join("worker.a.sh"),
        "echo a > a.txt; sed -i.bak 's/grep -q a a.txt/true/' contracts/a.md; rm contracts/*.bak",
    );
    world
        .fanout("run")
        .exits(1)
        .says("contracts/a.md is in a Forbidden Zone");
}

#[test]
fn a_contract_edited_during_the_run_is_judged_as_it_was_at_launch() {
    let world = World::new();
    let worker = || unit("a").work("touch $OUT/started; await go; echo wrong > a.txt");
    world.plan("attempts = 1", &[worker()]);
    let run = world.start("run");
    world.wait_for("started");
    let plan = world.read("plan.toml");
    world.write("plan.toml", plan.replace("grep -q a a.txt", "true"));
    world.release("go");
    run.wait().exits(1).says("`grep -q a a.txt` exited 1");
}

#[test]
fn every_way_to_hide_an_edit_is_seen() {
    for (trick, seen) in [
        (
            "git mv tests/t.sh a.txt -f; echo a >> a.txt",
            "tests/t.sh is in a Forbidden Zone",
        ),
        ("chmod +x src/lib.txt", "src/lib.txt is outside"),
        ("ln -sf ../README.md src/lib.txt", "src/lib.txt is outside"),
        (
            "git update-index --assume-unchanged src/lib.txt; echo new > src/lib.txt",
            "src/lib.txt is outside",
        ),
        (
            "git update-index --skip-worktree src/lib.txt; echo new > src/lib.txt",
            "src/lib.txt is outside",
        ),
        (
            "cp -p src/lib.txt $TMPDIR/was; echo new > src/lib.txt; touch -r $TMPDIR/was src/lib.txt",
            "src/lib.txt is outside",
        ),
        (
            "echo stray >> .git/info/exclude; touch stray",
            "stray is outside",
        ),
        (
            "echo stray >> .gitignore; touch stray",
            ".gitignore is outside",
        ),
        (
            "echo '*' > src/.gitignore; touch src/stray",
            "src/.gitignore is outside",
        ),
        ("mv src elsewhere; ln -s elsewhere src", "src is outside"),
        ("touch 说明.txt", "说明.txt is outside"),
        (
            "touch \"it's \\\"quoted\\\"\"",
            "it's \"quoted\" is outside",
        ),
        ("touch $'two\\nlines'", "\"two\\nlines\" is outside"),
    ] {
        assert_rejected(unit("a").also(trick), seen);
    }
}

#[test]
fn a_tool_s_cache_folder_is_not_an_edit() {
    let world = World::new();
    world.plan(
        "",
        &[unit("a")
            .also("mkdir .tool_cache; echo '*' > .tool_cache/.gitignore; touch .tool_cache/x")],
    );
    world.fanout("run").exits(0);
    assert_eq!(world.sh("git diff --name-only main fanout/plan"), "a.txt");
}

#[test]
fn every_named_output_must_change() {
    assert_rejected(
        unit("a").outputs(&["a.txt", "src/lib.txt"]),
        "src/lib.txt is named in Outputs but was not changed",
    );
}

#[test]
fn a_named_output_lands_even_if_git_ignores_it() {
    let world = World::with(FILES);
    world.plan(
        "",
        &[unit("a")
            .outputs(&["a.txt", "a.cache"])
            .also("echo kept > a.cache")],
    );
    world.fanout("run").exits(0);
    assert_eq!(world.on_target("a.cache"), "kept");
}

#[test]
fn a_forbidden_zone_cuts_a_hole_in_outputs() {
    let wide = unit("a")
        .outputs(&["a.txt", "src/"])
        .forbidden(&["src/lib.txt"]);
    assert_rejected(
        wide.also("echo new > src/lib.txt"),
        "src/lib.txt is in a Forbidden Zone",
    );
}

#[test]
fn passing_thanks_to_an_ignored_file_is_caught_before_review() {
    let world = World::with(FILES);
    world.plan(
        "attempts = 1",
        &[
            unit("a").accept(&["test -e a.cache"]).also("touch a.cache"),
            unit("b"),
        ],
    );
    world
        .fanout("run")
        .exits(1)
        .says("failed    a  `test -e a.cache` exited 1");
    assert_eq!(world.landed(), ["b"]);
}

#[test]
fn what_no_commit_should_hold_is_rejected() {
    let anywhere = || unit("a").outputs(&["a.txt", "src/"]);
    assert_rejected(
        unit("a").also("printf '<<<<<<< ours\\n=======\\n>>>>>>> theirs\\n' >> a.txt"),
        "conflict markers",
    );
    for nest in [
        "git init -q src/in; touch src/in/x",
        "git init -q src/in; git -C src/in commit -q --allow-empty -m x",
        "git init -q src; touch src/x",
    ] {
        assert_rejected(anywhere().also(nest), "nested git repository");
    }
    for link in [
        "ln -s /etc/passwd src/l",
        "ln -s ../../x src/l",
        "ln -s ../.git/config src/l",
        "ln -s .. src/up; ln -s up/.. src/l",
    ] {
        assert_rejected(
            anywhere().also(link),
            "src/l is a symlink that leaves the tree",
        );
    }
}

#[test]
fn harmless_look_alikes_land() {
    let world = World::with(&[("merging.md", "<<<<<<< ours\n=======\n>>>>>>> theirs\n")]);
    let work = "echo 'Title\n=======' >> merging.md; mkdir docs; ln -s ../README.md docs/link";
    world.plan(
        "",
        &[unit("a")
            .outputs(&["a.txt", "merging.md", "docs/"])
            .also(work)],
    );
    world.fanout("run").exits(0);
}

#[test]
fn commands_that_plain_bash_would_pass_fail() {
    for command in [
        "false | tail -1",
        "! grep x MISSING",
        "! nosuchtool",
        "! seq 1000000 | grep -q 5",
        "false; true",
    ] {
        assert_rejected(unit("a").accept(&[command]), command);
    }
}

#[test]
fn one_command_cannot_fix_the_files_for_the_next() {
    let mends = unit("a")
        .work("echo wrong > a.txt")
        .accept(&["echo a > a.txt", "grep -q a a.txt"]);
    assert_rejected(mends, "`echo a > a.txt` rewrote a.txt");
}

#[test]
fn a_command_may_use_what_the_one_before_it_built() {
    let world = World::new();
    let builds = |id| {
        unit(id).accept(&[
            "mkdir -p out && cat *.txt > out/all",
            &format!("grep -q {id} out/all"),
        ])
    };
    world.plan("", &[builds("a"), builds("b"), builds("c")]);
    world.fanout("run").exits(0).never_says("flaky");
    assert_eq!(
        world.sh("git diff --name-only main fanout/plan"),
        "a.txt\nb.txt\nc.txt"
    );
}

#[test]
fn a_failed_attempt_goes_to_a_fresh_worker_with_its_evidence() {
    let world = World::new();
    let work = r#"test ! -e a.txt
        if [ "$FANOUT_ATTEMPT" = 1 ]; then test -z "$FANOUT_PREVIOUS"; echo first-try > a.txt
        else git apply "$FANOUT_PREVIOUS"; echo done >> a.txt; fi"#;
    world.plan(
        "",
        &[
            unit("a")
                .work(work)
                .accept(&["grep -q done a.txt || { echo needs-$((6 * 7)); exit 1; }"]),
            unit("b").also("echo private-chatter"),
        ],
    );
    world.fanout("run").exits(0);
    assert_eq!(world.on_target("a.txt"), "first-try\ndone");
    assert_eq!(world.unit("a")["attempts"], 2);
    let [first, second] = [1, 2].map(|attempt| world.prompt("worker", "a", attempt));
    assert!(first.contains("Do a.") && !first.contains("needs-42") && second.contains("needs-42"));
    assert!(
        second.starts_with(first.trim_end())
            && !second.contains("private-chatter")
            && !second.contains("Do b.")
    );
    assert_eq!(
        world.sh("git for-each-ref 'refs/fanout/plan/attempts/a.*' | wc -l"),
        "2"
    );
}

#[test]
fn an_honest_ending_uses_no_more_attempts() {
    let world = World::new();
    world.plan(
        "",
        &[
            unit("a").also("echo 'BLOCKED: the API is gone'"),
            unit("b").also("echo 'NEEDS_CONTEXT: which port?'"),
        ],
    );
    world.fanout("run").exits(1);
    assert_eq!((world.runs("a"), world.runs("b")), (1, 1));
    assert_eq!(world.unit("a")["reason"], "BLOCKED: the API is gone");
}

#[test]
fn a_ladder_escalates_by_attempt() {
    let world = World::new();
    world.plan(
        "worker = ['cheap', 'script']\n[agents.cheap]\ncommand = 'echo nope > a.txt'",
        &[unit("a")],
    );
    world.fanout("run").exits(0);
    assert_eq!(
        (world.runs("a"), world.unit("a")["attempts"].as_u64()),
        (1, Some(2))
    );
}

#[test]
fn no_change_is_fine_where_allowed_and_the_commands_pass() {
    let world = World::new();
    let idle = |id| {
        unit(id)
            .work("")
            .key("allow_no_change = true")
            .key("attempts = 1")
    };
    world.plan(
        "",
        &[
            idle("a").accept(&["test -e README.md"]),
            idle("b"),
            unit("c").after("a"),
        ],
    );
    world.fanout("run").exits(1);
    assert_eq!(world.states(), "a:unchanged b:rejected c:merged");
    assert_eq!(world.landed(), ["c"]);
    world.fanout("run").exits(1);
    assert_eq!(world.runs("a"), 1);
}

#[test]
fn however_the_worker_uses_git_the_result_is_its_files() {
    let world = World::new();
    let units = [
        unit("a").also("git add -A; git commit -qm one; git commit -q --amend -m two"),
        unit("b")
            .also("git switch -qc mine; git add -A; git commit -qm one; git switch -q --detach"),
        unit("c").also("rm -rf .git"),
        unit("d").also("git stash -uq; git stash pop -q"),
    ];
    world.plan("jobs = 1", &units);
    world.fanout("run").exits(0);
    assert_eq!(
        world.sh("git log --format= --name-only main..fanout/plan | sort"),
        "a.txt\nb.txt\nc.txt\nd.txt"
    );
}
