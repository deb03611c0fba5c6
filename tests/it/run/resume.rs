//! Crashes, signals and restarts: no finished work is lost or paid for twice.

use std::collections::BTreeSet;

use rustix::process::{Signal, test_kill_process};

use crate::world::{FANOUT, Output, World, eventually, unit};

/// Three units, of which one is redone once and one depends on another.
fn small_plan(world: &World) {
    world.plan(
        "checks = 'true'",
        &[
            unit("a"),
            unit("b").after("a"),
            unit("c").review("test $FANOUT_ATTEMPT = 2"),
        ],
    );
}

/// Resumes a run that died, and holds it to promise 4.
#[track_caller]
fn assert_resumes_whole(world: &World, ids: &[&str]) {
    let recorded: Vec<_> = ids
        .iter()
        .map(|id| (id, world.unit(id), world.runs(id)))
        .collect();
    world.fanout("run").exits(0);
    let mut landed = world.landed();
    landed.sort();
    assert_eq!(landed, ids);
    for (id, before, runs) in recorded {
        let was_final = before["attempts"] == world.unit(id)["attempts"];
        if was_final && !["pending", "working"].contains(&before["state"].as_str().unwrap()) {
            assert_eq!(world.runs(id), runs, "{id} was paid for twice: {before}");
        }
    }
    world.sh("git fsck --strict --no-dangling; test -z \"$(find .git -name '*.lock')\"");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "release builds have no crash points")]
fn a_crash_at_every_journal_write_and_ref_move_loses_nothing() {
    let crash_at = |point: usize| {
        let world = World::new();
        small_plan(&world);
        let run = world
            .command(FANOUT)
            .arg("run")
            .env("FANOUT_TEST_CRASH_AT", point.to_string())
            .output()
            .unwrap();
        let crashed = Output::from(run).code == 137;
        assert_resumes_whole(&world, &["a", "b", "c"]);
        assert_eq!(world.unit("c")["attempts"], 2, "at point {point}");
        crashed
    };
    let last = std::thread::scope(|scope| {
        let halves = [1, 2]
            .map(|first| scope.spawn(move || (first..).step_by(2).find(|&point| !crash_at(point))));
        halves.map(|half| half.join().unwrap())
    });
    assert!(last.iter().all(|point| *point > Some(40)), "{last:?}");
}

#[test]
#[ignore = "a soak of some minutes: `make test-soak`"]
fn soak_of_random_kills() {
    use std::hash::{BuildHasher, RandomState};
    let ids = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let mut kills = 0;
    while kills < 200 {
        let world = World::with(&[("lock", "")]);
        let mut units = ids.map(unit);
        units[1] = unit("b").after("a");
        units[2] = unit("c").review("test $FANOUT_ATTEMPT = 2");
        world.plan("checks = 'true'", &units);
        let mut paid = BTreeSet::new();
        loop {
            let before: Vec<_> = paid.iter().map(|id: &&str| (*id, world.runs(id))).collect();
            let mut run = world.start("run");
            // The moment of the kill is the input of this test, and nothing waits on it.
            std::thread::sleep(std::time::Duration::from_millis(
                RandomState::new().hash_one(kills) % 400,
            ));
            if run.has_ended() {
                run.wait().exits(0);
                break;
            }
            run.signal(Signal::KILL);
            kills += usize::from(run.wait().code == 137);
            assert!(
                before.iter().all(|(id, runs)| world.runs(id) == *runs),
                "a recorded attempt ran again"
            );
            let is_recorded = |id: &&str| {
                *id != "c"
                    && !["pending", "working"].contains(&world.unit(id)["state"].as_str().unwrap())
            };
            paid.extend(ids.into_iter().filter(is_recorded));
        }
        assert_resumes_whole(&world, &ids);
    }
    println!("{kills} kills, nothing lost");
}

#[test]
fn a_killed_run_leaves_no_worker_and_its_edits_are_kept() {
    for cleans in [false, true] {
        let world = World::new();
        let work = r#"if [ -e $OUT/started ]; then git apply "$FANOUT_PREVIOUS"; echo a >> a.txt
            else echo half > a.txt; exec 9> $OUT/alive; flock 9; touch $OUT/started; await never; fi"#;
        world.plan("attempts = 1", &[unit("a").work(work)]);
        let run = world.start("run");
        world.wait_for("started");
        run.signal(Signal::KILL);
        run.wait();
        world
            .fanout(if cleans { "clean" } else { "run" })
            .exits(0)
            .says("kept what a worker had written");
        world.fanout("run").exits(0);
        world.sh("flock -n $OUT/alive true");
        assert_eq!(world.on_target("a.txt"), "half\na");
    }
}

#[test]
fn a_dead_worker_s_cost_is_marked_unknown_once() {
    let world = World::new();
    world.plan(
        "checks = 'test ! -e $OUT/started'",
        &[unit("a").also("touch $OUT/started; await never")],
    );
    let run = world.start("run");
    world.wait_for("started");
    drop(run);
    world.fanout("run").exits(2);
    world.fanout("run").exits(2);
    world.fanout("cancel a").exits(0);
    let journal = fanout::journal::Journal::open(&world.repo.join(".git/fanout/plans/plan"))
        .unwrap()
        .unwrap();
    assert_eq!(journal.header().unwrap().unwrap().usage.unpriced_runs, 1);
}

#[test]
fn the_first_signal_stops_cleanly_and_costs_no_attempt() {
    for signal in [Signal::INT, Signal::TERM] {
        let world = World::new();
        world.plan(
            "attempts = 1",
            &[unit("a").work("echo half a > a.txt; touch $OUT/started; await go")],
        );
        let run = world.start("run");
        world.wait_for("started");
        run.signal(signal);
        run.wait().exits(130);
        assert_eq!(
            (world.states(), world.unit("a")["attempts"].as_u64()),
            ("a:pending".to_owned(), Some(0))
        );
        assert_eq!(
            world.sh("git show $(git for-each-ref --format='%(objectname)' refs/fanout):a.txt"),
            "half a"
        );
        world.release("go");
        world.fanout("run").exits(0);
    }
}

#[test]
fn a_second_signal_does_not_wait_for_a_stubborn_worker() {
    let world = World::new();
    world.plan(
        "",
        &[unit("a").work(
            "trap 'touch $OUT/asked' TERM; echo a > a.txt; touch $OUT/started; set +e; await go; true",
        )],
    );
    let run = world.start("run");
    world.wait_for("started");
    run.signal(Signal::INT);
    world.wait_for("asked");
    run.signal(Signal::INT);
    run.wait().exits(130);
    world.release("go");
    world.fanout("run").exits(0);
}

#[test]
fn a_signal_during_the_first_checks_starts_no_agent() {
    let world = World::new();
    world.plan("checks = 'touch $OUT/checking; sleep 600'", &[unit("a")]);
    let run = world.start("run");
    world.wait_for("checking");
    run.signal(Signal::INT);
    run.wait().exits(130);
    assert_eq!(world.runs("a"), 0);
}

#[test]
fn a_closed_terminal_or_pipe_stops_nothing() {
    let world = World::new();
    world.plan(
        "",
        &[
            unit("a").also("touch $OUT/started; await go"),
            unit("b").after("a"),
        ],
    );
    let run = world.start("run");
    world.wait_for("started");
    run.signal(Signal::HUP);
    test_kill_process(run.pid()).unwrap();
    world.release("go");
    run.wait().exits(0);

    let world = World::new();
    world.plan("", &[unit("a").also("await closed"), unit("b").after("a")]);
    world.sh("set -o pipefail; $FANOUT run 2>&1 | { head -1; exec <&-; touch $OUT/closed; }");
    assert_eq!(world.landed(), ["a", "b"]);
}

#[test]
fn each_unit_goes_on_from_its_last_finished_stage() {
    let world = World::new();
    let checked = unit("a")
        .accept(&["echo >> $OUT/checks"])
        .review("touch $OUT/reviewing; await go");
    world.plan("", &[checked]);
    let run = world.start("run");
    world.wait_for("reviewing");
    drop(run);
    world.release("go");
    world.fanout("run").exits(0);
    // Once in Stage A, and once at the gate.
    assert_eq!(
        (world.runs("a"), world.read(world.out.join("checks")).len()),
        (1, 2)
    );
}

#[test]
fn attempt_counts_hold_across_a_restart() {
    let world = World::new();
    world.plan(
        "",
        &[unit("a")
            .work("if [ $FANOUT_ATTEMPT = 3 ]; then touch $OUT/third; await go; fi; exit 1")],
    );
    let run = world.start("run");
    world.wait_for("third");
    drop(run);
    world.release("go");
    world.fanout("run").exits(1);
    world.fanout("run").exits(1);
    assert_eq!(
        (world.runs("a"), world.unit("a")["attempts"].as_u64()),
        (4, Some(3))
    );
}

#[test]
fn damage_to_fanout_s_own_files_loses_no_landed_work() {
    let pools = "$HOME/.local/state/fanout/repos/*/pools/plan";
    for damage in [
        "rm -r .git/fanout".to_owned(),
        "rm -rf $HOME/.local/state".to_owned(),
        format!("for slot in {pools}/*/*; do touch $slot/index.lock; done"),
        format!("for slot in {pools}/*/*; do rm $slot/index; touch $slot/tree/litter; done"),
        format!("for slot in {pools}/*/*; do echo junk > $slot/index; done"),
        format!("rm -rf {pools}/*/*/tree"),
        "git for-each-ref --format='delete %(refname)' refs/fanout | git update-ref --stdin; git gc -q --prune=now".to_owned(),
    ] {
        let world = World::new();
        small_plan(&world);
        world.fanout("run --only a").exits(0);
        world.sh(&damage);
        assert_resumes_whole(&world, &["a", "b", "c"]);
        assert_eq!(world.runs("a"), 1, "{damage}");
    }
}

#[test]
fn a_damaged_journal_is_named_with_its_mend() {
    let world = World::new();
    small_plan(&world);
    world.fanout("run --only a").exits(0);
    world.write(
        ".git/fanout/plans/plan/journal.db",
        "not a database, but long enough to look like one".repeat(40),
    );
    world
        .fanout("run")
        .exits(2)
        .says("journal.db")
        .says("Move it away");
}

#[test]
fn a_moved_repository_and_a_fresh_clone_both_resume() {
    for relocate in [
        "mv repo moved",
        "git clone -q repo moved; cp repo/plan.toml moved",
    ] {
        let mut world = World::new();
        small_plan(&world);
        world.fanout("run --only a").exits(0);
        world.sh(&format!("cd ..; {relocate}"));
        world.repo = world.root.join("moved");
        assert_resumes_whole(&world, &["a", "b", "c"]);
        assert_eq!(world.runs("a"), 1);
    }
}

#[test]
fn a_target_that_the_base_contains_moves_up_to_it() {
    let world = World::new();
    small_plan(&world);
    world.fanout("run --only a").exits(0);
    let main = world
        .sh("git merge -q fanout/plan; git commit -q --allow-empty -m later; git rev-parse main");
    assert_resumes_whole(&world, &["a", "b", "c"]);
    assert_eq!(world.sh("git rev-parse fanout/plan~2"), main);
}

#[test]
fn git_wins_when_the_target_is_rebased_or_deleted() {
    let world = World::new();
    world.plan("", &[unit("a")]);
    world.fanout("run").exits(0);
    world.sh(
        "git commit -q --allow-empty -m later; git rebase -q main fanout/plan; git switch -q main",
    );
    world.fanout("run").exits(0);
    assert_eq!(
        (world.runs("a"), world.unit("a")["commit"].clone()),
        (1, world.sh("git rev-parse fanout/plan").into())
    );

    world.sh("git branch -qD fanout/plan");
    assert_eq!(world.states(), "a:pending");
    world.fanout("run").exits(0);
    assert_eq!((world.runs("a"), world.landed().len()), (2, 1));
}

#[test]
fn a_second_run_of_one_plan_is_refused_and_another_plan_is_not() {
    let world = World::new();
    world.plan("name = 'other'", &[unit("b")]);
    world.sh("mv plan.toml ../other.toml");
    world.plan("", &[unit("a").also("touch $OUT/started; await go")]);
    let run = world.start("run");
    world.wait_for("started");
    world.fanout("run").exits(2).says("another run");
    world.fanout("run ../other.toml").exits(0);
    world.release("go");
    run.wait().exits(0);
    assert_eq!(
        world.sh("git diff --name-only fanout/plan fanout/other"),
        "a.txt\nb.txt"
    );
}

#[test]
fn two_plan_files_with_one_name_are_never_mixed() {
    let world = World::new();
    world.plan("", &[unit("a")]);
    world.fanout("run").exits(0);
    world.sh("mkdir ../elsewhere; cp plan.toml ../elsewhere");
    world
        .fanout("run ../elsewhere/plan.toml")
        .exits(2)
        .says("a `name` of its own");
    world.sh("rm plan.toml");
    world.fanout("run ../elsewhere/plan.toml").exits(0);
    assert_eq!(world.runs("a"), 1);
}

#[test]
fn attempts_that_all_fail_the_same_way_stop_the_run() {
    let world = World::new();
    let units: Vec<_> = (0..30)
        .map(|index| unit(&format!("u{index}")).accept(&["nosuchtool --check"]))
        .collect();
    world.plan("jobs = 2", &units);
    world
        .fanout("run")
        .exits(3)
        .says("failed the same way")
        .says("nosuchtool");
    assert!(world.read(world.out.join("runs")).lines().count() < 30);
    assert!(
        world.status()["units"]
            .as_array()
            .unwrap()
            .iter()
            .all(|unit| unit["state"] != "rejected" && unit["attempts"] == 0)
    );
}

#[test]
fn low_disk_pauses_the_run() {
    let world = World::new();
    world.plan("[limits]\nmin_free_disk = '900 PB'", &[unit("a")]);
    world.fanout("run").exits(3).says("min_free_disk");
    assert_eq!(world.runs("a"), 0);
}

#[test]
fn after_until_no_worker_starts_and_finished_work_still_lands() {
    let world = World::new();
    let until_it_has_passed =
        "end=$(($(date +%s) + 9)); until [ $(date +%s) -ge $end ]; do sleep 0.1; done";
    world.plan(
        "jobs = 1\n[limits]\nuntil = '8s'",
        &[unit("a").also(until_it_has_passed), unit("b")],
    );
    world.fanout("run").exits(3).says("until");
    assert_eq!(world.states(), "a:merged b:pending");
}

#[test]
fn notify_gets_the_summary_and_the_exit_code() {
    let world = World::new();
    world.plan(
        "attempts = 1\nnotify = 'cat > $OUT/note; echo exit $FANOUT_EXIT >> $OUT/note'",
        &[unit("a"), unit("b").work("")],
    );
    world.fanout("run").exits(1);
    let note = world.read(world.out.join("note"));
    assert!(
        note.contains("1 merged") && note.contains("changed nothing") && note.ends_with("exit 1\n"),
        "{note}"
    );
    assert!(!note.contains('\u{1b}'));
}

#[test]
fn clean_frees_worktrees_and_keeps_work() {
    let world = World::new();
    world.plan(
        "attempts = 1",
        &[
            unit("a"),
            unit("b").review("exit 1"),
            unit("c").also("touch $OUT/started; await go"),
        ],
    );
    let run = world.start("run");
    world.wait_for("started");
    eventually("a and b are over", || {
        world.states() == "a:merged b:rejected c:working"
    });
    world.fanout("clean").exits(0).says("it is running");
    let opened = world.fanout("open b").exits(0).stdout;
    drop(run);

    world
        .fanout("clean")
        .exits(0)
        .says("Freed")
        .says("Kept 3 attempts");
    assert_eq!(
        world.sh("find $HOME/.local/state/fanout/repos .git/fanout -name tree -o -name logs"),
        ""
    );
    assert_eq!(world.read(format!("{}/b.txt", opened.trim())), "b\n");
    world.fanout("show b --diff").exits(0).says("+b");
    world.fanout("clean --attempts").exits(0);
    assert_eq!(world.sh("git for-each-ref refs/fanout"), "");
    world.release("go");
    world.fanout("run").exits(1);
    assert_eq!(world.landed(), ["a", "c"]);
}

#[test]
fn disk_use_follows_jobs_and_not_units() {
    let world = World::new();
    world.plan(
        "jobs = 2",
        &(0..24)
            .map(|index| unit(&format!("u{index}")))
            .collect::<Vec<_>>(),
    );
    world.fanout("run").exits(0);
    let worktrees: usize = world
        .sh("ls -d $HOME/.local/state/fanout/repos/*/pools/plan/*/* | wc -l")
        .parse()
        .unwrap();
    assert!(worktrees <= 3 * 2 + 1, "{worktrees}");
}

#[test]
fn edits_that_cannot_be_committed_are_set_aside_and_not_cleaned() {
    let world = World::new();
    world.plan("", &[unit("a").also("touch $OUT/started; await go")]);
    let run = world.start("run");
    world.wait_for("started");
    drop(run);
    world.sh("rm $HOME/.local/state/fanout/repos/*/pools/plan/work/*/index");
    world
        .fanout("clean")
        .exits(0)
        .says("kept a worker's files for a in");
    assert_eq!(
        world.sh("cat $HOME/.local/state/fanout/repos/*/kept/*/a.txt"),
        "a"
    );
    world.release("go");
    world.fanout("run").exits(0);
}

/// Needs a small file system of its own, which takes a user namespace.
#[test]
#[cfg(target_os = "linux")]
fn a_disk_that_fills_during_the_run_pauses_it_and_costs_no_attempt() {
    for (limit, fill) in [
        ("size=64m", "head -c 100m /dev/zero > $OUT/disk/fill"),
        (
            "nr_inodes=3000",
            "(cd $OUT/disk; seq -f fill%g 3000 | xargs touch)",
        ),
    ] {
        let world = World::new();
        if world.sh("unshare -rm true 2> /dev/null || echo cannot") == "cannot" {
            return crate::world::skip("user namespaces are off");
        }
        let work =
            format!("test -e $OUT/filled || {{ touch $OUT/filled; {fill} || true; exit 1; }}");
        world.plan(
            "attempts = 1\n[limits]\nmin_free_disk = '8 MB'\n[sandbox]\nmode = 'off'",
            &[unit("a").also(&work)],
        );
        world.write("../run.sh", format!("mkdir $OUT/disk; mount -t tmpfs -o {limit} small $OUT/disk; export XDG_STATE_HOME=$OUT/disk/state
            $FANOUT run && false || test $? = 3; rm $OUT/disk/fill*; $FANOUT run"));
        let printed = world.sh("unshare -rm bash -e ../run.sh");
        assert!(printed.contains("the disk of"), "{printed}");
        assert_eq!(world.landed(), ["a"]);
    }
}
