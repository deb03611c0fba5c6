//! Writes a starter plan, a contract template and a skill. Overwrites nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::state::{self, Error, Result};
use crate::toolchains::Proposal;

pub struct Starter {
    /// The template's path from the repository's root.
    pub template: String,
    /// False if there was a plan already.
    pub is_new: bool,
    /// The project's test command, if it has one plain one.
    pub test: Option<String>,
}

const TEMPLATE: &str = include_str!("../../../contracts/TEMPLATE.md");

/// Where Claude Code and Codex look.
const SKILLS: [&str; 2] = [
    ".claude/skills/fanout/SKILL.md",
    ".agents/skills/fanout/SKILL.md",
];

/// `on_file` hears of each file, and whether it is new.
pub fn init(root: &Path, on_file: impl Fn(&str, bool)) -> Result<Starter> {
    let folder = contracts_folder(root);
    let plan = state::starter_plan(root, folder);
    let skill = include_str!("SKILL.md").replace("@CONTRACTS@", folder);
    let template = format!("{folder}/TEMPLATE.md");
    let files = [
        ("plan.toml", plan.as_str()),
        (&template, TEMPLATE),
        (SKILLS[0], &skill),
        (SKILLS[1], &skill),
    ];

    let mut wrote_plan = false;
    for (name, text) in files {
        let is_new = create(&root.join(name), text).map_err(|error| {
            Error::refused(
                format!("cannot write {name}: {error}"),
                "fix that and run `fanout init` again; it keeps what is there",
            )
        })?;
        wrote_plan |= is_new && name == "plan.toml";
        on_file(name, is_new);
    }
    Ok(Starter {
        template,
        is_new: wrote_plan,
        test: Proposal::for_project(root)
            .test
            .map(|test| test.to_string()),
    })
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
