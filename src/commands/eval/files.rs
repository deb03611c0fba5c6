//! The rules and skills that a variant's workers find, in the repository and in the user's own folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::agent::CLIS;
use crate::agent::prompt::Context;
use crate::disk;
use crate::git::{self, EntryKind, PathChange, Repo, TreeId};
use crate::model::RepoPath;
use crate::plan::{Settings, Variant};
use crate::sandbox::Host;
use crate::state::{Error, Result};

const SKILLS: &str = "skills";

/// Where the CLIs look for rules and skills.
pub struct Places {
    /// Such as `.claude`.
    in_repository: Vec<RepoPath>,
    /// Such as `~/.claude`.
    users: BTreeSet<PathBuf>,
    /// The names of the rules and skills in those folders.
    instructions: BTreeSet<&'static str>,
}

/// How one variant differs from the repository.
pub struct VariantFiles {
    pub removed: Vec<RepoPath>,
    pub replaced: Vec<RepoPath>,
    pub added: Vec<PathChange>,
    /// In the user's own folders.
    pub hidden: Vec<PathBuf>,
    /// The skills that it removes or replaces.
    pub changed_skills: BTreeSet<String>,
    /// All that its workers find.
    pub skills: BTreeSet<String>,
}

impl Places {
    pub fn new(settings: &Settings) -> Self {
        let host = Host::current();
        let mut places = Self {
            in_repository: Vec::new(),
            users: BTreeSet::new(),
            instructions: BTreeSet::from(["rules"]),
        };
        for needs in CLIS.iter().map(|cli| &cli.needs) {
            let own = format!(".{}", needs.name);
            let folders = needs.also_reads.iter().copied().chain([own.as_str()]);
            places.in_repository.extend(folders.map(RepoPath::new));
            let shared = needs.also_reads.iter().map(|it| host.home().join(it));
            places.users.extend(shared);
            for agent in settings.agents.values() {
                let folder = needs.settings_folder();
                places
                    .users
                    .extend(folder.map(|it| it.path(&host.with(&agent.env))));
            }
            places.instructions.extend(needs.instructions);
        }
        places.in_repository.sort();
        places.in_repository.dedup();
        places
    }

    /// The skills in `tree`, each with its folder.
    fn skills_in(&self, repo: &Repo, tree: TreeId) -> git::Result<Vec<(String, RepoPath)>> {
        let mut skills = Vec::new();
        for folder in self.in_repository.iter().map(|it| it.join(SKILLS)) {
            for file in repo.files_in(tree, &folder)? {
                let mut paths = file.ancestors().chain([file.clone()]);
                let skill = paths.find(|path| path.parent().as_ref() == Some(&folder));
                skills.extend(skill.and_then(|path| Some((skill_name(&path)?, path))));
            }
        }
        Ok(skills)
    }

    /// The user's own skills, each with its folder.
    fn users_skills(&self) -> impl Iterator<Item = (String, PathBuf)> {
        let folders = self.users.iter().map(|folder| folder.join(SKILLS));
        let skills = folders.flat_map(|folder| disk::entries(&folder));
        skills.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path()))
    }

    /// The user's own rules or skills that correspond to `path`, as `~/.claude/CLAUDE.md` does to `CLAUDE.md`.
    fn users_counterparts(&self, path: &RepoPath) -> Vec<PathBuf> {
        let mut folders = self.in_repository.iter();
        let inside = folders.find_map(|folder| path.as_path().strip_prefix(folder.as_path()).ok());
        let inside = inside.unwrap_or(path.as_path());
        let mut found = Vec::new();
        for name in self.instructions.iter().map(Path::new) {
            let part = match () {
                () if inside.starts_with(name) => inside,
                () if name.starts_with(inside) => name,
                () => continue,
            };
            found.extend(self.users.iter().map(|folder| folder.join(part)));
        }
        found.retain(|path| path.exists());
        found
    }
}

impl VariantFiles {
    /// `trees` are those that the trials start from.
    pub fn new(repo: &Repo, variant: &Variant, places: &Places, trees: &[TreeId]) -> Result<Self> {
        let name = &variant.name;
        let mut in_repository = BTreeSet::new();
        for &tree in trees {
            in_repository.extend(places.skills_in(repo, tree)?);
        }
        let replaced: Vec<_> = variant.replace.iter().map(|it| it.0.clone()).collect();
        let mut added = Vec::new();
        for (path, source) in &variant.replace {
            if !source.exists() {
                return Err(Error::refused(
                    format!(
                        "the variant {name} replaces {path} with {}, which does not exist",
                        source.display()
                    ),
                    "that path counts from the plan's folder",
                ));
            }
            refuse_a_link_above(repo, path, trees)?;
            added.extend(repo.import(source, path)?);
        }
        let new_folders = added.iter().flat_map(|file| file.path.ancestors());
        let new_skills: BTreeSet<_> = new_folders.filter_map(|it| skill_name(&it)).collect();

        // Some CLIs look in several folders, so a skill is removed from all of them.
        let mut gone = BTreeSet::new();
        let mut hidden = variant.remove_from_home.clone();
        let misses = |path: &dyn std::fmt::Display| {
            Error::refused(
                format!("the variant {name} removes {path}, which no trial would find anyway"),
                "name a committed file or folder, or one of your own that starts with `~/`",
            )
        };
        if let Some(missing) = hidden.iter().find(|path| !path.exists()) {
            return Err(misses(&missing.display()));
        }
        for path in &variant.remove {
            let is_meant = |(skill, folder): &&(String, RepoPath)| {
                is_within(folder, path) || skill_name(path).as_ref() == Some(skill)
            };
            let skills: Vec<_> = in_repository.iter().filter(is_meant).collect();
            let own = places.users_counterparts(path);
            let mut is_found = !skills.is_empty() || !own.is_empty();
            for &tree in trees {
                is_found = is_found || repo.entry(tree, path)?.is_some();
            }
            if !is_found {
                return Err(misses(path));
            }
            gone.extend(skills.into_iter().map(|(skill, _)| skill.clone()));
            gone.extend(skill_name(path));
            hidden.extend(own);
        }
        let mut removed = variant.remove.clone();
        let mut skills = new_skills.clone();
        for (skill, folder) in in_repository {
            if gone.contains(&skill) {
                removed.push(folder);
            } else if replaced.iter().any(|path| is_within(&folder, path)) {
                gone.insert(skill);
            } else {
                skills.insert(skill);
            }
        }
        // The user's skill of the same name would take the place of a variant's.
        let mut changed_skills = &gone | &new_skills;
        for (skill, folder) in places.users_skills() {
            if hidden.iter().any(|path| folder.starts_with(path)) {
                changed_skills.insert(skill);
            } else if gone.contains(&skill) || new_skills.contains(&skill) {
                hidden.push(folder);
            } else {
                skills.insert(skill);
            }
        }
        removed.sort();
        removed.dedup_by(|later, first| is_within(later, first));
        Ok(Self {
            removed,
            replaced,
            added,
            hidden,
            changed_skills,
            skills,
        })
    }

    /// The paths at which the variant differs from the repository.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.removed.iter().chain(&self.replaced)
    }

    pub fn covers(&self, file: &RepoPath) -> bool {
        self.paths().any(|path| is_within(file, path))
    }

    /// `tree` as the variant's workers see it.
    pub fn applied_to(&self, repo: &Repo, mut tree: TreeId) -> git::Result<TreeId> {
        for path in self.paths() {
            if let old @ Some(_) = repo.entry(tree, path)? {
                let path = path.clone();
                tree = repo.apply(
                    tree,
                    &[PathChange {
                        path,
                        old,
                        new: None,
                    }],
                )?;
            }
        }
        repo.apply(tree, &self.added)
    }

    /// Keeps a file that the variant removes or replaces from reaching the worker through its prompt.
    pub fn apply_to_context(&self, repo: &Repo, context: &mut Context) -> git::Result<()> {
        for (path, text) in std::mem::take(&mut context.0) {
            let replacement = self.added.iter().find(|file| file.path == path);
            if let Some(entry) = replacement.and_then(|file| file.new) {
                let text = String::from_utf8_lossy(&repo.read(entry)?).into_owned();
                context.0.push((path, text));
            } else if !self.covers(&path) {
                context.0.push((path, text));
            }
        }
        Ok(())
    }
}

pub fn is_within(path: &RepoPath, folder: &RepoPath) -> bool {
    path.as_path().starts_with(folder.as_path())
}

/// The skill's name, if `path` is an entry of a `skills` folder.
fn skill_name(path: &RepoPath) -> Option<String> {
    let is_skill = path.parent()?.file_name() == SKILLS.as_bytes();
    is_skill.then(|| String::from_utf8_lossy(path.file_name()).into_owned())
}

fn refuse_a_link_above(repo: &Repo, path: &RepoPath, trees: &[TreeId]) -> Result<()> {
    for &tree in trees {
        for folder in path.ancestors() {
            let entry = repo.entry(tree, &folder)?;
            if entry.is_some_and(|entry| entry.kind() != EntryKind::Directory) {
                return Err(Error::refused(
                    format!("{path} cannot be replaced, because {folder} is not a folder in git"),
                    "if it is a symlink, name the path that it leads to",
                ));
            }
        }
    }
    Ok(())
}
