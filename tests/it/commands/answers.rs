//! Questions, hints and scope misses, and what agents are told of them.

use crate::world::{World, unit};

const ASKS: &str =
    "grep -q 'port 99' $PROMPT || { echo 'NEEDS_CONTEXT: Which port?'; exit; }; echo a > a.txt";

#[test]
fn a_question_comes_first_and_its_answer_stays_with_the_unit() {
    let world = World::new();
    let asks = unit("a")
        .work(ASKS)
        .review("[ $FANOUT_ATTEMPT = 2 ] || { echo too early; exit 1; }");
    world.plan(
        "",
        &[unit("bad").work("true"), asks, unit("next").after("a")],
    );
    for command in ["run", "status", "report --markdown"] {
        let text = world
            .fanout(command)
            .says("Which port?")
            .says("fanout rerun a -m 'your answer'")
            .stdout;
        assert!(
            text.find("Questions").unwrap() < text.find("Rejected").unwrap(),
            "{text}"
        );
        assert!(
            !text[text.find("Questions").unwrap()..].contains("NEEDS"),
            "{text}"
        );
    }
    assert_eq!(world.unit("a")["question"], "Which port?");

    world.fanout("rerun a -m 'Use port 99'").exits(0);
    assert_eq!(world.states(), "bad:rejected a:merged next:merged");
    for role in ["worker", "reviewer"] {
        assert!(
            world
                .prompt(role, "a", 2)
                .contains("Asked: Which port?\nAnswered: Use port 99")
        );
    }
    world
        .fanout("show a")
        .says("Answered: Use port 99")
        .never_says("has changed since");
    world.fanout("rerun a");
    let again = world.prompt("worker", "a", 1);
    assert!(
        again.contains("port 99") && again.contains("It has merged once"),
        "{again}"
    );
}

#[test]
fn a_persons_rejection_costs_no_attempt_and_is_never_forgotten() {
    let world = World::new();
    world.plan("attempts = 1\nreviewer = 'human'", &[unit("a")]);
    for note in ["too long", "too short"] {
        world.fanout("run").exits(3);
        world
            .fanout(&format!("reject a -m '{note}'"))
            .exits(0)
            .says("a is pending");
    }
    world.fanout("run").exits(3);
    let prompt = world.prompt("worker", "a", 1);
    assert!(
        prompt.contains("back: too long") && prompt.contains("back: too short"),
        "{prompt}"
    );
}

#[test]
fn an_attempt_that_only_missed_its_scope_lands_once_that_is_allowed() {
    // The later attempt does not stray, and fails for it.
    let work =
        "[ $FANOUT_ATTEMPT = 2 ] && echo wrong > a.txt || { echo a > a.txt; echo x > extra; }";
    let strays = unit("a").work(work);
    let edits = [
        (
            "attempts = 2",
            strays.clone().outputs(&["a.txt", "extra"]),
            "rerun a",
        ),
        (
            "attempts = 2",
            strays.clone().outputs(&["a.txt", "extra"]),
            "run",
        ),
        ("attempts = 2\nshared = 'extra'", strays.clone(), "rerun a"),
    ];
    for (settings, edited, command) in edits {
        let world = World::new();
        world.plan("attempts = 2", &[strays.clone(), unit("b")]);
        world
            .fanout("run")
            .exits(1)
            .says("add this to the Outputs of a")
            .says("- `extra`");
        world.plan(settings, &[edited, unit("b")]);
        world.fanout(command).exits(0).says("approved");
        assert_eq!(
            (world.runs("a"), world.on_target("extra")),
            (2, "x".to_owned())
        );
    }
}

#[test]
fn a_worker_is_told_what_it_is_judged_by_and_every_earlier_failure() {
    let world = World::new();
    let b = unit("b").after("a").outputs(&["b.txt", "docs/**"]).work(
        "case $FANOUT_ATTEMPT in 1) touch b.txt stray;; 2) touch b.txt;; *) echo b > b.txt;; esac",
    );
    world.plan(
        "checks = 'test -e README.md'\nsetup = 'true'",
        &[unit("a"), b],
    );
    let preview = world.fanout("show a --prompt").exits(0).stdout;
    world.fanout("run").exits(0);
    assert_eq!(preview, world.prompt("worker", "a", 1));

    let prompt = world.prompt("worker", "b", 3);
    let (shared, own) = prompt.split_once("# The contract").unwrap();
    assert!(preview.starts_with(shared));
    for part in [
        "Must change:\n\n- `b.txt`",
        "May change:\n\n- `docs/**`",
        "test -e README.md",
        "setup commands have already run",
        "- a: Do a. It changed a.txt.",
        "- stray is outside Outputs",
        "$ grep -q b b.txt",
    ] {
        assert!(own.contains(part), "no {part:?} in {own}");
    }
    assert!(world.prompt("reviewer", "b", 3).contains("- `docs/**`"));
}

#[test]
fn what_a_reviewer_needs_outside_the_scope_goes_to_a_person() {
    let says = |verdict: &str| {
        format!(
            r#"echo '{{"summary": "Looks sound", "verdict": "{verdict}", "findings": [{{"path": "README.md", "message": "OUT_OF_SCOPE: mention it"}}]}}'"#
        )
    };
    let world = World::new();
    let units = [
        unit("a").review(&says("reject")),
        unit("b")
            .review(&says("approve"))
            .key("reviewer = ['judge', 'human']"),
    ];
    world.plan("", &units);
    world
        .fanout("run")
        .exits(3)
        .says("Questions\n  a  judge needs a change outside its Outputs: README.md: mention it")
        .says("b: README.md: mention it");
    assert_eq!(world.runs("a"), 1);
    world
        .fanout("review")
        .says("judge approved it: Looks sound");
}

#[test]
fn groups_name_the_criterion_the_shared_finding_and_every_blocker() {
    let world = World::with(&[("x/a", ""), ("x/b", ""), ("y/c", ""), ("y/d", "")]);
    let each = |id: &str| {
        unit(id)
            .key(&format!("for_each = '{id}/*'"))
            .outputs(&["{{item}}"])
            .work("echo old > $FANOUT_ITEM")
    };
    let units = [
        each("x").accept(&["grep -q old {{item}}", "grep -q new {{item}}"]),
        each("y")
            .accept(&["test -s {{item}}"])
            .review("echo It swallows the error; exit 1"),
        unit("end").key("depends_on = ['x', 'y']"),
        unit("other"),
    ];
    world.plan("attempts = 1", &units);
    world
        .fanout("run --only end")
        .exits(1)
        .says("2 × `grep -q new {{item}}` exited 1")
        .says("each time: It swallows the error")
        .says("needs x:x/a, x:x/b, y:y/c and 1 more, which are rejected");
    world
        .fanout("run --only other")
        .exits(0)
        .says("5 other units to finish")
        .never_says("Done.");
}
