//! `fanout eval` and `fanout lessons`. `tests/agents` checks what the real CLIs find under a variant.

use std::os::unix::fs::PermissionsExt;

use fanout::model::SandboxMode;
use serde_json::{Value, json};

use crate::sandbox::rig::works;
use crate::world::{Unit, World, unit};

/// A variant whose worker is the scripted one, with `$LAZY` set.
const LAZY: &str = r#"
[variants]
careful = {}
lazy = { worker = "lazy" }
[agents.lazy]
command = '. "$OUT/agent.sh"'
env = { LAZY = "1" }
"#;

/// Units that the lazy worker gets wrong.
fn units(count: usize) -> Vec<Unit> {
    let spoil = r#"if [ -n "$LAZY" ]; then echo '<script>' > "$FANOUT_UNIT.txt"; fi"#;
    (1..=count)
        .map(|n| unit(&format!("u{n}")).also(spoil))
        .collect()
}

fn passes(found: &Value) -> String {
    let variants = found["variants"].as_array().unwrap().iter();
    let each = variants.map(|it| {
        format!(
            "{} {}/{}",
            it["name"].as_str().unwrap(),
            it["passed"],
            it["trials"]
        )
    });
    each.collect::<Vec<_>>().join(", ")
}

fn all_runs(world: &World) -> usize {
    world.read(world.out.join("runs")).lines().count()
}

#[test]
fn it_finds_the_better_variant_and_merges_nothing() {
    let world = World::new();
    world.plan(LAZY, &units(5));
    let branches = world.sh("git for-each-ref refs/heads");

    world
        .fanout("eval --trials 2 --dry-run")
        .exits(0)
        .says("5 units × 2 variants × 2 trials = 20 trials");
    world
        .fanout("eval --fail-if-worse nobody")
        .exits(2)
        .says("careful, lazy");
    assert_eq!(all_runs(&world), 0);
    let found = world
        .fanout("eval --trials 2 --json --html out/page.html")
        .exits(0)
        .json();

    assert_eq!(passes(&found), "careful 10/10, lazy 0/10");
    assert_eq!(found["variants"][0]["units_always_passed"], 5);
    assert_eq!(found["variants"][0]["cost_usd"], Value::Null);
    let comparison = &found["comparisons"][0];
    assert_eq!(
        (&comparison["better"], &comparison["difference"]),
        (&json!("careful"), &json!(1.0))
    );
    assert_eq!(world.sh("git for-each-ref refs/heads"), branches);
    assert!(!world.states().contains("merged"));
    let page = world.read("out/page.html");
    assert!(
        page.contains("<svg")
            && page.contains("<ins>+&lt;script&gt;</ins>")
            && !page.contains("<script")
    );

    world
        .fanout("eval --trials 2 --fail-if-worse lazy")
        .exits(1)
        .says("lazy is worse than careful");
    world
        .fanout("eval --trials 2 --fail-if-worse careful --than lazy")
        .exits(0)
        .says("careful is better");
    assert_eq!(all_runs(&world), 20);
}

#[test]
fn many_trials_of_one_unit_decide_nothing() {
    let world = World::new();
    world.plan(LAZY, &units(1));
    world
        .fanout("eval --trials 8 --fail-if-worse lazy")
        .exits(0)
        .says("Cannot tell; about 4 units would");
}

#[test]
fn it_pays_only_for_trials_that_are_new() {
    let world = World::new();
    world.plan(
        &format!("jobs = 1\n{LAZY}"),
        &[unit("a").also("echo $FANOUT_TRIAL$LAZY >> $OUT/order")],
    );
    world.fanout("eval --trials 2").exits(0);
    world.fanout("eval").exits(0).says("has finished 4 of them");
    assert_eq!(world.sh("echo $(cat $OUT/order)"), "1 11 21 2 3 31");

    world.write(
        "plan.toml",
        world
            .read("plan.toml")
            .replace("LAZY = \"1\"", "LAZY = \"2\""),
    );
    world.fanout("eval").exits(0);
    assert_eq!(all_runs(&world), 9);
    world
        .fanout("eval --fresh --trials 1 --variant lazy")
        .exits(0);
    assert_eq!(all_runs(&world), 10);
}

#[test]
fn a_larger_sample_holds_a_smaller_one() {
    let world = World::new();
    world.plan("", &units(9));
    for size in [2, 3, 5] {
        world
            .fanout(&format!("eval --trials 1 --sample {size}"))
            .exits(0);
        assert_eq!(all_runs(&world), size);
    }
}

#[test]
fn a_trial_that_is_killed_starts_afresh() {
    let world = World::with(&[("AGENTS.md", "Rules\n")]);
    let hangs = r#"test -z "$FANOUT_PREVIOUS"; if [ $FANOUT_TRIAL = 2 ]; then touch $OUT/hangs; await go; fi"#;
    world.plan(
        "jobs = 1\n[variants.bare]\nremove = 'AGENTS.md'",
        &[unit("a").also(hangs)],
    );

    let eval = world.start("eval");
    world.wait_for("hangs");
    world.fanout("eval").exits(2).says("another eval");
    eval.signal(rustix::process::Signal::KILL);
    eval.wait();
    world.write(
        world.out.join("worker.a.sh"),
        r#"test -z "$FANOUT_PREVIOUS"; echo a > a.txt"#,
    );

    assert_eq!(
        passes(&world.fanout("eval --json").exits(0).json()),
        "bare 3/3"
    );
    assert_eq!(all_runs(&world), 4);
}

#[test]
fn failures_that_are_all_alike_are_results() {
    let world = World::new();
    world.plan("jobs = 1", &[unit("a").work("exit 1")]);
    let found = world.fanout("eval --trials 30 --json").exits(0).json();
    assert_eq!(passes(&found), "plan 0/30");
}

#[test]
fn stage_a_and_review_are_counted_apart() {
    let world = World::new();
    world.write("../private/a.sh", "! grep -q 1 a.txt");
    let unit = unit("a")
        .also("echo $FANOUT_TRIAL >> a.txt")
        .review("! grep -q 2 a.txt");
    world.plan("held_out = '../private'", &[unit]);

    let found = world.fanout("eval --json").exits(0).json();

    let variant = &found["variants"][0];
    assert_eq!(passes(&found), "plan 1/3");
    assert_eq!(
        (&variant["stage_a"]["passed"], &variant["review"]["trials"]),
        (&json!(2), &json!(2))
    );
    assert_eq!(variant["units_always_passed"], 0);
}

#[test]
fn a_landed_unit_starts_with_its_dependencies_and_without_its_solution() {
    let world = World::new();
    let looks = "test -e a.txt; test ! -e b.txt; test -z \"$(git log --all --oneline -- b.txt)\"; echo b > b.txt";
    let units = [
        unit("a"),
        unit("b").after("a").work(looks),
        unit("c").after("b"),
    ];
    world.plan("", &units);
    world
        .fanout("eval --only c")
        .exits(2)
        .says("dependencies must land first");
    world
        .fanout("eval --trials 1")
        .exits(0)
        .says("left out b, c");
    world.fanout("run --only b").exits(0);
    let target = world.sh("git rev-parse fanout/plan");

    let found = world.fanout("eval --trials 1 --json").exits(0).json();

    assert_eq!(passes(&found), "plan 3/3");
    assert!(
        world
            .prompt("worker", "b", 1)
            .contains("a: Do a. It changed a.txt.")
    );
    assert_eq!(world.sh("git rev-parse fanout/plan"), target);
}

#[test]
fn a_variant_changes_what_the_worker_finds_and_nothing_else() {
    let modes = [
        (SandboxMode::Bubblewrap, "bubblewrap"),
        (SandboxMode::Landlock, "landlock"),
    ];
    for (_, sandbox) in modes.into_iter().filter(|(mode, _)| works(*mode)) {
        let mut world = World::with(&[
            ("AGENTS.md", "OLD-RULES\n"),
            ("plan.md", "PLANS-CONTEXT\n"),
            (".claude/skills/esm/SKILL.md", "THE-SKILL\n"),
            (".agents/skills/esm/SKILL.md", "THE-SKILL\n"),
        ]);
        world.sandbox = sandbox;
        world.write(
            world.home.join(".agents/skills/esm/SKILL.md"),
            "THE-SKILL\n",
        );
        world.write("../drafts/AGENTS.md", "NEW-RULES\n");
        world.write("extra.md", "VARIANTS-CONTEXT\n");
        let search = r#"{ cat AGENTS.md {.,~,"$FANOUT_PLAN_DIR"}/.{claude,agents}/skills/esm/SKILL.md || true
            git log --all -p; git status --short; } > $OUT/found 2>/dev/null"#;
        let review = "{ cat AGENTS.md $PROMPT; env; git log; pwd; } > $OUT/reviewed";
        let settings = "context = ['plan.md', 'AGENTS.md']\n[variants.secret-name]\ncontext = ['extra.md', 'AGENTS.md']\n\
            remove = ['.claude/skills/esm']\nreplace = { 'AGENTS.md' = '../drafts/AGENTS.md' }";
        world.plan(settings, &[unit("a").also(search).review(review)]);

        let found = world.fanout("eval --trials 1 --json").exits(0).json();

        assert_eq!(passes(&found), "secret-name 1/1");
        let seen = world.read(world.out.join("found")) + &world.prompt("worker", "a", 1);
        assert!(
            seen.starts_with("NEW-RULES") && seen.contains("VARIANTS-CONTEXT"),
            "{seen}"
        );
        for absent in ["THE-SKILL", "OLD-RULES", "`plan.md`"] {
            assert!(!seen.contains(absent), "{sandbox}: {absent} in {seen}");
        }
        let reviewed = world.read(world.out.join("reviewed"));
        assert!(reviewed.starts_with("OLD-RULES") && reviewed.contains("PLANS-CONTEXT"));
        for absent in ["secret-name", "NEW-RULES", "VARIANTS-CONTEXT", "SKILL.md"] {
            assert!(
                !reviewed.contains(absent),
                "{sandbox}: {absent} in {reviewed}"
            );
        }
        let [base, commit] =
            ["base", "commit"].map(|it| found["trials"][0]["change"][it].as_str().unwrap());
        assert_eq!(base, world.sh("git rev-parse HEAD"));
        assert_eq!(
            world.sh(&format!("git diff --name-only {base} {commit}")),
            "a.txt"
        );
    }
}

#[test]
fn a_variant_that_cannot_work_is_refused() {
    let world = World::with(&[("a.txt", "old\n")]);
    for (variant, words) in [
        ("remove = '.claude/skills/typo'", "no trial would find"),
        ("replace = { 'AGENTS.md' = 'lost.md' }", "does not exist"),
        ("remove = 'a.txt'", "a must change a.txt"),
        ("context = 'lost.md'", "`lost.md` does not exist"),
        ("worker = 'nobody'", "there is no agent `nobody`"),
        ("remove = '../x'", "error"),
    ] {
        world.plan(&format!("[variants.v]\n{variant}"), &[unit("a")]);
        world.fanout("eval").exits(2).says(words);
    }
    assert_eq!(all_runs(&world), 0);
}

/// Stands in for Claude Code. It loads the skill if there is one, and then spoils the unrelated units.
const CLAUDE: &str = r#"#!/bin/bash
if [ "$1" = --version ]; then echo 2.1.358; exit; fi
echo '{"type":"system","subtype":"init","session_id":"1"}'
if [ -e "$OUT/logged-out" ]; then
    echo '{"type":"result","is_error":true,"terminal_reason":"api_error","api_error_status":401,"result":"Log in"}'
    exit 1
fi
tokens=100
echo "$FANOUT_UNIT" > "$FANOUT_UNIT.txt"
if [ -e .claude/skills/esm ]; then
    echo '{"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","id":"t","name":"Skill","input":{"skill":"esm"}}]}}'
    echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t"}]}}'
    tokens=350
    if [ "$FANOUT_UNIT" != a ]; then echo spoiled > "$FANOUT_UNIT.txt"; fi
fi
echo '{"type":"result","is_error":false,"result":"Done","total_cost_usd":1,"modelUsage":{"m":{"inputTokens":'$tokens'}}}'
"#;

fn world_with_a_skill(settings: &str, units: &[Unit]) -> World {
    let world = World::with(&[(".claude/skills/esm/SKILL.md", "Use import.\n")]);
    let program = world.bin.join("claude");
    world.write(&program, CLAUDE);
    std::fs::set_permissions(program, std::fs::Permissions::from_mode(0o755)).unwrap();
    let variants = "[variants.with]\n[variants.without]\nremove = '.claude/skills/esm'";
    let free = "[agents.free]\ncommand = 'true'\nprices = { input = 0, output = 0 }";
    world.plan(
        &format!("worker = 'claude'\nreviewer = 'free'\n{settings}\n{variants}\n{free}"),
        units,
    );
    world
}

#[test]
fn a_skill_is_reported_on_related_and_unrelated_units() {
    let units = [vec![unit("a")], units(4)].concat();
    let world = world_with_a_skill("[eval]\nunrelated = 'u*'", &units);
    world
        .fanout("eval --trials 1")
        .exits(0)
        .says("esm under with: loaded in 1 of 1 trial; +250 worker tokens a trial against without.")
        .says("on unrelated units: loaded in 4 of 4 trials")
        .says("It does harm")
        .says("$5.00");
}

#[test]
fn the_provider_and_the_limits_pause_an_eval_and_fail_no_trial() {
    let world = world_with_a_skill("jobs = 1\n[limits]\ncost_usd = 2", &[unit("a")]);
    world.release("logged-out");
    let found = world.fanout("eval --json").exits(3).says("Log in").json();
    assert_eq!(passes(&found), "with 0/0, without 0/0");

    world.sh("rm $OUT/logged-out");
    for _ in 0..2 {
        let found = world.fanout("eval --json").exits(3).says("cost_usd").json();
        assert_eq!(
            (&found["unfinished"], &found["spent"]["cost_usd"]),
            (&json!(4), &json!(2.0))
        );
    }
}

#[test]
fn lessons_are_tried_as_a_variant_and_then_join_the_context() {
    let world = World::new();
    let lesson = |text| json!({"kind": "trap", "text": text, "recurs": true, "costly": true});
    let lessons = [lesson("Tabs are wrong."), lesson("Mind the gap.")];
    let verdict = json!({"verdict": "approve", "findings": [], "lessons": lessons});
    let needs_it = unit("b").work("if grep -q 'Mind the gap' $PROMPT; then echo b; fi > b.txt");
    world.plan(
        "jobs = 1",
        &[unit("a").review(&format!("echo '{verdict}'")), needs_it],
    );
    world.fanout("run --only a").exits(0);

    world
        .fanout("lessons")
        .exits(0)
        .says(" 2. Trap: Mind the gap.");
    world.fanout("lessons --add 3").exits(2).says("no lesson 3");
    world.fanout("lessons --add 2 --variant taught").exits(0);
    let found = world.fanout("eval --only b --json").exits(0).json();
    assert_eq!(passes(&found), "baseline 0/3, taught 3/3");

    world
        .fanout("lessons --add 2")
        .exits(0)
        .says("Added 1 lesson to plan.lessons.md");
    world
        .fanout("lessons --add 2")
        .exits(0)
        .says("Added 0 lessons");
    world.fanout("run").exits(0);
    assert!(!world.prompt("worker", "b", 1).contains("Tabs"));
}
