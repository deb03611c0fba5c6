//! A worktree and a private home folder, which can be made to look like a fresh clone after `setup`.
//!
//! Children write straight to both folders, and [`Slot::prepare`] undoes that. What `setup` made and the caches are
//! mounted beneath the folders where the sandbox has overlays, and are copied into them elsewhere.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::layer::Held;
use super::shell::CommandShell;
use super::{Result, StageContext};
use crate::disk::{self, Changes, Inventory};
use crate::git::worktree::files::{self, at};
use crate::git::{self, Repo, Worktree};
use crate::model::text::digest;
use crate::model::{Cancel, CommitId, RepoPath};
use crate::sandbox::{Overlay, Place, Sandbox, Trace};
use crate::toolchains::{self, Built, Product, Project, User};

pub struct Slot {
    pub worktree: Worktree,
    folder: PathBuf,
    /// None until the private home has been emptied by this process.
    home: Option<Inventory>,
    is_home_touched: bool,
    home_version: u64,
    layer: Option<Arc<Held>>,
    /// What lies beneath the two folders, or has been copied into them. None until this process has prepared it.
    sources: Option<Sources>,
    has_overlays: bool,
    /// The plan's `keep`, and whose folders those are that lie in the worktree.
    keeping: Option<(Vec<RepoPath>, Occupier)>,
}

/// Who is about to run in a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occupier {
    Agent,
    Commands,
    Setup,
}

/// Where a child sees a slot's two folders.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub tree: OsString,
    pub home: OsString,
}

/// Read-only folders, of which the first covers the rest.
#[derive(Clone, Default, PartialEq, Eq)]
struct Sources {
    layer: Option<PathBuf>,
    tree: Vec<PathBuf>,
    home: Vec<PathBuf>,
    caches_version: u64,
}

impl Slot {
    pub fn open(repo: Arc<Repo>, folder: PathBuf) -> git::Result<Self> {
        Ok(Self {
            worktree: Worktree::open(repo, &folder)?,
            folder,
            home: None,
            is_home_touched: true,
            home_version: 0,
            layer: None,
            sources: None,
            has_overlays: false,
            keeping: None,
        })
    }

    /// For the caller's own records, which live as long as the slot.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn inbox(&self) -> PathBuf {
        self.folder.join("inbox")
    }

    pub fn scratch(&self) -> PathBuf {
        self.folder.join("scratch")
    }

    pub(super) fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    pub(super) fn view(&self, sandbox: &Sandbox) -> View {
        View {
            tree: sandbox.workdir(self.worktree.checkout().files()).into(),
            home: sandbox.home(&self.home()).into(),
        }
    }

    /// Leaves exactly the files of `commit`, the layer, the caches, and what `keep` has kept for such an occupier.
    pub(super) fn prepare(
        &mut self,
        context: &StageContext,
        commit: &CommitId,
        layer: Option<Arc<Held>>,
        occupier: Occupier,
    ) -> Result<()> {
        self.put_away_kept()?;
        self.layer = layer;
        let sources = self.sources(context, occupier);
        let is_other_layer = self
            .sources
            .as_ref()
            .is_none_or(|old| old.layer != sources.layer);
        let is_outdated = self.sources.take().as_ref() != Some(&sources);
        if is_other_layer {
            self.home = None;
            self.worktree.mark_touched();
        }
        self.worktree.move_to(commit)?;
        let mut lacks_home = self.restore_home()?;
        if is_other_layer {
            self.worktree.remove_copies()?;
        }

        // To a check, what `setup` made is as untracked as in a fresh clone.
        let layer = self.layer.as_ref().filter(|_| occupier == Occupier::Agent);
        let rules = layer.map(|layer| &layer.record.ignore_rules[..]);
        self.worktree.set_extra_ignores(rules.unwrap_or_default())?;

        let kept = self.kept(&context.settings.keep, occupier);
        let has_sources = !sources.tree.is_empty() || !sources.home.is_empty();
        self.has_overlays = has_sources && context.sandbox.has_overlays(&self.folder.join("probe"));
        if !self.has_overlays && (is_outdated || self.worktree.lacks_copies) {
            for source in &sources.tree {
                self.worktree.copy_from(source, &kept)?;
            }
            self.worktree.lacks_copies = !kept.is_empty();
        }
        lacks_home |= is_outdated;
        if let Some(home) = self.home.as_mut().filter(|_| lacks_home) {
            for (file, link) in &context.caches.links {
                home.link(link, file).map_err(at(link))?;
            }
            for source in sources.home.iter().filter(|_| !self.has_overlays) {
                home.copy_from(source, &[]).map_err(at(source))?;
            }
            self.home_version += 1;
        }
        self.sources = Some(sources);

        // A worker's snapshot would take these for its own changes.
        if occupier == Occupier::Commands {
            self.apply_rewritten()?;
        }
        self.keeping = Some((context.settings.keep.clone(), occupier));
        self.bring_back_kept(&kept, occupier)
    }

    /// The last step before a child starts. The slot must have been prepared for `commit`.
    pub(super) fn admit_child(
        &mut self,
        context: &StageContext,
        commit: &CommitId,
    ) -> Result<Place> {
        self.worktree.admit_child(&context.scratch_git, commit)?;
        let probe = self.folder.join("clock");
        if let Some(home) = &mut self.home {
            home.wait_for_the_clock(&probe).map_err(at(&probe))?;
        }
        files::create_dir(&self.inbox())?;
        let tree = self.worktree.checkout().files().to_owned();
        let sources = self
            .sources
            .clone()
            .filter(|_| self.has_overlays)
            .unwrap_or_default();
        let mut overlays = vec![
            Overlay {
                folder: tree.clone(),
                layers: sources.tree,
                version: self.worktree.version(),
            },
            Overlay {
                folder: self.home(),
                layers: sources.home,
                version: self.home_version,
            },
        ];
        overlays.retain(|overlay| !overlay.layers.is_empty());
        let user = User {
            host: context.sandbox.host(),
            project: Project(context.repo.root()),
        };
        Ok(Place {
            vars: toolchains::variables(&user, &context.sandbox.home(&self.home())),
            home: self.home(),
            inbox: self.inbox(),
            scratch: self.scratch(),
            tree,
            overlays,
        })
    }

    /// Starts a sandbox for commands. The caller reports what they write.
    pub(super) fn shell<'a>(
        &mut self,
        context: &'a StageContext,
        commit: &CommitId,
        cancel: &Cancel,
    ) -> Result<CommandShell<'a>> {
        CommandShell::start(context, &self.admit_child(context, commit)?, false, cancel)
    }

    /// Starts a sandbox for a held-out check, on the files as they are. Nothing in the slot is kept after that.
    pub(super) fn held_out_shell<'a>(
        &mut self,
        context: &'a StageContext,
        commit: &CommitId,
        cancel: &Cancel,
    ) -> Result<CommandShell<'a>> {
        let place = self.admit_child(context, commit)?;
        self.keeping = None;
        self.mark_touched();
        CommandShell::start(context, &place, true, cancel)
    }

    pub fn mark_touched(&mut self) {
        self.worktree.mark_touched();
        self.is_home_touched = true;
    }

    pub(super) fn mark_home_touched(&mut self) {
        self.is_home_touched = true;
    }

    /// Marks only what a command was seen to write.
    pub(super) fn mark_written(&mut self, trace: &Trace) {
        if !trace.wrote_in_tree.is_empty() {
            self.worktree.mark_touched();
        }
        self.is_home_touched |= !trace.wrote_in_home.is_empty();
    }

    /// Marks both folders as they are after a command that was not traced. Returns whether that has written
    /// anything that could change what a later command does.
    pub(super) fn look_for_writes(&mut self) -> Result<bool> {
        self.mark_touched();
        let home = self.home_changes()?;
        let mut in_home = home.added.iter().chain(&home.replaced).chain(&home.removed);
        Ok(!self.worktree.changes()?.is_empty()
            || in_home.any(|path| !toolchains::is_harmless(path.as_path())))
    }

    pub(super) fn home_changes(&self) -> Result<Changes> {
        let changes = self.home.as_ref().map(Inventory::compare).transpose();
        Ok(changes.map_err(at(&self.folder))?.unwrap_or_default())
    }

    pub(super) fn keep_downloads(&mut self, context: &StageContext) -> Result<()> {
        if self.is_home_touched && !self.home_changes()?.added.is_empty() {
            context.caches.take_downloads(&self.home());
        }
        Ok(())
    }

    /// To be called when a sequence has ended by itself, and its sandbox is no longer in use.
    pub(super) fn keep_caches(&mut self, context: &StageContext) -> Result<()> {
        self.keep_downloads(context)?;
        let in_tree = self.worktree.changes()?.added;
        if !self.is_home_touched && in_tree.is_empty() {
            return Ok(());
        }
        let in_home = self.home_changes()?.added;
        let view = self.view(&context.sandbox);
        let home = self.home();
        let in_layer = |part: &str, path: &Path| {
            let mut layer = self.layer.iter();
            layer.any(|layer| {
                layer
                    .folder
                    .join(part)
                    .join(path)
                    .symlink_metadata()
                    .is_ok()
            })
        };
        let is_installed =
            |path: &Path| match (path.strip_prefix(&view.tree), path.strip_prefix(&view.home)) {
                (_, Ok(inside)) => in_layer("home", inside),
                (Ok(inside), _) => in_layer("tree", inside),
                _ => context.sandbox.is_read_only(path),
            };
        let is_new = |product: &Product| {
            let (added, part, path) = match product {
                Product::InTree(path) => (&in_tree, "tree", path),
                Product::InHome(path) => (&in_home, "home", path),
            };
            let is_kept = context
                .settings
                .keep
                .iter()
                .any(|kept| part == "tree" && path.starts_with(kept.as_path()));
            added.iter().any(|added| path.starts_with(added.as_path()))
                && !in_layer(part, path)
                && !is_kept
        };
        let built = Built {
            tree: self.worktree.checkout().files(),
            home: &home,
            is_installed: &is_installed,
        };
        let before = context.caches.version();
        context
            .caches
            .take_compiled(&built, &self.compiled_store(context), &is_new);
        if context.caches.version() != before {
            self.worktree.mark_touched();
        }
        Ok(())
    }

    fn sources(&self, context: &StageContext, occupier: Occupier) -> Sources {
        let layer = self.layer.as_ref().map(|layer| layer.folder.clone());
        let compiled = (occupier != Occupier::Setup).then(|| self.compiled_store(context));
        let parts = |part: &str| {
            Vec::from_iter(
                layer
                    .iter()
                    .chain(&compiled)
                    .map(|folder| folder.join(part)),
            )
        };
        let mut sources = Sources {
            tree: parts("tree"),
            home: [parts("home"), vec![context.caches.downloads.clone()]].concat(),
            caches_version: context.caches.version(),
            layer: layer.clone().or(compiled.clone()),
        };
        sources.tree.retain(|folder| folder.exists());
        sources.home.retain(|folder| folder.exists());
        sources
    }

    /// Compiled code holds the paths that it was compiled at, and may depend on anything that `setup` made.
    fn compiled_store(&self, context: &StageContext) -> PathBuf {
        let layer = self.layer.as_ref().map(|layer| &layer.folder);
        let key = format!("{layer:?}{:?}", self.view(&context.sandbox));
        match layer {
            Some(layer) => layer.join("compiled").join(digest(key, 12)),
            None => context.caches.compiled(&digest(key, 12)),
        }
    }

    /// Returns whether anything that belongs there may be missing.
    fn restore_home(&mut self) -> Result<bool> {
        let folder = self.home();
        if let Some(home) = &mut self.home {
            if !std::mem::take(&mut self.is_home_touched) {
                return Ok(false);
            }
            if let Ok(changes) = home.compare()
                && let Ok(lost) = home.undo(&changes)
            {
                self.home_version += u64::from(!changes.is_empty());
                return Ok(lost.has_copies);
            }
        }
        disk::clear(&folder, &[]).map_err(at(&folder))?;
        self.home = Some(Inventory::take(&folder, &[]));
        self.is_home_touched = false;
        Ok(true)
    }

    /// Repeats what `setup` did to tracked files.
    fn apply_rewritten(&mut self) -> Result<()> {
        let Some(layer) = &self.layer else {
            return Ok(());
        };
        for path in layer.record.rewritten.iter().map(RepoPath::new) {
            self.worktree.mark_touched();
            let file = files::make_way(self.worktree.checkout().files(), &path)?;
            let source = layer.folder.join("tracked").join(path.as_path());
            if source.symlink_metadata().is_ok() {
                disk::copy(&source, &file).map_err(at(&file))?;
            }
        }
        Ok(())
    }

    /// Agents and commands each have their own, so that no check sees what a worker left. So has each result of
    /// `setup`, which may have written there.
    fn kept_folder(&self, occupier: Occupier, path: &RepoPath) -> Option<PathBuf> {
        let owner = match occupier {
            Occupier::Agent => "agents",
            Occupier::Commands => "commands",
            Occupier::Setup => return None,
        };
        let layer = self
            .layer
            .as_ref()
            .map_or("no-setup", |layer| &layer.record.id);
        let folder = self
            .folder
            .join("kept")
            .join(owner)
            .join(digest(path.as_bytes(), 12));
        Some(folder.join(layer))
    }

    /// Those of the plan's `keep` for which something has been put away.
    fn kept(&self, keep: &[RepoPath], occupier: Occupier) -> Vec<RepoPath> {
        let exists = |path: &&RepoPath| {
            self.kept_folder(occupier, path)
                .is_some_and(|it| it.exists())
        };
        keep.iter().filter(exists).cloned().collect()
    }

    fn put_away_kept(&mut self) -> Result<()> {
        let Some((keep, occupier)) = self.keeping.take() else {
            return Ok(());
        };
        for path in &keep {
            let checkout = self.worktree.checkout();
            let built = checkout.on_disk(path);
            let is_there = built.exists() && files::is_reachable(checkout.files(), path);
            if let Some(kept) = self
                .kept_folder(occupier, path)
                .filter(|_| is_there && !self.worktree.is_tracked(path))
            {
                files::remove(kept.parent().unwrap_or(&kept))?;
                disk::move_to(&built, &kept).map_err(at(&built))?;
                self.worktree.mark_touched();
            }
        }
        Ok(())
    }

    fn bring_back_kept(&mut self, kept: &[RepoPath], occupier: Occupier) -> Result<()> {
        for path in kept {
            if let Some(kept) = self
                .kept_folder(occupier, path)
                .filter(|_| !self.worktree.is_tracked(path))
            {
                let built = files::make_way(self.worktree.checkout().files(), path)?;
                fs::rename(&kept, &built).map_err(at(&built))?;
                self.worktree.mark_touched();
            }
        }
        Ok(())
    }
}

/// The next run removes whatever it finds in the worktree.
impl Drop for Slot {
    fn drop(&mut self) {
        let _ = self.put_away_kept();
    }
}
