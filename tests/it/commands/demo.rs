use crate::world::World;

#[test]
fn the_demo_lands_eight_units_and_redoes_one() {
    let world = World::bare_ground();
    world.fanout("demo .").exits(0).says("No model is involved");
    let status = world.status();
    let units = status["units"].as_array().unwrap();
    assert_eq!(
        units
            .iter()
            .filter(|unit| unit["state"] == "merged")
            .count(),
        8
    );
    let redone: Vec<_> = units
        .iter()
        .filter(|unit| unit["attempts"] != 1)
        .map(|unit| &unit["id"])
        .collect();
    assert_eq!(redone, ["convert-export"]);
    assert_eq!(
        world.sh("git status --porcelain; git rev-list --count main..fanout/logging"),
        "8"
    );
    world.sh("git switch -q fanout/logging && sh test/run.sh && sh test/lint.sh");
}

#[test]
fn the_demo_overwrites_nothing() {
    let world = World::new();
    world.fanout("demo .").exits(2).says("is not empty");
    assert_eq!(world.read("README.md"), "A project\n");
}
