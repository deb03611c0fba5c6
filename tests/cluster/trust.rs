//! What a faulty host cannot do, and what stays on each machine.

use serde_json::{Value, json};

use crate::cluster::{Cluster, note, stages};
use crate::world::{Output, World, unit};

#[test]
fn a_hosts_word_lands_nothing() {
    let strays = unit("strays").also("echo more >> README.md");
    let passes_there = unit("passes-there").accept(&["test -n \"$HOST\""]);
    let cluster = Cluster::new("attempts = 1", &[strays, passes_there, unit("good")]);
    let _worker = cluster.worker("h0", 3);

    let run = cluster
        .run()
        .wait()
        .exits(1)
        .says("README.md is outside Outputs");
    assert_eq!(stages(&run, "passes-there", "check")[0]["result"], "passed");
    assert_eq!(
        cluster.states(),
        "strays:rejected passes-there:rejected good:merged"
    );
    assert_eq!(cluster.landed(), ["good"]);
}

#[test]
fn a_wrong_base_hides_no_edit() {
    let work = "echo more >> README.md; git commit -qam stray; echo a > a.txt; git add a.txt; git commit -qm a";
    let (cluster, run) = delivered(work, json!("Finished"));
    run.exits(1).says("README.md is outside Outputs");
    assert_eq!(cluster.states(), "a:rejected");
}

#[test]
fn an_impossible_result_pauses_the_run_and_costs_no_attempt() {
    let (cluster, run) = delivered(
        "git commit -q --allow-empty -m a",
        json!({"Failed": {"kind": "conflict", "paths": []}}),
    );
    run.exits(3)
        .says("faulty returned a result for a that no worker can have");
    assert_eq!(cluster.states(), "a:pending");
}

#[test]
fn a_malformed_commit_is_not_fetched() {
    let tree = r"printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:README.md) | git mktree";
    let (cluster, run) = delivered(
        &format!("git update-ref HEAD $(git commit-tree -p HEAD -m a $({tree}))"),
        json!("Finished"),
    );
    run.exits(3).says("fsck error");
    assert_eq!(cluster.states(), "a:pending");
}

/// A run whose one order is answered as by a faulty host: with the last commit that `work` makes, said to pass.
fn delivered(work: &str, ending: Value) -> (Cluster, Output) {
    let cluster = Cluster::new(
        "attempts = 1",
        &[unit("a").work(&format!("{}; await never", note("holding")))],
    );
    let (_worker, run) = (cluster.worker("h0", 1), cluster.run());
    cluster.host_at("holding");
    let order = cluster.sh("git for-each-ref --format='%(objectname)' refs/fanout/plan/ordered");
    let there = |script: &str| cluster.sh(&format!("cd ../h1/repo; {script}"));
    there(work);
    let change =
        json!({"base": there("git rev-parse HEAD~"), "commit": there("git rev-parse HEAD")});
    let worked = json!({"ending": ending, "change": change});
    let letter = json!({"worked": worked, "checked": "Passed", "flaky": [], "child_time": {"secs": 0, "nanos": 0}});
    cluster.write(
        cluster.clone_of("h1").join("letter.json"),
        letter.to_string(),
    );
    let tree = there(
        r"printf '100644 blob %s\tletter.json\n' $(git hash-object -w letter.json) | git mktree",
    );
    let delivery = there(&format!("git commit-tree -p HEAD -m delivery {tree}"));
    there(&format!(
        "git push -q ../../remote.git {delivery}:refs/fanout/plan/deliveries/{order}/{delivery}"
    ));

    let receipt = json!({"delivery": delivery, "last": {"host": "faulty", "doing": "", "runs": 1}});
    cluster.temporal(&format!(
        "activity complete --activity-id {order} --result '{receipt}'"
    ));
    let run = run.wait();
    (cluster, run)
}

#[test]
fn each_host_has_its_own_secrets_and_plan_folder_and_none_travels() {
    let mut world = World::with(&[(".gitignore", ".env\n")]);
    world.set_env("DEPLOY_TOKEN", "hush-in-the-context");
    world.write(".env", "DB_PASSWORD=hush-in-a-file-here\n");
    world.write("rules.md", "Never print hush-in-the-context.\n");
    let work =
        "echo $API_TOKEN; cat .env; { echo $API_TOKEN; cat .env \"$FANOUT_PLAN_DIR/whose\"; } > $OUT/seen
        ! cat ~/.config/temporalio/temporal.toml >> $OUT/seen";
    let cluster = Cluster::of(
        world,
        "copy = [\".env\"]\ncontext = [\"rules.md\"]",
        &[unit("a").also(work)],
    );
    let (plan, host) = (cluster.read("plan.toml"), cluster.clone_of("h0"));
    let with = |token| {
        plan.replace(
            "[agents.script]",
            &format!("[agents.script]\nenv.API_TOKEN = \"{token}\""),
        )
    };
    cluster.write("plan.toml", with("hush-in-the-plan-here"));
    cluster.write(host.join("plan.toml"), with("hush-in-the-plan-there"));
    cluster.write(host.join(".env"), "DB_PASSWORD=hush-in-a-file-there\n");
    cluster.write(host.join("whose"), "the host's\n");
    cluster.write(
        "../h0/home/.config/temporalio/temporal.toml",
        "[profile.other]\napi_key = \"hush\"\n",
    );
    let _worker = cluster.worker("h0", 1);

    cluster.run().wait().exits(0);
    let seen = cluster.read(cluster.out.join("seen"));
    assert_eq!(
        seen,
        "hush-in-the-plan-there\nDB_PASSWORD=hush-in-a-file-there\nthe host's\n"
    );
    let in_git =
        cluster.sh("git -C ../remote.git cat-file --batch-all-objects --batch | tr -d '\\0'");
    assert!(
        in_git.contains("Never print [masked]") && in_git.contains("DB_PASSWORD=[masked]"),
        "{in_git}"
    );
    assert!(!in_git.contains("hush"), "{in_git}");

    let order = cluster
        .sh("git -C ../remote.git cat-file --batch-all-objects --batch-check='%(objectname) %(objecttype)' |
        sed -n 's/ commit//p' | git -C ../remote.git log --no-walk --stdin --grep='Order for' --format=%H");
    let in_temporal = cluster.temporal(&format!(
        "activity describe --activity-id {order} --output json"
    )) + &cluster.temporal(&format!("activity result --activity-id {order}"));
    assert!(
        in_temporal.contains("delivery") && !in_temporal.contains("hush"),
        "{in_temporal}"
    );
}
