//! `fanout run FILE.md`.

use crate::world::{World, unit};

pub fn contract(id: &str) -> String {
    format!(
        "## Goal\nDo {id}.\n## Inputs\n- none\n## Outputs\n- `{id}.txt`\n## Forbidden Zones\n- none\n\
         ## Acceptance Criteria\n- `grep -q {id} {id}.txt`\n"
    )
}

#[test]
fn contracts_take_the_settings_of_the_plan_and_none_of_its_contracts() {
    let world = World::new();
    let units = [unit("fix"), unit("more").work("true"), unit("other")];
    world.plan("name = 'big'\nattempts = 1", &units);
    world.write("tasks/fix.md", contract("fix"));
    world.write("tasks/more.md", contract("more"));
    world
        .fanout("run tasks/fix.md tasks/more.md")
        .exits(1)
        .says("2 units for fanout/fix")
        .says("fanout rerun more --plan tasks/fix.md");
    assert_eq!(world.runs("other"), 0);

    world.write(world.out.join("worker.more.sh"), "echo more > more.txt");
    world.fanout("rerun more --plan tasks/fix.md").exits(0);
    world.fanout("show more").exits(0).says("merged");
    world.fanout("verify tasks/fix.md").exits(0).says("2 units");
    world
        .fanout("run plan.toml tasks/fix.md")
        .exits(2)
        .says("name one plan");
    world
        .fanout("run nope.md")
        .exits(2)
        .says("cannot read the contract");
}

#[test]
fn with_no_plan_a_contract_gets_what_init_would_write() {
    let world = World::with(&[("Makefile", "test:\n\ttrue\n")]);
    world.write("fix.md", contract("fix"));
    world.fanout("check fix.md").exits(0).says("make test");
    world.fanout("run fix.md").exits(2).says("none of claude");
    assert_eq!(world.sh("git status --porcelain"), "?? fix.md");
}
