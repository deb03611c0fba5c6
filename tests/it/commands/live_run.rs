//! Requests and edits that reach a run while it is going.

use rustix::process::Signal;

use crate::world::{Running, Unit, World, eventually, unit};

fn slow() -> Unit {
    unit("slow").also("touch $OUT/started; await go")
}

fn start(world: &World, args: &str) -> Running {
    let run = world.start(args);
    world.wait_for("started");
    run
}

#[test]
fn a_run_takes_an_answer_a_submission_and_a_revert() {
    let world = World::new();
    let asks = unit("asks")
        .work("grep -q yes-do $PROMPT && echo asks > asks.txt || echo 'BLOCKED: May I?'");
    world.plan(
        "",
        &[slow(), asks, unit("hard").work("true"), unit("unwanted")],
    );
    let run = start(&world, "run");
    for (unit, state) in [
        ("asks", "rejected"),
        ("hard", "rejected"),
        ("unwanted", "merged"),
    ] {
        world.wait_for_state(unit, state);
    }
    world.fanout("rerun asks -m yes-do").exits(0);
    world.sh(r#"cd "$($FANOUT open hard)"; echo hard > hard.txt; $FANOUT submit hard"#);
    world
        .fanout("revert unwanted")
        .exits(0)
        .says("unwanted is reverted");
    world.wait_for_state("asks", "merged");
    world.wait_for_state("hard", "merged");
    world.release("go");
    run.wait().exits(0);
    assert_eq!(
        world.states(),
        "slow:merged asks:merged hard:merged unwanted:reverted"
    );
    world.fanout("verify").exits(0);
}

#[test]
fn a_run_takes_in_new_contracts_and_keeps_the_text_of_those_that_have_started() {
    let world = World::new();
    world.plan("", &[slow(), unit("dropped").after("slow")]);
    let run = start(&world, "run");

    world.write(
        "plan.toml",
        world.read("plan.toml") + "[[contract]]\nid = 'half'\n",
    );
    eventually("the edit is reported", || {
        run.printed().contains("edit is not valid")
    });
    assert_eq!(world.states(), "slow:working dropped:pending");

    // The new units come first in the plan, so every position changes.
    let units = [
        unit("new"),
        unit("last").after("slow"),
        slow().accept(&["false"]),
    ];
    world.plan("", &units);
    eventually("the new unit lands", || {
        world.states().contains("new:merged")
    });
    world.release("go");
    run.wait()
        .exits(0)
        .says("added new, last; removed dropped")
        .says("old text of slow");
    assert_eq!(world.landed(), ["new", "slow", "last"]);
    assert_eq!(world.runs("slow"), 1);
}

#[test]
fn a_rerun_during_a_run_takes_the_edited_contract() {
    let world = World::new();
    let strays = unit("a").also("touch extra");
    let redone = unit("b")
        .accept(&["grep -q two b.txt"])
        .work("touch $OUT/redoing; await b; echo two >> b.txt");
    world.plan("attempts = 1", &[slow(), strays.clone(), unit("b")]);
    let run = start(&world, "run");
    world.wait_for_state("a", "rejected");
    world.wait_for_state("b", "merged");

    world.plan(
        "attempts = 1",
        &[slow(), strays.outputs(&["a.txt", "extra"]), redone],
    );
    world.fanout("rerun b").exits(0);
    world.wait_for("redoing");
    // It lands while the new commands of b still fail on the target.
    world.fanout("rerun a").exits(0);
    world.wait_for_state("a", "merged");
    world.release("b");
    world.release("go");
    run.wait().exits(0);
    assert_eq!(world.runs("a"), 1);
    world
        .fanout("verify")
        .exits(0)
        .never_says("has changed since");
}

#[test]
fn a_rerun_adds_its_unit_to_a_run_of_part_of_the_plan() {
    let world = World::new();
    world.plan("", &[slow(), unit("a"), unit("b").after("a"), unit("c")]);
    let run = start(&world, "run --only slow");
    world.fanout("rerun b").exits(0);
    world.wait_for_state("b", "merged");
    world.release("go");
    run.wait().exits(0);
    assert_eq!(world.states(), "slow:merged a:merged b:merged c:pending");
}

#[test]
fn a_git_revert_during_a_run_is_recognised() {
    let world = World::new();
    world.plan("", &[slow(), unit("a")]);
    let run = start(&world, "run");
    world.wait_for_state("a", "merged");
    world.sh("git switch -q fanout/plan; git revert --no-edit HEAD; git switch -q main");
    world.wait_for_state("a", "reverted");
    world.release("go");
    run.wait().exits(0);
    assert_eq!(world.states(), "slow:merged a:reverted");
}

#[test]
fn requests_outlast_a_run_that_is_killed_before_or_after_it_reads_them() {
    for is_read in [false, true] {
        let world = World::new();
        let checks = r#"checks = '[ ! -e $OUT/hold ] || { touch $OUT/held; until [ -e $OUT/go ]; do sleep 0.02; done; }'"#;
        world.plan(checks, &[slow(), unit("a")]);
        let run = start(&world, "run");
        world.wait_for_state("a", "merged");
        world.release("hold");
        if !is_read {
            run.signal(Signal::STOP);
        }
        let revert = world.start("revert a");
        if is_read {
            world.wait_for("held");
        } else {
            let journal =
                rusqlite::Connection::open(world.repo.join(".git/fanout/plans/plan/journal.db"))
                    .unwrap();
            let is_left = || {
                journal
                    .query_row("SELECT 1 FROM requests", [], |_| Ok(()))
                    .is_ok()
            };
            eventually("the request is left", is_left);
        }
        drop(revert);
        drop(run);
        world.release("go");
        world.fanout("run").exits(0);
        assert_eq!(world.states(), "slow:merged a:reverted");
    }
}
