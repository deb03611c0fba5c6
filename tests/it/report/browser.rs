//! The HTML report in headless Chromium. `make test-browser` runs it.

use std::time::Duration;

use fanout::journal::{Journal, Writes};
use fanout::model::{AgentName, Event, Outcome, Record};
use serde_json::{Value, json};

use crate::run::overnight::Night;
use crate::world::{World, unit};

/// Runs one function of `browser.js` on the world's report, and returns what it saw.
fn browse(world: &World, scenario: &str) -> Value {
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let browser = names
        .iter()
        .find_map(|name| which::which(name).ok())
        .expect("Chromium on PATH");
    world.fanout("report --html report.html").exits(0);
    let script = include_str!("browser.js");
    world.write(
        "reader.html",
        format!(
            "<meta charset=utf-8><body><script>const scenario = '{scenario}';\n{script}</script>"
        ),
    );

    let mut command = world.command(browser);
    command.args([
        "--headless",
        "--allow-file-access-from-files",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    command.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--window-size=1500,1100",
    ]);
    // Chromium refuses to start its own sandbox as root.
    command.args(
        rustix::process::geteuid()
            .is_root()
            .then_some("--no-sandbox"),
    );
    command.arg(format!(
        "--user-data-dir={}",
        world.root.join("profile").display()
    ));
    command
        .args(["--virtual-time-budget=60000", "--dump-dom"])
        .arg(world.repo.join("reader.html"));
    let output = command.output().unwrap();

    let dom = String::from_utf8_lossy(&output.stdout);
    let result = dom
        .split_once("<output>")
        .and_then(|(_, rest)| rest.split_once("</output>"));
    let (seen, _) = result.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_str(&seen.replace("&amp;", "&")).unwrap()
}

#[test]
#[ignore = "needs Chromium: make test-browser"]
fn the_report_works_in_a_browser_at_3000_units() {
    let seen = browse(&Night::new(2998).world(), "largePlan");
    let expected = json!({
        "title": "plan: 2820 of 3000 landed",
        "sections": ["overview", "needs", "totals", "graph", "timeline", "units", "flaky", "lessons"],
        "firstNeed": "rejected149 × `npx tsc --noEmit`: error TS2307: Cannot find module …",
        "graph": {"marks": 3000, "rejected": 179, "edges": 2},
        "criticalPath": ["prepare", "convert"],
        "workerLanes": 8,
        "rows": {"atFirst": 50, "blocked": 1, "searched": ["convert:src/part017/file1720.js"], "lit": 1},
        "rejected": {"isOpen": true, "tries": 3, "showsMarkupAsText": true, "hasContract": true},
        "tableStays": true,
        "cardIsAboutTheMatch": true,
        "foundByCause": "149 found",
        "landedDiff": "+prepare",
        "themeChanges": true,
        "overflows": false,
        "images": 0,
        "requests": 0,
    });
    assert_eq!(seen, expected);
}

#[test]
#[ignore = "needs Chromium: make test-browser"]
fn the_first_screen_says_what_needs_the_reader_and_what_to_type() {
    let world = World::new();
    let units = [
        unit("wrong").work("echo try-$FANOUT_ATTEMPT > wrong.txt"),
        unit("behind").after("wrong"),
        unit("waits").key("reviewer = 'human'"),
        unit("asks").work("echo 'NEEDS_CONTEXT: Which port?'"),
        unit("good"),
    ];
    world.plan("attempts = 2", &units);
    world.fanout("run --only good").exits(0);
    world.fanout("run").exits(3);
    add_a_pause(&world);

    let first_screen = json!({
        "need": "questionWhich port?", "commands": true, "hidden": 0, "axisOverprints": false, "overflows": false,
    });
    let expected = json!({
        "phone": first_screen,
        "laptop": first_screen,
        "needs": ["question", "rejected", "waiting", "blocked"],
        "timeline": {"restarts": 2, "pauses": 1},
        "answer": r"fanout rerun asks -m 'It'\''s $& fine'",
        "refusedCopy": ["Selected", true],
        "barOpensItsUnit": true,
        "diffs": ["+try-1", "+try-2"],
        "chips": ["behind blocked"],
        "focus": "behind",
        "staysOpenAfterADrag": true,
        "closingLeavesNoEntry": true,
        "afterReload": ["txt", "asks", "wrong"],
        "unknownUnit": "This report has no unit “nope”.",
    });
    assert_eq!(browse(&world, "morningAfter"), expected);
}

/// A third run, which spends two hours waiting for a provider.
fn add_a_pause(world: &World) {
    let mut journal = Journal::open(&world.repo.join(".git/fanout/plans/plan"))
        .unwrap()
        .unwrap();
    let (_, first) = journal.events_after(0).unwrap().remove(0);
    let now = jiff::Timestamp::now();
    let until = now.checked_add(Duration::from_secs(7200)).unwrap();
    let reason = "usage limit reached".to_owned();
    let events = [
        (now, first.event),
        (
            now,
            Event::AgentPaused {
                agent: AgentName::new("script"),
                until,
                reason: reason.clone(),
            },
        ),
        (
            until,
            Event::RunEnded {
                outcome: Outcome::Paused { reason },
            },
        ),
    ];
    let write = |writes: &Writes| {
        events
            .into_iter()
            .try_for_each(|(at, event)| writes.event(&Record { at, event }))
    };
    journal.write(write).unwrap();
}
