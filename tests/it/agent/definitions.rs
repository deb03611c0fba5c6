//! Agents that come from a CLI's definition file. `tests/agents` runs them on the real CLIs.

use crate::world::{World, unit};

const FILE: &str = ".claude/agents/mine.md";

/// Has the scripted worker and reviewer take their instructions from `file`.
fn define(world: &World, file: &str) {
    let mut plan = world.read("plan.toml");
    for table in ["[agents.script]\n", "[agents.judge]\n"] {
        plan = plan.replace(table, &format!("{table}file = {file:?}\n"));
    }
    world.write("plan.toml", plan);
}

#[test]
fn a_worker_cannot_change_a_definition() {
    let world = World::with(&[(
        FILE,
        "\u{feff}---\r\nname: mine\r\n---\r\nAS-AT-THE-BASE\r\n",
    )]);
    let rewrite = unit("a")
        .outputs(&["a.txt", FILE])
        .also(&format!("echo AS-REWRITTEN > {FILE}"));
    world.plan("", &[rewrite, unit("b").after("a")]);
    define(&world, FILE);

    world.fanout("run --only a").exits(0);
    world.write(FILE, "NOT-COMMITTED");
    world.fanout("run").exits(0).says("your copy differs");

    for role in ["worker", "reviewer"] {
        let prompt = world.prompt(role, "b", 1);
        assert!(prompt.contains("```\nAS-AT-THE-BASE\n```"), "{prompt}");
        assert!(!prompt.contains("AS-REWRITTEN") && !prompt.contains("NOT-COMMITTED"));
    }
}

#[test]
fn a_definition_may_be_a_link_or_lie_in_the_home_folder() {
    let world = World::with(&[("shared/mine.md", "BEHIND-A-LINK")]);
    world.sh(&format!(
        "mkdir -p .claude/agents && ln -s ../../shared/mine.md {FILE}"
    ));
    world.commit();
    let own = "developer_instructions = 'THE-USERS-OWN'";
    world.write(world.home.join(".codex/agents/own.toml"), own);

    for (file, words) in [
        (FILE, "BEHIND-A-LINK"),
        ("~/.codex/agents/own.toml", "THE-USERS-OWN"),
    ] {
        world.plan("", &[unit("a")]);
        define(&world, file);
        world.fanout("show a --prompt").exits(0).says(words);
    }
}

#[test]
fn check_names_what_is_not_loaded() {
    let definition =
        "---\nmodel: haiku\neffort: low\ntools: Read, WebFetch\nmcpServers: [x]\n---\nBe brief.";
    let world = World::with(&[(FILE, definition)]);
    let agents = format!(
        "[agents.one]\nfile = {FILE:?}\n[agents.other]\nfile = {FILE:?}\nkind = 'gemini'\n"
    );
    world.plan(&agents, &[unit("a")]);
    world
        .fanout("check")
        .exits(0)
        .says("not loaded from `.claude/agents/mine.md`: `mcpServers`")
        .says("`one` lists tools that fanout does not give: WebFetch")
        .says("`haiku` is a model of claude, so gemini uses its default")
        .says("`other` has an effort, but gemini has no such setting");

    world.plan("[agents.lost]\nfile = 'agents/lost.md'", &[unit("a")]);
    world
        .fanout("check")
        .exits(2)
        .says("needs `kind`")
        .says("`agents/lost.md` does not exist");
}
