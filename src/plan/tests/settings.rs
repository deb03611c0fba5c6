use std::time::Duration;

use super::*;
use crate::model::{AgentKind, CommandLine, Reviewer, SandboxMode};
use crate::plan::{MergeOrder, Settings};

pub const FULL: &str = r#"
name = "js-to-ts"
base = "main"
target = "refs/heads/work/ts"
worker = ["cheap", "claude"]
reviewer = ["codex", "human"]
jobs = 8
attempts = 2
timeout = "1h 30m"
setup = "npm ci"
checks = ["npm test"]
context = ["./README.md"]
shared = ["package-lock.json"]
copy = [".env.test"]

[limits]
cost_usd = 50
tokens = 20_000_000
until = "07:00"
min_free_disk = "2 GB"

[merge]
order = "plan"
batch = 1

[sandbox]
mode = "landlock"
write = ["~/.cache/x", "build"]

[agents.cheap]
kind = "claude"
model = "haiku"
prices = { input = 1, output = 5.0 }

[agents.codemod]
command = ["lebab", "--replace"]
"#;

fn settings(text: &str) -> Result<Settings, String> {
    Fixture::new()
        .load(&format!("{text}\n{}", contract("c", "")))
        .map(|plan| plan.settings)
}

#[test]
fn every_key_is_read() {
    let read = settings(&format!("\u{feff}{}", FULL.replace('\n', "\r\n"))).unwrap();
    assert_eq!(
        (
            read.name.as_str(),
            read.base.as_deref(),
            read.target.as_str()
        ),
        ("js-to-ts", Some("main"), "work/ts")
    );
    assert_eq!(
        (joined(&read.worker), &read.reviewer[1]),
        ("cheap, claude".to_owned(), &Reviewer::Human)
    );
    assert_eq!(
        (read.jobs, read.attempts, read.timeout),
        (8, 2, Duration::from_mins(90))
    );
    assert_eq!(
        [
            joined(&read.setup),
            joined(&read.checks),
            joined(&read.context),
            joined(&read.copy)
        ],
        ["npm ci", "npm test", "README.md", ".env.test"]
    );
    assert_eq!(
        (
            read.limits.cost_usd,
            read.limits.tokens,
            read.limits.min_free_disk
        ),
        (Some(50.0), Some(20_000_000), 2_000_000_000)
    );
    assert_eq!(
        (read.merge.order, read.merge.batch, read.sandbox.mode),
        (MergeOrder::Plan, Some(1), SandboxMode::Landlock)
    );
    assert_eq!(
        read.sandbox.write,
        [
            std::env::home_dir().unwrap().join(".cache/x"),
            read.path.with_file_name("build")
        ]
    );
    assert_eq!(
        read.agents["cheap"].prices.map(|prices| prices.input),
        Some(1.0)
    );
    assert_eq!(
        read.agents["codemod"].kind,
        AgentKind::Command(CommandLine::Argv(vec!["lebab".into(), "--replace".into()]))
    );
}

#[test]
fn defaults_are_as_documented() {
    let read = settings("").unwrap();
    assert_eq!(
        (
            read.name.as_str(),
            read.target.as_str(),
            read.jobs,
            read.attempts
        ),
        ("plan", "fanout/plan", 4, 3)
    );
    assert_eq!(
        (read.timeout, read.limits.min_free_disk),
        (Duration::from_mins(30), 512_000_000)
    );
    assert_eq!(
        joined(read.agents.keys()),
        "claude, codex, gemini, opencode"
    );
    assert!(read.setup_inputs.is_none() && read.check_timeout.is_none());
}

#[test]
fn durations_are_read_in_the_usual_ways() {
    let cases = [
        ("'90s'", "90"),
        ("'30M'", "1800"),
        ("'30 min'", "1800"),
        ("'1h30m'", "5400"),
        ("'1.5 hours'", "5400"),
        ("'01:30:00'", "5400"),
        ("'PT2M'", "120"),
        ("'2 days'", "172800"),
        ("30", "error: with its unit"),
        ("'30'", "error: with its unit"),
        ("'0s'", "error: with its unit"),
        ("'-5m'", "error: with its unit"),
        ("'9999y'", "error: up to a year"),
    ];
    assert_cases(&cases, |value| {
        Ok(settings(&format!("timeout = {value}"))?
            .timeout
            .as_secs()
            .to_string())
    });
}

#[test]
fn until_is_the_next_such_time_or_a_duration() {
    let now = jiff::civil::date(2025, 1, 1)
        .at(22, 0, 0, 0)
        .in_tz("UTC")
        .unwrap();
    let cases = [
        ("'07:00'", "2025-01-02T07:00:00Z"),
        ("'7:00'", "2025-01-02T07:00:00Z"),
        ("07:00:00", "2025-01-02T07:00:00Z"),
        ("'11 pm'", "2025-01-01T23:00:00Z"),
        ("'8h'", "2025-01-02T06:00:00Z"),
        ("'25:00'", "error: time of day"),
    ];
    assert_cases(&cases, |value| {
        Ok(settings(&format!("limits.until = {value}"))?
            .limits
            .until
            .unwrap()
            .deadline(&now)
            .to_string())
    });
}

#[test]
fn bad_settings_are_refused_with_their_mend() {
    let cases = [
        ("jobs = 0", "error: 1 or more"),
        ("name = 'my plan'", "error: try \"my-plan\""),
        ("target = 'a..b'", "error: branch's name"),
        ("worker = 'cluade'", "error: did you mean `claude`"),
        ("worker = 'human'", "error: there is no agent"),
        ("reviewer = []", "error: no stage can be turned off"),
        ("checks = 'make &&'", "error: not complete"),
        ("checks = 'lint {{item}}'", "error: not filled in"),
        ("context = 'RULES.md'", "error: does not exist"),
        ("copy = '../.env'", "error: leaves the repository"),
        ("shared = 'Package.json'", "error: write `package.json`"),
        ("[merge]\norder = 'redy'", "error: did you mean \"ready\""),
        ("[limits]\ncost_usd = nan", "error: above 0"),
        ("[limits]\nchecks = 'make'", "error: goes above"),
        (
            "[agents.x]\nmodel = 'm'",
            "error: needs `kind` or `command`",
        ),
        ("[agents.x]\nkind = 'claude'\ncommand = 'a'", "error: both"),
        (
            "[agents.x]\ncommand = 'fix {{item}}'",
            "error: $FANOUT_ITEM",
        ),
        (
            "[agents.x]\ncommand = ['fix', '{{item}}']",
            "error: $FANOUT_ITEM",
        ),
        (
            "[agents.x]\ncommand = ['node', '$FANOUT_PLAN_DIR/fix.js']",
            "error: without a shell",
        ),
        (
            "[agents.x]\ncommand = ['sh', '-ec', '$FANOUT_PLAN_DIR/fix.sh']",
            "accepted",
        ),
        (
            "[agents.x]\nkind = 'codex'\nprices = { input = 1 }",
            "error: missing field `output`",
        ),
        ("checks = \"grep \\d\"", "error: single quotes"),
    ];
    assert_cases(&cases, |text| settings(text).map(|_| "accepted".to_owned()));
    assert_refused(Fixture::new().load("jobs = 2"), "has no contracts");
    assert_refused(
        Fixture::new().load("[[contracts]]\nid = 'a'"),
        "[[contract]]",
    );
}

#[test]
fn all_errors_come_in_one_pass() {
    let fixture = Fixture::new();
    fixture.write("contracts/b.md", "## Goal\nTBD\n## Inputs\n- api/retyr.ts\n## Outputs\n- /tmp/x\n## Acceptance\n- `grep -c a b` returns 0\n");
    let a = contract(
        "a",
        "ouputs = 'x'\ndepends_on = ['a', 'c']\nattempts = 'many'",
    )
    .replace("outputs = 'out/a.txt'\n", "");
    let plan = format!(
        "wroker = 'claude'\ncontracts = 'contracts/*.md'\n[agents.x]\nkind = 'cluade'\n{a}"
    );
    insta::assert_snapshot!(fixture.load(&plan).unwrap_err());
}

#[test]
fn the_published_schema_is_current() {
    let published = include_str!("../../../docs/plan.schema.json");
    assert!(
        crate::plan::schema(&crate::agent::cli_names()) == published,
        "run `fanout schema > docs/plan.schema.json`"
    );
}
