//! All that a plan says apart from its contracts, checked and with the defaults filled in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agents;
use super::commit::CommitStyle;
use super::definition::DefinitionFile;
use super::held_out::HeldOut;
use super::keys::PlanKeys;
use super::pr::PrSettings;
use super::table::Reader;
use super::values::{Count, List, Until};
use super::variants::{self, Variant};
use crate::model::{
    AgentName, AgentSpec, BadHostPattern, CliName, HostPattern, PlanName, RepoPath, Reviewer,
    SandboxSettings, Shell,
};
use crate::plan::lint::command;
use crate::plan::paths::pattern::{self, Patterns};
use crate::plan::source::At;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The plan's file, canonical.
    pub path: PathBuf,
    /// The file by which the user names the plan: `path`, or the first of the contracts that run without a plan.
    pub entry: PathBuf,
    pub name: PlanName,
    pub base: Option<String>,
    /// A branch's name, without `refs/heads/`.
    pub target: String,
    /// Empty if not given.
    pub worker: Vec<AgentName>,
    /// Empty if not given.
    pub reviewer: Vec<Reviewer>,
    /// The plan's own and the ready-made ones.
    pub agents: BTreeMap<AgentName, AgentSpec>,
    pub jobs: usize,
    pub check_jobs: Option<usize>,
    pub review_jobs: Option<usize>,
    pub attempts: u32,
    pub timeout: Duration,
    pub setup: Vec<Shell>,
    /// If set, these take the place of what `setup` is seen to read.
    pub setup_inputs: Option<Patterns>,
    pub check_timeout: Option<Duration>,
    pub checks: Vec<Shell>,
    pub held_out: Option<HeldOut>,
    /// Each exists in a base, in the checkout or beside the plan.
    pub context: Vec<RepoPath>,
    pub shared: Patterns,
    pub copy: Vec<RepoPath>,
    pub keep: Vec<RepoPath>,
    pub notify: Option<Shell>,
    pub limits: Limits,
    pub merge: Merge,
    pub commit: CommitStyle,
    pub pr: PrSettings,
    pub sandbox: SandboxSettings,
    pub engine: Option<Engine>,
    pub variants: Vec<Variant>,
    /// Names of the units that have nothing to do with the skills that `variants` test.
    pub unrelated: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub until: Option<Until>,
    /// In bytes.
    pub min_free_disk: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Merge {
    pub order: MergeOrder,
    pub batch: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MergeOrder {
    /// Dependency order, first ready first. The default.
    #[default]
    Ready,
    /// Strictly the plan's order.
    Plan,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Engine {
    pub server: Option<String>,
    pub namespace: Option<String>,
    pub task_queue: String,
    pub remote: String,
}

/// The settings' names and paths with their places, for the checks that need the repository.
#[derive(Debug)]
pub struct Mentioned {
    pub base: Option<At<String>>,
    pub context: Vec<At<RepoPath>>,
    pub shared: Vec<At<String>>,
    pub definitions: BTreeMap<AgentName, DefinitionFile>,
}

impl Settings {
    pub(crate) fn read(
        path: PathBuf,
        entry: PathBuf,
        keys: PlanKeys,
        clis: &[CliName],
        reader: &mut Reader<'_>,
    ) -> (Self, Mentioned) {
        let dir = path.parent().unwrap_or(&path);
        let number = |count: Count| count.small() as usize;
        let name = name(&entry, reader.text(keys.name), reader);
        let (agents, definitions) =
            agents::read(keys.agents.unwrap_or_default(), clis, dir, reader);
        let (limits, merge) = (
            keys.limits.unwrap_or_default(),
            keys.merge.unwrap_or_default(),
        );
        let sandbox = keys.sandbox.unwrap_or_default();
        let mut mentioned = Mentioned {
            base: reader.text(keys.base),
            context: paths(keys.context, reader),
            shared: reader.list(keys.shared),
            definitions,
        };
        let held_out = reader.text(keys.held_out).and_then(|folder| {
            let path = host_path(&folder, dir, reader)?;
            Some(HeldOut::read(folder.place.holding(path)))
        });
        let context = mentioned
            .context
            .iter()
            .map(|it| it.value.clone())
            .collect();
        let variants = keys.variants.unwrap_or_default();
        let variants = variants::read(variants, &agents, dir, &mut mentioned.context, reader);
        let unrelated = reader.list(keys.eval.unwrap_or_default().unrelated);
        let notify = reader.text(keys.notify);
        let settings = Self {
            base: mentioned
                .base
                .as_ref()
                .map(|base| base.value.trim().to_owned()),
            target: target(reader.text(keys.target), reader)
                .unwrap_or_else(|| format!("fanout/{name}")),
            worker: agents::workers(reader.placed_list(keys.worker), &agents, reader.problems),
            reviewer: agents::reviewers(
                reader.placed_list(keys.reviewer),
                &agents,
                reader.problems,
            ),
            jobs: keys.jobs.map_or(4, number),
            check_jobs: keys.check_jobs.map(number),
            review_jobs: keys.review_jobs.map(number),
            attempts: keys.attempts.map_or(3, Count::small),
            timeout: keys
                .timeout
                .map_or(Duration::from_mins(30), |length| length.0),
            setup: commands(keys.setup, reader),
            setup_inputs: reader
                .placed_list(keys.setup_inputs)
                .map(|list| Patterns::read(&list.value, reader.problems)),
            check_timeout: keys.check_timeout.map(|length| length.0),
            checks: commands(keys.checks, reader),
            held_out,
            context,
            shared: Patterns::read(&mentioned.shared, reader.problems),
            copy: paths(keys.copy, reader)
                .into_iter()
                .map(|path| path.value)
                .collect(),
            keep: paths(keys.keep, reader)
                .into_iter()
                .map(|path| path.value)
                .collect(),
            notify: notify.and_then(|line| {
                reader
                    .problems
                    .take(&line.place, command::parsed(&line.value))
            }),
            limits: Limits {
                cost_usd: limits.cost_usd.map(|dollars| dollars.0),
                tokens: limits.tokens.map(|count| count.0),
                until: limits.until,
                min_free_disk: limits.min_free_disk.map_or(512_000_000, |size| size.0),
            },
            merge: Merge {
                order: merge.order.unwrap_or_default(),
                batch: merge.batch.map(number),
            },
            commit: CommitStyle::read(keys.commit.unwrap_or_default(), reader),
            pr: PrSettings::read(keys.pr.unwrap_or_default()),
            sandbox: SandboxSettings {
                ports: sandbox.ports.map(|ports| ports.0).unwrap_or_default(),
                mode: sandbox.mode.unwrap_or_default(),
                network: sandbox.network.map(|list| host_patterns(list, reader)),
                write: host_paths(sandbox.write, dir, reader),
                read: host_paths(sandbox.read, dir, reader),
                hide: host_paths(sandbox.hide, dir, reader),
                env: reader
                    .list(sandbox.env)
                    .into_iter()
                    .map(|name| name.value)
                    .collect(),
            },
            engine: keys.engine.map(|engine| Engine {
                server: engine.server,
                namespace: engine.namespace,
                task_queue: engine.task_queue.unwrap_or_else(|| "fanout".to_owned()),
                remote: engine.remote.unwrap_or_else(|| "origin".to_owned()),
            }),
            variants,
            unrelated: unrelated.into_iter().map(|name| name.value).collect(),
            name,
            agents,
            path,
            entry,
        };
        (settings, mentioned)
    }

    pub(crate) fn workers(&self, list: Option<List>, reader: &mut Reader<'_>) -> Vec<AgentName> {
        let own = agents::workers(reader.placed_list(list), &self.agents, reader.problems);
        if own.is_empty() {
            self.worker.clone()
        } else {
            own
        }
    }

    pub(crate) fn reviewers(&self, list: Option<List>, reader: &mut Reader<'_>) -> Vec<Reviewer> {
        let own = agents::reviewers(reader.placed_list(list), &self.agents, reader.problems);
        if own.is_empty() {
            self.reviewer.clone()
        } else {
            own
        }
    }
}

/// `text` as a name that is safe in a file name, a ref and a command line; empty if nothing is left of it.
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    let joined = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let parts: Vec<_> = joined.split('.').filter(|part| !part.is_empty()).collect();
    let mut slug = parts.join(".").trim_start_matches(['-', '.']).to_owned();
    slug.truncate(slug.floor_char_boundary(120));
    let slug = slug.trim_end_matches('.');
    slug.strip_suffix(".lock")
        .map_or_else(|| slug.to_owned(), |rest| format!("{rest}-lock"))
}

pub fn is_slug(text: &str) -> bool {
    !text.is_empty() && slug(text) == text
}

fn name(path: &Path, given: Option<At<String>>, reader: &mut Reader<'_>) -> PlanName {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = slug(given.as_ref().map_or(&stem, |given| &given.value));
    let name = if name.is_empty() { "plan" } else { &name };
    if let Some(given) = given.filter(|given| given.value != name) {
        let hint = format!("it becomes part of a branch's name; try \"{name}\"");
        reader.problems.add(
            &given.place,
            "a plan's name takes letters, digits, `-`, `_` and `.`",
            hint,
        );
    }
    PlanName::new(name)
}

fn target(given: Option<At<String>>, reader: &mut Reader<'_>) -> Option<String> {
    let At { value, place } = given?;
    let branch = value.trim().trim_start_matches("refs/heads/");
    let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    let bad = branch.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        || ["..", "@{"].iter().any(|bad| branch.contains(bad))
        || branch.split('/').any(bad_part)
        || branch.starts_with('-')
        || branch.ends_with('.')
        || ["HEAD", "@"].contains(&branch);
    if bad {
        reader.problems.add(
            &place,
            format!("`{value}` cannot be a branch's name"),
            "try one like \"fanout/cleanup\"",
        );
    }
    (!bad).then(|| branch.to_owned())
}

fn commands(list: Option<List>, reader: &mut Reader<'_>) -> Vec<Shell> {
    reader
        .list(list)
        .iter()
        .filter_map(|line| {
            reader
                .problems
                .take(&line.place, command::for_plan(&line.value))
        })
        .collect()
}

pub fn paths(list: Option<List>, reader: &mut Reader<'_>) -> Vec<At<RepoPath>> {
    let list = reader.list(list);
    let path = |at: &At<String>| {
        Some(
            at.place
                .holding(reader.problems.take(&at.place, pattern::exact(&at.value))?),
        )
    };
    list.iter().filter_map(path).collect()
}

/// A path on this machine: `~` is the home directory, and a relative one starts at the plan's folder.
pub(super) fn host_path(path: &At<String>, dir: &Path, reader: &mut Reader<'_>) -> Option<PathBuf> {
    let written = Path::new(&path.value);
    let in_home = ["~", "$HOME", "${HOME}"]
        .iter()
        .find_map(|home| written.strip_prefix(home).ok());
    let found = match in_home {
        Some(rest) => std::env::home_dir().map(|home| home.join(rest)),
        None => (!path.value.is_empty() && !path.value.starts_with(['~', '$']))
            .then(|| dir.join(written)),
    };
    if found.is_none() {
        reader.problems.add(
            &path.place,
            format!("cannot tell where `{}` is", path.value),
            "write the path in full",
        );
    }
    found.map(|path| path.components().collect())
}

fn host_paths(list: Option<List>, dir: &Path, reader: &mut Reader<'_>) -> Vec<PathBuf> {
    let paths = reader.list(list);
    paths
        .iter()
        .filter_map(|path| host_path(path, dir, reader))
        .collect()
}

fn host_patterns(list: List, reader: &mut Reader<'_>) -> Vec<HostPattern> {
    let mut patterns = Vec::new();
    for At { value, place } in reader.list(Some(list)) {
        match HostPattern::new(&value) {
            Ok(pattern) => patterns.push(pattern),
            Err(BadHostPattern::NotAHost) => reader.problems.add(
                &place,
                format!("`{value}` is not a host"),
                "write a name such as \"api.example.com\" or \"*.example.com\", with no scheme, port or path",
            ),
            Err(BadHostPattern::ThisMachine) => reader.problems.add(
                &place,
                format!("`{value}` is this machine"),
                "name the server's port in `sandbox.ports`",
            ),
        }
    }
    patterns
}
