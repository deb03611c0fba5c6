//! Correct units that get in each other's way all land, and few are paid for twice.

use crate::world::{Unit, World, unit};

/// Units that run `script` with their id in `$ID`. All have started before any ends.
fn together(ids: &[&str], script: &str) -> Vec<Unit> {
    let all = ids.join(" ");
    let meet = format!("touch $OUT/$ID; for other in {all}; do await $other; done");
    ids.iter()
        .map(|id| unit(id).also(&format!("ID={id}; {script}; {meet}")))
        .collect()
}

fn workers(world: &World) -> usize {
    world.read(world.out.join("runs")).lines().count()
}

const IN_ORDER: &str = "shared = 'list'\nattempts = 1\njobs = 8\n[merge]\norder = 'plan'";

#[test]
fn additions_to_a_shared_file_merge_with_no_new_worker() {
    let cases = [
        ("top\n", "echo $ID >> list", "top\na\nb\nc\n"),
        (
            "top\r\n",
            r"printf '%s\r\n' $ID >> list",
            "top\r\na\r\nb\r\nc\r\n",
        ),
        ("top", r"printf '\n%s' $ID >> list", "top\na\nb\nc"),
        (
            "",
            r"printf '%s {\n}\n' $ID >> list",
            "a {\n}\nb {\n}\nc {\n}\n",
        ),
        (
            "a\nb\nc\n",
            "sed -i.bak s/$ID/$ID$ID/ list; rm list.bak",
            "aa\nbb\ncc\n",
        ),
    ];
    for (before, script, after) in cases {
        let world = World::with(&[("list", before)]);
        world.plan(IN_ORDER, &together(&["a", "b", "c"], script));
        world.fanout("run").exits(0);
        world.sh("git merge -q fanout/plan");
        assert_eq!((world.read("list").as_str(), workers(&world)), (after, 3));
    }
}

#[test]
fn the_loser_of_a_conflict_is_redone_on_top_of_the_winner_at_no_cost() {
    let append = "echo $ID >> list";
    let cases = [
        ("", "top ", "printf $ID >> list", "top ab"),
        ("", "\0\n", append, "\0\na\nb\n"),
        ("list -merge", "top\n", append, "top\na\nb\n"),
        (
            "",
            "top\n",
            "grep -q New list || echo New >> list; echo $ID >> list",
            "top\nNew\na\nb\n",
        ),
    ];
    for (attributes, before, script, after) in cases {
        let world = World::with(&[("list", before), (".gitattributes", attributes)]);
        world.plan(IN_ORDER, &together(&["a", "b"], script));
        world.fanout("run").exits(0);
        world.sh("git merge -q fanout/plan");
        assert_eq!(world.read("list"), after);
        assert_eq!((world.runs("a"), world.runs("b")), (1, 2));
        assert_eq!(world.unit("b")["attempts"], 1);
    }
}

#[test]
fn the_gate_judges_merged_additions() {
    let world = World::with(&[("list", "")]);
    world.plan(
        &format!("checks = 'sort -c list'\n{IN_ORDER}"),
        &together(&["b", "a"], "echo $ID >> list; sort -o list list"),
    );
    world.fanout("run").exits(0);
    assert_eq!(world.on_target("list"), "a\nb");
    assert_eq!((world.runs("a"), world.runs("b")), (2, 1));
}

#[test]
fn units_that_clash_only_at_the_gate_take_turns_and_lose_no_attempt() {
    let world = World::with(&[("steps/1_first", "")]);
    let ids = ["a", "b", "c", "d"];
    world.plan(
        "shared = 'steps/'\nattempts = 1\njobs = 4\nchecks = 'test -z \"$(ls steps | cut -c1 | uniq -d)\"'",
        &together(&ids, "touch steps/$(($(ls steps | wc -l) + 1))_$ID"),
    );
    world.fanout("run").exits(0);
    assert_eq!(workers(&world), 2 * ids.len() - 1);
    assert!(ids.iter().all(|id| world.unit(id)["attempts"] == 1));
}

#[test]
fn breaking_a_contract_that_landed_meanwhile_is_a_clash() {
    let world = World::new();
    let mut units = together(&["a", "b"], "test $ID = a -o -e a.txt || echo tab >> b.txt");
    units[0] = units[0]
        .clone()
        .accept(&["test -e a.txt", "! grep -q tab *.txt"]);
    world.plan(IN_ORDER, &units);
    world.fanout("run").exits(0);
    assert_eq!(
        (world.on_target("b.txt").as_str(), world.runs("b")),
        ("b", 2)
    );
}

#[test]
fn a_change_that_fails_the_gate_by_itself_costs_its_attempt() {
    let world = World::new();
    world.plan(
        &format!("checks = 'test ! -e b.txt'\n{IN_ORDER}"),
        &together(&["a", "b"], "true"),
    );
    world.fanout("run").exits(1);
    assert_eq!(
        (world.states().as_str(), world.runs("b")),
        ("a:merged b:rejected", 1)
    );
}
