//! The HTML report in headless Chromium. `make test-browser` runs it.

use crate::run::overnight::Night;

#[test]
#[ignore = "needs Chromium: make test-browser"]
fn the_report_works_in_a_browser_at_3000_units() {
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let browser = names
        .iter()
        .find_map(|name| which::which(name).ok())
        .expect("Chromium on PATH");
    let world = Night::new(2998).world();
    let page = world.fanout("report --html -").exits(0).stdout;
    world.write(
        "report.html",
        format!("{page}<script>{}</script>", include_str!("browser.js")),
    );

    let mut command = world.command(browser);
    command.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    command.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--window-size=1280,900",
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
        .arg(world.repo.join("report.html"));
    let output = command.output().unwrap();

    let dom = String::from_utf8_lossy(&output.stdout);
    let result = dom
        .split_once("<output>")
        .and_then(|(_, rest)| rest.split_once("</output>"));
    let (seen, _) = result.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let expected = serde_json::json!({
        "title": "plan: 2820 of 3000 landed",
        "sections": ["overview", "needs", "graph", "timeline", "units", "flaky", "lessons"],
        "firstNeed": "rejected149 × `npx tsc --noEmit`: error TS2307: Cannot find module …",
        "graph": {"marks": 3000, "rejected": 179, "edges": 2},
        "criticalPath": ["prepare", "convert"],
        "workerLanes": 8,
        "rows": {"atFirst": 50, "blocked": 1, "searched": ["convert:src/part017/file1720.js"], "lit": 1},
        "rejected": {"isOpen": true, "tries": 3, "showsMarkupAsText": true, "hasContract": true},
        "landedDiff": "+prepare",
        "themeChanges": true,
        "overflows": false,
        "images": 0,
        "requests": 0,
    });
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(seen).unwrap(),
        expected
    );
}
