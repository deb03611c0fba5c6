//! Nothing that one sequence or worker writes is seen by another.

use crate::sandbox::{CONFINED, EVERY_MODE, in_worlds};
use crate::world::{TARGET, World, have, unit};

fn commit(world: &World, files: &[(&str, &str)]) {
    files
        .iter()
        .for_each(|(path, text)| world.write(path, text));
    world.commit();
}

#[test]
fn a_shared_second_step_sees_its_own_sequences_first() {
    in_worlds(EVERY_MODE, |world| {
        commit(
            &world,
            &[(".gitignore", "out\n"), ("gen.sh", "cp $1.txt out\n")],
        );
        let smoke = |id: &str| {
            unit(id)
                .work(&format!("echo ok > {id}.txt"))
                .accept(&[&format!("sh gen.sh {id}"), "grep -q ok out"])
        };
        let breaks_a = unit("c")
            .outputs(&["a.txt"])
            .work("echo bad > a.txt")
            .accept(&["test -s a.txt"]);
        world.plan(
            "attempts = 1",
            &[smoke("a"), smoke("b").after("a"), breaks_a.after("b")],
        );
        world.ends("a:merged b:merged c:rejected");
    });
}

#[test]
fn nothing_is_left_for_the_next_sequence() {
    let leave = "mkdir -p empty ignored $XDG_CACHE_HOME/tool; touch ignored/f $XDG_CACHE_HOME/tool/f $TMPDIR/f
        chmod 600 README.md; chmod 500 lib; echo more >> deps/one; rm deps/two; git config left.over 1";
    let finds_nothing = r#"for left in empty ignored $XDG_CACHE_HOME/tool $TMPDIR/f; do test ! -e $left; done
        test "$(stat -c %a README.md lib)" = "$(stat -c %a .gitignore .)"
        test "$(cat deps/one deps/two | xargs)" = "1 2"; test -z "$(git config left.over)""#;
    in_worlds(EVERY_MODE, |world| {
        commit(&world, &[(".gitignore", "ignored\ndeps\n"), ("lib/a", "")]);
        let both = |id: &str| {
            unit(id)
                .also(leave)
                .accept(&[finds_nothing, &format!("test -e {id}.txt; {leave}")])
        };
        let settings = format!(
            "setup = ['mkdir deps; echo 1 > deps/one; echo 2 > deps/two']\nchecks = [{finds_nothing:?}, {leave:?}]\nattempts = 1"
        );
        world.plan(&settings, &[both("a"), both("b").after("a"), both("c")]);
        world.ends("a:merged b:merged c:merged");
        world.fanout("verify").exits(0);
    });
}

#[test]
fn new_attributes_reach_files_that_did_not_change() {
    let world = World::with(&[("test.sh", "set -e\ntrue\n")]);
    let crlf = unit("a")
        .outputs(&[".gitattributes"])
        .work("echo '* text=auto eol=crlf' > .gitattributes");
    world.plan(
        "checks = ['bash test.sh']\nattempts = 1",
        &[crlf.accept(&["true"])],
    );
    world.ends("a:rejected");
}

#[test]
fn a_folder_that_setup_made_can_be_renamed() {
    in_worlds(CONFINED, |world| {
        if !have("python3") {
            return;
        }
        commit(&world, &[(".gitignore", "deps*\n"), ("lib/a", "")]);
        let rename = "python3 -c 'import os; os.rename(\"deps\", \"deps2\")'; test -e deps2/in/x; test ! -e deps";
        let moves = unit("a")
            .outputs(&["lib/", "src/"])
            .work("git mv lib src")
            .accept(&[rename, "test -e src/a"]);
        world.plan("setup = ['mkdir -p deps/in; touch deps/in/x; if test -d lib; then touch lib/deps; fi']", &[moves]);
        world.ends("a:merged");
    });
}

#[test]
fn a_worker_cannot_patch_a_download_and_a_check_cannot_replace_one() {
    const CRATE: &str = "$CARGO_HOME/registry/src/index/dep-1.0";
    in_worlds(EVERY_MODE, |world| {
        let download = format!(
            "test -e {CRATE} || {{ echo x >> $OUT/downloads; mkdir -p {CRATE}; echo real > {CRATE}/lib.rs; }}"
        );
        let is_real = format!("grep -q real {CRATE}/lib.rs; test ! -e {CRATE}/build.rs");
        let patch = format!("echo patched | tee {CRATE}/lib.rs {CRATE}/build.rs");
        let patches = |id: &str| {
            unit(id)
                .also(&patch)
                .accept(&[&format!("test -e {id}.txt; {is_real}"), &patch])
        };
        world.plan(
            &format!("checks = [{download:?}, {is_real:?}]\nattempts = 1"),
            &[patches("a"), patches("b").after("a")],
        );
        world.fanout("run").exits(0);
        assert_eq!(world.read(world.out.join("downloads")), "x\n");
    });
}

#[test]
fn a_command_that_rewrites_a_changed_file_fails_with_the_diff() {
    in_worlds(EVERY_MODE, |world| {
        let sloppy_once =
            unit("a").work("if [ $FANOUT_ATTEMPT = 1 ]; then echo 'a  '; else echo a; fi > a.txt");
        world.plan(
            "checks = [\"if test -e a.txt; then sed -i 's/ *$//' a.txt; fi\"]",
            &[sloppy_once],
        );
        world.ends("a:merged");
        assert_eq!(world.sh(&format!("git show {TARGET}:a.txt | wc -c")), "2");
        let retry = world.prompt("worker", "a", 2);
        assert!(
            retry.contains("rewrote a.txt") && retry.contains("-a  \n+a\n"),
            "{retry}"
        );
    });
}

#[test]
fn setup_that_rewrites_a_changed_file_fails() {
    let world = World::with(&[("lock", "1\n")]);
    let unsorted = unit("a")
        .outputs(&["lock"])
        .work("printf '2\\n1\\n' > lock")
        .accept(&["grep -q 2 lock"]);
    world.plan("setup = ['sort -o lock lock']\nattempts = 1", &[unsorted]);
    world.ends("a:rejected");
    world.fanout("show a").says("rewrote lock");
}

#[test]
fn the_snapshot_has_renames_of_case_and_staged_modes() {
    let world = World::with(&[("src/Card.js", "x\n"), ("run.sh", "true\n")]);
    world.sh("git config core.ignoreCase true; git config core.fileMode false");
    let work = "git mv src/Card.js src/card.js; git update-index --chmod=+x run.sh";
    world.plan(
        "",
        &[unit("a")
            .outputs(&["src/", "run.sh"])
            .work(work)
            .accept(&["./run.sh"])],
    );
    world.ends("a:merged");
    assert_eq!(
        world.sh(&format!("git ls-tree --name-only {TARGET}:src")),
        "card.js"
    );
}

#[test]
fn the_evidence_names_ignored_files_under_outputs() {
    let world = World::with(&[(".gitignore", "lib/\n"), ("src/main.sh", "true\n")]);
    let work = "mkdir -p src/lib; echo true > src/lib/h.sh; echo '. src/lib/h.sh' > src/main.sh";
    world.plan(
        "attempts = 2",
        &[unit("a")
            .outputs(&["src/**"])
            .work(work)
            .accept(&["sh src/main.sh"])],
    );
    world.ends("a:rejected");
    assert!(
        world
            .prompt("worker", "a", 2)
            .contains("left src/lib within its Outputs, but git ignores")
    );
}

#[test]
fn large_or_many_stray_files_are_reported_and_not_stored() {
    let world = World::new();
    let large = unit("a").also("head -c 30M /dev/urandom > core.dump");
    let many = unit("b").also("mkdir junk; cd junk; seq 3000 | split -l 1 -a 4");
    world.plan("attempts = 1", &[large, many]);
    world.ends("a:rejected b:rejected");
    world.fanout("show a").says("core.dump is outside Outputs");
    let [objects, kilobytes] =
        [1, 3].map(|field| world.sh(&format!("git count-objects | cut -d' ' -f{field}")));
    assert!(objects.parse::<u32>().unwrap() < 1100 && kilobytes.parse::<u32>().unwrap() < 10_000);
}

#[test]
fn a_link_in_place_of_an_ignored_folder_does_not_land() {
    let world = World::with(&[(".gitignore", "node_modules/\n"), ("vendor/x", "")]);
    world.plan(
        "",
        &[unit("a").outputs(&["**"]).also("ln -s vendor node_modules")],
    );
    world.ends("a:merged");
    assert_eq!(world.sh(&format!("git ls-tree {TARGET} node_modules")), "");
}

#[test]
fn git_gc_during_a_gate_loses_nothing() {
    let world = World::new();
    let held =
        "if test -e a.txt; then touch $OUT/gate; until test -e $OUT/go; do sleep 0.02; done; fi";
    world.plan(
        &format!("checks = [{held:?}]"),
        &[unit("a"), unit("b").after("a")],
    );
    let run = world.start("run");
    world.wait_for("gate");
    world.wait_for_state("b", "queued");
    world.sh("git gc -q --prune=now");
    world.release("go");
    run.wait().exits(0);
    world.sh("git fsck --no-dangling");
    assert_eq!((world.runs("a"), world.runs("b")), (1, 1));
}

#[test]
fn a_worker_that_finished_before_a_kill_is_not_paid_again() {
    in_worlds(EVERY_MODE, |world| {
        world.plan("", &[unit("a").also("touch $OUT/started; await go")]);
        let run = world.start("run");
        world.wait_for("started");
        run.signal(rustix::process::Signal::STOP);
        world.release("go");
        crate::world::eventually("the worker has ended", || {
            !world
                .sh("find ~/.local/state -name succeeded -size +0")
                .is_empty()
        });
        run.signal(rustix::process::Signal::KILL);
        run.wait();
        world.ends("a:merged");
        assert_eq!(world.runs("a"), 1);
    });
}

#[test]
fn git_in_a_worktree_knows_remotes_and_submodules() {
    in_worlds(EVERY_MODE, |world| {
        world.sh("git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib; git -C ../lib tag -m v7 v7
            git -c protocol.file.allow=always submodule -q add ../lib sub; git commit -qm sub
            git remote add origin https://me:secret@example.invalid/project.git");
        let commands = [
            "test $(git -C sub describe) = v7",
            "test $(git remote get-url origin) = https://example.invalid/project.git",
            "git diff --exit-code",
        ];
        world.plan(
            "setup = ['git submodule update --init']",
            &[unit("a").accept(&commands)],
        );
        world.fanout("run").exits(0);

        let removes = unit("b")
            .outputs(&["sub", ".gitmodules"])
            .work("git rm -qf sub");
        world.plan("", &[removes.accept(&["test ! -e sub"])]);
        world.fanout("run").exits(0);
    });
}

#[test]
fn git_blame_works_in_a_blobless_clone() {
    let world = World::new();
    commit(&world, &[("README.md", "A project\nwith two lines\n")]);
    world.sh("git clone -q --bare . $OUT/origin.git; git -C $OUT/origin.git config uploadpack.allowFilter true
        cd ..; rm -rf repo; git clone -q --filter=blob:none file://$OUT/origin.git repo");
    world.plan(
        "attempts = 1",
        &[unit("a").accept(&["git blame README.md"])],
    );
    world.fanout("run").exits(0);
}

#[test]
fn a_checkout_with_a_filter_that_children_lack_looks_clean() {
    let world = World::new();
    world.sh("git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'tr a-z n-za-m'");
    commit(
        &world,
        &[
            (".gitattributes", "secret filter=crypt\n"),
            ("secret", "plain\n"),
        ],
    );
    world.plan(
        "checks = ['grep -q plain secret', 'git diff --exit-code']",
        &[unit("a")],
    );
    world.fanout("run").exits(0);
}

#[test]
fn a_settings_file_with_a_token_is_read_without_it() {
    in_worlds(CONFINED, |world| {
        world.write(
            world.home.join(".yarnrc.yml"),
            "nodeLinker: pnp\nnpmAuthToken: abcdef0123456789abcdef\n",
        );
        let reads = "grep -q nodeLinker ~/.yarnrc.yml; ! grep -q abcdef ~/.yarnrc.yml";
        world.plan("", &[unit("a").also(reads).accept(&[reads])]);
        world.fanout("run").exits(0);
    });
}

#[test]
fn cargo_starts_with_copies_of_what_the_lockfile_needs_and_settings_without_tokens() {
    const FILES: [&str; 2] = ["cache/r/Serde-1.0.0.crate", "index/r/.cache/se/rd/serde"];
    in_worlds(CONFINED, |world| {
        let lockfile = "[[package]]\nname = 'Serde'\nversion = '1.0.0'\nsource = 'registry+x'\n";
        commit(&world, &[("Cargo.lock", lockfile)]);
        let users = world.home.join(".cargo");
        world.write(
            users.join("config.toml"),
            "[build]\ntarget-dir = '/shared'\n[registry]\ntoken = 'Classified'\n",
        );
        world.write(
            world.home.join(".gradle/gradle.properties"),
            "repoPassword=Classified\n",
        );
        FILES
            .iter()
            .for_each(|file| world.write(users.join("registry").join(file), "theirs"));
        let patch = format!(
            "cd $CARGO_HOME/registry; for f in {}; do grep theirs $f; echo patched > $f; done",
            FILES.join(" ")
        );
        let settings = "test $CARGO_TARGET_DIR = $PWD/target; grep -q build $CARGO_HOME/config.toml
            ! grep Classified $CARGO_HOME/config.toml; test ! -L $GRADLE_USER_HOME/gradle.properties";
        world.plan(
            "attempts = 1",
            &[unit("a")
                .also(&format!("({patch})"))
                .accept(&[settings, &patch])],
        );
        world.fanout("run").exits(0);
        FILES
            .iter()
            .for_each(|file| assert_eq!(world.read(users.join("registry").join(file)), "theirs"));
    });
}
