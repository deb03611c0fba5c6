//! What a released fanout stored must open, whole, in every later one. The fixtures are never regenerated.

use crate::world::World;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/fixtures");

/// A run that paused with one unit in each state that outlasts a run.
fn stored(format: u32, with_journal: bool) -> World {
    let mut world = World::bare_ground();
    let fixtures = format!("{FIXTURES}/format-{format}");
    world.set_env("FIXTURES", &fixtures);
    world.sh(
        r#"git init -q; git fast-import --quiet < "$FIXTURES/repository.fast-export"; git reset -q --hard"#,
    );
    if with_journal {
        std::fs::create_dir_all(world.repo.join(".git/fanout/plans/plan")).unwrap();
        let journal =
            rusqlite::Connection::open(world.repo.join(".git/fanout/plans/plan/journal.db"))
                .unwrap();
        journal
            .execute_batch(&world.read(format!("{fixtures}/journal.sql")))
            .unwrap();
    }
    world
}

#[test]
fn a_journal_of_format_1_opens_and_its_run_goes_on() {
    let world = stored(1, true);
    let states = "each:items/one:merged each:items/two words:merged idle:unchanged bad:rejected next:blocked asks:reviewing approved:queued";
    assert_eq!(world.states(), states);
    assert_eq!(world.unit("bad")["attempts"], 2);
    assert_eq!(
        world.unit("bad")["reason"],
        "`grep -q bad bad.txt` exited 1"
    );
    world
        .fanout("status")
        .says("asks  waits for a person's review");
    world
        .fanout("show bad")
        .exits(0)
        .says("outside Outputs")
        .says("exited 1");
    world.fanout("show bad --diff").exits(0).says("+wrong");
    world.fanout("report --html ../report.html").exits(0);

    world.fanout("approve asks").exits(0);
    let started = world.fanout("run --json").exits(1).events("stage_started");
    assert_eq!(
        started,
        Vec::<serde_json::Value>::new(),
        "stored work was done again"
    );
    assert_eq!(
        world.states(),
        states
            .replace("reviewing", "merged")
            .replace("queued", "merged")
    );
}

#[test]
fn trailers_of_format_1_tell_what_is_merged() {
    let world = stored(1, false);
    assert!(
        world
            .states()
            .starts_with("each:items/one:merged each:items/two words:merged idle:pending")
    );
    world
        .fanout("verify --merged-only")
        .exits(0)
        .says("2 commits audited")
        .never_says("has changed since");
}

#[test]
fn a_journal_from_a_later_fanout_is_left_alone() {
    let world = stored(1, true);
    let journal =
        rusqlite::Connection::open(world.repo.join(".git/fanout/plans/plan/journal.db")).unwrap();
    journal.pragma_update(None, "user_version", 99).unwrap();
    world
        .fanout("run")
        .exits(2)
        .says("format 99")
        .says("upgrade fanout");
}

#[test]
fn format_2_keeps_reverts_questions_notes_and_scope_misses() {
    assert!(
        stored(2, false)
            .states()
            .starts_with("kept:merged gone:reverted")
    );
    let world = stored(2, true);
    assert_eq!(
        world.states(),
        "kept:merged gone:reverted asks:rejected strays:rejected next:blocked"
    );
    world
        .fanout("show gone")
        .says("taken off the target: Not wanted");
    world
        .fanout("show asks")
        .says("Question  Which port?")
        .says("Answered: Any");
    world.write(
        "plan.toml",
        format!("shared = 'extra'\n{}", world.read("plan.toml")),
    );
    let started = world.fanout("run --json").exits(1).events("stage_started");
    assert!(
        started.iter().all(|event| event["agent"] != "script"),
        "{started:?}"
    );
    assert_eq!(world.unit("strays")["state"], "merged");
}
