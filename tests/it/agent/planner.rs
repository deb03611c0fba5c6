//! `fanout plan`, with a script for a planner. tests/agents does the same with the real CLIs.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::world::{World, unit};

const PLAN: &str =
    "plan 'Write a greeting' --using plan.toml --agent planner --out plans/greet.toml";

fn contract(front: &str, input: &str) -> String {
    format!(
        "{front}## Goal\nGreet.\n## Inputs\n- {input}\n## Outputs\n- hello.txt\n## Forbidden Zones\n- tests/**\n\
         ## Acceptance Criteria\n- `touch \"$OUT/ran\"`\n"
    )
}

fn draft(id: &str, markdown: &str) -> Value {
    json!({"setup": ["touch \"$OUT/ran\""], "checks": ["echo '\"\n' > \"$OUT/ran\""], "contracts": [{"id": id, "markdown": markdown}]})
}

/// A planner that runs `script`, then gives each answer in turn and the last from then on.
fn planning(script: &str, answers: &[Value]) -> World {
    let world = World::new();
    world.plan(
        "[agents.planner]\ncommand = '. \"$OUT/planner.sh\"'",
        &[unit("a")],
    );
    for round in 1..=4 {
        world.write(
            world.out.join(format!("answer.{round}")),
            answers[round.min(answers.len()) - 1].to_string(),
        );
    }
    let count =
        "echo >> \"$OUT/rounds\"; n=$(grep -c '' \"$OUT/rounds\"); cat > \"$OUT/prompt.$n\"";
    world.write(
        world.out.join("planner.sh"),
        format!("{count}\n{script}\ncat \"$OUT/answer.$n\""),
    );
    world
}

fn told(world: &World, round: u32) -> String {
    world.read(world.out.join(format!("prompt.{round}")))
}

#[test]
fn errors_go_back_until_the_draft_is_valid_and_nothing_in_it_runs() {
    let ordered = "---\nfor_each: '*.md'\norder_by: touch \"$OUT/ran\"\n---\n";
    let ordered = contract(ordered, "README.md").replace("hello.txt", "{{item}}");
    let world = planning(
        "touch scribble || true",
        &[
            draft("../../escape", &contract("", "README.md")),
            draft("hello", &ordered.replace("*.md", "*.mdx")),
            draft("hello", &contract("", "READNE.md")),
            draft("hello", &ordered),
        ],
    );

    world
        .fanout(PLAN)
        .exits(0)
        .says("greet is valid")
        .says("fanout run plans/greet.toml");

    assert!(told(&world, 1).contains("Write a greeting"));
    assert!(told(&world, 2).contains("the id `../../escape`"));
    assert!(told(&world, 3).contains("`for_each` matches nothing"));
    assert!(
        told(&world, 4).contains("--> contracts/greet/hello.md:4"),
        "{}",
        told(&world, 4)
    );
    assert_eq!(
        world.sh("git status --porcelain -uall"),
        "?? plans/contracts/greet/hello.md\n?? plans/greet.toml"
    );
    assert!(!world.out.join("ran").exists());
    assert_eq!(world.sh("git worktree list | grep -c ''"), "1");
}

#[test]
fn a_draft_that_stays_invalid_is_kept_outside_the_repository() {
    let mut world = planning("", &[draft("hello", &contract("", "missing.txt"))]);
    world.set_env("TMPDIR", world.root.clone());

    let output = world
        .fanout(PLAN)
        .exits(1)
        .says("after 4 drafts")
        .says("missing.txt");

    let kept = output.stderr.split_once("is kept in ").unwrap().1.trim();
    assert!(
        world
            .read(format!("{kept}/contracts/greet/hello.md"))
            .contains("Greet.")
    );
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn nothing_is_overwritten_even_if_it_appears_meanwhile() {
    let wait = "touch \"$OUT/began\"; until [ -e \"$OUT/go\" ]; do sleep 0.02; done";
    let mut world = planning(wait, &[draft("hello", &contract("", "README.md"))]);
    world.set_env("TMPDIR", world.root.clone());
    world
        .fanout("plan 'Greet' --using plan.toml")
        .exits(2)
        .says("plan.toml exists already")
        .says("--out");
    assert_eq!(told(&world, 1), "");

    let running = world.start(PLAN);
    world.wait_for("began");
    world.write("plans/greet.toml", "mine");
    world.release("go");

    running
        .wait()
        .exits(1)
        .says("exists already")
        .says("is kept in");
    assert_eq!(world.read("plans/greet.toml"), "mine");
    assert!(!world.repo.join("plans/contracts").exists());
}

#[test]
fn a_starter_gets_contracts_and_stays_as_it_is() {
    let world = planning("", &[draft("hello", &contract("", "README.md"))]);
    world.sh("rm plan.toml");
    world.fanout("init").exits(0);
    let starter = world.read("plan.toml") + "[agents.planner]\ncommand = 'cat \"$OUT/answer.1\"'\n";
    world.write("plan.toml", &starter);

    world
        .fanout("plan Greet --agent planner")
        .exits(0)
        .says("which is unchanged")
        .says("setup = [");

    assert_eq!(world.read("plan.toml"), starter);
    assert!(world.read("contracts/hello.md").contains("Greet."));
    world.fanout("check").exits(0).says("hello");
    world
        .fanout("plan Greet --agent planner")
        .exits(2)
        .says("plan.toml exists already");
}

#[test]
fn ctrl_c_leaves_nothing_behind() {
    let world = planning("touch \"$OUT/began\"; sleep 600", &[json!({})]);
    let running = world.start(PLAN);
    world.wait_for("began");

    running.signal(Signal::INT);

    running.wait().exits(130);
    assert_eq!(
        world.sh("git status --porcelain; git worktree list | grep -c ''"),
        "1"
    );
}

#[test]
fn a_missing_agent_is_named_with_its_mend() {
    let world = World::new();
    world
        .fanout("plan 'Greet'")
        .exits(2)
        .says("no agent CLI is on PATH: claude, codex");
    world
        .fanout("plan 'Greet' --agent codex")
        .exits(2)
        .says("npm install -g @openai/codex");
    world.fanout("plan ' '").exits(2).says("the task is empty");
}

#[test]
fn task_files_in_another_form_reach_the_planner_whole() {
    let world = planning("", &[draft("hello", &contract("", "README.md"))]);
    world.write(
        "tasks.md",
        "\u{feff}- [ ] T001 Greet\r\n```\r\nhi\r\n```\r\n",
    );
    world.write(world.root.join("issue.txt"), "Be polite");
    let plan = "plan --using plan.toml --agent planner --out greet.toml --from tasks.md";

    world
        .fanout(&format!("{plan} missing.md"))
        .exits(2)
        .says("cannot use missing.md");
    assert!(!world.out.join("rounds").exists());
    world
        .fanout(&format!("{plan} ../issue.txt"))
        .exits(0)
        .says("greet is valid");

    let prompt = told(&world, 1);
    assert!(
        prompt.contains("````\n- [ ] T001 Greet\n```\nhi\n```\n````"),
        "{prompt}"
    );
    assert!(prompt.contains("Be polite"), "{prompt}");
    assert!(
        world
            .read("greet.toml")
            .contains("for: tasks.md ../issue.txt")
    );
}
