//! Migrations of files that import each other: `related_by`, `group_by`, and a contract's own `shared` and `context`.

use super::migration::{convert, sources};
use crate::world::{Unit, World, unit};

/// Prints the import graph of `src`, in which a line `use src/a.js` is an import.
const GRAPH: &str = r#"
sep='{'
for file in src/*; do
  printf '%s"%s": [%s]' "$sep" "$file" "$(sed -n 's/^use \(.*\)/"\1"/p' "$file" | paste -sd, -)"
  sep=,
done
echo '}'
"#;

/// Each import must name a file that exists.
const CHECKS: &str =
    r#"checks = 'for file in $(sed -n "s/^use //p" src/*); do test -e $file; done'"#;

/// Files in `src`, each with its imports far enough apart for their edits to merge.
fn project(files: &[(&str, &[&str])]) -> World {
    let world = World::new();
    world.write("graph.sh", GRAPH);
    for (name, imports) in files {
        let lines = imports.iter().map(|it| format!("use src/{it}.js\n\n\n\n"));
        let body: String = (0..20).map(|line| format!("{name} {line}\n")).collect();
        world.write(format!("src/{name}.js"), lines.collect::<String>() + &body);
    }
    world.commit();
    world
}

fn rename() -> Unit {
    convert().work(
        r#"for item in $FANOUT_ITEMS; do
             mv $item ${item%.js}.ts
             for file in $(grep -l "use $item" src/*); do
               sed "s|use $item|use ${item%.js}.ts|" $file > edited; mv edited $file
             done
           done"#,
    )
}

#[test]
fn units_that_share_an_importer_run_side_by_side_and_verify_audits_them() {
    let world = project(&[("a", &[]), ("b", &[]), ("main", &["a", "b"])]);
    let together = rename()
        .key("related_by = 'sh graph.sh'\norder_by = 'sh graph.sh'")
        .also("touch $OUT/began.${FANOUT_ITEM#src/}; await began.a.js; await began.b.js");
    world.plan(CHECKS, &[together]);
    world
        .fanout("check")
        .exits(0)
        .says("related    src/main.js");
    world.fanout("run").exits(0);
    assert_eq!(world.read(world.out.join("runs")).lines().count(), 3);
    assert!(world.on_target("src/main.ts").contains("use src/b.ts"));
    world.fanout("verify").exits(0).says("3 commits audited");
}

#[test]
fn an_importer_is_related_under_its_new_name_and_nothing_else_is() {
    let world = project(&[("a", &[]), ("main", &["a"]), ("other", &[])]);
    let related = || rename().key("related_by = 'sh graph.sh'");
    let strays = related().also("echo more >> src/other.*");
    world.plan(CHECKS, &[related()]);
    world
        .fanout("run --only src/main.js --only src/other.js")
        .exits(0);

    world.plan(&format!("attempts = 1\n{CHECKS}"), &[strays]);
    world
        .fanout("run")
        .exits(1)
        .says("src/other.ts is outside Outputs");
    world.plan("attempts = 1", &[related().forbidden(&["src/main.*"])]);
    world
        .fanout("rerun src/a.js")
        .exits(1)
        .says("src/main.ts is in a Forbidden Zone");
    world.plan(CHECKS, &[related()]);
    world.fanout("rerun src/a.js").exits(0);
    assert!(world.on_target("src/main.ts").contains("use src/a.ts"));
    world.fanout("verify").exits(0);

    world.plan(CHECKS, &[rename()]);
    world
        .fanout("verify")
        .exits(1)
        .says("its commit goes beyond its contract");
}

#[test]
fn an_importer_that_the_base_adds_is_related_after_a_sync() {
    let world = project(&[("a", &[]), ("b", &[])]);
    world.plan(CHECKS, &[rename().key("related_by = 'sh graph.sh'")]);
    world.fanout("run --only src/b.js").exits(0);
    world.sh("echo 'use src/a.js' > src/late.js; git add -A; git commit -qm late");
    world.fanout("run --sync --only src/a.js").exits(0);
    assert_eq!(world.on_target("src/late.js").trim(), "use src/a.ts");
    world
        .fanout("verify --merged-only")
        .exits(0)
        .says("not migrated yet (1 path that a `for_each` matches): src/late.js");
}

#[test]
fn a_cycle_is_one_unit_and_the_lock_serves_a_clone_without_the_base() {
    let mut world = project(&[("a", &["b"]), ("b", &["a"]), ("main", &["a"])]);
    let keys = ["order_by", "related_by", "group_by"]
        .map(|key| format!("{key} = 'echo >> $OUT/asked; sh graph.sh'"));
    world.plan(CHECKS, &[rename().key(&keys.join("\n"))]);
    world.sh("$FANOUT check --lock; git add -A; git commit -qm lock");
    world.sh("rm $OUT/asked");
    world.fanout("run").exits(0);
    assert_eq!(world.read(world.out.join("asked")).len(), 1);
    assert_eq!(
        world.landed(),
        ["convert:cycle-src/a.js", "convert:src/main.js"]
    );
    let prompt = world.prompt("worker", "convert:cycle-src/a.js", 1);
    assert!(prompt.contains("- src/a.ts\n- src/b.ts\n"), "{prompt}");

    world.sh("git merge -q fanout/plan; git branch -qd fanout/plan; touch src/new.js; git add -A; git commit -qm new");
    world.sh("git clone -q --depth 4 file://$PWD ../clone; cp plan.toml ../clone");
    world.sh("git clone -q --depth 1 file://$PWD ../flat; cp plan.toml ../flat");
    for clone in ["clone", "flat"] {
        world.repo = world.root.join(clone);
        let found = world.fanout("verify --json").exits(0).json();
        assert_eq!(found["subjects"][1]["unit"], "convert:cycle-src/a.js");
        assert_eq!(found["unmigrated"], serde_json::json!(["src/new.js"]));
    }
}

#[test]
fn a_group_that_has_landed_keeps_its_items_and_later_ones_form_the_next() {
    let mut world = sources(&["a", "b", "gone", "other"]);
    let by_name = r#"group_by = 'ls src/*.js | sed "/other/d; s/$/\tsmall/"'"#;
    world.plan("", &[rename().key(by_name)]);
    world.fanout("run --only src/other.js").exits(0);
    world.sh("git rm -q src/gone.js; echo c > src/c.js; git add -A; git commit -qm moves");
    world.fanout("run --sync --only src/a.js").exits(0);
    world.sh("echo d > src/d.js; git add -A; git commit -qm again");
    world.fanout("run --sync").exits(0);
    assert_eq!(
        world.landed(),
        ["convert:src/other.js", "convert:small", "convert:small+2"]
    );

    world.sh("git merge -q fanout/plan; git clone -q . ../clone; cp plan.toml ../clone");
    world.repo = world.root.join("clone");
    let plan = world.fanout("check --json").exits(0).json();
    assert_eq!(
        plan["units"][0]["items"],
        serde_json::json!(["src/a.js", "src/b.js", "src/c.js"])
    );
    world
        .fanout("verify")
        .exits(0)
        .says("3 commits audited")
        .never_says("note:");
}

#[test]
fn a_contracts_shared_and_context_are_its_own() {
    let world = World::with(&[
        ("ALL.md", "Rule for all."),
        ("OWN.md", "Rule for one."),
        ("log", ""),
    ]);
    let logs = |id| unit(id).also("echo $FANOUT_UNIT >> log");
    world.plan(
        "attempts = 1\ncontext = 'ALL.md'",
        &[
            logs("own").key("shared = 'log'\ncontext = 'OWN.md'"),
            logs("other"),
        ],
    );
    world.fanout("run").exits(1).says("log is outside Outputs");
    assert_eq!(world.states(), "own:merged other:rejected");
    for role in ["worker", "reviewer"] {
        let prompt = world.prompt(role, "own", 1);
        assert!(prompt.contains("Rule for all.") && prompt.contains("Rule for one."));
    }
    assert!(!world.prompt("worker", "other", 1).contains("Rule for one."));
}

#[test]
fn a_large_graph_is_read_whole_and_an_endless_one_is_refused() {
    let world = sources(&["a"]);
    let filler = r"yes $(printf %0999d 0) | sed 's/$/\tb/; 3000q' || true";
    let printing = |script: String| convert().key(&format!("related_by = '''{script}'''"));
    let middle = format!(r"{filler}; printf 'src/a.js\tREADME.md\n'; {filler}");
    world.plan("", &[printing(middle)]);
    world.fanout("check").exits(0).says("related    README.md");
    world.plan("", &[printing("yes $(printf %099999d 0)".to_owned())]);
    world
        .fanout("check")
        .exits(2)
        .says("printed more than 64 MiB");
}

#[test]
fn a_group_is_redone_whole_when_the_base_edits_or_deletes_one_of_its_items() {
    let world = project(&[("a", &[]), ("b", &[]), ("c", &[])]);
    let all = r#"group_by = 'ls src/*.js | sed "s/$/\tall/"'"#;
    world.plan(
        "",
        &[rename().key(all).also(
            "echo new > edited; cat src/a.ts >> edited; sed 2d edited > src/a.ts; rm edited",
        )],
    );
    world.fanout("run").exits(0);
    world.sh("echo fixed > src/a.js; echo tail >> src/a.js; git commit -qam fix");
    world.fanout("run --sync").exits(0);
    assert_eq!(world.on_target("src/a.ts").trim(), "new\ntail");

    world.sh("git rm -q src/b.js; git commit -qm 'b is dead code'");
    world.fanout("run --sync").exits(0);
    assert_eq!(
        world.sh("git ls-tree --name-only fanout/plan src/"),
        "src/a.ts\nsrc/c.ts"
    );
    assert_eq!(world.states(), "convert:all:merged");
    world.fanout("verify").exits(0).never_says("note:");
}

#[test]
fn groups_and_related_paths_outlast_a_squash() {
    let mut world = project(&[
        ("a", &["b"]),
        ("b", &["a"]),
        ("c", &[]),
        ("main", &["a", "c"]),
    ]);
    let keys = ["related_by", "group_by"].map(|key| format!("{key} = 'sh graph.sh'"));
    world.plan(CHECKS, &[rename().key(&keys.join("\n"))]);
    world.sh("$FANOUT check --lock; git add -A; git commit -qm lock");
    world
        .fanout("run --only src/a.js --only src/main.js")
        .exits(0);
    world
        .sh("git merge -q --squash fanout/plan; git commit -qm squash; git branch -qD fanout/plan");
    world.sh("git clone -q --no-local . ../clone; cp plan.toml ../clone");
    world.repo = world.root.join("clone");
    world.sh("rm $OUT/runs");
    world.fanout("run --adopt").exits(0);
    assert_eq!(
        world.states(),
        "convert:cycle-src/a.js:merged convert:src/c.js:merged convert:src/main.js:merged"
    );
    assert_eq!(world.read(world.out.join("runs")), "convert:src/c.js\n");
    assert!(world.on_target("src/main.ts").contains("use src/c.ts"));
    world.fanout("verify").exits(0);
    world
        .fanout("check")
        .says("the lock lacks some related paths");
    world.fanout("check --lock").exits(0);
    world.fanout("check").never_says("warning");
}
