//! `fanout show`, and following a run without a terminal.

use crate::report::reports::mixed_run;
use crate::world::{World, eventually, unit};

#[test]
fn show_says_why_on_one_screen() {
    let world = World::new();
    let noisy = unit("a").accept(&["seq -f 'line %g' 300; echo 'error: the last word'; exit 3"]);
    world.plan("attempts = 2", &[noisy]);
    world
        .fanout("show a")
        .exits(0)
        .says("a  pending")
        .says("Do a.")
        .says("fanout run");
    world.fanout("run").exits(1);
    let shown = world
        .fanout("show a")
        .exits(0)
        .says("a  rejected, 2 attempts")
        .says("failed Stage A: work by script");
    let shown = shown
        .says("It exited 3")
        .says("error: the last word")
        .says("lines left out")
        .says("fanout rerun a");
    assert!(shown.stdout.lines().count() < 45, "{}", shown.stdout);
    world.fanout("show a --log").exits(0).says("line 150\n");
}

#[test]
fn each_try_has_its_own_diff_log_and_prompt() {
    let world = World::new();
    let work = r#"echo "said $FANOUT_ATTEMPT"; printf 'try %s\r\n\xff\n' $FANOUT_ATTEMPT > a.txt"#;
    world.plan(
        "",
        &[unit("a")
            .work(work)
            .accept(&["grep -a 'try 2' a.txt"])
            .review("echo looks fine")],
    );
    world
        .fanout("run")
        .exits(0)
        .says("Caught, redone and landed");
    world
        .fanout("show a --diff --try 1")
        .says("+try 1")
        .never_says("+try 2");
    world
        .fanout("show a --log --try 1")
        .says("said 1")
        .never_says("said 2");
    world
        .fanout("show a --log")
        .says("==> work, try 2 <==\nsaid 2\n")
        .says("==> review by judge, try 2 <==\nlooks fine\n");
    assert_eq!(
        world.fanout("show a --prompt").stdout,
        world.prompt("worker", "a", 2)
    );
    world
        .fanout("show a --log --try 3")
        .exits(2)
        .says("its newest is 2");
    world.sh("$FANOUT show a --diff | git apply && git show fanout/plan:a.txt | cmp - a.txt");
}

#[test]
fn a_name_must_mean_one_unit() {
    let world = World::with(&[("src/a.js", ""), ("src/b.js", "")]);
    world.plan(
        "",
        &[unit("fix").key("for_each = 'src/*'").outputs(&["{{item}}"])],
    );
    world
        .fanout("show src/b.js")
        .exits(0)
        .says("fix:src/b.js  pending");
    world.fanout("show fix").exits(2).says("means 2 units");
    world
        .fanout("show fix:src/a.ts")
        .exits(2)
        .says("did you mean `fix:src/a.js`?");
    world
        .fanout("show src/b.js --diff")
        .exits(0)
        .says("no change to show");
}

#[test]
fn a_blocked_unit_names_what_it_needs() {
    mixed_run()
        .fanout("show later")
        .exits(0)
        .says("needs bad, which is rejected");
}

#[test]
fn a_live_run_can_be_followed_and_goes_by_its_own_plan() {
    let world = World::new();
    world.plan("", &[unit("a").also("echo first; await go; printf last")]);
    let run = world.start("run");
    world.wait_for_state("a", "working");
    world.write("plan.toml", "half an [edit");

    let (log, lines) = (
        world.start("show a --log --follow"),
        world.start("status --watch"),
    );
    eventually("the log so far", || log.printed().contains("first\n"));
    eventually("the lines so far", || lines.printed().contains("working"));
    eventually("the latest action", || {
        world.fanout("show a").stdout.contains("Now       first")
    });
    assert_eq!(
        world.sh("$FANOUT show a --log --follow | head -n 2 | tail -n 1"),
        "first"
    );
    world
        .fanout("status")
        .exits(0)
        .says("(running)")
        .never_says("no longer loads");
    world
        .fanout("report --html -")
        .exits(0)
        .says("A run is under way.");

    world.release("go");
    run.wait().exits(0);
    assert_eq!(
        log.wait().exits(0).stdout,
        "==> work, try 1 <==\nfirst\nlast\n"
    );
    lines
        .wait()
        .exits(0)
        .says("approved")
        .says("1 unit: 1 merged");
}
