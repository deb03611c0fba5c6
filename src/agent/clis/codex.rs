//! Codex.

use std::io;

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde_json::{Value, json};

use super::{Adapter, Brief, Facts, Launch, list, number, text};
use crate::agent::transcript::{End, Tokens, Transcript};
use crate::agent::usage_file::RecordName;
use crate::agent::{Role, fault};
use crate::model::{ProviderFault, SandboxMode};
use crate::sandbox::cli::{Folder, Needs};

#[rustfmt::skip]
pub const NEEDS: Needs = Needs {
    name: "codex",
    keys: &["AZURE_OPENAI_", "CODEX_", "OPENAI_"],
    folders: &[Folder {
        variable: "CODEX_HOME",
        default: ".codex",
        logins: &["auth.json"],
        settings: &[
            "*.config.toml", ".env", "AGENTS.md", "AGENTS.override.md", "agents", "config.toml",
            "hooks", "hooks.json", "packages", "plugins", "prompts", "rules", "skills",
        ],
        other_secrets: &[&[".credentials.json"]],
        ..Folder::EMPTY
    }],
    main_settings: &["config.toml", "*.config.toml"],
    provider_tables: &["model_providers"],
    instructions: &["AGENTS.md", "skills"],
    temp_folders: &["codex-"],
    ..Needs::NONE
};

pub struct Codex;

impl Adapter for Codex {
    fn facts(&self) -> Facts {
        Facts {
            needs: &NEEDS,
            package: "@openai/codex",
            tested_version: "0.177.4",
            log_in: "run `codex login`, or set CODEX_API_KEY",
            reports_cost: false,
            takes_effort: true,
        }
    }

    fn launch(&self, brief: &Brief) -> io::Result<Launch> {
        // If they cannot be read, Codex will say why.
        let users = brief.settings().unwrap_or_default();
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
            .effort
            .as_ref()
            .map(|effort| format!("model_reasoning_effort={effort}"));
        launch
            .flag_if("-m", brief.spec.model.as_ref())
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
                // It comes as `bash -lc 'the command'`.
                let words = shlex::split(text(&item["command"])).unwrap_or_default();
                transcript.did(format!(
                    "run {}",
                    words.last().map_or("a command", String::as_str)
                ));
            }
            ("item.started", "file_change") => {
                transcript.did(format!("edit {}", text(&item["changes"][0]["path"])))
            }
            // These also come in runs that go on to succeed.
            ("error", _) => {
                if let Some(fault) = classify(text(&event["message"])) {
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

    fn read_record(&self, entry: &Value, transcript: &mut Transcript) {
        let total = &entry["payload"]["info"]["total_token_usage"];
        if total.is_object() {
            transcript.tokens = tokens(total);
        }
    }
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
fn classify(message: &str) -> Option<ProviderFault> {
    if message.contains("hit your usage limit") {
        return Some(fault::limited_until(
            message,
            reset_time(message, &ZonedDateTime::now()),
        ));
    }
    if message.starts_with("Quota exceeded") || message.starts_with("Missing environment variable")
    {
        return Some(fault::dead(message));
    }
    let status = message.split_once("status").and_then(|(_, rest)| {
        rest.trim_start_matches([':', ' ', '"'])
            .get(..3)
            .and_then(|digits| digits.parse().ok())
    });
    fault::classify(status, message)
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
