//! Claude Code.

use std::io;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Adapter, Brief, Facts, Launch, list, number, text, tool_call};
use crate::agent::transcript::{End, Tokens, Transcript};
use crate::agent::{Role, fault, prompt};
use crate::model::ProviderFault;
use crate::sandbox::cli::{Cloud, Folder, Needs, Variables};

#[rustfmt::skip]
pub const NEEDS: Needs = Needs {
    name: "claude",
    keys: &["ANTHROPIC_", "CLAUDE_"],
    clouds: &[
        ("CLAUDE_CODE_USE_BEDROCK", Cloud::AWS),
        ("CLAUDE_CODE_USE_FOUNDRY", Cloud::AZURE),
        ("CLAUDE_CODE_USE_VERTEX", Cloud::GOOGLE),
    ],
    folders: &[Folder {
        variable: "CLAUDE_CONFIG_DIR",
        default: ".claude",
        logins: &[".credentials.json"],
        seeds: &["../.claude.json"],
        settings: &[
            "CLAUDE.md", "agents", "commands", "hooks", "local", "output-styles", "plugins", "rules",
            "settings.json", "settings.local.json", "skills",
        ],
        ..Folder::EMPTY
    }],
    main_settings: &["settings.json"],
    variables: Variables::InSettings("settings.json"),
    instructions: &["CLAUDE.md", "skills"],
    session_variables: &["CLAUDECODE", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_MESSAGING_"],
    temp_variables: &["CLAUDE_CODE_TMPDIR"],
    temp_folders: &["cc-socks", "claude"],
    ..Needs::NONE
};

pub struct Claude;

impl Adapter for Claude {
    fn facts(&self) -> Facts {
        Facts {
            needs: &NEEDS,
            package: "@anthropic-ai/claude-code",
            tested_version: "2.1.358",
            log_in: "run `claude` and log in, or set ANTHROPIC_API_KEY",
            reports_cost: true,
            takes_effort: true,
        }
    }

    fn launch(&self, brief: &Brief) -> io::Result<Launch> {
        // Anthropic caches whole blocks only, so the part that all units share needs a block of its own.
        let (shared, own) = prompt::split(brief.prompt);
        let mut launch = Launch::new(
            own,
            "-p --output-format stream-json --verbose --strict-mcp-config --no-session-persistence
             --exclude-dynamic-system-prompt-sections",
        );
        if brief.role == Role::Worker {
            // Only the `project` source brings CLAUDE.md and skills, and it brings hooks with them.
            launch
                .words("--setting-sources user,project")
                .words("--tools Bash,Read,Edit,Write,Glob,Grep,Skill --allowedTools Bash,Skill")
                .words("--permission-mode acceptEdits --permission-prompts none");
        } else {
            // Not `--restricted`, which also drops the user's settings, and with them a gateway or Bedrock.
            launch
                .words("--setting-sources user --safe-mode --tools Read,Glob,Grep --permission-mode dontAsk");
        }
        // By default, any CLAUDE.md in the tree or above it hides AGENTS.md.
        let both = json!({"options": {"instructionFiles": "claude-md-and-agents-md"}});
        let settings = json!({
            "disableAllHooks": true, "sandbox": {"enabled": false}, "pluginConfigs": {"agents-md@builtin": both},
        });
        launch
            .flag("--settings", settings.to_string())
            .flag(
                "--append-system-prompt-file",
                brief.inbox.put("rules.txt", shared)?,
            )
            .flag("--add-dir", brief.inbox.seen())
            .flag_if("--json-schema", brief.schema.as_ref().map(Value::to_string))
            .flag_if("--model", brief.spec.model.as_ref())
            .flag_if("--effort", brief.spec.effort.as_ref())
            .flag_if(
                "--max-budget-usd",
                brief
                    .budget_usd
                    .map(|usd| format!("{:.4}", usd.max(0.0001))),
            )
            // One memory serves all worktrees, so a worker's notes would reach its reviewer and its peers.
            .var("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
            .var("CLAUDE_CODE_DISABLE_FILE_MENTIONS", "1")
            // Commit ids would come before the prompt, and spoil the cache.
            .var("CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS", "1")
            .var("DISABLE_AUTOUPDATER", "1");
        Ok(launch)
    }

    fn is_own(&self, event: &Value) -> bool {
        event["type"] == "system" && event["session_id"].is_string()
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("assistant", _) if event["error"].is_string() => {
                let message = text(&event["message"]["content"][0]["text"]);
                transcript.trouble =
                    classify(text(&event["error"]), &event["api_error_status"], message);
            }
            ("assistant", _) => read_message(&event["message"], transcript),
            ("system", "api_retry") => read_retry(event, transcript),
            ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
                let reset = event["rate_limit_info"]["resetsAt"].as_i64();
                transcript.reset = reset.and_then(|second| Timestamp::from_second(second).ok());
            }
            ("result", _) => read_result(event, transcript),
            _ => {}
        }
    }
}

fn read_message(message: &Value, transcript: &mut Transcript) {
    for block in list(&message["content"]) {
        match text(&block["type"]) {
            "text" => transcript.said(text(&block["text"])),
            "tool_use" => transcript.did(tool_call(&block["name"], &block["input"])),
            _ => {}
        }
    }
    // These counts are low, but they are all there is if the run is killed. Each block repeats them.
    let usage = &message["usage"];
    let input = number(&usage["input_tokens"])
        .saturating_add(number(&usage["cache_creation_input_tokens"]));
    let (cached, output) = (
        number(&usage["cache_read_input_tokens"]),
        number(&usage["output_tokens"]),
    );
    transcript.count(
        text(&message["id"]),
        Tokens {
            input,
            cached,
            output,
        },
    );
}

fn read_retry(event: &Value, transcript: &mut Transcript) {
    let status = event["error_status"]
        .as_u64()
        .map_or("no answer".to_owned(), |status| status.to_string());
    let message = format!("the API failed: {} ({status})", text(&event["error"]));
    let fault = classify(text(&event["error"]), &event["error_status"], &message);
    match fault.unwrap_or_else(|| fault::limited(&message)) {
        // It would go on for three minutes. The first retry is let through: it may refresh a token.
        dead @ ProviderFault::Dead { .. } if number(&event["attempt"]) > 1 => {
            transcript.abandon(dead)
        }
        fault => transcript.retrying(fault),
    }
}

fn read_result(event: &Value, transcript: &mut Transcript) {
    // `usage` misses the last request of a run that is cut short; `modelUsage` has them all.
    if let Some(models) = event["modelUsage"].as_object() {
        transcript.tokens = Tokens::default();
        for usage in models.values() {
            transcript.tokens += Tokens {
                input: number(&usage["inputTokens"])
                    .saturating_add(number(&usage["cacheCreationInputTokens"])),
                cached: number(&usage["cacheReadInputTokens"]),
                output: number(&usage["outputTokens"]),
            };
        }
    }
    transcript.cost_usd = event["total_cost_usd"].as_f64();
    transcript.totals_known = true;

    let result = text(&event["result"]);
    transcript.end = Some(if event["is_error"] == false {
        let answer = &event["structured_output"];
        transcript.text = if answer.is_null() {
            result.to_owned()
        } else {
            answer.to_string()
        };
        End::Done
    } else if event["subtype"] == "error_max_budget_usd" {
        End::Provider(ProviderFault::Budget)
    } else if event["terminal_reason"] == "api_error" {
        let fault = transcript
            .trouble
            .take()
            .or_else(|| classify("", &event["api_error_status"], result));
        End::from_fault(fault, result)
    } else {
        End::Error(
            list(&event["errors"])
                .first()
                .map_or(result, text)
                .to_owned(),
        )
    });
}

fn classify(class: &str, status: &Value, message: &str) -> Option<ProviderFault> {
    match class {
        "authentication_failed"
        | "billing_error"
        | "cloud_credential_error"
        | "model_not_found" => Some(fault::dead(message)),
        "rate_limit" | "overloaded" | "server_error" => Some(fault::limited(message)),
        _ => fault::classify(status.as_u64(), message),
    }
}
