//! Everything in `examples/` runs as its README says.

use crate::world::World;

fn example(name: &str) -> World {
    let mut world = World::bare_ground();
    world.set_env(
        "EXAMPLE",
        format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR")),
    );
    world.sh(r#"cp -R "$EXAMPLE"/. . && git init -q && git add -A && git commit -qm start"#);
    world.fanout("check").exits(0).never_says("warning");
    world
}

#[test]
fn migration() {
    let world = example("migration");
    world.fanout("run").exits(0);
    world.fanout("verify").exits(0).says("4 commits audited");
    let converted = world.sh("git show fanout/ini-to-toml:services/billing/api.toml");
    assert_eq!(
        converted,
        "# Takes payments.\n[server]\nhost = \"billing.internal\"\nport = 8080"
    );
}

#[test]
fn refactor() {
    let world = example("refactor");
    world.fanout("run").exits(0);
    world
        .fanout("verify")
        .exits(0)
        .says("superseded, so its commands did not run: add-shim");
    assert_eq!(
        world.sh("git show fanout/rename-fetch:lib.sh"),
        r#"http_get() { echo "GET $1"; }"#
    );
}

#[test]
fn rerun() {
    let world = example("rerun");
    world.fanout("run").exits(1);
    assert_eq!(world.states(), "announce:blocked move-port:rejected");
    world
        .fanout("show move-port")
        .exits(0)
        .says("client.conf is outside Outputs");
    let contract = world.read("contracts/move-port.md");
    world.write(
        "contracts/move-port.md",
        contract.replace("## Outputs\n", "## Outputs\n- `client.conf`\n"),
    );
    world.fanout("rerun move-port").exits(0);
    assert_eq!(world.states(), "announce:merged move-port:merged");
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    let page = include_str!("../../../docs/tutorial.md");
    let blocks = |language: &str| -> Vec<&str> {
        let fence = format!("```{language}\n");
        let rests = page.split(&fence).skip(1);
        rests
            .map(|rest| rest.split("```").next().unwrap())
            .collect()
    };
    let world = World::bare_ground();
    world.write("../tutorial.sh", blocks("sh").concat());

    let printed = world.sh(r#"PATH="$(dirname "$FANOUT"):$PATH" bash ../tutorial.sh 2>&1"#);

    let mut rest = printed.as_str();
    for shown in blocks("text") {
        let Some((_, after)) = rest.split_once(shown.trim()) else {
            panic!("it did not print\n{shown}\nin\n{printed}");
        };
        rest = after;
    }
    assert_eq!(rest, "");
}
