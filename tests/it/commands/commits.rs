//! The messages of the commits that land.

use super::standalone::contract;
use crate::world::{World, unit};

const LONG_GOAL: &str = "Every caller of the configuration loader reports unreadable files through diagnostics. \
                         Nothing else changes, and the old helper is gone from the source tree";

fn message_of(settings: &str, git_config: &str, contract: &str) -> String {
    let world = World::new();
    world.sh(git_config);
    world.plan(settings, &[unit("a")]);
    world.write("a.md", contract);
    world.fanout("run a.md").exits(0);
    world.sh("git log -1 --format=%B fanout/a")
}

#[test]
fn the_subject_is_the_title_and_git_says_whether_to_sign_off() {
    let titled = format!("# Add the letter\n{}", contract("a"));
    let message = message_of("", "git config format.signOff true", &titled);
    assert!(
        message.starts_with("Add the letter\n\nGoal: Do a.\n\nFanout-Plan"),
        "{message}"
    );
    assert!(
        message.ends_with("\nSigned-off-by: Test <test@example.invalid>"),
        "{message}"
    );
}

#[test]
fn a_long_subject_ends_at_a_word_and_the_body_is_wrapped() {
    let message = message_of(
        "[commit]\nsubject = 'refactor({{id}}): {{goal}}'\nsign_off = false",
        "git config format.signOff true",
        &contract("a").replace("Do a", LONG_GOAL),
    );
    assert_eq!(
        message.lines().next(),
        Some("refactor(a): every caller of the configuration loader reports…")
    );
    assert!(
        message.lines().all(|line| line.chars().count() <= 72),
        "{message}"
    );
    assert!(message.replace('\n', " ").contains(LONG_GOAL) && !message.contains("Signed"));
}

#[test]
fn an_unknown_placeholder_is_refused() {
    let world = World::new();
    world.plan("[commit]\nsubject = 'fix: {{gaol}}'", &[unit("a")]);
    world
        .fanout("check")
        .exits(2)
        .says("`{{gaol}}` is not a placeholder");
}
