//! One plan, run while something breaks. It must end in the tree that a run on one machine gives.

use std::sync::LazyLock;

use rustix::process::Signal;

use crate::cluster::{Cluster, final_tree, index_of, note, stages};
use crate::world::{Output, Unit, World, eventually, unit};

/// With one attempt each, a unit that paid for a host's fault would be rejected.
const SETTINGS: &str = "jobs = 4\nattempts = 1";

/// The first worker on `held` waits for `go`, and would then write something else if `spoil` exists.
fn units() -> Vec<Unit> {
    let first = format!(
        "{}; await go; [ ! -e $OUT/spoil ] || echo late >> held.txt",
        note("holding")
    );
    let held = unit("held").after("first").also(&format!(
        "if mkdir $OUT/once; then {first}; fi; touch $OUT/done"
    ));
    let last = unit("last")
        .key(r#"depends_on = ["held", "a"]"#)
        .also("cat first.txt held.txt a.txt >> last.txt");
    vec![
        unit("first"),
        unit("a"),
        unit("b"),
        unit("c").after("b"),
        held,
        last,
    ]
}

static LOCAL_TREE: LazyLock<String> = LazyLock::new(|| {
    let world = World::new();
    world.plan(SETTINGS, &units());
    world.release("go");
    world.fanout("run").exits(0);
    final_tree(&world)
});

#[track_caller]
fn ends_like_a_local_run(cluster: &Cluster, run: Output) -> Output {
    let run = run.exits(0);
    assert_eq!(final_tree(cluster), *LOCAL_TREE);
    assert!(run.events("attempt_failed").is_empty(), "{}", run.all());
    run
}

#[test]
fn three_hosts_reach_the_tree_of_a_local_run() {
    let cluster = Cluster::new(SETTINGS, &units());
    let (_workers, run) = (cluster.workers(1), cluster.run());
    let host = cluster.host_at("holding");
    eventually("the host is shown", || {
        cluster
            .fanout("show held")
            .stdout
            .contains(&format!("on {host}: "))
    });
    cluster.release("go");

    let run = ends_like_a_local_run(&cluster, run.wait());
    for stage in ["work", "check"] {
        assert_eq!(stages(&run, "held", stage)[0]["host"], host);
    }
    assert!(stages(&run, "held", "review")[0]["host"].is_null());
    assert_eq!(cluster.remote_refs(), "refs/fanout/plan/base");
    assert_eq!(cluster.sh("git for-each-ref refs/fanout/plan/ordered"), "");
}

#[test]
fn a_killed_hosts_unit_runs_elsewhere() {
    let cluster = Cluster::new(SETTINGS, &units());
    let (workers, run) = (cluster.workers(1), cluster.run());
    let host = cluster.host_at("holding");
    eventually("the host has reported", || {
        cluster
            .fanout("show held")
            .stdout
            .contains(&format!("on {host}: works"))
    });
    workers[index_of(&host)].signal(Signal::KILL);

    let run = ends_like_a_local_run(&cluster, run.wait()).says("held goes to another host");
    let work = &stages(&run, "held", "work")[0];
    assert_ne!(work["host"], host);
    assert_eq!(work["usage"]["unpriced_runs"], 2);
    assert!(
        cluster
            .worker(&host, 1)
            .printed()
            .contains("kept what a worker had written for held")
    );
}

#[test]
fn the_late_result_of_a_host_that_was_cut_off_is_ignored() {
    // The second worker on `held` is still at work when the first one's delivery arrives.
    let mut units = units();
    units[4] = units[4].clone().also(&format!(
        "[ $HOST = $(cat $OUT/holding) ] || {{ {}; await end; }}",
        note("second")
    ));
    let cluster = Cluster::new(SETTINGS, &units);
    let (workers, run) = (cluster.workers(1), cluster.run());
    let host = cluster.host_at("holding");
    cluster.cut_off(&host, true);
    cluster.release("spoil");
    cluster.release("go");

    let second = cluster.host_at("second");
    cluster.cut_off(&host, false);
    eventually("the late result is delivered", || {
        workers[index_of(&host)]
            .printed()
            .contains("held: delivered")
    });
    cluster.release("end");
    let run = ends_like_a_local_run(&cluster, run.wait());
    assert_eq!(stages(&run, "held", "work")[0]["host"], second);
    assert_eq!(cluster.remote_refs(), "refs/fanout/plan/base");
}

#[test]
fn a_restarted_coordinator_takes_up_attempts_that_run_or_have_ended() {
    let cluster = Cluster::new(SETTINGS, &units());
    let (workers, run) = (cluster.workers(1), cluster.run());
    let host = cluster.host_at("holding");
    ["a", "b", "c", "first"]
        .iter()
        .for_each(|id| cluster.wait_for_state(id, "merged"));
    drop(run);

    let run = cluster.run();
    eventually("it follows the attempt again", || {
        run.printed().contains(r#""event":"stage_started""#)
    });
    drop(run);
    cluster.release("go");
    eventually("the host delivers", || {
        workers[index_of(&host)]
            .printed()
            .contains("held: delivered")
    });

    ends_like_a_local_run(&cluster, cluster.run().wait());
    assert_eq!(
        ["first", "a", "b", "c", "held", "last"].map(|id| cluster.runs(id)),
        [1; 6]
    );
    // A script's cost is unknown, so this counts the runs of six workers and six reviewers.
    assert_eq!(unpriced_runs(&cluster), 12);
}

#[test]
fn a_host_that_is_stopped_hands_its_unit_on() {
    let cluster = Cluster::new(SETTINGS, &units());
    let (mut workers, run) = (cluster.workers(1), cluster.run());
    let worker = workers.remove(index_of(&cluster.host_at("holding")));
    worker.signal(Signal::TERM);
    worker.wait().exits(0).says("held: delivered, cut short");

    ends_like_a_local_run(&cluster, run.wait());
    assert!(
        cluster
            .prompt("worker", "held", 1)
            .contains("previous.patch")
    );
}

#[test]
fn outages_of_the_remote_and_the_server_are_waited_out() {
    let mut cluster = Cluster::new(SETTINGS, &units());
    let (_workers, run) = (cluster.workers(1), cluster.run());
    cluster.host_at("holding");
    ["a", "b", "c", "first"]
        .iter()
        .for_each(|id| cluster.wait_for_state(id, "merged"));
    cluster.stop_remote();
    cluster.release("go");
    eventually("the host waits", || {
        cluster
            .fanout("show held")
            .stdout
            .contains("cannot deliver yet")
    });
    cluster.start_remote();
    ends_like_a_local_run(&cluster, run.wait());
    assert_eq!(cluster.runs("held"), 1);

    // This server keeps nothing on disk, so it comes back without the ticket.
    cluster.plan(
        SETTINGS,
        &[unit("more").also(&format!("{}; await again", note("more")))],
    );
    let run = cluster.run();
    cluster.host_at("more");
    cluster.server = None;
    eventually("the user is told", || {
        run.printed()
            .contains("cannot use the Temporal server at 10.0.0.1:7233")
    });
    cluster.start_server();
    cluster.release("again");
    assert!(run.wait().exits(0).events("attempt_failed").is_empty());
    assert_eq!(cluster.on_target("more.txt"), "more");
}

fn unpriced_runs(cluster: &Cluster) -> u64 {
    let journal = fanout::journal::Journal::open(&cluster.repo.join(".git/fanout/plans/plan"))
        .unwrap()
        .unwrap();
    journal
        .header()
        .unwrap()
        .unwrap()
        .usage
        .unpriced_runs
        .into()
}

#[test]
fn doctor_tries_the_server_and_the_remote() {
    let mut cluster = Cluster::new("", &[unit("a")]);
    cluster
        .doctor()
        .exits(0)
        .says("fanout/plan at 10.0.0.1:7233");
    cluster.stop_remote();
    cluster.doctor().exits(2).says("remote");
    cluster.server = None;
    cluster.doctor().exits(2).says("10.0.0.1:7233");
}
