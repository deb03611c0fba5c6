mod repositories;
pub mod worktrees;
