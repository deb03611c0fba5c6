//! Gemini CLI.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};

use super::{Adapter, Brief, Facts, Launch, number, overlay, text, tool_call};
use crate::agent::transcript::{End, Tokens, Transcript};
use crate::agent::{Role, fault};
use crate::model::ProviderFault;

pub struct Gemini;

const WORKER_POLICY: &str = r#"
[[rule]]
toolName = ["invoke_agent", "enter_plan_mode", "web_fetch", "google_web_search", "save_memory"]
decision = "deny"
priority = 900
"#;

/// Its "plan" mode is no substitute: the model can leave that by itself.
const READER_POLICY: &str = r#"
[[rule]]
toolName = "*"
decision = "deny"
priority = 800

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 900
"#;

const SYSTEM_DIR: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/GeminiCli" } else { "/etc/gemini-cli" };

impl Adapter for Gemini {
    fn facts(&self) -> Facts {
        Facts {
            package: "@google/gemini-cli",
            tested_version: "0.72.0",
            log_in: "run `gemini` and log in, or set GEMINI_API_KEY",
            reports_cost: false,
            takes_effort: false,
        }
    }

    fn launch(&self, brief: &Brief) -> io::Result<Launch> {
        let mut launch = Launch::new(escaped(brief.prompt), "-o stream-json");
        let mut settings = json!({
            "hooksConfig": {"enabled": false},
            "general": {"enableAutoUpdate": false},
            "tools": {"sandbox": false},
            // The listing would come before the prompt, and spoil the cache.
            "context": {"includeDirectoryTree": false},
        });
        if brief.role == Role::Worker {
            let defaults = json!({"context": {"fileName": ["GEMINI.md", "AGENTS.md"]}});
            system_file(
                &mut launch,
                brief,
                "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
                "system-defaults.json",
                defaults,
            )?;
            // Any `--policy` takes the place of the user's own, so those are named too.
            launch
                .words("--skip-trust --approval-mode yolo --policy ~/.gemini/policies")
                .flag("--policy", brief.inbox.put("policy.toml", WORKER_POLICY)?);
        } else {
            // Nothing is loaded from an untrusted folder. Headless, it refuses to start in one, unless the
            // trust check is off and the distrust comes from the environment.
            let reader = json!({
                "security": {"folderTrust": {"enabled": false}},
                "context": {"fileFiltering": {"respectGeminiIgnore": false}},
            });
            overlay(&mut settings, reader);
            launch
                .var("GEMINI_RESTRICTED_MODE", "true")
                .flag("--policy", brief.inbox.put("policy.toml", READER_POLICY)?);
        }
        system_file(&mut launch, brief, "GEMINI_CLI_SYSTEM_SETTINGS_PATH", "settings.json", settings)?;
        // The inbox's path differs between worktrees, so it too is left out unless the prompt points there.
        let inbox = Some(brief.inbox.seen()).filter(|inbox| brief.prompt.contains(&*inbox.to_string_lossy()));
        launch
            .flag_if("--include-directories", inbox)
            .flag_if("-m", brief.spec.model.as_ref())
            .var("GEMINI_CLI_NO_RELAUNCH", "true")
            .var("NO_BROWSER", "true");
        Ok(launch)
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        match text(&event["type"]) {
            "message" if event["role"] == "assistant" => transcript.said_more(text(&event["content"])),
            "tool_use" => transcript.did(tool_call(&event["tool_name"], &event["parameters"])),
            "result" => {
                let stats = &event["stats"];
                let (input, cached) = (number(&stats["input_tokens"]), number(&stats["cached"]));
                // Thinking is billed as output, but counted only in the total.
                let output = number(&stats["total_tokens"]).saturating_sub(input);
                transcript.tokens = Tokens { input: input.saturating_sub(cached), cached, output };
                transcript.totals_known = stats.is_object();
                transcript.end = Some(match text(&event["status"]) {
                    "success" => End::Done,
                    _ => End::Error(text(&event["error"]["message"]).to_owned()),
                });
            }
            _ => {}
        }
    }

    fn diagnose(&self, transcript: &Transcript, code: Option<i32>, output: &str) -> Option<ProviderFault> {
        const NOT_LOGGED_IN: i32 = 41;
        match &transcript.end {
            None if code == Some(NOT_LOGGED_IN) => Some(fault::dead(output)),
            Some(End::Error(message)) if message.starts_with("[API Error") => {
                // The exit code is the HTTP status modulo 256.
                let status = (400..=529).find(|status| i32::try_from(status % 256).ok() == code);
                fault::classify(status.filter(|_| code != Some(1)), message)
            }
            _ => None,
        }
    }
}

/// It takes `@word` for a file to search for and paste in, and respaces the text around it.
fn escaped(prompt: &str) -> String {
    const NOTE: &str =
        "A backslash was put before every at sign in this message. It is not in the files or commands.";
    if prompt.contains('@') { format!("{}\n{NOTE}\n", prompt.replace('@', "\\@")) } else { prompt.to_owned() }
}

/// Settings for one run can only be passed as a system file. An administrator's own stay in force.
fn system_file(
    launch: &mut Launch,
    brief: &Brief,
    variable: &str,
    name: &str,
    ours: Value,
) -> io::Result<()> {
    let path = brief.users_var(variable).map_or_else(|| Path::new(SYSTEM_DIR).join(name), PathBuf::from);
    let mut settings = match fs::read(&path) {
        Ok(bytes) => serde_json::from_slice(&bytes)
            .map_err(|error| io::Error::other(format!("{} is not plain JSON: {error}", path.display())))?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Value::Null,
        Err(error) => return Err(error),
    };
    overlay(&mut settings, ours);
    launch.var(variable, brief.inbox.put(name, &settings.to_string())?);
    Ok(())
}
