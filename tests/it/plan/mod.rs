mod contracts;
pub mod migration;
