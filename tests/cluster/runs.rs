//! What a local run does, on hosts; and what the user is told when they are out of reach.

use rustix::process::Signal;

use crate::cluster::{Cluster, note, stages};
use crate::world::{World, eventually, unit};

#[test]
fn contracts_evidence_and_commits_may_each_exceed_the_payload_limit() {
    let world = World::new();
    world.write(
        "rules.md",
        format!("{}the last rule\n", "a rule\n".repeat(400_000)),
    );
    let work = "echo $FANOUT_ATTEMPT > a.txt; head -c 3000000 /dev/urandom > a.bin
        [ -z \"$FANOUT_PREVIOUS\" ] || cp \"$FANOUT_PREVIOUS\" \"${FANOUT_PREVIOUS%/*}/evidence.txt\" $OUT";
    let check = "seq 400000; grep -q 2 a.txt";
    let a = unit("a")
        .outputs(&["a.txt", "a.bin"])
        .work(work)
        .accept(&[check]);
    let cluster = Cluster::of(world, "context = [\"rules.md\"]", &[a]);
    // A host checks that its own plan's files exist, but what they say comes from the coordinator.
    cluster.write(cluster.clone_of("h0").join("rules.md"), "stale");
    let _worker = cluster.worker("h0", 1);

    let run = cluster.run().wait().exits(0);
    assert_eq!(stages(&run, "a", "check")[0]["result"], "failed");
    assert_eq!(cluster.on_target("a.txt"), "2");
    assert!(cluster.prompt("worker", "a", 1).contains("the last rule"));
    assert!(
        cluster
            .read(cluster.out.join("previous.patch"))
            .contains("+1\n")
    );
    assert!(
        cluster
            .read(cluster.out.join("evidence.txt"))
            .contains("\n200000\n")
    );
    assert!(
        cluster
            .read(".git/fanout/plans/plan/logs/a.1.check.log")
            .contains("\n200000\n")
    );
}

#[test]
fn an_interrupt_stops_the_agent_on_its_host_and_keeps_its_work() {
    let cluster = Cluster::new(
        "",
        &[unit("a").also(&format!("{}; await go", note("holding")))],
    );
    let (worker, run) = (cluster.worker("h0", 1), cluster.run());
    cluster.host_at("holding");
    run.signal(Signal::INT);
    run.wait().exits(130);
    assert!(worker.printed().contains("a: delivered, cut short"));
    assert!(
        cluster
            .sh("git log -p --glob=refs/fanout/plan/attempts")
            .contains("\n+a\n")
    );

    cluster.release("go");
    assert!(
        cluster
            .run()
            .wait()
            .exits(0)
            .events("attempt_failed")
            .is_empty()
    );
}

#[test]
fn an_attempt_under_a_contract_that_has_changed_is_not_taken_up() {
    let old = unit("a").also(&format!("{}; await never", note("holding")));
    let cluster = Cluster::new("", &[old]);
    let (_worker, run) = (cluster.worker("h0", 1), cluster.run());
    cluster.host_at("holding");
    drop(run);

    // The only host is free for the new contract only if the old attempt is stopped.
    cluster.plan(
        "",
        &[unit("a")
            .work("echo new > a.txt")
            .accept(&["grep -q new a.txt"])],
    );
    assert!(
        cluster
            .run()
            .wait()
            .exits(0)
            .events("attempt_failed")
            .is_empty()
    );
    assert_eq!(cluster.on_target("a.txt"), "new");
    assert!(cluster.prompt("worker", "a", 1).contains("previous.patch"));
}

#[test]
fn a_missing_server_remote_or_worker_is_named_and_costs_nothing() {
    let mut cluster = Cluster::new("attempts = 1\ntimeout = \"20s\"", &[unit("a")]);
    let plan = cluster.read("plan.toml");
    cluster.write("plan.toml", plan.replace(":7233", ":7234"));
    cluster
        .run()
        .wait()
        .exits(2)
        .says("cannot use the Temporal server at 10.0.0.1:7234");
    cluster.write(
        "plan.toml",
        plan.replace("[engine]", "[engine]\nnamespace = \"other\""),
    );
    cluster.run().wait().exits(2).says("other is not found");
    cluster.write("plan.toml", plan);
    cluster.world.set_env("TEMPORAL_TLS", "true");
    cluster
        .run()
        .wait()
        .exits(2)
        .says("cannot use the Temporal server");
    cluster.world.env.pop();
    cluster.stop_remote();
    cluster
        .run()
        .wait()
        .exits(2)
        .says("cannot use the engine's git remote");
    cluster.start_remote();
    cluster
        .run()
        .wait()
        .exits(3)
        .says("no worker takes work from the task queue fanout/plan");
    assert_eq!(cluster.states(), "a:pending");

    let _worker = cluster.worker("h0", 1);
    cluster.run().wait().exits(0);
    assert_eq!(cluster.runs("a"), 1);
}

#[test]
fn a_host_whose_plan_differs_leaves_and_another_takes_the_unit() {
    let cluster = Cluster::new("attempts = 1", &[unit("a")]);
    let other = cluster
        .read("plan.toml")
        .replacen("agent.sh", "other.sh", 1);
    cluster.write(cluster.clone_of("h0").join("plan.toml"), other);
    let (unfit, run) = (cluster.worker("h0", 1), cluster.run());
    unfit
        .wait()
        .exits(2)
        .says("does not define the agent `script` as the coordinator's does");
    eventually("the user is told", || {
        run.printed().contains("a goes to another host: on h0")
    });

    let _worker = cluster.worker("h1", 1);
    assert_eq!(stages(&run.wait().exits(0), "a", "work")[0]["host"], "h1");
}

#[test]
fn files_in_git_lfs_come_back_whole() {
    let world = World::with(&[(".gitattributes", "*.bin filter=lfs -text\n")]);
    let a = unit("a")
        .outputs(&["a.bin"])
        .work("echo large > a.bin")
        .accept(&["grep -qx large a.bin"]);
    let cluster = Cluster::of(world, "attempts = 1", &[a]);
    // `git daemon` has no store for them, and a path has.
    for clone in [cluster.repo.clone(), cluster.clone_of("h0")] {
        let (clone, root) = (clone.display(), cluster.root.display());
        cluster.sh(&format!(
            "cd {clone}; git lfs install --local; git remote set-url origin file://{root}/remote.git"
        ));
    }
    let _worker = cluster.worker("h0", 1);
    cluster.run().wait().exits(0);
    assert!(cluster.on_target("a.bin").contains("oid sha256:"));
}
