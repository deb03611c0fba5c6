//! The base edits files that have been migrated, and `--sync` finishes the job.

use crate::world::{FANOUT, Output, Unit, World, eventually, unit};

/// Renames the item, turns each `old` into `new`, and corrects the files that `use` it.
const MIGRATE: &str = r#"
name=$(basename "$FANOUT_ITEM" .js)
cp "${FANOUT_PREVIOUS:-/dev/null}" $OUT/previous.$name
test ! -e "$FANOUT_ITEM" || mv "$FANOUT_ITEM" src/$name.mjs
test -e $OUT/lazy.$name || perl -pi -e 's/old/new/' src/$name.mjs
for file in src/*.mjs; do other=$(basename $file .mjs)
    perl -pi -e "s/^use $other\.js/use $other.mjs/" src/$name.mjs
done
for file in $(grep -l "^use $name.js" src/*); do perl -pi -e "s/^use $name\.js/use $name.mjs/" $file; done
"#;

/// Every file that is used exists.
const LINKS: &str = r#"for used in $(sed -n "s/^use //p" src/*); do test -e src/$used; done"#;

fn migrate() -> Unit {
    unit("c")
        .key("for_each = 'src/*.js'")
        .key(r#"related_by = 'for file in src/*; do sed -n "s|^use \(.*\)|src/\1\t$file|p" $file; done'"#)
        .outputs(&["{{item}}", "{{dir}}/{{stem}}.mjs"])
        .accept(&["test ! -e {{item}}", "! grep -q old {{dir}}/{{stem}}.mjs"])
        .work(MIGRATE)
}

/// `a`, `b` and `c`, each long enough for git to follow its rename. `prepare` runs before they are committed.
fn project(prepare: &str) -> World {
    let world = World::new();
    world.sh(&format!(
        "mkdir src; for name in a b c; do {{ echo old $name; seq -f \"$name %g\" 20; }} > src/$name.js; done; {prepare}"
    ));
    world.commit();
    world
}

fn migrated(prepare: &str, settings: &str, contract: Unit) -> World {
    let world = project(prepare);
    world.plan(&format!("base = 'main'\n{settings}"), &[contract]);
    world.fanout("run").exits(0);
    world.sh("rm $OUT/runs");
    world
}

fn on_main(world: &World, script: &str) {
    world.sh(script);
    world.commit();
}

fn replace(path: &str, from: &str, to: &str) -> String {
    format!("perl -pi -e 's/{from}/{to}/' {path}\n")
}

/// The names of the items that have had a worker since the migration.
fn redone(world: &World) -> String {
    world.sh(r"cat $OUT/runs 2>/dev/null | sed 's|.*/||; s/\.js//' | sort | xargs")
}

/// The target has the base, every unit is merged here and in a clone, and everything holds.
#[track_caller]
fn assert_synced(world: &World) {
    world.sh("git merge-base --is-ancestor main fanout/plan; test -z \"$(git branch --list 'fanout-sync/*')\"");
    let states = world.states();
    assert!(
        states.split(' ').all(|it| it.ends_with(":merged")),
        "{states}"
    );
    world.sh("rm -rf ../clone; git clone -q . ../clone; cp plan.toml ../clone");
    let clone = world.fanout("-C ../clone status --json").exits(0).json();
    let count = clone["units"].as_array().unwrap().iter();
    let merged = count.filter(|unit| unit["state"] == "merged").count();
    assert_eq!(merged, states.split(' ').count());
    world.fanout("verify").exits(0);
}

#[test]
fn a_unit_is_redone_from_the_base_s_version_with_its_patch_as_a_hint() {
    let cases = [
        (
            "true",
            replace("src/b.js", "old b", "old b, fixed"),
            "new b, fixed",
        ),
        (
            "true",
            "echo old addition >> src/b.js".to_owned(),
            "new addition",
        ),
        (
            r"perl -pi -e 's/\n/\r\n/' src/b.js",
            replace("src/b.js", "old b", "old b, fixed"),
            "new b, fixed\r\nb 1\r\n",
        ),
        // Too short for git to see a rename.
        (
            "echo old b > src/b.js",
            "echo more >> src/b.js".to_owned(),
            "new b\nmore",
        ),
    ];
    for (prepare, edit, expected) in cases {
        let world = migrated(prepare, "", migrate());
        on_main(&world, &(edit + "\necho harmless >> src/a.js"));
        world
            .fanout("run --sync")
            .exits(0)
            .says("reopened c:src/b.js");
        assert_synced(&world);
        assert_eq!(redone(&world), "b");
        assert!(world.on_target("src/b.mjs").contains(expected));
        assert!(world.on_target("src/a.mjs").ends_with("harmless"));
        assert!(world.read(world.out.join("previous.b")).contains("+new b"));
        assert!(
            world
                .prompt("worker", "c:src/b.js", 1)
                .contains("landed.patch")
        );
        assert!(
            world
                .prompt("reviewer", "c:src/b.js", 1)
                .contains(expected.lines().last().unwrap())
        );
    }
}

#[test]
fn failing_checks_reopen_only_the_unit_whose_file_causes_them() {
    let world = migrated(
        "true",
        "checks = '! grep -qr old --include=*.mjs src'",
        migrate().accept(&["test ! -e {{item}}"]),
    );
    on_main(
        &world,
        "echo fine >> src/a.js; echo old >> src/b.js; echo fine >> src/c.js",
    );
    world.fanout("run --sync").exits(0);
    assert_synced(&world);
    assert_eq!(redone(&world), "b");
    assert!(
        world
            .prompt("worker", "c:src/b.js", 1)
            .contains("It exited 1")
    );
}

#[test]
fn coupled_units_and_a_new_match_are_synced_together() {
    let world = migrated(
        "echo use b.js >> src/a.js; echo use c.js >> src/b.js",
        &format!("attempts = 1\nchecks = '{LINKS}'"),
        migrate().accept(&[
            "test ! -e {{item}}",
            r#"test ! -e src/a.mjs || cat src/$(sed -n "s/^use //p" src/a.mjs)"#,
        ]),
    );
    let edits = replace("src/b.js", "old b", "old B") + &replace("src/c.js", "old c", "old C");
    on_main(&world, &(edits + r"printf 'old d\nuse a.js\n' > src/d.js"));
    world.fanout("run --sync").exits(0);
    assert_synced(&world);
    assert_eq!(redone(&world), "b c d");
    assert_eq!(
        world.sh("git grep -h -e new -e use fanout/plan -- src | xargs"),
        "new a use b.mjs new B use c.mjs new C new d use a.mjs"
    );
}

#[test]
fn reopened_units_that_need_each_other_land_in_either_order() {
    for (first, second) in [("b", "c"), ("c", "b")] {
        let contract = migrate()
            .accept(&["test ! -e {{item}}", LINKS])
            .also("while [ -e $OUT/hold.$name ]; do sleep 0.02; done");
        let settings = format!("attempts = 1\nchecks = '{LINKS}'");
        let world = migrated("echo use c.js >> src/b.js", &settings, contract);
        let edits = replace("src/b.js", "old b", "old B") + &replace("src/c.js", "old c", "old C");
        on_main(&world, &edits);
        world.release(&format!("hold.{second}"));

        let run = world.start("run --sync");
        eventually("the first redo has landed", || {
            world.sh(&format!("git ls-tree fanout-sync/plan src/{first}.mjs src/{second}.js 2>/dev/null | wc -l || true")) == "2"
        });
        world.sh(&format!("rm $OUT/hold.{second}"));

        run.wait().exits(0);
        assert_synced(&world);
        assert_eq!(redone(&world), "b c");
    }
}

#[test]
fn a_redo_that_breaks_checks_which_were_left_out_is_reopened_again() {
    let lazy_once = migrate()
        .accept(&["test ! -e {{item}}"])
        .also("rm -f $OUT/lazy.b");
    let world = migrated(
        "echo use b.js >> src/a.js",
        &format!("checks = ['{LINKS}', '! grep -qr old --include=*.mjs src']"),
        lazy_once,
    );
    world.release("lazy.b");
    on_main(&world, &replace("src/b.js", "old b", "old B"));
    world.fanout("run --sync").exits(0);
    assert_synced(&world);
    assert_eq!(redone(&world), "b b");
}

#[test]
fn the_target_waits_for_a_redo_that_is_rejected() {
    for way_out in [
        "rm $OUT/lazy.b; $FANOUT rerun src/b.js",
        "git branch -qD fanout-sync/plan",
    ] {
        let world = migrated("true", "attempts = 1", migrate());
        let before = world.sh("git rev-parse fanout/plan");
        world.release("lazy.b");
        on_main(&world, &replace("src/b.js", "old b", "old B"));
        world.fanout("run --sync").exits(1).says("fanout rerun");
        world.fanout("run").exits(1);
        assert_eq!(world.sh("git rev-parse fanout/plan"), before);
        world.sh(way_out);
        assert_eq!(world.states().matches(":merged").count(), 3);
        world.sh("rm -f $OUT/lazy.b; $FANOUT run --sync");
        assert_synced(&world);
        assert!(world.on_target("src/b.mjs").starts_with("new B"));
    }
}

#[test]
fn what_the_base_deletes_or_renames_stays_so() {
    let cases = [
        ("true", "git rm -q src/b.js", "a.mjs c.mjs", ""),
        (
            "echo old b > src/b.js",
            "git rm -q src/b.js",
            "a.mjs c.mjs",
            "",
        ),
        ("true", "git mv src/b.js src/d.js", "a.mjs c.mjs d.mjs", "d"),
    ];
    for (prepare, edit, files, workers) in cases {
        let world = migrated(prepare, "", migrate());
        on_main(&world, edit);
        world.fanout("run --sync").exits(0);
        assert_synced(&world);
        assert_eq!(
            world.sh("git ls-tree --name-only fanout/plan:src | xargs"),
            files
        );
        assert_eq!(redone(&world), workers);
    }
}

#[test]
fn an_edit_never_goes_to_a_file_that_only_looks_the_same() {
    let group = r#"group_by = 'printf "%s\tall\n" src/*.js'"#;
    let all_at_once =
        "for item in $FANOUT_ITEMS; do sed s/old/new/ $item > ${item%.js}.mjs; rm $item; done";
    for contract in [migrate(), migrate().key(group).work(all_at_once)] {
        let world = migrated("cp src/a.js src/b.js; cp src/a.js src/c.js", "", contract);
        on_main(&world, "echo only here >> src/c.js");
        world.fanout("run --sync").exits(0);
        assert_eq!(
            world.sh("git grep -l only fanout/plan"),
            "fanout/plan:src/c.mjs"
        );
    }
}

#[test]
fn a_unit_that_edited_an_importer_still_verifies_once_the_base_has_deleted_that() {
    let world = project("echo use b.js >> src/a.js");
    let importer_first = r#"order_by = 'printf "src/a.js\tsrc/b.js\n"'"#;
    world.plan("base = 'main'", &[migrate().key(importer_first)]);
    world.fanout("run").exits(0);
    on_main(&world, "git rm -q src/a.js");
    world.fanout("run --sync").exits(0);
    assert_synced(&world);
}

#[test]
fn a_file_of_any_kind_is_redone_from_the_base_s_version() {
    let cases = [
        (r"printf '\0base\n' > a.txt", "\0base\na"),
        ("mkdir a.txt; echo base > a.txt/inner", "base\na"),
    ];
    for (edit, expected) in cases {
        let world = World::new();
        let work = "if [ -d a.txt ]; then echo a >> a.txt/inner; else echo a >> a.txt; fi";
        world.plan("", &[unit("a").work(work).accept(&["grep -aqrx a a.txt"])]);
        world.fanout("run").exits(0);
        on_main(&world, edit);
        world.fanout("run --sync").exits(0);
        let content = world.sh("git merge -q fanout/plan; find a.txt -type f | xargs cat");
        assert_eq!(content, expected);
    }
}

#[test]
fn a_shared_file_keeps_everyone_s_lines_and_has_none_twice() {
    let logs = migrate().also("echo $name >> log");
    let world = migrated("echo top > log", "shared = 'log'", logs);
    on_main(&world, "echo first >> log");
    world.fanout("run --sync").exits(0);
    assert_eq!(redone(&world), "");
    on_main(
        &world,
        &(replace("src/b.js", "old b", "old B") + "echo second >> log"),
    );
    world.fanout("run --sync").exits(0);
    assert_synced(&world);
    assert_eq!(
        world.sh("git show fanout/plan:log | sort | xargs"),
        "a b c first second top"
    );
}

#[test]
fn a_second_sync_keeps_what_the_first_brought_in() {
    let world = migrated("true", "", migrate());
    for edit in [
        "echo one >> src/b.js".to_owned(),
        replace("src/b.js", "old b", "old B"),
        "echo old two >> src/b.js".to_owned(),
    ] {
        on_main(&world, &edit);
        world.fanout("run --sync").exits(0);
    }
    assert_synced(&world);
    assert_eq!(
        world.on_target("src/b.mjs"),
        world.sh("sed s/old/new/ src/b.js")
    );
}

#[test]
fn a_unit_whose_work_the_base_has_merged_is_redone_in_place() {
    let world = migrated("true", "", migrate());
    on_main(&world, "git merge -q fanout/plan");
    world.sh("git switch -q fanout/plan; git commit -q --allow-empty -m mine; git switch -q main");
    on_main(&world, "echo old habit >> src/b.mjs");
    world.fanout("run --sync").exits(0);
    assert_synced(&world);
    assert_eq!(world.states().matches(":merged").count(), 3);
    assert!(world.on_target("src/b.mjs").ends_with("new habit"));
}

/// Runs the commands that a paused sync has printed, with `fix` in place of the comment among them.
fn follow_the_advice(world: &World, paused: &Output, fix: &str) {
    let text = paused.all();
    let steps = text
        .lines()
        .skip_while(|line| !line.contains("by hand"))
        .skip(1);
    let steps = steps.take_while(|line| line.starts_with("  "));
    let script: Vec<_> = steps
        .map(|line| match line.trim() {
            line if line.starts_with('#') => format!("{fix}; git add -A"),
            line if line.starts_with("git merge") => format!("{line} || true"),
            line => line.to_owned(),
        })
        .collect();
    world.sh(&format!(
        "export GIT_EDITOR='echo Fix >'\n{}",
        script.join("\n")
    ));
}

#[test]
fn a_person_gets_only_the_conflicts_that_no_unit_owns() {
    let world = migrated("true", "", migrate());
    world.sh("git switch -q fanout/plan; echo ours > README.md; git commit -qam mine; git switch -q main");
    on_main(
        &world,
        &(replace("src/b.js", "old b", "old B") + "echo theirs > README.md"),
    );
    let paused = world.fanout("run --sync").exits(3).says("in README.md,");
    let fix = "test $(git diff --name-only --diff-filter=U) = README.md; echo both > README.md";
    follow_the_advice(&world, &paused, fix);
    world.fanout("run --sync").exits(0);
    assert_synced(&world);
    assert_eq!(
        (world.on_target("README.md"), redone(&world)),
        ("both".into(), "b".into())
    );
}

#[test]
fn a_failure_that_no_unit_owns_pays_no_worker() {
    let world = migrated(
        "true",
        "checks = 'test ! -e script || sh script'",
        migrate(),
    );
    on_main(
        &world,
        "echo 'test -e src/a.js' > script; echo fine >> src/b.js",
    );
    let paused = world.fanout("run --sync").exits(3);
    follow_the_advice(&world, &paused, "echo 'test -e src/a.mjs' > script");
    world.fanout("run --sync").exits(0);
    assert_synced(&world);
    assert_eq!(redone(&world), "");
}

#[test]
fn a_person_s_edit_on_the_target_is_never_undone() {
    let world = migrated("true", "", migrate());
    world.sh("git switch -q fanout/plan; echo by hand >> src/b.mjs; git commit -qam mine; git switch -q main");
    on_main(&world, &replace("src/b.js", "old b", "old B"));
    world.fanout("run --sync").exits(3).says("--no-commit main");
    assert!(world.on_target("src/b.mjs").ends_with("by hand"));
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "release builds have no crash points")]
fn a_crash_at_any_point_of_a_redo_loses_nothing() {
    let world = migrated(
        "echo use b.js >> src/a.js",
        &format!("checks = '{LINKS}'"),
        migrate(),
    );
    on_main(&world, &replace("src/b.js", "old b", "old B"));
    // One crash after another, each a little later in what is left.
    let crashes = |point: &usize| {
        let mut run = world.command(FANOUT);
        run.args(["run", "--sync"])
            .env("FANOUT_TEST_CRASH_AT", point.to_string());
        let run = Output::from(run.output().unwrap());
        assert!([0, 137].contains(&run.code), "{}", run.all());
        world.sh("git cat-file -e fanout/plan:src/b.mjs");
        run.code == 137
    };
    assert!((1..).take_while(crashes).count() > 5);
    assert_synced(&world);
    assert_eq!(
        world.on_target("src/b.mjs"),
        world.sh("sed s/old/new/ src/b.js")
    );
    assert_eq!(world.landed().len(), 4);
}
