//! One contract for many files, over days in which the base moves.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::world::{Unit, World, unit};

pub fn convert() -> Unit {
    unit("convert")
        .key("for_each = 'src/**/*.js'")
        .inputs(&["{{item}}"])
        .outputs(&["{{item}}", "{{dir}}/{{stem}}.ts"])
        .accept(&[
            "test ! -e {{item}}",
            "test -e \"{{dir}}/{{stem}}.ts\"",
            "cat '{{dir}}/{{stem}}.ts'",
        ])
        .work(r#"mv "$FANOUT_ITEM" "${FANOUT_ITEM%.js}.ts""#)
}

pub fn sources(names: &[&str]) -> World {
    let world = World::new();
    names
        .iter()
        .for_each(|name| world.write(format!("src/{name}.js"), format!("// {name}\n")));
    world.commit();
    world
}

#[test]
fn names_stay_text_and_units_are_known_after_the_renames() {
    let mut world = sources(&[
        "plain",
        "two words",
        "it's \"so\"",
        "$(touch pwned)",
        "[id]",
        "说明",
        "a*b",
        "new\nline",
        "x: y",
    ]);
    let odd_bytes = cfg!(target_os = "linux");
    if odd_bytes {
        world.write(OsStr::from_bytes(b"src/caf\xe9.js"), "");
        world.commit();
    }
    let units = 9 + usize::from(odd_bytes);
    world.plan("attempts = 1", &[convert()]);
    world.fanout("run").exits(0);
    assert_eq!(
        world.sh("git ls-tree -rz --name-only fanout/plan src | grep -azc '\\.ts$'"),
        units.to_string()
    );

    world.sh("git merge -q fanout/plan; git branch -qd fanout/plan; git clone -q . ../clone; cp plan.toml ../clone; rm $OUT/runs");
    world.repo = world.root.join("clone");
    world.fanout("run").exits(0);
    assert_eq!(world.states().matches(":merged").count(), units);
    assert!(!world.out.join("runs").exists());
    world
        .fanout("verify")
        .exits(0)
        .says(&format!("{units} commits audited"));
}

#[test]
fn a_sample_and_only_take_what_they_need_and_no_more() {
    let world = sources(&["a", "b", "c", "d", "e", "f"]);
    world.plan(
        "",
        &[
            unit("prepare"),
            convert().after("prepare"),
            unit("finish").after("convert"),
        ],
    );
    world.fanout("run --only 'src/f*'").exits(0);
    assert_eq!(world.landed(), ["prepare", "convert:src/f.js"]);
    world
        .fanout("run --sample 2")
        .exits(0)
        .says("4 units should take");
    assert_eq!(world.landed().len(), 4);
    world
        .fanout("run --only nothing")
        .exits(2)
        .says("no unit `nothing`");
    world.fanout("run").exits(0);
    assert_eq!(
        (world.landed().len(), world.landed().pop().unwrap()),
        (8, "finish".to_owned())
    );
}

#[test]
fn order_by_runs_once_in_the_sandbox_and_puts_leaves_first() {
    let world = sources(&["a", "b", "c"]);
    let pairs = r#"order_by = 'echo >> $OUT/asked; test -e src/a.js; printf "src/c.js\tsrc/b.js\nsrc/b.js\tsrc/a.js\n"'"#;
    world.plan("", &[convert().key(pairs)]);
    world.fanout("check").exits(0);
    world.fanout("run").exits(0);
    assert_eq!(
        world.landed(),
        ["convert:src/c.js", "convert:src/b.js", "convert:src/a.js"]
    );
    assert_eq!(world.read(world.out.join("asked")).len(), 1);
}

#[test]
fn sync_merges_the_base_through_the_gate_and_takes_in_new_matches() {
    let mut world = sources(&["a", "b"]);
    world.plan("checks = 'test ! -e broken'", &[convert()]);
    world.fanout("run --only src/a.js").exits(0);
    world.sh("touch src/new.js broken; git add -A; git commit -qm 'main moves'");
    let before = world.sh("git rev-parse fanout/plan");
    world
        .fanout("run --only src/a.js")
        .exits(0)
        .says("`fanout run --sync` takes in its commits and new matches");
    world
        .fanout("run --sync")
        .exits(3)
        .says("main fails by itself: `test ! -e broken`")
        .says("  fanout run --sync")
        .never_says("passed alone");
    assert_eq!(world.sh("git rev-parse fanout/plan"), before);
    assert_eq!(
        world.states(),
        "convert:src/a.js:merged convert:src/b.js:pending"
    );

    world.sh("git rm -q broken; git commit -qm mended");
    world.fanout("run --sync").exits(0);
    world.sh("git merge-base --is-ancestor main fanout/plan; git clone -q . ../clone; cp plan.toml ../clone");
    world.repo = world.root.join("clone");
    assert_eq!(
        world.states(),
        "convert:src/a.js:merged convert:src/b.js:merged convert:src/new.js:merged"
    );
}

#[test]
fn sync_drops_an_item_that_the_base_has_deleted() {
    let world = sources(&["a", "b", "c"]);
    world.plan("attempts = 1", &[convert()]);
    world.fanout("run --only src/a.js").exits(0);
    world.sh("git rm -q src/b.js; git commit -qm 'b is dead code'");
    world.fanout("run --sync").exits(0);
    assert_eq!(
        world.states(),
        "convert:src/a.js:merged convert:src/c.js:merged"
    );
    world.fanout("verify").exits(0);
}

#[test]
fn only_push_pushes_and_never_by_force() {
    let world = World::new();
    world.plan("", &[unit("a"), unit("b"), unit("c")]);
    world
        .fanout("run --push origin")
        .exits(2)
        .says("cannot reach origin");
    world.sh("git init -q --bare ../remote.git; git remote add origin ../remote.git");
    world.fanout("run --only a").exits(0);
    assert_eq!(world.sh("git ls-remote origin"), "");
    world.fanout("run --only b --push origin").exits(0);
    assert_eq!(
        world.sh("git ls-remote origin"),
        world.sh("git rev-parse fanout/plan") + "\trefs/heads/fanout/plan"
    );

    let theirs = world.sh("theirs=$(git commit-tree -p fanout/plan -m theirs fanout/plan^{tree}); git push -q ../remote.git $theirs:fanout/plan; echo $theirs");
    world
        .fanout("run --push origin")
        .exits(3)
        .says("was not pushed");
    assert!(world.sh("git ls-remote origin").starts_with(&theirs));
    assert_eq!(world.landed().len(), 3);
}

#[test]
fn no_agent_starts_on_a_target_that_its_remote_has_left_behind() {
    for diverges in [false, true] {
        let world = World::new();
        world.plan("", &[unit("a"), unit("b"), unit("c"), unit("d")]);
        world.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
        world.fanout("run --only a --push origin").exits(0);
        world.sh("git clone -q ../remote.git ../mate; cp plan.toml ../mate; $FANOUT -C ../mate run --only b --push origin");
        if diverges {
            world.fanout("run --only c").exits(0);
        }
        world.sh("git fetch -q");
        world
            .fanout("run --sync")
            .exits(2)
            .says("origin/fanout/plan has commits that fanout/plan lacks");
        let refusal = world.fanout("run").exits(2).stderr;
        let fix = &refusal[refusal.find("git ").unwrap()..];
        world.sh(&if diverges {
            format!("git switch -q fanout/plan; {fix} git switch -q main")
        } else {
            fix.to_owned()
        });
        world.fanout("run --push origin").exits(0);
        assert_eq!(["a", "b", "c", "d"].map(|id| world.runs(id)), [1; 4]);
    }
}

#[test]
fn a_clone_does_not_take_the_branch_that_is_checked_out_for_the_base() {
    let mut world = sources(&["a", "b", "c"]);
    world.plan("", &[convert()]);
    world.fanout("run --sample 1").exits(0);
    world.sh("git clone -q . ../clone; cp plan.toml ../clone");
    world.repo = world.root.join("clone");
    world.sh(
        "git switch -qc feature origin/fanout/plan; touch junk; git add -A; git commit -qm junk",
    );
    world.fanout("run --sample 1").exits(0).never_says("--sync");
    world.fanout("run --sync").exits(2).says("set `base`");
    world.plan("base = 'main'", &[convert()]);
    world.fanout("run --sync").exits(0);
    assert_eq!(
        world.sh("git ls-tree --name-only fanout/plan"),
        "README.md\nsrc"
    );
}

#[test]
fn a_lock_hides_no_match_and_is_named_until_it_is_written_again() {
    let mut world = sources(&["a"]);
    world.plan("", &[convert()]);
    world.sh("$FANOUT check --lock; touch src/b.js; git add -A; git commit -qm b");
    world
        .fanout("run --sync")
        .exits(0)
        .says("the lock lacks src/b.js");
    world.sh("$FANOUT check --lock; touch src/c.js; git add -A; git commit -qm c");
    world
        .fanout("run --sync")
        .exits(0)
        .says("the lock lacks src/c.js");
    assert_eq!(world.landed().len(), 3);
    world.fanout("run").exits(0).says("fanout check --lock");
    world.fanout("status").says("fanout check --lock");
    world
        .fanout("verify")
        .exits(1)
        .says("the lock lacks convert:src/c.js");

    world.sh("$FANOUT check --lock; git commit -qam lock");
    world.fanout("status").never_says("--lock");
    world.sh("git merge -q --squash fanout/plan; touch src/d.js; git add -A; git commit -qm squash; git branch -qD fanout/plan");
    world.sh("git clone -q --no-local . ../clone; cp plan.toml ../clone");
    world.repo = world.root.join("clone");
    world
        .fanout("verify")
        .exits(0)
        .says("3 units")
        .says("what the lock lacks: convert:src/d.js");
}

#[test]
fn a_lock_with_an_item_that_is_gone_pays_no_worker() {
    let world = sources(&["a", "b"]);
    world.plan("", &[convert()]);
    world.sh("$FANOUT check --lock; git rm -q src/b.js; git add -A; git commit -qm gone");
    world
        .fanout("run")
        .exits(2)
        .says("the lock has convert:src/b.js");
    world.sh("$FANOUT check --lock; $FANOUT run");
    assert_eq!(
        (world.landed().len(), world.runs("convert:src/b.js")),
        (1, 0)
    );
}

#[test]
fn the_baseline_names_what_cannot_tell_and_what_cannot_run() {
    let world = World::new();
    let units = [
        unit("sound"),
        unit("vacuous").accept(&["test -e README.md"]),
        unit("typo").accept(&["pytset -q"]),
        unit("script").outputs(&["new.sh"]).accept(&["./new.sh"]),
    ];
    world.plan("", &units);
    let output = world.fanout("check --baseline").exits(0).stdout;
    let baseline = output
        .split("Baseline:")
        .nth(1)
        .unwrap()
        .split("Slowest")
        .next()
        .unwrap();
    assert!(
        baseline.contains("not done:\n  vacuous\n") && baseline.contains("`pytset -q` exited 127"),
        "{baseline}"
    );
    assert!(
        !baseline.contains("sound") && !baseline.contains("new.sh"),
        "{baseline}"
    );
    assert_eq!(
        (
            world.runs("sound"),
            world.sh("git branch --list 'fanout/*'")
        ),
        (0, String::new())
    );
}

#[test]
fn a_for_each_over_what_the_plan_itself_made_names_the_way() {
    let world = sources(&["a"]);
    world.plan("", &[convert()]);
    world.fanout("run").exits(0);
    world.plan(
        "",
        &[
            convert(),
            unit("strict")
                .key("for_each = 'src/*.ts'")
                .outputs(&["{{item}}"]),
        ],
    );
    world
        .fanout("check")
        .exits(2)
        .says("only on the target")
        .says("a second plan");
}
