//! The morning after: rerun, review by a person, cancel, and finishing a unit by hand.

use crate::world::{World, unit};

/// `a` is rejected, `b` blocked by it, and `c` merged.
fn after_a_bad_night() -> World {
    let world = World::new();
    world.plan(
        "attempts = 1",
        &[
            unit("a").work("if [ -e $OUT/wiser ]; then echo a; else echo wrong; fi > a.txt"),
            unit("b").after("a"),
            unit("c"),
        ],
    );
    world.fanout("run").exits(1);
    world
}

#[test]
fn rerun_gives_fresh_attempts_with_the_last_evidence_then_runs_what_was_blocked() {
    for how in ["a", "--rejected", "'*'"] {
        let world = after_a_bad_night();
        world.fanout("run").exits(1);
        world.release("wiser");
        world.fanout(&format!("rerun {how}")).exits(0);
        assert_eq!(["a", "b", "c"].map(|id| world.runs(id)), [2, 1, 1], "{how}");
        assert!(world.prompt("worker", "a", 1).contains("exited 1"));
        assert_eq!(world.landed(), ["c", "a", "b"]);
    }
}

#[test]
fn rerun_takes_one_cause_and_another_worker() {
    let world = World::new();
    let settings =
        "attempts = 1\n[agents.strong]\ncommand = 'echo $FANOUT_UNIT > $FANOUT_UNIT.txt'";
    world.plan(
        settings,
        &[
            unit("a").work(""),
            unit("b").work(""),
            unit("c").work("exit 9"),
        ],
    );
    world.fanout("run").exits(1);
    let status = world
        .fanout("status")
        .exits(0)
        .says("2 × the worker changed nothing")
        .stdout;
    let key = status
        .split("--cause ")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap();
    world
        .fanout("rerun c --worker nobody")
        .exits(2)
        .says("no agent `nobody`");
    world
        .fanout(&format!("rerun --cause {key} --worker strong"))
        .exits(0);
    assert_eq!(world.states(), "a:merged b:merged c:rejected");
    world.fanout("rerun d").exits(2).says("no unit `d`");
}

#[test]
fn a_plain_run_retries_a_rejected_unit_whose_contract_was_edited() {
    let world = after_a_bad_night();
    world.write(
        "plan.toml",
        world
            .read("plan.toml")
            .replace("grep -q a a.txt", "grep -q wrong a.txt"),
    );
    world.fanout("run").exits(0);
    assert_eq!(["a", "b", "c"].map(|id| world.runs(id)), [2, 1, 1]);
}

#[test]
fn editing_a_merged_contract_never_reruns_it_unasked() {
    let world = World::with(&[("other", "")]);
    let first = unit("a").outputs(&["a.txt", "other"]);
    world.plan("", &[first.clone().also("echo changed > other")]);
    world.fanout("run").exits(0);
    world.plan("", &[first.clone().accept(&["test -s a.txt"])]);
    world.fanout("run").exits(2).says("nothing was done");
    world.plan(
        "",
        &[first
            .accept(&["grep -q more a.txt"])
            .also("echo more >> a.txt")],
    );
    world
        .fanout("run")
        .exits(2)
        .says("edited after it merged")
        .says("fanout rerun a");
    assert_eq!(world.runs("a"), 1);

    // `other` has changed already, and need not change again.
    world.fanout("rerun a").exits(0);
    assert_eq!(world.landed(), ["a", "a"]);
    world.fanout("run").exits(0);
    world
        .fanout("verify")
        .exits(0)
        .never_says("has changed since");
}

#[test]
fn a_person_approves_or_rejects_between_runs() {
    let world = World::new();
    world.plan(
        "reviewer = ['judge', 'human']",
        &[unit("a"), unit("b"), unit("c").after("a")],
    );
    world.fanout("run").exits(3).says("fanout review");
    world
        .fanout("review")
        .exits(0)
        .says("2 units")
        .says("+a")
        .says("grep -q b b.txt")
        .says("fanout approve a --commit");
    world
        .fanout("approve c")
        .exits(2)
        .says("waits for no person");
    world
        .fanout("approve a --commit 0000")
        .exits(2)
        .says("has been redone");
    world.fanout("approve a").exits(0);
    world.fanout("reject b -m 'use more words'").exits(0);
    assert_eq!(world.states(), "a:queued b:pending c:pending");

    world.fanout("run").exits(3);
    assert!(world.prompt("worker", "b", 1).contains("use more words"));
    world.fanout("approve '*'").exits(0);
    world.fanout("run").exits(0);
    assert_eq!(["a", "b", "c"].map(|id| world.runs(id)), [1, 2, 1]);
}

#[test]
fn a_person_approves_and_cancels_during_a_run() {
    let world = World::new();
    world.plan(
        "reviewer = 'human'",
        &[
            unit("a"),
            unit("slow").also("touch $OUT/started; await never"),
            unit("c").after("slow"),
        ],
    );
    let run = world.start("run");
    world.wait_for_state("a", "reviewing");
    world.fanout("approve a").exits(0);
    world.wait_for_state("a", "merged");
    world.wait_for("started");
    world.fanout("cancel a").exits(2).says("merged already");
    world.fanout("cancel slow").exits(0);
    run.wait().exits(1);
    assert_eq!(world.states(), "a:merged slow:rejected c:blocked");
    world.fanout("show slow --diff").exits(0).says("+slow");
}

#[test]
fn an_approval_is_void_once_the_contract_changes() {
    let world = World::new();
    world.plan("reviewer = 'human'", &[unit("a"), unit("b")]);
    world.fanout("run").exits(3);
    world.fanout("approve a").exits(0);
    world.write(
        "plan.toml",
        world.read("plan.toml").replace("Do ", "Really do "),
    );
    world.fanout("approve b").exits(2).says("was edited");
    world.fanout("run").exits(3);
    assert_eq!(
        (world.states(), world.runs("a")),
        ("a:reviewing b:reviewing".to_owned(), 1)
    );
}

#[test]
fn an_approval_is_void_once_the_commit_changes() {
    let world = World::new();
    world.plan(
        "reviewer = 'human'",
        &[
            unit("a").also("echo $FANOUT_ATTEMPT >> a.txt"),
            unit("b").after("a"),
        ],
    );
    world.fanout("run --speculate").exits(3);
    world.fanout("approve b").exits(0);
    world.fanout("reject a -m again").exits(0);
    world.fanout("run --speculate").exits(3);
    world.fanout("approve a").exits(0);
    world.fanout("run").exits(3);
    assert_eq!(
        (world.states(), world.runs("b")),
        ("a:merged b:reviewing".to_owned(), 1)
    );
}

#[test]
fn open_and_submit_finish_a_unit_by_hand() {
    for finish in ["", "git commit -qam mine"] {
        let world = after_a_bad_night();
        let dir = world.fanout("open a").exits(0).stdout.trim().to_owned();
        assert_eq!(
            world.sh(&format!(
                "cd {dir}; cat a.txt c.txt; git branch --show-current"
            )),
            "wrong\nc\nfanout-open/plan/a"
        );
        world.fanout("submit a").exits(1).says("grep -q a a.txt");

        world.sh(&format!("cd {dir}; echo a by hand > a.txt; {finish}"));
        world.fanout("open a").exits(0).says("as you left it");
        // From inside that worktree, whose HEAD must not be taken for the base.
        world.fanout(&format!("-C {dir} submit a")).exits(0);
        assert_eq!(
            (world.on_target("a.txt"), world.runs("a")),
            ("a by hand".to_owned(), 1)
        );
        assert!(world.prompt("reviewer", "a", 1).contains("+a by hand"));
        world
            .fanout("show a")
            .says("merged: submitted by hand, check");
        assert_eq!(world.sh("git rev-list --count main..fanout/plan"), "2");
        world.fanout("run").exits(0);
    }
}

#[test]
fn a_submitted_commit_is_held_to_the_contract() {
    let world = after_a_bad_night();
    world.fanout("submit a").exits(2).says("nothing to submit");
    world.sh("git switch -qc mine; echo a > a.txt; echo stray >> README.md; git add -A; git commit -qm mine; git switch -q main");
    world
        .fanout("submit a --rev mine")
        .exits(1)
        .says("README.md is outside Outputs");
    world.sh(
        "git switch -q mine; git checkout main README.md; git commit -qm tidy; git switch -q main",
    );
    world.fanout("submit a --rev mine").exits(0);
    assert_eq!(
        (world.landed(), world.runs("a")),
        (vec!["c".to_owned(), "a".to_owned()], 1)
    );
}

#[test]
fn a_fix_already_on_the_target_is_accepted_the_same_way() {
    let world = after_a_bad_night();
    world.sh("git switch -q fanout/plan; echo a > a.txt; echo also >> README.md; git add -A; git commit -qm fix; git switch -q main");
    world.fanout("submit a").exits(0);
    assert!(world.prompt("reviewer", "a", 1).contains("+a"));
    assert_eq!(
        world.sh("git log -1 --format=%s --name-only fanout/plan"),
        "Do a"
    );
    world.fanout("run").exits(0);
    world.fanout("verify").exits(0);
}

#[test]
fn an_approval_is_that_reviewer_s_alone() {
    let world = World::new();
    world.plan("reviewer = ['judge', 'human']", &[unit("a")]);
    world.fanout("run").exits(3);
    world.plan("reviewer = 'human'", &[unit("a")]);
    world.fanout("run").exits(3);
    assert_eq!(world.states(), "a:reviewing");
}

#[test]
fn a_merged_contract_stays_in_force_when_its_rerun_fails() {
    let world = World::new();
    let a = unit("a")
        .accept(&["test ! -e c.txt"])
        .also("test ! -e $OUT/worse || touch stray");
    world.plan("attempts = 1", &[a, unit("b").after("a"), unit("c")]);
    world.fanout("run --only a").exits(0);
    let commit = world.unit("a")["commit"].clone();
    world.release("worse");
    world
        .fanout("rerun a")
        .exits(1)
        .says("its rerun did not land")
        .says("stray is outside Outputs");
    assert_eq!(
        (world.states().as_str(), &world.unit("a")["commit"]),
        ("a:merged b:pending c:pending", &commit)
    );
    world
        .fanout("show a")
        .says("Last failure")
        .says("merged: work")
        .never_says("set aside");
    world.fanout("run --only b").exits(0);
    world.fanout("run --only c").exits(1).says("a command of a");
}

#[test]
fn a_rerun_that_rightly_changes_nothing_ends_merged() {
    let world = World::new();
    world.plan("attempts = 1", &[unit("a"), unit("b").after("a")]);
    world.fanout("run --only a").exits(0);
    let before = world.unit("a");
    world.fanout("rerun a").exits(0);
    assert_eq!((world.unit("a"), world.runs("a")), (before, 2));
    world.fanout("run").exits(0);
    assert_eq!(world.landed(), ["a", "b"]);

    // Every clone must learn that it now stands for the new text.
    world.write(
        "plan.toml",
        world.read("plan.toml").replace("Do a", "Really do a"),
    );
    world
        .fanout("rerun a")
        .exits(0)
        .never_says("has changed since");
    world
        .fanout("verify")
        .exits(0)
        .never_says("has changed since");
}

#[test]
fn a_failed_rerun_is_rejected_only_if_the_contract_fails_on_the_target() {
    let world = World::new();
    world.plan("attempts = 1", &[unit("a"), unit("b").after("a")]);
    world.fanout("run --only a").exits(0);
    world.plan(
        "attempts = 1",
        &[
            unit("a").outputs(&["new.txt"]).work(""),
            unit("b").after("a"),
        ],
    );
    world
        .fanout("rerun a")
        .exits(1)
        .says("new.txt is named in Outputs")
        .says("has changed since");
    assert_eq!(world.states(), "a:merged b:pending");
    world.plan(
        "attempts = 1",
        &[unit("a").accept(&["test -e new.txt"]), unit("b").after("a")],
    );
    world.fanout("rerun a").exits(1);
    assert_eq!(world.states(), "a:rejected b:blocked");
}

#[test]
fn a_cancelled_rerun_leaves_the_unit_merged() {
    let world = World::new();
    world.plan("", &[unit("a")]);
    world.fanout("run").exits(0);
    world.plan(
        "reviewer = 'human'",
        &[unit("a").also("echo more >> a.txt")],
    );
    world.fanout("rerun a").exits(3);
    world.fanout("cancel a").exits(0).says("a is merged");
    world.fanout("run").exits(0);
    assert_eq!(world.on_target("a.txt"), "a");
}

#[test]
fn a_rerun_that_is_refused_changes_nothing() {
    let world = World::new();
    world.plan("checks = 'test ! -e $OUT/down'", &[unit("a")]);
    world.fanout("run").exits(0);
    world.release("down");
    world.fanout("rerun a").exits(2);
    assert_eq!(world.states(), "a:merged");
}

#[test]
fn inside_an_opened_worktree_the_plan_is_still_the_one_in_the_checkout() {
    let world = World::new();
    world.plan(
        "attempts = 1",
        &[unit("a").work("echo wrong > a.txt"), unit("b").after("a")],
    );
    world.sh("git add -f plan.toml; git commit -qm plan");
    world.fanout("run").exits(1);
    world.write(
        "plan.toml",
        world
            .read("plan.toml")
            .replace("grep -q b b.txt", "grep -q stricter b.txt"),
    );
    let dir = world.fanout("open a").exits(0).stdout.trim().to_owned();
    world.write(format!("{dir}/a.txt"), "a\n");
    world.fanout(&format!("-C {dir} submit a")).exits(0);
    world
        .fanout(&format!("-C {dir} run"))
        .exits(1)
        .says("stricter");
}

#[test]
fn an_opened_worktree_belongs_to_its_own_plan_whichever_ran_last() {
    let world = after_a_bad_night();
    world.sh("mv plan.toml ..");
    let dir = world
        .fanout("open a --plan ../plan.toml")
        .exits(0)
        .stdout
        .trim()
        .to_owned();
    world.plan("name = 'other'", &[unit("a")]);
    world.fanout("run").exits(0);
    world.write(format!("{dir}/a.txt"), "a by hand\n");
    world
        .fanout(&format!("-C {dir} submit a"))
        .exits(0)
        .says(&format!("the files in {dir} as a of the plan plan"));
    assert_eq!(world.on_target("a.txt"), "a by hand");
    assert_eq!(world.sh("git show fanout/other:a.txt"), "a");

    world.sh("cp plan.toml ..");
    world
        .fanout(&format!("-C {dir} submit a"))
        .exits(2)
        .says("opened for the plan plan");
}

#[test]
fn a_fix_on_the_target_goes_before_an_opened_worktree_that_is_untouched() {
    for (edit, code, message) in [
        ("true", 0, "Submitting what is on fanout/plan"),
        ("echo no > a.txt", 2, "your version conflicts"),
    ] {
        let world = after_a_bad_night();
        world.sh(&format!("cd $($FANOUT open a); {edit}"));
        world.sh(
            "git switch -q fanout/plan; echo a > a.txt; git add -A; git commit -qm fix; git switch -q main",
        );
        world.fanout("submit a").exits(code).says(message);
    }
}

#[test]
fn a_contract_whose_rerun_failed_is_in_force_again_once_it_holds() {
    let world = World::with(&[("conf", "ok\n")]);
    let holds = unit("a")
        .work("test ! -e a.txt; echo a > a.txt")
        .accept(&["grep -q ok conf"]);
    let breaks = unit("b")
        .outputs(&["conf"])
        .work("echo bad > conf")
        .accept(&["true"]);
    world.plan("attempts = 1", &[holds, breaks]);
    let on_target = |script| {
        world.sh(&format!(
            "git switch -q fanout/plan; {script}; git switch -q main"
        ))
    };
    world.fanout("run --only a").exits(0);
    on_target("echo oops > conf; git commit -qam oops");
    world.fanout("rerun a").exits(1);
    on_target("git revert --no-edit HEAD");
    world.fanout("run").exits(1).says("once merged");
    assert_eq!(world.on_target("conf"), "ok");
}

#[test]
fn old_work_under_a_new_goal_is_reviewed() {
    let world = World::new();
    world.plan("", &[unit("a")]);
    world
        .sh("$FANOUT run; sed -i 's/Do a/Do a in French/; s/^reviewer = .*/reviewer = \"human\"/' plan.toml");
    world.fanout("rerun a").exits(3).says("review");
    world.sh("$FANOUT approve a; $FANOUT run");
    assert_eq!(
        world.sh("git log -1 --format=%s fanout/plan"),
        "Do a in French"
    );
}

#[test]
fn an_opened_worktree_is_set_up_on_the_current_target_and_submit_finds_a_conflict_first() {
    let world = World::with(&[("a.txt", "old\n"), (".gitignore", "built\n")]);
    let fails = unit("a")
        .work("echo wrong > a.txt")
        .accept(&["grep -q fixed a.txt"]);
    world.plan("attempts = 1\nsetup = 'cat a.txt > built'", &[fails]);
    world.fanout("run").exits(1);
    let on_target = |script: &str| {
        world.sh(&format!("git switch -q fanout/plan; {script}; git add -A; git commit -qm theirs; git switch -q main"))
    };
    let dir = world.sh("$FANOUT open a");
    let read = |file: &str| world.read(format!("{dir}/{file}"));
    assert_eq!(
        (read("built"), read("a.txt")),
        ("old\n".into(), "wrong\n".into())
    );

    on_target("echo theirs > a.txt");
    world.fanout("open a").says("conflict markers");
    assert!(read("a.txt").contains("<<<<<<<") && read("built") == "theirs\n");

    world.sh(&format!(
        "cd {dir}; echo fixed > a.txt; git commit -qam mine"
    ));
    on_target("echo more > other");
    world
        .fanout("open a")
        .says("as you left it, on the current target");
    assert_eq!(
        (read("other"), read("a.txt")),
        ("more\n".into(), "fixed\n".into())
    );

    on_target("echo again > a.txt");
    world.fanout("open a").says("behind the target");
    world
        .fanout("submit a")
        .exits(2)
        .says("conflicts with fanout/plan in a.txt")
        .never_says("gate");
    world.sh(&format!(
        "cd {dir}; git merge -q -X ours --no-edit fanout/plan"
    ));
    world.fanout("submit a").exits(0);
}

#[test]
fn a_run_says_what_its_workers_will_not_see() {
    let world = World::new();
    world.sh("git commit -q --allow-empty -m newer; git clone -q --bare . ../remote.git; git remote add origin ../remote.git
              git fetch -q; git branch -qu origin/main; git reset -q --hard HEAD~; echo Rules > AGENTS.md");
    world.plan("", &[unit("a")]);
    world
        .fanout("run")
        .exits(0)
        .says("main is 1 commit behind its upstream")
        .says("uncommitted changes to AGENTS.md");
}

#[test]
fn a_setup_that_fails_before_order_by_shows_its_output() {
    let world = World::with(&[("a.js", "")]);
    let each = unit("each")
        .key("for_each = '*.js'")
        .key("order_by = 'true'")
        .outputs(&["{{item}}"]);
    world.plan("setup = 'echo no-$((1+1))-ways; exit 1'", &[each]);
    world.fanout("check").exits(2).says("no-2-ways");
}
