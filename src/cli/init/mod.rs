use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use super::{Context, out};
use crate::state::{self, Error, Result};
use crate::toolchains::Proposal;

/// Write a starter plan, a contract template and a skill for coding agents. Overwrites nothing
#[derive(clap::Args)]
pub struct Args {}

const TEMPLATE: &str = include_str!("../../../contracts/TEMPLATE.md");

/// Where Claude Code and Codex look.
const SKILLS: [&str; 2] = [
    ".claude/skills/fanout/SKILL.md",
    ".agents/skills/fanout/SKILL.md",
];

pub fn run(_: Args, context: &Context) -> Result<ExitCode> {
    let repo = state::open_repository(&context.dir)?;
    let (root, folder) = (repo.root(), contracts_folder(repo.root()));
    let toolchain = Proposal::for_project(root);
    let plan = state::starter_plan(root, folder);
    let skill = include_str!("SKILL.md").replace("@CONTRACTS@", folder);
    let template = format!("{folder}/TEMPLATE.md");
    let files = [
        ("plan.toml", plan.as_str()),
        (&template, TEMPLATE),
        (SKILLS[0], &skill),
        (SKILLS[1], &skill),
    ];

    let up = "../".repeat(
        context
            .dir
            .strip_prefix(root)
            .map_or(0, |below| below.iter().count()),
    );
    let mut wrote_plan = false;
    for (name, text) in files {
        let is_new = create(&root.join(name), text).map_err(|error| {
            Error::refused(
                format!("cannot write {up}{name}: {error}"),
                "fix that and run `fanout init` again; it keeps what is there",
            )
        })?;
        wrote_plan |= is_new && name == "plan.toml";
        out::say(if is_new {
            format!("wrote {up}{name}")
        } else {
            format!("kept  {up}{name}, which is already there")
        });
    }
    match toolchain.test {
        _ if !wrote_plan => {}
        Some(test) => out::say(format!("\nNothing will land unless `{test}` passes.")),
        None => {
            out::say("\nFound no one plain test command. Put yours under `checks` in plan.toml.")
        }
    }
    out::say(format!(
        "\nNext, copy {up}{template} for each piece of work, fill it in, and run `fanout check`."
    ));
    Ok(ExitCode::SUCCESS)
}

/// A project may have a `contracts` of its own: Solidity sources, say, or API specifications.
fn contracts_folder(root: &Path) -> &'static str {
    let usual = root.join("contracts");
    let is_ours = fs::read_to_string(usual.join("TEMPLATE.md"))
        .is_ok_and(|text| text.contains("Forbidden"))
        || fs::read_to_string(root.join("plan.toml"))
            .is_ok_and(|plan| plan.contains("\"contracts/"));
    let is_free =
        !usual.exists() || fs::read_dir(&usual).is_ok_and(|mut entries| entries.next().is_none());
    if is_ours || is_free {
        "contracts"
    } else {
        "fanout-contracts"
    }
}

/// False if something has that name already.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        file => file?.write_all(text.as_bytes()).map(|()| true),
    }
}
