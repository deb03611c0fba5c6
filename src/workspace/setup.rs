//! Runs `copy` and `setup` on a clean checkout, and stores what they made as a layer.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use memchr::memmem;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::layer::{Held, Inputs, Layer, Record};
use super::reads::{CommitFiles, OutsideReads, Reads};
use super::slot::{Occupier, Slot, View};
use super::{Error, Result, StageContext};
use crate::disk::{self, Changes};
use crate::git::worktree::files::{self, at};
use crate::git::{Checkout, EntryKind};
use crate::model::text::digest;
use crate::model::{Cancel, CommitId, RepoPath};
use crate::sandbox::{Trace, Use};
use crate::toolchains;

/// A folder that git does not ignore is ignored file by file, so that a worker's new file in it is seen. One with
/// more entries than this holds dependencies, and is ignored whole.
const SMALL_FOLDER: usize = 500;

pub(super) struct Setup<'a> {
    pub context: &'a StageContext,
    pub slot: &'a mut Slot,
    pub commit: &'a CommitId,
    pub cancel: &'a Cancel,
}

impl Setup<'_> {
    pub fn run(mut self) -> Result<Arc<Held>> {
        let started = SystemTime::now();
        let trace = match self.attempt() {
            // Registries fail now and then.
            Err(Error::Setup(failed)) if failed.code.is_some() => self.attempt(),
            first => first,
        }?;
        self.slot.keep_downloads(self.context)?;

        let layers = &self.context.layers;
        let (folder, lock) = layers.begin()?;
        let ignore_rules = ignore_rules(self.slot.worktree.checkout())?;
        let rewritten = self.take_from_tree(&folder)?;
        let home = self.slot.home_changes()?;
        move_out(
            &self.slot.home(),
            &[home.added, home.replaced].concat(),
            &folder.join("home"),
        )?;
        self.slot.mark_touched();

        let view = self.slot.view(&self.context.sandbox);
        let is_shown_elsewhere = view.tree != self.slot.worktree.checkout().files();
        let inputs = self.inputs(trace, started)?;
        let input_id = match &inputs {
            Inputs::Observed(tree, _) if !tree.used_git => {
                postcard::to_stdvec(&inputs).unwrap_or_default()
            }
            _ => self.commit.as_str().into(),
        };
        let record = Record {
            id: digest([layers.settings.as_bytes(), &input_id].concat(), 32),
            settings: layers.settings.clone(),
            commit: self.commit.clone(),
            bound_to: (is_shown_elsewhere || mentions(&folder, &view)).then_some(view),
            inputs,
            rewritten,
            ignore_rules,
        };
        layers.add(Layer { folder, record }, lock)
    }

    /// Returns all that was read, if that is known.
    fn attempt(&mut self) -> Result<Option<Trace>> {
        let Self {
            context,
            commit,
            cancel,
            ..
        } = *self;
        self.slot.prepare(context, commit, None, Occupier::Setup)?;
        self.slot.mark_touched();
        let tree = context.repo.tree_of(commit)?;
        let mut all = Trace::default();
        let mut to_copy = context.settings.copy.clone();
        while let Some(path) = to_copy.pop() {
            let above = path.ancestors().chain([path.clone()]);
            all.tree.extend(above.map(|path| (path, Use::Stat)));
            // The named path may be a link to the real file, and a copy of that link would let a child write there.
            let Ok(source) = context.repo.root().join(path.as_path()).canonicalize() else {
                continue;
            };
            match context.repo.entry(tree, &path)?.map(|entry| entry.kind()) {
                None => files::copy_in(&source, self.slot.worktree.checkout().files(), &path)?,
                Some(EntryKind::Directory) => {
                    let names = disk::entries(&source).map(|entry| entry.file_name());
                    to_copy.extend(names.map(|name| path.join(name.as_bytes())));
                }
                // What the commit has is what must be judged.
                Some(_) => {}
            }
        }
        if context.settings.setup.is_empty() {
            return Ok(Some(all));
        }

        let mut shell = self.slot.shell(context, commit, cancel)?;
        let mut is_traced = context.settings.setup_inputs.is_none();
        let log = self.slot.folder().join("setup.log");
        for command in &context.settings.setup {
            files::remove(&log)?;
            let (ran, trace) =
                shell.run(command, context.settings.check_timeout, &log, is_traced)?;
            if let Some(mut failure) = ran.failure {
                let kept = context.logs.command(commit, command);
                failure.log = fs::copy(&log, &kept).ok().map(|_| kept);
                return Err(Error::Setup(Box::new(failure)));
            }
            is_traced &= trace.is_some();
            if let Some(trace) = trace {
                all.tree.extend(trace.tree);
                all.outside.extend(trace.outside);
            }
        }
        Ok(is_traced.then_some(all))
    }

    fn inputs(&self, trace: Option<Trace>, started: SystemTime) -> Result<Inputs> {
        if self.context.settings.setup_inputs.is_some() {
            return Ok(Inputs::Declared);
        }
        let Some(trace) = trace else {
            return Ok(Inputs::Unknown);
        };
        let tree = CommitFiles::new(&self.context.repo, self.commit)?
            .record(&trace.tree, Reads::OfSetup)?;
        let outside = OutsideReads::record(&trace.outside, Reads::OfSetup, started);
        Ok(outside.map_or(Inputs::Unknown, |outside| Inputs::Observed(tree, outside)))
    }

    /// Moves what is new in the worktree into `layer`. Returns the tracked files that were changed or removed.
    fn take_from_tree(&mut self, layer: &Path) -> Result<Vec<Vec<u8>>> {
        let Changes {
            added,
            mut replaced,
            mut removed,
            ..
        } = self.slot.worktree.changes()?;
        let repo = &self.context.repo;
        let checkout = self.slot.worktree.checkout();
        let tree = repo.tree_of(self.commit)?;
        let entry = |path: &RepoPath| repo.entry(tree, path).ok().flatten();
        // Installers often write a lockfile again just as it was.
        replaced.retain(|path| {
            let file = checkout.on_disk(path);
            let is_same = |entry: crate::git::Entry| {
                let is_executable = rustix::fs::access(&file, rustix::fs::Access::EXEC_OK).is_ok();
                !file.is_symlink()
                    && is_executable == (entry.mode() & 0o100 != 0)
                    && repo.read(entry).ok() == fs::read(&file).ok()
            };
            !entry(path).is_some_and(|entry| entry.kind() == EntryKind::File && is_same(entry))
        });
        removed.retain(|path| {
            path.parent()
                .is_none_or(|dir| files::is_real_dir(&checkout.on_disk(&dir)))
        });
        move_out(checkout.files(), &added, &layer.join("tree"))?;
        move_out(checkout.files(), &replaced, &layer.join("tracked"))?;
        Ok(replaced
            .iter()
            .chain(&removed)
            .map(|path| path.as_bytes().to_vec())
            .collect())
    }
}

fn move_out(from: &Path, paths: &[RepoPath], to: &Path) -> Result<()> {
    for path in paths.iter().map(RepoPath::as_path) {
        disk::move_to(&from.join(path), &to.join(path)).map_err(at(to))?;
    }
    Ok(())
}

/// Rules that ignore the files which are untracked now, so that they never count as a worker's.
fn ignore_rules(checkout: &Checkout) -> Result<Vec<u8>> {
    let mut rules = Vec::new();
    for root in checkout.untracked()? {
        let walk = WalkDir::new(checkout.on_disk(&root)).follow_root_links(false);
        let all: Vec<_> = walk.into_iter().flatten().take(SMALL_FOLDER + 1).collect();
        if all.len() > SMALL_FOLDER {
            add_rule(&mut rules, root.as_path());
            continue;
        }
        for entry in all.iter().filter(|entry| !entry.file_type().is_dir()) {
            add_rule(
                &mut rules,
                entry
                    .path()
                    .strip_prefix(checkout.files())
                    .unwrap_or(entry.path()),
            );
        }
    }
    Ok(rules)
}

/// Adds a line that ignores `path` alone. A newline in a name can only be matched by `?`.
fn add_rule(rules: &mut Vec<u8>, path: &Path) {
    rules.push(b'/');
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'\n' => rules.push(b'?'),
            b'\\' | b'*' | b'?' | b'[' | b' ' => rules.extend([b'\\', byte]),
            _ => rules.push(byte),
        }
    }
    rules.push(b'\n');
}

/// Whether any name, file or symlink in `layer` holds the path of the worktree or of the private home.
fn mentions(layer: &Path, view: &View) -> bool {
    let finders = [&view.tree, &view.home].map(|path| memmem::Finder::new(path.as_bytes()));
    let holds_path = |bytes: &[u8]| finders.iter().any(|finder| finder.find(bytes).is_some());
    let entries: Vec<_> = WalkDir::new(layer).into_iter().flatten().collect();
    entries.par_iter().any(|entry| {
        let path = entry.path();
        let name = path.strip_prefix(layer).unwrap_or(path);
        if name.strip_prefix("home").is_ok_and(toolchains::is_harmless) {
            return false;
        }
        let destination = fs::read_link(path).unwrap_or_default();
        holds_path(name.as_os_str().as_bytes())
            || holds_path(destination.as_os_str().as_bytes())
            || (entry.file_type().is_file() && file_holds(path, &holds_path).unwrap_or(true))
    })
}

fn file_holds(path: &Path, holds_path: &dyn Fn(&[u8]) -> bool) -> std::io::Result<bool> {
    const CHUNK: u64 = 1 << 20;
    /// More than any path is long, so that one which spans two chunks is found.
    const OVERLAP: usize = 4096;
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    while (&file).take(CHUNK).read_to_end(&mut bytes)? > 0 {
        if holds_path(&bytes) {
            return Ok(true);
        }
        bytes.drain(..bytes.len().saturating_sub(OVERLAP));
    }
    Ok(false)
}
