use super::{BrokenChain, CommitId, RepoPath};

/// The gate's answer for one batch.
#[derive(Debug)]
pub enum GateEnding {
    /// `commits` has one entry for each unit of the batch: none if it changes nothing.
    Passed {
        tip: CommitId,
        commits: Vec<Option<CommitId>>,
    },
    /// The unit at this position in the batch does not apply on top of those before it.
    Conflict {
        position: usize,
        paths: Vec<RepoPath>,
    },
    Failed(Vec<BrokenChain>),
    Stopped,
}
