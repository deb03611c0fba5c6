//! Commits to and from a remote that several machines share.

use bstr::ByteSlice;

use super::{Repo, Result, TreeId};
use crate::model::CommitId;

impl Repo {
    /// A commit of loose `files`. Wherever it is sent, the commits in `enclosed` go too.
    pub fn parcel(
        &self,
        files: &[(&str, Vec<u8>)],
        enclosed: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let tree = self.objects(|repo| {
            let mut tree = repo.treebuilder(None)?;
            for (name, contents) in files {
                tree.insert(name, repo.blob(contents)?, git2::FileMode::Blob.into())?;
            }
            Ok(TreeId(tree.write()?))
        })?;
        let mut parents = enclosed.to_vec();
        parents.sort();
        parents.dedup();
        self.commit(tree, &parents, message)
    }

    /// Points one of fanout's own refs on the remote at `commit`. The user's hooks are not for these.
    pub fn send(&self, remote: &str, commit: &CommitId, reference: &str) -> Result<()> {
        // The one job of a hook that cannot be left out.
        if self
            .common_dir
            .join("lfs/objects")
            .read_dir()
            .is_ok_and(|mut objects| objects.next().is_some())
        {
            self.git()
                .args(["lfs", "push", "--", remote, commit.as_str()])
                .run()?;
        }
        self.push_refs(remote, [format!("+{commit}:{reference}")])
    }

    pub fn unsend(&self, remote: &str, references: &[String]) -> Result<()> {
        references
            .chunks(200)
            .try_for_each(|some| self.push_refs(remote, some.iter().map(|name| format!(":{name}"))))
    }

    /// Fetches the objects of a ref, and changes no ref here. `vet` refuses malformed ones, such as a tree with a
    /// `.git`; old history often has harmless ones.
    pub fn receive(&self, remote: &str, reference: &str, vet: bool) -> Result<()> {
        let git = self
            .git()
            .config(&format!("fetch.fsckObjects={vet}"))
            .config("fetch.writeCommitGraph=false");
        let only_objects = [
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--refmap=",
        ];
        git.args(["fetch", "--quiet"])
            .args(only_objects)
            .args(["--", remote, reference])
            .run()
            .map(drop)
    }

    /// The names of the remote's refs that start with `prefix`.
    pub fn sent(&self, remote: &str, prefix: &str) -> Result<Vec<String>> {
        let listing = self
            .git()
            .args(["ls-remote", "--refs", "--", remote, &format!("{prefix}*")])
            .run()?;
        let listing = listing.to_str_lossy();
        let names = listing
            .lines()
            .filter_map(|line| Some(line.split_once('\t')?.1));
        Ok(names
            .filter(|name| name.starts_with(prefix))
            .map(str::to_owned)
            .collect())
    }

    fn push_refs(&self, remote: &str, refspecs: impl IntoIterator<Item = String>) -> Result<()> {
        let only_these = ["--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
        self.git()
            .args(["push", "--quiet"])
            .args(only_these)
            .args(["--", remote])
            .args(refspecs)
            .run()
            .map(drop)
    }
}
