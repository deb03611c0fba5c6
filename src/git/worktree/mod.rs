//! Folders of checked-out files, which can be put back exactly whatever a child did to them.

mod checkout;
pub mod files;
mod filters;
mod index_file;
mod own_tree;
mod plain;
mod scan;
pub(super) mod scratch;
mod snapshot;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;

pub use checkout::Checkout;
pub use own_tree::OwnTree;
pub use scratch::ScratchGit;
pub use snapshot::{Scope, Snapshot};

use super::{Error, Repo, Result, TreeId};
use crate::disk::{Changes, Inventory, Origin};
use crate::model::{CommitId, RepoPath};
use files::at;

/// A checkout with an inventory of its files.
pub struct Worktree {
    checkout: Checkout,
    /// None until the files have been checked out by this process or one that ended in order.
    inventory: Option<Inventory>,
    state: State,
    scratch: Scratch,
    /// Counts the changes that fanout has made to the files.
    version: u64,
    /// Some of what was copied in is no longer there.
    pub lacks_copies: bool,
}

enum State {
    Clean,
    /// A child may have changed anything.
    Unknown,
    Changed(Changes),
}

/// The state of the scratch git directory.
#[derive(PartialEq, Eq)]
enum Scratch {
    At(CommitId),
    /// No child has touched it, but its index is not the checkout's.
    Behind,
    Unknown,
}

impl Worktree {
    /// Opens or begins the worktree whose records are in `folder`.
    pub fn open(repo: Arc<Repo>, folder: &Path) -> Result<Self> {
        let checkout = Checkout::open(repo, folder.to_owned(), folder.join("tree"))?;
        let stored = std::fs::read(inventory_file(&checkout)).unwrap_or_default();
        // It describes the index only for as long as nobody uses the worktree.
        files::remove(&inventory_file(&checkout))?;
        let inventory = postcard::from_bytes::<Inventory>(&stored).ok();
        Ok(Self {
            inventory: inventory.map(|inventory| inventory.at(checkout.files())),
            checkout,
            state: State::Unknown,
            scratch: Scratch::Unknown,
            version: 0,
            lacks_copies: true,
        })
    }

    pub fn checkout(&self) -> &Checkout {
        &self.checkout
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// To be called when something else may have written to the files.
    pub fn mark_touched(&mut self) {
        self.state = State::Unknown;
        self.scratch = Scratch::Unknown;
    }

    pub fn is_tracked(&self, path: &RepoPath) -> bool {
        let mut inventory = self.inventory.iter();
        inventory.any(|inventory| inventory.origin(path) == Some(Origin::Git))
    }

    /// How the files differ from the commit that was checked out, plus what was copied in.
    pub fn changes(&mut self) -> Result<Changes> {
        let changes = match &self.state {
            State::Clean => return Ok(Changes::default()),
            State::Changed(changes) => return Ok(changes.clone()),
            State::Unknown => self.inventory()?.compare(),
        };
        let changes = changes.map_err(at(self.checkout.files()))?;
        self.state = State::Changed(changes.clone());
        Ok(changes)
    }

    /// Makes the files exactly those of a fresh checkout of `commit`, plus the intact ones that were copied in.
    pub fn move_to(&mut self, commit: &CommitId) -> Result<()> {
        let wanted = self.checkout.repo.tree_of(commit)?;
        match self.update(wanted) {
            Ok(true) => Ok(()),
            stuck => {
                tracing::debug!(dir = ?self.checkout.files(), ?stuck, "checking out afresh");
                self.start_over(wanted)
            }
        }
    }

    /// Ignore rules to apply on top of the repository's, in snapshots and in the scratch git directory.
    pub fn set_extra_ignores(&mut self, rules: &[u8]) -> Result<()> {
        let file = self.checkout.extra_ignores();
        if std::fs::read(&file).unwrap_or_default() != rules {
            self.scratch = Scratch::Unknown;
            files::write(&file, rules)?;
        }
        Ok(())
    }

    /// Copies in whatever `source` has and the worktree lacks.
    pub fn copy_from(&mut self, source: &Path, except: &[RepoPath]) -> Result<()> {
        self.inventory()?
            .copy_from(source, except)
            .map_err(at(source))
    }

    pub fn remove_copies(&mut self) -> Result<()> {
        self.lacks_copies = true;
        let removed = self.inventory()?.remove_copies();
        removed.map_err(at(self.checkout.files()))
    }

    /// The last step before a child starts. `head` must be the commit that the files are at.
    pub fn admit_child(&mut self, git: &ScratchGit, head: &CommitId) -> Result<()> {
        let wanted = Scratch::At(head.clone());
        if self.scratch != wanted {
            match std::mem::replace(&mut self.scratch, Scratch::Unknown) {
                Scratch::At(_) | Scratch::Behind => git.update(&self.checkout, head)?,
                Scratch::Unknown => git.write_into(&self.checkout, head)?,
            }
            self.scratch = wanted;
            self.version += 1;
        }
        let probe = self.checkout.records().join("clock");
        self.inventory()?
            .wait_for_the_clock(&probe)
            .map_err(at(&probe))
    }

    /// Takes the user's branches and tags out of the scratch git directory, for the child that was just admitted.
    pub fn hide_refs(&mut self) -> Result<()> {
        self.scratch = Scratch::Unknown;
        files::remove(&self.checkout.files().join(".git/packed-refs"))
    }

    /// Records the files as they are now.
    pub fn snapshot(&mut self, scope: &Scope<'_>) -> Result<Snapshot> {
        if self.inventory.is_none() {
            return snapshot::take(&mut self.checkout, None, scope);
        }
        let changes = self.changes()?;
        let inventory = self.inventory.as_ref();
        snapshot::take(
            &mut self.checkout,
            inventory.map(|inventory| (inventory, &changes)),
            scope,
        )
    }

    /// Whether it could be done without starting over.
    fn update(&mut self, wanted: TreeId) -> Result<bool> {
        let Some(held) = self
            .checkout
            .held_tree()
            .filter(|_| self.inventory.is_some())
        else {
            return Ok(false);
        };
        let differences = self.checkout.repo.tree_changes(Some(held), wanted)?;
        let mut moving: Vec<_> = differences
            .iter()
            .map(|change| change.path.clone())
            .collect();
        // New attributes can change the bytes of files that git would leave alone.
        if moving
            .iter()
            .any(|path| path.file_name() == b".gitattributes")
        {
            return Ok(false);
        }
        let changes = self.changes()?;
        // Whatever fails from here on, the inventory no longer describes the files.
        let Some(mut inventory) = self.inventory.take() else {
            return Ok(false);
        };
        let lost = inventory
            .undo(&changes)
            .map_err(at(self.checkout.files()))?;
        self.lacks_copies |= lost.has_copies;
        let will_be_written: HashSet<_> = moving.iter().collect();
        let mut missing = lost.from_git;
        missing.retain(|path| !will_be_written.contains(path));
        self.checkout.put_back(&missing)?;
        if held != wanted {
            self.checkout.switch(held, wanted, differences)?;
            inventory.skip(&self.checkout.git_dirs());
        }
        moving.extend(missing);
        if !moving.is_empty() || !changes.is_empty() {
            inventory.refresh(&moving);
            if self.scratch != Scratch::Unknown {
                self.scratch = Scratch::Behind;
            }
            self.version += 1;
        }
        self.inventory = Some(inventory);
        self.state = State::Clean;
        Ok(true)
    }

    fn start_over(&mut self, wanted: TreeId) -> Result<()> {
        self.inventory = None;
        self.scratch = Scratch::Unknown;
        self.lacks_copies = true;
        self.version += 1;
        self.checkout.start_over(wanted)?;
        self.inventory = Some(Inventory::take(
            self.checkout.files(),
            &self.checkout.git_dirs(),
        ));
        self.state = State::Clean;
        Ok(())
    }

    fn inventory(&mut self) -> Result<&mut Inventory> {
        let files = self.checkout.files().display();
        let missing = || Error::Unsupported(format!("{files} has not been checked out"));
        self.inventory.as_mut().ok_or_else(missing)
    }
}

/// Stores the inventory, which spares the next run a fresh checkout.
impl Drop for Worktree {
    fn drop(&mut self) {
        // A submodule's checkout is not opened again by itself.
        let inventory = self
            .inventory
            .as_ref()
            .filter(|_| self.checkout.submodules.is_empty());
        if let Some(bytes) = inventory.and_then(|inventory| postcard::to_stdvec(inventory).ok()) {
            let _ = std::fs::write(inventory_file(&self.checkout), bytes);
        }
    }
}

fn inventory_file(checkout: &Checkout) -> PathBuf {
    checkout.records().join("inventory")
}
