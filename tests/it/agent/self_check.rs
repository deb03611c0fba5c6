//! `fanout self-check`, as a worker runs it.

use fanout::model::SandboxMode;

use crate::sandbox::rig::works;
use crate::world::{World, unit};

/// Saves what a self-check prints as `$OUT/NAME`, with its exit code on the last line.
const CHECK: &str = r#"check() { code=0; fanout self-check $2 >$OUT/$1 2>$OUT/$1.err || code=$?; echo $code >>$OUT/$1; }"#;

fn saved(world: &World, name: &str) -> (String, i32) {
    let text = world.read(world.out.join(name));
    let (said, code) = text
        .trim_end()
        .rsplit_once('\n')
        .unwrap_or_else(|| panic!("{}", world.read(world.out.join(format!("{name}.err")))));
    (said.trim_end().to_owned(), code.parse().unwrap())
}

#[test]
fn it_gives_the_evidence_that_a_retry_gets() {
    let modes = [
        SandboxMode::Bubblewrap,
        SandboxMode::Landlock,
        SandboxMode::Off,
    ];
    for mode in modes.into_iter().filter(|mode| works(*mode)) {
        let world = World::with(&[("docs/a.md", "text\n"), ("tests/t.sh", "")]);
        let work = format!(
            "{CHECK}
            case $FANOUT_ATTEMPT in
              1) echo x > stray; echo x > tests/t.sh; echo x > docs/b.md;;
              2) echo wrong > a.txt;;
              3) echo RIGHT > a.txt;;
              4) echo right > a.txt; cd docs;;
            esac
            check $FANOUT_ATTEMPT"
        );
        let commands = [
            "sed -i s/RIGHT/right/ a.txt",
            "cat a.txt; grep -q right a.txt",
        ];
        let unit = unit("a")
            .outputs(&["a.txt", "docs/?.md"])
            .forbidden(&["tests/"]);
        let sandbox = format!("[sandbox]\nmode = '{mode}'\nwrite = [{:?}]", world.out);
        world.plan(
            &format!("attempts = 4\n{sandbox}"),
            &[unit.accept(&commands).work(&work)],
        );

        world.fanout("run").exits(0);

        for (attempt, words) in [(1, "stray"), (2, "wrong"), (3, "rewrote a.txt")] {
            let (said, code) = saved(&world, &attempt.to_string());
            assert!(code == 1 && said.contains(words), "{mode}: {said}");
            let retry = world.prompt("worker", "a", attempt + 1);
            assert!(retry.contains(&said), "{mode}: {said}\nis not in\n{retry}");
        }
        assert_eq!(saved(&world, "4").1, 0);
    }
}

#[test]
fn it_leaves_the_files_as_they_were_and_decides_nothing() {
    let world = World::with(&[("kept.txt", "kept\n"), ("gone.txt", "")]);
    let work = format!(
        "{CHECK}
        check idle; echo a > a.txt; git add a.txt; before=$(git status --porcelain)
        check own; check all --all; test \"$before\" = \"$(git status --porcelain)\" || exit 1
        touch $OUT/ready"
    );
    let messy = "mkdir out; touch out/report; echo more >> kept.txt; rm gone.txt";
    // This passes on the base, and for the gate.
    let checks = "checks = ['test ! -e a.txt || test -e $OUT/ready']";
    world.plan(
        &format!("attempts = 1\n{checks}"),
        &[unit("a").accept(&[messy]).work(&work)],
    );

    world.fanout("run").exits(0);

    assert!(saved(&world, "idle").0.contains("changed nothing"));
    assert_eq!(saved(&world, "own").1, 0);
    let (said, code) = saved(&world, "all");
    assert!(code == 1 && said.contains("$OUT/ready"), "{said}");
    assert_eq!(world.on_target("kept.txt"), "kept");
}

#[test]
fn outside_a_worker_it_says_what_it_is_for() {
    World::new()
        .fanout("self-check")
        .exits(2)
        .says("only for a worker");
}
