//! Reused worktrees: each unit is judged on its own code, and not on what another's build left.

use crate::world::{Unit, World, have, unit};

pub const BUILT: &[(&str, &str)] = &[
    ("src/main.sh", ". dist/util.sh\n"),
    ("src/util.sh", "true\n"),
    (".gitignore", "dist/\ndeps/\ntarget/\n"),
];
pub const BUILD: &str = "mkdir -p dist; cp src/* dist; for file in dist/*; do sh -e $file; done";

/// Breaks the build of [`BUILT`], unless old output is left.
pub fn renames_util() -> Unit {
    unit("a")
        .outputs(&["src/"])
        .work("mv src/util.sh src/tools.sh")
        .accept(&["true"])
}

#[test]
fn python_runs_the_new_code_after_an_edit_of_the_same_size_in_the_same_second() {
    if !have("python3") {
        return;
    }
    let world = World::with(&[("m.py", "N = 0\n"), (".gitignore", "__pycache__/\n")]);
    let sets = |n: u32| {
        let (id, check) = (
            format!("u{n}"),
            format!("python3 -c 'import m; assert m.N >= {n}'"),
        );
        unit(&id)
            .outputs(&["m.py"])
            .work(&format!("python3 -c 'import m'; echo 'N = {n}' > m.py"))
            .accept(&[&check])
    };
    let settings = "jobs = 1\nattempts = 1\nchecks = '''python3 -c 'import m; assert open(\"m.py\").read() == f\"N = {m.N}\\n\"' '''";
    world.plan(settings, &(1..=6).map(sets).collect::<Vec<_>>());
    world.fanout("run").exits(0).never_says("flaky");
}

#[test]
fn nothing_that_a_check_or_a_failed_worker_leaves_reaches_the_next_unit() {
    let world = World::with(&[(".gitignore", "*.old\n")]);
    let mess = "echo mess >> README.md; mkdir -p ro/in; touch ro/in/x litter; chmod -R a-w ro; git init -q nest; touch nest/x";
    let unignores = unit("c")
        .outputs(&[".gitignore"])
        .work("echo '*.new' > .gitignore")
        .accept(&["touch made.new"]);
    let units = [
        unit("a").accept(&[mess]),
        unit("b").work(&format!("{mess}; touch left.old; exit 1")),
        unignores,
        unit("d").after("c"),
        unit("e"),
    ];
    world.plan(
        "jobs = 1\nattempts = 2\nchecks = 'echo mess >> README.md'",
        &units,
    );
    world.fanout("run").exits(1);
    assert_eq!(
        world.states(),
        "a:merged b:rejected c:merged d:merged e:merged"
    );
    assert_eq!(
        world.sh("git diff --name-only main fanout/plan | xargs"),
        ".gitignore a.txt d.txt e.txt"
    );
    assert_eq!((world.runs("d"), world.runs("e")), (1, 1));
}

#[test]
fn a_deleted_directory_is_gone_although_ignored_files_were_in_it() {
    let world = World::with(&[("old/x", ""), (".gitignore", "*.o\n")]);
    let deletes = unit("a")
        .outputs(&["old/"])
        .work("rm -r old")
        .accept(&["test ! -e old"]);
    world.plan(
        "attempts = 1\nchecks = 'test ! -e old/x || touch old/x.o'",
        &[deletes],
    );
    world.fanout("run").exits(0);
}

#[test]
fn a_check_that_compares_with_what_the_one_before_rewrote_still_fails() {
    let world = World::with(&[("generated", "stale\n")]);
    world.plan(
        "attempts = 1",
        &[unit("a").accept(&["cp a.txt generated", "git diff --exit-code"])],
    );
    world
        .fanout("run")
        .exits(1)
        .says("`git diff --exit-code` exited 1");
}

#[test]
fn checks_that_run_at_once_get_ports_of_their_own_and_no_input() {
    let world = World::new();
    let meets = |id, other| {
        let check = format!(
            "test -z \"$(cat)\"; echo $FANOUT_PORT > $OUT/{id}.new; mv $OUT/{id}.new $OUT/{id}; until [ -e $OUT/{other} ]; do sleep 0.02; done"
        );
        unit(id).accept(&[&check])
    };
    world.plan("", &[meets("a", "b"), meets("b", "a")]);
    world.sh("echo typed | $FANOUT verify");
    let [a, b] = ["a", "b"].map(|id| {
        world
            .read(world.out.join(id))
            .trim()
            .parse::<i32>()
            .unwrap()
    });
    assert!((a - b).abs() >= 10);
}

#[test]
fn the_pool_stays_warm_and_unchanged_files_keep_their_times() {
    let world = World::with(&[(".gitignore", "out/\n")]);
    let build =
        "test out/kept -nt README.md || { echo >> $OUT/builds; touch -d '2 seconds' out/kept; }";
    let checks = [
        "mkdir -p out; mkdir out/fresh",
        build,
        "ls -i README.md >> $OUT/inodes",
    ];
    world.plan(
        &format!("jobs = 1\nkeep = 'out/kept'\nchecks = {checks:?}"),
        &[unit("a"), unit("b")],
    );
    world.fanout("run --only a").exits(0).never_says("flaky");
    world.fanout("run").exits(0).never_says("flaky");
    // `keep` is for each worktree, and the file's inode tells those apart.
    let count = |command: &str| world.sh(&format!("{command} | wc -l"));
    assert_eq!(count("cat $OUT/builds"), count("sort -u $OUT/inodes"));
    assert_ne!(count("cat $OUT/builds"), count("cat $OUT/inodes"));
    let before = count("cat $OUT/builds");
    world.fanout("verify").exits(0);
    assert_ne!(count("cat $OUT/builds"), before, "`verify` used `keep`");
}

#[test]
fn build_output_whose_source_is_gone_does_not_pass_the_gate() {
    let world = World::with(BUILT);
    let settings = format!(
        "attempts = 1\nsetup = 'mkdir -p deps; touch deps/x'\nchecks = ['cat deps/x', '{BUILD}']"
    );
    world.plan(&settings, &[renames_util()]);
    world.fanout("run").exits(1).says("once merged");
}

#[test]
fn output_that_a_build_no_longer_makes_does_not_pass_the_gate() {
    let world = World::with(&[
        ("build.sh", "mkdir -p dist; touch dist/app dist/lib"),
        BUILT[2],
    ]);
    let drops = unit("a")
        .outputs(&["build.sh"])
        .work("sed -i 's, dist/lib,,' build.sh")
        .accept(&["true"]);
    world.plan(
        "attempts = 1\nchecks = ['sh build.sh', 'cat dist/lib']",
        &[drops],
    );
    world
        .fanout("run")
        .exits(1)
        .says("once merged, `cat dist/lib`");
}

#[test]
fn a_culprit_s_build_output_fails_neither_the_target_nor_the_next_unit() {
    for (checks, acceptance) in [(BUILD, "true"), ("true", BUILD)] {
        let world = World::with(BUILT);
        let culprit = unit("a")
            .outputs(&["src/bad.sh"])
            .work("echo false > src/bad.sh")
            .accept(&[acceptance]);
        world.plan(
            &format!("jobs = 1\nattempts = 1\nchecks = '{checks}'"),
            &[culprit, unit("b").accept(&[acceptance])],
        );
        world.fanout("run --only a").exits(1);
        world.fanout("run").exits(1).never_says("flaky");
        assert_eq!(world.states(), "a:rejected b:merged");
    }
}

#[test]
fn a_repository_begun_in_a_tracked_folder_fails_only_that_attempt() {
    let world = World::with(BUILT);
    world.plan(
        "jobs = 1",
        &[unit("a")
            .outputs(&["a.txt", "src/"])
            .also("touch src/new; test $FANOUT_ATTEMPT = 2 || git init -q src")],
    );
    world.fanout("run").exits(0).says("nested git repository");
}

#[test]
fn an_exported_cargo_target_dir_is_not_shared_between_units() {
    let mut world = World::with(BUILT);
    world.set_env("CARGO_TARGET_DIR", world.out.join("shared-target"));
    let builds = |id| {
        let build = format!(
            "dir=${{CARGO_TARGET_DIR:-target}}; mkdir -p $dir; echo {id} > $dir/binary; touch $OUT/{id}; await a; await b"
        );
        unit(id).work(&format!("{build}; cp $dir/binary {id}.txt"))
    };
    world.plan("attempts = 1", &[builds("a"), builds("b")]);
    world.fanout("run").exits(0);
}

#[test]
fn what_a_bad_build_script_produced_does_not_make_the_target_look_red() {
    let world = World::with(&[
        ("build.sh", "mkdir -p dist; echo true > dist/t1\n"),
        (".gitignore", "dist/\n"),
    ]);
    let culprit = unit("a")
        .outputs(&["build.sh"])
        .work("echo 'echo false > dist/t2' >> build.sh")
        .accept(&["true"]);
    world.plan(
        "attempts = 1\nchecks = 'sh build.sh; for t in dist/*; do sh $t; done'",
        &[culprit, unit("b")],
    );
    world.fanout("run").exits(1).never_says("flaky");
    assert_eq!(world.states(), "a:rejected b:merged");
}
