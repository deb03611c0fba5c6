//! The adapters against what the real CLIs printed, in tests/agents/captures.

use std::fs;

use serde_json::json;

use super::*;
use crate::agent::AgentEnding;
use crate::agent::transcript::Exit;
use crate::model::{Prices, ProviderFault, Usage};

fn transcript_of(cli: &Cli, events: &str) -> Transcript {
    let mut transcript = Transcript::default();
    events
        .lines()
        .for_each(|line| transcript.take_line(cli.adapter, line.as_bytes()));
    transcript
}

fn capture(name: &str) -> (&'static Cli, String) {
    let cli = CLIS
        .iter()
        .find(|cli| name.starts_with(cli.name()))
        .unwrap();
    let path = format!(
        "{}/tests/agents/captures/{name}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    );
    (cli, fs::read_to_string(path).unwrap())
}

fn replay(name: &str) -> Transcript {
    let (cli, events) = capture(name);
    transcript_of(cli, &events)
}

/// No code stands for a run that fanout stopped for its silence.
fn ending(cli: &Cli, events: &str, code: Option<i32>, output: &str) -> AgentEnding {
    let exit = Exit {
        code,
        overdue: code.is_none(),
        words: "ended".into(),
        output,
    };
    transcript_of(cli, events).ending(cli, exit)
}

fn kind(ending: &AgentEnding) -> &'static str {
    match ending {
        AgentEnding::Finished => "finished",
        AgentEnding::Failed { .. } => "failed",
        AgentEnding::Provider(ProviderFault::Limited { until: None, .. }) => "limited",
        AgentEnding::Provider(ProviderFault::Limited { .. }) => "limited until",
        AgentEnding::Provider(ProviderFault::Dead { .. }) => "dead",
        AgentEnding::Provider(ProviderFault::Budget) => "budget",
        AgentEnding::Cancelled => "cancelled",
    }
}

#[test]
fn each_captured_run_ends_as_it_should() {
    // Each case is a capture and its exit code.
    for (expected, cases) in [
        (
            "finished",
            "claude-success:0 codex-success:0 gemini-success:0 opencode-success:0 codex-unknown-model:0",
        ),
        (
            "failed",
            "claude-max-turns:1 claude-review-invalid:1 claude-sigint:0 claude-sigterm:143",
        ),
        (
            "failed",
            "codex-sigterm:1 gemini-max-turns:53 gemini-sigterm:143 opencode-ask-rejected:0",
        ),
        ("failed", "opencode-sigterm:- claude-success:1"),
        ("budget", "claude-max-budget:1"),
        (
            "dead",
            "claude-401:- claude-credit:1 claude-no-creds:1 gemini-401:145 opencode-401:1",
        ),
        (
            "dead",
            "codex-401:1 codex-quota:1 codex-missing-env-key:1 opencode-no-creds:1",
        ),
        (
            "limited",
            "claude-429:1 claude-500:1 claude-529:1 claude-server-down:1",
        ),
        (
            "limited",
            "codex-429:1 codex-500:1 codex-529:1 codex-server-down:-",
        ),
        (
            "limited",
            "gemini-429:173 gemini-500:244 gemini-usage-limit:173 opencode-429:1 opencode-500:1",
        ),
        ("limited until", "claude-usage-limit:1"),
    ] {
        for (name, code) in cases.split(' ').filter_map(|case| case.split_once(':')) {
            let (cli, events) = capture(name);
            let ending = ending(cli, &events, code.parse().ok(), &events);
            assert_eq!(kind(&ending), expected, "{name}: {ending:?}");
        }
    }
}

#[test]
fn some_faults_show_only_outside_the_events() {
    assert_eq!(
        kind(&ending(
            &gemini::CLI,
            "",
            Some(41),
            "Please set an Auth method"
        )),
        "dead"
    );
    let waiting = r#"timestamp=1 level=ERROR message="stream error" error.error="AI_APICallError: Rate limit""#;
    assert_eq!(kind(&ending(&opencode::CLI, "", None, waiting)), "limited");
    assert_eq!(
        kind(&ending(
            &opencode::CLI,
            "",
            None,
            &format!("{waiting}\n{{\"type\":\"step_start\"}}")
        )),
        "failed"
    );
}

#[test]
fn text_tokens_and_cost_are_read() {
    for (name, cost) in [
        ("claude", Some(0.0024)),
        ("codex", None),
        ("gemini", None),
        ("opencode", Some(0.0018)),
    ] {
        let transcript = replay(&format!("{name}-success"));
        let usage = transcript.usage(None);
        assert_eq!(
            (
                transcript.text.as_str(),
                usage.input_tokens,
                usage.output_tokens
            ),
            ("All done.", 300, 60)
        );
        assert!(
            transcript.activity.unwrap().contains("git add -A"),
            "{name}"
        );
        assert_eq!(usage.cost_complete(), cost.is_some(), "{name}");
        assert!(
            (usage.cost_usd - cost.unwrap_or(0.0)).abs() < 1e-9,
            "{name}"
        );

        let verdict: Value = serde_json::from_str(&replay(&format!("{name}-review")).text).unwrap();
        assert_eq!(verdict["verdict"], "approve");
    }
}

#[test]
fn cost_is_unknown_after_a_kill_and_nothing_after_a_refusal() {
    let prices = Some(Prices {
        input: 1e6,
        output: 2e6,
        cached: None,
    });
    assert_eq!(replay("codex-success").usage(prices).cost_usd, 420.0);
    assert!(!replay("codex-sigterm").usage(prices).cost_complete());
    let killed = replay("claude-sigterm").usage(None);
    assert_eq!((killed.input_tokens, killed.cost_complete()), (100, false));
    assert_eq!(replay("codex-401").usage(None), Usage::default());
    assert_eq!(replay("claude-max-budget").usage(None).input_tokens, 200);
}

#[test]
fn a_worker_that_quotes_a_limit_pauses_nothing() {
    let quote = "You've hit your usage limit. API Error: unexpected status 429 Rate limit exceeded";
    for cli in CLIS {
        let events = capture(&format!("{}-success", cli.name()))
            .1
            .replace("All done.", quote);
        assert_eq!(
            ending(cli, &events, Some(0), &events),
            AgentEnding::Finished
        );
        let (cut_short, _) = events.trim_end().rsplit_once('\n').unwrap();
        assert_eq!(kind(&ending(cli, cut_short, None, cut_short)), "failed");
    }
}

#[test]
fn torn_and_unknown_lines_are_passed_over() {
    for cli in CLIS {
        let events = capture(&format!("{}-success", cli.name())).1;
        let noisy = events.replace(
            '\n',
            "\n{\"type\":\"new\"}\n{\"type\":\"res\n[1]\nnull\nwarning\n",
        );
        assert_eq!(ending(cli, &noisy, Some(0), ""), AgentEnding::Finished);
    }
}

#[test]
fn codex_may_say_how_long_a_limit_lasts() {
    let event = r#"{"type":"turn.failed","error":{"message":"You've hit your usage limit. Try again in 4 days."}}"#;
    assert_eq!(
        kind(&ending(&codex::CLI, event, Some(1), "")),
        "limited until"
    );
}

#[test]
fn codex_says_when_a_limit_lifts_in_local_time() {
    let now = "2027-01-02T08:00:00+09:00[+09:00]".parse().unwrap();
    let reset = |message: &str| codex::reset_time(message, &now).map(|time| time.to_string());
    let captured = transcript_of(&codex::CLI, &capture("codex-usage-limit").1).trouble;
    let Some(Fault::Limited { message, .. }) = captured else {
        panic!("{captured:?}")
    };
    assert_eq!(reset(&message).unwrap(), "2027-01-01T23:56:00Z");
    assert_eq!(
        reset("Try again at Jan 3rd, 2027 1:05 PM.").unwrap(),
        "2027-01-03T04:06:00Z"
    );
    assert_eq!(reset("try again at 7:00 AM."), None);
    assert_eq!(reset("try again later."), None);
}

#[test]
fn a_log_is_retold_as_what_the_model_said_and_did() {
    let names = CLIS
        .iter()
        .flat_map(|cli| ["success", "401"].map(|case| format!("{}-{case}", cli.name())));
    let stories = names.map(|name| {
        format!(
            "# {name}\n{}",
            crate::agent::retell(&format!("a warning\n{}", capture(&name).1))
        )
    });
    insta::assert_snapshot!(stories.collect::<String>());
    let own = "{\"type\":\"result\",\"passed\":3}\n";
    assert_eq!(crate::agent::retell(own), own);
}

#[test]
fn a_failed_request_is_the_units_fault_only_if_it_is_known_to_be() {
    let failure = |cli: &Cli, message: &str| match cli.name() {
        "claude" => json!({"type": "result", "is_error": true, "terminal_reason": "api_error",
            "api_error_status": 400, "result": message}),
        "codex" => json!({"type": "turn.failed", "error": {"message": message}}),
        "gemini" => json!({"type": "result", "status": "error",
            "error": {"message": format!("[API Error: {message}]")}}),
        "opencode" => json!({"type": "error",
            "error": {"name": "APIError", "data": {"statusCode": 400, "message": message}}}),
        other => panic!("add an event for {other}"),
    };
    for cli in CLIS {
        for (message, expected) in [
            (
                "Your workspace is out of credits. Add credits to continue.",
                "dead",
            ),
            ("You hit your spend cap set in your workspace.", "dead"),
            ("You have reached your specified API usage limits.", "dead"),
            ("A sentence that no provider has written yet.", "dead"),
            (
                "prompt is too long: 250000 tokens > 200000 maximum",
                "failed",
            ),
            (
                "Codex ran out of room in the model's context window.",
                "failed",
            ),
        ] {
            let ending = ending(cli, &failure(cli, message).to_string(), Some(1), "");
            assert_eq!(kind(&ending), expected, "{}: {ending:?}", cli.name());
            assert!(format!("{ending:?}").contains(message), "{ending:?}");
        }
    }
}
