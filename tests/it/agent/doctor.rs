use crate::agent::workers::install;
use crate::world::{World, unit};

#[test]
fn with_no_agent_each_is_listed_with_its_mend() {
    let output = World::bare_ground().fanout("doctor").exits(2);
    output
        .says("ok     git")
        .says("note   repository")
        .says("npm install -g opencode-ai")
        .says("no coding CLI works");
}

#[test]
fn one_working_cli_is_enough_unless_the_plan_needs_another() {
    let world = World::new();
    install(&world, "codex", "echo codex-cli 0.1.0");
    install(&world, "gemini", "echo 'node is too old' >&2; exit 1");
    world
        .fanout("doctor")
        .exits(0)
        .says("0.1.0 at")
        .says("fanout is tested with")
        .says("node is too old");

    world.plan("worker = 'gemini'", &[unit("a")]);
    world.fanout("doctor").exits(2).says("FAULT  gemini");

    world.plan(
        "worker = 'codex'\nreviewer = 'human'\n[limits]\ncost_usd = 5",
        &[unit("a")],
    );
    world
        .fanout("check")
        .exits(0)
        .says("agent `codex` reports no cost")
        .never_says("gemini");
    world
        .fanout("doctor")
        .exits(2)
        .says("FAULT  codex")
        .says("prices");
}

#[test]
fn a_plan_of_commands_needs_no_cli_but_must_be_valid() {
    let world = World::new();
    world.plan("", &[unit("a")]);
    world.fanout("doctor").exits(0).never_says("FAULT");

    world.plan("jbos = 2", &[unit("a")]);
    world
        .fanout("doctor")
        .exits(2)
        .says("FAULT  plan")
        .says("jbos");
}
