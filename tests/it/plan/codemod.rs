//! A contract's `codemod` goes first, and workers get what it leaves.

use super::migration::sources;
use crate::sandbox::{CONFINED, in_worlds};
use crate::world::{Unit, World, unit};

/// Each file must get the lines `easy` and `hard`, which the worker adds.
fn edit(codemod: &str) -> Unit {
    unit("edit")
        .key(&format!("for_each = 'src/*.js'\ncodemod = '''{codemod}'''"))
        .outputs(&["{{item}}"])
        .accept(&["grep -q easy {{item}}", "grep -q hard {{item}}"])
        .work("echo hard >> $FANOUT_ITEM")
}

#[test]
fn a_worker_starts_only_where_the_codemod_fails_and_has_its_edits() {
    let world = sources(&["done", "half", "crashes", "refused"]);
    let codemod = "echo easy >> {{item}}
        case $FANOUT_ITEM in
          *done*|*refused*) echo hard >> {{item}} ;;
          *crashes*) echo cannot parse; exit 7 ;;
        esac";
    let review =
        "test $FANOUT_ITEM.$FANOUT_ATTEMPT != src/refused.js.0 || { echo too crude; exit 1; }";
    world.plan("attempts = 1", &[edit(codemod).review(review)]);
    world
        .fanout("run")
        .exits(0)
        .never_says("Caught, redone")
        .says("finished 1 of 4 landed units alone (25%)")
        .says("codemod  1 of 4 landed (25%)")
        .says("script   3 of 3 landed (100%)");
    assert_eq!(world.runs("edit:src/done.js"), 0);
    assert!(
        world
            .prompt("reviewer", "edit:src/done.js", 0)
            .contains("+hard")
    );
    assert_eq!(world.on_target("src/half.js").trim(), "// half\neasy\nhard");
    for (name, evidence) in [
        ("half", "$ grep -q hard"),
        ("crashes", "cannot parse"),
        ("refused", "too crude"),
    ] {
        let prompt = world.prompt("worker", &format!("edit:src/{name}.js"), 1);
        assert!(
            prompt.contains("A codemod has begun") && prompt.contains(evidence),
            "{prompt}"
        );
    }
    world.fanout("verify").exits(0).says("4 commits audited");
}

#[test]
fn only_the_first_worker_has_the_edits_and_a_rerun_tries_the_codemod_again() {
    let world = sources(&["a"]);
    let looks = "cp $FANOUT_ITEM $OUT/seen.$FANOUT_ATTEMPT; echo wrong >> $FANOUT_ITEM";
    world.plan("attempts = 2", &[edit("echo easy >> {{item}}").work(looks)]);
    world.fanout("run").exits(1);
    assert_eq!(world.read(world.out.join("seen.1")), "// a\neasy\n");
    assert_eq!(world.read(world.out.join("seen.2")), "// a\n");

    world.plan(
        "attempts = 2",
        &[edit("echo easy hard >> {{item}}").work(looks)],
    );
    world.fanout("rerun edit").exits(0);
    assert_eq!(world.runs("edit:src/a.js"), 2);
}

#[test]
fn a_codemod_is_held_to_the_scope_and_cannot_find_a_unit_unchanged() {
    let world = World::new();
    let strays = unit("strays")
        .key("codemod = 'echo strays > strays.txt; touch extra'")
        .work("rm extra");
    let idle = unit("idle")
        .key("codemod = 'true'\nallow_no_change = true")
        .accept(&["true"]);
    world.plan("attempts = 1", &[strays, idle]);
    world.fanout("run").exits(0);
    assert!(
        world
            .prompt("worker", "strays", 1)
            .contains("extra is outside Outputs")
    );
    assert_eq!(world.on_target("idle.txt").trim(), "idle");
}

#[test]
fn a_codemod_that_loses_a_conflict_runs_again_and_no_worker_is_paid() {
    let world = sources(&["a", "b"]);
    world.sh("echo start > count; git add -A; git commit -qm count");
    let codemod = r#"echo easy hard >> {{item}}; echo "$(cat count) {{stem}}" > count
        touch $OUT/{{stem}}; until [ -e $OUT/a -a -e $OUT/b ]; do sleep 0.02; done"#;
    world.plan("", &[edit(codemod).key("shared = 'count'")]);
    world.fanout("run").exits(0).says("finished 2 of 2");
    assert_eq!(world.on_target("count").split_whitespace().count(), 3);
    assert!(!world.out.join("runs").exists());
}

#[test]
fn the_edits_reach_the_worker_in_each_sandbox_and_after_a_kill() {
    in_worlds(CONFINED, |world| {
        let half = unit("a")
            .key("codemod = 'echo >> $OUT/codemods; echo easy > a.txt'")
            .accept(&["grep -q easy a.txt", "grep -q hard a.txt"])
            .work("test -e $OUT/began || { touch $OUT/began; await never; }; echo hard >> a.txt; fanout self-check");
        world.plan("attempts = 1", &[half]);
        let run = world.start("run");
        world.wait_for("began");
        run.signal(rustix::process::Signal::KILL);
        run.wait();
        world.fanout("run").exits(0);
        assert_eq!(world.on_target("a.txt").trim(), "easy\nhard");
        assert_eq!(world.read(world.out.join("codemods")).len(), 1);
    });
}
