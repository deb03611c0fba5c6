use crate::world::World;

#[test]
fn the_starter_is_valid_once_the_template_is_filled_in() {
    let world = World::with(&[("Makefile", "test:\n\ttrue\n"), ("src/a.txt", "a\n")]);
    world
        .fanout("-C src init")
        .exits(0)
        .says("wrote ../plan.toml")
        .says("`make test`");
    world.fanout("check").exits(2).says("copy the template");

    let template = world.read("contracts/TEMPLATE.md");
    world.write("contracts/first.md", &template);
    world.fanout("check").exits(2).says("The plan has 5 errors");
    let filled = template
        .replace("<the result, in a sentence or two>", "It says b.")
        .replace("<a file or directory, or \"none\">", "none")
        .replace("<a file, directory or glob>", "src/a.txt")
        .replace("<a path, a rule in words, or \"none\">", "Makefile")
        .replace("<a command that exits 0>", "grep -q b src/a.txt");
    world.write("contracts/first.md", filled);
    world
        .fanout("check")
        .exits(0)
        .says("1 contract, 1 unit")
        .says("make test")
        .never_says("warning");

    assert!(
        world.status()["plan"]
            .as_str()
            .unwrap()
            .starts_with("work-20")
    );

    // Each setting that the starter offers in a comment is a real one.
    world.write("AGENTS.md", "Rules\n");
    world.sh(r"sed -E 's/^# ([a-z_]+ +=|\[)/\1/' plan.toml > all.toml");
    assert!(world.read("all.toml").contains("\ncost_usd"));
    world.fanout("check all.toml").exits(0);
}

#[test]
fn the_skill_is_where_claude_code_and_codex_look() {
    let world = World::new();
    world.fanout("init").exits(0);
    let skill = world.read(".claude/skills/fanout/SKILL.md");
    assert_eq!(world.read(".agents/skills/fanout/SKILL.md"), skill);
    let matter: serde_json::Value =
        serde_saphyr::from_str(skill.split("---\n").nth(1).unwrap()).unwrap();
    assert_eq!(matter["name"], "fanout");
    assert!(matter["description"].as_str().unwrap().len() <= 1024);
    assert!(skill.contains("`contracts/TEMPLATE.md`"));
}

#[test]
fn nothing_is_overwritten() {
    let world = World::with(&[
        ("plan.toml", "mine"),
        (".claude/skills/fanout/SKILL.md", "mine"),
    ]);
    world.sh(
        "mkdir -p .agents/skills/fanout && ln -s ../../../elsewhere .agents/skills/fanout/SKILL.md",
    );
    world
        .fanout("init")
        .exits(0)
        .says("kept  plan.toml")
        .says("wrote contracts/TEMPLATE.md");
    assert_eq!(
        world.sh("git diff --name-only; ls"),
        world.sh("printf '%s\\n' README.md contracts plan.toml | sort")
    );
    world.fanout("init").exits(0).never_says("wrote");
}

#[test]
fn a_projects_own_contracts_folder_is_left_alone() {
    let world = World::with(&[("contracts/Token.sol", ""), ("contracts/AUDIT.md", "")]);
    world
        .fanout("init")
        .exits(0)
        .says("wrote fanout-contracts/TEMPLATE.md");
    assert!(
        world
            .read("plan.toml")
            .contains("\"fanout-contracts/*.md\"")
    );
    world.fanout("init").exits(0).never_says("wrote");
}

#[test]
fn the_test_command_is_taken_only_where_it_is_plain() {
    let package = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
    let cases: [(&[(&str, &str)], &str); 6] = [
        (&[("Cargo.toml", "")], "cargo test --workspace"),
        (
            &[package, ("pnpm-lock.yaml", "")],
            "pnpm install --frozen-lockfile; pnpm test",
        ),
        (
            &[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")],
            "uv sync --frozen; uv run --frozen pytest",
        ),
        (
            &[
                package,
                ("package-lock.json", ""),
                ("Makefile", "test: build\n"),
            ],
            "npm ci; make test",
        ),
        (&[package, ("go.mod", "")], ""),
        (
            &[(
                "package.json",
                r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
            )],
            "",
        ),
    ];
    for (files, expected) in cases {
        let world = World::with(files);
        world.fanout("init").exits(0);
        let plan: toml::Table = world.read("plan.toml").parse().unwrap();
        let commands: Vec<_> = ["setup", "checks"]
            .iter()
            .filter_map(|key| plan.get(*key)?[0].as_str())
            .collect();
        assert_eq!(commands.join("; "), expected);
    }
}

#[test]
fn it_needs_a_repository_but_no_commit() {
    let world = World::bare_ground();
    world.fanout("init").exits(2).says("git repository");
    assert_eq!(world.sh("ls -A"), "");
    world.sh("git init -q");
    world
        .fanout("init")
        .exits(0)
        .says("Put yours under `checks`");
}

#[test]
fn the_schema_is_printed_anywhere() {
    assert_eq!(
        World::bare_ground().fanout("schema").exits(0).stdout,
        include_str!("../../../docs/plan.schema.json")
    );
}
