//! Finds the chains that get in each other's way: they name one file, and steps that they do not all have write it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::named::{Mention, Named, Use, fingerprint, mentions};
use crate::model::{RepoPath, Shell};

pub(crate) struct Contest<'a> {
    chains: Vec<&'a [Shell]>,
    watched: Vec<Watched>,
    /// The chains found so far.
    pub rivals: HashSet<usize>,
}

struct Watched {
    path: PathBuf,
    chains: BTreeSet<usize>,
    state: u64,
}

#[derive(Default)]
struct Interest<'a> {
    chains: BTreeSet<usize>,
    is_read: bool,
    writers: HashSet<&'a Shell>,
}

impl<'a> Contest<'a> {
    /// Chains whose commands redirect their output to one file are rivals from the start.
    pub fn new(root: &Path, chains: &[&'a [Shell]]) -> Self {
        let mut interests = HashMap::<RepoPath, Interest>::new();
        for (chain, commands) in chains.iter().enumerate().filter(|_| chains.len() > 1) {
            for command in *commands {
                for Mention { named, used } in mentions(command) {
                    let Named::InTree(path) = named else { continue };
                    let interest = interests.entry(path).or_default();
                    interest.chains.insert(chain);
                    interest.is_read |= used == Use::Other;
                    interest
                        .writers
                        .extend((used == Use::Output).then_some(command));
                }
            }
        }
        let (mut watched, mut rivals) = (Vec::new(), HashSet::new());
        for (
            path,
            Interest {
                chains,
                is_read,
                writers,
            },
        ) in interests
        {
            if is_read && chains.len() > 1 {
                rivals.extend(chains.iter().filter(|_| writers.len() > 1));
                let path = root.join(path.as_path());
                watched.push(Watched {
                    state: fingerprint([&path]),
                    path,
                    chains,
                });
            }
        }
        Self {
            chains: chains.to_vec(),
            watched,
            rivals,
        }
    }

    /// To be called when the commands in `wave` are over.
    pub fn look_after(&mut self, wave: &HashSet<&Shell>) {
        for Watched {
            path,
            chains,
            state,
        } in &mut self.watched
        {
            if std::mem::replace(state, fingerprint([&*path])) == *state {
                continue;
            }
            let steps = |&chain: &usize| -> BTreeSet<_> {
                self.chains[chain]
                    .iter()
                    .filter(|command| wave.contains(command))
                    .collect()
            };
            if chains.iter().map(steps).collect::<HashSet<_>>().len() > 1 {
                self.rivals.extend(&*chains);
            }
        }
    }
}
