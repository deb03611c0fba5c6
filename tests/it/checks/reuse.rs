//! A command runs again exactly when something that it read has changed.

use crate::sandbox::{CONFINED, in_worlds};
use crate::world::{Output, World, have, unit};

/// How many commands a run started, and how many runs it was spared, from its last note.
fn runs_and_savings(output: &Output) -> (usize, usize) {
    let all = output.all();
    let note = all
        .split_once("commands: ")
        .expect(&all)
        .1
        .lines()
        .next()
        .unwrap();
    let words: Vec<_> = note.split(' ').collect();
    let counts = words.windows(2).filter(|pair| pair[1].starts_with("run"));
    let counts: Vec<usize> = counts.map(|pair| pair[0].parse().unwrap()).collect();
    (counts[0] + counts[1], counts[2])
}

#[test]
fn each_units_command_runs_once_and_later_runs_remember() {
    in_worlds(CONFINED, |world| {
        let mut units = vec![unit("u0")];
        units.extend((1..6).map(|n| unit(&format!("u{n}")).after(&format!("u{}", n - 1))));
        world.plan("[merge]\nbatch = 1", &units);
        assert_eq!(runs_and_savings(&world.fanout("run").exits(0)).0, 6);

        units.push(unit("last"));
        world.plan("", &units);
        let (runs, saved) = runs_and_savings(&world.fanout("run").exits(0));
        assert_eq!(runs, 1);
        assert!(saved >= 6);
    });
}

/// `a` lands with `command`, and `b` then does `change`, which must be seen to break it.
#[track_caller]
fn is_seen(command: &str, change: &str) {
    in_worlds(CONFINED, |world| {
        println!("{command}, then {change}");
        world.sh("mkdir dir other; echo one > dir/file; echo two > other/file; ln -s dir link
            printf '#!/bin/sh\\ntrue\\n' > interpreter; printf '#!./interpreter\\n' > script; chmod +x interpreter script");
        world.commit();
        let breaks = unit("b")
            .outputs(&["**"])
            .work(change)
            .accept(&["true"])
            .after("a");
        world.plan(
            "attempts = 1\n[merge]\nbatch = 1",
            &[unit("a").accept(&[command]), breaks],
        );
        world.ends("a:merged b:rejected");
    });
}

#[test]
fn absent_paths_and_listings_count() {
    is_seen(
        "test ! -e dir/new/deep",
        "mkdir dir/new; touch dir/new/deep",
    );
    is_seen("test $(ls dir | wc -l) = 1", "touch dir/second");
    is_seen("rm dir/file; rmdir dir", "touch dir/second");
}

#[test]
fn modes_sizes_and_attributes_count() {
    is_seen("test ! -x dir/file", "chmod +x dir/file");
    is_seen("test $(stat -c %s dir/file) = 4", "echo longer > dir/file");
    is_seen(
        "grep -qx one dir/file",
        "echo 'file eol=crlf' > dir/.gitattributes",
    );
}

#[test]
fn links_and_renames_count() {
    is_seen("grep -q one link/file", "ln -sfn other link");
    is_seen("grep -q one link/file", "echo changed > dir/file");
    is_seen(
        "mv dir moved; grep -q one moved/file",
        "echo changed > dir/file",
    );
    is_seen(
        "ln dir/file hard; grep -q one hard",
        "echo changed > dir/file",
    );
    is_seen(
        "cd other; grep -q one /proc/self/cwd/../dir/file",
        "echo changed > dir/file",
    );
}

#[test]
fn interpreters_and_git_count() {
    is_seen("./script", "printf '#!/bin/sh\\nfalse\\n' > interpreter");
    is_seen(
        "test $(git ls-files | grep -c file) = 2",
        "git mv other/file other/renamed",
    );
}

#[test]
fn a_static_program_is_traced() {
    if !have("gcc") {
        return;
    }
    in_worlds(CONFINED, |world| {
        world.sh(
            "echo 'int access(const char *, int); int main() { return !access(\"b.txt\", 0); }' |
            gcc -static -xc - -o ../bin/lacks-b",
        );
        world.plan(
            "attempts = 1",
            &[unit("a").accept(&["lacks-b"]), unit("b").after("a")],
        );
        world.ends("a:merged b:rejected");
    });
}

#[test]
fn a_file_outside_the_tree_and_a_variable_count() {
    let refuses_after = |command: &str, change: fn(&mut World)| {
        in_worlds(CONFINED, |mut world| {
            world.write(world.bin.join("answer"), "yes\n");
            let first = unit("a").accept(&[&command.replace("BIN", world.bin.to_str().unwrap())]);
            world.plan("", std::slice::from_ref(&first));
            world.fanout("run").exits(0);
            change(&mut world);
            world.plan("attempts = 1", &[first, unit("b")]);
            world.fanout("run");
            assert_eq!(world.landed(), ["a"]);
        });
    };
    refuses_after("grep -q yes BIN/answer", |world| {
        world.write(world.bin.join("answer"), "no!\n")
    });
    refuses_after("test ! -e $OUT/flag", |world| world.release("flag"));
    refuses_after("test -z \"$MODE\"", |world| world.set_env("MODE", "strict"));
}

#[test]
fn a_hang_is_searched_for_without_the_whole_time_limit() {
    let world = World::new();
    let units = ["a", "b", "c", "d"].map(unit);
    world.plan(
        "attempts = 1\ncheck_timeout = '6s'\nchecks = ['if test -e b.txt; then sleep 600; fi']",
        &units,
    );
    world.ends("a:merged b:rejected c:merged d:merged");
    // The last step of the search is the one that gives the evidence.
    world.fanout("show b").says("timed out after 2s");
}
