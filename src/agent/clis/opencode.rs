//! opencode.

use std::io;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Adapter, Brief, Facts, Launch, list, number, overlay, text, tool_call};
use crate::agent::transcript::{End, Tokens, Transcript};
use crate::agent::{Role, fault};
use crate::model::ProviderFault;
use crate::sandbox;
use crate::sandbox::cli::{Around, Cloud, Folder, Needs};

#[rustfmt::skip]
pub const NEEDS: Needs = Needs {
    name: "opencode",
    keys: &[
        "ANTHROPIC_", "AZURE_API_KEY", "CEREBRAS_", "DEEPSEEK_", "FIREWORKS_", "GEMINI_",
        "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_", "GROQ_", "MISTRAL_", "MOONSHOT_", "OPENAI_",
        "OPENCODE_", "OPENROUTER_", "TOGETHER_", "XAI_", "ZHIPU_",
    ],
    clouds: &[("AWS_BEARER_TOKEN_BEDROCK", Cloud::AWS)],
    folders: &[
        Folder {
            variable: "XDG_DATA_HOME",
            default: ".local/share",
            logins: &["auth.json"],
            other_secrets: &[&["mcp-auth.json"]],
            around: Around::OtherTools,
            ..FOLDER
        },
        Folder { variable: "XDG_STATE_HOME", default: ".local/state", seeds: &["model.json"], ..FOLDER },
        Folder { variable: "XDG_CACHE_HOME", default: ".cache", seeds: &["models.json"], ..FOLDER },
        Folder {
            variable: "XDG_CONFIG_HOME",
            default: ".config",
            settings: &[
                "AGENTS.md", "agent", "agents", "command", "commands", "config.json", "opencode.json",
                "opencode.jsonc", "plugin", "plugins", "prompts", "skill", "skills", "tool", "tools",
            ],
            around: Around::OtherTools,
            ..FOLDER
        },
    ],
    main_settings: &["config.json", "opencode.json", "opencode.jsonc"],
    provider_tables: &["provider"],
    instructions: &["AGENTS.md", "skills"],
    temp_folders: &["opencode"],
    spool: true,
    ..Needs::NONE
};

const FOLDER: Folder = Folder {
    inner: "opencode",
    ..Folder::EMPTY
};

pub struct Opencode;

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

impl Adapter for Opencode {
    fn facts(&self) -> Facts {
        Facts {
            needs: &NEEDS,
            package: "opencode-ai",
            tested_version: "1.19.5",
            log_in: "run `opencode auth login`, or set the provider's key",
            reports_cost: true,
            takes_effort: true,
        }
    }

    fn launch(&self, brief: &Brief) -> io::Result<Launch> {
        let mut launch = Launch::new(
            brief.prompt,
            "run --format json --title fanout --print-logs --log-level ERROR",
        );
        let mut config = match brief.users_var(CONFIG) {
            Some(own) => jsonc_parser::parse_to_serde_value(&own, &Default::default())
                .map_err(|error| io::Error::other(format!("{CONFIG} is not JSON: {error}")))?,
            None => Value::Null,
        };
        // If they cannot be read, opencode will say why.
        let mut users = brief.settings().unwrap_or_default();
        if config.is_object() {
            overlay(&mut users, config.clone());
        }
        overlay(
            &mut config,
            json!({"snapshot": false, "autoupdate": false, "share": "disabled"}),
        );
        if brief.role == Role::Worker {
            overlay(&mut config, worker(brief, &users));
            // Without `--auto`, a permission left at "ask" ends the run. The user's denials still hold.
            launch.words("--auto").flag("--dir", brief.tree);
        } else {
            overlay(&mut config, reader(brief, &users));
            // In the tree it would run the plugins there, and take in the AGENTS.md beside each file it reads.
            launch
                .words("--agent fanout-reader")
                .flag("--dir", brief.inbox.seen());
        }
        launch
            .flag_if("-m", brief.spec.model.as_ref())
            .flag_if("--variant", brief.spec.effort.as_ref())
            .var("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
        launch.merged_env.push((CONFIG, config.to_string().into()));
        Ok(launch)
    }

    fn is_own(&self, event: &Value) -> bool {
        event["sessionID"].is_string()
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => (transcript.end, transcript.totals_known) = (None, false),
            "text" => transcript.said(text(&part["text"])),
            "tool_use" => transcript.did(tool_call(&part["tool"], &part["state"]["input"])),
            "step_finish" => {
                let tokens = &part["tokens"];
                transcript.tokens += Tokens {
                    input: number(&tokens["input"])
                        .saturating_add(number(&tokens["cache"]["write"])),
                    cached: number(&tokens["cache"]["read"]),
                    output: number(&tokens["output"]).saturating_add(number(&tokens["reasoning"])),
                };
                // It says 0 for a model whose price it does not know.
                if let Some(cost) = part["cost"].as_f64().filter(|cost| *cost > 0.0) {
                    *transcript.cost_usd.get_or_insert(0.0) += cost;
                }
                transcript.totals_known = true;
                transcript.end = (part["reason"] == "stop").then_some(End::Done);
            }
            "error" => {
                let error = &event["error"];
                let message = error["data"]["message"]
                    .as_str()
                    .unwrap_or(text(&error["name"]));
                transcript.end = Some(End::from_fault(classify(error, message), message));
            }
            _ => {}
        }
    }

    /// It waits out a rate limit, and fails on an unknown model, with the cause only in its log.
    fn diagnose(&self, _: &Transcript, code: Option<i32>, output: &str) -> Option<ProviderFault> {
        let mut lines = output.lines().rev();
        let last = if code.is_some() {
            lines.find(|line| is_log(line))
        } else {
            lines.next()
        };
        let (_, error) = last.filter(|line| is_log(line))?.split_once("error=\"")?;
        let error = error.split('"').next()?;
        if error.starts_with("ProviderModelNotFoundError") {
            return Some(fault::dead(error));
        }
        (code.is_none() && error.starts_with("AI_APICallError")).then(|| fault::limited(error))
    }
}

fn worker(brief: &Brief, users: &Value) -> Value {
    // Turning the project's configuration off, and its MCP commands, also turns off its instructions and skills.
    let files = ["opencode.json", "opencode.jsonc"].map(|name| brief.real_tree.join(name));
    let files = files.iter().filter(|file| !file.is_symlink());
    let projects = Vec::from_iter(files.filter_map(|file| sandbox::read_settings(file).ok()));
    let in_tree = |path: &str| match path.starts_with('~') || path.contains("://") {
        true => path.to_owned(),
        false => brief.tree.join(path).display().to_string(),
    };
    // With a colon it would be a URL, or a `{file:…}` that opencode pastes in.
    let is_inside =
        |path: &&str| !path.starts_with(['~', '/']) && !path.contains(':') && !path.contains("..");
    let listed = |pointer: &str, always: &[&'static str]| {
        let paths = |settings| {
            Value::pointer(settings, pointer)
                .into_iter()
                .flat_map(list)
                .map(text)
        };
        let all = always
            .iter()
            .copied()
            .chain(paths(users))
            .chain(projects.iter().flat_map(paths).filter(is_inside));
        Value::from_iter(all.map(in_tree))
    };
    // The last matching rule wins, and a key that the user has too would keep its place. Hence the wildcards.
    let denials = json!({"permission": {"tas?": "deny", "webfetc?": "deny", "websearc?": "deny"}});
    let asked_for = brief
        .spec
        .args
        .iter()
        .skip_while(|word| *word != "--agent")
        .nth(1)
        .map(String::as_str);
    let agents = ["build"]
        .into_iter()
        .chain(users["default_agent"].as_str())
        .chain(asked_for);
    let mut worker = json!({
        "instructions": listed("/instructions", &["AGENTS.md", "CLAUDE.md"]),
        "skills": {"paths": listed("/skills/paths", &[".opencode/skills"])},
        "permission": denials["permission"],
        "agent": Value::from_iter(agents.map(|agent| (agent, denials.clone()))),
    });
    if users["default_agent"] == "plan" {
        overlay(&mut worker, json!({"default_agent": "build"}));
    }
    worker
}

/// An agent of its own, whose rules come after the user's and so win.
fn reader(brief: &Brief, users: &Value) -> Value {
    let rules = users["permission"]["read"]
        .as_object()
        .into_iter()
        .flatten();
    let denied = rules
        .filter(|(_, decision)| *decision == "deny")
        .map(|(pattern, _)| pattern);
    // It starts outside the tree, so a path in the tree has more in front.
    let denials = denied
        .flat_map(|pattern| [pattern.clone(), format!("*/{pattern}")])
        .filter(|pattern| pattern != "*/*");
    let read = Value::from_iter(
        denials
            .map(|pattern| (pattern, "deny"))
            .chain([("*".to_owned(), "allow")]),
    );
    let outside = json!({"*": "deny", brief.tree.join("*").display().to_string(): "allow"});
    let permission = json!({"*": "deny", "read": read, "glob": "allow", "grep": "allow", "external_directory": outside});
    json!({"agent": {"fanout-reader": {"mode": "primary", "permission": permission}}})
}

fn is_log(line: &str) -> bool {
    line.starts_with("timestamp=")
}

fn classify(error: &Value, message: &str) -> Option<ProviderFault> {
    let data = &error["data"];
    if error["name"] == "ProviderAuthError"
        || text(&data["responseBody"]).contains("insufficient_quota")
    {
        return Some(fault::dead(message));
    }
    if data["isRetryable"] == true {
        let wait = text(&data["responseHeaders"]["retry-after"])
            .parse()
            .ok()
            .map(SignedDuration::from_secs);
        return Some(fault::limited_until(
            message,
            wait.and_then(|wait| Timestamp::now().checked_add(wait).ok()),
        ));
    }
    fault::classify(data["statusCode"].as_u64(), message)
}
