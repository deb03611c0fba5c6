//! Keeps a worktree usable, and decides when what `copy` and `setup` gave it no longer serves.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Side, Workspace};
use crate::git::worktree::files;
use crate::git::{Spared, Swept};
use crate::model::text::digest;
use crate::model::{CommitId, Failure, RepoPath};
use crate::stages::{Result, StageContext, StageSettings};

/// A worktree's note of what it has been given.
#[derive(Serialize, Deserialize)]
struct Provision {
    /// A digest of the settings that it follows.
    settings: String,
    commit: CommitId,
    trust: Trust,
}

/// Whether what `setup` made is what it would make now.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Trust {
    Sound,
    /// A file has come or gone in a folder that `setup` listed, which seldom matters. The gate takes no chance,
    /// and a worker's worktree waits for a command to fail.
    Doubtful,
    Spoilt,
}

impl Workspace {
    pub(crate) fn set_up(&mut self, commit: &CommitId) -> Result<()> {
        // The gate's verdict must be that of a fresh clone, and nothing tells old build output from current. New
        // copies are noted as provided along with all else that is there.
        if self.side == Side::Gate || self.is_first_copy()? {
            self.sweep(true)?;
        }
        let (context, last) = (self.context.clone(), self.provision()?);
        let StageSettings {
            setup,
            copy,
            keep,
            learns_setup_inputs,
            ..
        } = &context.settings;
        if setup.is_empty() && copy.is_empty() && last.is_none() {
            return Ok(());
        }
        let settings = digest(
            format!("{setup:?}{copy:?}{keep:?}{learns_setup_inputs}"),
            16,
        );
        let last = last.filter(|last| last.settings == settings);
        let trust = match &last {
            Some(last) if !self.checkout()?.lacks_provided() => {
                last.trust.max(self.trust_after_move(&last.commit, commit)?)
            }
            _ => Trust::Spoilt,
        };
        let provision = |trust| Provision {
            settings: settings.clone(),
            commit: commit.clone(),
            trust,
        };
        if trust == Trust::Sound || (trust == Trust::Doubtful && self.side == Side::Workers) {
            self.copy_in(commit)?;
            return self.record(&provision(trust));
        }

        // Most installers only add, and would leave a dependency that the manifest has dropped.
        self.distrust_setup()?;
        if last.is_some() {
            self.checkout()?.remove_provided(Spared {
                paths: keep,
                caches: true,
                bytecode: false,
            })?;
        } else {
            // With a cache at hand, a new `setup` would not show what it reads.
            self.checkout()?.remove_provided(Spared::default())?;
            self.forget_reads()?;
        }
        self.forget_copies()?;
        self.copy_in(commit)?;
        if !setup.is_empty() {
            self.run_setup(commit)?;
        }
        self.record(&provision(Trust::Sound))
    }

    /// A worker that changed a manifest has probably installed from it too. One that was sent back because `setup`
    /// failed at the gate must be judged by `setup` in Stage A.
    pub(crate) fn distrust_setup_after(
        &mut self,
        changed: &[RepoPath],
        redoing: Option<&Failure>,
    ) -> Result<()> {
        let settings = &self.context.settings;
        let broke_it = match redoing {
            Some(Failure::Gate { failed, .. } | Failure::Acceptance { failed }) => {
                settings.setup.contains(&failed.command)
            }
            _ => false,
        };
        if broke_it
            || (!settings.setup.is_empty()
                && changed.iter().any(|path| settings.names_as_input(path)))
        {
            self.distrust_setup()?;
        }
        Ok(())
    }

    /// A failure may come from what other code left here, and what failing code left must not cause the next.
    /// Returns whether there was anything that could explain it.
    pub(crate) fn clear_after_failure(&mut self) -> Result<bool> {
        let Swept {
            had_leftovers,
            is_damaged,
        } = self.sweep(false)?;
        let is_doubtful = self
            .provision()?
            .is_some_and(|last| last.trust == Trust::Doubtful);
        if is_doubtful {
            self.distrust_setup()?;
        }
        // The gate was clean when this very pass began.
        Ok(self.side == Side::Workers && (had_leftovers || is_damaged || is_doubtful))
    }

    pub(crate) fn adopt_untracked(&mut self) -> Result<()> {
        let paths = &self.context.rewritten_by_design();
        Ok(self.checkout()?.adopt_untracked(Spared {
            paths,
            caches: true,
            bytecode: true,
        })?)
    }

    fn sweep(&mut self, spare_bytecode: bool) -> Result<Swept> {
        let paths = &self.context.rewritten_by_design();
        let swept = self.checkout()?.sweep(Spared {
            paths,
            caches: true,
            bytecode: spare_bytecode,
        })?;
        if swept.is_damaged {
            self.distrust_setup()?;
        }
        Ok(swept)
    }

    fn distrust_setup(&mut self) -> Result<()> {
        self.provision()?.map_or(Ok(()), |last| {
            self.record(&Provision {
                trust: Trust::Spoilt,
                ..last
            })
        })
    }

    fn provision(&mut self) -> Result<Option<Provision>> {
        Ok(fs::read(self.checkout()?.notes().join("setup"))
            .ok()
            .and_then(|note| serde_json::from_slice(&note).ok()))
    }

    fn record(&mut self, provision: &Provision) -> Result<()> {
        Ok(files::write(
            &self.note("setup")?,
            serde_json::to_vec(provision).unwrap_or_default(),
        )?)
    }

    pub(crate) fn note(&mut self, name: &str) -> Result<PathBuf> {
        let notes = self.checkout()?.notes();
        files::create_dir(&notes)?;
        Ok(notes.join(name))
    }
}

impl StageContext {
    /// The provided paths whose change is no damage.
    fn rewritten_by_design(&self) -> Vec<RepoPath> {
        let copied_files = self
            .settings
            .copy
            .iter()
            .filter(|path| self.repo.root().join(path.as_path()).is_file());
        copied_files.chain(&self.settings.keep).cloned().collect()
    }
}
