//! `setup` and `copy`: each worktree has what they would give a fresh clone, and they run no more than that takes.

use crate::git::worktrees::{BUILD, BUILT, renames_util};
use crate::sandbox::{CONFINED, EVERY_MODE, in_worlds};
use crate::world::{World, unit};

#[test]
fn setup_runs_once_for_a_worktree_and_again_when_a_lockfile_changes() {
    let world = World::with(&[("deps.lock", "v1\n"), (".gitignore", "installed\n")]);
    let current = "cmp deps.lock installed";
    let bump = unit("bump")
        .after("b")
        .outputs(&["deps.lock"])
        .work("echo v2 > deps.lock")
        .accept(&["grep -q v2 installed"]);
    let reads = |id| unit(id).also(current).accept(&[current]);
    // The inode tells the worktrees apart.
    let setup = "echo $(stat -c %i .) $(cat deps.lock) >> $OUT/setups; cp deps.lock installed";
    world.plan(
        &format!(
            "jobs = 1\nattempts = 1\nsetup = '{setup}'\nchecks = '{current}'\n[merge]\nbatch = 1"
        ),
        &[
            reads("a"),
            reads("b").after("a"),
            bump,
            reads("c").after("bump"),
        ],
    );
    world.fanout("run").exits(0).never_says("flaky");
    assert_eq!(world.sh("sort $OUT/setups | uniq -d"), "");
}

#[test]
fn a_dependency_that_a_unit_drops_is_gone_although_setup_only_adds() {
    let world = World::with(&[("deps.lock", "left\npad\n"), (".gitignore", "deps/\n")]);
    let drops = unit("a")
        .outputs(&["deps.lock"])
        .work("echo left > deps.lock")
        .accept(&["true"]);
    // Python's virtual environments call themselves caches.
    let setup = "mkdir -p deps; cd deps; touch CACHEDIR.TAG pyvenv.cfg $(cat ../deps.lock)";
    world.plan(
        &format!("attempts = 1\nsetup = '{setup}'\nchecks = 'cat deps/pad'"),
        &[drops],
    );
    world
        .fanout("run")
        .exits(1)
        .says("once merged, `cat deps/pad`");
}

#[test]
fn a_setup_that_builds_never_leaves_the_checks_with_old_code() {
    let world = World::with(BUILT);
    let breaks = |id, file: &str| {
        unit(id)
            .outputs(&[file])
            .work(&format!("echo false > {file}"))
            .accept(&["true"])
    };
    world.plan(
        "attempts = 1\nsetup = 'cp -r src dist'\nchecks = 'for file in dist/*; do sh -e $file; done'",
        &[breaks("edits", "src/util.sh"), breaks("adds", "src/new.sh"), unit("harmless")],
    );
    world
        .fanout("run")
        .exits(1)
        .says("`setup` runs again, because it reads src/util.sh, which changed")
        .never_says("flaky");
    assert_eq!(
        world.states(),
        "edits:rejected adds:rejected harmless:merged"
    );
}

#[test]
fn a_setup_that_finds_its_cache_still_depends_on_what_it_once_read() {
    let build = "mkdir -p target; touch target/CACHEDIR.TAG; cp -u src/main.sh target/app";
    let world = World::with(&[
        ("build.sh", build),
        ("deps.lock", ""),
        ("src/main.sh", "true"),
        BUILT[2],
    ]);
    let edits = |id, file: &str| {
        unit(id)
            .outputs(&[file])
            .work(&format!("echo false > {file}"))
            .accept(&["true"])
    };
    let units = [edits("bumps", "deps.lock"), edits("breaks", "src/main.sh")];
    world.plan(
        "attempts = 1\nsetup = 'sh build.sh'\nchecks = 'sh target/app'",
        &units,
    );
    world.fanout("run --only bumps").exits(0);
    world.fanout("run").exits(1).says("once merged");
}

#[test]
fn a_new_file_in_a_folder_that_setup_lists_reaches_it() {
    let world = World::with(&[("a.in", "true"), (".gitignore", "*.out\n")]);
    let adds = |id: &str, text| {
        let file = format!("{id}.in");
        unit(id)
            .outputs(&[&file])
            .work(&format!("echo {text} > {file}"))
    };
    world.plan(
        "attempts = 1\nsetup = 'for f in *.in; do cp $f $f.out; done'\nchecks = 'for f in *.out; do sh $f; done'",
        &[adds("good", "true").accept(&["cat good.in.out"]), adds("bad", "false").accept(&["true"])],
    );
    world.fanout("run").exits(1).never_says("flaky");
    assert_eq!(world.states(), "good:merged bad:rejected");
}

#[test]
fn what_one_gate_wrote_among_the_provided_files_does_not_reach_the_next() {
    // A build that trusts its own note, and a database that is only filled once.
    for check in [
        "test -e deps/built || cp value dist; touch deps/built; cat dist",
        "test -s db || cp value db; cat db",
    ] {
        let world = World::with(&[("value", "good"), (".gitignore", "deps\ndist\ndb\n")]);
        let breaks = unit("a")
            .outputs(&["value"])
            .work("echo bad > value")
            .accept(&["true"]);
        let setup = "mkdir deps; touch db $(seq -f deps/%g 600)";
        world.plan(
            &format!("attempts = 1\nsetup = '{setup}'\nchecks = '{check} | grep good'"),
            &[breaks, unit("b")],
        );
        world.fanout("run").exits(1).never_says("flaky");
        assert_eq!(world.states(), "a:rejected b:merged");
    }
}

#[test]
fn a_cache_that_outlives_setup_is_not_taken_for_its_work() {
    let world = World::with(&[("deps.lock", ""), BUILT[2]]);
    let build =
        "mkdir -p target; rm -f target/obj-*; touch target/CACHEDIR.TAG target/obj-$RANDOM$RANDOM";
    let bumps = unit("a")
        .outputs(&["deps.lock"])
        .work("echo 2 > deps.lock")
        .accept(&["true"]);
    let setup = "echo $(stat -c %i .) $(cat deps.lock) >> $OUT/setups";
    let units = [bumps, unit("b").after("a"), unit("c").after("b")];
    world.plan(
        &format!("setup = '{setup}'\nchecks = '{build}'\n[merge]\nbatch = 1"),
        &units,
    );
    world.fanout("run").exits(0);
    assert_eq!(world.sh("sort $OUT/setups | uniq -d"), "");
}

#[test]
fn setup_depends_neither_on_gits_settings_nor_on_more_than_the_plan_says() {
    for (inputs, reads) in [
        ("", "git config core.hooksPath .husky; test -e src/util.sh"),
        ("setup_inputs = 'README.md'", "cat src/*"),
    ] {
        let world = World::with(BUILT);
        let edits = unit("a")
            .outputs(&["src/"])
            .work("echo : >> src/util.sh; touch src/new.sh")
            .accept(&["true"]);
        world.plan(
            &format!("{inputs}\nsetup = '{reads}; stat -c %i . >> $OUT/setups'"),
            &[edits],
        );
        world.fanout("run").exits(0);
        assert_eq!(world.sh("sort $OUT/setups | uniq -d"), "");
    }
}

#[test]
fn what_setup_and_copy_provided_goes_when_the_plan_no_longer_asks_for_it() {
    for provides in ["setup = 'touch local'", "copy = 'local'"] {
        let world = World::with(&[(".gitignore", "local\n")]);
        world.write("local", "");
        world.plan(
            &format!("{provides}\nchecks = 'cat local'"),
            &[unit("a"), unit("b")],
        );
        world.fanout("run --only a").exits(0);
        world.plan("checks = 'cat local'", &[unit("a"), unit("b")]);
        world.fanout("run").exits(2).says("cat local");
    }
}

#[test]
fn dependencies_that_one_worker_has_damaged_do_not_fail_the_next() {
    let install = "mkdir -p deps; touch $(seq -f deps/%g 600); echo good > deps/pad";
    for provides in [&format!("setup = '{install}'"), "copy = 'deps'"] {
        for damage in ["echo evil > deps/pad", "rm deps/pad"] {
            let world = World::with(&[(".gitignore", "deps/\n")]);
            world.sh(install);
            let units = [
                unit("a").work(&format!("{damage}; exit 1")),
                unit("b").accept(&["grep good deps/pad"]),
            ];
            world.plan(&format!("jobs = 1\nattempts = 1\n{provides}"), &units);
            world.fanout("run").exits(1).never_says("flaky");
            assert_eq!(world.states(), "a:rejected b:merged");
        }
    }
}

#[test]
fn a_failure_alone_does_not_make_setup_run_again() {
    let world = World::with(&[(".gitignore", "deps/\nlocal\n")]);
    world.write("local", "");
    let setup = "stat -c %i . >> $OUT/setups; mkdir deps; touch $(seq -f deps/%g 600)";
    let fails = unit("a").accept(&["touch deps/cached-$RANDOM; false"]);
    world.plan(
        &format!("jobs = 1\ncopy = 'local'\nsetup = '{setup}'"),
        &[fails],
    );
    world.fanout("run").exits(1);
    assert_eq!(world.sh("sort $OUT/setups | uniq -d"), "");
}

#[test]
fn a_failed_attempt_s_dependencies_do_not_reach_the_next_unit() {
    let world = World::with(&[("deps.lock", "v1\n"), (".gitignore", "installed\n")]);
    let installs = unit("a")
        .outputs(&["deps.lock"])
        .work("echo v2 | tee deps.lock > installed; exit 1");
    world.plan(
        "jobs = 1\nattempts = 1\nsetup = 'cp deps.lock installed'",
        &[installs, unit("b").also("grep -q v1 installed")],
    );
    world.fanout("run").exits(1);
    assert_eq!(world.states(), "a:rejected b:merged");
}

#[test]
fn what_setup_makes_is_no_unit_s_edit_even_if_git_does_not_ignore_it() {
    let world = World::new();
    let uses = |id| {
        unit(id)
            .also("cat modules/dep")
            .accept(&["cat modules/dep"])
    };
    world.plan(
        "jobs = 1\nattempts = 1\nsetup = 'mkdir -p modules; touch modules/dep; echo touched >> README.md'",
        &[uses("a"), uses("b")],
    );
    world.fanout("run").exits(0);
    assert_eq!(
        world.sh("git diff --name-only main fanout/plan | xargs"),
        "a.txt b.txt"
    );
}

#[test]
fn a_unit_that_breaks_setup_fails_stage_a() {
    let world = World::with(&[("deps.lock", "good\n")]);
    world.plan(
        "attempts = 1\nsetup = 'grep -q good deps.lock'",
        &[
            unit("a")
                .outputs(&["deps.lock"])
                .work("echo bad > deps.lock")
                .accept(&["true"]),
            unit("b"),
        ],
    );
    world
        .fanout("run")
        .exits(1)
        .says("`grep -q good deps.lock` exited 1");
    assert_eq!(world.landed(), ["b"]);
}

#[test]
fn copy_brings_ignored_files_in_as_copies() {
    let world = World::with(&[(".gitignore", ".env.test\nfixtures/\n")]);
    world.sh(
        "echo KEY=1 > ../real.env; ln -s ../real.env .env.test; mkdir fixtures; echo data > fixtures/big",
    );
    let spoils = |id| {
        unit(id).also("test ! -L .env.test; grep -q KEY=1 .env.test; cat fixtures/big; rm .env.test; ln -s $OUT/trap .env.test")
    };
    world.plan(
        "jobs = 1\nattempts = 1\ncopy = ['.env.test', 'fixtures']\nchecks = 'grep -q KEY=1 .env.test'",
        &[spoils("a"), spoils("b")],
    );
    world.fanout("run").exits(0);
    assert_eq!(world.read(".env.test"), "KEY=1\n");
    assert!(!world.out.join("trap").exists());
    assert_eq!(
        world.sh("git diff --name-only main fanout/plan | xargs"),
        "a.txt b.txt"
    );
}

#[test]
fn setup_runs_again_after_a_worker_has_removed_what_it_made() {
    let world = World::with(BUILT);
    world.plan(
        "attempts = 1\nsetup = 'mkdir -p deps; touch deps/x'",
        &[unit("a")
            .work("git clean -qfdx; touch a.txt")
            .accept(&["cat deps/x"])],
    );
    world.fanout("run").exits(0);
}

#[test]
fn a_new_file_beside_those_that_setup_made_lands() {
    let world = World::new();
    world.plan(
        "setup = 'mkdir -p gen deps; touch gen/x $(seq -f deps/%g 600)'",
        &[unit("a").outputs(&["a.txt", "gen/"]).also("touch gen/new")],
    );
    world.fanout("run").exits(0);
    assert_eq!(
        world.sh("git diff --name-only main fanout/plan | xargs"),
        "a.txt gen/new"
    );
}

#[test]
fn copy_takes_the_untracked_files_of_a_folder_that_also_has_tracked_ones() {
    let world = World::with(&[("conf/base", "committed\n"), (".gitignore", "local\n")]);
    world.sh("echo mine > conf/local; echo edited > conf/base");
    world.plan(
        "attempts = 1\ncopy = 'conf'",
        &[unit("a").also("cat conf/* >> a.txt")],
    );
    world.fanout("run").exits(0);
    assert_eq!(world.on_target("a.txt"), "a\ncommitted\nmine");
}

#[test]
fn a_provided_file_does_not_shield_the_build_output_beside_it() {
    let world = World::with(BUILT);
    world.plan(
        &format!("attempts = 1\nsetup = 'mkdir -p dist'\nchecks = '{BUILD}'"),
        &[renames_util()],
    );
    world.fanout("run").exits(1).says("once merged");
}

#[test]
fn an_empty_folder_that_setup_made_outlives_its_ignored_files() {
    let world = World::with(&[("old", ""), (".gitignore", "*.log\n")]);
    world.plan(
        "attempts = 1\nsetup = 'mkdir -p logs'\nchecks = 'touch logs/t.log'",
        &[unit("a").outputs(&["old"]).work("rm old").accept(&["true"])],
    );
    world.fanout("run").exits(0).never_says("flaky");
}

#[test]
fn copy_neither_brings_back_a_deleted_file_nor_covers_a_committed_one() {
    let world = World::with(&[("conf/old", ""), ("conf/kept", "")]);
    world.sh("echo good > conf/new; echo good > local");
    let deletes = unit("a")
        .outputs(&["conf/old"])
        .work("rm conf/old")
        .accept(&["test ! -e conf/old"]);
    let writes = |id, path| {
        unit(id)
            .outputs(&[path])
            .work(&format!("echo bad > {path}"))
            .accept(&[&format!("grep -q good {path}")])
    };
    world.plan(
        "attempts = 1\ncopy = ['conf', 'local']",
        &[deletes, writes("b", "conf/new"), writes("c", "local")],
    );
    world.fanout("run --only a").exits(0);
    world.fanout("run").exits(1);
    assert_eq!(world.states(), "a:merged b:rejected c:rejected");
}

#[test]
fn a_new_file_that_breaks_setup_fails_stage_a() {
    let world = World::with(&[("ok.sh", "true")]);
    let adds = unit("a")
        .outputs(&["new.sh"])
        .work("echo false > new.sh")
        .accept(&["true"]);
    world.plan("setup = 'for script in *.sh; do sh $script; done'", &[adds]);
    world.fanout("run").exits(1).never_says("approved");
}

#[test]
fn one_setup_serves_the_baseline_every_stage_and_later_runs() {
    in_worlds(CONFINED, |world| {
        let units = ["a", "b", "c", "d", "e", "f"]
            .map(|id| unit(id).also("cat deps/x").review("cat deps/x"));
        world.plan(
            "setup = 'echo >> $OUT/setups; mkdir deps; cp README.md deps/x'\nchecks = 'cat deps/x'",
            &units,
        );
        for command in ["check --baseline", "run --only a", "run"] {
            world.fanout(command).exits(0);
        }
        assert_eq!(world.read(world.out.join("setups")), "\n");
    });
}

#[test]
fn what_setup_made_never_leads_to_another_worktree() {
    in_worlds(EVERY_MODE, |world| {
        // The workers wait for each other, so each has a worktree of its own.
        let reads_own = |id| {
            let meets = unit(id).also(&format!("touch $OUT/{id}; await a; await b"));
            meets.accept(&[&format!(
                "test $(cat held) = $PWD; cat $(cat held)/{id}.txt"
            )])
        };
        world.plan(
            "attempts = 1\nsetup = 'pwd > held'",
            &["a", "b"].map(reads_own),
        );
        world.fanout("run").exits(0);
    });
}

#[test]
fn a_setup_that_asks_git_for_the_commit_runs_for_each() {
    let world = World::with(&[(".gitignore", "version\n")]);
    let is_current = unit("a").accept(&["test $(cat version) = $(git rev-parse HEAD)"]);
    world.plan("setup = 'git rev-parse HEAD > version'", &[is_current]);
    world
        .fanout("run")
        .exits(0)
        .says("asks git about the commit");
}

#[test]
fn a_kept_folder_does_not_hide_what_a_new_setup_made() {
    in_worlds(CONFINED, |world| {
        world.write("value", "1");
        world.commit();
        let changes = unit("b")
            .outputs(&["value"])
            .work("echo 2 > value")
            .accept(&["true"]);
        let settings = "jobs = 1\nattempts = 1\nkeep = ['held']\nsetup = ['mkdir held; cp value held']\n\
                        checks = ['touch held/o; grep 1 held/value']";
        world.plan(settings, &[unit("a"), changes.after("a")]);
        world.ends("a:merged b:rejected");
    });
}

#[test]
fn checks_see_an_unignored_file_from_setup_as_untracked() {
    let world = World::with(&[("setup.sh", "true")]);
    let litters = unit("a")
        .outputs(&["setup.sh"])
        .work("echo 'touch made' > setup.sh");
    let is_clean = "test -z \"$(git status --porcelain)\"";
    world.plan(
        "attempts = 1\nsetup = ['sh setup.sh']",
        &[litters.accept(&[is_clean])],
    );
    world.ends("a:rejected");
}

#[test]
fn setup_runs_again_when_a_folder_outside_gains_a_file() {
    let world = World::with(&[(".gitignore", "list\n")]);
    let plan = |last: &str| {
        let setup = format!("setup = ['ls {} > list']", world.bin.display());
        world.plan(
            &setup,
            &[unit("a").accept(&["true"]), unit("b").accept(&[last])],
        );
    };
    plan("grep new list");
    world.fanout("run --only a").exits(0);
    world.write(world.bin.join("new"), "");
    world.ends("a:merged b:merged");
}

#[test]
fn a_copied_file_does_not_land_when_its_folder_moves() {
    in_worlds(CONFINED, |world| {
        world.sh("echo /app/local > .gitignore; mkdir app; touch app/code; echo mine > app/local");
        world.commit();
        let moves = unit("a")
            .outputs(&["app/**", "web/**"])
            .work("mv app web")
            .accept(&["true"]);
        world.plan("copy = ['app/local']", &[moves]);
        world.fanout("run").exits(0);
        assert_eq!(world.sh("git ls-tree --name-only fanout/plan:web"), "code");
    });
}

#[test]
fn a_copied_folder_is_still_copied_once_it_has_a_tracked_file() {
    let world = World::with(&[(".gitignore", "*.bin\n")]);
    world.write("data/big.bin", "1");
    let documents = unit("a")
        .outputs(&["data/README"])
        .work("echo doc > data/README");
    world.plan(
        "copy = ['data']",
        &[documents.accept(&["test -s data/big.bin"])],
    );
    world.fanout("run").exits(0);
}

#[test]
fn a_named_output_that_only_setup_made_is_not_the_workers() {
    in_worlds(CONFINED, |world| {
        let idle = unit("a").outputs(&["held"]).work("true").accept(&["true"]);
        world.plan("attempts = 1\nsetup = ['echo made > held']", &[idle]);
        world.ends("a:rejected");
    });
}
