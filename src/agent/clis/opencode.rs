//! opencode.

use std::io;

use jiff::{SignedDuration, Timestamp};
use semver::Version;
use serde_json::{Value, json};

use super::{
    Adapter, Brief, Cli, Launch, list, number, option, overlay, skills_in, text, tool_call,
    users_settings,
};
use crate::agent::account::{Account, Payer};
use crate::agent::fault::{Cause, Fault};
use crate::agent::transcript::{End, Tokens, Transcript};
use crate::agent::{Role, Tool};
use crate::model::AgentSpec;
use crate::sandbox;
use crate::sandbox::cli::{Around, Cloud, Folder, Login, Needs, UserSetup};

pub static CLI: Cli = Cli {
    package: "opencode-ai",
    minimum_version: Version::new(1, 18, 4),
    tested_version: Version::new(1, 19, 5),
    log_in: "run `opencode auth login`, or set the provider's key",
    instruction_files: &["AGENTS.md"],
    reports_cost: true,
    takes_effort: true,
    tools: &[
        (Tool::Shell, "bash"),
        (Tool::Read, "read"),
        (Tool::Edit, "edit"),
        // One permission covers both.
        (Tool::Write, "edit"),
        (Tool::Write, "write"),
        (Tool::Glob, "glob"),
        (Tool::Grep, "grep"),
        (Tool::Skill, "skill"),
    ],
    needs: NEEDS,
    adapter: &Opencode,
};

#[rustfmt::skip]
const NEEDS: Needs = Needs {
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
            logins: &[Login { file: "auth.json", is_by_key: true, freshness: "/expires", renewal: None }],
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
    path_settings: &["/agent", "/instructions", "/plugin", "/provider", "/skills"],
    also_reads: &[".agents"],
    instructions: &["AGENTS.md", "skills"],
    temp_folders: &["opencode"],
    spool: true,
    ..Needs::NONE
};

const FOLDER: Folder = Folder {
    inner: "opencode",
    ..Folder::EMPTY
};

struct Opencode;

/// How the error of a denied tool call starts. It has no type.
const DENIALS: [&str; 2] = [
    "The user has specified a rule",
    "The user rejected permission",
];

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

impl Adapter for Opencode {
    /// It chooses in the same way with and without a terminal.
    fn account(&self, spec: &AgentSpec, setup: &UserSetup) -> Account {
        let settings = users_settings(setup).unwrap_or_default();
        let model = spec.model().unwrap_or(text(&settings["model"]));
        let Some((provider, _)) = model.split_once('/') else {
            return Payer::Setting("opencode's default model".to_owned()).into();
        };
        let has_own_key = settings["provider"][provider]["options"]["apiKey"].is_string();
        let payer = match text(&setup.file("auth.json")[provider]["type"]) {
            "oauth" if !has_own_key => Payer::LogIn(format!("{provider} log-in")),
            "api" if !has_own_key => Payer::LogIn(format!("stored {provider} key")),
            _ => Payer::Setting(format!("the provider `{provider}`")),
        };
        payer.into()
    }

    fn launch(&self, brief: &Brief) -> io::Result<Launch> {
        let mut launch = Launch::new(
            brief.prompt,
            "run --format json --title fanout --print-logs --log-level ERROR",
        );
        let mut config = match brief.setup.var(CONFIG) {
            Some(own) => jsonc_parser::parse_to_serde_value(own, &Default::default())
                .map_err(|error| io::Error::other(format!("{CONFIG} is not JSON: {error}")))?,
            None => Value::Null,
        };
        // If they cannot be read, opencode will say why.
        let mut users = users_settings(brief.setup).unwrap_or_default();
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
            .flag_if("-m", brief.spec.model())
            .flag_if("--variant", brief.spec.effort())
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
            "step_start" => {
                transcript.in_turn(text(&part["id"]));
                transcript.end = None;
                transcript.totals_known = false;
            }
            "text" => transcript.said(text(&part["text"])),
            "tool_use" => {
                let call = tool_call(&part["tool"], &part["state"]["input"]);
                let error = text(&part["state"]["error"]);
                if DENIALS.iter().any(|start| error.starts_with(start)) {
                    transcript.was_denied(&call);
                }
                let state = &part["state"];
                if state["status"] == "completed" && number(&state["metadata"]["exit"]) == 0 {
                    transcript.loaded(&skills_in(&CLI, &part["tool"], &state["input"]));
                }
                transcript.did(call);
            }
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
                transcript.end = Some(match text(&error["name"]) {
                    // `diagnose` may find the cause in its log.
                    "UnknownError" => End::Unexplained(message.to_owned()),
                    _ => End::from_fault(classify(error, message), message),
                });
            }
            _ => {}
        }
    }

    /// It waits out a rate limit, and fails on an unknown model, with the cause only in its log.
    fn diagnose(&self, _: &Transcript, code: Option<i32>, output: &str) -> Option<Fault> {
        let mut lines = output.lines().rev();
        let last = if code.is_some() {
            lines.find(|line| is_log(line))
        } else {
            lines.next()
        };
        let (_, error) = last.filter(|line| is_log(line))?.split_once("error=\"")?;
        let error = error.split('"').next()?;
        if error.starts_with("ProviderModelNotFoundError") {
            return Some(Fault::fatal(Cause::Model, error));
        }
        (code.is_none() && error.starts_with("AI_APICallError")).then(|| Fault::limited(error))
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
    let denied = [&["task", "webfetch", "websearch"], brief.withheld_tools].concat();
    let denials = json!({"permission": denials(&denied)});
    let asked_for = option(&brief.spec.args, &["--agent"]);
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

/// The last matching rule wins, and a key that the user has too would keep its place. So each name ends in a wildcard.
fn denials(tools: &[&str]) -> Value {
    let rule = |tool: &&str| (format!("{}?", &tool[..tool.len() - 1]), "deny");
    tools.iter().map(rule).collect()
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
    let mut permission = json!({"*": "deny", "read": read, "glob": "allow", "grep": "allow", "external_directory": outside});
    for tool in brief.withheld_tools {
        permission[tool] = "deny".into();
    }
    json!({"agent": {"fanout-reader": {"mode": "primary", "permission": permission}}})
}

fn is_log(line: &str) -> bool {
    line.starts_with("timestamp=")
}

fn classify(error: &Value, message: &str) -> Option<Fault> {
    let data = &error["data"];
    match text(&error["name"]) {
        "ProviderAuthError" => return Some(Fault::fatal(Cause::LogIn, message)),
        "ContentFilterError"
        | "ContextOverflowError"
        | "MessageAbortedError"
        | "MessageOutputLengthError" => return None,
        _ => {}
    }
    // OpenAI reports an empty account with status 429.
    if text(&data["responseBody"]).contains("insufficient_quota") {
        return Some(Fault::fatal(Cause::Other, message));
    }
    if data["isRetryable"] == true {
        let wait = text(&data["responseHeaders"]["retry-after"])
            .parse()
            .ok()
            .map(SignedDuration::from_secs);
        return Some(Fault::limited_until(
            message,
            wait.and_then(|wait| Timestamp::now().checked_add(wait).ok()),
        ));
    }
    Fault::of_request(data["statusCode"].as_u64(), message)
}
