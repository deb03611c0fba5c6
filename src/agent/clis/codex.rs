//! Codex.

use std::io;

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use semver::Version;
use serde_json::{Value, json};

use super::{
    Adapter, Brief, Cli, Launch, list, number, option, overlay, skill_files_in, text,
    users_settings,
};
use crate::agent::Role;
use crate::agent::account::{Account, Payer};
use crate::agent::fault::{Cause, Fault};
use crate::agent::transcript::{End, Tokens, ToolCall, Transcript};
use crate::agent::usage_file::RecordName;
use crate::model::{AgentSpec, SandboxMode};
use crate::sandbox::cli::{Folder, Login, Needs, UserSetup};

const API_KEY: &str = "CODEX_API_KEY";

pub static CLI: Cli = Cli {
    package: "@openai/codex",
    minimum_version: Version::new(0, 160, 1),
    tested_version: Version::new(0, 177, 4),
    log_in: "run `codex login`, or set CODEX_API_KEY",
    instruction_files: &["AGENTS.md"],
    reports_cost: false,
    takes_effort: true,
    tools: &[],
    needs: NEEDS,
    adapter: &Codex,
};

#[rustfmt::skip]
const NEEDS: Needs = Needs {
    name: "codex",
    keys: &["AZURE_OPENAI_", "CODEX_", "OPENAI_"],
    folders: &[Folder {
        variable: "CODEX_HOME",
        default: ".codex",
        logins: &[Login { file: "auth.json", is_by_key: false, freshness: "/last_refresh", renewal: None }],
        settings: &[
            "*.config.toml", ".env", "AGENTS.md", "AGENTS.override.md", "agents", "config.toml",
            "hooks", "hooks.json", "packages", "plugins", "prompts", "rules", "skills",
        ],
        other_secrets: &[&[".credentials.json"]],
        ..Folder::EMPTY
    }],
    main_settings: &["config.toml", "*.config.toml"],
    provider_tables: &["model_providers"],
    path_settings: &["/agents", "/model_catalog_json", "/model_instructions_file", "/model_providers", "/skills"],
    also_reads: &[".agents"],
    instructions: &["AGENTS.md", "skills"],
    temp_folders: &["codex-"],
    ..Needs::NONE
};

struct Codex;

impl Adapter for Codex {
    fn account(&self, spec: &AgentSpec, setup: &UserSetup) -> Account {
        let settings = settings_in_force(spec, setup);
        let name = text(&settings["model_provider"]);
        let provider = &settings["model_providers"][name];
        if let Some(variable) = provider["env_key"].as_str() {
            return Payer::Variable(variable.to_owned()).into();
        }
        if !matches!(name, "" | "openai") && provider["requires_openai_auth"] != true {
            return Payer::Setting(format!("the provider `{name}`")).into();
        }
        let login = setup.file("auth.json");
        let payer = if login["tokens"].is_object() {
            Payer::LogIn("ChatGPT log-in".to_owned())
        } else if login["OPENAI_API_KEY"].is_string() {
            Payer::LogIn("stored OpenAI key".to_owned())
        } else if matches!(
            text(&settings["cli_auth_credentials_store"]),
            "keyring" | "auto"
        ) {
            Payer::LogIn("log-in in the system keyring".to_owned())
        } else {
            Payer::Unknown
        };
        // Only `codex exec` reads this variable, and there it wins over the log-in.
        match setup.var(API_KEY) {
            None => payer.into(),
            Some(_) if setup.is_named_by_plan(API_KEY) || payer == Payer::Unknown => {
                Payer::Variable(API_KEY.to_owned()).into()
            }
            Some(_) => Account {
                payer,
                unused_key: Some(API_KEY),
            },
        }
    }

    fn launch(&self, brief: &Brief) -> io::Result<Launch> {
        // If they cannot be read, Codex will say why.
        let users = users_settings(brief.setup).unwrap_or_default();
        // A log-in shell would bring back the secrets that the user's profile exports.
        let mut launch = Launch::new(
            brief.prompt,
            "exec --json --skip-git-repo-check -c approval_policy=never -c allow_login_shell=false
             -c agents.enabled=false -c features.multi_agent_v2=false -c web_search=disabled
             -c features.hooks=false -c notify=[] -c features.memories=false
             -c features.unbounded_connection_retries=false",
        );
        // Its record of the session tells what it has used so far, but has no place in the user's own folder.
        if matches!(brief.sandbox, SandboxMode::Off | SandboxMode::Seatbelt) {
            launch.words("--ephemeral");
        }
        // Its own sandbox fails in silence where it cannot nest, so it is used only to keep an
        // otherwise unconfined reviewer from writing. The user's rules would let commands out of it.
        let is_unconfined_reader = brief.role != Role::Worker && brief.sandbox == SandboxMode::Off;
        launch.flag(
            "-s",
            if is_unconfined_reader {
                "read-only"
            } else {
                "danger-full-access"
            },
        );
        if is_unconfined_reader && !brief.spec.args.iter().any(|word| word == "--ignore-rules") {
            launch.words("--ignore-rules");
        }
        let effort = brief
            .spec
            .effort()
            .map(|effort| format!("model_reasoning_effort={effort}"));
        launch
            .flag_if("-m", brief.spec.model())
            .flag_if("-c", effort);
        if brief.role == Role::Worker {
            let names = list(&users["project_doc_fallback_filenames"])
                .iter()
                .map(text)
                .chain(["CLAUDE.md"]);
            launch.flag(
                "-c",
                format!("project_doc_fallback_filenames={}", Value::from_iter(names)),
            );
        } else {
            // No setting keeps the skills in its working directory from the model.
            launch.flag("-C", brief.inbox.seen());
            // Their tools act outside any sandbox.
            let servers = users["mcp_servers"].as_object().into_iter().flatten();
            let off = Vec::from_iter(servers.map(|(name, server)| disabled(name, server)));
            launch.flag("-c", format!("mcp_servers={{{}}}", off.join(",")));
            launch.words("-c features.apps=false -c features.plugins=false");
        }
        if let Some(schema) = &brief.schema {
            launch.flag(
                "--output-schema",
                brief.inbox.put("schema.json", &schema.to_string())?,
            );
        }
        Ok(launch)
    }

    fn is_own(&self, event: &Value) -> bool {
        event["type"] == "thread.started"
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        let item = &event["item"];
        match (text(&event["type"]), text(&item["type"])) {
            ("thread.started", _) => {
                let ending = format!("-{}.jsonl", text(&event["thread_id"]));
                transcript.record = Some(RecordName {
                    folder: "sessions",
                    ending,
                });
            }
            ("item.completed", "agent_message") => transcript.said(text(&item["text"])),
            ("item.started", "command_execution") => {
                let call = ToolCall {
                    summary: run(text(&item["command"])),
                    skills: skill_files_in(text(&item["command"])),
                };
                transcript.call_started(text(&item["id"]), call);
            }
            ("item.started", "file_change") => {
                let call = ToolCall {
                    summary: format!("edit {}", text(&item["changes"][0]["path"])),
                    skills: Vec::new(),
                };
                transcript.call_started(text(&item["id"]), call);
            }
            ("item.completed", _) => {
                transcript.call_ended(text(&item["id"]), item["exit_code"] == 0);
            }
            // These also come in runs that go on to succeed.
            ("error", _) => {
                if let Some(
                    fault @ (Fault::Limited { .. }
                    | Fault::Fatal {
                        cause: Cause::LogIn,
                        ..
                    }),
                ) = classify(text(&event["message"]))
                {
                    transcript.retrying(fault);
                }
            }
            ("turn.completed", _) => {
                transcript.tokens = tokens(&event["usage"]);
                transcript.totals_known = event["usage"].is_object();
                transcript.end = Some(End::Done);
            }
            ("turn.failed", _) => {
                let message = text(&event["error"]["message"]);
                transcript.end = Some(End::from_fault(classify(message), message));
            }
            _ => {}
        }
    }

    /// A command that its rules forbid leaves no event, only a line in its log.
    fn read_output(&self, output: &str, transcript: &mut Transcript) {
        for line in output.lines().filter(|line| !line.starts_with('{')) {
            if let Some((_, rest)) = line.split_once("Rejected(\\\"`")
                && let Some((command, _)) = rest.split_once("` rejected")
            {
                transcript.was_denied(&run(command));
            }
        }
    }

    fn read_record(&self, entry: &Value, transcript: &mut Transcript) {
        let total = &entry["payload"]["info"]["total_token_usage"];
        if total.is_object() {
            transcript.tokens = tokens(total);
        }
    }
}

/// `config.toml`, with the profile that the agent's `args` select on top.
fn settings_in_force(spec: &AgentSpec, setup: &UserSetup) -> Value {
    let mut settings = setup.file("config.toml");
    if let Some(profile) = option(&spec.args, &["-p", "--profile"]) {
        let profile = setup.file(&format!("{profile}.config.toml"));
        if profile.is_object() {
            overlay(&mut settings, profile);
        }
    }
    settings
}

/// It needs an address of the right kind, in case the profile that defines the server is not in use.
fn disabled(name: &str, server: &Value) -> String {
    let address = if server["url"].is_string() {
        "url='http://disabled.invalid'"
    } else {
        "command='false'"
    };
    format!("{}={{enabled=false,{address}}}", json!(name))
}

fn run(command: &str) -> String {
    // It comes as `bash -lc 'the command'`.
    let words = shlex::split(command).unwrap_or_default();
    format!("run {}", words.last().map_or(command, String::as_str))
}

fn tokens(usage: &Value) -> Tokens {
    let cached = number(&usage["cached_input_tokens"]);
    let input = number(&usage["input_tokens"]).saturating_sub(cached);
    Tokens {
        input,
        cached,
        output: number(&usage["output_tokens"]),
    }
}

/// Codex reports failures in prose alone.
fn classify(message: &str) -> Option<Fault> {
    if message.contains("hit your usage limit") {
        return Some(Fault::limited_until(
            message,
            reset_time(message, &ZonedDateTime::now()),
        ));
    }
    let status = message.split_once("status").and_then(|(_, rest)| {
        rest.trim_start_matches([':', ' ', '"'])
            .get(..3)
            .and_then(|digits| digits.parse().ok())
    });
    Fault::of_request(status, message)
}

/// Reads "try again at 8:55 AM." or "try again at Jan 3rd, 2027 8:55 AM.", both in local time.
pub(super) fn reset_time(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let when = message.rsplit_once("ry again at ")?.1.trim_end_matches('.');
    let when = match when.split_once(", ") {
        Some((day, rest)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day} {rest}")).ok()?
        }
        None => now
            .date()
            .to_datetime(Time::strptime("%I:%M %p", when).ok()?),
    };
    // The seconds were dropped, so the reset is at some point within that minute.
    let reset = when
        .to_zoned_datetime(now.time_zone().clone())
        .ok()?
        .timestamp();
    reset
        .checked_add(SignedDuration::from_mins(1))
        .ok()
        .filter(|reset| *reset > now.timestamp())
}
