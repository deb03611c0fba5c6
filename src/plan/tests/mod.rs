//! Plans in a temporary folder, expanded against trees in memory.

mod commands;
mod coupled;
mod criteria;
mod entries;
mod fixes;
mod for_each;
mod globs;
mod graph;
mod markdown;
mod mutations;
mod scope;
mod searches;
mod settings;
mod toml;

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use proptest::test_runner::Config;

use super::{Draft, Plan, Problems, Project, Tree, Unit};
use crate::model::{CommitId, RepoPath, Shell};

const FILES: [&str; 16] = [
    ".github/workflows/ci.yml",
    "Makefile",
    "README.md",
    "api/retry.ts",
    "api/upload.ts",
    "app/(auth)/page.tsx",
    "app/[id]/page.tsx",
    "docs/user guide.md",
    "package.json",
    "src/__init__.py",
    "src/a.js",
    "src/b.js",
    "src/gen/out.js",
    "tests/a.test.js",
    "tests/unit/b.test.js",
    "文档/说明.md",
];

struct Memory {
    commit: CommitId,
    files: Vec<RepoPath>,
    texts: BTreeMap<RepoPath, String>,
}

impl Memory {
    fn new<T: AsRef<[u8]>>(files: impl IntoIterator<Item = T>) -> Self {
        let mut files: Vec<_> = files.into_iter().map(RepoPath::new).collect();
        files.sort();
        files.dedup();
        Self {
            commit: CommitId::new(format!(
                "{:x}",
                BuildHasherDefault::<DefaultHasher>::new().hash_one(&files)
            )),
            files,
            texts: BTreeMap::new(),
        }
    }
}

impl Tree for Memory {
    fn commit(&self) -> &CommitId {
        &self.commit
    }

    fn files(&self) -> &[RepoPath] {
        &self.files
    }

    fn read(&self, path: &RepoPath) -> Option<Vec<u8>> {
        Some(self.texts.get(path).cloned().unwrap_or_default().into())
    }
}

struct Fixture {
    _dir: tempfile::TempDir,
    root: PathBuf,
    /// The last is also the target.
    bases: Vec<Memory>,
    bases_lost: bool,
    has_landed: bool,
    /// By every command such as `order_by`.
    printed: Result<String, String>,
}

impl Fixture {
    fn new() -> Self {
        Self::with_files(FILES)
    }

    fn with_files<T: AsRef<[u8]>>(files: impl IntoIterator<Item = T>) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        Self {
            _dir: dir,
            root,
            bases: vec![Memory::new(files)],
            bases_lost: false,
            has_landed: true,
            printed: Ok(String::new()),
        }
    }

    fn write(&self, path: &str, text: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    fn draft(&self, plan: &str) -> Result<Draft, Problems> {
        super::read(
            &self.write("plan.toml", plan).root.join("plan.toml"),
            &crate::agent::cli_names(),
        )
    }

    fn expand(&self, draft: Draft) -> Result<Plan, Problems> {
        draft.expand(&Project {
            root: &self.root,
            bases: self.bases.iter().map(|base| base as &dyn Tree).collect(),
            tip: self.bases.last().unwrap(),
            bases_lost: self.bases_lost,
            has_landed: &|_| self.has_landed,
            landed_group: &|_, _| None,
            ask: &|_, _| self.printed.clone(),
        })
    }

    /// The error is as the user sees it, except for the temporary folder.
    fn load(&self, plan: &str) -> Result<Plan, String> {
        let loaded = self.draft(plan).and_then(|draft| self.expand(draft));
        loaded.map_err(|problems| {
            problems
                .to_string()
                .replace(&format!("{}/", self.root.display()), "")
        })
    }

    fn markdown(&self, contract: impl AsRef<[u8]>) -> Result<Plan, String> {
        self.write("contracts/c.md", contract)
            .load("contracts = 'contracts/*.md'")
    }

    #[track_caller]
    fn plan(&self, plan: &str) -> Plan {
        self.load(plan).unwrap_or_else(|error| panic!("{error}"))
    }
}

/// A `[[contract]]` table with `keys`, and harmless values for the fields that they lack.
fn contract(id: &str, keys: &str) -> String {
    let outputs = format!("'out/{id}.txt'");
    let defaults = [
        ("goal", "'It is done.'"),
        ("inputs", "'none'"),
        ("outputs", &outputs),
        ("forbidden", "'none'"),
        ("acceptance", "'true'"),
    ];
    let lacking = defaults
        .iter()
        .filter(|(key, _)| !keys.contains(&format!("{key} =")));
    let lines: String = lacking
        .map(|(key, value)| format!("{key} = {value}\n"))
        .collect();
    format!("[[contract]]\nid = '{id}'\n{keys}\n{lines}")
}

#[track_caller]
fn assert_refused(result: Result<Plan, String>, words: &str) {
    match result {
        Err(error) => assert!(error.contains(words), "expected {words:?} in:\n{error}"),
        Ok(plan) => panic!(
            "expected {words:?}, but it was read as {}",
            summary(&plan.units[0])
        ),
    }
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

fn zones(unit: &Unit) -> String {
    let holes = |zone: &super::Zone| {
        zone.except
            .iter()
            .map(|hole| format!(" !{hole}"))
            .collect::<String>()
    };
    joined(
        unit.forbidden
            .iter()
            .map(|zone| format!("{}{}", zone.pattern, holes(zone))),
    )
}

fn summary(unit: &Unit) -> String {
    let commands = joined(unit.acceptance.iter().map(Shell::as_str));
    format!(
        "in: {}; out: {}; not: {}; run: {commands}",
        joined(&unit.inputs),
        joined(&unit.outputs),
        zones(unit)
    )
}

/// `cases`, unless PROPTEST_CASES asks for a longer search.
fn cases(cases: u32) -> Config {
    let config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_some() {
        config
    } else {
        Config { cases, ..config }
    }
}

/// Compares every case before it fails, so that one run shows all that a change has broken.
#[track_caller]
fn assert_cases(cases: &[(&str, &str)], read: impl Fn(&str) -> Result<String, String>) {
    let wrong = cases.iter().filter_map(|(text, expected)| {
        let found = read(text);
        let agrees = match (expected.strip_prefix("error: "), &found) {
            (Some(words), Err(error)) => error.contains(words),
            (None, Ok(found)) => found == expected,
            _ => false,
        };
        (!agrees).then(|| {
            format!(
                "{text}\n  expected: {expected}\n     found: {}\n",
                found.unwrap_or_else(|error| error)
            )
        })
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}
