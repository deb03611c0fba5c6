//! A later plan has the name of one that is finished.

use crate::plan::migration::{convert, sources};
use crate::world::{Unit, World, unit};

fn each(id: &str, glob: &str) -> Unit {
    unit(id)
        .key(&format!("for_each = '{glob}'"))
        .inputs(&["{{item}}"])
        .outputs(&["{{item}}"])
        .accept(&["grep -q done {{item}}"])
        .work("echo done >> $FANOUT_ITEM")
}

fn a_month_later(merge: &str) -> World {
    let world = sources(&["a"]);
    world.sh("mkdir lib; touch lib/old.js; git add -A; git commit -qm lib");
    world.plan("", &[convert(), unit("docs")]);
    world.fanout("run").exits(0);
    world.sh(&format!(
        "{merge}; touch lib/new.js; git add -A; git commit -qm 'A month of work'"
    ));
    world
}

#[track_caller]
fn assert_states_here_and_in_a_clone(world: &World, states: &str) {
    assert_eq!(world.states(), states);
    world.sh("rm -rf ../clone; git clone -q . ../clone; cp plan.toml ../clone");
    assert_eq!(
        world.fanout("-C ../clone check --json").stdout,
        world.fanout("check --json").stdout
    );
}

#[test]
fn a_for_each_that_has_never_run_is_matched_at_the_current_base() {
    for merge in [
        "git merge -q fanout/plan",
        "git merge -q fanout/plan; git branch -qd fanout/plan",
    ] {
        // A new id, alone and beside an old contract, and the old id with a new glob.
        for (id, old) in [
            ("lib", None),
            ("lib", Some(unit("docs"))),
            ("convert", None),
        ] {
            let world = a_month_later(merge);
            let plan = |glob| {
                world.plan(
                    "",
                    &[vec![each(id, glob)], Vec::from_iter(old.clone())].concat(),
                )
            };
            let rest = if old.is_some() { " docs:merged" } else { "" };
            plan("lib/new*.js");
            assert_states_here_and_in_a_clone(&world, &format!("{id}:lib/new.js:pending{rest}"));
            plan("lib/*.js");
            world.fanout("run").exits(0);
            assert_states_here_and_in_a_clone(
                &world,
                &format!("{id}:lib/new.js:merged {id}:lib/old.js:merged{rest}"),
            );
            world.fanout("verify").exits(0);
        }
    }
}

#[test]
fn what_the_first_plan_spent_is_not_the_second_s() {
    let world = a_month_later("git merge -q fanout/plan");
    assert_eq!(world.status()["cost_complete"], false);
    world.plan("", &[unit("other")]);
    assert_eq!(world.status()["cost_complete"], true);
}

#[test]
fn a_match_that_the_old_target_lacks_is_taken_in_by_sync() {
    let world = a_month_later("true");
    world.plan("", &[each("lib", "lib/new*.js")]);
    world
        .fanout("run")
        .exits(2)
        .says("fanout/plan lacks commits of main")
        .says("run --sync");
    world.fanout("run --sync").exits(0);
    assert_states_here_and_in_a_clone(&world, "lib:lib/new.js:merged");
}

#[test]
fn a_for_each_that_only_waited_keeps_its_matches_in_a_clone() {
    let world = sources(&["a"]);
    let note = unit("note")
        .key("for_each = 'src/*.js'")
        .outputs(&["{{stem}}.md"])
        .after("convert");
    world.plan("", &[convert(), note]);
    world.sh("$FANOUT run --only convert; git merge -q fanout/plan");
    assert_states_here_and_in_a_clone(&world, "convert:src/a.js:merged note:src/a.js:pending");
}

#[test]
fn a_glob_that_is_widened_keeps_what_has_landed() {
    let world = a_month_later("git merge -q fanout/plan");
    world.write(
        "plan.toml",
        world
            .read("plan.toml")
            .replace("'src/**/*.js'", "['src/**/*.js', 'lib/new.js']"),
    );
    assert_states_here_and_in_a_clone(
        &world,
        "convert:lib/new.js:pending convert:src/a.js:merged docs:merged",
    );
}

#[test]
fn a_merged_unit_whose_contract_has_changed_is_always_said_so() {
    let world = a_month_later("git merge -q fanout/plan");
    world.plan(
        "",
        &[unit("docs").outputs(&["new.md"]).work("touch new.md")],
    );
    for (command, code) in [
        ("run", 2),
        ("run", 2),
        ("status", 0),
        ("check", 0),
        ("verify", 1),
    ] {
        world
            .fanout(command)
            .exits(code)
            .says("has changed since")
            .says("fanout rerun")
            .says("`name` of its own");
    }
    world
        .fanout("show docs")
        .says("has changed since")
        .says("fanout rerun docs");
    assert_eq!(
        world.unit("docs")["reason"],
        "its contract has changed since"
    );
    world
        .fanout("rerun docs")
        .exits(0)
        .never_says("has changed since");
}

#[test]
fn a_new_plan_with_the_name_and_ids_of_a_finished_one_never_reports_success() {
    let world = World::with(&[("a.js", ""), ("b.js", "")]);
    let reword = |from, to| world.write("plan.toml", world.read("plan.toml").replace(from, to));
    world.plan("", &[each("migrate", "*.js")]);
    world.sh("$FANOUT run; git merge -q fanout/plan; git branch -qd fanout/plan");

    reword("Do migrate", "Use async");
    world.fanout("run").exits(2).says("nothing was done");
    world.fanout("rerun --changed").exits(0);
    assert_eq!(world.runs("migrate:a.js"), 2);

    reword("Use async", "Use async and await");
    world.fanout("run --adopt").exits(0);
    world.fanout("run").exits(0).never_says("has changed since");
    assert_eq!(world.runs("migrate:a.js"), 2);
}

#[test]
fn a_contract_that_was_reworded_halfway_still_ends_in_success() {
    let world = World::with(&[("a.js", ""), ("b.js", "")]);
    world.plan("", &[each("migrate", "*.js")]);
    world.fanout("run --only a.js").exits(0);
    world.write(
        "plan.toml",
        world.read("plan.toml").replace("Do", "Really do"),
    );
    world.fanout("run").exits(0);
    world.fanout("run").exits(0).says("has changed since");
}
