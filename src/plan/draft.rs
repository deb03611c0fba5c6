//! A plan and its contracts as read from their files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::config::keys::{ContractKeys, PlanKeys};
use super::config::settings::{Mentioned, Settings};
use super::config::table::Reader;
use super::contract::{Contract, markdown};
use super::expand::for_each::Matching;
use super::files::{Search, link_target};
use super::problem::{Fault, Problems};
use super::source::{At, Source};
use crate::model::CliName;
use crate::model::ContractId;
use crate::model::text::{digest, some_of};

const LARGEST_PLAN: ByteSize = ByteSize::mib(64);
const LARGEST_CONTRACT: ByteSize = ByteSize::kib(256);

#[derive(Debug)]
pub struct Draft {
    pub(super) settings: Settings,
    pub(super) mentioned: Mentioned,
    /// In plan order.
    pub(super) contracts: Vec<Contract>,
    pub(super) searches: Vec<Search>,
    /// Files that a search found and that are no contracts.
    pub(super) non_contracts: Vec<PathBuf>,
    /// The problems found so far. They are shown together with those of [`Draft::expand`].
    pub(super) problems: Problems,
    /// Whether the lack of contracts is its only problem.
    only_lacks_contracts: bool,
    pub(super) renews_lock: bool,
    pub(super) matching: Matching,
    /// A digest of each file that was read.
    file_digests: Vec<String>,
}

/// Fails only if the file cannot be read as TOML. Any other problem waits for [`Draft::expand`].
///
/// `clis` are the agent CLIs that a plan can name.
pub fn read(path: &Path, clis: &[CliName]) -> Result<Draft, Problems> {
    let (source, canonical) = read_source(path)?;
    Draft::parse(&source, canonical, &[], clis)
}

/// A plan of `contracts` alone, named after the first. Its settings are those of the file `plan`, or of `starter`
/// if there is no such file. All paths are absolute.
pub fn read_contracts(
    plan: &Path,
    starter: impl FnOnce() -> String,
    contracts: &[PathBuf],
    clis: &[CliName],
) -> Result<Draft, Problems> {
    let (source, path) = if plan.exists() {
        read_source(plan)?
    } else {
        (Source::new("the default plan", &starter()), plan.to_owned())
    };
    Draft::parse(&source, path, contracts, clis)
}

fn read_source(path: &Path) -> Result<(Arc<Source>, PathBuf), Problems> {
    let found =
        Source::read(path, LARGEST_PLAN).and_then(|source| Ok((source, path.canonicalize()?)));
    found.map_err(|error| {
        let mut problems = Problems::default();
        let hint = "name the plan's file, or write a starter with `fanout init`";
        problems.add_unplaced(
            format!("cannot read the plan {}: {error}", path.display()),
            hint,
        );
        problems
    })
}

impl Draft {
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Changes when the plan or a contract is edited, added or removed.
    pub fn fingerprint(&self) -> String {
        digest(self.file_digests.concat(), 32)
    }

    pub fn contract_ids(&self) -> impl Iterator<Item = &ContractId> {
        self.contracts.iter().map(|contract| &contract.id.value)
    }

    /// One for each `for_each`. It changes with the contract's id, the globs and `containing`.
    pub fn for_each_keys(&self) -> impl Iterator<Item = String> {
        self.contracts.iter().filter_map(|contract| {
            Some(contract.options.for_each.as_ref()?.key(&contract.id.value))
        })
    }

    pub fn has_groups(&self) -> bool {
        let contracts = self.contracts.iter();
        contracts
            .filter_map(|contract| contract.options.for_each.as_ref())
            .any(|each| each.has_groups())
    }

    pub fn matched(self, matching: Matching) -> Self {
        Self { matching, ..self }
    }

    /// Makes `expand` match each `for_each` again, so that a stale lock can be written again.
    pub fn renewing_lock(self) -> Self {
        Self {
            renews_lock: true,
            ..self
        }
    }

    /// Notes that the repository lacks the plan's `base`, to be reported with any other problem.
    pub fn lacking_its_base(mut self) -> Self {
        if let Some(At { value, place }) = &self.mentioned.base {
            self.problems.add(
                place,
                format!("`{value}` is no branch or commit here"),
                "fetch it, or correct `base`",
            );
        }
        self
    }

    /// `only`, unless it is empty, replaces the plan's own contracts.
    fn parse(
        source: &Arc<Source>,
        path: PathBuf,
        only: &[PathBuf],
        clis: &[CliName],
    ) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        let locate = |span| source.at(span);
        let mut reader = Reader::new(&locate, &mut problems);
        let Some(mut table) = reader.parse(&source.text) else {
            return Err(problems);
        };
        let mut inline = take_contracts(table.get_mut());
        let mut keys = reader.keys::<PlanKeys>(Spanned::new(
            table.span(),
            DeValue::Table(table.into_inner()),
        ));
        let has_unreadable_contracts = reader.has_lost("contract") || reader.has_lost("contracts");
        let mut listed = reader.list(keys.contracts.take());
        if !only.is_empty() {
            let entry = |file: &PathBuf| source.at(0..0).holding(file.display().to_string());
            listed = only.iter().map(entry).collect();
            inline.clear();
            keys.name = None;
        }
        let entry = only.first().unwrap_or(&path).clone();
        let (settings, mentioned) = Settings::read(path, entry, keys, clis, &mut reader);
        let contract = |table: Spanned<DeValue<'_>>| {
            let place = source.at(table.span());
            Contract::inline(
                reader.keys::<ContractKeys>(table),
                &place,
                &settings,
                &mut reader,
            )
        };
        let contracts = inline.into_iter().map(contract).collect();
        let mut draft = Self {
            settings,
            mentioned,
            contracts,
            searches: Vec::new(),
            non_contracts: Vec::new(),
            problems,
            only_lacks_contracts: false,
            renews_lock: false,
            matching: Matching::default(),
            file_digests: vec![digest(&source.text, 16)],
        };
        draft.read_files(&listed);
        draft.resolve_file_names();
        draft.note_ignored_keys();
        if draft.contracts.is_empty()
            && (listed.is_empty() || draft.problems.is_empty())
            && !has_unreadable_contracts
        {
            let hint = match listed.is_empty() {
                true => "add contracts = [\"contracts/*.md\"], or a [[contract]] table",
                false => {
                    "copy the template to a file such as first-task.md beside it, and fill that in; or run `fanout plan TASK`"
                }
            };
            draft.only_lacks_contracts = draft.problems.is_empty();
            draft
                .problems
                .add_unplaced(format!("{} has no contracts", source.name), hint);
        }
        Ok(draft)
    }

    /// Whether it is valid, except that it has no contracts yet, as `fanout init` leaves it.
    pub fn is_a_starter(&self) -> bool {
        self.only_lacks_contracts
    }

    /// Lets `depends_on` and `supersedes` name a contract by its file, as `a.md` or `tasks/a.md`.
    fn resolve_file_names(&mut self) {
        let mut files: HashMap<OsString, Vec<(PathBuf, ContractId)>> = HashMap::new();
        for contract in &self.contracts {
            if let Some(file) = &contract.file {
                let named = files.entry(file.file_name().unwrap_or_default().into());
                named
                    .or_default()
                    .push((file.clone(), contract.id.value.clone()));
            }
        }
        let ids: HashSet<_> = self.contract_ids().map(ToString::to_string).collect();
        for Contract { options, .. } in &mut self.contracts {
            for name in options.depends_on.iter_mut().chain(&mut options.supersedes) {
                let path = Path::new(name.value.trim().trim_start_matches(['.', '/']));
                let named = path.file_name().and_then(|it| files.get(it));
                let mut found = named
                    .into_iter()
                    .flatten()
                    .filter(|(file, _)| file.ends_with(path));
                if let (Some((_, id)), None) = (found.next(), found.next())
                    && !ids.contains(&name.value)
                {
                    name.value = id.to_string();
                }
            }
        }
    }

    /// One note for the whole plan, since a tool puts the same keys in every file.
    fn note_ignored_keys(&mut self) {
        let keys = || self.contracts.iter().flat_map(|it| &it.ignored_keys);
        if let Some(first) = keys().next() {
            let names: BTreeSet<_> = keys().map(|key| format!("`{}`", key.value)).collect();
            let message = format!("ignoring front-matter keys: {}", some_of(names, 20));
            let hint = "fanout does not use them, and workers do not see them";
            self.problems.warn(&first.place, message, hint);
        }
    }

    fn read_files(&mut self, listed: &[At<String>]) {
        let dir = self
            .settings
            .path
            .parent()
            .unwrap_or(&self.settings.path)
            .to_owned();
        let mut seen = HashSet::from([
            self.settings.path.clone(),
            super::expand::lock::path(&self.settings.path),
        ]);
        for entry in listed {
            let Some(search) = self
                .problems
                .take(&entry.place, Search::run(&dir, &entry.value))
            else {
                continue;
            };
            for path in search
                .found
                .iter()
                .filter(|path| seen.insert(link_target(path).unwrap_or_else(|| path.to_path_buf())))
            {
                let source = Source::read(path, LARGEST_CONTRACT).map_err(|error| {
                    Fault::new(
                        format!("cannot read {}: {error}", path.display()),
                        "a contract is a Markdown file",
                    )
                });
                let Some(source) = self.problems.take(&entry.place, source) else {
                    continue;
                };
                let name_and_text = format!("{}\0{}", path.display(), source.text);
                self.file_digests.push(digest(name_and_text, 16));
                let mut problems = Problems::default();
                let contract = markdown::read(&source, path, &self.settings, &mut problems);
                if search.is_glob() && markdown::is_readme_or_template(path, &contract) {
                    self.non_contracts.push(path.clone());
                } else {
                    self.contracts.push(contract);
                    self.problems.append(problems);
                }
            }
            self.searches.push(search);
        }
    }
}

/// The `[[contract]]` tables, which are read one by one. Anything else under that key is left to be reported.
fn take_contracts<'a>(plan: &mut DeTable<'a>) -> Vec<Spanned<DeValue<'a>>> {
    let is_tables = |value: &DeValue<'_>| {
        value
            .as_array()
            .is_some_and(|list| list.iter().all(|item| item.get_ref().is_table()))
    };
    match plan
        .get("contract")
        .map(|value| (is_tables(value.get_ref()), value.get_ref().is_table()))
    {
        Some((true, _) | (_, true)) => {
            match plan
                .remove("contract")
                .map(|value| (value.span(), value.into_inner()))
            {
                Some((_, DeValue::Array(tables))) => tables.into_iter().collect(),
                one => one
                    .map(|(span, table)| Spanned::new(span, table))
                    .into_iter()
                    .collect(),
            }
        }
        _ => Vec::new(),
    }
}
