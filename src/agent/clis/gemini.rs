//! Gemini CLI.

use std::io;

use indexmap::IndexSet;
use semver::Version;
use serde_json::{Value, json};

use super::{
    Adapter, Brief, Cli, Launch, list, number, overlay, skills_in, text, tool_call, users_settings,
};
use crate::agent::account::{Account, Payer};
use crate::agent::fault::{Cause, Fault};
use crate::agent::transcript::{End, Tokens, ToolCall, Transcript};
use crate::agent::usage_file::RecordName;
use crate::agent::{Role, Tool};
use crate::model::AgentSpec;
use crate::sandbox::cli::{Around, Cloud, Folder, Login, Needs, UserSetup, Variables};

const API_KEY: &str = "GEMINI_API_KEY";
const USE_LOGIN: &str = "GOOGLE_GENAI_USE_GCA";

pub static CLI: Cli = Cli {
    package: "@google/gemini-cli",
    minimum_version: Version::new(0, 61, 0),
    tested_version: Version::new(0, 72, 0),
    log_in: "run `gemini` and log in, or set GEMINI_API_KEY",
    instruction_files: &["GEMINI.md"],
    reports_cost: false,
    takes_effort: false,
    tools: &[
        (Tool::Shell, "run_shell_command"),
        (Tool::Read, "read_file"),
        (Tool::Read, "read_many_files"),
        (Tool::Edit, "replace"),
        (Tool::Write, "write_file"),
        (Tool::Glob, "glob"),
        (Tool::Glob, "list_directory"),
        (Tool::Grep, "grep_search"),
        (Tool::Skill, "activate_skill"),
    ],
    needs: NEEDS,
    adapter: &Gemini,
};

#[rustfmt::skip]
const NEEDS: Needs = Needs {
    name: "gemini",
    keys: &["GEMINI_", "GOOGLE_API_KEY"],
    clouds: &[("GOOGLE_GENAI_USE_VERTEXAI", Cloud::GOOGLE)],
    folders: &[Folder {
        variable: "GEMINI_CLI_HOME",
        inner: ".gemini",
        logins: &[Login { file: "oauth_creds.json", is_by_key: false, freshness: "/expiry_date", renewal: None }],
        seeds: &["google_accounts.json"],
        settings: &[
            "*.md", ".env", "agents", "commands", "extensions", "gemini-credentials.json",
            "mcp-server-enablement.json", "policies", "settings.json", "skills",
        ],
        other_secrets: &[&["*-oauth-tokens.json"], &["extensions", "*", ".env"]],
        around: Around::Home,
        // Its notes to itself, and a stale lock that would delay the next run by ten seconds.
        discarded: &[&["tmp", "*", "memory"], &["projects.json.lock"]],
        ..Folder::EMPTY
    }],
    main_settings: &["settings.json"],
    variables: Variables::InEnvFile,
    path_settings: &["/context/includeDirectories", "/policyPaths"],
    also_reads: &[".agents"],
    instructions: &["GEMINI.md", "skills"],
    session_variables: &["GEMINI_CLI_IDE_", "GEMINI_CLI_IN_SHELL", "GEMINI_CLI_NESTED_SESSION"],
    temp_folders: &["gemini-"],
    spool: true,
    ..Needs::NONE
};

struct Gemini;

const DENIED_TOOLS: [&str; 5] = [
    "invoke_agent",
    "enter_plan_mode",
    "web_fetch",
    "google_web_search",
    "save_memory",
];

/// No others are even registered. Its "plan" mode is no substitute: the model can leave that by itself.
const READER_TOOLS: [&str; 4] = ["read_file", "list_directory", "glob", "grep_search"];

impl Adapter for Gemini {
    /// It chooses in the same way with and without a terminal.
    fn account(&self, _: &AgentSpec, setup: &UserSetup) -> Account {
        let settings = users_settings(setup).unwrap_or_default();
        let key = || Payer::Variable(API_KEY.to_owned());
        let payer = match settings["security"]["auth"]["selectedType"].as_str() {
            Some("oauth-personal") => match setup.file("google_accounts.json")["active"].as_str() {
                Some(address) => Payer::LogIn(format!("Google log-in ({address})")),
                None => Payer::LogIn("Google log-in".to_owned()),
            },
            Some("gemini-api-key") if setup.var(API_KEY).is_some() => key(),
            Some(other) => Payer::Setting(format!("the auth type `{other}`")),
            None if setup.var(USE_LOGIN) == Some("true") => {
                Payer::LogIn("Google log-in".to_owned())
            }
            None => match (setup.cloud_variable(), setup.var(API_KEY)) {
                (Some(variable), _) => Payer::Setting(variable.to_owned()),
                (None, Some(_)) => key(),
                (None, None) => Payer::Unknown,
            },
        };
        payer.into()
    }

    fn launch(&self, brief: &Brief) -> io::Result<Launch> {
        let mut launch = Launch::new(escaped(brief.prompt), "-o stream-json");
        let users = users_settings(brief.setup)?;
        if brief.role == Role::Worker {
            // It reads settings before arguments. So the tree's settings, which would overrule fanout's, are
            // distrusted, and its instructions and skills trusted.
            launch
                .var("GEMINI_CLI_TRUST_WORKSPACE", "false")
                .words("--skip-trust --approval-mode yolo");
        } else {
            // Nothing is loaded from a folder that it distrusts, except a system prompt that a variable asks for.
            launch
                .var("GEMINI_RESTRICTED_MODE", "true")
                .var("GEMINI_SYSTEM_MD", "false");
        }
        // Any `--policy` takes the place of the user's own, so those are named too.
        for path in list(&users["policyPaths"])
            .iter()
            .map(text)
            .chain(["~/.gemini/policies"])
        {
            launch.flag("--policy", path);
        }
        // Above the 950 that it gives to what the user has allowed for good.
        let denied = json!([&DENIED_TOOLS, brief.withheld_tools].concat());
        let policy = format!("[[rule]]\ntoolName = {denied}\ndecision = 'deny'\npriority = 999\n");
        launch.flag("--policy", brief.inbox.put("policy.toml", &policy)?);
        launch.settings = Some(settings(users, brief.role).to_string());
        // The inbox's path differs between worktrees, so it too is left out unless the prompt points there.
        let inbox = Some(brief.inbox.seen())
            .filter(|inbox| brief.prompt.contains(&*inbox.to_string_lossy()));
        launch
            .flag_if("--include-directories", inbox)
            .flag_if("-m", brief.spec.model())
            .var("GEMINI_CLI_NO_RELAUNCH", "true")
            .var("GEMINI_SANDBOX", "false")
            .var("NO_BROWSER", "true");
        Ok(launch)
    }

    fn is_own(&self, event: &Value) -> bool {
        event["type"] == "init" && event["session_id"].is_string()
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        match text(&event["type"]) {
            "init" => {
                let id = text(&event["session_id"])
                    .split('-')
                    .next()
                    .unwrap_or_default();
                transcript.record = Some(RecordName {
                    folder: "tmp",
                    ending: format!("-{id}.jsonl"),
                });
            }
            "message" if event["role"] == "assistant" => {
                transcript.said_more(text(&event["content"]))
            }
            "tool_use" => {
                let call = ToolCall {
                    summary: tool_call(&event["tool_name"], &event["parameters"]),
                    skills: skills_in(&CLI, &event["tool_name"], &event["parameters"]),
                };
                transcript.call_started(text(&event["tool_id"]), call);
            }
            "tool_result" => {
                let call =
                    transcript.call_ended(text(&event["tool_id"]), event["status"] == "success");
                // A tool that is denied outright is not registered at all.
                if let Some(call) = call
                    && matches!(
                        text(&event["error"]["type"]),
                        "policy_violation" | "tool_not_registered"
                    )
                {
                    transcript.was_denied(&call);
                }
            }
            "result" => {
                let stats = &event["stats"];
                transcript.tokens = tokens(
                    &stats["input_tokens"],
                    &stats["cached"],
                    &stats["total_tokens"],
                );
                transcript.totals_known = stats.is_object();
                transcript.end = Some(match text(&event["status"]) {
                    "success" => End::Done,
                    _ => End::Error(text(&event["error"]["message"]).to_owned()),
                });
            }
            _ => {}
        }
    }

    /// A message is written again whenever one of its tool calls gets on.
    fn read_record(&self, entry: &Value, transcript: &mut Transcript) {
        let id = text(&entry["id"]);
        let used = &entry["tokens"];
        if used.is_object() {
            transcript.count(id, tokens(&used["input"], &used["cached"], &used["total"]));
        }
    }

    fn diagnose(&self, transcript: &Transcript, code: Option<i32>, output: &str) -> Option<Fault> {
        const NOT_LOGGED_IN: i32 = 41;
        match &transcript.end {
            None if code == Some(NOT_LOGGED_IN) => Some(Fault::fatal(Cause::LogIn, output)),
            Some(End::Error(message)) if message.starts_with("[API Error") => {
                // The exit code is the HTTP status modulo 256.
                let status = (400..=529).find(|status| i32::try_from(status % 256).ok() == code);
                Fault::of_request(status.filter(|_| code != Some(1)), message)
            }
            _ => None,
        }
    }
}

/// Thinking is billed as output, but counted only in the total.
fn tokens(input: &Value, cached: &Value, total: &Value) -> Tokens {
    let [input, cached, total] = [input, cached, total].map(number);
    Tokens {
        input: input.saturating_sub(cached),
        cached,
        output: total.saturating_sub(input),
    }
}

/// It takes `@word` for a file to search for and paste in, and respaces the text around it.
fn escaped(prompt: &str) -> String {
    const NOTE: &str = "A backslash was put before every at sign in this message. It is not in the files or commands.";
    if prompt.contains('@') {
        format!("{}\n{NOTE}\n", prompt.replace('@', "\\@"))
    } else {
        prompt.to_owned()
    }
}

/// The user's settings with fanout's over them. A system file would need no copy, but Gemini CLI reads
/// one only if root owns it and every folder above it.
fn settings(mut users: Value, role: Role) -> Value {
    let for_role = if role == Role::Worker {
        let own = &users["context"]["fileName"];
        let own = own
            .as_array()
            .map_or(std::slice::from_ref(own), Vec::as_slice);
        let names: IndexSet<_> = own
            .iter()
            .filter_map(Value::as_str)
            .chain(["GEMINI.md", "AGENTS.md", "CLAUDE.md"])
            .collect();
        json!({"context": {"fileName": Vec::from_iter(names)}})
    } else {
        // Headless, it refuses to start in a folder that it distrusts, unless this check is off.
        json!({
            "security": {"folderTrust": {"enabled": false}},
            "context": {"fileFiltering": {"respectGeminiIgnore": false}},
            "tools": {"core": READER_TOOLS, "discoveryCommand": ""},
            "skills": {"enabled": false},
            "advanced": {"ignoreLocalEnv": true},
        })
    };
    let for_all = json!({
        "hooksConfig": {"enabled": false},
        "general": {"enableAutoUpdate": false, "checkpointing": {"enabled": false}},
        "experimental": {"autoMemory": false},
        "ide": {"enabled": false},
        // The listing would come before the prompt, and spoil the cache.
        "context": {"includeDirectoryTree": false},
    });
    overlay(&mut users, for_all);
    overlay(&mut users, for_role);
    users
}
