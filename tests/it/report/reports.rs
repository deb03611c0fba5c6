//! The summary, `status` and `report`.

use serde_json::{Value, json};

use crate::run::overnight::{HOSTILE, JOURNAL, Night};
use crate::world::{World, have, unit};

/// `good` lands, `bad` is rejected by its reviewer in hostile words, and `later` is blocked.
pub fn mixed_run() -> World {
    let world = World::new();
    world.write(world.out.join("hostile"), HOSTILE);
    let bad = unit("bad")
        .also(r#"cat "$OUT/hostile" | tee -a bad.txt"#)
        .review(r#"cat "$OUT/hostile"; exit 1"#);
    world.plan(
        "attempts = 2",
        &[unit("good"), bad, unit("later").after("bad")],
    );
    world
        .fanout("run")
        .exits(1)
        .says("1 merged, 1 rejected, 1 blocked")
        .says("fanout rerun bad")
        .never_says("\x1b");
    world
}

#[test]
fn status_json_has_the_promised_fields() {
    let world = mixed_run();
    let (status, tip) = (world.status(), world.sh("git rev-parse fanout/plan"));
    for (field, value) in
        json!({"version": 1, "plan": "plan", "target": "fanout/plan", "running": false})
            .as_object()
            .unwrap()
    {
        assert_eq!(status[field], *value);
    }
    assert_eq!(
        (&status["cost_usd"], &status["cost_complete"]),
        (&json!(0.0), &json!(false))
    );
    let good = json!({"id": "good", "state": "merged", "attempts": 1, "commit": tip, "reason": null, "cause": null});
    assert_eq!(status["units"][0], good);
    assert_eq!(status["units"][2]["reason"], "needs bad, which is rejected");
    world
        .fanout("status")
        .exits(0)
        .says("unknown (6 agent runs reported no cost)")
        .never_says("$0");
}

#[test]
fn no_escape_sequence_of_an_agent_reaches_the_terminal() {
    let mut world = mixed_run();
    // Colours are kept, so nothing is stripped on the way out.
    world.set_env("CLICOLOR_FORCE", "1");
    for command in [
        "status",
        "show bad",
        "show bad --log",
        "show bad --prompt",
        "report",
    ] {
        world
            .fanout(command)
            .exits(0)
            .says("onerror")
            .never_says("\x1b]")
            .never_says("\x1b[2J")
            .never_says("\x07");
    }
    world.fanout("status").says("\x1b[31m");
}

#[test]
fn an_agents_words_stay_text_in_every_report() {
    let world = mixed_run();
    let markdown = world
        .fanout("report --markdown --html out/report.html --junit out/junit.xml")
        .exits(0)
        .stdout;

    let page = world.read("out/report.html");
    assert_eq!(
        (
            page.matches("</script>").count(),
            page.matches("<img").count()
        ),
        (2, 0)
    );
    let data = page
        .split_once("id=\"data\">")
        .unwrap()
        .1
        .split_once("</script>")
        .unwrap()
        .0;
    let data: Value = serde_json::from_str(data).unwrap();
    assert!(
        data["units"][1]["diff"]
            .as_str()
            .unwrap()
            .contains("+</script><!-- <img")
    );
    assert!(
        data["units"][0]["diff"]
            .as_str()
            .unwrap()
            .ends_with("+good\n")
    );
    assert_eq!(data["units"][2]["diff"], "");

    use pulldown_cmark::{Event, Parser, Tag};
    let is_markup = |event: &Event| {
        matches!(
            event,
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. })
        )
    };
    assert_eq!(Parser::new(&markdown).find(is_markup), None);
    assert!(
        markdown.contains("onerror") && !markdown.contains("@all"),
        "{markdown}"
    );

    if have("python3") {
        let script = "import xml.etree.ElementTree as x\n\
            for case in x.parse('out/junit.xml').iter('testcase'): print(case.get('name'), *[(e.tag, '<img' in e.get('message')) for e in case])";
        world.write("read.py", script);
        assert_eq!(
            world.sh("python3 read.py"),
            "good\nbad ('failure', True)\nlater ('failure', False)"
        );
    }
}

#[test]
fn a_report_does_not_overwrite_the_plan() {
    let world = World::new();
    world.plan("", &[unit("a")]);
    world
        .fanout("report --html plan.toml")
        .exits(2)
        .says("looks like a plan");
    world
        .fanout("report --junit -")
        .exits(0)
        .says("<skipped message=\"pending\"");
}

#[test]
fn the_journal_answers_when_the_plan_no_longer_loads() {
    let world = mixed_run();
    let plan = world.read("plan.toml");
    for broken in [
        "not = [toml".to_owned(),
        plan.replace("README.md", "MISSING.md"),
    ] {
        world.write("plan.toml", broken);
        assert_eq!(world.states(), "good:merged bad:rejected later:blocked");
        world
            .fanout("show bad")
            .exits(0)
            .says("no longer loads")
            .says("failed Stage B");
        world.fanout("report").exits(0).says("1 of 3 units");
    }
    std::fs::remove_dir_all(world.repo.join(JOURNAL)).unwrap();
    world.fanout("status").exits(2).says("MISSING.md");
}

#[test]
fn the_commits_answer_when_there_is_no_journal() {
    let world = mixed_run();
    std::fs::remove_dir_all(world.repo.join(JOURNAL)).unwrap();
    assert_eq!(world.states(), "good:merged bad:pending later:pending");
    world.fanout("show good --diff").exits(0).says("+good");
    world.fanout("report --html -").exits(0).says("+good");
    assert!(!world.repo.join(JOURNAL).exists());
}

#[test]
fn the_commands_that_the_summary_names_can_be_pasted() {
    let files = ["src/it's $(touch owned) [id].js", "src/中 文.js"];
    let world = World::with(&files.map(|file| (file, "old\n")));
    let fix = unit("fix")
        .key("for_each = 'src/*'")
        .outputs(&["{{item}}"])
        .accept(&["grep -q new {{item}}"]);
    world.plan(
        "attempts = 1",
        &[
            fix.work(
                r#"if [ -e "$OUT/mended" ]; then echo new; else echo no; fi > "$FANOUT_ITEM""#,
            ),
        ],
    );
    world.sh("mv plan.toml 'my plan.toml'");
    let summary = world
        .fanout("run 'my plan.toml'")
        .exits(1)
        .says("2 × `grep -q new {{item}}` exited 1")
        .stdout;

    world.release("mended");
    let steps = summary.split_once("Next\n").unwrap().1;
    let said = world.sh(&format!("fanout() {{ \"$FANOUT\" \"$@\"; }}\n{steps}"));
    assert!(
        said.starts_with(&format!("fix:{}  rejected", files[0])) && said.contains("2 merged"),
        "{said}"
    );
    assert!(!world.repo.join("owned").exists());
}

#[test]
fn a_sample_ends_with_an_estimate_and_lessons() {
    let world = World::new();
    let lesson = json!({"kind": "trap", "text": "Mind the `gap`.", "recurs": true, "costly": true});
    let review = format!(
        "echo '{}'",
        json!({"verdict": "approve", "findings": [], "lessons": [lesson]})
    );
    world.plan(
        "",
        &["a", "b", "c", "d", "e"].map(|id| unit(id).review(&review)),
    );
    world.fanout("report --lessons").exits(0).says("no lessons");
    let run = world
        .fanout("run --sample 2")
        .exits(0)
        .says("3 units should take about")
        .says("going by the 2");
    run.says("Trap: Mind the `gap`.")
        .says("over all jobs: workers")
        .says("go on with 3 units");
    assert_eq!(
        world.fanout("report --lessons").stdout,
        "# Lessons from plan\n\n- **Trap:** Mind the `gap`.\n"
    );
}

#[test]
fn a_unit_that_waits_for_a_person_says_what_to_type() {
    let world = World::new();
    world.plan(
        "reviewer = 'human'",
        &[
            unit("a"),
            unit("b").key("reviewer = 'judge'").review("exit 7"),
        ],
    );
    world
        .fanout("run")
        .exits(3)
        .says("fanout review")
        .says("b  no verdict");
    world.fanout("show a").says("fanout approve a");
    world
        .fanout("show b")
        .never_says("fanout approve")
        .says("fanout run");
}

#[test]
fn thousands_of_units_fit_on_a_screen_and_in_a_pull_request() {
    let world = Night::new(1998).world();
    let status = world
        .fanout("status")
        .exits(0)
        .says("99 × `npx tsc --noEmit`: error TS2307: Cannot find module …")
        .says("20 × codex rejected it");
    assert!(status.says("90% of input cached").stdout.lines().count() <= 24);
    let body = world
        .fanout("report")
        .exits(0)
        .says("**1880 of 2000 units**")
        .says("| 1879 units |")
        .stdout;
    assert!(body.len() < 4000);
}

#[test]
fn every_event_and_field_is_documented() {
    let manual = include_str!("../../../docs/watching.md");
    let world = World::new();
    world.plan(
        "attempts = 1",
        &[
            unit("a"),
            unit("b").accept(&["false"]),
            unit("c").also("touch stray"),
        ],
    );
    let stream = world.fanout("run --json").exits(1).stdout;
    let real = stream
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    for event in real.chain(Night::new(30).records.iter().map(|record| json!(record))) {
        let row = manual
            .lines()
            .find(|row| row.starts_with(&format!("| `{}` |", event["event"].as_str().unwrap())));
        for field in event
            .as_object()
            .unwrap()
            .keys()
            .filter(|field| !["at", "event"].contains(&field.as_str()))
        {
            assert!(
                row.is_some_and(|row| row.contains(&format!("`{field}`"))),
                "{field} of {event}"
            );
        }
    }
}
