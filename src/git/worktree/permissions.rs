//! Gives back the rights to a checkout's files that a child took away. git neither shows nor undoes that.

use std::collections::BTreeSet;

use crate::disk::{self, Unlock, is_locked};
use crate::git::Checkout;
use crate::model::RepoPath;

impl Checkout {
    /// Unlocks everything if the root, one of `paths` or a directory between them is locked. Returns whether it did.
    pub fn unlock_if_in_the_way<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> bool {
        let paths = paths
            .into_iter()
            .flat_map(|path| path.ancestors().chain([path.clone()]));
        let paths: BTreeSet<_> = paths.collect();
        let found = is_locked(&self.files)
            || paths
                .iter()
                .any(|path| is_locked(&self.files.join(path.as_path())));
        if found {
            self.unlock();
        }
        found
    }

    /// Passes over the whole tree.
    pub fn unlock(&self) {
        disk::unlock(&self.files, Unlock::Everything);
    }
}
