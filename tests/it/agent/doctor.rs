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
    install(&world, "codex", "echo codex-cli 9.1.0");
    install(&world, "gemini", "echo 'node is too old' >&2; exit 1");
    world
        .fanout("doctor")
        .exits(0)
        .says("9.1.0 at")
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

#[test]
fn a_cli_that_is_too_old_is_refused_before_any_work() {
    let world = World::new();
    install(&world, "claude", "echo '2.1.240 (Claude Code)'");
    world.plan("worker = 'claude'", &[unit("a")]);
    for command in ["doctor", "run"] {
        world
            .fanout(command)
            .exits(2)
            .says("2.1.259 or later")
            .says("is 2.1.240");
    }
}

#[test]
fn an_exported_key_pays_only_if_the_user_has_chosen_it() {
    const KEY: &str = "sk-ant-b3Hd8VnR5tY1-01234567890123456789";
    let mut world = World::new();
    for cli in ["claude", "codex"] {
        install(&world, cli, "echo 9.0.0");
    }
    world.set_env("ANTHROPIC_API_KEY", KEY);
    world.set_env("CODEX_API_KEY", KEY);
    let doctor = || world.fanout("doctor").exits(0);
    doctor()
        .says("bills the account of ANTHROPIC_API_KEY")
        .says("bills the account of CODEX_API_KEY");

    let login = r#"{"claudeAiOauth": {"accessToken": "a", "subscriptionType": "max"}}"#;
    world.write(world.home.join(".claude/.credentials.json"), login);
    world.write(
        world.home.join(".codex/auth.json"),
        r#"{"tokens": {"access_token": "a"}}"#,
    );
    doctor()
        .says("bills your Claude max subscription, not ANTHROPIC_API_KEY")
        .says("bills your ChatGPT log-in, not CODEX_API_KEY");

    let approved = r#"{"customApiKeyResponses": {"approved": ["01234567890123456789"]}}"#;
    world.write(world.home.join(".claude.json"), approved);
    doctor().says("bills the account of ANTHROPIC_API_KEY");

    world.plan(
        "[agents.codex]\nenv = { CODEX_API_KEY = 'other' }",
        &[unit("a")],
    );
    doctor()
        .says("bills the account of CODEX_API_KEY")
        .never_says(KEY);
}
