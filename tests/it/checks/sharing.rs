//! A command that several contracts share runs once, unless that would give one of them a wrong verdict.

use crate::sandbox::{EVERY_MODE, in_worlds};
use crate::world::{World, unit};

const IGNORED: &[(&str, &str)] = &[(".gitignore", "out\n")];

/// `a` and `b` land, and then `spoil` breaks each of them in turn, without failing its own command.
fn spoiling_either_is_caught<const N: usize>(
    world: &World,
    commands: impl Fn(&str) -> [String; N],
) {
    let holds = |id| {
        unit(id)
            .work(&format!("echo ok > {id}.txt"))
            .accept(&commands(id).each_ref().map(|c| &**c))
    };
    for victim in ["a", "b"] {
        let file = format!("{victim}.txt");
        let spoil = unit(&format!("spoil-{victim}"))
            .after("a")
            .outputs(&[&file]);
        let spoil = spoil.work(&format!("echo bad > {file}")).accept(&["true"]);
        world.plan("attempts = 1", &[holds("a"), holds("b"), spoil]);
        world
            .fanout("run --only a --only b")
            .exits(0)
            .never_says("flaky");
        world
            .fanout("run")
            .exits(1)
            .says("once merged")
            .never_says("flaky");
        assert_eq!(world.on_target(&file), "ok");
    }
}

#[test]
fn a_shared_command_judges_what_each_contract_wrote_for_it() {
    for reader in [
        "grep -q ok out/now",
        "grep -rq ok out",
        "cat ./out/* | grep ok",
    ] {
        let commands = |id: &str| {
            [
                format!("mkdir -p out; cp {id}.txt out/now"),
                reader.to_owned(),
            ]
        };
        spoiling_either_is_caught(
            &World::with(&[(".gitignore", "now\n"), ("out/.keep", "")]),
            commands,
        );
    }
}

#[test]
fn a_contract_reads_its_own_version_of_a_file_that_others_write_too() {
    for write in ["cat ID.txt > out", "cp ID.txt out"] {
        let commands = |id: &str| {
            [
                write.replace("ID", id),
                "true".to_owned(),
                format!("grep -q ok out # {id}"),
            ]
        };
        spoiling_either_is_caught(&World::with(IGNORED), commands);
    }
}

#[test]
fn a_shared_step_that_one_contract_undoes_runs_again_for_the_next() {
    let world = World::with(&[IGNORED[0], ("build.sh", "echo a b > out")]);
    let units = [
        unit("a").accept(&["sh build.sh", "grep a out", "rm out"]),
        unit("b").accept(&["sh build.sh", "grep b out"]),
    ];
    world.plan("jobs = 1", &units);
    world.fanout("verify").exits(0).never_says("flaky");
}

#[test]
fn a_shared_command_judges_what_each_contract_left_in_the_temp_folder() {
    in_worlds(EVERY_MODE, |world| {
        let commands = |id: &str| {
            [
                format!("cp {id}.txt \"$TMPDIR\"/now"),
                "grep -q ok ${TMPDIR:-/tmp}/now".into(),
            ]
        };
        spoiling_either_is_caught(&world, commands);
    });
}

#[test]
fn a_shared_command_runs_after_the_steps_of_all_its_contracts() {
    let world = World::with(&[
        IGNORED[0],
        ("all.sh", "if grep -r bad out; then exit 1; fi"),
    ]);
    spoiling_either_is_caught(&world, |id| {
        // `b` takes its time, if `all.sh` would then get ahead of it.
        let steps = if id == "b" {
            "for _ in {1..99}; do env true; done;"
        } else {
            ""
        };
        [
            format!("{steps} mkdir -p out; cp {id}.txt out/"),
            "sh all.sh".to_owned(),
        ]
    });
}

#[test]
fn verify_blames_only_the_contract_for_which_a_shared_command_fails() {
    let world = World::with(&[
        IGNORED[0],
        ("a.txt", "ok"),
        ("b.txt", "bad"),
        ("c.txt", "ok"),
    ]);
    let holds = |id| unit(id).accept(&[&format!("cp {id}.txt out"), "grep -q ok out"]);
    world.plan("", &["a", "b", "c"].map(holds));
    let found = world.fanout("verify --json").exits(1).json();
    let failing = found["subjects"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["failures"][0].is_object());
    assert_eq!(
        failing.map(|subject| &subject["unit"]).collect::<Vec<_>>(),
        ["b"]
    );
}

#[test]
fn one_run_of_a_shared_step_serves_every_contract_that_reads_its_temp_file() {
    in_worlds(&["bubblewrap"], |world| {
        let lists = "echo >> $OUT/lists; ls > /tmp/listing";
        let reads = |id| unit(id).accept(&[lists, &format!("grep -q {id}.txt /tmp/listing")]);
        world.plan(
            "attempts = 1\ncheck_jobs = 1",
            &["a", "b", "c", "d"].map(reads),
        );
        world.fanout("run").exits(0).never_says("flaky");
        assert_eq!(
            world.sh("rm $OUT/lists; $FANOUT verify >&2; wc -l < $OUT/lists"),
            "1"
        );
    });
}

#[test]
fn a_shared_command_runs_once_where_the_steps_before_it_wrote_nothing() {
    in_worlds(EVERY_MODE, |world| {
        let holds = |id| {
            unit(id).accept(&[
                &format!("test ! -e {id}.old > /dev/null"),
                "echo >> $OUT/ran",
            ])
        };
        world.plan("", &["a", "b", "c"].map(holds));
        world.fanout("verify").exits(0);
        assert_eq!(world.read(world.out.join("ran")), "\n");
    });
}

#[test]
fn a_command_that_a_contract_repeats_runs_again() {
    let world = World::with(&[IGNORED[0], ("judge.sh", "grep -q ok out")]);
    let steps = [
        "echo ok > out",
        "sh judge.sh",
        "cp a.txt out",
        "sh judge.sh",
    ];
    world.plan("attempts = 1", &[unit("a").accept(&steps)]);
    world.fanout("run").exits(1).says("`sh judge.sh` exited 1");
}

#[test]
fn in_a_cargo_project_the_first_stage_a_runs_alone() {
    let world = World::with(&[("Cargo.toml", "")]);
    let builds = |id: &str| {
        let script = format!(
            "if mkdir $OUT/first; then
                for id in a b c; do until [ -e $OUT/$id ]; do sleep 0.02; done; done; touch $OUT/built
            elif [ ! -e $OUT/built ]; then echo {id} >> $OUT/too-early; fi"
        );
        unit(id)
            .also(&format!("touch $OUT/{id}"))
            .accept(&[&script])
    };
    world.plan("jobs = 3", &["a", "b", "c"].map(builds));
    world.fanout("run").exits(0);
    assert!(!world.out.join("too-early").exists());
}
