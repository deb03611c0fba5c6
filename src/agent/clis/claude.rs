//! Claude Code.

use std::io;
use std::time::Duration;

use jiff::Timestamp;
use semver::Version;
use serde_json::{Value, json};

use super::{
    Adapter, Brief, Cli, Launch, list, number, skills_in, text, tool_call, users_settings,
};
use crate::agent::account::{Account, Payer};
use crate::agent::fault::{Cause, Fault};
use crate::agent::transcript::{End, Tokens, ToolCall, Transcript};
use crate::agent::{Role, Tool, prompt};
use crate::model::{AgentSpec, SandboxMode};
use crate::sandbox::cli::{Cloud, Folder, Login, Needs, Renewal, UserSetup, Variables};

const CREDENTIALS: &str = ".credentials.json";
const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const OAUTH_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const API_KEY: &str = "ANTHROPIC_API_KEY";

pub static CLI: Cli = Cli {
    package: "@anthropic-ai/claude-code",
    minimum_version: Version::new(2, 1, 259),
    tested_version: Version::new(2, 1, 358),
    log_in: "run `claude` and log in, or set ANTHROPIC_API_KEY",
    instruction_files: &["CLAUDE.md", ".claude/CLAUDE.md"],
    reports_cost: true,
    takes_effort: true,
    tools: &[
        (Tool::Shell, "Bash"),
        (Tool::Read, "Read"),
        (Tool::Edit, "Edit"),
        (Tool::Write, "Write"),
        (Tool::Glob, "Glob"),
        (Tool::Grep, "Grep"),
        (Tool::Skill, "Skill"),
    ],
    needs: NEEDS,
    adapter: &Claude,
};

#[rustfmt::skip]
const NEEDS: Needs = Needs {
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
        logins: &[Login {
            file: CREDENTIALS,
            is_by_key: true,
            freshness: "/expiresAt",
            renewal: Some(Renewal {
                refresh_token: "/claudeAiOauth/refreshToken",
                expiry: "/claudeAiOauth/expiresAt",
                // It refreshes in the last five minutes.
                margin: Duration::from_mins(4),
            }),
        }],
        seeds: &["../.claude.json"],
        settings: &[
            "CLAUDE.md", "agents", "commands", "hooks", "local", "output-styles", "plugins", "rules",
            "settings.json", "settings.local.json", "skills",
        ],
        ..Folder::EMPTY
    }],
    credentials: &[".config/anthropic"],
    main_settings: &["settings.json"],
    path_settings: &["/apiKeyHelper", "/awsAuthRefresh", "/awsCredentialExport", "/env/NODE_EXTRA_CA_CERTS"],
    variables: Variables::InSettings("settings.json"),
    instructions: &["CLAUDE.md", "skills"],
    session_variables: &["CLAUDECODE", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_MESSAGING_"],
    temp_variables: &["CLAUDE_CODE_TMPDIR"],
    temp_folders: &["cc-socks", "claude"],
    ..Needs::NONE
};

struct Claude;

impl Adapter for Claude {
    fn account(&self, _: &AgentSpec, setup: &UserSetup) -> Account {
        if let Some(variable) = setup.cloud_variable() {
            return Payer::Setting(variable.to_owned()).into();
        }
        if setup.var(AUTH_TOKEN).is_some() {
            return Payer::Variable(AUTH_TOKEN.to_owned()).into();
        }
        let state = setup.file(".claude.json");
        let other = payer_without_key(setup, &state);
        let Some(key) = setup.var(API_KEY) else {
            return other.into();
        };
        // With a terminal it asks before it uses this key, and remembers the answer. Without one it never asks.
        let ending = &key[key.floor_char_boundary(key.len().saturating_sub(20))..];
        let is_approved =
            list(&state["customApiKeyResponses"]["approved"]).contains(&ending.into());
        if is_approved || setup.is_named_by_plan(API_KEY) || other == Payer::Unknown {
            return Payer::Variable(API_KEY.to_owned()).into();
        }
        Account {
            payer: other,
            unused_key: Some(API_KEY),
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
        let given = |tools: &str| {
            let mut tools: Vec<_> = tools.split(',').collect();
            tools.retain(|tool| !brief.withheld_tools.contains(tool));
            tools.join(",")
        };
        if brief.role == Role::Worker {
            // Only the `project` source brings CLAUDE.md and skills, and it brings hooks with them.
            launch
                .words("--setting-sources user,project")
                .flag("--tools", given("Bash,Read,Edit,Write,Glob,Grep,Skill"))
                .words("--allowedTools Bash,Skill")
                .words("--permission-mode acceptEdits --permission-prompts none");
            allow_protected_paths(&mut launch, brief.sandbox);
        } else {
            // Not `--restricted`, which also drops the user's settings, and with them a gateway or Bedrock.
            launch
                .flag("--tools", given("Read,Glob,Grep"))
                .words("--setting-sources user --safe-mode --permission-mode dontAsk");
        }
        // By default, any CLAUDE.md in the tree or above it hides AGENTS.md.
        let both = json!({"options": {"instructionFiles": "claude-md-and-agents-md"}});
        let mut settings = json!({
            "disableAllHooks": true, "sandbox": {"enabled": false}, "pluginConfigs": {"agents-md@builtin": both},
        });
        // A settings file can set the key too.
        if let Some(key) = brief.account.unused_key {
            settings["env"] = json!({key: ""});
        }
        if matches!(brief.account.payer, Payer::LogIn(_)) {
            // `/usage` is answered without a model, and refreshes the log-in first.
            let mut renew = Launch::new(
                "",
                "-p /usage --safe-mode --setting-sources user --no-session-persistence",
            );
            renew
                .flag("--settings", settings.to_string())
                .flag("--tools", "");
            launch.renew_args = Some(renew.args);
        }
        launch
            .flag("--settings", settings.to_string())
            .flag(
                "--append-system-prompt-file",
                brief.inbox.put("rules.txt", shared)?,
            )
            .flag("--add-dir", brief.inbox.seen())
            .flag_if("--json-schema", brief.schema.as_ref().map(Value::to_string))
            .flag_if("--model", brief.spec.model())
            .flag_if("--effort", brief.spec.effort())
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
            ("system", "init") => read_init(event, transcript),
            ("assistant", _) if event["error"].is_string() => {
                let message = text(&event["message"]["content"][0]["text"]);
                transcript.trouble =
                    classify(text(&event["error"]), &event["api_error_status"], message);
            }
            ("assistant", _) => read_message(&event["message"], transcript),
            ("user", _) => {
                for block in list(&event["message"]["content"]) {
                    transcript.call_ended(text(&block["tool_use_id"]), block["is_error"] != true);
                }
            }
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

/// Who pays if `ANTHROPIC_API_KEY` is not used. `state` is the content of `.claude.json`.
fn payer_without_key(setup: &UserSetup, state: &Value) -> Payer {
    if users_settings(setup).unwrap_or_default()["apiKeyHelper"].is_string() {
        return Payer::Setting("`apiKeyHelper`".to_owned());
    }
    if setup.var(OAUTH_TOKEN).is_some() {
        return Payer::Variable(OAUTH_TOKEN.to_owned());
    }
    // On macOS the tokens are in the Keychain, and only `oauthAccount` shows that there is a log-in.
    let login = &setup.file(CREDENTIALS)["claudeAiOauth"];
    let account = &state["oauthAccount"];
    let name = match login["subscriptionType"].as_str() {
        Some(plan) => format!("Claude {plan} subscription"),
        None if state["primaryApiKey"].is_string() => "Anthropic Console log-in".to_owned(),
        None if login.is_object() || account.is_object() => "Claude log-in".to_owned(),
        None => return Payer::Unknown,
    };
    Payer::LogIn(match account["emailAddress"].as_str() {
        Some(address) => format!("{name} ({address})"),
        None => name,
    })
}

/// `acceptEdits` denies writes to `.npmrc`, `.husky` and the like, and no allow rule changes that. The user's
/// `deny` and `ask` rules still hold with this flag, and if their settings forbid it, it is ignored.
fn allow_protected_paths(launch: &mut Launch, sandbox: SandboxMode) {
    if rustix::process::geteuid().is_root() {
        // It refuses the flag to root, except in a sandbox.
        if sandbox == SandboxMode::Off {
            return;
        }
        launch.var("IS_SANDBOX", "1");
    }
    launch.words("--dangerously-skip-permissions");
}

fn read_init(event: &Value, transcript: &mut Transcript) {
    if event["apiKeySource"] == API_KEY {
        transcript.key_variable = Some(API_KEY.to_owned());
    }
}

fn read_message(message: &Value, transcript: &mut Transcript) {
    transcript.in_turn(text(&message["id"]));
    for block in list(&message["content"]) {
        match text(&block["type"]) {
            "text" => transcript.said(text(&block["text"])),
            "tool_use" => {
                let call = ToolCall {
                    summary: tool_call(&block["name"], &block["input"]),
                    skills: skills_in(&CLI, &block["name"], &block["input"]),
                };
                transcript.call_started(text(&block["id"]), call);
            }
            _ => {}
        }
    }
    // These counts are low, but they are all there is if the run is killed. Each block repeats them.
    let usage = &message["usage"];
    let input = number(&usage["input_tokens"])
        .saturating_add(number(&usage["cache_creation_input_tokens"]));
    let cached = number(&usage["cache_read_input_tokens"]);
    let output = number(&usage["output_tokens"]);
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
    let retries = if transcript.is_login_renewed { 4 } else { 1 };
    match fault.unwrap_or_else(|| Fault::limited(&message)) {
        // It would go on for three minutes. The first retries are let through, for a token to be refreshed.
        fatal @ Fault::Fatal {
            cause: Cause::LogIn | Cause::Model,
            ..
        } if number(&event["attempt"]) > retries => transcript.abandon(fatal),
        // It retries only what it expects to pass.
        Fault::Fatal {
            cause: Cause::Other,
            ..
        } => transcript.retrying(Fault::limited(&message)),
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
    for denial in list(&event["permission_denials"]) {
        transcript.was_denied(&tool_call(&denial["tool_name"], &denial["tool_input"]));
    }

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
        End::Provider(Fault::Budget)
    } else if event["terminal_reason"] == "api_error" || transcript.trouble.is_some() {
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

fn classify(class: &str, status: &Value, message: &str) -> Option<Fault> {
    match class {
        "authentication_failed" | "cloud_credential_error" => {
            Some(Fault::fatal(Cause::LogIn, message))
        }
        "model_not_found" => Some(Fault::fatal(Cause::Model, message)),
        "billing_error" => Some(Fault::fatal(Cause::Other, message)),
        "rate_limit" | "overloaded" | "server_error" => Some(Fault::limited(message)),
        _ if message.contains("output token maximum") => None,
        _ => Fault::of_request(status.as_u64(), message),
    }
}
