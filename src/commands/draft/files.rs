//! A draft as files: first in a temporary folder, and once valid where the user wants them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use toml::{Table, Value};

use crate::agent::Draft;
use crate::git::worktree::files::at;
use crate::model::AgentName;
use crate::model::text::one_line;
use crate::plan;
use crate::state::{Error, Result};

/// `NAME.toml`, and `contracts/NAME/` beside it, where no other plan's glob is likely to reach.
pub struct Destination {
    dir: PathBuf,
    name: String,
    starter: Option<Starter>,
}

/// A plan that is there already, and waits for contracts. It stays as it is.
struct Starter {
    text: String,
    /// Where it looks for them.
    folder: String,
}

pub struct Files {
    dir: TempDir,
    /// From `dir`, with their text. The plan is last, so that it never names contracts that are not there yet.
    written: Vec<(PathBuf, String)>,
    plan: PathBuf,
}

impl Destination {
    /// Fails if the files exist already. Called before any agent is paid.
    pub fn claim(plan: &Path) -> Result<Self> {
        let hint = "name a new plan, as in --out plans/typescript.toml";
        let name = plan
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".toml"))
            .filter(|name| is_plain(name));
        let name = name.ok_or_else(|| {
            Error::refused(
                format!(
                    "{} is not a name of letters, digits, `-` and `_` with .toml",
                    plan.display()
                ),
                hint,
            )
        })?;
        let destination = Self {
            dir: plan.with_file_name(""),
            name: name.to_owned(),
            starter: Starter::at(plan),
        };
        if destination.is_a_starter() {
            return Ok(destination);
        }
        for path in [plan, &destination.dir.join(destination.contracts())] {
            match path.symlink_metadata() {
                Ok(_) => {
                    return Err(Error::refused(
                        format!("{} exists already", path.display()),
                        hint,
                    ));
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => {
                    return Err(Error::refused(
                        format!("cannot write {}: {error}", path.display()),
                        hint,
                    ));
                }
            }
        }
        Ok(destination)
    }

    pub fn is_a_starter(&self) -> bool {
        self.starter.is_some()
    }

    fn contracts(&self) -> String {
        self.starter.as_ref().map_or_else(
            || format!("contracts/{}", self.name),
            |starter| starter.folder.clone(),
        )
    }
}

impl Starter {
    fn at(plan: &Path) -> Option<Self> {
        plan::read(plan, &crate::agent::cli_names())
            .ok()
            .filter(plan::Draft::is_a_starter)?;
        let text = fs::read_to_string(plan).ok()?;
        let table: Table = text.parse().ok()?;
        let folder = table
            .get("contracts")?
            .get(0)?
            .as_str()?
            .strip_suffix("/*.md")?
            .to_owned();
        folder
            .split('/')
            .all(is_plain)
            .then_some(Self { text, folder })
    }
}

impl Files {
    /// The error is for the planner.
    pub fn stage(
        draft: &Draft,
        to: &Destination,
        task: &str,
        roles: Option<&AgentName>,
    ) -> std::result::Result<Self, String> {
        let mut written = Vec::new();
        for contract in &draft.contracts {
            let path = format!("{}/{}.md", to.contracts(), contract.id.to_ascii_lowercase());
            if !is_plain(&contract.id) || written.iter().any(|(other, _)| other == Path::new(&path))
            {
                let id = one_line(&contract.id, 100);
                return Err(format!(
                    "the id `{id}` must be unique, short, and only letters, digits, `-` and `_`"
                ));
            }
            written.push((path.into(), format!("{}\n", contract.markdown.trim())));
        }
        if written.is_empty() {
            return Err("the draft has no contracts".to_owned());
        }
        let plan = PathBuf::from(format!("{}.toml", to.name));
        let text = match &to.starter {
            Some(starter) => starter.text.clone(),
            None => plan_text(draft, to, task, roles),
        };
        written.push((plan.clone(), text));

        let dir = tempfile::Builder::new()
            .prefix("fanout-draft-")
            .tempdir()
            .map_err(|error| error.to_string())?;
        let files = Self { dir, written, plan };
        files
            .write_in(files.dir.path(), true)
            .map_err(|error| error.to_string())?;
        Ok(files)
    }

    pub fn plan(&self) -> PathBuf {
        self.dir.path().join(&self.plan)
    }

    /// `text` without the temporary folder's name in its paths.
    pub fn relative(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.dir.path().display()), "")
    }

    pub fn copy_to(&self, destination: &Destination) -> Result<()> {
        // The agent took a while, and the place may have been taken since.
        Destination::claim(&destination.dir.join(&self.plan))?;
        self.write_in(&destination.dir, !destination.is_a_starter())
    }

    pub fn keep(self) -> PathBuf {
        self.dir.keep()
    }

    fn write_in(&self, dir: &Path, with_plan: bool) -> Result<()> {
        for (path, text) in self
            .written
            .iter()
            .filter(|(path, _)| with_plan || *path != self.plan)
        {
            let path = dir.join(path);
            let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
            folder
                .and_then(|()| File::create_new(&path)?.write_all(text.as_bytes()))
                .map_err(at(&path))?;
        }
        Ok(())
    }
}

fn plan_text(draft: &Draft, to: &Destination, task: &str, roles: Option<&AgentName>) -> String {
    let contracts = line("contracts", vec![format!("{}/*.md", to.contracts())]);
    let roles = roles
        .into_iter()
        .flat_map(|name| ["worker", "reviewer"].map(|key| line(key, name.as_str())));
    let settings = settings_text(draft);
    let roles = String::from_iter(roles);
    format!(
        "# Drafted by a model for: {}\n\n{contracts}{settings}{roles}",
        one_line(task, 300)
    )
}

/// What the planner would set, as lines of a plan.
pub fn settings_text(draft: &Draft) -> String {
    let lists = [
        ("setup", &draft.setup),
        ("checks", &draft.checks),
        ("shared", &draft.shared),
    ];
    lists
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(key, list)| line(key, list.clone()))
        .collect()
}

fn line(key: &str, value: impl Into<Value>) -> String {
    Table::from_iter([(key.to_owned(), value.into())]).to_string()
}

/// Safe as a file name and inside a glob.
fn is_plain(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}
