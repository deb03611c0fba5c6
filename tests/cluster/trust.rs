//! What a faulty host cannot do, and what stays on each machine.

use crate::cluster::{Cluster, stages};
use crate::world::{World, unit};

#[test]
fn a_hosts_word_lands_nothing() {
    let strays = unit("strays").also("echo more >> README.md");
    let passes_there = unit("passes-there").accept(&["test -n \"$HOST\""]);
    let cluster = Cluster::new("attempts = 1", &[strays, passes_there, unit("good")]);
    let _worker = cluster.worker("h0", 3);

    let run = cluster.run().wait().exits(1).says("README.md is outside Outputs");
    assert_eq!(stages(&run, "passes-there", "check")[0]["result"], "passed");
    assert_eq!(cluster.states(), "strays:rejected passes-there:rejected good:merged");
    assert_eq!(cluster.landed(), ["good"]);
}

#[test]
fn each_host_has_its_own_secrets_and_plan_folder_and_none_travels() {
    let mut world = World::with(&[(".gitignore", ".env\n")]);
    world.set_env("DEPLOY_TOKEN", "hush-in-the-context");
    world.write(".env", "DB_PASSWORD=hush-in-a-file-here\n");
    world.write("rules.md", "Never print hush-in-the-context.\n");
    let work =
        "echo $API_TOKEN; cat .env; { echo $API_TOKEN; cat .env \"$FANOUT_PLAN_DIR/whose\"; } > $OUT/seen";
    let cluster = Cluster::of(world, "copy = [\".env\"]\ncontext = [\"rules.md\"]", &[unit("a").also(work)]);
    let (plan, host) = (cluster.read("plan.toml"), cluster.clone_of("h0"));
    let with =
        |token| plan.replace("[agents.script]", &format!("[agents.script]\nenv.API_TOKEN = \"{token}\""));
    cluster.write("plan.toml", with("hush-in-the-plan-here"));
    cluster.write(host.join("plan.toml"), with("hush-in-the-plan-there"));
    cluster.write(host.join(".env"), "DB_PASSWORD=hush-in-a-file-there\n");
    cluster.write(host.join("whose"), "the host's\n");
    let _worker = cluster.worker("h0", 1);

    cluster.run().wait().exits(0);
    let seen = cluster.read(cluster.out.join("seen"));
    assert_eq!(seen, "hush-in-the-plan-there\nDB_PASSWORD=hush-in-a-file-there\nthe host's\n");
    let in_git = cluster.sh("git -C ../remote.git cat-file --batch-all-objects --batch | tr -d '\\0'");
    assert!(in_git.contains("Never print [masked]") && in_git.contains("DB_PASSWORD=[masked]"), "{in_git}");
    assert!(!in_git.contains("hush"), "{in_git}");

    let order = cluster
        .sh("git -C ../remote.git cat-file --batch-all-objects --batch-check='%(objectname) %(objecttype)' |
        sed -n 's/ commit//p' | git -C ../remote.git log --no-walk --stdin --grep='Order for' --format=%H");
    let in_temporal = cluster.temporal(&format!("activity describe --activity-id {order} --output json"))
        + &cluster.temporal(&format!("activity result --activity-id {order}"));
    assert!(in_temporal.contains("delivery") && !in_temporal.contains("hush"), "{in_temporal}");
}
