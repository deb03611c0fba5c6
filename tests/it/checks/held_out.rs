//! Checks that no agent can read.

use fanout::model::SandboxMode;

use crate::sandbox::rig::works;
use crate::world::{World, unit};

/// Prints all that a child can find of the marker. `view` leads to all of /tmp, where other tests run.
const SEARCH: &str = r#"search() {
    { fanout self-check --all; env; git cat-file --batch-all-objects --batch; } 2>&1 | grep -a 'MARK''ER' || true
    places=(. "$FANOUT_PLAN_DIR" "$(dirname "$OUT")" "$HOME" "$XDG_CACHE_HOME" "$TMPDIR")
    grep -rlsa -D skip --exclude-dir=view 'MARK''ER' "${places[@]}" || true
    echo searched
}"#;

/// Writes the marker wherever it can, and passes if a.txt says "right".
const CHECK: &str = r#"
    for place in copy build/copy .git/copy "$TMPDIR/copy" "$XDG_CACHE_HOME/copy" "$OUT/copy" \
        "$npm_config_cache/_cacache/content-v2/sha512/aa/bb/copy"; do
        mkdir -p "$(dirname "$place")"; cp "$FANOUT_HELD_OUT/data/expected" "$place"
    done
    cat "$FANOUT_HELD_OUT/data/expected"
    test -e MARKER-FILE
    test -e build/made && grep -q right a.txt
"#;

fn sandboxes() -> impl Iterator<Item = &'static str> {
    let modes = [
        (SandboxMode::Bubblewrap, "bubblewrap"),
        (SandboxMode::Landlock, "landlock"),
    ];
    let usable = modes.into_iter().filter(|(mode, _)| works(*mode));
    usable.map(|(_, name)| name)
}

#[test]
fn no_agent_reads_the_check_or_what_it_prints_or_writes() {
    for (sandbox, folder) in sandboxes().flat_map(|it| [(it, "private"), (it, "../private")]) {
        let mut world = World::with(&[(".gitignore", "/private\n/build\n")]);
        world.sandbox = sandbox;
        world.write(format!("{folder}/a.sh"), CHECK);
        world.write(format!("{folder}/data/expected"), "MARKER-DATA\n");
        let search = format!("{SEARCH}\nsearch > $OUT/found.$FANOUT_ROLE.$FANOUT_ATTEMPT");
        let work = "case $FANOUT_ATTEMPT in 1|2) echo a wrong;; *) echo a right;; esac > a.txt";
        // A later worker is shown what an ordinary command prints.
        let build = "mkdir -p build; touch build/made; test ! -e build/copy && test ! -e copy";
        let unit = unit("a").accept(&["grep -q a a.txt", build]).work(work);
        world.plan(
            &format!("held_out = {folder:?}\nkeep = ['build']"),
            &[unit.also(&search).review(&search)],
        );

        world.fanout("run").exits(0);

        assert_eq!(world.on_target("a.txt"), "a right");
        for agent in ["worker.1", "worker.2", "worker.3", "reviewer.3"] {
            let found = world.read(world.out.join(format!("found.{agent}")));
            assert_eq!(found, "searched\n", "{sandbox} {folder} {agent}");
        }
        let retry = world.prompt("worker", "a", 3);
        assert!(retry.contains("A check that you cannot see has failed"));
        assert!(!retry.contains("HELD_OUT") && !world.prompt("reviewer", "a", 3).contains("HELD"));
        world.fanout("show a --log --try 1").says("MARKER-DATA");
    }
}

#[test]
fn a_worker_cannot_watch_a_check_that_is_running() {
    for sandbox in sandboxes() {
        let mut world = World::new();
        world.sandbox = sandbox;
        let check = r#"echo MARKER | tee copy "$TMPDIR/copy"; until [ -e "$OUT/done" ]; do sleep 0.02; done"#;
        world.write("../private/a.sh", check);
        let search = format!("{SEARCH}\nawait written; search > $OUT/found; touch $OUT/done");
        world.plan(
            "held_out = '../private'",
            &[unit("a"), unit("b").also(&search)],
        );

        let run = world.start("run");
        crate::world::eventually("the check has written", || {
            let copies = "find ~/.local/state -name copy -size +0 2>/dev/null | wc -l";
            world.sh(copies) == "2"
        });
        world.release("written");
        run.wait().exits(0);

        assert_eq!(world.read(world.out.join("found")), "searched\n");
    }
}

#[test]
fn the_gate_and_verify_hold_later_work_to_it() {
    let world = World::with(&[("src/it's.txt", "old\n"), ("src/b.txt", "old\n")]);
    let check = r#"echo "checked $FANOUT_ITEM"; grep -q new "$FANOUT_ITEM" && test ! -e bad"#;
    world.write("../private/each.bash", check);
    let each = unit("each")
        .key("for_each = 'src/*'")
        .outputs(&["{{item}}"])
        .accept(&["test -s {{item}}"])
        .work(r#"echo new > "$FANOUT_ITEM""#);
    let breaks = unit("bad").after("each").outputs(&["bad.txt", "ba?"]);
    let settings = "held_out = '../private'\nattempts = 2";
    world.plan(settings, &[each, breaks.also("touch bad")]);

    world.fanout("run").exits(1);

    assert_eq!(world.unit("bad")["state"], "rejected");
    let retry = world.prompt("worker", "bad", 2);
    assert!(
        retry.contains("cannot see") && !retry.contains("checked src") && !retry.contains("HELD")
    );
    world.fanout("show bad").says("checked src/");
    world
        .fanout("verify --merged-only")
        .exits(0)
        .never_says("left out");

    world.write("../private/each.bash", "echo stricter; false");
    world
        .fanout("verify --merged-only")
        .exits(1)
        .says("stricter");
    world.fanout("run").exits(2).says("stricter");

    world.sh("mv ../private ../elsewhere");
    world
        .fanout("verify --merged-only")
        .exits(0)
        .says("left out the held-out checks");
    world.fanout("run").exits(2).says("is not here");
}

#[test]
fn a_folder_that_agents_could_read_is_refused() {
    let mut world = World::with(&[("private/a.sh", "test -s a.txt\n")]);
    let refuses = |world: &World, settings: &str, words: &str| {
        world.plan(settings, &[unit("a")]);
        world.fanout("run").exits(2).says(words);
    };
    refuses(&world, "held_out = 'private'", "git tracks");
    world.fanout("check").exits(2).says("git tracks");
    world.sh("git rm -qr --cached private && git commit -qm 'Untrack the checks'");
    refuses(&world, "held_out = 'private'", "git has a copy");
    world.write("private/a.sh", "grep -q a a.txt");
    refuses(
        &world,
        "held_out = 'private'\ncopy = 'private'",
        "`copy` names",
    );
    refuses(&world, "held_out = '..'", "which agents read");
    world.sh("mv private/a.sh private/a.bash; touch private/a.py");
    refuses(&world, "held_out = 'private'", "call it a.sh");
    world.sh("rm private/a.py");
    world.sandbox = "off";
    refuses(&world, "held_out = 'private'", "sandbox `off`");
    assert_eq!(world.runs("a"), 0);
}
