//! However a command ends, nothing that it started lives on.

use std::fs::File;
use std::ops::ControlFlow;
use std::time::Duration;

use fanout::process::{Ending, Job};
use fanout::sandbox::end_leftovers;

use super::rig::{CHECK, Rig, confined, in_every_mode};

/// Leaves a daemon that holds standard output and a lock on `held`, and has no variables.
const DAEMON: &str = "exec 9>held; flock 9; (setsid env -i $(type -P sleep) 600 &); exec 9>&-";

fn daemon_is_dead(rig: &Rig) -> bool {
    File::open(rig.path("state/tree/held"))
        .unwrap()
        .try_lock()
        .is_ok()
}

#[test]
fn a_daemon_ends_with_its_command() {
    in_every_mode(|rig| {
        let mut session = rig.enter(&CHECK);
        assert!(
            session
                .run(rig.job(&format!("{DAEMON}; ! flock -n held true")))
                .unwrap()
                .passed()
        );
        assert!(daemon_is_dead(&rig));
    });
}

#[test]
fn a_daemon_that_keeps_detaching_is_caught() {
    in_every_mode(|rig| {
        rig.passes(&CHECK, "exec 9>held; flock 9; hop() { if (($1)); then (hop $(($1 - 1))) & else sleep 600; fi; }; hop 200");
        assert!(daemon_is_dead(&rig));
    });
}

#[test]
fn every_way_of_stopping_ends_the_whole_tree() {
    in_every_mode(|rig| {
        let mut session = rig.enter(&CHECK);
        let command = format!("{DAEMON}; echo ready; sleep 600");
        let mut stop = |_: &[u8]| ControlFlow::Break(());
        let mut cancel = |_: &[u8]| {
            rig.cancel.cancel();
            ControlFlow::Continue(())
        };
        let soon = Duration::from_millis(300);
        let jobs = [
            (
                Job {
                    on_line: Some(&mut stop),
                    ..rig.job(&command)
                },
                Ending::Stopped,
            ),
            (
                Job {
                    timeout: soon,
                    ..rig.job(&format!("trap '' TERM; {DAEMON}; yes"))
                },
                Ending::TimedOut,
            ),
            (
                Job {
                    silence: Some(soon),
                    ..rig.job(&command)
                },
                Ending::Silent,
            ),
            (
                Job {
                    on_line: Some(&mut cancel),
                    ..rig.job(&command)
                },
                Ending::Cancelled,
            ),
        ];
        for (job, ending) in jobs {
            assert_eq!(session.run(job).unwrap().ending, ending);
            assert!(daemon_is_dead(&rig), "{ending}");
        }
    });
}

#[test]
fn a_stopped_command_may_save_its_work() {
    in_every_mode(|rig| {
        let mut stop = |_: &[u8]| ControlFlow::Break(());
        let job =
            rig.job("(trap 'echo saved >f; exit' TERM; echo ready; while :; do :; done); true");
        rig.enter(&CHECK)
            .run(Job {
                on_line: Some(&mut stop),
                ..job
            })
            .unwrap();
        assert_eq!(rig.read("state/tree/f"), "saved\n");
    });
}

#[test]
fn a_session_outlasts_a_command_that_kills_its_parent() {
    in_every_mode(|rig| {
        let mut session = rig.enter(&CHECK);
        let command = "exec 9>held; flock 9; setsid sleep 600 & kill -9 $PPID 0";
        assert_eq!(
            session.run(rig.job(command)).unwrap().ending,
            Ending::Signalled(9)
        );
        assert!(daemon_is_dead(&rig));
        assert!(session.run(rig.job("true")).unwrap().passed());
    });
}

#[test]
fn a_child_signals_its_own_processes_and_no_others() {
    confined(|rig| {
        let mut users = rig.world.command("sleep").arg("600").spawn().unwrap();
        let finished = rig.run(&CHECK, &format!("kill {}", users.id()));
        let ended = users.try_wait().unwrap();
        users.kill().and_then(|()| users.wait()).unwrap();
        assert!(!finished.passed() && ended.is_none());
        rig.passes(
            &CHECK,
            "sleep 600 & kill $!; set -m; sleep 600 & kill -- -$!; wait",
        );
    });
}

#[test]
fn a_child_inherits_no_open_files() {
    in_every_mode(|rig| assert_eq!(rig.passes(&CHECK, "ls /dev/fd/"), "0\n1\n2\n3\n"));
}

#[test]
fn a_child_cannot_take_over_its_supervisor() {
    confined(|rig| {
        rig.is_refused(&CHECK, "cat /proc/$PPID/environ");
        let effective = rig.passes(&CHECK, "grep CapEff /proc/self/status");
        let capabilities =
            u64::from_str_radix(effective.split_whitespace().nth(1).unwrap(), 16).unwrap();
        assert_eq!(
            capabilities >> 11,
            0,
            "root kept a capability of administration"
        );
    });
}

#[test]
fn leftovers_are_ended_by_their_record_and_others_are_not() {
    in_every_mode(|rig| {
        let start = |token| {
            rig.world
                .command("sleep")
                .arg("600")
                .env("FANOUT_SESSION", token)
                .spawn()
                .unwrap()
        };
        let token = format!("dead-{}", std::process::id());
        let (mut left, mut other) = (start(token.clone()), start(format!("{token}0")));
        rig.write(&format!("state/scratch/fanout-session-{token}/tmp/f"), "");
        let mut live = rig.enter(&CHECK);
        assert!(live.run(rig.job("touch $TMPDIR/kept")).unwrap().passed());

        end_leftovers(&rig.place.scratch).unwrap();
        let (left_ended, other_ended) = (left.try_wait().unwrap(), other.try_wait().unwrap());
        other.kill().and_then(|()| other.wait()).unwrap();
        assert!(left_ended.is_some() && other_ended.is_none());
        assert!(
            !rig.place
                .scratch
                .join(format!("fanout-session-{token}"))
                .exists()
        );
        assert!(live.run(rig.job("test -e $TMPDIR/kept")).unwrap().passed());
    });
}
