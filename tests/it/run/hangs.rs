//! Whatever a worker does, the run goes on and nothing survives it.

use std::fs::File;
use std::os::unix::process::CommandExt;

use rustix::process::{Signal, kill_process_group};

use crate::sandbox::{EVERY_MODE, in_worlds};
use crate::world::{FANOUT, Running, World, eventually, unit};

/// Leaves a daemon that holds standard output, and a lock on `$OUT/held`.
const DAEMON: &str = "exec 9>$OUT/held; flock 9; (setsid sleep 600 &); touch $OUT/started";

fn daemon_is_dead(world: &World) -> bool {
    File::open(world.out.join("held"))
        .unwrap()
        .try_lock()
        .is_ok()
}

/// What the kept attempts of the unit `a` hold in `a.txt`.
fn kept_edits(world: &World) -> String {
    world.sh("for ref in $(git for-each-ref --format='%(refname)' 'refs/fanout/plan/attempts/a*'); do git show $ref:a.txt; done")
}

#[test]
fn a_daemon_is_dead_before_the_checks_start() {
    in_worlds(EVERY_MODE, |world| {
        world.plan(
            "attempts = 1",
            &[unit("a")
                .also(DAEMON)
                .accept(&["test -e a.txt", "flock -n $OUT/held true"])],
        );
        world.fanout("run").exits(0);
    });
}

#[test]
fn a_worker_that_floods_and_ignores_sigterm_times_out_and_keeps_its_edits() {
    in_worlds(EVERY_MODE, |world| {
        let floods = unit("a").also(&format!("trap '' TERM; {DAEMON}; yes {}", "x".repeat(500)));
        world.plan("attempts = 1", &[floods.key("timeout = '2s'"), unit("b")]);
        world.fanout("run").exits(1).says("timed out");
        assert_eq!(world.states(), "a:rejected b:merged");
        assert!(daemon_is_dead(&world));
        assert_eq!(kept_edits(&world), "a");
        assert_eq!(world.sh("find .git/fanout -size +10M"), "");
    });
}

#[test]
fn a_worker_need_not_read_a_long_prompt() {
    in_worlds(EVERY_MODE, |world| {
        world.write("RULES.md", "A rule.\n".repeat(40_000));
        let settings = "worker = 'deaf'\ncontext = 'RULES.md'\n[agents.deaf]\ncommand = ['sh', '-c', 'echo a >a.txt']";
        world.plan(settings, &[unit("a")]);
        world.fanout("run").exits(0);
    });
}

#[test]
fn nothing_outlives_a_killed_fanout() {
    in_worlds(EVERY_MODE, |world| {
        world.plan(
            "",
            &[unit("a").also(&format!(
                "if [ ! -e $OUT/started ]; then {DAEMON}; sleep 600; fi"
            ))],
        );
        let run = world.start("run");
        world.wait_for("started");
        run.signal(Signal::KILL);
        eventually("the daemon is dead", || daemon_is_dead(&world));
        world.fanout("run").exits(0);
    });
}

#[test]
fn a_resumed_run_ends_what_was_left_when_the_supervisor_died_too() {
    in_worlds(&["landlock", "off"], |world| {
        let first = format!("echo $PPID >$OUT/supervisor; {DAEMON}; sleep 600");
        let work =
            format!("if [ -e $OUT/started ]; then flock -n $OUT/held true; else {first}; fi");
        world.plan("attempts = 1", &[unit("a").also(&work)]);
        let run = world.start("run");
        world.wait_for("started");
        run.signal(Signal::STOP);
        world.sh("kill -9 $(cat $OUT/supervisor)");
        drop(run);
        assert!(!daemon_is_dead(&world));
        world.fanout("run").exits(0);
    });
}

#[test]
fn ctrl_c_reaches_fanout_alone_which_stops_the_worker_in_order() {
    in_worlds(EVERY_MODE, |world| {
        let traps = "trap 'echo INT >>$OUT/got' INT; trap 'echo TERM >>$OUT/got; exit 1' TERM";
        world.plan(
            "",
            &[unit("a").also(&format!("{traps}; {DAEMON}; sleep 600 & wait"))],
        );
        let run = Running::start(
            world.command(FANOUT).arg("run").process_group(0),
            &world.root,
        );
        world.wait_for("started");
        kill_process_group(run.pid(), Signal::INT).unwrap();
        run.wait().exits(130);
        assert!(daemon_is_dead(&world));
        assert_eq!(
            (world.read(world.out.join("got")), kept_edits(&world)),
            ("TERM\n".into(), "a".into())
        );
    });
}

#[test]
fn time_for_which_fanout_was_suspended_is_no_timeout() {
    in_worlds(&["off"], |world| {
        let work = "touch $OUT/started; sleep 7; touch $OUT/slept; await resumed; sleep 0.2";
        world.plan(
            "attempts = 1",
            &[unit("a").also(work).key("timeout = '6s'")],
        );
        let run = world.start("run");
        world.wait_for("started");
        run.signal(Signal::STOP);
        world.wait_for("slept");
        run.signal(Signal::CONT);
        world.release("resumed");
        run.wait().exits(0);
    });
}
